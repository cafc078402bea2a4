"""The 49 landmarks, the head pose and the frontal shape of a 468-vertex mesh."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]

# Mesh vertices in the standard 49-landmark order; each region starts at its left in the image.
FACE_REGIONS = {
    "right brow": (70, 63, 105, 66, 107),
    "left brow": (336, 296, 334, 293, 300),
    "nose bridge": (168, 197, 5, 4),
    "nostrils": (98, 97, 2, 326, 327),
    "right eye": (33, 160, 158, 133, 153, 144),
    "left eye": (362, 385, 387, 263, 373, 380),
    "outer lips": (61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181),
    "inner lips": (82, 13, 312, 317, 14, 87),
}
LANDMARK_VERTICES = np.concatenate(list(FACE_REGIONS.values()))
# Vertices that expressions barely move: eye corners, nose ridge, forehead and temples.
RIGID_VERTICES = np.array(
    [33, 133, 362, 263, 168, 6, 197, 195, 5, 4, 10, 109, 338, 54, 284, 127, 356, 234, 454]
)


@cache
def load_reference_mesh() -> Points:
    """A frontal neutral mesh (468, 3), with the origin between the eyes and an inter-ocular distance of 1."""
    return np.loadtxt(Path(__file__).with_name("reference.csv"), delimiter=",")


@cache
def get_mirror_indices() -> NDArray[np.int64]:
    """For each vertex, the index of its mirror image in the plane x = 0."""
    mesh = load_reference_mesh()
    return np.argmin(np.sum(mesh**2, axis=1) - 2 * (mesh * [-1, 1, 1]) @ mesh.T, axis=1)


def estimate_head_rotation(mesh: Points) -> NDArray[np.float64]:
    """The least-squares rotation (3, 3) from the reference mesh to `mesh` (Kabsch algorithm)."""
    reference = load_reference_mesh()[RIGID_VERTICES]
    u, _, vt = np.linalg.svd(mesh[RIGID_VERTICES].T @ (reference - reference.mean(axis=0)))
    return u * [1, 1, np.linalg.det(u @ vt)] @ vt


def compute_frontal_shape(mesh: Points) -> NDArray[np.float16]:
    """Offsets (468, 3) of `mesh` from the reference mesh, after removing translation, rotation and scale."""
    reference = load_reference_mesh()
    centroid = reference[RIGID_VERTICES].mean(axis=0)
    aligned_mesh = (mesh - mesh[RIGID_VERTICES].mean(axis=0)) @ estimate_head_rotation(mesh)
    reference_norm = np.linalg.norm(reference[RIGID_VERTICES] - centroid)
    scale = reference_norm / np.linalg.norm(aligned_mesh[RIGID_VERTICES])
    return (aligned_mesh * scale + centroid - reference).astype(np.float16)


def estimate_head_pose(mesh: Points) -> tuple[float, float, float]:
    """Yaw (positive toward the image's right), pitch (up) and roll (anticlockwise), in degrees."""
    rotation = estimate_head_rotation(mesh)
    yaw = np.arctan2(-rotation[0, 2], rotation[2, 2])
    pitch = np.arcsin(np.clip(rotation[1, 2], -1, 1))
    roll = np.arctan2(-rotation[1, 0], rotation[1, 1])
    return float(np.degrees(yaw)), float(np.degrees(pitch)), float(np.degrees(roll))
