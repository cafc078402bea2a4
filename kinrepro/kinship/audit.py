"""Consistency of Table 1's totals and of the text's claims on Tables 2-6 in Önal Ertuğrul et al. (2018)."""

from collections.abc import Iterator

import pandas as pd

from kinrepro.kinship import published
from kinrepro.reporting.audit import EPSILON, Check, check_equal, format_aus

MAX_VIDEOS_PER_SUBJECT = 2  # of one expression (section 4)
Cell = tuple[str, str]  # the training set and the test set


def check_totals() -> Iterator[Check]:
    for expression, rows in published.table1.groupby("expression", sort=False):
        counts = rows.droplevel("expression")
        for name, column in counts.items():
            description = f"Total of {expression} {name.replace('_', ' ')}"
            yield check_equal("Table 1", description, column["all"], column.drop("all").sum())
        description = f"Pairs of {expression} videos, against Table 1's total"
        printed = published.video_pair_counts[expression]
        yield check_equal("Section 4", description, printed, counts["video_pairs"]["all"])
        for relation, row in counts.drop("all").iterrows():
            yield _check_video_counts(f"{relation.capitalize()} {expression}", row)
    frame_counts = published.table1["matched_frames"].xs("all", level="relation")
    description = "The expression with fewer matched frames"
    yield check_equal("Sections 5.3 and 5.5", description, "disgust", frame_counts.idxmin())


def _check_video_counts(label: str, row: pd.Series) -> Check:
    """At the maximum `video_pairs`, every parent has two videos, so `parent_videos` must be even."""
    max_pairs = MAX_VIDEOS_PER_SUBJECT**2 * row.subject_pairs
    max_videos = MAX_VIDEOS_PER_SUBJECT * row.subject_pairs
    consistent = row.video_pairs <= max_pairs and row.parent_videos <= max_videos
    constraint = f"at most {max_pairs} and {max_videos}"
    if row.video_pairs == max_pairs:
        consistent = consistent and row.parent_videos % 2 == 0
        constraint = f"{max_pairs} needs an even number of parent videos"
    return Check(
        "Table 1",
        f"{label}: video pairs and parent videos, with one or two videos a person",
        f"{row.video_pairs} and {row.parent_videos}",
        constraint,
        consistent,
        f"If one pair had a single video each, there would be {max_pairs - 3} video pairs.",
    )


def check_quoted_accuracies() -> Iterator[Check]:
    for section, table_number, expression, cell, printed in published.quoted_accuracies:
        description = f"{expression.capitalize()} {_format_cell(cell)}, in Table {table_number}"
        accuracy = _get_accuracy(table_number, expression, cell)
        yield check_equal(f"Section {section}", description, printed, accuracy)
    for (
        section,
        table_number,
        expression,
        first_cell,
        second_cell,
        quoted_difference,
    ) in published.quoted_differences:
        first_accuracy, second_accuracy = (
            _get_accuracy(table_number, expression, cell) for cell in (first_cell, second_cell)
        )
        cell_labels = f"{_format_cell(first_cell)} less {_format_cell(second_cell)}"
        description = f"{expression.capitalize()} {cell_labels}, in Table {table_number}"
        if quoted_difference is None:
            yield Check(
                f"Section {section}",
                description,
                "positive",
                f"{first_accuracy} against {second_accuracy}",
                first_accuracy > second_accuracy,
            )
        else:  # the paper truncates some differences to one decimal, and rounds others
            consistent = -0.05 - EPSILON <= first_accuracy - second_accuracy - quoted_difference < 0.1
            yield Check(
                f"Section {section}",
                description,
                f"{quoted_difference}",
                f"{first_accuracy - second_accuracy:.2f}",
                consistent,
            )


