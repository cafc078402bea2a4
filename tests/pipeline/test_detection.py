import numpy as np
import pandas as pd
import pytest
from media import render_face, write_text_file, write_untagged_video

from kinrepro import UserError, load_settings, validate
from kinrepro.au.detector import Detector
from kinrepro.core.plugins import get_component
from kinrepro.core.source_hashing import find_dependencies
from kinrepro.pipeline.detection import build_dataset, predict_probabilities, train_detector
from kinrepro.pipeline.tracking import track_videos

SPLIT = pd.Series({"a": "validation", "b": "train", "c": "test", "d": "test"})
PLUG_IN = "stateless_plug_in:BaseRateDetector"
PLUG_IN_SOURCE = """
import numpy as np

class BaseRateDetector:
    def fit(self, dataset):
        self.rates = np.vstack([labels > 0 for _, labels in dataset.iter_batches(3)]).mean(axis=0)

    def predict_proba(self, faces):
        return np.tile(self.rates, (len(faces), 1))
"""


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """Holds a two-frame video for each subject of `SPLIT`, a coding, and the plug-in's module."""
    data_directory = tmp_path_factory.mktemp("detection")
    for subject_index, subject in enumerate(SPLIT.index):
        write_untagged_video(
            data_directory / f"{subject}.mp4",
            [render_face(yaw=3 * subject_index), render_face(aus={12: 1}, yaw=3 * subject_index)],
        )
    write_text_file(data_directory / "coding.csv", "frame,AU12\n0,0\n1,1\n")
    write_text_file(data_directory / "stateless_plug_in.py", PLUG_IN_SOURCE)
    return data_directory


def track_subjects(data_directory, subjects):
    rows = "".join(f"{subject}.mp4,{subject},coding.csv\n" for subject in subjects)
    recordings = validate(write_text_file(data_directory / "sheet.csv", f"video,subject,coding\n{rows}"))
    return recordings, track_videos(recordings.videos)


def train_plug_in(recordings, tracks):
    settings = load_settings()
    return train_detector(recordings, tracks, SPLIT, get_component("detector", PLUG_IN, settings), settings)


def test_build_dataset_has_training_faces_then_validation_faces(data_directory):
    recordings, tracks = track_subjects(data_directory, "abcd")
    dataset = build_dataset(recordings, tracks, SPLIT)
    assert dataset.subject_ids.tolist() == ["b", "b", "a", "a"]
    assert dataset.validation_mask.tolist() == [False, False, True, True]
    assert dataset.aus == [12] and dataset.labels.ravel().tolist() == [-1, 1, -1, 1]
    for subject in "ab":
        expected = tracks.store.read(tracks.face_indices[recordings.subjects == subject].to_numpy())
        np.testing.assert_array_equal(
            dataset.read_faces(dataset.subject_ids == subject).images, expected.images
        )


def test_train_detector_cache_key_ignores_test_subjects(data_directory, monkeypatch):
    monkeypatch.syspath_prepend(data_directory)
    paths = {
        train_plug_in(*track_subjects(data_directory, subjects)).path for subjects in ("ab", "abc", "dcba")
    }
    assert len(paths) == 1


def test_plug_in_without_state_dict_predicts_but_has_no_loadable_file(data_directory, monkeypatch):
    monkeypatch.syspath_prepend(data_directory)
    recordings, tracks = track_subjects(data_directory, "abcd")
    detector_file = train_plug_in(recordings, tracks)
    assert not detector_file.can_save
    assert predict_probabilities(detector_file, tracks)[12].tolist() == [0.5] * 8
    with pytest.raises(UserError, match="load_state_dict"):
        Detector.load(detector_file.path, PLUG_IN).probabilities(tracks.store.read(np.array([0])))


@pytest.mark.parametrize(
    ("module", "excluded_modules"),
    [
        *(
            (module, ("face.tracker", "face.networks", "face.video_tracking", "io.codings", "simulate"))
            for module in ("pipeline.detection", "au.cnn_detector", "au.hog_svm", "au.multi_stream")
        ),
        ("pipeline.tracking", ("au", "ml", "io.codings", "io.sheet", "simulate")),
        ("pipeline.timestamps", ("au", "ml", "face", "io.codings", "io.sheet", "simulate")),
        ("pipeline.simulation", ("au", "ml", "face", "io.codings", "kinship")),
    ],
)
def test_step_cache_key_excludes_unrelated_modules(module, excluded_modules):
    prefixes = tuple(f"kinrepro.{name}" for name in excluded_modules)
    assert [name for name in find_dependencies(f"kinrepro.{module}") if name.startswith(prefixes)] == []
