"""Neutral face shapes: anchors for each age, sex and ancestry, and the modes of individual variation."""

import numpy as np
from makehuman import compute_joint_position, load_base_mesh, load_morph_target, sum_morph_targets

from kinrepro.simulate.arrays import (
    Array,
    blend_rows,
    compute_gaussian_mask,
    compute_smoothstep,
    normalise_vectors,
)

ANCHOR_AGES = {"baby": 1, "child": 10, "young": 25, "old": 85}

# Corrects MakeHuman's baby, whose eyes are too narrow and mouth too large for a one-year-old.
INFANT_MORPH_WEIGHTS = {
    "?-cheek-inner-incr": 0.15,
    "?-cheek-volume-incr": 0.2,
    "?-eye-scale-incr": 0.3,
    "?-eye-height2-incr": 0.35,
    "?-ear-scale-decr": 0.3,
    "mouth-*lip-height-decr": 0.25,
    "mouth-angles-up": 0.15,
    "mouth-scale-horiz-decr": 0.15,
    "mouth-trans-up": 0.05,
    "chin-width-decr": 0.2,
    "chin-height-incr": 0.06,
    "chin-bones-decr": 0.5,
}

# One standard deviation of each mode, as a fraction of MakeHuman's range. Each key names a pair of
# opposite targets; without a "|", the pair is "decr|incr".
IDENTITY_MODE_SDS = {
    **dict.fromkeys(["head-fat", "head-scale-horiz", "head-scale-vert", "head-scale-depth"], 0.15),
    **dict.fromkeys(["head-oval|round", "head-triangular|invertedtriangular", "head-diamond|square"], 0.22),
    **dict.fromkeys(["forehead-scale-vert", "forehead-temple", "forehead-trans-backward|forward"], 0.14),
    **dict.fromkeys(["eyebrows-trans-down|up", "eyebrows-angle-down|up"], 0.2),
    **dict.fromkeys(["?-eye-scale", "?-eye-trans-in|out", "?-eye-trans-down|up", "?-eye-height2"], 0.25),
    **dict.fromkeys(["?-eye-corner1-down|up", "?-eye-corner2-down|up", "?-eye-bag"], 0.3),
    **dict.fromkeys(["?-eye-eyefold-down|up", "?-eye-epicanthus-in|out"], 0.3),
    **dict.fromkeys(["nose-scale-horiz", "nose-scale-vert", "nose-scale-depth", "nose-trans-down|up"], 0.25),
    **dict.fromkeys(["nose-point-down|up", "nose-point-width", "nose-flaring", "nose-volume"], 0.3),
    **dict.fromkeys(["nose-hump", "nose-width1"], 0.3),
    **dict.fromkeys(["mouth-scale-horiz", "mouth-scale-vert", "mouth-trans-down|up"], 0.22),
    **dict.fromkeys(["mouth-upperlip-volume", "mouth-lowerlip-volume", "mouth-cupidsbow"], 0.3),
    **dict.fromkeys(["mouth-angles-down|up", "mouth-trans-backward|forward"], 0.15),
    **dict.fromkeys(["?-cheek-volume", "?-cheek-bones", "?-cheek-inner"], 0.2),
    **dict.fromkeys(["chin-height", "chin-width", "chin-prominent", "chin-bones"], 0.25),
    **dict.fromkeys(["?-ear-scale", "?-ear-wing"], 0.35),
}


def build_anchor_shape(age: str, sex: str, ancestry: str) -> Array:
    """A whole body, scaled to the template's head height and centred between the eyes."""
    mesh = load_base_mesh()
    body = mesh.vertices + load_morph_target(f"{ancestry}-{sex}-{age}")
    if age == "baby":
        body += sum_morph_targets(INFANT_MORPH_WEIGHTS)
    scale = _measure_head_height(mesh.vertices) / _measure_head_height(body)
    body = (body - compute_joint_position(body, "l-eye") * (0, 1, 1)) * scale
    return _add_cheek_pads(_round_skull(body)) if age == "baby" else body


def _round_skull(body: Array) -> Array:
    """Blend the cranium toward an ellipsoid, since an infant's is wider than the cheeks."""
    _, y, z = load_base_mesh().vertices.T
    centre, radii = np.array([0, 0.42, -0.8]), np.array([0.99, 1.0, 1.17])
    ellipsoid_points = centre + normalise_vectors((body - centre) / radii) * radii
    return blend_rows(body, ellipsoid_points, 0.9 * compute_smoothstep(y - 0.3 * z, 0.05, 0.9))


def _add_cheek_pads(body: Array) -> Array:
    template = load_base_mesh().vertices
    pad_mask = compute_gaussian_mask(template, (0.58, -0.62), (0.22, 0.3))
    pad_mask *= compute_smoothstep(np.abs(template[:, 0]), 0.3, 0.45)
    offsets = np.sign(template[:, :1]) * (0.055, 0, 0) + (0, -0.015, 0.025)
    return np.asarray(body + pad_mask[:, None] * offsets)


def build_identity_modes() -> Array:
    modes = []
    for name, sd in IDENTITY_MODE_SDS.items():
        stem, _, suffixes = (name if "|" in name else f"{name}-decr|incr").rpartition("-")
        negative_offsets, positive_offsets = (
            load_morph_target(f"{stem}-{suffix}") for suffix in suffixes.split("|")
        )
        modes.append(sd * (positive_offsets - negative_offsets) / 2)
    return np.array(modes)


def _measure_head_height(body: Array) -> float:
    crown_y = body[load_base_mesh().get_vertex_indices("body"), 1].max()
    return float(crown_y - compute_joint_position(body, "jaw")[1])
