"""The built-in detectors and a plug-in, compared on the test subjects of section 3.3. Not in the paper."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kinrepro.au.detector import THRESHOLD
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import get_source_name, list_built_ins
from kinrepro.infant.detector_steps import predict_with_stream
from kinrepro.infant.study import (
    InfantStudy,
    read_recordings,
    require_trained_detector,
    resample_agreement,
    retrain_study,
)
from kinrepro.pipeline.detection import PROBABILITIES_FILE
from kinrepro.pipeline.simulation import get_simulated_infant_sheet
from kinrepro.stats.bootstrap import summarize_resamples

Codings = Mapping[str, pd.DataFrame]
CODER, TRUTH = "the coder", "the true AUs"


def get_tracked_test_codes(study: InfantStudy) -> pd.DataFrame:
    """The manual codes of the test frames that were tracked."""
    codes = study.get_manual_codes("test")
    codes = codes[codes.index.isin(study.tracks.face_indices.index)]
    if codes.empty:
        raise NotComputable("no coded frame of a test subject was tracked")
    return codes


def load_test_references(study: InfantStudy) -> dict[str, pd.DataFrame]:
    """The coder's codes of the tracked test frames and, for the simulated cohort, their true AUs."""
    require_trained_detector(study)
    codes = get_tracked_test_codes(study)
    if study.sheet:
        return {CODER: codes}
    truth_sheet = get_simulated_infant_sheet(study.settings, study.jobs).with_name("truth.csv")
    return {TRUTH: read_recordings(truth_sheet).manual.loc[codes.index], CODER: codes}


def train_compared_detectors(study: InfantStudy) -> dict[str, InfantStudy]:
    """A study for each built-in detector by its name, followed by `study` if its detector is a plug-in."""
    studies = {name: retrain_study(study, name) for name in list_built_ins("detector")}
    return studies | {get_source_name(study.settings.infant.detector): study}


def predict_variant_codes(study: InfantStudy) -> dict[str, pd.DataFrame]:
    """The multi-stream detector's codes from all streams, from each stream, and smoothed over time."""
    frames, probabilities = get_tracked_test_codes(study).index, study.probabilities
    face_indices = study.tracks.face_indices[frames].to_numpy()
    variants = {"best": probabilities}
    for name in study.settings.best.towers:
        directory = predict_with_stream(study.detector_file, name, study.tracks.store, face_indices)
        stream_probabilities = np.load(directory / PROBABILITIES_FILE)
        variants[f"{name} tower alone"] = pd.DataFrame(stream_probabilities, frames, probabilities.columns)
    variants["with neighbouring frames"] = smooth_probabilities(probabilities)
    return {name: variant >= THRESHOLD for name, variant in variants.items()}


def smooth_probabilities(probabilities: pd.DataFrame) -> pd.DataFrame:
    """Convolve each video with the kernel (1/4, 1/2, 1/4). A missing neighbour takes the centre's value."""
    video_indices, frame_indices = (probabilities.index.get_level_values(level) for level in range(2))
    previous_values, next_values = (
        probabilities.reindex(pd.MultiIndex.from_arrays([video_indices, frame_indices + offset]))
        .set_axis(probabilities.index)
        .fillna(probabilities)
        for offset in (-1, 1)
    )
    return probabilities / 2 + (previous_values + next_values) / 4


def compute_errors(study: InfantStudy, references: Codings, codings: Codings) -> pd.DataFrame:
    """The `error`, 100 (1 - PA), by `reference`, `detector` and `au`, with 95% intervals over subjects.

    `ratio` is the error divided by that of the first of `codings`, paired within each resample.
    """
    tables, baseline_name = {}, next(iter(codings))
    for reference_name, reference in references.items():
        errors = {
            name: 100 - 100 * resample_agreement(study, [(reference, codes.astype("float32"))]).loc["pa"]
            for name, codes in codings.items()
        }
        baseline_errors = errors[baseline_name].where(errors[baseline_name] > 0)
        for name, resamples in errors.items():
            tables[reference_name, name] = table = summarize_resamples(resamples, "error")
            ratios = resamples / (np.nan if name == baseline_name else baseline_errors)
            table[["ratio", "ratio_low", "ratio_high"]] = summarize_resamples(ratios)
    return pd.concat(tables, names=["reference", "detector"]).reset_index()
