"""Comparison of the paper's generator with the other generators, on held-out families."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.cache import load_arrays, load_table
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import get_source_name, list_built_ins
from kinrepro.kinship.dataset import EXPRESSIONS, Clip, SubjectPair, pair_clips, select_testable_clips
from kinrepro.kinship.steps.synthesis import SynthesisCase, describe_synthesized_children
from kinrepro.kinship.study import KinshipStudy, change_design, prepare_study
from kinrepro.kinship.synthesis_tables import bootstrap_errors
from kinrepro.kinship.verification import fit_generators, prepare_final_folds, prepare_fold
from kinrepro.ml.model_file import Arrays
from kinrepro.stats.bootstrap import bootstrap_means, summarize_resamples

# The generator, and whether it is given the other parent too.
METHODS = {
    "paper": ("paper", False),
    "best, one parent": ("best", False),
    "best, two parents": ("best", True),
}
MEASURES = {
    "error": "synthesized",
    "sharpness": "sharpness",
    "flicker": "flicker",
    "AU similarity": "au_similarity",
}
DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]
VALIDATION_SEED_OFFSET = 1000  # beyond the seeds of the heritability sweep
Comparison = Mapping[str, list[tuple[str, Path]]]  # by method, each task's expression and output directory


def prepare_validation_study(study: KinshipStudy) -> KinshipStudy:
    """A study of new simulated two-parent families, which reuses the detector of `study`."""
    if study.sources:
        raise NotComputable("validation families are simulated, so they cannot be used with --data")
    family_count = study.settings.best_generator.validation_families
    settings = study.settings.replace(
        "families", pairs=[family_count] * 4, whole=True, others=0, second_take=0
    )
    settings = settings.model_copy(update={"seed": settings.seed + VALIDATION_SEED_OFFSET})
    return prepare_study(settings, model=study.get_detection().detector_file, jobs=study.jobs)


def compare_generators(study: KinshipStudy, validation_study: KinshipStudy | None = None) -> Comparison:
    """Run `METHODS` and any plug-in on each test fold, or on `validation_study` after fitting on `study`."""
    folds = (
        prepare_final_folds(study)
        if validation_study
        else [prepare_fold(study, fold) for fold in study.folds]
    )
    tasks = [
        (fold_data, expression)
        for expression in EXPRESSIONS
        for fold_data in folds
        if fold_data.can_synthesize(expression)
    ]
    methods = dict(METHODS)
    selected_generator = study.settings.kinship.generator
    all_pairs = (validation_study or study).pairs
    if selected_generator not in list_built_ins("generator"):
        methods[get_source_name(selected_generator)] = selected_generator, False
    comparison = {}
    for method, (source, has_two_parents) in methods.items():
        calls = []
        generators = fit_generators(
            change_design(study, generator=source), [fold_data for fold_data, _ in tasks]
        )
        for (fold_data, expression), generator in zip(tasks, generators, strict=True):
            clips = select_testable_clips(
                validation_study.get_detection().clips if validation_study else fold_data.clips, expression
            )
            pairs = fold_data.fold.test_pairs or [
                pair for pair in all_pairs if pair.relation == fold_data.fold.relation
            ]
            cases = list(_iter_cases(pairs, all_pairs, clips, has_two_parents))
            calls.append(((), generator, cases, fold_data.detector_file, fold_data.relation_pairs))
        directories = describe_synthesized_children.map(calls, "Synthesizing", study.jobs)
        comparison[method] = [
            (task[1], directory) for task, directory in zip(tasks, directories, strict=True)
        ]
    return comparison


def load_measures(comparison: Comparison) -> pd.DataFrame:
    """A row for each `method` and parent video. AU similarity is the mean over the AUs that vary in it."""
    tables, keys = [], ["expression", "relation", "family", "clips"]
    for method, outputs in comparison.items():
        for _, directory in outputs:
            if len(quality := load_table(directory, "quality")):
                f_scores = (
                    load_table(directory, "similarity").astype({"f_score": float}).groupby(keys)["f_score"]
                )
                tables.append(
                    quality.join(f_scores.mean().rename("au_similarity"), on=keys).assign(method=method)
                )
    if not tables:
        raise NotComputable("no test parent has a video of an expression that the training pairs show")
    return pd.concat(tables, ignore_index=True)


def load_examples(comparison: Comparison) -> dict[str, dict[str, Arrays]]:
    """By expression and method: the first relation's first smile, and the last relation's first disgust."""
    examples = {}
    for expression, index in zip(EXPRESSIONS, (0, -1), strict=True):
        method_examples = {
            method: load_arrays(directories[index], "example")
            for method, outputs in comparison.items()
            if (directories := [directory for name, directory in outputs if name == expression])
        }
        # If a video of the first two parents is unusable, the methods start with different subjects.
        if (
            all(method_examples.values())
            and len({str(example["clips"]) for example in method_examples.values()}) == 1
        ):
            examples[expression] = method_examples
    if not examples:
        raise NotComputable("the methods have no example from the same clips in the first test families")
    return examples


def build_comparison_table(measures: pd.DataFrame, resample_count: int, seed: int) -> pd.DataFrame:
    """Each `measure` of each `method`, and its paired `difference` from the first on the same `clips`."""
    first_method, tables = measures["method"].iloc[0], {}

    def bootstrap_measure(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
        if measure == "error":
            return bootstrap_errors(rows, MEASURES[measure], resample_count, seed)
        return bootstrap_means(rows, rows[MEASURES[measure]], ["expression"], resample_count, seed)

    for method, rows in measures.groupby("method", sort=False):
        baseline = measures[(measures["method"] == first_method) & measures["clips"].isin(rows["clips"])]
        for measure in MEASURES:
            table = summarize_resamples(resamples := bootstrap_measure(rows, measure))
            table[DIFFERENCE_COLUMNS] = summarize_resamples(resamples - bootstrap_measure(baseline, measure))
            tables[method, measure] = table.assign(families=rows.groupby("expression")["family"].nunique())
    table = pd.concat(tables, names=["method", "measure"]).reset_index()
    table.loc[table["method"] == first_method, DIFFERENCE_COLUMNS] = np.nan
    table["measure"] = pd.Categorical(table["measure"], list(MEASURES))
    table = table.sort_values(["expression", "measure"], ascending=[False, True], ignore_index=True)
    return table.astype({"measure": str})


def _iter_cases(
    pairs: Sequence[SubjectPair],
    all_pairs: Sequence[SubjectPair],
    clips: Sequence[Clip],
    has_two_parents: bool,
) -> Iterator[SynthesisCase]:
    """Yield a case for each parent clip of `pairs`. `has_two_parents` requires the other parent's clip."""
    for pair in pairs:
        other_parents = {other_pair.parent for other_pair in all_pairs if other_pair.child == pair.child} - {
            pair.parent
        }
        other_clip = next((clip for clip in clips if has_two_parents and clip.subject in other_parents), None)
        clip_pairs = pair_clips([pair], clips) if other_clip or not has_two_parents else []
        for parent in dict.fromkeys(clip_pair.parent for clip_pair in clip_pairs):
            yield SynthesisCase(
                parent, [clip_pair for clip_pair in clip_pairs if clip_pair.parent is parent], other_clip
            )
