"""Formatting result tables for display, and joining the published values to them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

COLUMN_LABELS = {
    "au": "AU",
    "n": "n",
    "accuracy": "Accuracy (%)",
    "f_score": "F-score",
    "f_score_defined": "F-score where defined",
    "tracked": "Tracked (%)",
    "pa": "PA (F1)",
    "na": "NA",
    "acc": "ACC",
    "cohen_kappa": "Cohen's kappa",
    "f1_normalized": "Normalised F1",
    "first_mean": "M (SD)",
    "second_mean": "M (SD)",
    **{name: name for name in ("t", "df", "df1", "df2", "p", "F")},
    "sd": "SD",
    "gain": "Gain (points)",
    "change": "Change (points)",
    "detectable": "Smallest detectable",
    "first": "Task",
    "second": "Task",
}
INTEGER_COLUMNS = {
    "n",
    "df",
    "df1",
    "df2",
    "au",
    "relations",
    "people",
    "families",
    "frames",
    "cohorts",
    "videos",
    "videos_defined",
    "subject_pairs",
    "video_pairs",
    "matched_frames",
    "parent_videos",
}
MISSING_CELL = "–"
ANNOTATION_SUFFIXES = ("_low", "_high", "_per_person", "_sd")


def join_published(table: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Left-join `published` to `table` on its index levels, with the column prefix `published_`.

    The column `published_accuracy` is named `published`.
    """
    key_columns = list(published.index.names)
    prefixed_table = published.add_prefix("published_").rename(columns={"published_accuracy": "published"})
    published_rows = prefixed_table.reset_index().astype(dict.fromkeys(key_columns, str))
    matched_rows = table[key_columns].astype(str).merge(published_rows, how="left", on=key_columns)
    return pd.concat([table.reset_index(drop=True), matched_rows.drop(columns=key_columns)], axis=1)


def format_table(table: pd.DataFrame, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Format `columns` as text, each with its interval or SD, and followed by its published column."""
    if "low" in table:  # an unprefixed interval belongs to the preceding column
        estimate_column = table.columns[table.columns.get_loc("low") - 1]
        table = table.rename(
            columns={
                "low": f"{estimate_column}_low",
                "high": f"{estimate_column}_high",
                "published": f"published_{estimate_column}",
            }
        )
    default_columns = [
        name for name in table if not name.endswith(ANNOTATION_SUFFIXES) and not name.startswith("published_")
    ]
    formatted_columns = []
    for name in columns or default_columns:
        if name != "note" or table[name].fillna("").ne("").any():
            formatted_columns.append(_format_column(table, name, name).rename(format_label(name)))
        if f"published_{name}" in table and table[f"published_{name}"].notna().any():
            formatted_columns.append(_format_column(table, f"published_{name}", name).rename("(paper)"))
    return pd.concat(formatted_columns, axis=1)


def format_label(column: str) -> str:
    name = column.removesuffix("_per_person")
    return COLUMN_LABELS.get(name, name[:1].upper() + name[1:].replace("_", " "))


def format_p_value(p: float) -> str:
    return "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"{p:.3f}"


def _format_column(table: pd.DataFrame, column: str, measure: str) -> pd.Series:
    """The cells of `column` in the number format of `measure`, with their interval or SD appended."""
    cells = pd.Series([_format_cell(measure, value) for value in table[column]], table.index, dtype=object)
    annotations = {
        " [{:z.2f},\N{NO-BREAK SPACE}{:z.2f}]": [f"{column}_low", f"{column}_high"],
        " ({:.2f})": [column.removesuffix("mean") + "sd"],
    }
    for template, source_columns in annotations.items():
        if set(source_columns) <= set(table):
            for index, values in table[source_columns].dropna().iterrows():
                cells[index] += template.format(*values)
    return cells


def _format_cell(measure: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "" if measure == "note" else MISSING_CELL
    if measure == "p":
        return format_p_value(value)
    if isinstance(value, int) or (measure in INTEGER_COLUMNS and round(value, 6) % 1 == 0):
        return f"{value:,.0f}"
    return f"{value:z.2f}"
