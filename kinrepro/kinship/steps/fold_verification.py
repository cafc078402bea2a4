"""The verification protocol in one outer fold: every training set against every test set (section 5)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.arrays import Floats
from kinrepro.core.cache import load_arrays, save_table
from kinrepro.core.cached_step import cached_step
from kinrepro.core.plugins import Component
from kinrepro.core.seeds import create_rng
from kinrepro.kinship.cross_validation import TRAINING_SETS, FoldUnit, partition_pairs
from kinrepro.kinship.dataset import ClipPair, SubjectPair
from kinrepro.kinship.fusion import PairDataset, predict_kinship
from kinrepro.kinship.negative_pairs import FeatureSet, KinPair, add_negative_pairs

ResultKey = tuple[str, str, str, str]  # family, training set, test set, features
RESULT_COLUMNS = ["expression", "relation", "family", "train", "test", "features", "correct", "trials"]


@dataclass(frozen=True)
class ProtocolSettings:
    fold_index: int
    draw_count: int  # of negative pairs
    max_inner_folds: int | None
    fold_unit: FoldUnit
    seed: int


@cached_step("verifications")
def verify_fold(
    output_directory: Path,
    verifier: Component,
    protocol: ProtocolSettings,
    training_pairs: Sequence[ClipPair],
    test_pairs: Sequence[ClipPair],
    real_directory: Path,
    synthesized_directories: tuple[Path, Path] | None,
) -> None:
    """Write `results`: the correct and total decision counts for each ResultKey, summed over the draws.

    The pairs are of one relation and expression. The directories hold the vectors of real clips, and of the
    parents and children of synthesized pairs.
    """
    real_features = _load_features(real_directory)
    synthesized_features = [*map(_load_features, synthesized_directories or ())]

    def list_kin_pairs(subject_pairs: Sequence[SubjectPair], source: str) -> list[KinPair]:
        pairs = [
            pair
            for subjects in subject_pairs
            for pair in (*training_pairs, *test_pairs)
            if pair.subjects == subjects
        ]
        if source == "real":
            return [
                KinPair(subjects.family, real_features[parent.name], real_features[child.name])
                for parent, child, subjects in pairs
            ]
        # One child per parent clip.
        family_by_clip = {pair.parent.name: pair.subjects.family for pair in pairs}
        return [
            KinPair(family_by_clip[name], *(role_features[name] for role_features in synthesized_features))
            for name in family_by_clip
        ]

    sources = ["real", "synth"] if synthesized_features else ["real"]
    training_subject_pairs, test_subject_pairs = (
        list(dict.fromkeys(pair.subjects for pair in pairs)) for pairs in (training_pairs, test_pairs)
    )
    relation, expression = training_subject_pairs[0].relation, training_pairs[0].parent.expression
    correct_counts, trial_counts = Counter[ResultKey](), Counter[ResultKey]()
    for draw_index in range(
        protocol.draw_count if len({pair.family for pair in test_subject_pairs}) > 1 else 0
    ):
        rng = create_rng(protocol.seed, "negatives", relation, protocol.fold_index, expression, draw_index)
        if inner_folds := partition_pairs(
            training_subject_pairs, protocol.max_inner_folds, protocol.fold_unit, rng
        ):
            kin_pairs_by_source = {
                source: [
                    list_kin_pairs(subject_pairs, source)
                    for subject_pairs in (*inner_folds, test_subject_pairs)
                ]
                for source in sources
            }
            for result_key, is_correct in _classify_test_pairs(
                verifier, kin_pairs_by_source, rng, protocol.seed
            ):
                correct_counts[result_key] += is_correct
                trial_counts[result_key] += 1
    rows = [
        (expression, relation, *result_key, correct_counts[result_key], trial_counts[result_key])
        for result_key in sorted(trial_counts)
    ]
    save_table(output_directory, pd.DataFrame(rows, columns=RESULT_COLUMNS), "results")


def _classify_test_pairs(
    verifier: Component,
    kin_pairs_by_source: Mapping[str, list[list[KinPair]]],
    rng: np.random.Generator,
    seed: int,
) -> Iterator[tuple[ResultKey, bool]]:
    """Yield whether each test pair is classified correctly, keyed by the parent's family.

    `kin_pairs_by_source` holds each source's inner folds, then its test pairs.
    """
    datasets = {
        source: [add_negative_pairs(kin_pairs, rng) for kin_pairs in kin_pairs_by_source[source]]
        for source in kin_pairs_by_source
    }
    test_set = PairDataset.concatenate([datasets[source][-1] for source in kin_pairs_by_source])
    test_rows = [
        (source, pair.family)
        for source in kin_pairs_by_source
        for pair in kin_pairs_by_source[source][-1] * 2
    ]
    for training_set, sources in TRAINING_SETS.items():
        if set(sources) <= set(kin_pairs_by_source):
            inner_folds = list(zip(*(datasets[source][:-1] for source in sources), strict=True))
            for feature_name, decisions in predict_kinship(verifier, inner_folds, test_set, seed).items():
                for (source, family), is_correct in zip(
                    test_rows, (decisions == test_set.labels).tolist(), strict=True
                ):
                    yield (family, training_set, source, feature_name), is_correct


def _load_features(directory: Path) -> dict[str, FeatureSet]:
    features: dict[str, dict[str, Floats]] = defaultdict(dict)
    for key, vector in load_arrays(directory).items():
        clip_name, feature_name = key.split("/")
        features[clip_name][feature_name] = vector
    return dict(features)
