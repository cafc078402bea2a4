import cv2
import numpy as np
import pytest
from media import render_face

from kinrepro.face.detection import find_faces
from kinrepro.face.frontalization import EYE_CORNER_VERTICES, frontalize_mesh
from kinrepro.face.landmarks import LANDMARK_VERTICES
from kinrepro.face.normalisation import normalise_face
from kinrepro.io.image import FrameImage


def normalise_image(image):
    """Return the normalised face image and the frontal mesh of the first face in `image`."""
    frame_image = FrameImage.from_image(image)
    mesh = find_faces(frame_image)[0].mesh
    return normalise_face(frame_image, mesh), frontalize_mesh(mesh)


def test_normalise_face_returns_128_pixels_with_eye_distance_40_on_black():
    image, mesh = normalise_image(render_face(yaw=15, roll=10))
    assert image.shape == (128, 128, 3)
    assert not image[[0, -1], [0, -1]].any() and image[55:85, 50:78].min() > 0
    assert mesh[EYE_CORNER_VERTICES].mean(axis=1) == pytest.approx(np.array([[44, 48], [84, 48]]), abs=0.7)


def test_normalise_face_removes_rigid_motion_and_keeps_expression():
    neutral_image, neutral_mesh = normalise_image(render_face())
    moved_image, moved_mesh = normalise_image(
        cv2.resize(render_face(yaw=12, pitch=-6, roll=15), None, fx=2, fy=2)
    )
    _, jaw_drop_mesh = normalise_image(render_face(aus={26: 1}))
    assert np.abs(neutral_mesh - moved_mesh)[LANDMARK_VERTICES].mean() < 0.7
    assert (jaw_drop_mesh - neutral_mesh)[LANDMARK_VERTICES[40], 1] > 2
    assert np.corrcoef(neutral_image[35:90, 40:88].ravel(), moved_image[35:90, 40:88].ravel())[0, 1] > 0.9


def test_normalise_face_maps_a_pixel_to_its_frontal_vertex():
    mesh = find_faces(FrameImage.from_image(render_face(yaw=20)))[0].mesh
    dot_image = np.zeros((240, 240, 3), np.uint8)
    fixed_point_xy = np.rint((mesh[151, :2] - 0.5) * 16).astype(int)
    cv2.circle(dot_image, fixed_point_xy, 48, (255, 255, 255), -1, cv2.LINE_AA, shift=4)
    weights = normalise_face(FrameImage.from_image(dot_image), mesh)[..., 0]
    centroid = [np.average(axis + 0.5, weights=weights) for axis in np.indices(weights.shape)[::-1]]
    assert centroid == pytest.approx(frontalize_mesh(mesh)[151], abs=0.5)
