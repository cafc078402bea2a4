"""One verifier for each feature set, and the weighted sum of their posteriors (section 5.3)."""

import inspect
import itertools
from annotationlib import Format
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from kinrepro.core.arrays import Floats
from kinrepro.core.errors import UserError
from kinrepro.core.plugins import Component, call_with_accepted_keywords
from kinrepro.kinship.dataset import Indices, Series
from kinrepro.ml.linear_svm import fit_platt_scaling

Labels = NDArray[np.bool_]
WEIGHT_STEPS = 6
MIN_SLOPE = 0.05  # on few pairs, Platt's slope can be negative by chance, which would invert the verifier


@dataclass(frozen=True)
class PairDataset:
    """By feature set, the (pairs, features) vectors of parents and of children. `labels` is true for kin."""

    parents: Mapping[str, Floats]
    children: Mapping[str, Floats]
    labels: Labels

    @classmethod
    def concatenate(cls, datasets: Sequence[Self]) -> Self:
        if len(datasets) == 1:
            return datasets[0]
        parents = {
            name: np.vstack([dataset.parents[name] for dataset in datasets]) for name in datasets[0].parents
        }
        children = {name: np.vstack([dataset.children[name] for dataset in datasets]) for name in parents}
        return cls(parents, children, np.concatenate([dataset.labels for dataset in datasets]))


def predict_kinship(
    verifier: Component, inner_folds: Sequence[Sequence[PairDataset]], test_set: PairDataset, seed: int = 0
) -> dict[str, Labels]:
    """The decisions on `test_set` of each feature set, of `static+dynamics`, and of `all`.

    Each inner fold holds one or more training datasets. Held-out scores calibrate and weight the verifiers.
    """
    training_set = PairDataset.concatenate([dataset for fold in inner_folds for dataset in fold])
    groups = np.repeat(
        range(len(inner_folds)), [sum(len(data.labels) for data in fold) for fold in inner_folds]
    )
    decisions, validation_posteriors, test_posteriors = {}, {}, {}
    for name in training_set.parents:
        data = training_set.parents[name], training_set.children[name], training_set.labels, groups
        model = _fit_verifier(verifier, seed, *data)
        test_scores = _compute_scores(model, test_set.parents[name], test_set.children[name])
        scores = getattr(model, "validation_scores_", None)
        scores = _cross_validate_verifier(verifier, seed, *data) if scores is None else scores
        slope, intercept = fit_platt_scaling(scores, training_set.labels) if groups.any() else (1, 0)
        slope, intercept = (slope, intercept) if slope > MIN_SLOPE else (MIN_SLOPE, 0)
        validation_posteriors[name] = expit(slope * scores + intercept)
        test_posteriors[name] = expit(slope * test_scores + intercept)
        decisions[name] = test_scores > 0
    for fusion_name, feature_names in {
        "static+dynamics": ["static", "dynamics"],
        "all": list(training_set.parents),
    }.items():
        if set(feature_names) <= set(training_set.parents):
            weights = fit_fusion_weights(
                np.array([validation_posteriors[name] for name in feature_names]), training_set.labels
            )
            decisions[fusion_name] = (
                weights @ np.array([test_posteriors[name] for name in feature_names]) > 0.5
            )
    return decisions


def fit_fusion_weights(posteriors: Series, labels: Labels) -> Series:
    """The most accurate convex weights for `posteriors` (sets, pairs); on a tie, the most uniform."""
    grid = _create_weight_grid(len(posteriors))
    return np.asarray(grid[np.argmax(np.mean((grid @ posteriors > 0.500001) == labels, axis=1))])


@cache
def _create_weight_grid(set_count: int) -> Series:
    assignments = itertools.combinations_with_replacement(range(set_count), WEIGHT_STEPS)
    step_counts = [np.bincount(assignment, minlength=set_count) for assignment in assignments]
    return np.array(sorted(step_counts, key=lambda counts: (counts @ counts, *counts))) / WEIGHT_STEPS


class _DifferenceVerifier:
    """Adapts a scikit-learn classifier, which gets the absolute difference of the two vectors."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, parents: Floats, children: Floats, labels: Labels) -> None:
        self.classifier.fit(np.abs(parents - children), labels)

    def decision_function(self, parents: Floats, children: Floats) -> Series:
        return _compute_scores(self.classifier, np.abs(parents - children))


def _compute_scores(model: Any, *inputs: Floats) -> Series:
    """(pairs,) scores that are positive for kin. `predict_proba` must return (pairs, 2)."""
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(*inputs))
    else:
        scores = np.asarray(model.predict_proba(*inputs))[:, 1] - 0.5
    if scores.shape != (len(inputs[0]),) or not np.isfinite(scores).all():
        raise UserError(f"The verifier must return one finite score for each of {len(inputs[0])} pairs")
    return scores


def _fit_verifier(
    verifier: Component, seed: int, parents: Floats, children: Floats, labels: Labels, groups: Indices
) -> Any:
    model = verifier.create(random_state=seed)
    parameters = inspect.signature(model.fit, annotation_format=Format.FORWARDREF).parameters.values()
    if (
        sum(
            parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
            for parameter in parameters
        )
        < 3
    ):
        model = _DifferenceVerifier(model)
    call_with_accepted_keywords(model.fit, parents, children, labels, groups=groups)
    return model


def _cross_validate_verifier(
    verifier: Component, seed: int, parents: Floats, children: Floats, labels: Labels, groups: Indices
) -> Series:
    """Each pair's score from a fit to the other inner folds. With a single fold, all are 0."""
    scores = np.zeros(len(labels))
    for validation_mask in (groups == group for group in np.unique(groups) if groups.any()):
        model = _fit_verifier(
            verifier,
            seed,
            parents[~validation_mask],
            children[~validation_mask],
            labels[~validation_mask],
            groups[~validation_mask],
        )
        scores[validation_mask] = _compute_scores(model, parents[validation_mask], children[validation_mask])
    return scores
