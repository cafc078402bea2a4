import importlib
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import render_face, write_text_file, write_untagged_video

import kinrepro
from kinrepro import UserError
from kinrepro.au.detector import Detector
from kinrepro.face.registration import Faces
from kinrepro.ml.model_file import read_model, write_model

PLUGIN_SOURCE = """
import numpy as np


class UnsavableDetector:
    def fit(self, dataset):
        self.base_rates = (dataset.labels > 0).mean(axis=0)

    def predict_proba(self, faces):
        return np.tile(self.base_rates, (len(faces), 1))


class BaseRateDetector(UnsavableDetector):
    def state_dict(self):
        return {"base_rates": self.base_rates}

    def load_state_dict(self, arrays):
        self.base_rates = arrays["base_rates"]


def create_detector():
    return BaseRateDetector()


def create_unsavable_detector():
    return UnsavableDetector()
"""
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3), lambda items: st.lists(items, max_size=3), max_leaves=4
)


@pytest.fixture(scope="module")
def plugin_directory(tmp_path_factory):
    directory = write_text_file(
        tmp_path_factory.mktemp("plugin") / "base_rate_plugin.py", PLUGIN_SOURCE
    ).parent
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(directory)
        yield directory


def test_model_card_records_aus_data_and_test_agreement(svm_model_path):
    card = Detector.load(svm_model_path).card
    assert [row["au"] for row in card.agreement] == [*card.aus, "mean"] and "recordings.csv" in card.data


@given(st.data())
def test_damaged_model_returns_probabilities_or_raises_user_error(svm_model_path, data):
    card, arrays = read_model(svm_model_path, "detector")
    card[data.draw(st.sampled_from(sorted(card)))] = data.draw(JSON_VALUES | st.just("paper-cnn"))
    name = data.draw(st.sampled_from(sorted(arrays)))
    arrays[name] = data.draw(st.sampled_from([arrays[name], arrays[name][:2], arrays[name] * np.nan]))
    write_model(path := svm_model_path.with_name("damaged"), "detector", card, arrays)
    content = path.read_bytes()
    path.write_bytes(content[: data.draw(st.just(len(content)) | st.integers(0, 200))])
    with suppress(UserError):
        detector = Detector.load(path)
        probabilities = detector.probabilities(Faces.create_blank(2))
        assert probabilities.shape == (2, len(detector.card.aus))
        assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_train_defaults_to_best_and_fine_tuned_starter_stays_simulated(cohort_sheet, tmp_path):
    settings = kinrepro.load_settings("smoke", overrides=["best.from_starter=true", "best.max_samples=32"])
    study = kinrepro.train(cohort_sheet, tmp_path / "model", settings)
    assert study.detector.card.detector == "best"
    assert study.agreement("test").set_index("au")["pa"][12] > 0.7  # after one step
    with pytest.raises(UserError, match="simulated faces alone"):
        kinrepro.code(
            write_untagged_video(tmp_path / "real.mp4", [render_face()]), tmp_path / "model", tmp_path
        )


def test_train_infers_paper_cnn_from_changed_cnn_setting(cohort_sheet, tmp_path):
    settings = kinrepro.load_settings("smoke", overrides=["cnn.max_samples=32"])
    assert kinrepro.train(cohort_sheet, tmp_path / "model", settings).detector.card.detector == "paper-cnn"


def test_train_detector_argument_overrides_settings(cohort_sheet, svm_model_path, tmp_path):
    settings = kinrepro.load_settings("smoke", overrides=["infant.detector=best", "cnn.max_samples=32"])
    kinrepro.train(cohort_sheet, tmp_path / "model", settings, detector="hog-svm")
    assert (tmp_path / "model").read_bytes() == svm_model_path.read_bytes()


def test_train_rejects_too_few_subjects_before_tracking(tmp_path, monkeypatch):
    monkeypatch.setenv("KINREPRO_CACHE", str(tmp_path / "cache"))
    write_untagged_video(tmp_path / "a.mp4", [render_face()])
    with pytest.raises(UserError, match="cannot train a detector"):
        kinrepro.train(
            write_text_file(tmp_path / "s.csv", "video,subject,AU12\na.mp4,a,1\n"), tmp_path / "model"
        )
    assert "tracks" not in kinrepro.cache_usage()


@pytest.mark.parametrize("source_type", ["import path", "factory", "class", "object"])
@pytest.mark.usefixtures("plugin_directory")
def test_train_saves_plugin_that_code_loads_only_if_named(
    cohort_sheet, smoke_settings, tmp_path, source_type
):
    detector_class = importlib.import_module("base_rate_plugin").BaseRateDetector
    detector = {
        "import path": "base_rate_plugin:BaseRateDetector",
        "factory": "base_rate_plugin:create_detector",
        "class": detector_class,
        "object": detector_class(),
    }[source_type]
    study = kinrepro.train(cohort_sheet, model_path := tmp_path / "model", smoke_settings, detector=detector)
    clip_path = cohort_sheet.parent / "videos/001_positive.mp4"
    with pytest.raises(UserError, match="--detector"):
        kinrepro.code(clip_path, model_path, tmp_path / "out")
    [table_path] = kinrepro.code(clip_path, model_path, tmp_path / "out", detector=detector)
    expected = study.probabilities[12].iloc[0]
    assert 0 < expected < 1
    np.testing.assert_allclose(pd.read_csv(table_path)["AU12"].dropna(), expected, atol=1e-4)


def test_code_command_imports_plugin_from_working_directory(
    cohort_sheet, smoke_settings, plugin_directory, tmp_path
):
    detector = "base_rate_plugin:BaseRateDetector"
    kinrepro.train(cohort_sheet, model_path := tmp_path / "model", smoke_settings, detector=detector)
    arguments = [
        cohort_sheet.parent / "videos/001_positive.mp4",
        "--model",
        model_path,
        "--detector",
        detector,
    ]
    command = [sys.executable, "-P", "-m", "kinrepro", "code", *arguments, "--out", tmp_path]
    result = subprocess.run(command, cwd=plugin_directory, capture_output=True, text=True)
    assert result.returncode == 0 and not result.stderr
    assert detector in pd.read_csv(tmp_path / "summary/summary.csv")["model"][0]


@pytest.mark.parametrize("name", ["UnsavableDetector", "create_unsavable_detector"])
@pytest.mark.usefixtures("plugin_directory")
def test_train_rejects_unsavable_plugin_before_reading_sheet(tmp_path, name):
    with pytest.raises(UserError, match=r"cannot be saved.*state_dict"):
        kinrepro.train(tmp_path / "missing.csv", tmp_path / "model", detector=f"base_rate_plugin:{name}")
