"""Training of the study's AU detector (section 3.2), on subjects outside the test families."""

from collections.abc import Iterable

import pandas as pd

from kinrepro.au.detector import THRESHOLD, DetectorFile
from kinrepro.core.errors import UserError
from kinrepro.core.plugins import get_component
from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import Settings
from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.kinship.cross_validation import Fold, create_outer_folds
from kinrepro.kinship.dataset import get_subject_ids
from kinrepro.kinship.families import FamilyData
from kinrepro.ml.splits import split_subjects
from kinrepro.pipeline.detection import predict_probabilities, train_detector
from kinrepro.pipeline.tracking import Tracks
from kinrepro.stats.agreement_table import compute_agreement_by_au

MIN_CODED_SUBJECTS = 3  # one each for training, validation and testing


def select_unrelated_subjects(data: FamilyData) -> frozenset[str]:
    """The coded subjects not in `data.family_ids`, or an empty set if fewer than `MIN_CODED_SUBJECTS`."""
    subjects = data.coded_subjects - set(data.family_ids)
    return frozenset(subjects if len(subjects) >= MIN_CODED_SUBJECTS else ())


def select_detector_subjects(data: FamilyData, fold: Fold | None = None) -> frozenset[str]:
    """The unrelated coded subjects, or else all coded subjects outside the test families of `fold`."""
    test_families = {data.family_ids[subject] for subject in get_subject_ids(fold.test_pairs if fold else ())}
    return select_unrelated_subjects(data) or frozenset(
        subject for subject in data.coded_subjects if data.family_ids.get(subject) not in test_families
    )


def train_au_detector(
    data: FamilyData, tracks: Tracks, subject_ids: Iterable[str], settings: Settings
) -> DetectorFile:
    component = get_component("detector", settings.kinship.detector, settings)
    return train_detector(
        data.recordings, tracks, _split_subjects(subject_ids, settings), component, settings, KINSHIP_AUS
    )


def compute_test_agreement(
    data: FamilyData, tracks: Tracks, detector_file: DetectorFile, settings: Settings, jobs: int | None = None
) -> pd.DataFrame:
    """The agreement table of the detector on the unrelated subjects that it was not trained on."""
    codes, subjects = data.recordings.manual, data.recordings.subjects
    split = _split_subjects(select_unrelated_subjects(data), settings)
    reference_codes = codes[subjects.reindex(codes.index).map(split) == "test"]
    videos = [tracks.videos[index] for index in reference_codes.index.unique("footage")]
    predicted_codes = predict_probabilities(detector_file, tracks, jobs, videos) >= THRESHOLD
    return compute_agreement_by_au(
        reference_codes, predicted_codes, subjects, settings.kinship.resamples, settings.seed
    )


def check_coded_subjects(data: FamilyData, settings: Settings) -> None:
    """Raise `UserError` if a fold has fewer than `MIN_CODED_SUBJECTS` coded subjects for its detector."""
    if len(data.coded_subjects) < MIN_CODED_SUBJECTS:
        raise UserError(
            "The kinship study needs an AU detector. Name one with --model (from `kinrepro train`), "
            f"add codings of {MIN_CODED_SUBJECTS} or more subjects to the sheet, "
            "or give --aus DIR with a table from OpenFace or py-feat for each video"
        )
    folds = create_outer_folds(
        data.pairs, settings.kinship.outer_folds, settings.kinship.folds, settings.seed
    )
    if any(len(select_detector_subjects(data, fold)) < MIN_CODED_SUBJECTS for fold in folds):
        raise UserError(
            f"Too few subjects are coded: fewer than {MIN_CODED_SUBJECTS} are outside a fold's test families "
            f"to train the AU detector. Code more families or {MIN_CODED_SUBJECTS} subjects who are not in "
            "kin.csv, or use --model"
        )


def check_given_detector(data: FamilyData, detector_file: DetectorFile) -> None:
    """Raise `UserError` if `detector_file` is incompatible with the videos or trained on a test video."""
    card = detector_file.card
    card.require_compatible_videos(video.path for video in data.recordings.videos if not video.simulated)
    for _, segment in data.recordings.iter_segments():
        if segment.recording.subject in data.family_ids and segment.video_hash in card.seen:
            raise UserError(
                f"{detector_file.path}: the model was trained on {segment.recording.video}, a video of a "
                "test family. Omit --model to train a detector without the test families"
            )


def _split_subjects(subject_ids: Iterable[str], settings: Settings) -> pd.Series:
    groups = [[subject] for subject in sorted(subject_ids)]
    return pd.Series(split_subjects(groups, settings.infant.split, create_rng(settings.seed, "split")))
