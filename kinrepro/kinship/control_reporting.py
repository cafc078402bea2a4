"""The figure and the sentences on accuracies and controls that more than one notebook uses."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kinrepro.reporting.colours import BLUE, GREEN, ORANGE, PALE
from kinrepro.reporting.style import apply_style, create_figure

CHANCE_PERCENT = 50
CHANCE_LINE: dict[str, Any] = {"color": "black", "ls": "--", "lw": 0.8, "label": "Chance"}
FEATURE_TITLES = {"static": "Static appearance", "dynamics": "Dynamics", "temporal": "Temporal appearance"}
# By (train, test): label, colour, marker and vertical offset.
CELL_STYLES = {
    ("real", "real"): ("Real → real", BLUE, "o", -0.25),
    ("real", "synth"): ("Real → synthesized", ORANGE, "s", 0),
    ("synth", "synth"): ("Synthesized → synthesized", GREEN, "D", 0.25),
}


def get_feature_titles(feature_sets: Iterable[str]) -> dict[str, str]:
    """A panel title for each distinct name, with `all` last. A plug-in's title omits its module."""
    titles = {name: FEATURE_TITLES.get(name, name.split(":")[-1]) for name in feature_sets if name != "all"}
    if len(titles) > 3:  # the panels are too narrow for two words
        titles = {name: title.replace(" ", "\n") for name, title in titles.items()}
    return titles | {"all": "All three" if len(titles) == 3 else "All together"}


@apply_style
def plot_controls(table: pd.DataFrame) -> Figure:
    """The `CELL_STYLES` cells of `build_control_table`, under each control that could be run."""
    table = table.dropna(subset="accuracy")
    controls, titles = table["control"].unique(), get_feature_titles(table["features"])
    figure = create_figure(1.2 + 0.48 * len(controls))
    panels = figure.subplots(1, len(titles), sharex=True, sharey=True)
    for axes, (features, title) in zip(panels, titles.items(), strict=True):
        for index in range(0, len(controls), 2):
            axes.axhspan(index - 0.5, index + 0.5, color=PALE, alpha=0.5, lw=0)
        for cell, (label, colour, marker, offset) in CELL_STYLES.items():
            rows = table[(table[["features", "train", "test"]] == [features, *cell]).all(axis=1)]
            rows, y = rows.set_index("control").reindex(controls), np.arange(len(controls)) + offset
            axes.plot(rows["accuracy"], y, marker, color=colour, ms=3.5, label=label)
            axes.hlines(y, rows["low"], rows["high"], color=colour, lw=1.2)
        axes.axvline(CHANCE_PERCENT, **CHANCE_LINE)
        axes.set_title(title)
    panels[0].xaxis.set_major_locator(MaxNLocator(24 // len(panels), steps=[1, 2, 2.5, 5, 10], integer=True))
    panels[0].set_yticks(range(len(controls)), controls)
    panels[0].set_ylim(len(controls) - 0.5, -0.5)
    figure.supxlabel("Accuracy (%, with 95% CI)", size=9)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def describe_accuracy(row: Any) -> str:
    """`row.accuracy`, and whether its interval from `row.low` to `row.high` excludes chance."""
    if row.low > CHANCE_PERCENT or row.high < CHANCE_PERCENT:
        return f"{row.accuracy:.1f}% ({'above' if row.low > CHANCE_PERCENT else 'below'} chance)"
    return f"{row.accuracy:.1f}% (not distinguishable from chance)"


def describe_change(value: float, low: float, high: float, unit: str) -> str:
    direction = "a rise" if low > 0 else "a fall" if high < 0 else "no detectable change"
    return f"{direction} ({value:+z.1f} {unit}; 95% CI {low:z.1f} to {high:z.1f})"


def describe_gain(gains: pd.DataFrame, control: str) -> str:
    """The gain with all features under `control`. `gains` is from `build_gain_table`."""
    if (control, "all") not in gains.index:
        return f"{control} was not run."
    row = gains.loc[control].loc["all"]
    change = describe_change(row.gain, row.low, row.high, "points")
    name = "no control" if control == "none" else control
    return f"With {name}, the added pairs brought {change} on real pairs."


def describe_error_difference(errors: pd.DataFrame) -> str:
    """`errors` summarizes `bootstrap_control_errors`, and is indexed by control."""
    row = errors.loc["difference"]
    change = describe_change(row.error, row.low, row.high, "grey levels")
    return f"Beside learning from strangers, the true pairs brought {change} in the error."
