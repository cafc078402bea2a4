"""The furrows and bulges of each AU, as a relief texture: they are finer than the mesh can represent."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from kinrepro.simulate.arrays import Array, sample_bezier_curve
from kinrepro.simulate.head import compute_microsomia_weights
from kinrepro.simulate.person import Person
from kinrepro.simulate.textures import UV_HALF_WIDTH, convert_uv_to_texels


class Furrow(NamedTuple):
    """A furrow in UV coordinates, mirrored about x = 0. A negative `depth` gives a bulge."""

    control_points: tuple[tuple[float, float], ...]  # of a Bezier curve
    width: float
    depth: float = 1  # approximately the maximum slope of the cross-section


NASOLABIAL = ((0.15, -0.33), (0.27, -0.5), (0.34, -0.66), (0.28, -0.86))
INFRAORBITAL = ((0.12, -0.06), (0.26, -0.26), (0.45, -0.24), (0.58, -0.08))
LOWER_LID = ((0.18, -0.06), (0.32, -0.13), (0.48, -0.05))
CROWS_FEET = [Furrow(((0.46, 0.3 * y), (0.54, 0.6 * y), (0.62, 1.2 * y)), 0.011, 0.5) for y in (-0.07, 0.02)]
CHIN = ((-0.2, -0.9), (0, -0.8), (0.2, -0.9))

FURROWS: dict[int, list[Furrow]] = {
    1: [Furrow(((-0.3, y - 0.04), (0, y + 0.05), (0.3, y - 0.04)), 0.022, 0.6) for y in (0.35, 0.45, 0.55)],
    2: [Furrow(((0.17, y), (0.4, y + 0.09), (0.6, y - 0.06)), 0.023, 0.6) for y in (0.34, 0.45)],
    3: [
        Furrow(((0.05, 0.04), (0.05, 0.2), (0.09, 0.38)), 0.02, 1.1),
        Furrow(((0.13, 0.12), (0.15, 0.22), (0.2, 0.34)), 0.05, -0.35),
        Furrow(((0.2, 0.25), (0.25, 0.29), (0.29, 0.38)), 0.04, 0.25),
    ],
    4: [
        Furrow(((-0.13, 0.05), (0, 0.09), (0.13, 0.05)), 0.018, 0.55),
        Furrow(((0.06, 0.22), (0.22, 0.28), (0.45, 0.33)), 0.045, 0.3),
        Furrow(((0.1, 0.04), (0.22, 0.13), (0.46, 0.1)), 0.025, 0.5),
    ],
    6: [Furrow(INFRAORBITAL, 0.03, 1), Furrow(LOWER_LID, 0.012, 0.5), *CROWS_FEET],
    7: [Furrow(LOWER_LID, 0.013, 0.8)],
    9: [
        *(Furrow(((0.01, y), (0.09, y - 0.01), (0.18, y - 0.13)), 0.014, 0.9) for y in (-0.02, -0.1)),
        Furrow(((-0.1, 0.03), (0, 0.04), (0.1, 0.03)), 0.014, 0.6),
        Furrow(((0.1, -0.24), (0.24, -0.32), (0.29, -0.55)), 0.025, 1),
    ],
    10: [Furrow(((0.14, -0.3), (0.3, -0.36), (0.32, -0.68)), 0.025, 0.9)],
    11: [Furrow(((0.17, -0.36), (0.28, -0.44), (0.34, -0.62)), 0.022, 1)],
    12: [Furrow(NASOLABIAL, 0.026, 0.7)],
    14: [Furrow(((0.29, -0.58), (0.34, -0.67), (0.29, -0.77)), 0.022, 1.1)],
    15: [Furrow(((0.23, -0.64), (0.31, -0.71), (0.33, -0.88)), 0.022, 0.8)],
    17: [Furrow(CHIN, 0.022, 0.9), Furrow(((0.03, -0.92), (0.06, -0.98), (0.05, -1.05)), 0.016, 0.4)],
    18: [Furrow(((x, -0.6), (1.4 * x, -0.5)), 0.01, 0.5) for x in (0.07, 0.14)],
    20: [Furrow(((0.24, -0.52), (0.34, -0.68), (0.27, -0.9)), 0.025, 0.7), Furrow(CHIN, 0.03, 0.3)],
    23: [Furrow(((x, y), (1.2 * x, y - 0.09)), 0.009, 0.5) for x in (0.05, 0.13) for y in (-0.52, -0.76)],
    24: [Furrow(((-0.22, -0.8), (0, -0.87), (0.22, -0.8)), 0.04, -0.35)],
    28: [Furrow(((-0.34, -0.68), (0, -0.67), (0.34, -0.68)), 0.035, 0.6)],
}
NEUTRAL_FURROWS = [
    Furrow(((0.16, 0.02), (0.3, 0.15), (0.48, 0.04)), 0.01, 0.6),
    Furrow(LOWER_LID, 0.013, 0.12),
    Furrow(((0.12, -0.31), (0.21, -0.37), (0.16, -0.47)), 0.014, 0.4),
]
WRINKLE_WEIGHTS = {1: 0.5, 2: 0.4, 3: 0.3, 6: 0.6, 12: 0.7, 15: 0.5}  # permanent furrow intensity at age 75
FACE_BOUNDS = np.array([(-0.8, 0.8), (0.8, -1.2)])  # UV bounding box of all furrows


class FurrowTexture:
    """One subject's relief texture. The channels are the surface's x slope, y slope and shadow."""

    def __init__(self, person: Person, texture_size: int) -> None:
        self._face_slices, x, _ = _get_face_region(texture_size)
        self._au_reliefs = _build_au_reliefs(texture_size)
        gain = (0.8 + 0.2 * person.maturity) * (1 - 0.3 * compute_microsomia_weights(person, x))[..., None]
        self._gain = np.repeat(gain, 3, -1).astype(np.float32)
        age_fraction = np.interp(person.age, (20, 75), (0, 1))
        self._neutral_relief = self._au_reliefs[0] + sum(
            np.float32(age_fraction * weight) * self._au_reliefs[au] for au, weight in WRINKLE_WEIGHTS.items()
        )
        self._texture = np.zeros((texture_size, texture_size, 3), np.float32)

    def compute_relief(self, aus: Mapping[int, float]) -> Array:
        """The texture at the intensities `aus`. The next call overwrites the returned array."""
        relief = self._neutral_relief.copy()
        for au in sorted(aus.keys() & FURROWS.keys()):
            if aus[au]:
                relief += np.float32(aus[au]) * self._au_reliefs[au]
        self._texture[self._face_slices] = relief * self._gain
        return self._texture


def _get_face_region(texture_size: int) -> tuple[tuple[slice, slice], Array, Array]:
    """The texture slices of FACE_BOUNDS, the x of its columns (1, W), and the y of its rows (H, 1)."""
    (left, top), (right, bottom) = convert_uv_to_texels(FACE_BOUNDS, texture_size).astype(int)
    axis = np.linspace(-UV_HALF_WIDTH, UV_HALF_WIDTH, texture_size, dtype=np.float32)
    return np.s_[top:bottom, left:right], axis[None, left:right], -axis[top:bottom, None]


@cache
def _build_au_reliefs(texture_size: int) -> dict[int, Array]:
    """Each AU's relief at intensity 1, (H, W, 3). Key 0 holds the neutral face's."""
    _, x, y = _get_face_region(texture_size)
    reliefs = {}
    for au, furrows in {0: NEUTRAL_FURROWS, **FURROWS}.items():
        depth, shadow = np.zeros((2, y.size, x.size))
        for furrow in furrows:
            mask = np.maximum(_compute_furrow_mask(furrow, x, y), _compute_furrow_mask(furrow, -x, y))
            depth += mask * furrow.depth * furrow.width
            shadow += mask**2 * max(furrow.depth, 0)
        slope_y, slope_x = np.gradient(depth, y[:, 0], x[0])
        reliefs[au] = np.dstack([slope_x, slope_y, shadow]).astype(np.float32)
    return reliefs


def _compute_furrow_mask(furrow: Furrow, x: Array, y: Array) -> Array:
    """A sum of Gaussians along the curve, (H, W): 1 at its midpoint, falling to 0 at its ends."""
    centres = sample_bezier_curve(furrow.control_points, 64)
    spacing = np.linalg.norm(np.gradient(centres, axis=0), axis=1) / (np.sqrt(np.pi) * furrow.width)
    weights = spacing * np.sin(np.linspace(0, np.pi, len(centres)))
    row_kernels = np.exp(-(((y - centres[:, 1]) / furrow.width) ** 2))
    column_kernels = np.exp(-(((x - centres[:, :1]) / furrow.width) ** 2))
    return np.asarray((row_kernels * weights) @ column_kernels)
