"""The static verifier on KinFaceW's photos and official folds, with mean colour as a baseline."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from kinrepro.core.arrays import Floats
from kinrepro.core.errors import UserError
from kinrepro.core.parallel import map_tasks
from kinrepro.core.plugins import Component, get_component
from kinrepro.io.datasets import KINFACEW_RELATIONS, PhotoPair, read_kinfacew
from kinrepro.io.image import Image
from kinrepro.io.video_reader import read_frames
from kinrepro.kinship.fusion import PairDataset, predict_kinship
from kinrepro.kinship.study import KinshipStudy
from kinrepro.kinship.texture import compute_lbp_histograms

FEATURE_NAMES = "lbp", "colour"


def verify_photos(study: KinshipStudy) -> pd.DataFrame:
    """Percent correct by `set`, `features` and `relation`, averaged over folds, and their mean."""
    verifier, tables = get_component("verifier", study.settings.kinship.verifier, study.settings), []
    for name, directory in study.sources.photo_sets.items():
        pairs = read_kinfacew(directory)
        groups = [[pair for pair in pairs if pair.relation == relation] for relation in KINFACEW_RELATIONS]
        rows = map_tasks(
            partial(_cross_validate_pairs, verifier, study.settings.seed), groups, "Photos", study.jobs
        )
        table = pd.DataFrame(rows, list(KINFACEW_RELATIONS))
        table.loc["mean"] = table.mean()
        tables.append(
            table.unstack()
            .rename_axis(["features", "relation"])
            .reset_index(name="accuracy")
            .assign(set=name)
        )
    return pd.concat(tables)


def describe_photo(face: Image) -> dict[str, Floats]:
    """LBP of an aligned face, and its mean colour, which alone reveals pairs cropped from one photo."""
    vectors = (
        compute_lbp_histograms(np.asarray(cv2.cvtColor(face, cv2.COLOR_RGB2GRAY))),
        face.mean(axis=(0, 1)),
    )
    return {name: vector.astype(np.float32) for name, vector in zip(FEATURE_NAMES, vectors, strict=True)}


def _cross_validate_pairs(verifier: Component, seed: int, pairs: Sequence[PhotoPair]) -> pd.Series:
    paths = {path for pair in pairs for path in (pair.parent, pair.child)}
    vectors = {path: describe_photo(next(read_frames(path)).image.to_rgb()) for path in paths}
    datasets, accuracies = [], []
    for fold in sorted({pair.fold for pair in pairs}):
        fold_pairs = [pair for pair in pairs if pair.fold == fold]
        if len({pair.is_kin for pair in fold_pairs}) < 2:
            raise UserError(f"{fold_pairs[0].parent.parent}: fold {fold} lacks either kin or non-kin pairs")
        parent_features = {
            name: np.array([vectors[pair.parent][name] for pair in fold_pairs]) for name in FEATURE_NAMES
        }
        child_features = {
            name: np.array([vectors[pair.child][name] for pair in fold_pairs]) for name in FEATURE_NAMES
        }
        datasets.append(
            PairDataset(parent_features, child_features, np.array([pair.is_kin for pair in fold_pairs]))
        )
    for test_dataset in datasets:
        with threadpool_limits(1):
            decisions = predict_kinship(
                verifier,
                [[dataset] for dataset in datasets if dataset is not test_dataset],
                test_dataset,
                seed,
            )
        accuracies.append({name: np.mean(decisions[name] == test_dataset.labels) for name in FEATURE_NAMES})
    return 100 * pd.DataFrame(accuracies).mean()
