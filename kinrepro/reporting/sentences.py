"""Sentences that state a statistical result, for more than one notebook."""

from typing import Any

import pandas as pd

from kinrepro.reporting.tables import format_label, format_p_value
from kinrepro.stats.anova import ALPHA


def describe_p_value(p: float) -> str:
    return f"p {format_p_value(p)}" if p < 0.001 else f"p = {format_p_value(p)}"


def describe_t_test(row: Any, variable_name: str) -> str:
    """Describe a row of `compute_paired_t_tests`. `variable_name` names the dependent variable."""
    if row.note:
        return (
            f"{variable_name}: the test of {row.first} against {row.second} "
            f"cannot be computed, because {row.note}."
        )
    means = f"{row.first_mean:.2f} against {row.second_mean:.2f}"
    result = f"{means}; t({row.df:g}) = {row.t:.2f}, {describe_p_value(row.p)}"
    if row.p >= ALPHA:
        return f"{variable_name}: no difference between {row.first} and {row.second} was detected ({result})."
    return (
        f"{variable_name}: {row.first} was {'lower' if row.t < 0 else 'higher'} than {row.second} ({result})."
    )


def describe_f_test(row: Any, qualifier: str = "") -> str:
    """Describe a row of an ANOVA table. `qualifier` follows the effect's name."""
    effect = f"{row.effect.replace(':', ' × ')} effect {qualifier}".strip()
    if row.note:
        return f"The {effect} cannot be computed, because {row.note}."
    result = f"F({round(row.df1, 2):g}, {round(row.df2, 2):g}) = {row.F:.2f}, {describe_p_value(row.p)}"
    return f"{'A' if row.p < ALPHA else 'No'} {effect} was detected ({result})."


def describe_agreement(table: pd.DataFrame, measure: str, name: str = "") -> str:
    """The mean of column `measure` in an agreement table, its interval, and its lowest and highest AU."""
    name, table_by_au = name or format_label(measure), table.set_index("au")
    mean_row, au_values = table_by_au.loc["mean"], table_by_au[measure].drop("mean").dropna()
    if au_values.empty:
        return f"{name} is undefined for every AU."
    low, high = mean_row[f"{measure}_low"], mean_row[f"{measure}_high"]
    interval = "" if pd.isna(low) else f" (95% CI {low:.2f} to {high:.2f})"
    text = f"{name} averaged {mean_row[measure]:.2f}{interval}"
    if len(au_values) == 1:
        return f"{text}."
    return (
        f"{text}, from {au_values.min():.2f} (AU{au_values.idxmin()}) "
        f"to {au_values.max():.2f} (AU{au_values.idxmax()})."
    )


def describe_findings(anovas: pd.DataFrame) -> str:
    """Whether manual and automatic coding agree on the significance of each effect that both can test."""
    p_values = anovas.pivot(index="effect", columns="method", values="p")
    is_significant = p_values.reindex(columns=["manual", "automatic"]).dropna() < ALPHA
    effects = is_significant.index
    if effects.empty:
        return "No effect can be tested by both methods, so their findings cannot be compared."
    differing_effects = effects[is_significant["manual"] != is_significant["automatic"]]
    if len(differing_effects):
        return f"Manual and automatic coding lead to different decisions on: {', '.join(differing_effects)}."
    return f"Manual and automatic coding lead to the same decision on all {len(effects)} testable effects."
