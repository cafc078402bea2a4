"""Histograms of oriented gradients (HOG) at the 49 landmarks (Önal Ertuğrul et al. 2018, section 3.2)."""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from kinrepro.core.arrays import Floats
from kinrepro.face.registration import EYE_DISTANCE, Faces

CELLS_PER_SIDE, BIN_COUNT = 4, 8  # compile-time constants of the kernels
CELL_SIZE = 16 * EYE_DISTANCE // 100  # the paper's cell is 16 pixels at an interocular distance of 100
PATCH_SIZE = CELLS_PER_SIDE * CELL_SIZE
FEATURE_COUNT = 49 * CELLS_PER_SIDE**2 * BIN_COUNT


def compute_hog_features(faces: Faces) -> Floats:
    """Shape (faces, 6272): 4x4 cells of 8 signed orientations per landmark, L1-sqrt normalised per patch."""
    features = np.empty((len(faces), 49, CELLS_PER_SIDE, CELLS_PER_SIDE, BIN_COUNT), np.float32)
    for image, points, output in zip(faces.images, faces.points, features, strict=True):
        grey_image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        dx, dy = (cv2.Sobel(grey_image, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
        magnitude, angle = map(np.asarray, cv2.cartToPolar(dx, dy))
        patch_centres = np.rint(points.clip(-PATCH_SIZE, len(image) + PATCH_SIZE)).astype(np.int64)
        # CELL_SIZE is an argument because Numba's cache would not notice a change of EYE_DISTANCE.
        _compute_patch_histograms(magnitude, angle, patch_centres - PATCH_SIZE // 2, CELL_SIZE, output)
    return features.reshape(len(faces), FEATURE_COUNT)


@njit(cache=True, nogil=True)
def _compute_patch_histograms(
    magnitude: Floats, angle: Floats, corners: NDArray[np.int64], cell_size: int, output: Floats
) -> None:
    """Scan the rows with one cumulative histogram per column, which overlapping patches share.

    `corners` has the (x, y) of each patch's top left pixel. `output` is (patches, cells, cells, bins).
    """
    height, width = magnitude.shape
    patch_count, patch_size = len(output), CELLS_PER_SIDE * cell_size
    column_sums = np.zeros((width, BIN_COUNT), np.float32)
    edge_sums = np.zeros((patch_count, CELLS_PER_SIDE + 1, CELLS_PER_SIDE, BIN_COUNT), np.float32)
    left, right = max(corners[:, 0].min(), 0), min(corners[:, 0].max() + patch_size, width)
    first_row, stop_row = max(int(corners[:, 1].min()), 0), corners[:, 1].max() + patch_size
    # The cell edge index of each row offset in a patch, or -1. A lookup is faster than a division.
    edge_indices = np.full(patch_size + 1, -1)
    edge_indices[::cell_size] = np.arange(CELLS_PER_SIDE + 1)
    for y in range(first_row, stop_row):
        if y < height:
            _accumulate_row(magnitude[y, left:right], angle[y, left:right], column_sums[left:right])
        for patch_index in range(patch_count):
            offset = y + 1 - corners[patch_index, 1]
            edge_index = edge_indices[offset] if 0 <= offset <= patch_size else -1
            if edge_index >= 0:
                for cell_index in range(CELLS_PER_SIDE):
                    start = corners[patch_index, 0] + cell_index * cell_size
                    stop = min(start + cell_size, width)
                    _sum_columns(
                        column_sums, max(start, 0), stop, edge_sums[patch_index, edge_index, cell_index]
                    )
    for patch_index in range(patch_count):
        sums, histograms = edge_sums[patch_index].ravel(), output[patch_index].ravel()
        total = edge_sums[patch_index, CELLS_PER_SIDE].sum() - edge_sums[patch_index, 0].sum()
        scale = np.float32(1) / (total + np.float32(1))
        for index in range(len(histograms)):
            bin_sum = sums[index + CELLS_PER_SIDE * BIN_COUNT] - sums[index]
            histograms[index] = np.sqrt(max(bin_sum, np.float32(0)) * scale)


@njit(cache=True, nogil=True, inline="always")
def _accumulate_row(magnitude: Floats, angle: Floats, column_sums: Floats) -> None:
    """Add each pixel's `magnitude` to its two nearest orientation bins, with linear interpolation."""
    for x in range(len(magnitude)):
        position = angle[x] * np.float32(BIN_COUNT / (2 * np.pi))
        lower_bin = np.int32(position)
        upper_weight = magnitude[x] * (position - np.float32(lower_bin))
        column_sums[x, lower_bin & (BIN_COUNT - 1)] += magnitude[x] - upper_weight
        column_sums[x, (lower_bin + 1) & (BIN_COUNT - 1)] += upper_weight


@njit(cache=True, nogil=True, inline="always")
def _sum_columns(column_sums: Floats, start: int, stop: int, output: Floats) -> None:
    for bin_index in range(BIN_COUNT):
        total = np.float32(0)
        for x in range(start, stop):
            total += column_sums[np.uint64(x), bin_index]
        output[bin_index] = total
