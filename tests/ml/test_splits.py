from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrepro.core.errors import NotComputable
from kinrepro.ml.splits import find_linked_groups, split_subjects


def split_unrelated_subjects(subject_count, seed=0, proportions=(61, 7, 18)):
    groups = [[str(index)] for index in range(subject_count)]
    return split_subjects(groups, proportions, np.random.default_rng(seed))


def test_split_subjects_scales_published_proportions():
    assert Counter(split_unrelated_subjects(86).values()) == {"train": 61, "validation": 7, "test": 18}
    assert Counter(split_unrelated_subjects(860).values()) == {"train": 610, "validation": 70, "test": 180}
    assert split_unrelated_subjects(86, seed=0) != split_unrelated_subjects(86, seed=1)
    with pytest.raises(NotComputable, match="there are 2"):
        split_unrelated_subjects(2)


@given(st.integers(3, 200), st.tuples(*[st.integers(1, 99)] * 3))
def test_split_subjects_assigns_every_subject_and_leaves_no_split_empty(subject_count, proportions):
    split = split_unrelated_subjects(subject_count, proportions=proportions)
    assert len(split) == subject_count and set(split.values()) == {"train", "validation", "test"}


def test_find_linked_groups_joins_subjects_transitively():
    assert find_linked_groups([("c", 2), ("a", 1), ("b", 1), ("b", 2), ("d", 3)]) == [["a", "b", "c"], ["d"]]
