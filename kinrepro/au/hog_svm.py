"""The `hog-svm` detector: linear SVMs with Platt scaling (Önal Ertuğrul et al. 2018, section 3.2)."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kinrepro.au.dataset import FaceDataset, Probabilities
from kinrepro.au.hog import FEATURE_COUNT, compute_hog_features
from kinrepro.core import progress
from kinrepro.core.arrays import Floats, sigmoid
from kinrepro.face.registration import Faces
from kinrepro.ml.model_file import Arrays

if TYPE_CHECKING:
    from kinrepro.core.settings import SvmSettings

CHUNK_ROWS = 256  # the number of feature matrix rows in memory at once


@dataclass(eq=False)
class HogSvmDetector:
    """One SVM per AU. It has no model selection, so it trains on the validation rows too.

    Platt scaling needs scores of subjects that the SVM was not trained on, which subject-wise folds provide.
    """

    settings: SvmSettings
    rng: np.random.Generator | int = 0
    threads: int = 1
    temporary_directory: Path | None = None  # for the feature matrix, which need not fit in memory
    show_progress: bool = False

    def fit(self, dataset: FaceDataset) -> Self:
        from kinrepro.ml.linear_svm import fit_linear_svms  # imports SciPy, which prediction does not need

        settings, labels, au_count = self.settings, dataset.labels, len(dataset.aus)
        fold_indices = _assign_folds(dataset.subject_ids, settings.folds, np.random.default_rng(self.rng))
        # One block of columns per fold, with that fold's labels masked. The last block masks none.
        fold_labels = np.hstack(
            [labels * (fold_indices != fold)[:, None] for fold in range(settings.folds + 1)]
        )
        with tempfile.TemporaryFile(dir=self.temporary_directory) as file, threadpool_limits(self.threads):
            mean, deviation = _write_standardised_features(file, dataset, self.show_progress)
            iter_chunks = partial(_iter_feature_chunks, file, len(dataset))
            weights, bias = fit_linear_svms(
                iter_chunks, FEATURE_COUNT, fold_labels, settings.c, settings.iterations
            )
            scores = np.vstack([features @ weights + bias for _, features in iter_chunks()])
        scores = scores.reshape(len(dataset), -1, au_count)
        held_out_scores, training_scores = scores[np.arange(len(dataset)), fold_indices], scores[:, -1]
        platt_parameters = map(_calibrate_scores, held_out_scores.T, training_scores.T, labels.T, strict=True)
        slope, intercept = np.array(list(platt_parameters), np.float32).T
        arrays = {"weights": weights[:, -au_count:].T.copy(), "bias": bias[-au_count:]}
        arrays |= {"mean": mean, "deviation": deviation, "slope": slope, "intercept": intercept}
        self.load_state_dict(arrays)
        return self

    def predict_proba(self, faces: Faces) -> Probabilities:
        features = compute_hog_features(faces) - self._arrays["mean"]
        # einsum avoids BLAS, whose rounding depends on its thread count.
        scores = np.einsum("nf,af->na", features, self._scaled_weights) + self._arrays["bias"]
        return sigmoid(self._arrays["slope"] * scores + self._arrays["intercept"])

    def state_dict(self) -> Arrays:
        return self._arrays

    def load_state_dict(self, arrays: Arrays) -> None:
        self._arrays, self._scaled_weights = arrays, arrays["weights"] / arrays["deviation"]


def _calibrate_scores(
    held_out_scores: Floats, training_scores: Floats, labels: NDArray[np.int8]
) -> tuple[float, float]:
    """Platt's slope and intercept for one AU, from `held_out_scores` unless that slope is not positive.

    That happens if one subject has nearly all the positive labels, and would invert the SVM.
    """
    from kinrepro.ml.linear_svm import fit_platt_scaling

    is_labelled, is_present = labels != 0, labels[labels != 0] > 0
    slope, intercept = fit_platt_scaling(held_out_scores[is_labelled], is_present)
    return (slope, intercept) if slope > 0 else fit_platt_scaling(training_scores[is_labelled], is_present)


def _assign_folds(
    subject_ids: NDArray[np.str_], fold_count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    unique_ids, subject_indices = np.unique(subject_ids, return_inverse=True)
    return rng.permutation(len(unique_ids))[subject_indices] % fold_count


def _write_standardised_features(
    file: IO[bytes], dataset: FaceDataset, show_progress: bool
) -> tuple[Floats, Floats]:
    """Write HOG features of zero mean and unit variance. Return the original mean and standard deviation."""
    from sklearn.preprocessing import StandardScaler  # slow to import, and prediction does not need it

    batches, scaler = dataset.split_rows(CHUNK_ROWS), StandardScaler()
    for batch_rows in progress.show_progress(batches, "HOG features") if show_progress else batches:
        features = compute_hog_features(dataset.read_faces(batch_rows))
        scaler.partial_fit(features)
        file.write(features.data)
    mean, deviation = scaler.mean_.astype(np.float32), scaler.scale_.astype(np.float32)
    for rows, features in _iter_feature_chunks(file, len(dataset)):
        file.seek(rows.start * features[0].nbytes)
        file.write(((features - mean) / deviation).data)
    return mean, deviation


def _iter_feature_chunks(file: IO[bytes], row_count: int) -> Iterator[tuple[slice, Floats]]:
    """One pass over `file`, as (rows, their features). Each chunk overwrites the previous one's buffer."""
    buffer = np.empty((CHUNK_ROWS, FEATURE_COUNT), np.float32)
    for start in range(0, row_count, CHUNK_ROWS):
        features = buffer[: row_count - start]
        file.seek(start * features[0].nbytes)
        file.readinto(features.data)  # type: ignore[attr-defined]
        yield slice(start, start + len(features)), features
