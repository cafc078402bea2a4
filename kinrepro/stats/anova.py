"""The significance tests of Hammal et al. (2017), sections 3.1 and 3.4.

`scores` has a row per subject and a column per condition. A test that cannot be computed has NaN statistics,
and the reason in `note`.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from scipy.linalg import helmert

from kinrepro.core.errors import NotComputable

ALPHA = 0.05
Row = dict[str, Any]
NO_VARIANCE_NOTE = "the values do not vary between subjects"
TOO_FEW_SUBJECTS_NOTE = "too few people have a score"
T_TEST_COLUMNS = [
    *("first", "first_mean", "first_sd", "second", "second_mean", "second_sd"),
    *("difference", "difference_low", "difference_high", "t", "df", "p", "note"),
]


def compute_mixed_anova(
    scores: pd.DataFrame, groups: pd.Series | None, within: str, between: str, sums_of_squares: int = 3
) -> pd.DataFrame:
    """Mixed ANOVA with the factors named `within` (columns) and `between` (`groups`), as in section 3.4.

    F = MS_effect / MS_error, with `sums_of_squares` of type 2 or 3, and Greenhouse-Geisser degrees of freedom
    for more than two conditions. Subjects with a missing score or group are dropped. With fewer than two
    groups, only `within` is tested. statsmodels' `AnovaRM` has no between-subjects factor.
    """
    scores = scores.dropna()
    groups = (pd.Series(index=scores.index) if groups is None else groups.reindex(scores.index)).dropna()
    has_groups = groups.nunique() > 1
    if has_groups:
        scores = scores.loc[groups.index]
    group_indices = pd.factorize(groups)[0] if has_groups else np.zeros(len(scores), int)
    values, condition_count = scores.to_numpy(float), scores.shape[1]

    interaction = f"{within}:{between}"
    rows = dict.fromkeys((within, between, interaction), _create_empty_f_test(TOO_FEW_SUBJECTS_NOTE))
    if len(values) > len(set(group_indices)) and condition_count:
        subject_means = values.mean(axis=1, keepdims=True)
        _, rows[between] = _compute_f_tests(subject_means, group_indices, sums_of_squares)
        if condition_count > 1:
            contrasts = values @ helmert(condition_count).T
            rows[within], rows[interaction] = _compute_f_tests(contrasts, group_indices, sums_of_squares)
    for effect in rows:
        if not has_groups and effect != within:
            rows[effect] = _create_empty_f_test(f"there are fewer than two groups by {between}")
        if condition_count < 2 and effect != between:
            rows[effect] = _create_empty_f_test(f"there are fewer than two levels of {within}")
    table = pd.DataFrame([{"effect": effect, **row, "n": len(values)} for effect, row in rows.items()])
    return table[["effect", "F", "df1", "df2", "p", "n", "note"]]


def compute_one_way_anova(scores: pd.DataFrame) -> Row:
    """F = MS_between / MS_within, with the columns as independent groups (section 3.4)."""
    groups = {name: values.dropna().to_numpy(float) for name, values in scores.items() if values.count()}
    df1, df2 = len(groups) - 1, sum(map(len, groups.values())) - len(groups)
    if df1 < 1 or df2 < 1:
        return _create_empty_f_test(TOO_FEW_SUBJECTS_NOTE)
    for name, values in groups.items():
        if _is_rounding_error(values - values.mean()):
            return _create_empty_f_test(f"the {name} values do not vary between subjects")
    f_value, p_value = stats.f_oneway(*groups.values())
    return {"F": f_value, "df1": float(df1), "df2": float(df2), "p": p_value, "note": ""}


def compute_paired_t_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """t = mean(d) / (sd(d) / sqrt(n)) with d = first - second, for each column pair (section 3.1, Table 4).

    With several pairs, `p` has Holm's correction.
    """
    if scores.shape[1] < 2:
        raise NotComputable("there are fewer than two tasks to compare")
    column_pairs = itertools.combinations(scores.columns, 2)
    rows = [_compute_paired_t_test(scores[list(pair)].dropna()) for pair in column_pairs]
    table = pd.DataFrame(rows, columns=T_TEST_COLUMNS).astype({"p": float})
    p_values = table["p"].dropna()
    if len(p_values) > 1:
        from statsmodels.stats.multitest import multipletests  # slow to import, and unused for two tasks

        table.loc[p_values.index, "p"] = multipletests(p_values, method="holm")[1]
    return table


def _compute_paired_t_test(scores: pd.DataFrame) -> Row:
    row: Row = {}
    for prefix, (name, values) in zip(("first", "second"), scores.items(), strict=True):
        row |= {prefix: name, f"{prefix}_mean": values.mean(), f"{prefix}_sd": values.std()}
    first_scores, second_scores = scores.to_numpy(float).T
    if len(scores) < 2:
        return row | {"note": TOO_FEW_SUBJECTS_NOTE}
    row["difference"] = np.mean(first_scores - second_scores)
    if _is_rounding_error(first_scores - second_scores - row["difference"]):
        return row | {"note": "the difference is the same for all subjects"}
    result = stats.ttest_rel(first_scores, second_scores)
    low, high = result.confidence_interval()
    return row | {
        "difference_low": low,
        "difference_high": high,
        "t": result.statistic,
        "df": result.df,
        "p": result.pvalue,
        "note": "",
    }


def _compute_f_tests(
    values: NDArray[np.float64], group_indices: NDArray[np.int64], sums_of_squares: int
) -> tuple[Row, Row]:
    """F-tests of the intercept and of the group effect, pooled over the orthonormal columns of `values`."""
    group_sizes = np.bincount(group_indices)
    group_means = np.array([values[group_indices == index].mean(axis=0) for index in range(len(group_sizes))])
    residuals = values - group_means[group_indices]
    if _is_rounding_error(residuals):
        return _create_empty_f_test(NO_VARIANCE_NOTE), _create_empty_f_test(NO_VARIANCE_NOTE)
    # Type III weights the groups equally, and type II by their sizes.
    if sums_of_squares == 3:
        intercept_squares = np.sum(group_means.sum(axis=0) ** 2) / np.sum(1 / group_sizes)
    else:
        intercept_squares = len(values) * np.sum(values.mean(axis=0) ** 2)
    group_squares = np.sum(group_sizes @ (group_means - values.mean(axis=0)) ** 2)
    scatter_matrix, error_df = residuals.T @ residuals, len(values) - len(group_sizes)
    # Greenhouse-Geisser epsilon times column count.
    df_scale = np.trace(scatter_matrix) ** 2 / np.sum(scatter_matrix**2)

    def compute_f_test(effect_squares: float, effect_df: int) -> Row:
        if not effect_df:
            return _create_empty_f_test(TOO_FEW_SUBJECTS_NOTE)
        f_value = effect_squares / effect_df / (np.trace(scatter_matrix) / error_df)
        df1, df2 = effect_df * df_scale, error_df * df_scale
        return {"F": f_value, "df1": df1, "df2": df2, "p": stats.f.sf(f_value, df1, df2), "note": ""}

    return compute_f_test(intercept_squares, 1), compute_f_test(group_squares, len(group_sizes) - 1)


def _is_rounding_error(residuals: NDArray[np.float64]) -> bool:
    """Whether `residuals` are all below 1e-10 in magnitude, which would give a spurious statistic."""
    return bool(np.abs(residuals).max() < 1e-10)


def _create_empty_f_test(note: str) -> Row:
    return dict.fromkeys(("F", "df1", "df2", "p"), np.nan) | {"note": note}
