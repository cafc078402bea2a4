"""The head mesh: the baked asset, one subject's shape, its deformation by AUs, and subdivision.

Coordinates are decimetres of the adult template, with the origin between the eyes: x to the subject's
left, y up and z forward. Every age is scaled to the template's head height.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from kinrepro.simulate.arrays import Array, compute_smoothstep
from kinrepro.simulate.person import SEXES, Person

ASSET_PATH = Path(__file__).with_name("head.npz")
BLINK_AU = 43


class MeshPart(IntEnum):
    SKIN = 0
    EYE = 1
    TONGUE = 2
    GUM = 3
    TOOTH = 4


@dataclass(frozen=True, eq=False)
class HeadAsset:
    """The arrays that tools/bake_head.py writes, by key. V is the vertex count and T the triangle count."""

    template: Array  # (V, 3) MakeHuman's neutral adult, on which all regions are defined
    triangles: Array  # (T, 3)
    part: Array  # (V,) MeshPart values
    erupts: Array  # (T,) minimum age at which each triangle is rendered (tooth eruption)
    ages: Array  # of the anchors, in years
    anchors: Array  # (ages, sexes, ancestries, V, 3) neutral shapes
    openness: Array  # (ages, V) unoccluded fraction of the ambient light
    gains: Array  # (ages, V, 3) factors that scale template offsets to each age
    modes: Array  # (identity modes, V, 3)
    aus: Array  # FACS numbers
    actions: Array  # (aus, V, 3) vertex offsets at intensity 1
    action_openness: Array  # (aus, V) change in `openness` at intensity 1
    lips: Array  # (V,) mask
    ears: Array  # (V,) mask
    mouth: Array  # (V,) mask of the mouth's interior
    collar: Array  # (V,) distance below the neckline
    lid_ring: Array  # (V,) edge loops from the lid margin, negative in the socket
    lids: Array  # (eyes, [upper, lower]) vertex indices
    hand: Array  # (vertices, 3), of length 1 from wrist to fingertip
    hand_triangles: Array


@cache
def load_head_asset() -> HeadAsset:
    with np.load(ASSET_PATH) as archive:
        arrays = dict(archive)
    arrays |= {key: array.astype(np.float32) for key, array in arrays.items() if array.dtype.kind == "f"}
    return HeadAsset(**arrays)


def compute_microsomia_weights(person: Person, x: Array) -> Array:
    """Severity of microsomia, in [0, 1], at each horizontal coordinate `x`."""
    return abs(person.asymmetry) * compute_smoothstep(x * np.sign(person.asymmetry), 0, 0.4)


class HeadMesh:
    """One subject's mesh. Vertices are (V, 4): x, y, z and the unoccluded fraction of ambient light."""

    def __init__(self, person: Person) -> None:
        head_asset = load_head_asset()
        age_weights = np.array(
            [np.interp(person.age, head_asset.ages, row) for row in np.eye(len(head_asset.ages))]
        )
        gains = np.tensordot(age_weights, head_asset.gains, 1).astype(np.float32)
        anchors = head_asset.anchors[:, SEXES.index(person.sex)]
        points = np.tensordot(np.outer(age_weights, person.ancestry), anchors, 2)
        points += gains * np.einsum("m,mvc->vc", person.identity.astype(np.float32), head_asset.modes)
        points = _apply_microsomia(points, person)
        self.neutral_vertices = np.c_[points, age_weights @ head_asset.openness].astype(np.float32)
        self.triangles = head_asset.triangles[head_asset.erupts <= person.age]
        au_gain = 1 - 0.25 * compute_microsomia_weights(person, head_asset.template[:, :1]).astype(np.float32)
        au_offsets = np.dstack([head_asset.actions * gains, head_asset.action_openness]) * au_gain
        self._au_offsets = dict(zip(head_asset.aus.tolist(), au_offsets, strict=True))

    def apply_aus(self, aus: Mapping[int, float]) -> Array:
        """The vertices deformed by `aus`, which maps FACS numbers to intensities."""
        if unknown_aus := aus.keys() - self._au_offsets.keys():
            raise ValueError(
                f"The head model has no AU {sorted(unknown_aus)}; `aus` accepts {list(self._au_offsets)}"
            )
        vertices = self.neutral_vertices.copy()
        for au, intensity in sorted(aus.items()):
            if intensity and au != BLINK_AU:
                vertices += np.float32(intensity) * self._au_offsets[au]
        return self._apply_blink(vertices, aus.get(BLINK_AU, 0))

    def _apply_blink(self, vertices: Array, intensity: float) -> Array:
        """Close the fraction `intensity` of each lid gap left by the other AUs, so 1 always closes it."""
        head_asset, offsets = load_head_asset(), self._au_offsets[BLINK_AU]
        upper_indices, lower_indices = head_asset.lids.T
        gaps = vertices[upper_indices, 1] - vertices[lower_indices, 1] + 0.004
        closing_weights = gaps / (offsets[lower_indices, 1] - offsets[upper_indices, 1])
        left_weight, right_weight = np.float32(intensity) * np.maximum(closing_weights, 0)
        return np.asarray(
            vertices + np.where(head_asset.template[:, :1] > 0, left_weight, right_weight) * offsets
        )


def subdivide_mesh(triangles: Array) -> tuple[sparse.csr_array, Array]:
    """One level of Loop subdivision: the matrix from old to new vertices, and the (4 T, 3) new triangles."""
    vertex_count = int(triangles.max()) + 1
    start, stop, opposite = (np.roll(triangles, -shift, 1).ravel().astype(int) for shift in range(3))
    edge_keys = np.minimum(start, stop) * vertex_count + np.maximum(start, stop)
    midpoints = vertex_count + np.unique(edge_keys, return_inverse=True)[1]
    rows = np.r_[start, start, midpoints, midpoints, midpoints]
    columns = np.r_[start, stop, start, stop, opposite]
    weights = sparse.csr_array((np.repeat([5.0, 3, 3, 3, 2], len(start)), (rows, columns)))
    weights = sparse.diags_array(1 / np.maximum(weights.sum(1), 1)) @ weights
    corners = np.c_[triangles, midpoints.reshape(-1, 3)]
    new_triangles = corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
    return weights.astype(np.float32), np.ascontiguousarray(new_triangles, np.uint32)


def _apply_microsomia(points: Array, person: Person) -> Array:
    """Shrink the ear on the affected side, and move that side's jaw and cheek inward and upward."""
    head_asset = load_head_asset()
    x, y, _ = head_asset.template.T
    ear_mask = head_asset.ears * (x * person.asymmetry > 0)
    if not ear_mask.any():
        return points
    ear_root = np.average(points, 0, ear_mask) * (0.9, 1, 1)
    jaw_mask = (compute_smoothstep(y, 0.2, -0.6) * compute_smoothstep(y, -1.6, -1.1))[:, None]
    offsets = 0.25 * ear_mask[:, None] * (ear_root - points) - jaw_mask * points * (0.09, 0.05, 0)
    return np.asarray(points + compute_microsomia_weights(person, x)[:, None] * offsets)
