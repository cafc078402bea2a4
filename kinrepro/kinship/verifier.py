"""The paper's verifier for one feature set: mRMR and an SVM, both chosen in the inner folds (section 5)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinrepro.core.arrays import Floats
from kinrepro.core.settings import VerifierSettings
from kinrepro.kinship.dataset import Indices, Series
from kinrepro.kinship.feature_selection import select_mrmr_features
from kinrepro.ml.kernel_svm import fit_kernel_svm


class Hyperparameters(NamedTuple):
    feature_count: int
    kernel: str
    c: float


class MrmrSvmVerifier:
    """The `paper` verifier. It classifies the absolute difference of two vectors, each (pairs, features)."""

    def __init__(self, settings: VerifierSettings) -> None:
        self.settings = settings

    def fit(
        self, parents: Floats, children: Floats, labels: NDArray[np.bool_], groups: Indices | None = None
    ) -> Self:
        """`groups` is each pair's inner fold. With one fold, the first grid point is used."""
        settings, x = self.settings, np.abs(parents - children)
        grid = [
            Hyperparameters(*values)
            for values in itertools.product(settings.features, settings.kernels, settings.c)
        ]
        scores = np.zeros((len(grid), len(labels)))
        for validation_mask in (
            [groups == group for group in np.unique(groups)] if groups is not None and groups.any() else ()
        ):
            columns = select_mrmr_features(
                x, labels, np.flatnonzero(~validation_mask), max(settings.features), settings.candidates
            )
            ranked_x = x[:, columns]
            scores[:, validation_mask] = list(
                _compute_svm_scores(
                    ranked_x[~validation_mask], labels[~validation_mask], ranked_x[validation_mask], grid
                )
            )
        best_index = int(np.argmax(np.mean((scores > 0) == labels, axis=1)))
        self.hyperparameters_, self.validation_scores_ = grid[best_index], scores[best_index]
        feature_count = self.hyperparameters_.feature_count
        self.columns_ = select_mrmr_features(x, labels, np.arange(len(x)), feature_count, settings.candidates)
        self._x, self._labels = x[:, self.columns_], labels
        return self

    def decision_function(self, parents: Floats, children: Floats) -> Series:
        """(pairs,) SVM scores, which are positive for kin."""
        test_x = np.abs(parents[:, self.columns_] - children[:, self.columns_])
        return next(_compute_svm_scores(self._x, self._labels, test_x, [self.hyperparameters_]))


def _compute_svm_scores(
    x: Floats, labels: NDArray[np.bool_], test_x: Floats, grid: Sequence[Hyperparameters]
) -> Iterator[Series]:
    """For each grid point, fit an SVM to the leading columns of `x` and score `test_x`."""
    rows = np.vstack([x, test_x], dtype=float)
    rows = (rows - rows[: len(x)].mean(axis=0)) / (rows[: len(x)].std(axis=0) + 1e-9)
    for (feature_count, kernel), points in itertools.groupby(grid, key=lambda point: point[:2]):
        gram = _compute_kernel(kernel, rows[:, :feature_count], len(x))
        for point in points:
            weights, bias = fit_kernel_svm(gram[: len(x)], labels, float(point.c))
            yield gram[len(x) :] @ weights + bias


def _compute_kernel(kernel: str, x: Series, training_count: int) -> Series:
    """The Gram matrix of `x` and `x[:training_count]`, with gamma = 1 / features and degree 3."""
    products = x @ x[:training_count].T / x.shape[1]
    if kernel == "rbf":
        squared_norms = np.einsum("ij,ij->i", x, x) / x.shape[1]
        return np.asarray(np.exp(2 * products - squared_norms[:, None] - squared_norms[:training_count]))
    return (products + 1) ** 2 * (products + 1) if kernel == "poly" else products
