"""Agreement by AU, as in Tables 1-3 of Hammal et al. (2017).

A coding is a table with a row per frame and a column per AU number, holding 1, 0 or NaN (not coded). Codings
are joined on their index. `subject_ids` has the same index, and gives each frame's subject.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.core.seeds import create_rng
from kinrepro.stats.agreement import MEASURES, ConfusionCounts, MeasureValues
from kinrepro.stats.bootstrap import bootstrap_sums, summarize_resamples

CodingPair = tuple[pd.DataFrame, pd.DataFrame]
AGREEMENT_COLUMNS = ["au", "n", *MEASURES]


def compute_agreement_by_au(
    reference: pd.DataFrame,
    other: pd.DataFrame,
    subject_ids: pd.Series | None = None,
    resample_count: int = 2000,
    seed: int = 0,
) -> pd.DataFrame:
    """Each of `MEASURES`, pooled over the frames in both codings: a row per AU, then their mean (Table 2).

    With `subject_ids`, each measure also gets a 95% bootstrap interval over subjects (`_low`, `_high`) and
    the mean of its per-subject values (`_per_person`).
    """
    return _build_agreement_table([(reference, other)], subject_ids, resample_count, seed)


def agreement_between_coders(
    codings: Mapping[str, pd.DataFrame], subject_ids: pd.Series, resample_count: int = 2000, seed: int = 0
) -> pd.DataFrame:
    """`compute_agreement_by_au` averaged over coder pairs (Table 1). `n` sums the frames of all pairs."""
    return _build_agreement_table(list_coder_pairs(codings), subject_ids, resample_count, seed)


def list_coder_pairs(codings: Mapping[str, pd.DataFrame]) -> list[CodingPair]:
    pairs = list(itertools.combinations((codings[coder] for coder in sorted(codings)), 2))
    if not any(len(first.index.intersection(second.index)) for first, second in pairs):
        raise NotComputable("no frame was coded by two coders")
    return pairs


def bootstrap_agreement(
    pairs: Sequence[CodingPair], subject_ids: pd.Series, resample_count: int, seed: int
) -> pd.DataFrame:
    """A resampled table (see `stats.bootstrap`) over subjects, indexed by `measure` and `au` (or "mean")."""
    return _bootstrap_measures(*_count_confusions(pairs, subject_ids), resample_count, seed)


def _build_agreement_table(
    pairs: Sequence[CodingPair], subject_ids: pd.Series | None, resample_count: int, seed: int
) -> pd.DataFrame:
    aus, counts = _count_confusions(pairs, subject_ids)
    frame_counts = counts.sum(axis=(0, 1, 3, 4))
    table: dict[str, Any] = {"au": [*aus, "mean"], "n": [*frame_counts, round(frame_counts.mean())]}
    table |= {name: _average_pairs(measure(counts.sum(axis=0))) for name, measure in MEASURES.items()}
    if subject_ids is not None:
        resampled_table = _bootstrap_measures(aus, counts, resample_count, seed)
        for name, measure in MEASURES.items():
            low, high = summarize_resamples(resampled_table.loc[name])[["low", "high"]].to_numpy().T
            subject_values = _average_finite_values(measure(counts), axis=1)
            subject_means = _append_mean(_average_finite_values(subject_values, axis=0))
            table |= {f"{name}_low": low, f"{name}_high": high, f"{name}_per_person": subject_means}
    return pd.DataFrame(table)


def _bootstrap_measures(
    aus: list[int], counts: ConfusionCounts, resample_count: int, seed: int
) -> pd.DataFrame:
    resampled_counts = bootstrap_sums(counts, resample_count, create_rng(seed, "agreement"))
    values = np.hstack([_average_pairs(measure(resampled_counts)) for measure in MEASURES.values()]).T
    if len(counts) < 2:  # all resamples of one subject are identical, which would give a zero-width interval
        values[:, 1:] = np.nan
    row_labels = [(name, au) for name in MEASURES for au in (*aus, "mean")]
    return pd.DataFrame(values, pd.MultiIndex.from_tuples(row_labels, names=["measure", "au"]))


def _count_confusions(
    pairs: Sequence[CodingPair], subject_ids: pd.Series | None
) -> tuple[list[int], ConfusionCounts]:
    """The AUs that any pair shares, and counts (subjects, pairs, AUs, 2, 2) without the empty subjects."""
    aus = sorted({au for first, second in pairs for au in first.columns.intersection(second.columns)})
    if not aus:
        raise NotComputable("the codings have no AU in common")
    counts = np.stack([_count_pair_confusions(*pair, aus, subject_ids) for pair in pairs], axis=1)
    if not counts.any():
        raise NotComputable("no frame is coded in both codings")
    return aus, counts[counts.any(axis=(1, 2, 3, 4))]


def _count_pair_confusions(
    reference: pd.DataFrame, other: pd.DataFrame, aus: list[int], subject_ids: pd.Series | None
) -> ConfusionCounts:
    """Shape (subjects, AUs, 2, 2). One `bincount` is much faster than a `confusion_matrix` call for each."""
    frames = reference.index.intersection(other.index)
    reference_codes = reference.reindex(index=frames, columns=aus).to_numpy(float)
    other_codes = other.reindex(index=frames, columns=aus).to_numpy(float)
    if subject_ids is None:
        subject_ids = pd.Series(0, frames)
    subject_indices = pd.Series(pd.factorize(subject_ids, sort=True)[0], subject_ids.index)
    shape = subject_indices.to_numpy().max(initial=0) + 1, len(aus), 2, 2
    matrix_indices = subject_indices[frames].to_numpy()[:, None] * len(aus) + np.arange(len(aus))
    flat_indices = 4 * matrix_indices + 2 * reference_codes + other_codes  # NaN where either is not coded
    counts = np.bincount(flat_indices[~np.isnan(flat_indices)].astype(int), minlength=np.prod(shape))
    return counts.reshape(shape)


def _average_pairs(values: MeasureValues) -> MeasureValues:
    """From (..., pairs, AUs) to (..., AUs + 1), where the last entry is the mean over AUs."""
    return _append_mean(_average_finite_values(values, axis=-2))


def _append_mean(values: MeasureValues) -> MeasureValues:
    return np.concatenate([values, _average_finite_values(values, axis=-1)[..., None]], axis=-1)


def _average_finite_values(values: MeasureValues, axis: int) -> MeasureValues:
    """The mean of the finite `values`. Unlike `np.nanmean`, it does not warn if there are none."""
    means = np.ma.masked_invalid(values).mean(axis, keepdims=True)
    return np.asarray(np.ma.filled(means, np.nan)).squeeze(axis)
