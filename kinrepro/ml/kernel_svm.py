"""Kernel SVMs on a few dozen rows, where scikit-learn's input validation takes ten times the fit's time."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

TOLERANCE = 1e-3  # LIBSVM's default
MAX_ITERATIONS = 100_000


@njit(cache=True, nogil=True)
def fit_kernel_svm(
    gram: NDArray[np.float64], is_positive: NDArray[np.bool_], c: float
) -> tuple[NDArray[np.float64], float]:
    """The signed dual coefficient of each row, and the bias. The scores are `kernel @ weights + bias`.

    This is LIBSVM's sequential minimal optimisation, with the working set (i, j) of Fan, Chen and Lin (2005).
    """
    lower_bounds, upper_bounds = np.where(is_positive, 0, -c), np.where(is_positive, c, 0)
    weights, residuals = np.zeros(len(is_positive)), np.where(is_positive, 1.0, -1.0)
    diagonal = np.diag(gram).copy()
    for _ in range(MAX_ITERATIONS):
        i, max_residual = 0, -np.inf
        for row in range(len(weights)):
            if residuals[row] > max_residual and weights[row] < upper_bounds[row]:
                i, max_residual = row, residuals[row]
        j, min_residual, max_gain, step_size = 0, np.inf, 0.0, 0.0
        for row in range(len(weights)):
            if weights[row] > lower_bounds[row]:
                min_residual, slope = min(min_residual, residuals[row]), max(max_residual - residuals[row], 0)
                curvature = max(diagonal[i] + diagonal[row] - 2 * gram[i, row], 1e-12)
                if slope * slope > max_gain * curvature:
                    j, max_gain, step_size = row, slope * slope / curvature, slope / curvature
        if max_residual - min_residual < TOLERANCE:
            break
        step_size = min(step_size, upper_bounds[i] - weights[i], weights[j] - lower_bounds[j])
        # A clipped step is assigned its bound exactly, because the sum could miss it by a rounding error.
        weights[i] = upper_bounds[i] if step_size == upper_bounds[i] - weights[i] else weights[i] + step_size
        weights[j] = lower_bounds[j] if step_size == weights[j] - lower_bounds[j] else weights[j] - step_size
        for row in range(len(weights)):
            residuals[row] -= step_size * (gram[i, row] - gram[j, row])
    is_free = (lower_bounds < weights) & (weights < upper_bounds)
    return weights, residuals[is_free].mean() if is_free.any() else (max_residual + min_residual) / 2
