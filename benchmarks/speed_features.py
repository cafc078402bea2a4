"""HOG, LBP and the verifier's grid search against library implementations, on one thread after a warm-up."""

import math
import timeit
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from skimage.feature import hog, local_binary_pattern
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import BASELINE_DIRECTORY, ResultRow, prepare_baseline_python, time_commands

import kinrepro
from kinrepro.au.hog import BIN_COUNT, CELL_SIZE, CELLS_PER_SIDE, PATCH_SIZE, compute_hog_features
from kinrepro.face.registration import Faces
from kinrepro.kinship.feature_selection import select_mrmr_features
from kinrepro.kinship.study import prepare_study
from kinrepro.kinship.texture import PLANES, compute_clbp_top, compute_lbp_histograms
from kinrepro.kinship.verifier import MrmrSvmVerifier

FEATURE_COUNT = 7552  # of the static appearance feature
INFORMATIVE_FEATURE_COUNT, TEST_PAIR_COUNT = 200, 100


def benchmark_features(directory: Path, options: Namespace) -> Iterator[ResultRow]:
    clip_set = prepare_study(kinrepro.load_settings("smoke"), model="starter").clip_set
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        yield from _benchmark_hog(clip_set.tracks.store.read(np.arange(0, 1000, 20)), directory)
        normalised_faces = np.vstack([clip.read_all_faces() for clip in clip_set.clips[:3]])[:25]
        yield from _benchmark_lbp(_convert_to_grey(normalised_faces))
        for profile, pair_count in (("laptop", 50), ("paper", 500)):
            yield _benchmark_grid_search(profile, pair_count)


def _time_function(function: Callable[[], object], repeat_count: int = 5) -> float:
    """The minimum time in seconds of `repeat_count` calls, after one warm-up call."""
    function()
    return min(timeit.repeat(function, number=1, repeat=repeat_count))


def _convert_to_grey(images: np.ndarray) -> np.ndarray:
    return np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])


def _benchmark_hog(faces: Faces, directory: Path) -> Iterator[ResultRow]:
    def compute_skimage_hog() -> None:
        for image, points in zip(
            _convert_to_grey(faces.images), np.rint(faces.points).astype(int), strict=True
        ):
            padded_image = np.pad(image, PATCH_SIZE // 2)
            for x, y in points:
                patch = padded_image[y : y + PATCH_SIZE, x : x + PATCH_SIZE]
                hog(patch, BIN_COUNT, (CELL_SIZE, CELL_SIZE), (CELLS_PER_SIDE, CELLS_PER_SIDE), "L1-sqrt")

    np.savez(faces_path := directory / "faces.npz", images=faces.images, points=faces.points)
    opencv_command = prepare_baseline_python(), BASELINE_DIRECTORY / "hog.py", faces_path, PATCH_SIZE
    opencv_seconds = float(time_commands(opencv_command).outputs[0])
    workload = f"HOG at 49 landmarks, {len(faces)} faces"
    seconds = _time_function(lambda: compute_hog_features(faces))
    yield ResultRow(workload, "scikit-image", seconds, _time_function(compute_skimage_hog, 3), 10)
    yield ResultRow(workload, "OpenCV 4", seconds, opencv_seconds, 2)


def _benchmark_lbp(grey_faces: np.ndarray) -> Iterator[ResultRow]:
    """The baseline computes only the sign codes, without magnitudes or histograms."""
    seconds = _time_function(lambda: [compute_lbp_histograms(face) for face in grey_faces])
    baseline_seconds = _time_function(lambda: [local_binary_pattern(face, 8, 1) for face in grey_faces])
    yield ResultRow("LBP, 25 faces", "scikit-image", seconds, baseline_seconds, 10)
    eye_volume = grey_faces[:, 34:60, 23:105]
    planes = [image for axes in PLANES for image in eye_volume.transpose(axes)[1:-1]]
    seconds = _time_function(lambda: compute_clbp_top(eye_volume.astype(float), np.ones((24, 80), bool)))
    baseline_seconds = _time_function(lambda: [local_binary_pattern(image, 8, 1) for image in planes])
    yield ResultRow("CLBP-TOP, 25 frames of the eyes", "scikit-image", seconds, baseline_seconds, 10)


class MrmrSelector(TransformerMixin, BaseEstimator):
    """kinrepro's mRMR for the baseline, since scikit-learn has none. Caching it would be slower."""

    def __init__(self, feature_count: int = 1, candidate_count: int = 1) -> None:
        self.feature_count, self.candidate_count = feature_count, candidate_count

    def fit(self, x: np.ndarray, labels: np.ndarray) -> Self:
        self.columns_ = select_mrmr_features(
            x, labels, np.arange(len(x)), self.feature_count, self.candidate_count
        )
        return self

    def transform(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.columns_]


def _benchmark_grid_search(profile: str, pair_count: int) -> ResultRow:
    """Fit on `pair_count` random difference vectors in three inner folds, and predict the test pairs."""
    settings, rng = kinrepro.load_settings(profile).verifier, np.random.default_rng(0)
    labels = np.arange(pair_count + TEST_PAIR_COUNT) % 2 == 0
    scales = 1 + 0.5 * np.outer(~labels, np.arange(FEATURE_COUNT) < INFORMATIVE_FEATURE_COUNT)
    differences = np.abs(rng.normal(size=scales.shape) * scales).astype(np.float32)
    training_x, test_x = np.split(differences, [pair_count])
    training_labels, fold_indices = labels[:pair_count], np.arange(pair_count) // 2 % 3
    # The verifier takes |parent - child| itself, so the children are zero vectors.
    training_children, test_children = np.zeros_like(training_x), np.zeros_like(test_x)
    pipeline = Pipeline(
        [
            ("mrmr", MrmrSelector(1, settings.candidates)),
            ("scale", StandardScaler()),
            ("svm", SVC(gamma="auto", coef0=1)),
        ]
    )
    grid = {"mrmr__feature_count": settings.features, "svm__kernel": settings.kernels, "svm__C": settings.c}
    search = GridSearchCV(pipeline, grid, cv=PredefinedSplit(fold_indices))

    def run_verifier() -> np.ndarray:
        verifier = MrmrSvmVerifier(settings).fit(training_x, training_children, training_labels, fold_indices)
        return verifier.decision_function(test_x, test_children) > 0

    seconds = _time_function(run_verifier)
    baseline_seconds = _time_function(lambda: search.fit(training_x, training_labels).predict(test_x), 2)
    note = f"{np.mean(run_verifier() == search.predict(test_x)):.0%} the same answers"
    workload = f"Verification grid, {math.prod(map(len, grid.values()))} choices, {pair_count} pairs"
    return ResultRow(workload, "`GridSearchCV`", seconds, baseline_seconds, 10, note)
