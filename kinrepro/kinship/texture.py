"""Local binary patterns: LBP on a frame (Ojala et al. 2002), and CLBP-TOP on a volume (Guo et al. 2010)."""

from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kinrepro.io.image import Image
from kinrepro.kinship.dataset import Series

# The 58 uniform 8-bit patterns (at most two circular transitions), and one bin for all others.
PATTERN_COUNT = 59
BLOCKS = 8
TOP_BLOCKS = 3, 2, 2  # along time, height and width
PLANES = (0, 1, 2), (1, 0, 2), (2, 0, 1)  # XY, XT and YT, each as a stack of images
DIAGONAL = 0.70711  # a diagonal neighbour's offset on each axis, rounded as scikit-image rounds it
_TRANSITIONS = np.array([(bits ^ (bits >> 1 | (bits & 1) << 7)).bit_count() for bits in range(256)])
UNIFORM = np.where(_TRANSITIONS <= 2, np.cumsum(_TRANSITIONS <= 2) - 1, PATTERN_COUNT - 1).astype(np.uint8)
Bytes = NDArray[np.uint8]


def compute_lbp(grey_image: Image) -> Bytes:
    """The 8-bit code of each pixel: a bit is set if that neighbour at radius 1 is >= the centre pixel."""
    padded = np.zeros((1, grey_image.shape[0] + 2, grey_image.shape[1] + 2))
    padded[0, 1:-1, 1:-1] = grey_image
    return _compute_patterns(padded, _compute_bilinear_weights(*padded.shape[1:], -1), 0.0)[0][0, 1:-1, 1:-1]


def compute_lbp_histograms(grey_image: Image) -> Series:
    """(64 * 59,): the fraction of each uniform pattern in each of 8x8 blocks of `grey_image`."""
    return _compute_histograms(
        _label_blocks(grey_image.shape, (BLOCKS, BLOCKS)), compute_lbp(grey_image).copy(), BLOCKS**2
    ).ravel()


def compute_clbp_top(volume: Series, mask: NDArray[np.bool_]) -> Series:
    """Histograms of sign, magnitude and centre codes, for three planes and 3x2x2 blocks of a grey volume.

    `volume` is (frames, height, width). Its border voxels are only neighbours, and `mask` selects among
    the inner (height - 2, width - 2) pixels.
    """
    block_count = int(np.prod(TOP_BLOCKS))
    block_indices = np.full(volume.shape, block_count, np.uint8)  # the extra block holds the excluded voxels
    interior_indices = block_indices[1:-1, 1:-1, 1:-1]
    np.copyto(interior_indices, _label_blocks(interior_indices.shape, TOP_BLOCKS), where=mask)
    centre_bits = volume >= _compute_masked_mean(volume.ravel(), block_indices.ravel(), block_count)
    # Codes 0 and 1 are uniform patterns, so they occupy the first two bins.
    centre_histograms = _compute_histograms(block_indices, centre_bits.view(np.uint8), block_count)[:, :2]
    histograms = []
    for plane in PLANES:
        images, plane_indices = (
            volume.transpose(plane)[1:-1].copy(),
            block_indices.transpose(plane)[1:-1].copy(),
        )
        weights = _compute_bilinear_weights(*images.shape[1:], 0)
        signs, _, magnitudes = _compute_patterns(images, weights, 0.0)
        _, magnitude_bits, _ = _compute_patterns(
            images, weights, _compute_masked_mean(magnitudes.ravel(), plane_indices.ravel(), block_count) / 8
        )
        histograms += [
            _compute_histograms(plane_indices, signs, block_count),
            _compute_histograms(plane_indices, magnitude_bits, block_count),
            centre_histograms,
        ]
    return np.hstack(histograms).ravel()


