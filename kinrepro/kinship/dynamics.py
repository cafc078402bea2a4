"""The network from the dynamics of a parent's expression to the child's (section 3.3, Figure 2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.polynomial import polynomial
from torch import nn

from kinrepro.core.settings import DynamicsSettings
from kinrepro.kinship.dataset import Series
from kinrepro.ml.training_loop import seed_torch, train_network

LENGTH_FEATURE_COUNT = 5


def encode_series(series: Series, degree: int) -> Series:
    """Encode `series` (T, d) as (degree + 1) * d polynomial coefficients, then 5 length features.

    With t = 1..T, the length features are T, mean(t), std(t), 1 - mean(t) and T - mean(t).
    """
    t = np.arange(1, len(series) + 1)
    coefficients = polynomial.polyfit(_standardise_time(len(series)), series, degree)
    return np.r_[coefficients.ravel(), len(t), t.mean(), t.std(), 1 - t.mean(), len(t) - t.mean()]


def decode_length(vector: Series) -> float:
    """The mean of the five values of T that the length features of `vector` imply."""
    length, mean, deviation, first_offset, last_offset = vector[-LENGTH_FEATURE_COUNT:]
    return float(
        np.mean(
            [length, 2 * mean - 1, np.sqrt(12 * deviation**2 + 1), 1 - 2 * first_offset, 2 * last_offset + 1]
        )
    )


def decode_series(vector: Series, degree: int, length: int) -> Series:
    """Evaluate the polynomials of `vector` on `length` frames, giving (length, d)."""
    coefficients = vector[:-LENGTH_FEATURE_COUNT].reshape(degree + 1, -1)
    return np.asarray(polynomial.polyval(_standardise_time(length), coefficients).T)


@dataclass(frozen=True)
class DynamicsNetwork:
    """One tanh layer between standardised vectors. The last row of each weight matrix is its bias."""

    means: Series  # (2, features): of parents and of children
    deviations: Series
    hidden: Series
    output: Series
    lengths: Series  # the frame counts of the shortest and the longest training child

    def predict(self, parent_series: Series) -> Series:
        """The child's R (child frames, d), from the parent's R (parent frames, d)."""
        degree = (self.means.shape[1] - LENGTH_FEATURE_COUNT) // parent_series.shape[1] - 1
        x = (encode_series(parent_series, degree) - self.means[0]) / self.deviations[0]
        y = np.r_[np.tanh(np.r_[x, 1] @ self.hidden), 1] @ self.output
        vector = y * self.deviations[1] + self.means[1]
        return decode_series(vector, degree, round(np.clip(decode_length(vector), *self.lengths)))


def fit_dynamics_network(
    series_pairs: Sequence[tuple[Series, Series]],
    degree: int,
    settings: DynamicsSettings,
    rng: np.random.Generator,
) -> DynamicsNetwork:
    """Minimise the mean squared error on `series_pairs`: a parent's R and the child's, each (frames, d)."""
    from sklearn.preprocessing import StandardScaler  # slow to import, and prediction does not need it

    vectors = np.array([[encode_series(series, degree) for series in pair] for pair in series_pairs])
    scaler = StandardScaler().fit(vectors.reshape(len(vectors), -1))
    means, deviations = scaler.mean_.reshape(2, -1), scaler.scale_.reshape(2, -1)
    x, y = torch.tensor((vectors - means) / deviations, dtype=torch.float32).unbind(1)
    with seed_torch(rng, 1):
        layers = nn.Linear(x.shape[1], settings.hidden), nn.Linear(settings.hidden, y.shape[1])
        network = nn.Sequential(layers[0], nn.Tanh(), layers[1])
        train_network(
            network, len(x), lambda rows: nn.functional.mse_loss(network(x[rows]), y[rows]), settings, rng
        )
    hidden_weights, output_weights = (
        torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in layers
    )
    lengths = [len(child_series) for _, child_series in series_pairs]
    return DynamicsNetwork(
        means, deviations, hidden_weights, output_weights, np.array([min(lengths), max(lengths)])
    )


def _standardise_time(frame_count: int) -> Series:
    frame_indices = np.arange(frame_count)
    return (frame_indices - frame_indices.mean()) / frame_indices.std()
