"""Measures of agreement between two codings of the same frames (Hammal et al. 2017, section 3.2).

Each takes confusion counts of shape (..., 2, 2), [[TN, FP], [FN, TP]] with the reference coding in the rows,
and returns shape (...), with NaN where the measure is undefined. Unlike `sklearn.metrics`, which takes
labels, they evaluate all bootstrap resamples in one call.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

ConfusionCounts = NDArray[Any]
MeasureValues = NDArray[np.float64]


def compute_accuracy(counts: ConfusionCounts) -> MeasureValues:
    """ACC = (TP + TN) / N (section 3.2). It accepts any number of classes."""
    return _divide_or_nan(np.trace(counts, axis1=-2, axis2=-1), counts.sum(axis=(-2, -1)))


def compute_base_rate(counts: ConfusionCounts) -> MeasureValues:
    """(TP + FN) / N: the fraction of frames in which the reference has the AU (section 3.3, Table 2)."""
    return _divide_or_nan(counts[..., 1, :].sum(axis=-1), counts.sum(axis=(-2, -1)))


def compute_positive_agreement(counts: ConfusionCounts) -> MeasureValues:
    """PA = 2 TP / (2 TP + FP + FN), which equals the F1 score (section 3.2)."""
    numerator = 2 * counts[..., 1, 1]
    return _divide_or_nan(numerator, numerator + counts[..., 0, 1] + counts[..., 1, 0])


def compute_negative_agreement(counts: ConfusionCounts) -> MeasureValues:
    """NA = 2 TN / (2 TN + FP + FN) (section 3.2)."""
    return compute_positive_agreement(counts[..., ::-1, ::-1])


def compute_free_margin_kappa(counts: ConfusionCounts) -> MeasureValues:
    """Brennan-Prediger kappa = (ACC - 1/k) / (1 - 1/k) for k classes, or 2 ACC - 1 for two (section 3.2)."""
    chance_agreement = 1 / counts.shape[-1]
    return (compute_accuracy(counts) - chance_agreement) / (1 - chance_agreement)


def compute_cohen_kappa(counts: ConfusionCounts) -> MeasureValues:
    """(ACC - p_e) / (1 - p_e), where p_e sums the product of both codings' rates over the classes.

    Neither paper reports it. Unlike the free-margin kappa, it is 0 for a constant coding.
    """
    marginal_products = (counts.sum(axis=-1) * counts.sum(axis=-2)).sum(axis=-1)
    chance_agreement = _divide_or_nan(marginal_products, counts.sum(axis=(-2, -1)) ** 2)
    return _divide_or_nan(compute_accuracy(counts) - chance_agreement, 1 - chance_agreement)


def compute_normalized_f1(counts: ConfusionCounts) -> MeasureValues:
    """Skew-normalised F1 = 2 TPR / (1 + TPR + FPR): F1 at a base rate of 0.5 (Jeni et al. 2013).

    It is the f-score of Önal Ertuğrul et al. (2018), section 5.5 and Table 6.
    """
    return compute_positive_agreement(_divide_or_nan(counts, counts.sum(axis=-1, keepdims=True)))


MEASURES: dict[str, Callable[[ConfusionCounts], MeasureValues]] = {
    "base_rate": compute_base_rate,
    "pa": compute_positive_agreement,
    "na": compute_negative_agreement,
    "kappa": compute_free_margin_kappa,
    "acc": compute_accuracy,
    "cohen_kappa": compute_cohen_kappa,
    "f1_normalized": compute_normalized_f1,
}


def _divide_or_nan(numerator: Any, denominator: Any) -> MeasureValues:
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))
