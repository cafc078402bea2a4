"""Measuring and applying the tolerances between runs that differ only in floating-point rounding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

FALSE_ALARM_RATE = 1e-4  # per cell
MIN_RANGE_MULTIPLE = 1.5
MIN_RELATIVE_TOLERANCE = 0.02
DERIVED_TEXT_COLUMNS = {"note", "observed", "verdict", "scope"}  # generated from cells that are compared


@dataclass(frozen=True)
class Tolerances:
    """`measured` is a result of `measure_tolerances`. With None, cells must be equal to five digits."""

    measured: pd.DataFrame | None = None

    def match_cells(
        self, table_name: str, column: str, actual: NDArray[Any], expected: NDArray[Any]
    ) -> NDArray[np.bool_]:
        """Whether each of the `actual` values of one column is within its tolerance of `expected`."""
        if self.measured is not None and column in DERIVED_TEXT_COLUMNS:
            return np.ones(len(actual), bool)
        if not all(values.dtype.kind in "if" for values in (actual, expected)):
            return (actual == expected) | (pd.isna(actual) & pd.isna(expected))
        if self.measured is None or column.startswith("published"):
            return np.isclose(actual, expected, rtol=1e-5, atol=1e-9, equal_nan=True)
        rows = self.measured[self.measured["column"] == column]
        # An unmeasured table, such as KinFaceW's, takes the widest tolerance of any column of that name.
        rows = rows[rows["table"] == table_name] if table_name in set(self.measured["table"]) else rows
        tolerance = np.maximum(max(rows["tolerance"], default=0), MIN_RELATIVE_TOLERANCE * np.abs(expected))
        match_mask = np.isclose(actual, expected, rtol=0, atol=np.nan_to_num(tolerance), equal_nan=True)
        nan_mismatch_mask = np.isnan(actual) != np.isnan(expected)
        return (
            match_mask | nan_mismatch_mask
            if rows["nullable"].any() and nan_mismatch_mask.mean() <= 0.5
            else match_mask
        )


EXACT = Tolerances()


def measure_tolerances(tables: Mapping[str, Sequence[pd.DataFrame]]) -> pd.DataFrame:
    """A row for each numeric column of `tables`, which maps a table's name to its copy from each run."""
    rows = []
    for name, run_tables in tables.items():
        numeric_columns = (
            run_tables[0].select_dtypes("number").columns.difference(DERIVED_TEXT_COLUMNS, sort=False)
        )
        values_by_column = {
            column: pd.concat([run_table[column] for run_table in run_tables], axis=1, ignore_index=True)
            for column in numeric_columns
        }
        margin = max(map(compute_held_out_margin, values_by_column.values()), default=1)
        for column, values in values_by_column.items():
            tolerance = margin * compute_tolerance(values)
            is_nullable = tolerance > 0 and values.isna().any(axis=None)
            rows.append((name, column, len(run_tables), tolerance, is_nullable))
    return pd.DataFrame(rows, columns=["table", "column", "runs", "tolerance", "nullable"])


def compute_tolerance(values: pd.DataFrame) -> float:
    """The half-width of the prediction interval for the difference between two runs, in one column.

    `values` has shape (cells, runs). The variance is pooled over the cells that vary, and Student's t widens
    the interval where they are few. Tails are heavier than normal, so the observed range is a lower bound.
    """
    ranges = values.max(axis=1) - values.min(axis=1)
    varying_cells = values[ranges > 0]
    if varying_cells.empty:
        return 0.0
    degrees_of_freedom = varying_cells.count(axis=1) - 1
    variance = np.average(varying_cells.var(axis=1), weights=degrees_of_freedom)
    half_width = stats.t.isf(FALSE_ALARM_RATE / 2, degrees_of_freedom.sum()) * np.sqrt(2 * variance)
    return float(max(half_width, MIN_RANGE_MULTIPLE * ranges.max()))


def compute_held_out_margin(values: pd.DataFrame) -> float:
    """The factor, at least 1, by which a run exceeds the tolerance that the other runs of `values` give.

    Cells that depend on one network are correlated, so pooling them overstates the degrees of freedom.
    """
    margins = [1.0]
    for run_index in values:
        other_runs = values.drop(columns=run_index)
        if tolerance := compute_tolerance(other_runs):
            cell_tolerances = (MIN_RELATIVE_TOLERANCE * other_runs.abs()).clip(lower=tolerance)
            margins.append((other_runs.sub(values[run_index], axis=0).abs() / cell_tolerances).max(axis=None))
    return float(np.nanmax(margins))
