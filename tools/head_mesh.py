"""The bust mesh: MakeHuman's head, shoulders and tongue, with eyeballs, gums and teeth modelled here."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from makehuman import load_base_mesh
from scipy import sparse

from kinrepro.simulate.arrays import Array, compute_smoothstep
from kinrepro.simulate.head import MeshPart

CHEST_Y = -2.7  # the body is cropped below this height
TOOTH_WIDTHS = {"upper": (0.086, 0.068, 0.072, 0.07, 0.075), "lower": (0.06, 0.062, 0.068, 0.07, 0.075)}
ERUPTION_AGES = {"upper": (0.8, 1.05, 1.6, 1.5, 2.3), "lower": (0.6, 1.15, 1.7, 1.5, 2.2)}


@dataclass(frozen=True)
class Submesh:
    part: MeshPart
    weights: sparse.csr_array  # linear map from MakeHuman's vertices, so that every morph applies
    quads: Array
    eruption_age: float = 0  # minimum age at which it is rendered


@dataclass(frozen=True)
class Bust:
    weights: sparse.csr_array
    triangles: Array
    part: Array  # per vertex
    eruption_ages: Array  # per triangle

    @property
    def template(self) -> Array:
        return self.map_values(load_base_mesh().vertices)

    def map_values(self, values: Array) -> Array:
        """Map positions, offsets or a mask from MakeHuman's vertices to the bust's."""
        return np.asarray(self.weights @ values)


@cache
def build_bust() -> Bust:
    mesh = load_base_mesh()
    body_quads = mesh.get_quads("body")
    submeshes = [
        extract_submesh(MeshPart.SKIN, body_quads[mesh.vertices[body_quads, 1].min(1) > CHEST_Y]),
        extract_submesh(MeshPart.TONGUE, mesh.get_quads("helper-tongue")),
        _build_eyeball("helper-l-eye"),
        _build_eyeball("helper-r-eye"),
        *_build_jaw("upper", edge_y=-0.705, front_z=0.25, y_sign=1),
        *_build_jaw("lower", edge_y=-0.722, front_z=0.215, y_sign=-1),
    ]
    vertex_counts = [submesh.weights.shape[0] for submesh in submeshes]
    triangle_counts = [2 * len(submesh.quads) for submesh in submeshes]
    start_indices = np.cumsum([0, *vertex_counts[:-1]])
    quads = [submesh.quads + start for submesh, start in zip(submeshes, start_indices, strict=True)]
    return Bust(
        weights=sparse.vstack([submesh.weights for submesh in submeshes], "csr"),
        triangles=triangulate_quads(np.vstack(quads)),
        part=np.repeat([submesh.part for submesh in submeshes], vertex_counts),
        eruption_ages=np.repeat([submesh.eruption_age for submesh in submeshes], triangle_counts),
    )


def extract_submesh(part: MeshPart, quads: Array) -> Submesh:
    """A subset of MakeHuman's quads, with reindexed vertices."""
    vertex_indices, new_indices = np.unique(quads, return_inverse=True)
    identity = sparse.eye_array(len(load_base_mesh().vertices), format="csr")
    return Submesh(part, identity[vertex_indices], new_indices.reshape(quads.shape))


def triangulate_quads(quads: Array) -> Array:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.uint16)


def _attach_grid(part: MeshPart, grid: Array, group: str, eruption_age: float = 0) -> Submesh:
    """Bind `grid` (rows, columns, 3) to the least-squares affine transform of MakeHuman's `group`."""
    mesh = load_base_mesh()
    group_indices, points = mesh.get_vertex_indices(group), grid.reshape(-1, 3)
    group_points = np.c_[mesh.vertices[group_indices], np.ones(len(group_indices))]
    weights = np.zeros((len(points), len(mesh.vertices)))
    weights[:, group_indices] = np.c_[points, np.ones(len(points))] @ np.linalg.pinv(group_points)
    index = np.arange(len(points)).reshape(grid.shape[:2])
    quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1).reshape(-1, 4)
    return Submesh(part, sparse.csr_array(weights), quads, eruption_age)


def _build_sphere_patch(max_degrees: float, grid_size: int) -> Array:
    """The front of a unit sphere, (grid_size, grid_size, 3), to `max_degrees` of latitude and longitude."""
    latitude, longitude = np.radians(np.mgrid[-1 : 1 : grid_size * 1j, -1 : 1 : grid_size * 1j] * max_degrees)
    radius = np.cos(latitude)
    return np.stack([radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)], -1)


def _build_eyeball(group: str) -> Submesh:
    mesh = load_base_mesh()
    centre = mesh.vertices[mesh.get_vertex_indices(group)].mean(0)
    return _attach_grid(MeshPart.EYE, centre + 0.146 * _build_sphere_patch(85, 15), group)


def _build_jaw(name: str, edge_y: float, front_z: float, y_sign: int) -> list[Submesh]:
    """A gum and ten teeth, with the incisal edge at `edge_y` and the roots in the direction `y_sign`."""

    def map_to_arch(local_points: Array) -> Array:
        angle, radius = local_points[..., 0] / 0.25, 0.25 + local_points[..., 2]
        x = radius * np.sin(angle) * (0.9 + 0.08 * y_sign)  # the lower arch fits inside the upper
        y = edge_y + y_sign * local_points[..., 1]
        return np.stack([x, y, front_z - 0.26 + radius * np.cos(angle)], -1)[::y_sign]

    group, widths = f"helper-{name}-teeth", TOOTH_WIDTHS[name]
    angle, arc_position = np.mgrid[-2.4:0.4:6j, -0.37:0.37:15j]
    gum = np.stack([arc_position, 0.112 + 0.06 * np.sin(angle), 0.032 * np.cos(angle) - 0.012], -1)
    gum[..., 2] -= 0.07 * compute_smoothstep(np.abs(arc_position), 0.08, 0.25)  # stays inside a narrow chin
    sphere_patch = _build_sphere_patch(89, 5)
    superellipsoid = np.sign(sphere_patch) * np.abs(sphere_patch) ** 0.4
    submeshes = [_attach_grid(MeshPart.GUM, map_to_arch(gum), group)]
    for stop, width, age in zip(np.cumsum(widths), widths, ERUPTION_AGES[name], strict=True):
        for x_sign in (-1, 1):
            centre = (x_sign * (stop - width / 2), 0.058, -0.008)
            tooth = superellipsoid * (width * 0.52, 0.058, 0.018) + centre
            submeshes.append(_attach_grid(MeshPart.TOOTH, map_to_arch(tooth), group, age))
    return submeshes
