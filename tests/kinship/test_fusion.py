import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synthetic_clips import create_labelled_vectors

from kinrepro.core.errors import UserError
from kinrepro.core.plugins import get_component
from kinrepro.core.settings import Settings
from kinrepro.kinship.fusion import PairDataset, predict_kinship


class ThresholdModel:
    """Thresholds the L1 distance at the midpoint of the kin and non-kin mean distances."""

    def fit(self, parents, children, labels):
        distances = np.abs(parents - children).mean(axis=1)
        kin_mean, non_kin_mean = distances[labels].mean(), distances[~labels].mean()
        self.threshold, self.sign = (kin_mean + non_kin_mean) / 2, np.sign(kin_mean - non_kin_mean)

    def compute_margins(self, parents, children):
        return self.sign * (np.abs(parents - children).mean(axis=1) - self.threshold)


class PairwiseScoreVerifier(ThresholdModel):
    def decision_function(self, parents, children):
        return self.compute_margins(parents, children)


class PairwiseProbabilityVerifier(ThresholdModel):
    def predict_proba(self, parents, children):
        probabilities = expit(self.compute_margins(parents, children))
        return np.column_stack([1 - probabilities, probabilities])


VERIFIERS = {
    "built-in": "paper",
    "classifier": LogisticRegression(solver="newton-cholesky"),
    "classifier import path": "sklearn.svm:SVC",
    "classifier pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    "classifier with only predict_proba": GaussianNB(),
    "pairwise": PairwiseScoreVerifier,
    "pairwise with only predict_proba": PairwiseProbabilityVerifier,
}


def create_pair_dataset(rng, pair_count):
    """Only `dynamics` is informative. The absolute differences are the labelled vectors, shifted by 10."""
    informative_vectors, labels = create_labelled_vectors(rng, pair_count, 4)
    parents = {"static": create_labelled_vectors(rng, pair_count, 0)[0], "dynamics": informative_vectors}
    return PairDataset(parents, dict.fromkeys(parents, np.full_like(informative_vectors, -10)), labels)


@pytest.mark.parametrize("source", VERIFIERS.values(), ids=VERIFIERS)
def test_fusion_follows_informative_feature_set(source):
    rng, verifier = np.random.default_rng(0), get_component("verifier", source, Settings())
    test_dataset = create_pair_dataset(rng, 400)
    decisions = predict_kinship(verifier, [[create_pair_dataset(rng, 30)] for _ in range(3)], test_dataset)
    accuracies = {
        name: np.mean(predicted_labels == test_dataset.labels) for name, predicted_labels in decisions.items()
    }
    assert accuracies["static"] < 0.6 and accuracies["dynamics"] > 0.9 and accuracies["static+dynamics"] > 0.9
    assert not hasattr(source, "classes_")  # the caller's instance stays unfitted


def test_plug_in_verifier_is_never_fitted_on_pairs_that_it_scores():
    row_counts = []

    class LeakCheckingVerifier(PairwiseScoreVerifier):
        def fit(self, parents, children, labels):
            self.training_values = parents[:, 0]
            super().fit(parents, children, labels)

        def decision_function(self, parents, children):
            assert not np.isin(parents[:, 0], self.training_values).any()
            row_counts.append((len(self.training_values), len(parents)))
            return super().decision_function(parents, children)

    rng, verifier = np.random.default_rng(0), get_component("verifier", LeakCheckingVerifier, Settings())
    predict_kinship(verifier, [[create_pair_dataset(rng, 10)] for _ in range(3)], create_pair_dataset(rng, 8))
    assert sorted(row_counts) == [(20, 10)] * 6 + [(30, 8)] * 2


def test_verifier_that_returns_nan_is_rejected():
    class NanVerifier(ThresholdModel):
        def decision_function(self, parents, children):
            return np.full(len(parents), np.nan)

    dataset = create_pair_dataset(np.random.default_rng(0), 30)
    with pytest.raises(UserError, match="one finite score for each of 30 pairs"):
        predict_kinship(get_component("verifier", NanVerifier, Settings()), [[dataset]], dataset)
