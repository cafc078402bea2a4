"""Out-of-core linear SVMs, and Platt scaling."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, root
from scipy.special import expit

from kinrepro.core.arrays import Floats

Float64Array = NDArray[np.float64]


def fit_linear_svms(
    iter_chunks: Callable[[], Iterable[tuple[slice, Floats]]],
    feature_count: int,
    labels: NDArray[np.int8],
    c: float,
    max_iterations: int,
) -> tuple[Floats, Floats]:
    """The weights (features, columns) and bias (columns,) of one SVM per column of `labels`.

    Labels are +1, -1, or 0 to ignore the row. Each call of `iter_chunks` is one pass of (rows, features).
    This is LIBLINEAR's squared-hinge problem with an unregularised bias, solved in the primal, so one pass
    serves every column and the feature matrix need not fit in memory.
    """
    # Unscaled, the bias converges so slowly that the weights substitute for it, and fail on new subjects.
    bias_scale = np.float32(np.sqrt(feature_count))

    def unpack_parameters(parameters: Float64Array) -> tuple[Floats, Floats]:
        matrix = parameters.reshape(feature_count + 1, -1).astype(np.float32)
        return matrix[:-1], matrix[-1] * bias_scale

    def compute_loss_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        weights, bias = unpack_parameters(parameters)
        loss, gradient = np.sum(weights**2, dtype=float) / 2, np.vstack([weights, 0 * bias]).astype(float)
        for rows, features in iter_chunks():
            targets = labels[rows]
            slack = np.maximum(np.abs(targets) - targets * (features @ weights + bias), 0)
            loss += c * np.sum(slack**2, dtype=float)
            dual_coefficients = 2 * c * targets * slack
            gradient[:-1] -= (dual_coefficients.T.astype(np.float32) @ features).T
            gradient[-1] -= bias_scale * dual_coefficients.sum(axis=0)
        return loss / c, gradient.ravel() / c  # SciPy's `ftol` is relative only for a loss above 1

    initial_parameters = np.zeros((feature_count + 1) * labels.shape[1])
    options = {"maxiter": max_iterations, "ftol": 1e-6}
    result = minimize(
        compute_loss_and_gradient, initial_parameters, jac=True, method="L-BFGS-B", options=options
    )
    return unpack_parameters(result.x)


def fit_platt_scaling(scores: NDArray[np.floating], is_positive: NDArray[np.bool_]) -> tuple[float, float]:
    """The slope and intercept of the sigmoid from `scores` to probabilities (Platt 1999).

    The targets are smoothed away from 0 and 1, which keeps the slope finite for separable classes.
    """
    positive_count, negative_count = is_positive.sum(), (~is_positive).sum()
    targets = np.where(is_positive, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2))
    design_matrix = np.array([scores, np.ones(len(scores))])

    def compute_derivatives(parameters: Float64Array) -> tuple[Float64Array, Float64Array]:
        """The gradient and Hessian of the cross-entropy."""
        probabilities = expit(parameters @ design_matrix)
        return design_matrix @ (probabilities - targets), (
            design_matrix * probabilities * (1 - probabilities)
        ) @ design_matrix.T

    slope, intercept = root(compute_derivatives, [0, 0], jac=True, method="lm").x
    return float(slope), float(intercept)
