import numpy as np
import pytest
import torch
from media import render_face

from kinrepro import load_settings
from kinrepro.au.detector import STARTER, Detector
from kinrepro.au.stream_training import build_stream, compute_augmented_inputs
from kinrepro.au.streams import STREAMS, load_stream
from kinrepro.face.registration import Faces, register_face
from kinrepro.face.tracker import Tracker
from kinrepro.io.image import FrameImage
from kinrepro.io.video_reader import Frame


@pytest.fixture(scope="module")
def faces():
    images = [FrameImage.from_image(render_face(seed, {12: seed / 3}, yaw=20)) for seed in range(4)]
    return Faces.stack(register_face(image, Tracker("").track(Frame(0, 0, image)).mesh) for image in images)


@pytest.mark.parametrize("name", ["picture", "hog"])
def test_load_stream_matches_torch_for_any_batch_size(faces, name):
    torch.manual_seed(0)
    network, inputs = build_stream(name, 3), torch.from_numpy(STREAMS[name].compute_inputs(faces))
    for _ in range(60):  # moves the batch normalisation statistics away from their initial values
        network(inputs)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
        expected = network.eval()(inputs).numpy()
    arrays = {f"{name}.{key}": tensor.numpy() for key, tensor in network.state_dict().items()}
    compute_logits = load_stream(name, arrays)
    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose(compute_logits(faces), expected, atol=5e-3)
    np.testing.assert_array_equal(compute_logits(faces[np.array([2])]), compute_logits(faces)[2:3])


def test_augmentation_swaps_left_and_right_landmarks_of_mirrored_faces(faces):
    augmented_faces = faces[np.zeros(8, int)]
    compute_augmented_inputs(augmented_faces, load_settings().best, np.random.default_rng(0))
    mirrored_mask = (augmented_faces.images != faces.images[0]).any(axis=(1, 2, 3))
    assert 0 < mirrored_mask.sum() < 8
    corner_points = augmented_faces.points[mirrored_mask][0, [19, 28, 31, 37]]
    np.testing.assert_allclose(
        corner_points, faces.points[0, [28, 19, 37, 31]] * [-1, 1] + [200, 0], atol=1e-4
    )


def test_starter_has_only_aus_that_passed_selection():
    card = Detector.load(STARTER).card
    selection = {row["au"]: row for row in card.training["selection"]}
    assert card.simulated and card.carries_over and not card.seen
    assert 12 in card.aus and len(selection) > len(card.aus)
    assert all(selection[au]["false_alarms"] <= 0.1 and selection[au]["in_clip"] > 0 for au in card.aus)
