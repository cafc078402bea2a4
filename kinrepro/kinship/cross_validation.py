"""The outer and inner folds (section 5), and the fold context that is passed to components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import Settings
from kinrepro.io.kin_sheet import RELATIONS
from kinrepro.kinship.dataset import Clip, SubjectPair, get_subject_ids, select_testable_clips
from kinrepro.kinship.projection import PcaProjection, Variant, fit_projection

FoldUnit = Literal["families", "pairs"]
TRAINING_SETS = {"real": ("real",), "synth": ("synth",), "real+synth": ("real", "synth")}


@dataclass(frozen=True)
class Fold:
    """Test pairs of one relation, and training pairs of every relation."""

    relation: str
    index: int  # -1 for the final fit, which has no test pairs
    test_pairs: tuple[SubjectPair, ...]
    training_pairs: tuple[SubjectPair, ...]

    @property
    def relation_training_pairs(self) -> list[SubjectPair]:
        return [pair for pair in self.training_pairs if pair.relation == self.relation]


@dataclass(frozen=True)
class FoldContext:
    """Passed to a generator or feature whose constructor has a `context` parameter. It has no test data."""

    relation: str
    fold_index: int
    training_clips: Sequence[Clip]
    seed: int
    variant: Variant
    variance: float
    landmark_components: int

    def create_rng(self, *names: str) -> np.random.Generator:
        return create_rng(self.seed, self.variant, self.relation, self.fold_index, *names)

    def fit_projection(self, clips: Sequence[Clip]) -> PcaProjection:
        return fit_projection(clips, self.variant, self.variance, self.landmark_components)

    @cached_property
    def projections(self) -> dict[str, PcaProjection]:
        """The PCA of each expression in `training_clips`."""
        expressions = sorted({clip.expression for clip in self.training_clips if clip.is_testable})
        return {
            name: self.fit_projection(select_testable_clips(self.training_clips, name))
            for name in expressions
        }


def create_fold_context(
    fold: Fold, clips: Sequence[Clip], settings: Settings, variant: Variant = "aus"
) -> FoldContext:
    subject_ids, kinship_settings = get_subject_ids(fold.training_pairs), settings.kinship
    training_clips = [clip for clip in clips if clip.subject in subject_ids]
    return FoldContext(
        fold.relation,
        fold.index,
        training_clips,
        settings.seed,
        variant,
        kinship_settings.variance,
        kinship_settings.landmark_components,
    )


def partition_pairs(
    pairs: Sequence[SubjectPair], max_blocks: int | None, unit: FoldUnit, rng: np.random.Generator
) -> list[list[SubjectPair]]:
    """Split `pairs` into as many blocks as possible, each with 2+ families to draw non-kin from."""
    families = rng.permutation(sorted({pair.family for pair in pairs}))
    groups = [[pair for pair in pairs if pair.family == family] for family in families]
    if unit == "pairs":  # round-robin in family order, which separates the pairs of a family
        groups = [[pair] for group in groups for pair in group]
    for block_count in range(min(max_blocks or len(groups), len(groups) // 2), 0, -1):
        blocks = [
            [pair for group in groups[start::block_count] for pair in group] for start in range(block_count)
        ]
        if all(len({pair.family for pair in block}) > 1 for block in blocks):
            return blocks
    return []


def create_outer_folds(
    pairs: Sequence[SubjectPair], max_folds: int | None, unit: FoldUnit, seed: int
) -> list[Fold]:
    """Up to `max_folds` folds for each relation with at least 4 families (2 training, 2 test)."""
    folds = []
    for relation in RELATIONS:
        relation_pairs = [pair for pair in pairs if pair.relation == relation]
        blocks = partition_pairs(relation_pairs, max_folds, unit, create_rng(seed, "folds", relation))
        for index, test_pairs in enumerate(blocks if len(blocks) > 1 else []):
            test_families = {pair.family for pair in test_pairs} if unit == "families" else set()
            training_pairs = [
                pair for pair in pairs if pair not in test_pairs and pair.family not in test_families
            ]
            folds.append(Fold(relation, index, tuple(test_pairs), tuple(training_pairs)))
    return folds


def shuffle_children(pairs: Sequence[SubjectPair], rng: np.random.Generator) -> list[SubjectPair]:
    """Pair each parent with a child of another family in the same relation, using each child once.

    If one family has over half of a relation's pairs, those that cannot be re-paired are dropped.
    """
    shuffled_pairs = []
    for relation_pairs in ([pair for pair in pairs if pair.relation == relation] for relation in RELATIONS):
        families = np.array([pair.family for pair in relation_pairs], str)
        is_related = families[:, None] == families
        assignment = zip(
            *linear_sum_assignment(rng.random(is_related.shape) + len(relation_pairs) * is_related),
            strict=True,
        )
        shuffled_pairs += [
            replace(relation_pairs[row], child=relation_pairs[column].child)
            for row, column in assignment
            if not is_related[row, column]
        ]
    return shuffled_pairs
