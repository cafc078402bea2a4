"""Removing the head's translation, scale and roll from the image (Hammal et al. 2017, section 2.4.1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinrepro.face.landmarks import LANDMARK_VERTICES, Points, compute_frontal_shape, load_reference_mesh
from kinrepro.io.image import Affine, FrameImage, Image

# Geometry of the registered face image, in pixels.
REGISTERED_SIZE = 200
EYE_DISTANCE = 75  # small enough that raised brows and a dropped jaw stay inside the image
EYE_MIDPOINT = 100, 66


class RegisteredFace(NamedTuple):
    """One row of `Faces`."""

    image: Image
    points: Points
    shape: NDArray[np.float16]


@dataclass(frozen=True)
class Faces:
    """A batch of registered faces: the input of every AU detector."""

    images: Image  # (n, 200, 200, 3), RGB
    points: NDArray[np.float32]  # (n, 49, 2), landmarks in the coordinates of `images`
    shapes: NDArray[np.float16]  # (n, 468, 3), from `compute_frontal_shape`

    @classmethod
    def create_blank(cls, count: int) -> Self:
        images = np.zeros((count, REGISTERED_SIZE, REGISTERED_SIZE, 3), np.uint8)
        points = np.zeros((count, len(LANDMARK_VERTICES), 2), np.float32)
        return cls(images, points, np.zeros((count, *load_reference_mesh().shape), np.float16))

    @classmethod
    def stack(cls, faces: Iterable[RegisteredFace]) -> Self:
        return cls(*map(np.stack, zip(*faces, strict=True)))

    def __getitem__(self, rows: NDArray[np.int64]) -> Self:
        return type(self)(self.images[rows], self.points[rows], self.shapes[rows])

    def __len__(self) -> int:
        return len(self.images)


def estimate_similarity_transform(source: Points, target: Points) -> Affine:
    """The least-squares translation, rotation and scale from `source` to `target`, both (n, 2)."""
    source_complex, target_complex = source @ [1, 1j], target @ [1, 1j]
    centred_source = source_complex - source_complex.mean()
    factor = np.vdot(centred_source, target_complex) / np.vdot(centred_source, source_complex).real
    offset = target_complex.mean() - factor * source_complex.mean()
    return np.array(
        [[factor.real, -factor.imag, offset.real], [factor.imag, factor.real, offset.imag], [0, 0, 1]]
    )


def register_face(image: FrameImage, mesh: Points) -> RegisteredFace:
    """Warp `image` by the similarity transform from the 49 landmarks of `mesh` to the reference ones."""
    points = mesh[LANDMARK_VERTICES, :2]
    image_to_face = estimate_similarity_transform(points, _get_reference_landmarks())
    face_to_image = np.asarray(np.linalg.inv(image_to_face), float)
    face_image = image.warp(face_to_image, (REGISTERED_SIZE, REGISTERED_SIZE), smooth=True)
    registered_points = points @ image_to_face[:2, :2].T + image_to_face[:2, 2]
    return RegisteredFace(face_image, registered_points, compute_frontal_shape(mesh))


@cache
def _get_reference_landmarks() -> Points:
    return load_reference_mesh()[LANDMARK_VERTICES, :2] * EYE_DISTANCE + EYE_MIDPOINT
