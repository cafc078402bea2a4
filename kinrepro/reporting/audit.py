"""Consistency checks of a paper's printed numbers, with interval arithmetic for their rounding."""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

ROUNDING_ERROR = 0.005  # the maximum, for a value printed with two decimals
EPSILON = 1e-9  # allowance for floating-point error
Bounds = tuple[float, float]


class Check(NamedTuple):
    """One row of the audit table."""

    location: str  # the section or table of the paper
    description: str
    printed: str
    recomputed: str
    consistent: bool
    note: str = ""  # reported only if the check is not consistent
    assumption: str = ""  # an interpretation that the paper does not confirm


def build_audit_table(study_name: str, checks: Iterable[Check]) -> pd.DataFrame:
    column_names = {"location": "where", "description": "what", "assumption": "assumes"}
    table = pd.DataFrame(checks).rename(columns=column_names).astype({"consistent": bool})
    table = table.assign(study=study_name, note=table["note"].where(~table["consistent"], ""))
    return table[["study", "where", "what", "printed", "recomputed", "consistent", "assumes", "note"]]


def check_equal(
    location: str, description: str, printed: object, recomputed: object, note: str = "", assumption: str = ""
) -> Check:
    """Check that `printed` and `recomputed` are equal as strings."""
    consistent = str(printed) == str(recomputed)
    return Check(location, description, str(printed), str(recomputed), consistent, note, assumption)


def check_bounds(
    location: str,
    description: str,
    printed: float,
    bounds: Bounds,
    note: str = "",
    assumption: str = "",
    rounding_error: float = ROUNDING_ERROR,
) -> Check:
    """Check that some value within `bounds` rounds to `printed`."""
    low, high = bounds
    consistent = low - rounding_error - EPSILON <= printed <= high + rounding_error + EPSILON
    recomputed = f"{low:.3f} to {high:.3f}"
    return Check(location, description, f"{printed:g}", recomputed, consistent, note, assumption)


def compute_bounds(formula: Callable[..., float], *rounded_arguments: float) -> Bounds:
    """The minimum and maximum of a monotonic `formula` over the values that round to its arguments."""
    intervals = [(value - ROUNDING_ERROR, value + ROUNDING_ERROR) for value in rounded_arguments]
    results = [formula(*arguments) for arguments in itertools.product(*intervals)]
    return min(results), max(results)


def format_aus(aus: Iterable[object]) -> str:
    return ", ".join(f"AU{au}" for au in sorted(aus, key=lambda au: int(str(au))))
