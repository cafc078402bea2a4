"""The test error of the `best` detector against the amount of coded video. Not in the paper."""

import itertools

import numpy as np
import pandas as pd

from kinrepro.au.dataset import FaceDataset
from kinrepro.au.detector import THRESHOLD
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import get_component
from kinrepro.core.seeds import create_rng
from kinrepro.infant.detector_comparison import CODER, Codings, compute_errors
from kinrepro.infant.detector_steps import train_curve_point
from kinrepro.infant.study import InfantStudy
from kinrepro.io.video_reader import compute_frame_period
from kinrepro.pipeline.detection import PROBABILITIES_FILE, build_dataset, select_training_codes


def compute_learning_curve(study: InfantStudy, references: Codings) -> pd.DataFrame:
    """The mean test `error` against each `reference`, after a short training on each subset.

    The columns `people`, `share` and `minutes` are a subset's subject count, the fraction of each video
    that it uses, and its total duration.
    """
    settings = study.settings.replace("best", max_samples=study.settings.infant.curve_samples)
    component, test_frames = get_component("detector", "best", settings), references[CODER].index
    test_indices = study.tracks.face_indices[test_frames].to_numpy()
    sizes, datasets = select_training_subsets(study)
    calls = [(dataset, component, settings.seed, study.tracks.store, test_indices) for dataset in datasets]
    codings = {
        str(index): pd.DataFrame(
            np.load(directory / PROBABILITIES_FILE) >= THRESHOLD, test_frames, datasets[0].aus
        )
        for index, directory in enumerate(train_curve_point.map(calls, "Learning curve", study.jobs))
    }
    errors = compute_errors(study, references, codings).query("au == 'mean'").set_index("detector")
    curve = sizes.set_axis(list(codings)).join(errors[["reference", "error", "low", "high"]])
    return curve.sort_values("reference", ascending=False, kind="stable", ignore_index=True)


def select_training_subsets(study: InfantStudy) -> tuple[pd.DataFrame, list[FaceDataset]]:
    """The size table and datasets of nested subsets, over `infant.curve_people` × `infant.curve_shares`."""
    recordings, infant_settings = study.recordings, study.settings.infant
    dataset = build_dataset(recordings, study.tracks, study.split)
    frames = select_training_codes(recordings, study.tracks, study.split, aus=()).index
    video_indices = pd.Series(frames.get_level_values("footage"))
    video_groups = video_indices.groupby([video_indices, dataset.subject_ids])
    elapsed_fractions = video_groups.cumcount() / video_groups.transform("size")
    frame_periods = {
        index: compute_frame_period(segment.times) for index, segment in recordings.iter_segments()
    }
    subject_order = create_rng(study.settings.seed, "curve").permutation(np.unique(dataset.subject_ids))
    subject_counts = sorted({min(count, len(subject_order)) for count in infant_settings.curve_people})
    fractions = infant_settings.curve_shares if elapsed_fractions.any() else [1]  # a photo has only one frame
    sizes, datasets = [], []
    for subject_count, fraction in itertools.product(subject_counts, fractions):
        is_selected = np.isin(dataset.subject_ids, subject_order[:subject_count])
        row_indices = np.flatnonzero(is_selected & (elapsed_fractions < fraction))
        if len(row_indices) > 1:  # batch normalisation needs at least two samples
            minutes = video_indices[row_indices].map(frame_periods).sum() / 60
            sizes.append({"people": subject_count, "share": fraction, "minutes": minutes})
            datasets.append(dataset[row_indices])
    if not datasets:
        raise NotComputable("no subset from infant.curve_people and infant.curve_shares has 2 coded frames")
    return pd.DataFrame(sizes), datasets
