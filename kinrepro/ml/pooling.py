"""3x3 convolution on a CPU, between a layer and a 2x2 max-pooled one.

Only one pixel in four is ever a maximum's place, so all but the pooling itself skips the other three.
A vector holds `LANES` channels of the pooled layer. Four rows of the other are at hand, in a ring.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kinrepro.core.arrays import Floats
from kinrepro.ml.vectors import (
    LANES,
    aligned,
    load,
    load_one,
    multiply_add,
    picked,
    registers,
    repeated,
    store,
)

Full = NDArray[np.float32]  # (images, channels, side, side), or by pixel (images, 1, side, side x channels)
Pooled = NDArray[np.float32]  # (images, side / 2, side / 2 x pooled channels)
Places = NDArray[np.uint8]  # like Pooled: which of its 2x2 pixels each value belongs to
# Weights are (pooled channels / LANES, channels, 9 taps, LANES).
RIGHT, LOWER = 1, 2  # the bits of a place
ZERO, ONE = np.float32(0), np.float32(1)
CHUNK = 2 * LANES


@njit(cache=True, nogil=True)
def pool(x: Full, floor: float, weights: Floats, bias: Floats, y: Pooled, places: Places) -> None:
    """Convolve `x`, raised to `floor`, and pool. Of equal values the first is the maximum, as in torch."""
    channels, pitch, depth = weights.shape[1], x.shape[2] + 2, len(bias)
    ring, sums, four = aligned(4 * channels, pitch), registers(), aligned(4, y.shape[2])
    for image, row in np.ndindex(y.shape[:2]):
        _advance(x, floor, image, row, ring)
        for group, column in np.ndindex(len(weights), y.shape[1]):
            # Each row of taps has sums of its own, since four alone would wait for each other.
            for slot in range(12):
                store(sums, slot * LANES, load(bias, group * LANES) if slot < 4 else repeated(ZERO))
            for channel in range(channels):
                corner, first = 4 * channel * pitch + 2 * column, (group * channels + channel) * 9
                # LLVM keeps `sums` in registers only if it unrolls these. One loop of 9 is too long.
                for tap_row in range(3):
                    for tap_column in range(3):
                        factors = load(weights, (first + 3 * tap_row + tap_column) * LANES)
                        for pixel in range(4):
                            down, across = (2 * row + tap_row + pixel // 2) & 3, tap_column + pixel % 2
                            value = load_one(ring, corner + down * pitch + across)
                            slot = (tap_row * 4 + pixel) * LANES
                            store(sums, slot, multiply_add(value, factors, load(sums, slot)))
            for pixel in range(4):
                total = load(sums, pixel * LANES)
                for part in range(4, 12, 4):
                    total = multiply_add(load(sums, (part + pixel) * LANES), repeated(ONE), total)
                store(four, pixel * y.shape[2] + column * depth + group * LANES, total)
        for i in range(y.shape[2]):
            a, b, c, d = four[0, i], four[1, i], four[2, i], four[3, i]
            y[image, row, i] = max(max(a, b), max(c, d))
            places[image, row, i] = np.uint8(LOWER + (d > c) if max(c, d) > max(a, b) else b > a)


@njit(cache=True, nogil=True)
def at_places(x: Full, floor: float, weights: Floats, partner: Pooled, places: Places, y: Pooled) -> Floats:
    """Add the convolution at given `places` to `y`, unless it is empty.

    The result is the gradient in `weights` of the sum of `partner` times that convolution.
    """
    channels, pitch, depth = weights.shape[1], x.shape[2] + 2, len(weights) * LANES
    ring, sums, patch = aligned(4 * channels, pitch), registers(), registers()
    gradient = np.zeros_like(weights)
    for image, row in np.ndindex(partner.shape[:2]):
        _advance(x, floor, image, row, ring)
        for group, channel in np.ndindex(weights.shape[:2]):
            first = (group * channels + channel) * 9
            for tap in range(9):
                store(sums, tap * LANES, load(gradient, (first + tap) * LANES))
            for column in range(partner.shape[1]):
                at = (image * partner.shape[1] + row) * partner.shape[2] + column * depth + group * LANES
                for slot in range(12):
                    left = (4 * channel + ((2 * row + slot // 3) & 3)) * pitch + 2 * column + slot % 3
                    own, next_ = load_one(ring, left), load_one(ring, left + 1)
                    store(patch, slot * LANES, picked(places, at, RIGHT, own, next_))
                factors, total = load(partner, at), load(y, at) if y.size else repeated(ZERO)
                for tap in range(9):
                    upper, lower = load(patch, tap * LANES), load(patch, (tap + 3) * LANES)
                    values = picked(places, at, LOWER, upper, lower)
                    store(sums, tap * LANES, multiply_add(values, factors, load(sums, tap * LANES)))
                    total = multiply_add(values, load(weights, (first + tap) * LANES), total)
                if y.size:
                    store(y, at, total)
            for tap in range(9):
                store(gradient, (first + tap) * LANES, load(sums, tap * LANES))
    return gradient


@njit(cache=True, nogil=True)
def unpool(
    x: Pooled, places: Places, weights: Floats, bias: Floats, y: Full, gate: Full, floor: float
) -> None:
    """`at_places` transposed, plus `bias`. `y` is 0 wherever a `gate` is given and not above `floor`."""
    channels, depth, side, sums = len(bias), len(weights) * LANES, y.shape[2], registers()
    stamps, biases = _stamps(weights), np.repeat(bias, side + 2).reshape(channels, -1).T.ravel()
    ring = aligned(4, (len(biases) // LANES + 3) * LANES)
    for image in range(len(y)):
        for row in range(side // 2 + 1):
            for fresh in range(2 * row + 2 * (row > 0), 2 * row + 4):
                for i in range(len(biases)):
                    ring[fresh & 3, i] = biases[i]
            for chunk, column in np.ndindex(len(stamps), side // 2 if row < side // 2 else 0):
                for slot in range(8):
                    store(sums, slot * LANES, repeated(ZERO))
                for channel in range(depth):
                    at = np.uint64(column * depth + channel)
                    value, place = repeated(x[image, row, at]), np.int64(places[image, row, at])
                    top = 8 * channel + 1 + 4 * (place & RIGHT) - (place >> 1)
                    stamp = (chunk * stamps.shape[1] + top) * CHUNK
                    for slot in range(0, 8 * LANES, LANES):
                        store(sums, slot, multiply_add(value, load(stamps, stamp + slot), load(sums, slot)))
                for slot in range(8):
                    to = ((2 * row + slot // 2) & 3) * ring.shape[1] + 2 * column * channels
                    to += chunk * CHUNK + slot % 2 * LANES
                    store(ring, to, multiply_add(load(sums, slot * LANES), repeated(ONE), load(ring, to)))
            for done in range(max(2 * row - 1, 0), min(2 * row + 1, side)):
                _write_row(ring[(done + 1) & 3, channels:], y, gate, floor, image, done)


@njit(cache=True, nogil=True)
def _stamps(weights: Floats) -> Floats:
    """What a pooled value adds to its 4x4 pixels, in chunks of a row.

    Each pooled channel has 3 rows for a left place and 3 for a right one. The empty row between any two such
    threes is the fourth of an upper place, and the first of a lower one.
    """
    channels, rows = weights.shape[1], 8 * len(weights) * LANES + 1
    stamps = aligned(-(-4 * channels // CHUNK) * rows, CHUNK).reshape(-1, rows, CHUNK)
    for group, channel, tap, lane in np.ndindex(weights.shape):
        for right in range(2):
            at = (tap % 3 + right) * channels + channel
            row = 8 * (group * LANES + lane) + 1 + 4 * right + tap // 3
            stamps[at // CHUNK, row, at % CHUNK] = weights[group, channel, tap, lane]
    return stamps


@njit(cache=True, nogil=True)
def _write_row(pixels: Floats, y: Full, gate: Full, floor: float, image: int, row: int) -> None:
    planes, least = np.uint64(y.shape[1]), np.float32(floor)
    for plane in range(planes):
        for i in range(np.uint64(y.shape[3])):
            y[image, plane, row, i] = pixels[i * planes + plane]
    for plane in range(gate.shape[1]):
        for i in range(y.shape[3]):
            y[image, plane, row, i] *= np.float32(gate[image, plane, row, i] > least)


@njit(cache=True, nogil=True)
def _advance(x: Full, floor: float, image: int, row: int, ring: Floats) -> None:
    """Bring in the rows about a pooled `row` that the one before it did not need. The border stays zero."""
    side, step, least = np.uint64(x.shape[2]), np.uint64(x.shape[3] // x.shape[2]), np.float32(floor)
    for source in range(2 * row - 1 + 2 * (row > 0), 2 * row + 3):
        for channel in range(np.uint64(len(ring) // 4)):
            to, plane, first = 4 * np.int64(channel) + ((source + 1) & 3), channel // step, channel % step
            if 0 <= source < x.shape[2]:
                for i in range(side):
                    ring[to, i + np.uint64(1)] = max(x[image, plane, source, first + i * step], least)
            else:
                ring[to] = 0
