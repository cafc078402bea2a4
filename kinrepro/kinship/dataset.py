"""Clips of expressions, and the parent-child pairs that they form (section 4 and Table 1)."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.io.image import Image
from kinrepro.io.kin_sheet import RELATIONS

Series = NDArray[np.float64]
Indices = NDArray[np.int64]
EXPRESSIONS = "smile", "disgust"
OTHER_PARENT = {"mother": "father", "father": "mother"}


@dataclass(frozen=True, eq=False)
class Clip:
    """One expression of one subject, from neutral to neutral, at a constant frame rate."""

    name: str
    subject: str
    expression: str
    kind: str  # posed or spontaneous
    fps: float
    points: Series  # (frames, 49, 2), in pixels of the normalised face
    aus: Series  # (frames, AUs) probabilities
    read_faces: Callable[[Indices], Image]  # from frame indices to (n, 128, 128, 3) RGB
    read_meshes: Callable[[], Series]  # (frames, 468, 2), in the same pixels

    def __len__(self) -> int:
        return len(self.points)

    @property
    def is_testable(self) -> bool:
        """False for posed smiles, which only train the appearance network."""
        return (self.expression, self.kind) != ("smile", "posed")

    def read_all_faces(self) -> Image:
        return self.read_faces(np.arange(len(self)))


@dataclass(frozen=True, order=True)
class SubjectPair:
    family: str
    parent: str
    child: str
    relation: str


class ClipPair(NamedTuple):
    """A parent's clip and a child's clip of the same expression."""

    parent: Clip
    child: Clip
    subjects: SubjectPair


class Synthesis(NamedTuple):
    """What a generator's `synthesize_child` returns. A plain tuple of the first two fields also works."""

    faces: Image  # (n, 128, 128, 3) uint8
    parent_frame_indices: Indices  # (n,): the source parent frame of each face
    parent_series: Series | None = None  # (parent frames, d): the generator's own signals, for figures
    child_series: Series | None = None  # (n, d)


def get_subject_ids(pairs: Iterable[SubjectPair]) -> set[str]:
    return {subject for pair in pairs for subject in (pair.parent, pair.child)}


def pair_clips(pairs: Iterable[SubjectPair], clips: Iterable[Clip]) -> list[ClipPair]:
    """Pair each parent clip with each child clip that has the same `expression` and `is_testable`."""
    clips_by_subject = defaultdict(list)
    for clip in clips:
        clips_by_subject[clip.subject].append(clip)
    return [
        ClipPair(parent, child, pair)
        for pair in pairs
        for parent, child in itertools.product(clips_by_subject[pair.parent], clips_by_subject[pair.child])
        if (parent.expression, parent.is_testable) == (child.expression, child.is_testable)
    ]


def select_testable_clips(clips: Iterable[Clip], expression: str) -> list[Clip]:
    return [clip for clip in clips if clip.is_testable and clip.expression == expression]


def count_pairs(pairs: Sequence[SubjectPair], clips: Sequence[Clip]) -> pd.DataFrame:
    """Table 1. Each frame of a parent's clip is matched once with each of the child's clips."""
    rows = []
    for expression, relation in itertools.product(EXPRESSIONS, [*RELATIONS, "all"]):
        relation_pairs = [pair for pair in pairs if relation in {pair.relation, "all"}]
        clip_pairs = pair_clips(relation_pairs, select_testable_clips(clips, expression))
        rows.append(
            {
                "expression": expression,
                "relation": relation,
                "subject_pairs": len({pair.subjects for pair in clip_pairs}),
                "video_pairs": len(clip_pairs),
                "matched_frames": sum(len(pair.parent) for pair in clip_pairs),
                # As in the paper, the total is the sum over relations.
                "parent_videos": len({(pair.subjects.relation, pair.parent) for pair in clip_pairs}),
            }
        )
    return pd.DataFrame(rows)
