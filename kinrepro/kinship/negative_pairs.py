"""Drawing the non-kin pairs of a training or test set (section 5)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kinrepro.core.arrays import Floats
from kinrepro.kinship.fusion import PairDataset

FeatureSet = Mapping[str, Floats]  # a clip's vector for each feature


class KinPair(NamedTuple):
    family: str
    parent: FeatureSet
    child: FeatureSet


def add_negative_pairs(kin_pairs: Sequence[KinPair], rng: np.random.Generator) -> PairDataset:
    """Append to `kin_pairs` one negative pair per parent, with a random child of another family."""
    children = [pair.child for pair in kin_pairs]
    for pair in kin_pairs:
        candidates = [other_pair.child for other_pair in kin_pairs if other_pair.family != pair.family]
        children.append(candidates[rng.integers(len(candidates))])
    parents = [pair.parent for pair in kin_pairs] * 2
    parent_vectors, child_vectors = (
        {name: np.array([feature_set[name] for feature_set in feature_sets]) for name in feature_sets[0]}
        for feature_sets in (parents, children)
    )
    return PairDataset(parent_vectors, child_vectors, np.arange(len(parents)) < len(kin_pairs))
