from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from synthetic_clips import create_subject_pairs

from kinrepro.kinship.cross_validation import create_outer_folds, shuffle_children
from kinrepro.kinship.dataset import SubjectPair, get_subject_ids


@given(st.lists(st.integers(1, 3), min_size=4, max_size=14), st.sampled_from([2, 3, None]), st.integers(0, 9))
def test_family_folds_test_each_pair_once_and_share_no_family(child_counts, max_folds, seed):
    pairs = [*create_subject_pairs(child_counts), SubjectPair("f0", "f0p", "f0girl", "mother-daughter")]
    folds = create_outer_folds(pairs, max_folds, "families", seed)
    assert sorted(pair for fold in folds for pair in fold.test_pairs) == sorted(pairs[:-1])
    for fold in folds:
        test_families = {pair.family for pair in fold.test_pairs}
        assert len(test_families) >= 2
        assert not test_families & {pair.family for pair in fold.training_pairs}


def test_pair_folds_test_two_families_and_may_share_parent():
    folds = create_outer_folds(create_subject_pairs([2, 2, 1, 1, 1, 1]), None, "pairs", 0)
    assert [len({pair.family for pair in fold.test_pairs}) for fold in folds] == [2] * 4
    assert any(get_subject_ids(fold.test_pairs) & get_subject_ids(fold.training_pairs) for fold in folds)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=9), st.integers(0, 99))
def test_shuffle_children_preserves_subjects_and_relation_but_no_kinship(child_counts, seed):
    pairs = [
        SubjectPair(f"{family}", f"{family} {relation}", f"{family} {relation} {child_index}", relation)
        for family, child_count in enumerate(child_counts)
        for child_index in range(child_count)
        for relation in ("mother-son", "father-daughter")
    ]
    shuffled_pairs = shuffle_children(pairs, np.random.default_rng(seed))
    assert all(
        pair.child.split()[0] != pair.family and pair.relation in pair.child for pair in shuffled_pairs
    )
    expected_count = 2 * min(sum(child_counts), 2 * (sum(child_counts) - max(child_counts)))
    assert len({pair.child for pair in shuffled_pairs}) == len(shuffled_pairs) == expected_count
    assert Counter(pair.parent for pair in shuffled_pairs) <= Counter(pair.parent for pair in pairs)
