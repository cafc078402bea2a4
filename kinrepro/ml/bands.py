"""3x3 convolution on a CPU, between layers of one size and few channels.

An image is taken a band of rows at a time, so that its full-size layers never leave the core's cache. A
band is one flat run for each channel, with a border of zeros, in which a neighbour is at a fixed offset.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kinrepro.core.arrays import Floats
from kinrepro.ml.vectors import LANES, REGISTERS, aligned, load, multiply_add, registers, repeated, store

Offsets = NDArray[np.int64]
ROWS = 16
# A tile of GROUP x SPAN sums fills three quarters of the registers, and their factors take the rest.
GROUP, SPAN = 4, REGISTERS * 3 // 16
STRETCH = SPAN * LANES


@njit(cache=True, nogil=True)
def convolve(x: Floats, weights: Floats, bias: Floats, y: Floats, partner: Floats, floor: float) -> Floats:
    """Fill `y` from `x`, both (images, channels, side, side), unless it is empty.

    With a `partner` of the shape of `y`, the result is the gradient in `weights` of the sum of their product.
    `floor` rectifies `x`, or else the partner, and `y` is then 0 where the partner is not above it.
    """
    side, (outputs, inputs) = x.shape[2], weights.shape[:2]
    pitch, groups = side + 2, -(-outputs // GROUP)
    partnered = groups * GROUP if partner.size else 0
    length = -(-ROWS * pitch // STRETCH) * STRETCH
    source = aligned(inputs, length + (2 * pitch // LANES + 1) * LANES)
    result, partners = aligned(groups * GROUP, length), aligned(partnered, length)
    taps = np.zeros(-(-9 * inputs // SPAN) * SPAN, np.int64)
    factors = aligned(9 * inputs + 1, groups * GROUP)
    for tap in range(9 * inputs):
        channel, row, column = tap // 9, tap // 3 % 3, tap % 3
        taps[tap] = channel * source.shape[1] + row * pitch + column
        factors[tap, :outputs] = weights[:, channel, row, column]
    factors[-1, :outputs] = bias
    sums = aligned(partnered * len(taps), LANES)
    for image in range(len(x)):
        for top in range(0, side, ROWS):
            _spread(x, image, top - 1, ROWS + 2, source, 1, -np.inf if partner.size else floor)
            if partner.size:
                _spread(partner, image, top, ROWS, partners, 0, floor)
                _correlate(source, taps, partners, sums)
            if y.size:
                _multiply(source, taps, factors, result)
                _gather(result, y, partner, floor, image, top)
    gradient = np.zeros_like(weights)
    for output, tap in np.ndindex(min(outputs, partnered), 9 * inputs):
        gradient[output, tap // 9, tap // 3 % 3, tap % 3] = sums[output * len(taps) + tap].sum()
    return gradient


@njit(cache=True, nogil=True)
def _multiply(source: Floats, taps: Offsets, factors: Floats, result: Floats) -> None:
    """`factors` has a row of weights for each tap, and then the biases."""
    tile, (count, outputs), length = registers(), factors.shape, result.shape[1]
    for start in range(0, length, STRETCH):
        for first in range(0, outputs, GROUP):
            for g in range(GROUP):
                for s in range(SPAN):
                    store(tile, (g * SPAN + s) * LANES, repeated(factors[count - 1, first + g]))
            for tap in range(count - 1):
                at = start + taps[tap]
                for s in range(SPAN):
                    values = load(source, at + s * LANES)
                    for g in range(GROUP):
                        slot, factor = (g * SPAN + s) * LANES, repeated(factors[tap, first + g])
                        store(tile, slot, multiply_add(values, factor, load(tile, slot)))
            for g in range(GROUP):
                for s in range(SPAN):
                    store(
                        result, (first + g) * length + start + s * LANES, load(tile, (g * SPAN + s) * LANES)
                    )


@njit(cache=True, nogil=True)
def _correlate(source: Floats, taps: Offsets, partners: Floats, sums: Floats) -> None:
    """Add each partner's product with each tap's shifted source to its vector in `sums`."""
    tile, (outputs, length) = registers(), partners.shape
    for first in range(0, outputs, GROUP):
        for tap in range(0, len(taps), SPAN):
            for g in range(GROUP):
                for s in range(SPAN):
                    store(
                        tile, (g * SPAN + s) * LANES, load(sums, ((first + g) * len(taps) + tap + s) * LANES)
                    )
            for start in range(0, length, LANES):
                for s in range(SPAN):
                    values = load(source, start + taps[tap + s])
                    for g in range(GROUP):
                        slot, factor = (g * SPAN + s) * LANES, load(partners, (first + g) * length + start)
                        store(tile, slot, multiply_add(values, factor, load(tile, slot)))
            for g in range(GROUP):
                for s in range(SPAN):
                    store(
                        sums, ((first + g) * len(taps) + tap + s) * LANES, load(tile, (g * SPAN + s) * LANES)
                    )


@njit(cache=True, nogil=True)
def _spread(x: Floats, image: int, top: int, rows: int, band: Floats, border: int, floor: float) -> None:
    """Copy some rows into a band. Those outside the picture are zero."""
    side, least = x.shape[3], np.float32(floor)
    for channel in range(x.shape[1]):
        for row in range(top, top + rows):
            at = np.uint64((row - top) * (side + 2) + border)
            if 0 <= row < side:
                for column in range(np.uint64(side)):
                    band[channel, at + column] = max(x[image, channel, row, column], least)
            else:
                for column in range(np.uint64(side)):
                    band[channel, at + column] = 0


@njit(cache=True, nogil=True)
def _gather(band: Floats, y: Floats, partner: Floats, floor: float, image: int, top: int) -> None:
    side, least = y.shape[3], np.float32(floor)
    for channel in range(y.shape[1]):
        for row in range(top, min(top + ROWS, side)):
            at = np.uint64((row - top) * (side + 2))
            for column in range(np.uint64(side)):
                y[image, channel, row, column] = band[channel, at + column]
            for column in range(side if partner.size else 0):
                y[image, channel, row, column] *= np.float32(partner[image, channel, row, column] > least)
