"""Consistency of the counts, agreement measures and test statistics printed in Hammal et al. (2017)."""

import math
from collections.abc import Iterator
from functools import partial

from scipy import stats

from kinrepro.infant import published
from kinrepro.reporting.audit import (
    EPSILON,
    ROUNDING_ERROR,
    Check,
    check_bounds,
    check_equal,
    compute_bounds,
    format_aus,
)

AGREEMENT_TABLES = {"Table 1": published.table1, "Table 2": published.table2}


def check_counts() -> Iterator[Check]:
    infant_count, split_sizes = published.infant_count, published.split_sizes
    case_count, control_count = published.double_coded_group_sizes
    for location, description, printed, recomputed in (
        (
            "Section 2.1",
            "Infants, summed over ethnic groups",
            infant_count,
            sum(published.ethnic_group_sizes),
        ),
        (
            "Section 2.3",
            "Coded seconds of the negative task",
            published.task_seconds,
            published.negative_segment_count * published.negative_segment_seconds,
        ),
        ("Section 2.4.2", "Layers", published.layer_count, sum(published.layer_counts_by_type)),
        ("Section 3.2", "Double-coded infants", published.double_coded_count, case_count + control_count),
    ):
        yield check_equal(location, description, printed, recomputed)
    for group, count, maximum in (
        ("cases", case_count, published.case_count),
        ("controls", control_count, infant_count - published.case_count),
    ):
        yield Check(
            "Section 3.2", f"Double-coded {group}", f"{count}", f"at most {maximum}", count <= maximum
        )
    yield check_equal(
        "Section 3.3", "Infants, summed over the split", infant_count, sum(split_sizes.values())
    )
    for split_name, printed in published.split_percentages.items():
        percentage = 100 * split_sizes[split_name] / infant_count
        description, consistent = f"Percent of infants in {split_name}", round(percentage, -1) == printed
        yield Check("Section 3.3", description, f"about {printed}", f"{percentage:.1f}", consistent)
    frame_count = infant_count * 2 * published.task_seconds * published.fps
    yield Check(
        "Abstract",
        f"Coded frames, at {published.fps} a second",
        f"over {published.frame_count:,}",
        f"{frame_count:,}, of which half is {frame_count // 2:,}",
        frame_count > published.frame_count,
    )
    yield check_equal(
        "Table 3",
        "Infants: the entire data set in the text, and the training and test sets in the title",
        infant_count,
        split_sizes["train"] + split_sizes["test"],
        f"Either way it includes the {split_sizes['train']} training infants, "
        "and so does the validity analysis.",
    )


def check_averages_and_ranges() -> Iterator[Check]:
    for location, table in AGREEMENT_TABLES.items():
        for measure, column in table.dropna(axis=1).items():
            mean = column.drop("mean").mean()
            bounds = mean - ROUNDING_ERROR, mean + ROUNDING_ERROR
            yield check_bounds(location, f"Average {measure}", column["mean"], bounds)
    kappas = {location: table["kappa"].drop("mean") for location, table in AGREEMENT_TABLES.items()}
    note = f"Table 3's range is {published.table3['kappa'].min()} to {published.table3['kappa'].max()}."
    for location, (low, high) in published.kappa_ranges.items():
        printed = f"{low:.2f} to {high:.2f}"
        recomputed = f"{kappas[location].min():.2f} to {kappas[location].max():.2f}"
        yield check_equal("Abstract", f"Range of kappa in {location}", printed, recomputed, note)
    yield check_equal(
        "Section 3.3",
        "The AU on which coders and network differ most",
        format_aus([published.least_similar_au]),
        format_aus([(kappas["Table 1"] - kappas["Table 2"]).abs().idxmax()]),
    )
    for measure in ("base_rate", "pa"):
        values = published.table2[measure].drop("mean").astype(float)
        lowest_aus = values.nsmallest(len(published.rare_aus)).index
        description = f"The lowest AUs by {measure.replace('_', ' ')}"
        yield check_equal("Section 3.3", description, format_aus(published.rare_aus), format_aus(lowest_aus))


def check_identities() -> Iterator[Check]:
    """The algebraic relations between ACC, kappa, PA, NA and the base rate."""
    assumption = "Frames were pooled, and not averaged over videos or pairs of coders."
    for location, table in AGREEMENT_TABLES.items():
        for au, row in table.iterrows():
            label = "Average" if au == "mean" else f"AU{au}"
            bounds = compute_bounds(lambda kappa: (kappa + 1) / 2, row.kappa)
            yield check_bounds(location, f"{label}: ACC, as (kappa + 1) / 2", row.acc, bounds)
            if au != "mean":
                description = f"{label}: kappa, from PA and NA"
                bounds = compute_bounds(derive_kappa, row.pa, row.na)
                yield check_bounds(location, description, row.kappa, bounds, assumption=assumption)
    for au, row in published.table2.drop("mean").iterrows():
        low, _ = compute_bounds(partial(derive_base_rate, 0), row.pa, row.kappa)
        _, high = compute_bounds(partial(derive_base_rate, 1), row.pa, row.kappa)
        yield check_bounds(
            "Table 2",
            f"AU{au}: base rate, from PA and kappa",
            row.base_rate,
            (low, high),
            "These base rates cannot be those of the pooled test frames.",
            rounding_error=ROUNDING_ERROR / 10,  # base rates have three decimals
        )
    base_rate_sum, manual_row = published.table2["base_rate"].dropna().sum(), published.table4.loc["manual"]
    yield Check(
        "Tables 2 and 4",
        "AUs in a frame: Table 4's two manual means, and the sum of Table 2's base rates",
        f"{manual_row.first_mean} and {manual_row.second_mean}",
        f"{base_rate_sum:.2f}",
        manual_row.first_mean - 2 * ROUNDING_ERROR
        <= base_rate_sum
        <= manual_row.second_mean + 2 * ROUNDING_ERROR,
        assumption="Both cover the same frames, and weigh them alike.",
    )


