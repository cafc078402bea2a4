"""The schema of a paper's `claims.yaml`, and the verdict on each claim. docs/claims.md has the rules."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal

import pandas as pd
import yaml
from pydantic import Field

from kinrepro.core.errors import NotComputable
from kinrepro.core.settings import SettingsGroup

Verdict = Literal["held", "did not hold", "inconclusive", "not testable here"]
IndexValue = str | int
# From a quantity's name to a table with `value`, and with `low` and `high` if it has sampling error.
QuantityGetter = Callable[[str], pd.DataFrame]

VERDICTS_WORST_FIRST: tuple[Verdict, ...] = ("did not hold", "inconclusive", "held")
PLANTED_SCOPE = "A check of the method: the simulator plants this, so it confirms nothing about the paper"
SIMULATED_SCOPE = "On simulated data: it shows what the method does there, not on real people"
DEFAULT_EXPRESSIONS = ("smile", "disgust")  # what a rule covers if `only` names no expression
MAX_LISTED_ROWS = 4


class Rule(SettingsGroup):
    """Every row of `quantity` that `only` selects must lie between `above` and `below`."""

    quantity: str
    name: str  # display name of the quantity
    only: dict[str, IndexValue | list[IndexValue]] = Field(default_factory=dict)  # by index level
    above: float = -math.inf
    below: float = math.inf
    claimed: float | None = None  # the smallest effect size that the paper reports

    def evaluate_interval(self, low: float, high: float) -> Verdict:
        """An interval that contains a bound is inconclusive, unless `high` is less than `claimed`."""
        if self.above < low and high < self.below:
            return "held"
        excludes_claimed = self.claimed is not None and high < self.claimed
        is_out_of_bounds = high <= self.above or low >= self.below
        return "did not hold" if is_out_of_bounds or excludes_claimed else "inconclusive"

    def __str__(self) -> str:
        bounds = {"above": self.above, "below": self.below}
        text = " and ".join(f"{name} {bound:g}" for name, bound in bounds.items() if math.isfinite(bound))
        return f"{self.name}: {text}" + (
            "" if self.claimed is None else f" (else it fails if it is surely under {self.claimed:g})"
        )


class Claim(SettingsGroup):
    claim: str
    where: str
    published: str
    rules: tuple[Rule, ...] = ()
    untestable: str = ""  # the reason that `rules` is empty
    headline: bool = False
    planted: bool = False  # the simulator determines the result, so simulated data only checks the method
    needs_real_faces: bool = False  # it describes the population, which the simulator does not model


def load_claims(rules_path: Path) -> list[Claim]:
    return [Claim(**fields) for fields in yaml.safe_load(rules_path.read_bytes())]


def evaluate_claim_rules(
    rules_path: Path, get_quantity: QuantityGetter, *, study_name: str, data_name: str, simulated: bool
) -> pd.DataFrame:
    """One study's rows of `claims.csv`. Each result of `get_quantity` is memoised."""
    get_quantity = cache(get_quantity)
    rows = []
    for claim in load_claims(rules_path):
        verdict, observed = evaluate_claim(claim, get_quantity, simulated)
        scope = (PLANTED_SCOPE if claim.planted else SIMULATED_SCOPE) if simulated else "On real data"
        rows.append(
            {
                "study": study_name,
                **claim.model_dump(include={"claim", "where", "published"}),
                "observed": observed,
                "verdict": verdict,
                "data": data_name,
                "scope": "" if verdict == "not testable here" else scope,
                "planted": claim.planted and simulated,
                "headline": claim.headline,
                "rule": "; ".join(dict.fromkeys(map(str, claim.rules))),
            }
        )
    return pd.DataFrame(rows)


def evaluate_claim(claim: Claim, get_quantity: QuantityGetter, simulated: bool) -> tuple[Verdict, str]:
    """The worst verdict over every row of every rule, and a description of the observed values."""
    try:
        if claim.untestable or (claim.needs_real_faces and simulated):
            raise NotComputable(claim.untestable or "it is about real people's faces")
        selections = [(rule, _select_rows(rule, get_quantity(rule.quantity))) for rule in claim.rules]
    except NotComputable as error:
        return "not testable here", f"Not tested, because {error}"
    verdicts = {
        rule.evaluate_interval(row.low, row.high) for rule, rows in selections for row in rows.itertuples()
    }
    observed = ". ".join(_describe_rows(rule, rows) for rule, rows in selections)
    return min(verdicts, key=VERDICTS_WORST_FIRST.index), observed


def _select_rows(rule: Rule, quantity: pd.DataFrame) -> pd.DataFrame:
    """The non-NaN rows that `rule.only` selects. Without sampling error, `low` and `high` equal `value`."""
    rows = quantity.dropna(subset="value")
    for level, values in rule.only.items():
        rows = rows[rows.index.isin(values if isinstance(values, list) else [values], level)]
    if rows.empty:
        raise NotComputable("this data has too few of the people, AUs or expressions that it is about")
    return rows if "low" in rows else rows.assign(low=rows["value"], high=rows["value"])


def _describe_rows(rule: Rule, rows: pd.DataFrame) -> str:
    """Each row's value and interval, followed by the index values that `rule` covers and `rows` lacks."""
    labels = rows.index.to_frame(index=False)
    decimal_count = 0 if rows["value"].dtype == int else 2
    expected_values = {level: values for level, values in rule.only.items() if isinstance(values, list)}
    if "expression" in labels and "expression" not in rule.only:
        expected_values["expression"] = list(DEFAULT_EXPRESSIONS)
    fixed_levels = set(rule.only) - {"expression", "method", *expected_values}  # `rule.name` states these
    displayed_levels = [level for level in rows.index.names if level and level not in fixed_levels]
    entries = []
    for index, row in enumerate(rows.itertuples()):
        interval = (
            f" [{row.low:z.{decimal_count}f}, {row.high:z.{decimal_count}f}]" if row.low < row.high else ""
        )
        names = [_format_index_value(level, labels[level][index]) for level in displayed_levels]
        entries.append((row.value, " ".join([*names, f"{row.value:z.{decimal_count}f}{interval}"])))
    if len(entries) <= MAX_LISTED_ROWS:
        text = ", ".join(description for _, description in entries)
    else:
        text = f"from {min(entries)[1]} to {max(entries)[1]}"
    missing_labels = [
        _format_index_value(level, value)
        for level, values in expected_values.items()
        for value in values
        if value not in set(labels[level])
    ]
    return f"{rule.name}: {text}" + (f" (not tested: {', '.join(missing_labels)})" if missing_labels else "")


def _format_index_value(level: str, value: object) -> str:
    return f"AU{value}" if level == "au" else str(value).replace("_", "-")
