"""Each action unit at full intensity, as offsets of MakeHuman's vertices."""

import numpy as np
from makehuman import load_base_mesh, sum_morph_targets

from kinrepro.simulate.arrays import Array, compute_gaussian_mask

# Mika Suominen's face units, and MakeHuman's modelling targets.
AU_MORPH_WEIGHTS: dict[int, dict[str, float]] = {
    1: {"browInnerUp": 0.6},
    2: {"browOuterUp*": 0.7},
    3: {},
    4: {"browDown*": 0.65},
    5: {"eyeWide*": 1},
    6: {"cheekSquint*": 0.8, "eyeSquint*": 0.6},
    7: {"eyeSquint*": 0.9},
    9: {"noseSneer*": 1, "mouthUpperUp*": 0.4},
    10: {"mouthUpperUp*": 0.9},
    11: {"mouthUpperUp*": 0.15},
    12: {"mouthSmile*": 0.33, "mouth-angles-up": 0.5},
    14: {"mouthDimple*": 1},
    15: {"mouthFrown*": 1},
    17: {"mouthShrugLower": 1, "mouthShrugUpper": 0.4},
    18: {"mouthPucker": 1},
    19: {"jawOpen": 0.25},
    20: {"mouthStretch*": 0.75},
    22: {"mouthFunnel": 0.8},
    23: {"mouth-*lip-height-decr": 0.6, "mouth-*lip-volume-decr": 0.6, "mouth-scale-horiz-decr": 0.4},
    24: {"mouthPress*": 0.45, "mouthRoll*": 0.25, "mouth-*lip-height-decr": 0.4},
    25: {"mouthLowerDown*": 0.5, "mouthUpperUp*": 0.35, "jawOpen": 0.12},
    26: {"jawOpen": 0.36},
    27: {"jawOpen": 0.85},
    28: {"mouthRoll*": 0.85},
    43: {"eyeBlink*": 1},
}

# Gaussian-weighted skin displacements: centre and radius in (|x|, y), then the offset (outward, up, forward).
Displacement = tuple[tuple[float, float], tuple[float, float], tuple[float, float, float]]
AU_DISPLACEMENTS: dict[int, list[Displacement]] = {
    1: [((0.12, 0.22), (0.16, 0.17), (0, 0.08, 0))],
    2: [((0.47, 0.24), (0.17, 0.16), (0, 0.075, 0))],
    3: [((0.18, 0.19), (0.17, 0.13), (-0.075, 0, 0.02))],
    4: [((0.2, 0.2), (0.24, 0.13), (-0.01, -0.05, 0.015))],
    6: [((0.36, -0.22), (0.2, 0.15), (-0.005, 0.055, 0.05)), ((0.3, -0.07), (0.1, 0.045), (0, 0.014, 0.004))],
    9: [((0.14, -0.36), (0.13, 0.17), (0.008, 0.04, 0))],
    11: [((0.22, -0.5), (0.12, 0.12), (0.03, 0.035, 0))],
    12: [((0.31, -0.64), (0.21, 0.23), (0.075, 0.05, -0.005)), ((0, -0.63), (0.12, 0.07), (0, 0.01, -0.008))],
    20: [((0.3, -0.7), (0.2, 0.17), (0.065, -0.03, -0.03))],
    28: [((0, -0.76), (0.24, 0.1), (0, 0.015, -0.035)), ((0, -0.6), (0.24, 0.08), (0, -0.012, -0.02))],
}
TONGUE_SHOW_AU, TONGUE_OFFSET = 19, (0, 0.02, 0.3)


def compute_au_offsets(au: int) -> Array:
    mesh = load_base_mesh()
    skin_mask = np.isin(np.arange(len(mesh.vertices)), mesh.get_vertex_indices("body"))[:, None]
    mirror_signs = np.ones_like(mesh.vertices)
    mirror_signs[:, 0] = np.tanh(mesh.vertices[:, 0] / 0.07)  # 0 at the midline, so the halves never cross
    offsets = sum_morph_targets(AU_MORPH_WEIGHTS[au])
    for centre, radius, offset in AU_DISPLACEMENTS.get(au, []):
        weights = compute_gaussian_mask(mesh.vertices, centre, radius)[:, None]
        offsets += weights * mirror_signs * offset * skin_mask
    if au == TONGUE_SHOW_AU:
        offsets[mesh.get_vertex_indices("helper-tongue")] += TONGUE_OFFSET
    return offsets
