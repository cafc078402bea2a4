"""Array helpers that several layers share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def sigmoid(logits: Floats) -> Floats:
    """The logistic function of `logits`. It replaces `scipy.special.expit`, which is slow to import."""
    return (1 + np.tanh(logits / 2)) / 2


def find_true_runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and stop of each contiguous run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