def check_p_values() -> Iterator[Check]:
    subject_counts = published.table4["df"] + 1
    [tracking_row] = published.tracking.itertuples()
    yield _check_p_value(
        "Section 3.1", "Tracking", "t", abs(tracking_row.t), tracking_row.df, published.tracking_p
    )
    for task, f_value in published.method_anova["F"].items():
        description, error_df = f"Method in the {task} task", subject_counts.sum() - 2
        yield _check_p_value("Section 3.4", description, "F", f_value, error_df, published.method_p[task])
    for (method, effect), f_value in published.anova["F"].items():
        description, printed = f"{effect.capitalize()} by {method} coding", published.anova_p[method, effect]
        yield _check_p_value("Section 3.4", description, "F", f_value, subject_counts[method] - 2, printed)
    for row in published.table4.itertuples():
        description = f"Task by {row.Index} coding"
        yield _check_p_value("Table 4", description, "t", abs(row.t), row.df, published.table4_p)


def _check_p_value(
    location: str, description: str, statistic: str, value: float, error_df: int, printed: str
) -> Check:
    """Check a `printed` bound such as "< 0.01" against the p-value of a "t" or "F" `statistic`."""
    p_value = stats.f.sf(value**2 if statistic == "t" else value, 1, error_df)
    label = f"t({error_df})" if statistic == "t" else f"F(1, {error_df})"
    operator, bound = printed.split()
    consistent = p_value > float(bound) if operator == ">" else p_value <= float(bound)
    description = f"{description}: p of {label} = {value}"
    return Check(location, description, f"p {printed}", f"p = {p_value:.2g}", consistent)


def check_test_statistics() -> Iterator[Check]:
    """The degrees of freedom and F values that Table 4 implies."""
    table4, subject_counts = published.table4, published.table4["df"] + 1
    expected_df = published.infant_count - 1
    description = "Degrees of freedom, as infants less one"
    yield check_equal("Section 3.1", description, published.tracking["df"].item(), expected_df)
    for task, prefix in zip(published.method_anova.index, ("first", "second"), strict=True):
        means, sds = table4[f"{prefix}_mean"], table4[f"{prefix}_sd"]
        bounds = compute_bounds(partial(derive_method_f, *subject_counts), *means, *sds)
        description = f"Method in the {task} task: F, from Table 4 as independent groups"
        yield check_bounds("Section 3.4", description, published.method_anova["F"][task], bounds)
    for method, row in table4.iterrows():
        description = f"Degrees of freedom by {method} coding, as infants less one"
        assumption = "Every infant has a score in both tasks. The text mentions none who lacks one."
        yield check_equal("Table 4", description, int(row.df), expected_df, assumption=assumption)

        difference_sd = (row.first_mean - row.second_mean) * math.sqrt(subject_counts[method]) / row.t
        covariance = (row.first_sd**2 + row.second_sd**2 - difference_sd**2) / 2
        correlation = covariance / (row.first_sd * row.second_sd)
        description = f"t by {method} coding: the correlation between tasks that it needs"
        consistent = abs(correlation) <= 1 + EPSILON
        yield Check("Table 4", description, f"t = {row.t:.2f}", f"r = {correlation:.2f}", consistent)

        f_values, derive_f = published.anova["F"][method], partial(derive_task_f, subject_counts[method])
        low, _ = compute_bounds(partial(derive_f, -1), abs(row.t), f_values["task:sex"])
        _, high = compute_bounds(partial(derive_f, 1), abs(row.t), f_values["task:sex"])
        description = f"Task by {method} coding: F, from Table 4's t"
        note = "The range covers sums of squares of types I to III."
        yield check_bounds("Section 3.4", description, f_values["task"], (low, high), note)


def derive_kappa(pa: float, na: float) -> float:
    """Free-margin kappa of pooled frames, from TP / (FP + FN) = PA / (2 - 2 PA), and likewise for TN."""
    return 1 - 2 / (1 + pa / (2 - 2 * pa) + na / (2 - 2 * na))


def derive_base_rate(false_negative_fraction: float, pa: float, kappa: float) -> float:
    """The base rate of pooled frames, where `false_negative_fraction` is FN / (FP + FN)."""
    return (1 - kappa) / 2 * (pa / (2 - 2 * pa) + false_negative_fraction)


def derive_method_f(count1: int, count2: int, mean1: float, mean2: float, sd1: float, sd2: float) -> float:
    """The one-way F of two independent groups, which is the square of their t."""
    return float(stats.ttest_ind_from_stats(mean1, sd1, count1, mean2, sd2, count2).statistic ** 2)


def derive_task_f(subject_count: int, sign: int, paired_t: float, interaction_f: float) -> float:
    """The type III F for task. `sign` (1 or -1) selects the sex that changes more, which is not printed."""
    girl_fraction = published.girl_count / published.infant_count
    adjusted_t = paired_t * math.sqrt((subject_count - 2 + interaction_f) / (subject_count - 1))
    task_term = 2 * math.sqrt(girl_fraction * (1 - girl_fraction)) * adjusted_t
    imbalance_term = sign * abs(1 - 2 * girl_fraction) * math.sqrt(interaction_f)
    return (task_term + imbalance_term) ** 2
