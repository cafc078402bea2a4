from collections import Counter

import numpy as np
import pandas as pd
import pytest
from synthetic_clips import create_clip, create_subject_pairs

from kinrepro.core.cache import load_table, save_arrays
from kinrepro.core.plugins import Component
from kinrepro.core.settings import VerifierSettings
from kinrepro.kinship.accuracy import build_accuracy_table
from kinrepro.kinship.cross_validation import create_outer_folds
from kinrepro.kinship.dataset import pair_clips
from kinrepro.kinship.steps import fold_verification

VERIFIER = Component("verifier", "paper", VerifierSettings(features=(20,), kernels=("linear",), c=(1,)))


def run_protocol(directory, pairs, describe_subject, seed=0):
    """Return the results of 3 folds. `describe_subject(family, subject)` gives a `static` vector."""
    family_ids = {subject: pair.family for pair in pairs for subject in (pair.parent, pair.child)}
    clips = [create_clip(subject) for subject in family_ids]
    real_directory, child_directory = directory / "real", directory / "synthesized"
    for path in (real_directory, child_directory):
        path.mkdir(exist_ok=True)
        vectors = {
            f"{clip.name}/static": describe_subject(family_ids[clip.subject], clip.subject) for clip in clips
        }
        save_arrays(path, vectors)
    tables = []
    for fold in create_outer_folds(pairs, 3, "families", seed):
        fold_verification.verify_fold.function(
            directory,
            VERIFIER,
            fold_verification.ProtocolSettings(
                fold.index, draw_count=2, max_inner_folds=3, fold_unit="families", seed=seed
            ),
            pair_clips(fold.training_pairs, clips),
            pair_clips(fold.test_pairs, clips),
            real_directory,
            (real_directory, child_directory),
        )
        tables.append(load_table(directory, "results"))
    return pd.concat(tables)


@pytest.fixture
def verifier_inputs(tmp_path, monkeypatch):
    """For each call of `predict_kinship`, the datasets of each inner fold and then of the test fold.

    Each feature vector is (family ID, subject ID).
    """
    calls = []

    def record_datasets(verifier, inner_folds, test_dataset, seed):
        calls.append([*inner_folds, [test_dataset]])
        return {"static": test_dataset.labels}

    monkeypatch.setattr(fold_verification, "predict_kinship", record_datasets)
    pairs = create_subject_pairs([2, 1, 1, 2, 1, 1, 1, 1, 1])
    run_protocol(tmp_path, pairs, lambda family, subject: np.array([family, subject]))
    return calls


def test_each_kin_pair_has_one_unrelated_negative_pair(verifier_inputs):
    datasets = [dataset for folds in verifier_inputs for fold in folds for dataset in fold]
    assert len(datasets) > 50
    for dataset in datasets:
        parents, children, labels = dataset.parents["static"], dataset.children["static"], dataset.labels
        np.testing.assert_array_equal(parents[:, 0] == children[:, 0], labels)
        assert Counter(parents[labels, 1]) == Counter(parents[~labels, 1])


def test_inner_folds_and_test_fold_share_no_family(verifier_inputs):
    for folds in verifier_inputs:
        family_sets = [
            {
                family
                for dataset in fold
                for family in (*dataset.parents["static"][:, 0], *dataset.children["static"][:, 0])
            }
            for fold in folds
        ]
        assert sum(map(len, family_sets)) == len(set.union(*family_sets)) == 9


def test_accuracy_exceeds_chance_only_with_resemblance(tmp_path):
    def compute_accuracy(resemblance, seed):
        rng, pairs = np.random.default_rng(seed), create_subject_pairs([1] * 30)
        family_means = {pair.family: resemblance * rng.normal(size=40) for pair in pairs}
        results = run_protocol(
            tmp_path, pairs, lambda family, _: np.float32(family_means[family] + rng.normal(size=40)), seed
        )
        return build_accuracy_table(results, "static", 10, 0)["accuracy"][:6].mean()

    assert compute_accuracy(3, 0) > 90
    assert np.mean([compute_accuracy(0, seed) for seed in range(6)]) == pytest.approx(50, abs=5)
