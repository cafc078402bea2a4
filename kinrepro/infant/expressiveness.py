"""Facial expressiveness, and the significance tests on it (Hammal et al. 2017, section 3.4)."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.infant.study import InfantStudy
from kinrepro.stats.anova import compute_mixed_anova, compute_one_way_anova, compute_paired_t_tests


def compute_expressiveness(codings: Mapping[str, pd.DataFrame], frames: pd.DataFrame) -> pd.DataFrame:
    """Section 3.4: the mean number of AUs present in a frame, for each `subject`, `task` and `method`.

    `codings` holds each method's codes, and `frames` each frame's subject and task. Only the AUs that all
    methods code are counted, and a frame with any of them unknown is missing, not zero. `expressiveness` is
    over all the frames that a method has, and `on_shared_frames` over those that every method has.
    """
    aus = sorted(set.intersection(*(set(codes.columns) for codes in codings.values())))
    if not aus:
        raise NotComputable("the methods have no AU in common")
    au_counts = pd.DataFrame(
        {method: codes[aus].sum(axis=1, skipna=False) for method, codes in codings.items()}
    )
    au_counts = au_counts.rename_axis(columns="method").reindex(frames.index)
    shared_counts = au_counts.where(au_counts.notna().all(axis=1), axis=0)
    group_keys = [frames["subject"], frames["task"]]
    scores = {
        "expressiveness": au_counts.groupby(group_keys).mean().stack(),
        "on_shared_frames": shared_counts.groupby(group_keys).mean().stack(),
    }
    return pd.DataFrame(scores).dropna(subset="expressiveness").reset_index()


def score_subjects(study: InfantStudy) -> pd.DataFrame:
    """The `compute_expressiveness` table of each method that has codes, with the subject's `sex` added."""
    codings = {} if study.recordings.manual.empty else {"manual": study.get_manual_codes()}
    try:
        codings["automatic"] = study.get_automatic_codes()
    except NotComputable:
        if not codings:
            raise
    scores = compute_expressiveness(codings, study.recordings.frames)
    if scores.empty:
        raise NotComputable("no frame has a code for every AU")
    scores.insert(1, "sex", scores["subject"].map(study.recordings.people["sex"]))
    return scores


def select_test_scores(scores: pd.DataFrame, split: pd.Series) -> pd.DataFrame:
    test_scores = scores[scores["subject"].map(split) == "test"]
    if test_scores.empty:
        raise NotComputable("no test subject has an expressiveness score")
    return test_scores


def compute_task_anovas(scores: pd.DataFrame, tasks: Sequence[str], sums_of_squares: int = 3) -> pd.DataFrame:
    """Section 3.4: the mixed ANOVA of task (within subjects) by sex (between subjects), for each method."""
    sexes = scores.groupby("subject")["sex"].first()
    tables = {
        method: compute_mixed_anova(task_scores, sexes, "task", "sex", sums_of_squares)
        for method, task_scores in pivot_tasks(scores, tasks).items()
    }
    return stack_tables(tables, "method")


def compute_task_t_tests(scores: pd.DataFrame, tasks: Sequence[str]) -> pd.DataFrame:
    """Table 4: the paired t-tests between tasks, for each method."""
    return _stack_t_tests(pivot_tasks(scores, tasks), "method")


def compute_method_anovas(scores: pd.DataFrame, tasks: Sequence[str]) -> pd.DataFrame:
    """Section 3.4: manual against automatic scores in each task, as independent groups (the paper's test)."""
    rows = [
        {"task": task, "effect": "method", **compute_one_way_anova(method_scores)}
        for task, method_scores in pivot_methods(scores, tasks).items()
    ]
    return pd.DataFrame(rows)


def compute_method_t_tests(scores: pd.DataFrame, tasks: Sequence[str]) -> pd.DataFrame:
    """Manual against automatic scores in each task, paired, on `all` frames and on `shared` frames."""
    tables = {
        frame_set: _stack_t_tests(pivot_methods(scores.assign(expressiveness=scores[column]), tasks), "task")
        for frame_set, column in {"all": "expressiveness", "shared": "on_shared_frames"}.items()
    }
    return stack_tables(tables, "frames")


def pivot_tasks(scores: pd.DataFrame, tasks: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each method, a table of subjects by `tasks`."""
    return _pivot_groups(scores, "method", scores["method"].unique(), "task", tasks)


def pivot_methods(scores: pd.DataFrame, tasks: Sequence[str]) -> dict[str, pd.DataFrame]:
    """For each task, a table of subjects with the columns `manual` and `automatic`."""
    if scores["method"].nunique() < 2:
        raise NotComputable("the scores lack method='manual' or method='automatic'")
    if not tasks:
        raise NotComputable("the sheet has no task column")
    return _pivot_groups(scores, "task", tasks, "method", ["manual", "automatic"])


def stack_tables(tables: Mapping[str, pd.DataFrame], key_column: str) -> pd.DataFrame:
    """Concatenate `tables`, with their keys as the first column."""
    return pd.concat(tables, names=[key_column]).reset_index(level=0).reset_index(drop=True)


def _pivot_groups(
    scores: pd.DataFrame, group_factor: str, groups: Iterable[str], column_factor: str, columns: Sequence[str]
) -> dict[str, pd.DataFrame]:
    return {
        group: scores[scores[group_factor] == group]
        .pivot(index="subject", columns=column_factor, values="expressiveness")
        .reindex(columns=columns)
        for group in groups
    }


def _stack_t_tests(tables: Mapping[str, pd.DataFrame], key_column: str) -> pd.DataFrame:
    return stack_tables({key: compute_paired_t_tests(table) for key, table in tables.items()}, key_column)
