from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import create_blank_image, get_renderer, render_face, write_untagged_video

from kinrepro.face import detection, networks
from kinrepro.face.detection import AmbiguousFaceError
from kinrepro.face.registration import estimate_similarity_transform
from kinrepro.face.tracker import track_video
from kinrepro.io.image import FrameImage
from kinrepro.simulate.scene import Hand


def track_images(directory, images, selector=""):
    return list(track_video(write_untagged_video(directory / "a.mp4", images), selector))


def format_track_positions(frames):
    """Return one character per frame: "L" or "R" for the tracked image half, or "." if untracked."""
    return "".join(
        "." if frame.mesh is None else "LR"[int(frame.points[:, 0].mean() > 240)] for frame in frames
    )


def render_face_pair(has_left, has_right):
    return np.hstack(
        [
            render_face(0) if has_left else create_blank_image(),
            render_face(1) if has_right else create_blank_image(),
        ]
    )


def test_landmarks_follow_the_standard_order(tmp_path):
    x, y = track_images(tmp_path, [render_face()])[0].points.T
    assert x[19] < x[22] < x[25] < x[28] and x[19] < x[31] < x[37] < x[28]
    assert y[:10].max() < y[19:31].min() and y[19:31].max() < y[14:19].min() < y[14:19].max() < y[31:].min()
    assert y[34] < y[44] <= y[47] + 1 < y[40]


@pytest.mark.parametrize("angle", [-20, 20])
@pytest.mark.parametrize("axis", ["yaw", "pitch", "roll"])
def test_pose_matches_the_rendered_rotation(tmp_path, axis, angle):
    frontal_pose = np.array(track_images(tmp_path, [render_face()])[0].pose)
    rotated_pose = np.array(track_images(tmp_path, [render_face(**{axis: angle})])[0].pose)
    expected = [angle * (name == axis) for name in ("yaw", "pitch", "roll")]
    assert frontal_pose == pytest.approx([0, 0, 0], abs=7)
    assert rotated_pose - frontal_pose == pytest.approx(expected, abs=9)


def test_tracker_reports_each_failed_frame_and_resumes(tmp_path):
    occluded_image = get_renderer().frame({}, hand=Hand(0, 0))
    images = [
        create_blank_image(),
        render_face(),
        render_face(),
        occluded_image,
        create_blank_image(),
        render_face(),
    ]
    assert format_track_positions(track_images(tmp_path, images)) == ".LL..L"


def test_tracker_skips_detection_while_tracking_succeeds(tmp_path, monkeypatch):
    detector_spy = Mock(wraps=detection.detect_faces)
    monkeypatch.setattr(detection, "detect_faces", detector_spy)
    assert (
        format_track_positions(track_images(tmp_path, [render_face(yaw=yaw) for yaw in range(15)]))
        == "L" * 15
    )
    assert detector_spy.call_count == len(detection.DETECTION_SCALES)


def test_tracker_raises_for_two_faces_of_similar_size(tmp_path):
    with pytest.raises(AmbiguousFaceError, match=r"a\.mp4, at 0\.0 s: 2 faces.*--face"):
        track_images(tmp_path, [render_face_pair(True, True)])
    with pytest.raises(AmbiguousFaceError, match=r"at 2\.0 s"):
        track_images(tmp_path, [render_face_pair(True, False)] * 5 + [render_face_pair(True, True)] * 20)


@pytest.mark.parametrize(("selector", "expected"), [("left", "..LLLLLL..LL"), ("400,100", "RRRRRRRRRRR.")])
def test_tracker_never_switches_from_the_selected_face(tmp_path, selector, expected):
    left_image = render_face_pair(True, False)
    right_image = render_face_pair(False, True)
    two_face_image = render_face_pair(True, True)
    images = [right_image] * 2 + [two_face_image] * 6 + [right_image] * 2 + [two_face_image, left_image]
    assert format_track_positions(track_images(tmp_path, images, selector)) == expected


def test_tracker_ignores_a_small_face_while_the_target_is_absent(tmp_path):
    def render_scene(has_target):
        image = cv2.resize(render_face_pair(has_target, False), None, fx=2, fy=2)
        image[:140, -140:] = cv2.resize(render_face(1), (140, 140), interpolation=cv2.INTER_AREA)
        return image

    assert track_images(tmp_path, [render_scene(False)])[0].mesh is not None
    frames = track_images(tmp_path, [render_scene(True), render_scene(False), render_scene(True)])
    assert [frame.mesh is not None for frame in frames] == [True, False, True]


def test_draw_face_boxes_marks_both_faces():
    canvas = detection.draw_face_boxes(FrameImage.from_image(render_face_pair(True, True)))
    yellow_mask = (canvas == (255, 255, 0)).all(axis=-1)
    assert yellow_mask[:, :240].any() and yellow_mask[:, 240:].any()


def test_register_face_removes_translation_scale_and_roll(tmp_path):
    moved_image = cv2.warpAffine(render_face(), cv2.getRotationMatrix2D((20, 60), 15, 1.6), (480, 400))
    original_face, moved_face = (
        track_images(tmp_path, [image])[0].register_face() for image in (render_face(), moved_image)
    )
    assert original_face.image.shape == (200, 200, 3)
    assert np.abs(original_face.points - moved_face.points).mean() < 1.5
    assert np.abs(original_face.image.astype(int) - moved_face.image)[40:160, 40:160].mean() < 6


@given(st.floats(-3, 3), st.floats(0.1, 10), st.floats(-500, 500))
def test_estimate_similarity_transform_recovers_an_exact_transform(angle, scale, offset):
    points = np.random.default_rng(0).normal(size=(49, 2))
    linear_map = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    transform = estimate_similarity_transform(points, points @ linear_map.T + [offset, 3])
    np.testing.assert_allclose(transform[:2], np.column_stack([linear_map, [offset, 3]]), atol=1e-8)


def test_track_video_is_independent_of_thread_count(tmp_path):
    path = write_untagged_video(tmp_path / "a.mp4", [render_face(yaw=yaw) for yaw in range(0, 20, 4)])
    meshes = [[frame.mesh for frame in track_video(path, threads=thread_count)] for thread_count in (1, 2)]
    np.testing.assert_array_equal(*meshes)


def test_broadcast_prelu_slopes_leaves_the_mesh_unchanged(tmp_path, monkeypatch):
    path = write_untagged_video(tmp_path / "a.mp4", [render_face(yaw=yaw) for yaw in range(0, 20, 4)])
    meshes = []
    for call_count in (0, 1):  # 0 disables the optimisation, and 1 applies it on the first call
        monkeypatch.setattr(networks, "OPTIMIZE_AFTER_CALLS", call_count)
        networks._load_network.cache_clear()
        meshes.append([frame.mesh for frame in track_video(path)])
    np.testing.assert_array_equal(*meshes)
    tensors = networks._get_network(networks.MESH_FILE).interpreter.get_tensor_details()
    assert any(list(tensor["shape"]) == [1, 96, 16] for tensor in tensors)