@lru_cache(16)
def _label_blocks(shape: tuple[int, ...], block_counts: tuple[int, ...]) -> Bytes:
    axis_indices = [np.arange(size) * count // size for size, count in zip(shape, block_counts, strict=True)]
    return np.asarray(np.ravel_multi_index(np.ix_(*axis_indices), block_counts), np.uint8)


@lru_cache(16)
def _compute_bilinear_weights(height: int, width: int, origin: int) -> Series:
    """Weights (up, down, left, right) for a (`height`, `width`) image, from flat index `width + 1`.

    `origin` is the index of the first row and column. The weights reproduce scikit-image's rounding errors
    at those coordinates, so that ties in uniform regions resolve identically.
    """
    positions = np.indices((height, width)).reshape(2, -1)[:, width + 1 :] + origin
    return np.array([(axis + offset) % 1 for axis in positions for offset in (-DIAGONAL, DIAGONAL)])


@njit(cache=True, nogil=True)
def _compute_patterns(images: Series, weights: Series, threshold: float) -> tuple[Bytes, Bytes, Series]:
    """Each pixel's sign bits, its magnitude bits at a `threshold`, and the sum of its 8 magnitudes.

    Each image is processed as one flat row, which vectorises. The values on its border are invalid.
    """
    image_count, height, width = images.shape
    signs, magnitude_bits = (
        np.zeros((image_count, height * width), np.uint8),
        np.zeros((image_count, height * width), np.uint8),
    )
    sums = np.zeros(signs.shape)
    up_weights, down_weights, left_weights, right_weights = weights[0], weights[1], weights[2], weights[3]
    for n in range(image_count):
        top_row = images[n].ravel()
        middle_row, bottom_row, interior_slice = top_row[width:], top_row[2 * width :], slice(width + 1, None)
        image_signs, image_magnitude_bits, image_sums = (
            signs[n, interior_slice],
            magnitude_bits[n, interior_slice],
            sums[n, interior_slice],
        )
        for i in range(len(bottom_row) - 2):
            centre_value = middle_row[i + 1]
            left_value, right_value = (
                _interpolate_linear(middle_row[i], centre_value, left_weights[i]),
                _interpolate_linear(centre_value, middle_row[i + 2], right_weights[i]),
            )
            neighbours = (
                middle_row[i + 2],
                _interpolate_linear(
                    _interpolate_linear(top_row[i + 1], top_row[i + 2], right_weights[i]),
                    right_value,
                    up_weights[i],
                ),
                top_row[i + 1],
                _interpolate_linear(
                    _interpolate_linear(top_row[i], top_row[i + 1], left_weights[i]),
                    left_value,
                    up_weights[i],
                ),
                middle_row[i],
                _interpolate_linear(
                    left_value,
                    _interpolate_linear(bottom_row[i], bottom_row[i + 1], left_weights[i]),
                    down_weights[i],
                ),
                bottom_row[i + 1],
                _interpolate_linear(
                    right_value,
                    _interpolate_linear(bottom_row[i + 1], bottom_row[i + 2], right_weights[i]),
                    down_weights[i],
                ),
            )
            sign_code, magnitude_code, magnitude_sum = 0, 0, 0.0
            for k in range(8):
                difference = neighbours[k] - centre_value
                sign_code |= (difference >= 0) << k
                magnitude_code |= (abs(difference) >= threshold) << k
                magnitude_sum += abs(difference)
            image_signs[i], image_magnitude_bits[i], image_sums[i] = sign_code, magnitude_code, magnitude_sum
    return signs.reshape(images.shape), magnitude_bits.reshape(images.shape), sums.reshape(images.shape)


@njit(cache=True, nogil=True)
def _interpolate_linear(start_value: float, end_value: float, weight: float) -> float:
    return (1 - weight) * start_value + weight * end_value


@njit(cache=True, nogil=True, fastmath=True)
def _compute_masked_mean(values: Series, block_indices: Bytes, block_count: int) -> float:
    total, count = 0.0, 0
    for i in range(len(values)):
        total += values[i] * (block_indices[i] < block_count)
        count += block_indices[i] < block_count
    return total / count


@njit(cache=True, nogil=True)
def _compute_histograms(block_indices: Bytes, patterns: Bytes, block_count: int) -> Series:
    """(block_count, PATTERN_COUNT): the fraction of each uniform pattern in each block."""
    counts, block_indices, patterns = (
        np.zeros((block_count + 1, PATTERN_COUNT), np.int32),
        block_indices.ravel(),
        patterns.ravel(),
    )
    for i in range(len(block_indices)):
        counts[block_indices[i], UNIFORM[patterns[i]]] += 1
    return counts[:block_count] / np.maximum(counts[:block_count].sum(axis=1), 1).reshape(-1, 1)
