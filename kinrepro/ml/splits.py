"""Subject-disjoint splits (Hammal et al. 2017, section 3.3)."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from kinrepro.core.errors import NotComputable

SPLIT_NAMES = "train", "validation", "test"


def find_linked_groups(links: Iterable[tuple[str, Hashable]]) -> list[list[str]]:
    """The sorted connected components of subjects. `links` are (subject, key), and a shared key connects."""
    groups, first_subject_by_key = DisjointSet(), dict[Hashable, str]()
    for subject, key in links:
        groups.add(subject)
        groups.merge(subject, first_subject_by_key.setdefault(key, subject))
    return sorted(sorted(group) for group in groups.subsets())


def split_subjects(
    groups: Sequence[Sequence[str]], proportions: tuple[int, int, int], rng: np.random.Generator
) -> dict[str, str]:
    """Map each subject to one of `SPLIT_NAMES`. No group is divided, and each split has at least one."""
    group_count = len(groups)
    if group_count < len(SPLIT_NAMES):
        raise NotComputable(
            "training, validation and testing need three different coded subjects, "
            f"and there are {group_count}"
        )
    validation_count, test_count = (
        max(1, round(group_count * proportion / sum(proportions))) for proportion in proportions[1:]
    )
    test_count = min(test_count, group_count - 2)
    validation_count = min(validation_count, group_count - test_count - 1)
    counts = [group_count - validation_count - test_count, validation_count, test_count]
    split_names = rng.permutation(np.repeat(SPLIT_NAMES, counts))
    return {subject: str(name) for group, name in zip(groups, split_names, strict=True) for subject in group}
