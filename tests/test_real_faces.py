"""The accuracy that the docs report, on public data. See docs/accuracy.md for the credits."""

import runpy

import pandas as pd
import pytest

import kinrepro
from kinrepro.core.files import get_project_root
from kinrepro.infant.study import compute_untracked_percentages, prepare_study
from kinrepro.pipeline.sources import parse_sources

FRAME_COUNTS = {
    "1001_DFA_DIS_XX.flv": 70,
    "1001_DFA_HAP_XX.flv": 56,
    "1001_DFA_NEU_XX.flv": 61,
    "crying_occluded.mp4": 472,
    "face_noface.mov": 169,
    "no_face.mp4": 95,
    "ravdess_disgust.mp4": 120,
    "single_face.mp4": 72,
    "talking.mp4": 158,
}


@pytest.fixture(scope="module")
def accuracy_benchmark():
    """The globals of benchmarks/accuracy.py."""
    return runpy.run_path(str(get_project_root() / "benchmarks/accuracy.py"))


@pytest.fixture(scope="module")
def london_run_directory(real_data, tmp_path_factory):
    return kinrepro.reproduce(
        "infant",
        data=real_data / "london/recordings.csv",
        out=tmp_path_factory.mktemp("run"),
        overrides=["threads=1", "best.epochs=4", "infant.curve_people=8", "infant.curve_samples=200"],
    )


def test_tracker_meets_corner_error_limit_on_london(real_data, accuracy_benchmark):
    assert accuracy_benchmark["compute_corner_error"](real_data / "london") <= 0.035


def test_hog_svm_detects_smiles_on_genki(real_data):
    settings = kinrepro.load_settings(overrides=["threads=1", "infant.detector=hog-svm"])
    study = prepare_study(settings, parse_sources(real_data / "genki/recordings.csv"))
    assert compute_untracked_percentages(study)["all"].mean() <= 2
    assert study.agreement("test")["acc"][0] >= 0.93


def test_starter_separates_smiles_from_neutral_faces_on_london(real_data, accuracy_benchmark):
    scores = accuracy_benchmark["compute_starter_scores"](real_data / "london/recordings.csv")
    au12_by_label = scores.pivot(index="subject", columns="label", values="AU12")
    assert (au12_by_label[1] > au12_by_label[0]).mean() >= 0.95
    assert scores.query("label == 0").filter(like="_present").mean().max() <= 0.1


def test_reproduce_finds_task_effect_on_london(london_run_directory):
    assert pd.read_csv(london_run_directory / "tables/infant_table2.csv")["cohen_kappa"][0] > 0.3
    anova = pd.read_csv(london_run_directory / "tables/infant_anova.csv").set_index(["method", "effect"])
    assert anova.loc[("automatic", "task"), "p"] < 0.001
    assert (
        anova.loc["manual", "F"].isna().all() and anova.loc["manual", "note"].str.contains("not vary").all()
    )


def test_track_and_code_write_one_row_per_frame(real_data, london_run_directory, tmp_path):
    clips = [real_data / "clips" / name for name in FRAME_COUNTS]
    model_path = london_run_directory / "models/infant_detector.safetensors"
    for paths in (
        kinrepro.track(clips, tmp_path / "track"),
        kinrepro.code(clips, model_path, tmp_path / "code"),
    ):
        tables = dict(zip(FRAME_COUNTS, map(pd.read_csv, paths), strict=True))
        assert {name: table["frame"].tolist() for name, table in tables.items()} == {
            name: list(range(count)) for name, count in FRAME_COUNTS.items()
        }
        tracked_fractions = {name: table["tracked"].mean() for name, table in tables.items()}
        assert (
            tracked_fractions.pop("no_face.mp4") == 0 and 0.2 < tracked_fractions.pop("face_noface.mov") < 0.8
        )
        assert min(tracked_fractions.values()) > 0.9
