"""The accuracies of Tables 2-5 and their differences, from each family's correct decisions."""

import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.kinship.cross_validation import TRAINING_SETS
from kinrepro.kinship.dataset import EXPRESSIONS
from kinrepro.stats.bootstrap import bootstrap_ratios, compute_detectable_difference, summarize_resamples

CELLS = pd.MultiIndex.from_product(
    [EXPRESSIONS, list(TRAINING_SETS), ["real", "synth"]], names=["expression", "train", "test"]
)


def bootstrap_accuracies(results: pd.DataFrame, resample_count: int, seed: int) -> pd.DataFrame:
    """Percent correct, as the unweighted mean over relations, in each resample of the families.

    `results` is from `verify_kinship`. Its other columns index the rows, which share their resamples, so
    the difference of two rows is paired.
    """
    levels = [name for name in results if name not in {"family", "relation", "correct", "trials"}]
    sums = results.groupby(["family", *levels, "relation"])[["correct", "trials"]].sum()
    return 100 * bootstrap_ratios(sums, resample_count, seed).groupby(levels).mean()


def build_accuracy_table(
    results: pd.DataFrame, features: str, resample_count: int, seed: int
) -> pd.DataFrame:
    """Table 2, 3, 4 or 5, for `features` static, dynamics, temporal or all, with 95% intervals."""
    rows = results[results["features"] == features].drop(columns="features")
    if rows.empty:
        raise NotComputable(f"kinship.features does not include {features}")
    table = summarize_resamples(bootstrap_accuracies(rows, resample_count, seed), "accuracy")
    table = (
        table.assign(relations=rows.groupby(CELLS.names)["relation"].nunique()).reindex(CELLS).reset_index()
    )
    notes = "no relation has " + table["expression"] + " videos of enough families"
    return table.assign(note=notes.where(table["accuracy"].isna(), ""))


def subtract_cells(
    accuracies: pd.DataFrame, first_cell: tuple[str, str], second_cell: tuple[str, str]
) -> pd.DataFrame:
    """`accuracies` at the (train, test) `first_cell` minus `second_cell`, by the other index levels."""
    minuend, subtrahend = (accuracies.xs(cell, level=["train", "test"]) for cell in (first_cell, second_cell))
    return (minuend - subtrahend).dropna(subset=0)


def compute_gains(accuracies: pd.DataFrame) -> pd.DataFrame:
    """Accuracy on real test pairs with train=real+synth minus train=real, in percentage points."""
    return subtract_cells(accuracies, ("real+synth", "real"), ("real", "real"))


def build_gain_table(accuracies: pd.DataFrame) -> pd.DataFrame:
    """Each gain with its confidence interval, and the minimum detectable gain at this sample size."""
    gains = compute_gains(accuracies)
    return summarize_resamples(gains, "gain").assign(detectable=compute_detectable_difference(gains))
