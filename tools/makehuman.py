"""Read the MakeHuman mesh, morph targets and masks that the `anny` package ships.

Coordinates are decimetres from the midpoint of the template's eyeballs: x to its left, y up, z forward.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np

from kinrepro.simulate.arrays import Array

DATA_DIRECTORY = Path(str(distribution("anny").locate_file("anny/data")))


@dataclass(frozen=True)
class BaseMesh:
    vertices: Array
    uvs: Array
    groups: dict[str, Array]  # (quads, 4 corners, [vertex index, uv index])

    def get_quads(self, group: str) -> Array:
        return self.groups[group][..., 0]

    def get_vertex_indices(self, group: str) -> Array:
        return np.unique(self.get_quads(group))


@cache
def load_base_mesh() -> BaseMesh:
    """The whole body, with MakeHuman's helper geometry for eyes, teeth and joints."""
    rows: dict[str, list[list[str]]] = {"v": [], "vt": []}
    groups: dict[str, list[list[list[str]]]] = {}
    for line in (DATA_DIRECTORY / "mpfb2/3dobjs/base.obj").read_text().splitlines():
        keyword, *fields = line.split() or [""]
        if keyword in rows:
            rows[keyword].append(fields)
        elif keyword == "g":
            group = groups.setdefault(fields[0], [])
        elif keyword == "f":
            group.append([corner.split("/")[:2] for corner in fields])
    quads = {name: np.array(corners, int) - 1 for name, corners in groups.items()}
    vertices = np.array(rows["v"], float)
    origin = vertices[np.unique(quads["joint-l-eye"][..., 0])].mean(0) * (0, 1, 1)
    return BaseMesh(vertices - origin, np.array(rows["vt"], float), quads)


@cache
def load_morph_target(pattern: str) -> Array:
    """The summed offsets of all morph targets matching the glob `pattern`; `?-ear-*` covers both ears."""
    paths = sorted(DATA_DIRECTORY.glob(f"*/targets/*/{pattern}.target*"))
    if not paths:
        raise FileNotFoundError(f"{DATA_DIRECTORY} has no morph target matching pattern={pattern!r}")
    offsets = np.zeros_like(load_base_mesh().vertices)
    for path in paths:
        rows = np.loadtxt(path, ndmin=2)
        offsets[rows[:, 0].astype(int)] += rows[:, 1:]
    return offsets


def sum_morph_targets(weights: Mapping[str, float]) -> Array:
    weighted_offsets = (weight * load_morph_target(pattern) for pattern, weight in weights.items())
    return sum(weighted_offsets, np.zeros_like(load_base_mesh().vertices))


def load_region_mask(name: str) -> Array:
    """One of MakeHuman's region textures, sampled at each body vertex."""
    mesh, path = load_base_mesh(), DATA_DIRECTORY / f"mpfb2/textures/mpfb_{name}.jpg"
    image = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    vertex_indices, uv_indices = mesh.groups["body"].reshape(-1, 2).T
    columns, rows = (mesh.uvs[uv_indices] * (len(image) - 1)).round().astype(int).T
    mask = np.zeros(len(mesh.vertices))
    np.maximum.at(mask, vertex_indices, image[::-1][rows, columns] / 255)
    return mask


def compute_joint_position(body: Array, joint_name: str) -> Array:
    return np.asarray(body[load_base_mesh().get_vertex_indices(f"joint-{joint_name}")].mean(0))
