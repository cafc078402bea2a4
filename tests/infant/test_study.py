import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kinrepro import UserError, load_settings, train
from kinrepro.au.detector import Detector
from kinrepro.core.errors import NotComputable
from kinrepro.infant.expressiveness import score_subjects
from kinrepro.infant.study import prepare_study, remove_stale_model
from kinrepro.pipeline.sources import Sources

SVM_SETTINGS = load_settings("smoke", overrides=["infant.detector=hog-svm"])


@pytest.fixture
def sheet_copy(cohort_sheet, tmp_path):
    return shutil.copytree(cohort_sheet.parent, tmp_path / "copy") / cohort_sheet.name


@pytest.fixture(scope="module")
def svm_study(cohort_sheet):
    return prepare_svm_study(cohort_sheet)


def prepare_svm_study(sheet_path, model_path=None):
    return prepare_study(SVM_SETTINGS, Sources([sheet_path]), model_path)


def edit_sheet(sheet_path, edit_rows):
    edit_rows(pd.read_csv(sheet_path, dtype=str)).to_csv(sheet_path, index=False)
    return sheet_path


def test_plug_in_is_fitted_only_on_coded_training_and_validation_subjects(sheet_copy):
    datasets = []

    class SpyDetector:
        def fit(self, dataset):
            datasets.append(dataset)
            self.au_count = len(dataset.aus)

        def predict_proba(self, faces):
            return np.zeros((len(faces), self.au_count))

    edit_sheet(sheet_copy, lambda rows: rows.assign(coding=rows["coding"].where(rows["subject"] != "001")))
    study = prepare_study(SVM_SETTINGS.replace("infant", detector=SpyDetector), Sources([sheet_copy]))
    [dataset] = datasets
    for split_name, mask in {
        "train": ~dataset.validation_mask,
        "validation": dataset.validation_mask,
    }.items():
        assert set(dataset.subject_ids[mask]) == set(study.split.index[study.split == split_name])
    tracked_points = study.tracks.store.track["registered"]
    tracked_subjects = study.recordings.subjects[study.tracks.face_indices.index]
    subjects_by_points = dict(zip(map(np.ndarray.tobytes, tracked_points), tracked_subjects, strict=True))
    face_subjects = [
        subjects_by_points[points.tobytes()] for points in dataset.read_faces(slice(None)).points
    ]
    assert face_subjects == dataset.subject_ids.tolist()
    assert "001" not in study.split
    assert set(score_subjects(study).query("subject == '001'")["method"]) == {"automatic"}
    assert not study.detector_file.can_save


def test_edited_codes_change_weights_except_for_test_subjects(svm_study, sheet_copy):
    def flip_codes_and_train(split_name):
        subject = svm_study.split.index[svm_study.split == split_name][0]
        for path in sheet_copy.parent.glob(f"codings/{subject}_*.csv"):
            codes = pd.read_csv(path)
            codes.assign(AU12=1 - codes["AU12"]).to_csv(path, index=False)
        return prepare_svm_study(sheet_copy).detector.arrays["weights"].tobytes()

    original_weights = svm_study.detector.arrays["weights"].tobytes()
    assert flip_codes_and_train("test") == original_weights
    assert flip_codes_and_train("train") != original_weights


def test_agreement_is_independent_of_sheet_row_order(svm_study, sheet_copy):
    edit_sheet(sheet_copy, lambda rows: rows.sort_values("subject", ascending=False, kind="stable"))
    pd.testing.assert_frame_equal(
        prepare_svm_study(sheet_copy).agreement("test"), svm_study.agreement("test")
    )


def test_given_model_is_tested_only_on_unseen_subjects(cohort_sheet, svm_study, svm_model_path):
    assert (prepare_svm_study(cohort_sheet, svm_model_path).split == "test").equals(svm_study.split == "test")


def test_saved_card_has_data_name_and_test_agreement(svm_study, svm_model_path):
    card = Detector.load(svm_model_path).card
    assert card.simulated and "recordings.csv, simulated faces" in card.data
    assert card.agreement[-1]["pa"] == pytest.approx(svm_study.agreement("test")["pa"].iloc[-1])


def test_two_coded_subjects_give_manual_scores_but_no_detector(sheet_copy, tmp_path):
    study = prepare_svm_study(edit_sheet(sheet_copy, lambda rows: rows[rows["subject"] < "003"]))
    assert set(score_subjects(study)["method"]) == {"manual"}
    with pytest.raises(NotComputable, match="there are 2"):
        study.agreement("test")
    with pytest.raises(UserError, match=r"recordings\.csv: cannot train.*there are 2"):
        train(sheet_copy, tmp_path / "model")


def test_remove_stale_model_keeps_only_the_input_model(svm_study, tmp_path):
    stale_path, input_path = tmp_path / "stale", tmp_path / "input"
    stale_path.touch()
    input_path.touch()
    for path in (stale_path, input_path, tmp_path / "absent"):
        remove_stale_model(replace(svm_study, model=input_path), path)
    assert list(tmp_path.iterdir()) == [input_path]


def test_probabilities_are_independent_of_jobs_and_cache_hit_imports_no_torch(tmp_path):
    script = """
import sys, kinrepro
from kinrepro.infant.study import prepare_study
from kinrepro.pipeline.sources import Sources
settings = kinrepro.load_settings("smoke", overrides=["cohort.infants=4", "cnn.epochs=2"])
print(prepare_study(settings, Sources()).probabilities.to_csv())
print(sorted({"torch", "numba"} & set(sys.modules)))
"""

    def run_script(jobs):
        environment = os.environ | {"KINREPRO_CACHE": str(tmp_path / jobs), "KINREPRO_JOBS": jobs}
        return subprocess.check_output(
            [sys.executable, "-c", script], env=environment, text=True
        ).splitlines()

    serial_lines, parallel_lines, cached_lines = map(run_script, "122")
    assert serial_lines[:-1] == parallel_lines[:-1] == cached_lines[:-1] and len(serial_lines) > 100
    assert "torch" in serial_lines[-1] and cached_lines[-1] == "[]"
