import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from kinrepro.stats.anova import compute_mixed_anova, compute_one_way_anova, compute_paired_t_tests

# F, df1, df2 and p for `create_unbalanced_design`, by (task count, sums of squares), from afex 1.2.1:
# aov_ez("i", "y", d, between = "g", within = "t", type = ...)
AFEX_RESULTS = {
    (2, 3): [
        (4.427649879, 1, 9, 0.0646761006),
        (3.554380165, 1, 9, 0.09202348099),
        (1.279519657, 1, 9, 0.2872283806),
    ],
    (2, 2): [
        (3.483654628, 1, 9, 0.09483299216),
        (3.554380165, 1, 9, 0.09202348099),
        (1.279519657, 1, 9, 0.2872283806),
    ],
    (3, 3): [
        (10.38180206, 1.582082194, 14.23873975, 0.002648861304),
        (16.41490478, 1, 9, 0.002878302346),
        (1.898351139, 1.582082194, 14.23873975, 0.1892907857),
    ],
}


def create_unbalanced_design(task_count):
    subject_indices, task_indices = np.arange(11)[:, None], np.arange(task_count)
    scores = pd.DataFrame(
        (subject_indices * 7 + task_indices * 3) ** 2 % 11 / 4
        + 0.5 * task_indices
        + (subject_indices < 4) * task_indices * 0.8
    )
    return scores, pd.Series(["f"] * 4 + ["m"] * 7)


@pytest.mark.parametrize(("task_count", "sums_of_squares"), AFEX_RESULTS)
def test_mixed_anova_matches_afex_on_unbalanced_groups(task_count, sums_of_squares):
    table = compute_mixed_anova(*create_unbalanced_design(task_count), "task", "sex", sums_of_squares)
    assert table["effect"].tolist() == ["task", "sex", "task:sex"]
    np.testing.assert_allclose(
        table[["F", "df1", "df2", "p"]], AFEX_RESULTS[task_count, sums_of_squares], rtol=1e-8
    )


@pytest.mark.parametrize(
    ("name", "sums_of_squares", "expected"),
    [
        ("mixed_anova", 3, [4.02739, 5.05171, 2.72800]),
        ("mixed_anova_unbalanced", 2, [1.7071, 2.3026, 0.8877]),
        ("mixed_anova_unbalanced", 3, [1.539, 2.3026, 0.8877]),
    ],
)
def test_mixed_anova_matches_pingouin(real_data, name, sums_of_squares, expected):
    observations = pd.read_csv(real_data / f"statistics/{name}.csv")
    scores = observations.pivot(index="Subject", columns="Time", values="Scores")
    table = compute_mixed_anova(
        scores, observations.groupby("Subject")["Group"].first(), "time", "group", sums_of_squares
    )
    assert table["F"].tolist() == pytest.approx(expected, abs=5e-4)


def test_mixed_anova_without_groups_equals_paired_t_test():
    scores, _ = create_unbalanced_design(2)
    table = compute_mixed_anova(scores, None, "task", "sex")
    assert table["F"][0] == pytest.approx(stats.ttest_rel(scores[0], scores[1]).statistic ** 2)
    assert table["F"][1:].isna().all() and "groups by sex" in table["note"][1]


def test_mixed_anova_drops_subjects_with_missing_score_or_group():
    scores, sex = create_unbalanced_design(2)
    scores.loc[0, 1], sex[10] = np.nan, None
    expected = compute_mixed_anova(scores[1:10], sex, "task", "sex")
    pd.testing.assert_frame_equal(compute_mixed_anova(scores, sex, "task", "sex"), expected)
    assert expected["n"][0] == 9


def test_statistics_are_nan_with_a_note_for_constant_scores():
    scores = pd.DataFrame({"a": [0.1 + 0.2, 0.3, 0.3, 0.3], "b": 1.0})
    table = compute_mixed_anova(scores, pd.Series(list("ffmm")), "task", "sex")
    assert table["F"].isna().all() and table["note"].str.contains("do not vary").all()
    assert np.isnan(compute_one_way_anova(scores)["F"]) and compute_paired_t_tests(scores)["t"].isna().all()
    assert "too few" in compute_mixed_anova(scores[:0], None, "task", "sex")["note"][0]


def test_one_way_anova_and_paired_t_tests_match_scipy():
    scores, _ = create_unbalanced_design(3)
    scores.loc[0, 0] = np.nan
    expected = stats.f_oneway(scores[0].dropna(), scores[1])
    assert [compute_one_way_anova(scores[[0, 1]])[key] for key in "Fp"] == pytest.approx(list(expected))
    raw_p_values = sorted(
        stats.ttest_rel(scores[first_task], scores[second_task], nan_policy="omit").pvalue
        for first_task, second_task in [(0, 1), (0, 2), (1, 2)]
    )
    assert sorted(compute_paired_t_tests(scores)["p"]) == pytest.approx(
        np.maximum.accumulate(np.multiply(raw_p_values, [3, 2, 1]))
    )


@pytest.mark.parametrize("seed", range(3))
def test_paired_t_tests_apply_holm_correction_to_defined_p_values(seed):
    scores = pd.DataFrame(np.random.default_rng(seed).normal([0, 0.5, 1, 1], size=(12, 4)))
    pairs = itertools.combinations(scores, 2)
    raw_p_values = [
        stats.ttest_rel(scores[first_task], scores[second_task]).pvalue for first_task, second_task in pairs
    ]
    p_values = compute_paired_t_tests(scores.assign(missing=np.nan))["p"]
    assert p_values.dropna().tolist() == pytest.approx(multipletests(raw_p_values, method="holm")[1])
