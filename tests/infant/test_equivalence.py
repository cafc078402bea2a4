import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.weightstats import ttost_paired

from kinrepro.infant.equivalence import compute_equivalence_tests


def compute_equivalence_row(manual_scores, automatic_scores):
    wide_scores = (
        pd.DataFrame({"manual": manual_scores, "automatic": automatic_scores})
        .rename_axis("subject")
        .reset_index()
    )
    scores = wide_scores.melt("subject", var_name="method", value_name="expressiveness").assign(task="play")
    return compute_equivalence_tests(scores, ["play"], 0.2).iloc[0]


@given(st.integers(0, 99), st.floats(-0.4, 0.4))
def test_equivalence_p_matches_statsmodels_and_bias_interval(seed, bias):
    rng = np.random.default_rng(seed)
    manual_scores = rng.normal(2, 1, 18)
    automatic_scores = manual_scores + rng.normal(bias, 0.2, 18)
    row, margin = compute_equivalence_row(manual_scores, automatic_scores), 0.2 * manual_scores.std(ddof=1)
    assert row.p == pytest.approx(ttost_paired(automatic_scores, manual_scores, -margin, margin)[0])
    assert (row.p < 0.05) == (-margin < row.bias_low and row.bias_high < margin)
    assert row.upper_limit - row.bias == pytest.approx(
        1.96 * np.std(automatic_scores - manual_scores, ddof=1)
    )


def test_equivalence_at_zero_bias_requires_small_differences():
    assert compute_equivalence_row([1, 2, 3, 4], [2, 1, 4, 3]).p > 0.3
    assert compute_equivalence_row([1, 2, 3, 4], [1, 2, 3, 4]).p < 1e-9


def test_equivalence_returns_note_for_degenerate_scores():
    assert "too few" in compute_equivalence_row([1, 2, 3], [1, 2, np.nan]).note
    assert "do not vary" in compute_equivalence_row([1, 1, 1], [1, 2, 3]).note
