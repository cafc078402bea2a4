import json
import pickle
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

from kinrepro import UserError, load_settings
from kinrepro.au.dataset import FaceDataset
from kinrepro.au.detector import STARTER, Detector, ModelCard, open_detector_file, read_model_card
from kinrepro.au.hog import compute_hog_features
from kinrepro.core.plugins import Component, get_component, list_built_ins
from kinrepro.face.registration import Faces

POINTS = np.random.default_rng(0).uniform(10, 190, (49, 2)).astype(np.float32)
PLUG_IN_SOURCE = """
import numpy as np

class ConstantDetector:
    def fit(self, dataset): ...
    def predict_proba(self, faces): return np.tile(self.rates, (len(faces), 1))
    def state_dict(self): return {"rates": self.rates}
    def load_state_dict(self, arrays): self.rates = arrays["rates"]
"""


def create_faces(indices):
    """Return noise images, with a top bar for odd `indices` and a bottom bar for multiples of 3."""
    images = np.stack(
        [np.random.default_rng(seed).integers(60, 120, (200, 200, 3), np.uint8) for seed in indices]
    )
    images[indices % 2 == 1, 40:60] = 220
    images[indices % 3 == 0, 140:160] = 220
    points = np.repeat(POINTS[None], len(indices), axis=0)
    return Faces(images, points, Faces.create_blank(len(indices)).shapes)


def create_dataset(indices, first_validation_index, face_reader=create_faces):
    labels = np.where(np.column_stack([indices % 2 == 1, indices % 3 == 0]), 1, -1).astype(np.int8)
    labels[indices % 5 < 3, 1] = 0  # if unknown labels counted as absent, AU12 would never be predicted
    subject_ids = (indices // 10).astype(str)
    return FaceDataset(face_reader, indices, labels, subject_ids, [1, 12], indices >= first_validation_index)


@pytest.mark.parametrize("name", list_built_ins("detector"))
def test_built_in_detector_learns_in_batches_and_predicts_same_after_reload(name, tmp_path):
    batch_sizes = []

    def read_faces(indices):
        batch_sizes.append(len(indices))
        return create_faces(indices)

    component = get_component("detector", name, load_settings("smoke", overrides=["cnn.epochs=6"]))
    dataset = create_dataset(np.arange(330), 300, read_faces)
    estimator = component.create(rng=np.random.default_rng(0), temporary_directory=tmp_path).fit(dataset)
    card = ModelCard(name, dataset.aus, component.settings.model_dump(), simulated=False, seen=[])
    Detector(card, estimator.state_dict()).save(tmp_path / "model")
    test_indices = np.arange(400, 430)
    probabilities = Detector.load(tmp_path / "model").probabilities(create_faces(test_indices))
    np.testing.assert_array_equal(probabilities, estimator.predict_proba(create_faces(test_indices)))
    expected = np.column_stack([test_indices % 2 == 1, test_indices % 3 == 0])
    np.testing.assert_array_equal(probabilities > 0.5, expected)
    assert max(batch_sizes) < 300


def test_hog_svm_keeps_positive_slope_when_one_subject_has_all_positives():
    dataset = create_dataset(np.r_[1, 3, 5, 7, 9, 10:80:2], 70)
    component = get_component("detector", "hog-svm", load_settings())
    assert Detector.fit(component, dataset, np.random.default_rng(0)).arrays["slope"][0] > 0


def test_compute_hog_features_matches_reference_implementation():
    faces = create_faces(np.array([3]))
    grey_image = np.pad(cv2.cvtColor(faces.images[0], cv2.COLOR_RGB2GRAY).astype(float), 1, "reflect")
    dx, dy = grey_image[1:-1, 2:] - grey_image[1:-1, :-2], grey_image[2:, 1:-1] - grey_image[:-2, 1:-1]
    bin_distances = (np.arctan2(dy, dx)[..., None] / (np.pi / 4) - np.arange(8) + 4) % 8 - 4
    votes = np.hypot(dx, dy)[..., None] * np.maximum(1 - np.abs(bin_distances), 0)
    votes = np.pad(votes, ((24, 24), (24, 24), (0, 0)))
    patches = [votes[y : y + 48, x : x + 48] for x, y in np.rint(POINTS).astype(int)]
    histograms = np.reshape(patches, (49, 4, 12, 4, 12, 8)).sum(axis=(2, 4)).reshape(49, -1)
    expected = np.sqrt(histograms / histograms.sum(1)[:, None]).ravel()
    assert compute_hog_features(faces).shape == (1, 6272)
    np.testing.assert_allclose(compute_hog_features(faces)[0], expected, atol=3e-3)


def test_load_rejects_foreign_and_newer_files(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"weights": 1}))
    save_file({"a": np.zeros(1)}, tmp_path / "foreign")
    save_file({"a": np.zeros(1)}, tmp_path / "newer", {"kinrepro": json.dumps({"format_version": 99})})
    for name, message in {"pickle": "not a kinrepro", "foreign": "not a kinrepro", "newer": "newer"}.items():
        with pytest.raises(UserError, match=f"{name}: .*{message}"):
            Detector.load(tmp_path / name)


def test_load_imports_plug_in_only_if_caller_names_it(tmp_path, monkeypatch):
    (tmp_path / "constant_plug_in.py").write_text(PLUG_IN_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    name, path = "constant_plug_in:ConstantDetector", tmp_path / "model"
    Detector(ModelCard(name, [1, 12], {}, False, []), {"rates": np.array([0.25, 0.75])}).save(path)
    for detector in (None, "hog-svm", "other_module:OtherDetector"):
        for open_model in (Detector.load, open_detector_file):
            with pytest.raises(UserError, match=name):
                open_model(path, detector)
    assert read_model_card(path).detector == name and "constant_plug_in" not in sys.modules
    assert Detector.load(path, name).probabilities(Faces.create_blank(1)).tolist() == [[0.25, 0.75]]


def test_detector_without_state_dict_reports_wrong_shape_and_refuses_to_save(tmp_path):
    class OneColumnDetector:
        def fit(self, dataset): ...

        def predict_proba(self, faces):
            return np.zeros(len(faces))

    component = Component("detector", OneColumnDetector)
    detector = Detector.fit(component, create_dataset(np.arange(4), 2), np.random.default_rng(0))
    with pytest.raises(UserError, match=r"shape \(3,\), expected .* \(3, 2\)"):
        detector.probabilities(Faces.create_blank(3))
    with pytest.raises(UserError, match="state_dict"):
        detector.save(tmp_path / "model")


def test_detector_file_loads_once_until_file_changes(tmp_path):
    starter = Detector.load(STARTER)
    starter.save(tmp_path / "model")
    detector_file = open_detector_file(tmp_path / "model")
    assert detector_file.load() is pickle.loads(pickle.dumps(detector_file)).load()
    replace(starter, card=replace(starter.card, data="replaced")).save(tmp_path / "model")
    assert detector_file.load().card.data == detector_file.card.data == "replaced"


@pytest.mark.parametrize("value", [np.nan, -2.0])
def test_detector_rejects_values_that_are_not_probabilities(value):
    class InvalidDetector:
        def fit(self, dataset): ...

        def predict_proba(self, faces):
            return np.full((len(faces), len(dataset.aus)), value)

    dataset = create_dataset(np.arange(8), 6)
    detector = Detector.fit(Component("detector", InvalidDetector), dataset, np.random.default_rng(0))
    with pytest.raises(UserError, match=r"outside \[0, 1\]"):
        detector.probabilities(create_faces(np.arange(2)))
