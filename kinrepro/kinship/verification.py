"""The experiment of section 5: in every fold, fit a generator, synthesize children, describe and verify."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from kinrepro.au.detector import DetectorFile
from kinrepro.core.cache import load_arrays, load_table
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import get_component
from kinrepro.kinship.cross_validation import Fold, FoldContext, create_fold_context, shuffle_children
from kinrepro.kinship.dataset import EXPRESSIONS, Clip, ClipPair, pair_clips, select_testable_clips
from kinrepro.kinship.projection import Variant
from kinrepro.kinship.steps import description, synthesis
from kinrepro.kinship.steps.fitting import FittedComponent, fit_components
from kinrepro.kinship.steps.fold_verification import ProtocolSettings, verify_fold
from kinrepro.kinship.study import KinshipStudy, change_design, get_feature_components
from kinrepro.ml.model_file import Arrays

# What is paired with a parent: the generator's child, the child of a generator that was fitted on unrelated
# pairs, or a blurred and retimed copy of the parent.
ChildSource = Literal["synthesized", "unrelated", "copied"]
LANDMARK_DESIGN = {"generator": "paper", "features": ("static", "dynamics")}  # of the earlier paper


@dataclass(frozen=True)
class FoldData:
    fold: Fold
    context: FoldContext
    clips: list[Clip]
    generator_pairs: list[ClipPair]  # the generator's training pairs
    detector_file: DetectorFile | None  # the landmark variant has none

    @property
    def relation_pairs(self) -> list[ClipPair]:
        """The true training pairs of the fold's relation."""
        return pair_clips(self.fold.relation_training_pairs, self.clips)

    def split_clip_pairs(self, expression: str) -> tuple[list[ClipPair], list[ClipPair]]:
        """The relation's testable training pairs and test pairs."""
        clips = select_testable_clips(self.clips, expression)
        return pair_clips(self.fold.relation_training_pairs, clips), pair_clips(self.fold.test_pairs, clips)

    def list_parent_clips(self, expression: str) -> list[Clip]:
        return list(
            dict.fromkeys(pair.parent for pairs in self.split_clip_pairs(expression) for pair in pairs)
        )

    def can_synthesize(self, expression: str) -> bool:
        """Whether the generator is fitted on a testable pair of this relation and `expression`."""
        return any(
            (subjects.relation, parent.expression) == (self.fold.relation, expression) and parent.is_testable
            for parent, _, subjects in self.generator_pairs
        )


Task = tuple[FoldData, str]  # a fold and an expression
Features = Sequence[Sequence[FittedComponent]]  # for each task


def verify_kinship(
    study: KinshipStudy,
    children: ChildSource | None = "synthesized",
    expressions: Sequence[str] = EXPRESSIONS,
    variant: Variant = "aus",
) -> pd.DataFrame:
    """Each test family's `correct` decisions and `trials`, by expression, relation, train, test and features.

    With `children=None`, only real pairs are verified. The landmark `variant` has only smiles.
    """
    study = change_design(study, **LANDMARK_DESIGN) if variant == "landmarks" else study
    settings, kinship_settings = study.settings, study.settings.kinship
    tasks = list_tasks(study, children, expressions, variant)
    features = fit_features(study, tasks)
    real_directories = _describe_real_clips(study, tasks, features)
    synthesis_directories: list[tuple[Path, Path] | None] = [None] * len(tasks)
    if children:
        describe_children = _describe_copies if children == "copied" else _describe_synthesized_children
        parent_directories = (
            _describe_reconstructions(study, tasks, features)
            if kinship_settings.equal_blur
            else real_directories
        )
        synthesis_directories = list(
            zip(parent_directories, describe_children(study, tasks, features), strict=True)
        )
    verifier = get_component("verifier", kinship_settings.verifier, settings)
    calls = []
    for (fold_data, expression), *directories in zip(
        tasks, real_directories, synthesis_directories, strict=True
    ):
        protocol = ProtocolSettings(
            fold_data.fold.index,
            kinship_settings.draws,
            kinship_settings.inner_folds,
            kinship_settings.folds,
            settings.seed,
        )
        if (clip_pairs := fold_data.split_clip_pairs(expression))[0]:
            calls.append((verifier, protocol, *clip_pairs, *directories))
    results = load_tables(verify_fold.map(calls, "Verifying", study.jobs), "results")
    if results.empty:
        raise NotComputable("no relation has videos of one expression from enough families")
    return results.query("features != 'all'") if variant == "landmarks" else results


def evaluate_synthesis(
    study: KinshipStudy,
    table_name: Literal["quality", "similarity"],
    children: ChildSource = "synthesized",
    expressions: Sequence[str] = EXPRESSIONS,
) -> pd.DataFrame:
    """The rows of `measure_quality` or `measure_au_similarity`, for each test parent's synthesized child."""
    tasks = list_tasks(study, children, expressions)
    table = load_tables(_describe_synthesized_children(study, tasks, fit_features(study, tasks)), table_name)
    if table.empty:
        raise NotComputable("no test parent has a video of an expression that the training pairs show")
    return table


def synthesize_examples(study: KinshipStudy) -> dict[str, Arrays]:
    """By expression: the first fold's first synthesized smile, and the last fold's first disgust.

    Each has the fields of `Synthesis`, and `parent_faces`, `real_child_faces` and `matched_child_faces`.
    """
    tasks, examples = list_tasks(study), {}
    directories = _describe_synthesized_children(study, tasks, fit_features(study, tasks))
    for expression, step in zip(EXPRESSIONS, (1, -1), strict=True):
        candidates = [path for task, path in zip(tasks, directories, strict=True) if task[1] == expression]
        if example := next(filter(None, (load_arrays(path, "example") for path in candidates[::step])), None):
            examples[expression] = example
    if not examples:
        raise NotComputable("no child was synthesized")
    return examples


