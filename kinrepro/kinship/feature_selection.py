"""Minimum-redundancy maximum-relevance feature selection (Ding and Peng 2005, the F-test quotient)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kinrepro.core.arrays import Floats
from kinrepro.kinship.dataset import Indices

CHUNK_SIZE = 512  # columns whose running sums fit in the L1 cache


def select_mrmr_features(
    x: Floats, labels: NDArray[np.bool_], rows: Indices, count: int, candidate_count: int
) -> Indices:
    """Select `count` columns of `x` (pairs, features) on `rows`, from the `candidate_count` most relevant.

    Each step maximises the F statistic divided by the mean absolute correlation with the selected columns.
    """
    relevance, candidate_count = _compute_relevance(x, labels, rows), min(candidate_count, x.shape[1])
    # `np.sort` is faster than `np.partition` when there are many ties.
    candidates = np.flatnonzero(relevance >= np.sort(relevance)[-candidate_count])
    candidates = candidates[np.argsort(-relevance[candidates], kind="stable")[:candidate_count]]
    return candidates[
        _select_columns_greedily(
            _normalise_columns(x, rows, candidates), relevance[candidates], min(count, candidate_count)
        )
    ]


@njit(cache=True, nogil=True, error_model="numpy")
def _compute_relevance(x: Floats, labels: NDArray[np.bool_], rows: Indices) -> Floats:
    """Each column's F statistic, up to a constant factor, without copying `x[rows]`."""
    relevance, kin_fraction = np.empty(x.shape[1], np.float32), labels[rows].mean()
    sums, squares, products = np.empty(CHUNK_SIZE), np.empty(CHUNK_SIZE), np.empty(CHUNK_SIZE)
    for start in range(0, x.shape[1], CHUNK_SIZE):
        sums[:], squares[:], products[:] = 0, 0, 0
        for row in rows:
            label, values = labels[row] - kin_fraction, x[row, start : start + CHUNK_SIZE]
            for column in range(len(values)):
                value = np.float64(values[column])
                sums[column] += value
                squares[column] += value * value
                products[column] += value * label
        chunk_relevance = relevance[start : start + CHUNK_SIZE]
        for column in range(len(chunk_relevance)):
            explained_squares = products[column] ** 2 * (1 / (len(rows) * kin_fraction * (1 - kin_fraction)))
            chunk_relevance[column] = explained_squares / max(
                squares[column] - sums[column] ** 2 * (1 / len(rows)) - explained_squares, 1e-12
            )
    return relevance


@njit(cache=True, nogil=True, error_model="numpy")
def _normalise_columns(x: Floats, rows: Indices, columns: Indices) -> Floats:
    """`x[rows][:, columns]`, with each column centred and scaled to unit length."""
    normalised_x = np.empty((len(rows), len(columns)), np.float32)
    means, squares = np.zeros(len(columns), np.float32), np.zeros(len(columns), np.float32)
    for row in range(len(rows)):
        for column in range(len(columns)):
            normalised_x[row, column] = x[rows[row], columns[column]]
            means[column] += normalised_x[row, column]
    for row in range(len(rows)):
        for column in range(len(columns)):
            normalised_x[row, column] -= means[column] / np.float32(len(rows))
            squares[column] += normalised_x[row, column] ** 2
    norms = np.sqrt(np.maximum(squares, np.float32(1e-12)))
    for row in range(len(rows)):
        for column in range(len(columns)):
            normalised_x[row, column] /= norms[column]
    return normalised_x


@njit(cache=True, nogil=True, error_model="numpy")
def _select_columns_greedily(normalised_x: Floats, relevance: Floats, feature_count: int) -> Indices:
    """Column 0 of `normalised_x` is the most relevant, and is selected first."""
    selected_indices, redundancy = np.zeros(feature_count, np.int64), np.zeros_like(relevance)
    correlation, quotient = np.empty_like(relevance), np.empty_like(relevance)
    for step in range(1, feature_count):
        last_index = selected_indices[step - 1]
        relevance[last_index], correlation[:] = -1, 0
        for row in range(len(normalised_x)):
            weight = normalised_x[row, last_index]
            for column in range(len(relevance)):
                correlation[column] += weight * normalised_x[row, column]
        for column in range(len(relevance)):
            redundancy[column] += abs(correlation[column])
            quotient[column] = relevance[column] / max(redundancy[column], np.float32(1e-6))
        selected_indices[step] = _find_first_maximum(quotient)
    return selected_indices


@njit(cache=True, nogil=True)
def _find_first_maximum(values: Floats) -> int:
    """`argmax` of non-negative floats, compared as integers because that loop vectorises."""
    bits, maximum = values.view(np.int32), np.int32(0)
    for index in range(len(bits)):
        maximum = max(maximum, bits[index])
    for index in range(len(bits)):
        if bits[index] == maximum:
            return index
    return 0
