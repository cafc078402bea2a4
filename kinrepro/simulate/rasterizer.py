"""Numba kernels for vertex normals and z-buffer rasterization."""

import numpy as np
from numba import njit

from kinrepro.simulate.arrays import Array


@njit(cache=True, fastmath=True, error_model="numpy")
def compute_vertex_normals(points: Array, triangles: Array) -> Array:
    """Unit normals (V, 3): the area-weighted mean of the normals of each vertex's triangles."""
    normals = np.zeros((len(points), 3), np.float32)
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
        for corner in (a, b, c):
            normals[corner, 0] += uy * vz - uz * vy
            normals[corner, 1] += uz * vx - ux * vz
            normals[corner, 2] += ux * vy - uy * vx
    for vertex in range(len(points)):
        scale = 1 / np.sqrt(
            normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2 + 1e-30
        )
        for axis in range(3):
            normals[vertex, axis] *= scale
    return normals


@njit(cache=True, fastmath=True, error_model="numpy")
def rasterize_triangles(
    screen_points: Array, triangles: Array, index_buffer: Array, depth_buffer: Array
) -> Array:
    """Write each sample's nearest front-facing triangle (or -1) and its z to the two buffers.

    `screen_points` (V, 3) holds x (right) and y (down) in samples, and z toward the camera. Returns (T, 4):
    the x and y gradients of the barycentric weights of each triangle's second and third vertices.
    """
    height, width = index_buffer.shape
    index_buffer[:], depth_buffer[:] = -1, -1e9
    gradients = np.empty((len(triangles), 4), np.float32)
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        x, y, z = screen_points[a, 0], screen_points[a, 1], screen_points[a, 2]
        ux, uy, uz = screen_points[b, 0] - x, screen_points[b, 1] - y, screen_points[b, 2] - z
        vx, vy, vz = screen_points[c, 0] - x, screen_points[c, 1] - y, screen_points[c, 2] - z
        signed_area = ux * vy - uy * vx
        if signed_area > -1e-6:
            continue
        bx, by, cx, cy = vy / signed_area, -vx / signed_area, -uy / signed_area, ux / signed_area
        gradients[index, 0], gradients[index, 1] = bx, by
        gradients[index, 2], gradients[index, 3] = cx, cy
        left, right = _compute_sample_range(x, ux, vx, width)
        top, bottom = _compute_sample_range(y, uy, vy, height)
        for row in range(top, bottom):
            dy = np.float32(row) - y
            for column in range(left, right):
                dx = np.float32(column) - x
                weight_b, weight_c = bx * dx + by * dy, cx * dx + cy * dy
                depth = z + weight_b * uz + weight_c * vz
                # The tolerance prevents gaps along shared edges.
                is_inside = min(weight_b, weight_c, np.float32(1) - weight_b - weight_c) > np.float32(-1e-4)
                if is_inside and depth > depth_buffer[row, column]:
                    index_buffer[row, column], depth_buffer[row, column] = index, depth
    return gradients


@njit(cache=True, fastmath=True)
def _compute_sample_range(start: float, u: float, v: float, sample_count: int) -> tuple[np.uint32, np.uint32]:
    """A triangle's sample range on one axis. Unsigned, so that Numba omits negative-index handling."""
    low, high = np.ceil(start + min(0, u, v)), np.floor(start + max(0, u, v)) + 1
    return np.uint32(min(max(low, 0), sample_count)), np.uint32(min(max(high, 0), sample_count))