def check_accuracy_rankings() -> Iterator[Check]:
    accuracies = pd.DataFrame(
        {table_number: table["accuracy"] for table_number, table in published.accuracy_tables.items()}
    ).sort_index()
    for expression in ("smile", "disgust"):
        best_training_set = accuracies.loc[expression, 4].xs("real", level="test").idxmax()
        description = f"Best training set for real {expression} pairs, in Table 4"
        yield check_equal("Section 5.3", description, "real+synth", best_training_set)
    smile_accuracies = accuracies.loc["smile"]
    masks = {
        "Cells of Tables 2-5 in which smiles beat disgust": smile_accuracies > accuracies.loc["disgust"],
        "Smile cells in which static appearance is below dynamics": smile_accuracies[2] < smile_accuracies[3],
        "Smile cells in which the combination is best": smile_accuracies.idxmax(axis=1) == 5,
    }
    for description, mask in masks.items():
        recomputed = f"{mask.to_numpy().sum()} of {mask.size}"
        yield Check("Section 5.3", description, "all", recomputed, mask.all(axis=None))


def check_au_rankings() -> Iterator[Check]:
    """The text's comparisons between the AUs of Table 6."""
    table6 = published.table6
    for section, expression, measure, aus in published.highest_in_table6:
        top_aus = table6.loc[expression, measure].nlargest(len(aus), keep="all").index  # includes ties
        description = f"The highest {len(aus)} by {measure.replace('_', ' ')}, in {expression}"
        consistent = set(aus) <= set(top_aus)
        yield Check(f"Section {section}", description, format_aus(aus), format_aus(top_aus), consistent)
    for section, measure, *groups in published.lower_in_table6:
        lower_mean, higher_mean = (table6.loc[expression, measure][aus].mean() for expression, aus in groups)
        group_labels = ", and of ".join(f"{format_aus(aus)} in {expression}" for expression, aus in groups)
        description = f"Mean {measure.replace('_', ' ')} of {group_labels}"
        recomputed = f"{lower_mean:.2f} against {higher_mean:.2f}"
        yield Check(f"Section {section}", description, "lower", recomputed, lower_mean < higher_mean)
    low_scores, high_scores = (
        table6.loc["smile", "f_score"][aus] for aus in published.incomparable_f_score_aus
    )
    yield Check(
        "Section 5.5",
        f"F-scores in smiles of {format_aus(low_scores.index)}, beside {format_aus(high_scores.index)}",
        "not comparable",
        f"AU{low_scores.idxmax()} has {low_scores.max():.2f}, "
        f"and AU{high_scores.idxmin()} has {high_scores.min():.2f}",
        low_scores.max() < high_scores.min(),
        assumption="It is said of each AU. It does hold for their means.",
    )


def check_au_summaries() -> Iterator[Check]:
    """The text's claims on Table 6 as a whole: correlations, AU count and means."""
    table6 = published.table6
    for expression, rows in table6.groupby("expression", sort=False):
        for measure, correlation in rows.corr("spearman")["base_rate"].drop("base_rate").items():
            description = f"Rank correlation of base rate with {measure.replace('_', ' ')}, in {expression}"
            yield Check("Section 5.5", description, "positive", f"{correlation:.2f}", correlation > 0)
    yield check_equal("Section 3.2", "AUs in Table 6", published.au_count, len(table6.loc["smile"]))
    most_frequent_rows = table6.sort_values("base_rate").groupby("expression").tail(4)
    for label, rows in {"all the AUs": table6, "each one's four commonest AUs": most_frequent_rows}.items():
        for measure in ("f_score", "correlation"):
            means = rows[measure].groupby("expression").mean()
            yield Check(
                "Section 5.5",
                f"Mean {measure.replace('_', ' ')} of smiles and of disgust, over {label}",
                "higher for smiles",
                f"{means['smile']:.3f} against {means['disgust']:.3f}",
                means["smile"] > means["disgust"],
                assumption="These are the AUs that are meant. The text does not say.",
            )


def _get_accuracy(table_number: int, expression: str, cell: Cell) -> float:
    return float(published.accuracy_tables[table_number].loc[(expression, *cell), "accuracy"])


def _format_cell(cell: Cell) -> str:
    return f"({' → '.join(cell)})"