def prepare_fold(study: KinshipStudy, fold: Fold, variant: Variant = "aus") -> FoldData:
    if variant == "landmarks":
        detector_file, clips = None, [clip for clip in study.clip_set.clips if clip.expression == "smile"]
    else:
        detector_file, clips = study.get_detection(fold)
    context = create_fold_context(fold, clips, study.settings, variant)
    return FoldData(fold, context, clips, pair_clips(fold.training_pairs, clips), detector_file)


def prepare_final_folds(study: KinshipStudy) -> list[FoldData]:
    """For each relation, a fold that trains on all families.

    A relation not in `study.relations` is excluded, since its mean faces would be nearly identifiable.
    """
    relations = study.relations
    pairs = tuple(pair for pair in study.pairs if pair.relation in relations)
    return [prepare_fold(study, Fold(relation, -1, (), pairs)) for relation in relations]


def list_tasks(
    study: KinshipStudy,
    children: ChildSource | None = "synthesized",
    expressions: Sequence[str] = EXPRESSIONS,
    variant: Variant = "aus",
) -> list[Task]:
    folds = [prepare_fold(study, fold, variant) for fold in study.folds]
    if children == "unrelated":
        folds = [_shuffle_generator_pairs(fold_data) for fold_data in folds]
    tasks = [
        (fold_data, expression)
        for expression in expressions
        for fold_data in folds
        if fold_data.can_synthesize(expression)
    ]
    if not tasks:
        raise NotComputable("no training pair has testable videos of the requested expressions")
    return tasks


def fit_generators(study: KinshipStudy, folds: Sequence[FoldData]) -> list[FittedComponent]:
    """Fit the component `kinship.generator` on the `generator_pairs` of each of `folds`."""
    component = get_component("generator", study.settings.kinship.generator, study.settings)
    return fit_components(
        [(component, fold_data.context, fold_data.generator_pairs) for fold_data in folds],
        "Generators",
        study.jobs,
    )


def fit_features(study: KinshipStudy, tasks: Sequence[Task]) -> list[list[FittedComponent]]:
    """For each task, `kinship.features` fitted on the fold's training clips of the expression."""
    components = get_feature_components(study.settings)
    calls = [
        (component, fold_data.context, select_testable_clips(fold_data.context.training_clips, expression))
        for fold_data, expression in tasks
        for component in components
    ]
    return [
        *map(
            list,
            itertools.batched(fit_components(calls, "Features", study.jobs), len(components), strict=True),
        )
    ]


def load_tables(directories: Sequence[Path], name: str) -> pd.DataFrame:
    tables = [table for directory in directories if len(table := load_table(directory, name))]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _shuffle_generator_pairs(fold_data: FoldData) -> FoldData:
    pairs = shuffle_children(fold_data.fold.training_pairs, fold_data.context.create_rng("unrelated"))
    return replace(fold_data, generator_pairs=pair_clips(pairs, fold_data.clips))


def _describe_real_clips(study: KinshipStudy, tasks: Sequence[Task], features: Features) -> list[Path]:
    calls = []
    for (fold_data, expression), task_features in zip(tasks, features, strict=True):
        clips = (
            clip for pairs in fold_data.split_clip_pairs(expression) for pair in pairs for clip in pair[:2]
        )
        calls.append((task_features, list(dict.fromkeys(clips))))
    return description.describe_clips.map(calls, "Describing", study.jobs)


def _describe_synthesized_children(
    study: KinshipStudy, tasks: Sequence[Task], features: Features
) -> list[Path]:
    calls, generators = [], fit_generators(study, [fold_data for fold_data, _ in tasks])
    for (fold_data, expression), task_features, generator in zip(tasks, features, generators, strict=True):
        test_pairs = fold_data.split_clip_pairs(expression)[1]
        cases = [
            synthesis.SynthesisCase(parent, [pair for pair in test_pairs if pair.parent is parent])
            for parent in fold_data.list_parent_clips(expression)
        ]
        calls.append((task_features, generator, cases, fold_data.detector_file, fold_data.relation_pairs))
    return synthesis.describe_synthesized_children.map(calls, "Synthesizing", study.jobs)


def _describe_copies(study: KinshipStudy, tasks: Sequence[Task], features: Features) -> list[Path]:
    degradation_args = study.settings.controls.blur, study.settings.controls.retiming
    calls = [
        (
            task_features,
            fold_data.context,
            fold_data.list_parent_clips(expression),
            fold_data.detector_file,
            *degradation_args,
        )
        for (fold_data, expression), task_features in zip(tasks, features, strict=True)
    ]
    return synthesis.describe_blurred_parents.map(calls, "Blurring", study.jobs)


def _describe_reconstructions(study: KinshipStudy, tasks: Sequence[Task], features: Features) -> list[Path]:
    """Features of each task's reconstructed parents. Fitted on true pairs, even for `unrelated` children."""
    folds = [prepare_fold(study, fold_data.fold, fold_data.context.variant) for fold_data, _ in tasks]
    calls = [
        (task_features, generator, fold_data.relation_pairs, fold_data.list_parent_clips(expression))
        for (fold_data, expression), task_features, generator in zip(
            tasks, features, fit_generators(study, folds), strict=True
        )
    ]
    return description.describe_reconstructed_parents.map(calls, "Reconstructing", study.jobs)
