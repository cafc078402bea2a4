"""The frontal, shape-normalised face image of Önal Ertuğrul et al. (2018), section 3.1."""

from functools import cache

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.spatial import Delaunay

from kinrepro.face.frontalization import NORMALISED_SIZE, frontalize_mesh
from kinrepro.face.landmarks import Points, load_reference_mesh
from kinrepro.io.image import FrameImage, Image, create_scaling_matrix

CROP_SIZE, CROP_BORDER = 192, 2  # pixels, of the face crop that is warped
OUT_OF_BOUNDS = -9.0  # a coordinate at which `cv2.remap` samples only the black border


def normalise_face(image: FrameImage, mesh: Points) -> Image:
    """Warp each triangle of `mesh` to its frontal position: RGB (128, 128, 3), black outside the mesh."""
    top_left, extent = mesh[:, :2].min(axis=0), np.ptp(mesh[:, :2], axis=0).max()
    scale = extent / (CROP_SIZE - 2 * CROP_BORDER)
    crop_to_image = create_scaling_matrix(scale, scale, *(top_left - CROP_BORDER * scale))
    crop = image.warp(crop_to_image, (CROP_SIZE, CROP_SIZE), smooth=True)
    crop_points = (mesh[:, :2] - top_left) / scale + CROP_BORDER
    return warp_mesh(crop, crop_points, frontalize_mesh(mesh), _triangulate_reference_mesh())


def warp_mesh(
    image: Image, source: Points, target: Points, triangles: NDArray[np.int32], cubic: bool = False
) -> Image:
    """Piecewise affine warp of `image` from the `source` to the `target` vertices, onto 128x128 black."""
    pixel_map = np.full((NORMALISED_SIZE, NORMALISED_SIZE, 2), OUT_OF_BOUNDS, np.float32)
    # OpenCV's origin is the centre of the first pixel.
    _fill_pixel_map(pixel_map, target - 0.5, source - 0.5, triangles)
    interpolation = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return np.asarray(cv2.remap(image, pixel_map[..., 0], pixel_map[..., 1], interpolation))


@cache
def _triangulate_reference_mesh() -> NDArray[np.int32]:
    return np.asarray(Delaunay(load_reference_mesh()[:, :2]).simplices)


@njit(cache=True, nogil=True)
def _fill_pixel_map(
    pixel_map: NDArray[np.float32], target: Points, source: Points, triangles: NDArray[np.int32]
) -> None:
    """Map each pixel of a `target` triangle to the same barycentric coordinates (u, v) in `source`."""
    height, width, _ = pixel_map.shape
    for a, b, c in triangles:
        (ax, ay), (bx, by), (cx, cy) = target[a], target[b], target[c]
        determinant = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if abs(determinant) < 1e-9:
            continue
        for y in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, height)):
            for x in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, width)):
                u = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / determinant
                v = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / determinant
                if u >= -1e-9 and v >= -1e-9 and u + v <= 1 + 1e-9:
                    for axis in range(2):
                        pixel_map[y, x, axis] = (
                            (1 - u - v) * source[a, axis] + u * source[b, axis] + v * source[c, axis]
                        )
