import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.power import NormalIndPower

from kinrepro.stats.bootstrap import (
    bootstrap_means,
    compute_detectable_difference,
    compute_rank_correlation,
    summarize_resamples,
)


def test_bootstrap_means_resamples_families_and_matches_normal_interval_and_power():
    values = np.random.default_rng(0).normal(size=200)
    rows = pd.DataFrame({"family": np.repeat(range(200), 3), "kind": "a"})
    repeated_values = pd.Series(np.repeat(values, 3)).mask(rows.index % 3 == 0)
    resamples = bootstrap_means(rows, repeated_values, ["kind"], 4000, seed=0)
    expected = values.mean(), *stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert summarize_resamples(resamples).iloc[0].tolist() == pytest.approx(expected, abs=0.01)
    effect_size = NormalIndPower().solve_power(nobs1=200, alpha=0.05, power=0.8, ratio=0)
    assert compute_detectable_difference(resamples).item() == pytest.approx(
        effect_size * values.std(), rel=0.04
    )


def test_rank_correlation_matches_spearman_on_shared_rows():
    first_table, second_table = map(pd.DataFrame, np.random.default_rng(0).integers(6, size=(2, 9, 3)) * 1.0)
    second_table.iloc[0, 0] = second_table.iloc[2:, 2] = np.nan
    correlations = compute_rank_correlation(first_table, second_table)
    expected = [
        stats.spearmanr(first_table[column], second_table[column], nan_policy="omit")[0] for column in (0, 1)
    ]
    assert correlations[:2].tolist() == pytest.approx(expected)
    assert np.isnan(correlations[2])
