"""Random generators derived from the run's seed and a task's name, independent of task order and workers."""

import hashlib

import numpy as np


def create_rng(seed: int, *names: str | int) -> np.random.Generator:
    digest = hashlib.sha256("\0".join(map(str, (seed, *names))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
