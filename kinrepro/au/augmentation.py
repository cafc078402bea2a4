"""Random transformations of training faces."""

import cv2
import numpy as np

from kinrepro.core.arrays import Floats
from kinrepro.face.landmarks import LANDMARK_VERTICES, get_mirror_indices
from kinrepro.face.registration import REGISTERED_SIZE, Faces
from kinrepro.io.image import Affine


def draw_affine_jitter(
    rng: np.random.Generator, output_size: int, aspect_deviation: float, mirror: bool = False
) -> Affine:
    """A (2, 3) map from a square of `output_size` pixels to the registered face.

    It has a small random translation, rotation, scale and aspect ratio, and with `mirror` a random flip.
    """
    angle, scale = rng.normal(0, 3), rng.normal(1, 0.04) * REGISTERED_SIZE / output_size
    matrix = np.asarray(cv2.getRotationMatrix2D((0, 0), angle, scale), float)
    matrix[:, 0] *= (rng.choice((-1, 1)) if mirror else 1) * rng.normal(1, aspect_deviation)
    centring_offset = (REGISTERED_SIZE - 1) / 2 - matrix[:, :2].sum(axis=1) * (output_size - 1) / 2
    matrix[:, 2] = centring_offset + rng.normal(0, 3, 2)
    return matrix


def mirror_random_faces(faces: Faces, rng: np.random.Generator) -> None:
    """Flip each face's image and landmarks horizontally with probability 0.5, in place."""
    mirror_indices = np.argmax(get_mirror_indices()[LANDMARK_VERTICES, None] == LANDMARK_VERTICES, axis=1)
    for index in np.flatnonzero(rng.random(len(faces)) < 0.5):
        faces.images[index] = cv2.flip(faces.images[index], 1)
        faces.points[index] = faces.points[index, mirror_indices] * [-1, 1] + [REGISTERED_SIZE, 0]


def add_blur_and_noise(grey_image: Floats, max_deviation: float, rng: np.random.Generator) -> Floats:
    """Add Gaussian blur, and multiplicative noise with a log standard deviation up to `max_deviation`."""
    noise = rng.normal(0, rng.uniform(0, max_deviation), [rng.integers(6, 48)] * 2).astype(np.float32)
    blurred = cv2.GaussianBlur(grey_image, (0, 0), rng.uniform(0.1, 1.2))
    return np.asarray(blurred * np.exp(cv2.resize(noise, grey_image.shape[::-1])))


def erase_random_square(image: Floats, rng: np.random.Generator) -> None:
    """Cutout: with probability 0.5, set a square of a quarter of the image's width to zero, in place."""
    if rng.random() < 0.5:
        square_size = len(image) // 4
        top, left = rng.integers(len(image) - square_size, size=2)
        image[top : top + square_size, left : left + square_size] = 0
