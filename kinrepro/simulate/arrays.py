"""Array functions shared by the head model, its textures and the tool that bakes it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def compute_smoothstep(x: ArrayLike, start: float, stop: float) -> Array:
    """Cubic step from 0 at `start` to 1 at `stop`. `stop` may be less than `start`."""
    t = np.clip((np.asarray(x) - start) / (stop - start), 0, 1)
    return np.asarray(t * t * (3 - 2 * t))


def compute_gaussian_mask(points: Array, centre: tuple[float, float], radius: tuple[float, float]) -> Array:
    """Weights (N,) of `points` (N, 3): a Gaussian in (|x|, y) that is zero on the back of the head."""
    x, y = (np.abs(points[:, 0]) - centre[0]) / radius[0], (points[:, 1] - centre[1]) / radius[1]
    return np.asarray(np.exp(-x * x - y * y) * compute_smoothstep(points[:, 2], -0.6, -0.2))


def blend_rows(start: ArrayLike, stop: ArrayLike, fraction: ArrayLike) -> Array:
    """Linear interpolation from `start` to `stop`, with one `fraction` per row (a colour or a point)."""
    return np.asarray(start + (np.asarray(stop) - start) * np.asarray(fraction)[..., None])


def normalise_vectors(vectors: ArrayLike) -> Array:
    return np.asarray(vectors / (np.linalg.norm(np.asarray(vectors), axis=-1, keepdims=True) + 1e-12))


def decode_srgb(srgb: ArrayLike) -> Array:
    """Convert sRGB in [0, 255] to linear RGB in [0, 1], with gamma 2.2."""
    return np.asarray((np.asarray(srgb) / 255) ** 2.2)


def build_rotation_matrix(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Array:
    """Angles are in degrees: `yaw` toward the image's right, `pitch` upward and `roll` anticlockwise."""
    angles = np.radians([yaw, pitch, roll])
    (cos_yaw, cos_pitch, cos_roll), (sin_yaw, sin_pitch, sin_roll) = np.cos(angles), np.sin(angles)
    yaw_matrix = np.array([[cos_yaw, 0, sin_yaw], [0, 1, 0], [-sin_yaw, 0, cos_yaw]])
    pitch_matrix = np.array([[1, 0, 0], [0, cos_pitch, sin_pitch], [0, -sin_pitch, cos_pitch]])
    roll_matrix = np.array([[cos_roll, -sin_roll, 0], [sin_roll, cos_roll, 0], [0, 0, 1]])
    return np.asarray(roll_matrix @ yaw_matrix @ pitch_matrix, np.float32)


def sample_bezier_curve(control_points: ArrayLike, point_count: int) -> Array:
    """De Casteljau's algorithm at `point_count` equally spaced parameter values."""
    t = np.linspace(0, 1, point_count)[:, None, None]
    points = np.asarray(control_points, float)[None]
    while points.shape[1] > 1:
        points = points[:, :-1] * (1 - t) + points[:, 1:] * t
    return points[:, 0]
