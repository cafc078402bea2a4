"""Cluster bootstrap over subjects or families, because the frames of one subject are not independent.

A *resampled table* has a row per statistic, its observed value in column 0, and a column per resample.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.core.seeds import create_rng

CONFIDENCE_LEVEL, POWER = 0.95, 0.8


def bootstrap_sums(values: NDArray[Any], resample_count: int, rng: np.random.Generator) -> NDArray[Any]:
    """Sum `values` (clusters, ...) over the clusters, as observed and in each resample with replacement.

    The result has shape (1 + `resample_count`, ...), with the observed sum first.
    """
    cluster_count = len(values)
    flat_values = values.reshape(cluster_count, -1).astype(float)
    sums = [flat_values.sum(axis=0)]
    for _ in range(resample_count):
        draw_counts = np.bincount(rng.integers(cluster_count, size=cluster_count), minlength=cluster_count)
        sums.append(draw_counts @ flat_values)
    return np.array(sums).reshape(-1, *values.shape[1:])


def bootstrap_ratios(sums: pd.DataFrame, resample_count: int, seed: int) -> pd.DataFrame:
    """The resampled table of sum(first column) / sum(second column), over the index level `family`."""
    columns = [sums[name].unstack("family", fill_value=0) for name in sums]
    family_sums = np.stack([column.T for column in columns], axis=1)
    resampled_sums = bootstrap_sums(family_sums, resample_count, create_rng(seed, "families"))
    numerators, denominators = np.moveaxis(resampled_sums, 1, 0)
    return pd.DataFrame((numerators / np.where(denominators, denominators, np.nan)).T, columns[0].index)


def bootstrap_means(
    rows: pd.DataFrame, values: pd.Series, by: list[str], resample_count: int, seed: int
) -> pd.DataFrame:
    """The resampled table, over `rows["family"]`, of the non-NaN `values`' mean for each group of `by`."""
    sums = values.astype(float).groupby([rows[name] for name in ("family", *by)]).agg(["sum", "count"])
    return bootstrap_ratios(sums, resample_count, seed)


def summarize_resamples(resampled: pd.DataFrame, name: str = "value") -> pd.DataFrame:
    """The observed values as column `name`, and the 95% percentile interval (`low`, `high`), NaNs omitted."""
    tail_probability = (1 - CONFIDENCE_LEVEL) / 2
    low, high = resampled.iloc[:, 1:].T.quantile([tail_probability, 1 - tail_probability]).to_numpy()
    return pd.DataFrame({name: resampled[0], "low": low, "high": high})


def compute_detectable_difference(resampled: pd.DataFrame) -> pd.Series:
    """The minimum detectable effect at 80% power: (z(0.975) + z(0.8)) times the bootstrap standard error."""
    normal = NormalDist()
    z_sum = normal.inv_cdf((1 + CONFIDENCE_LEVEL) / 2) + normal.inv_cdf(POWER)
    return z_sum * resampled.iloc[:, 1:].std(axis=1)


def compute_rank_correlation(first_table: pd.DataFrame, second_table: pd.DataFrame) -> pd.Series:
    """Spearman's correlation in each column, over the rows defined in both tables; NaN for under 3 rows."""
    defined_mask = first_table.notna() & second_table.notna()
    first_ranks = first_table.where(defined_mask).rank()
    second_ranks = second_table.where(defined_mask).rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        return first_ranks.corrwith(second_ranks).where(defined_mask.sum() > 2)
