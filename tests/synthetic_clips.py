"""Clips and subject pairs built from arrays, for kinship tests that need no video."""

import numpy as np

from kinrepro.kinship.dataset import Clip, SubjectPair

RELATION = "mother-son"


def create_pulse(frame_count, peak=1.0):
    """Return a raised cosine of `frame_count` samples that rises from 0 to `peak` and falls to 0."""
    return peak * np.sin(np.linspace(0, np.pi, frame_count)) ** 2


def create_clip(subject, aus=None, expression="smile", kind="spontaneous", faces=None, name=None):
    aus = np.column_stack([create_pulse(20), create_pulse(20, 0.5)]) if aus is None else aus
    points, meshes = np.zeros((len(aus), 49, 2)), np.zeros((len(aus), 468, 2))
    read_faces = None if faces is None else faces.__getitem__
    name = name or f"{subject} {expression} {kind}"
    return Clip(name, subject, expression, kind, 10, points, aus, read_faces, meshes.copy)


def create_subject_pairs(child_counts):
    """Family `fN` has the parent `fNp` and `child_counts[N]` children, `fNc0` onward."""
    return [
        SubjectPair(f"f{index}", f"f{index}p", f"f{index}c{child_index}", RELATION)
        for index, child_count in enumerate(child_counts)
        for child_index in range(child_count)
    ]


def create_labelled_vectors(rng, row_count, effect_size=1.0):
    """Return correlated features (row_count, 30) and labels. Relevance grows with the column index."""
    labels = np.arange(row_count) % 2 == 0
    noise = rng.normal(size=(row_count, 30)) + rng.normal(size=(row_count, 1)) / 2
    return (noise + effect_size * np.outer(labels, np.linspace(0, 1, 30))).astype(np.float32), labels
