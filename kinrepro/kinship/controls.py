"""Control conditions, which show what the verification accuracies measure. The paper has none."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.kinship.accuracy import bootstrap_accuracies
from kinrepro.kinship.cross_validation import TRAINING_SETS
from kinrepro.kinship.dataset import EXPRESSIONS
from kinrepro.kinship.heritability import create_heritability_settings
from kinrepro.kinship.study import KinshipStudy, change_design, list_feature_sets, prepare_study
from kinrepro.kinship.synthesis_tables import bootstrap_errors
from kinrepro.kinship.verification import ChildSource, evaluate_synthesis, verify_kinship
from kinrepro.stats.bootstrap import summarize_resamples


def remove_heritability(study: KinshipStudy) -> KinshipStudy:
    """A study of new simulated families with heritability 0, which reuses the detector of `study`."""
    return prepare_study(
        create_heritability_settings(study, 0), model=study.get_detection().detector_file, jobs=study.jobs
    )


# Each control changes the study or the children, and keeps the detector, the seeds and the negative pairs.
CONTROLS: dict[str, tuple[Callable[[KinshipStudy], KinshipStudy], ChildSource]] = {
    "none": (lambda study: study, "synthesized"),
    "no-heritability": (remove_heritability, "synthesized"),
    "unrelated-children": (lambda study: study, "unrelated"),
    "blurred-parent": (lambda study: study, "copied"),
    "equal-blur": (lambda study: change_design(study, equal_blur=True), "synthesized"),
    "pair-folds": (lambda study: change_design(study, folds="pairs"), "synthesized"),
}


class ControlResults(NamedTuple):
    expression: str
    accuracies: pd.DataFrame  # by control, features, train and test; all share their resamples of families
    notes: dict[str, str]  # why a control could not be run


def select_control_expression(study: KinshipStudy) -> str:
    """The first testable expression in `EXPRESSIONS`. Using both would nearly double the run time."""
    return min(verify_kinship(study)["expression"], key=EXPRESSIONS.index)


def run_controls(study: KinshipStudy) -> ControlResults:
    expression, tables, notes = select_control_expression(study), [], {}
    for control, (change_study, child_source) in CONTROLS.items():
        try:
            results = verify_kinship(change_study(study), child_source, [expression])
            tables.append(results.drop(columns="expression").assign(control=control))
        except NotComputable as error:
            notes[control] = str(error)
    index = pd.MultiIndex.from_product(
        [list(CONTROLS), list_feature_sets(study.settings), list(TRAINING_SETS), ["real", "synth"]],
        names=["control", "features", "train", "test"],
    )
    accuracies = bootstrap_accuracies(
        pd.concat(tables), study.settings.kinship.resamples, study.settings.seed
    )
    return ControlResults(expression, accuracies.reorder_levels(index.names).reindex(index), notes)


def build_control_table(results: ControlResults) -> pd.DataFrame:
    """Each accuracy, and its paired `change` from the same cell with no control."""
    accuracies = results.accuracies
    changes = accuracies - accuracies.loc["none"].reindex(accuracies.index.droplevel("control")).to_numpy()
    table = summarize_resamples(accuracies, "accuracy")
    table[["change", "change_low", "change_high"]] = summarize_resamples(changes)
    table = table.reset_index().assign(expression=results.expression)
    return table.assign(note=table["control"].map(results.notes).fillna(""))


def bootstrap_control_errors(study: KinshipStudy, expression: str) -> pd.DataFrame:
    """Resampled RMS errors of generators fitted on true and on unrelated pairs, and their `difference`."""
    tables = [
        evaluate_synthesis(study, "quality", CONTROLS[control][1], [expression]).assign(control=control)
        for control in ("none", "unrelated-children")
    ]
    bootstrap_args = study.settings.kinship.resamples, study.settings.seed
    errors = bootstrap_errors(
        pd.concat(tables, ignore_index=True), "synthesized", *bootstrap_args, by="control"
    )
    errors.loc["difference"] = errors.loc["none"] - errors.loc["unrelated-children"]
    return errors
