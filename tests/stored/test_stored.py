"""Files written by a release must open in every later one. Never regenerate a released archive."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinrepro
from kinrepro.io.video_reader import read_frames
from kinrepro.ml import model_file
from kinrepro.runner import provenance

ARCHIVES = sorted(Path(__file__).parent.glob("format*.zip"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.stem)
def archive_directory(request, tmp_path_factory):
    shutil.unpack_archive(request.param, directory := tmp_path_factory.mktemp("stored"))
    return directory


def read_probabilities(table_path):
    return pd.read_csv(table_path).filter(regex=r"^AU\d+$")


def read_child_frames(video_path):
    return np.array([frame.image.to_rgb()[:, 384:] for frame in read_frames(video_path)], float)


def test_every_format_version_has_archive():
    latest_version = max(model_file.FORMAT_VERSION, provenance.FORMAT_VERSION)
    assert [path.stem for path in ARCHIVES] == [f"format{index + 1}" for index in range(latest_version)]


def test_stored_run_and_sheet_open(archive_directory):
    run_directory = archive_directory / "run"
    assert kinrepro.check(run_directory, run_directory) == len(list(run_directory.glob("tables/*")))
    assert list(kinrepro.validate(archive_directory / "recordings.csv").people.index) == ["parent"]


@pytest.mark.parametrize("name", ["infant_detector", "infant_best", "kinship_detector"])
def test_stored_detector_reproduces_stored_codes(archive_directory, tmp_path, name):
    model_path = archive_directory / f"run/models/{name}.safetensors"
    expected_path = archive_directory / f"{name}.csv"
    [actual_path] = kinrepro.code(archive_directory / "parent.mp4", model_path, tmp_path)
    expected = read_probabilities(expected_path)
    assert expected.std().max() > 0.02  # otherwise a constant output would pass
    pd.testing.assert_frame_equal(read_probabilities(actual_path), expected, atol=0.02)
    assert kinrepro.agree(expected_path, actual_path)["acc"].iloc[-1] > 0.97


@pytest.mark.parametrize("generator", ["paper", "best"])
def test_stored_generator_reproduces_stored_video(archive_directory, tmp_path, generator):
    inputs = archive_directory / "parent.mp4", archive_directory / "run", "mother-daughter", "smile"
    actual = read_child_frames(kinrepro.synthesize(*inputs, tmp_path / "a.mp4", generator=generator))
    expected = read_child_frames(archive_directory / f"{generator}.mp4")
    assert actual.shape == expected.shape and np.abs(actual - expected).mean() < 2 < expected.std() / 10


def test_check_rejects_run_of_newer_format(archive_directory, monkeypatch):
    monkeypatch.setattr(provenance, "FORMAT_VERSION", 0)
    with pytest.raises(kinrepro.UserError, match="newer kinrepro"):
        kinrepro.check(archive_directory / "run", archive_directory / "run")
