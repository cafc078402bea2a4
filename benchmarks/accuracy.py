"""Accuracy on real faces: the values in docs/accuracy.md.

python benchmarks/accuracy.py DIRECTORY    # with london/ and genki/ (see data_manifest.yaml), and clips/
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import kinrepro
from kinrepro.au.detector import THRESHOLD
from kinrepro.core.plugins import get_component
from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import Settings
from kinrepro.infant.controls import PUBLISHED_DETECTORS
from kinrepro.infant.study import compute_untracked_percentages, prepare_study, read_recordings
from kinrepro.pipeline.detection import predict_probabilities, train_detector
from kinrepro.pipeline.sources import parse_sources
from kinrepro.pipeline.tracking import track_videos

CORNER_COLUMNS = [f"{axis}_{point}" for point in (19, 22, 25, 28, 31, 37) for axis in "xy"]
# Two clips of acted disgust, and one of a neutral face.
NON_SMILE_CLIPS = "1001_DFA_DIS_XX.flv", "ravdess_disgust.mp4", "1001_DFA_NEU_XX.flv"


def compute_corner_error(london_directory: Path) -> float:
    """The mean error of the eye and mouth corners, as a fraction of the interpupillary distance."""
    ground_truth = pd.read_csv(london_directory / "corners.csv")
    photos = [london_directory / name for name in ground_truth["video"]]
    with tempfile.TemporaryDirectory() as output_directory:
        landmarks = pd.concat(map(pd.read_csv, kinrepro.track(photos, output_directory)))
    offsets = landmarks[CORNER_COLUMNS].to_numpy() - ground_truth.iloc[:, 2:].to_numpy()
    distances = np.linalg.norm(offsets.reshape(-1, 6, 2), axis=2)
    return np.mean(distances / ground_truth[["pupil_distance"]].to_numpy())


def compute_starter_scores(sheet: Path) -> pd.DataFrame:
    """The rows of `sheet`, with AU12 as `label`, joined to the output of `code` with its default model."""
    rows = pd.read_csv(sheet).rename(columns={"AU12": "label"})
    photos = [sheet.parent / name for name in rows["video"]]
    with tempfile.TemporaryDirectory() as output_directory:
        table_paths = kinrepro.code(photos, out=output_directory, face="largest")
        return rows.join(pd.concat(map(pd.read_csv, table_paths), ignore_index=True))


def cross_validate_best_detector(
    sheet: Path, settings: Settings, fold_count: int, max_training_photos: int | None = None
) -> float:
    """The AU12 accuracy of the `best` detector on all tracked photos of `sheet`, which has one per subject.

    Each fold is fitted on at most `max_training_photos` of the other folds, a tenth of them for validation.
    """
    recordings, component = read_recordings(sheet.absolute()), get_component("detector", "best", settings)
    tracks, labels = track_videos(recordings.videos), recordings.manual[12]
    subject_ids, correct_masks = create_rng(0, "folds").permutation(recordings.people.index), []
    for fold_index in range(fold_count):
        test_subjects = subject_ids[fold_index::fold_count]
        split = pd.Series("train", subject_ids[~np.isin(subject_ids, test_subjects)][:max_training_photos])
        split.iloc[::10] = "validation"
        detector_file = train_detector(recordings, tracks, split, component, settings)
        probabilities = predict_probabilities(detector_file, tracks)[12]
        probabilities = probabilities[recordings.subjects[probabilities.index].isin(test_subjects)]
        correct_masks.append((probabilities >= THRESHOLD) == (labels[probabilities.index] == 1))
    return pd.concat(correct_masks).mean()


def print_starter_results(data_directory: Path) -> None:
    genki, london = (
        compute_starter_scores(data_directory / name / "recordings.csv") for name in ("genki", "london")
    )
    is_correct = genki["AU12_present"] == genki["label"]
    tracked_accuracy = is_correct[genki["tracked"] == 1].mean()
    print(f"genki, starter: {tracked_accuracy:.1%} if tracked, {is_correct.mean():.1%} of all")
    print(f"genki, starter: {is_correct[1::2].mean():.1%} of the photos that played no part in its design")
    clips = [data_directory / "clips" / name for name in NON_SMILE_CLIPS]
    with tempfile.TemporaryDirectory() as output_directory:
        for path in kinrepro.code(clips, out=output_directory):
            print(f"{path.stem}, starter: AU12 on {pd.read_csv(path)['AU12_present'].mean():.0%} of frames")
    au12_by_label = london.pivot(index="subject", columns="label", values="AU12")
    ordered_fraction = (au12_by_label[1] > au12_by_label[0]).mean()
    print(f"london, starter: smiling scores above neutral for {ordered_fraction:.1%} of people")
    print(london.filter(like="_present").groupby(london["task"]).mean().round(2).to_string())


def print_best_detector_results(data_directory: Path) -> None:
    for photo_count, from_starter in ((None, False), (100, False), (100, True)):
        settings = kinrepro.load_settings(overrides=[f"best.from_starter={from_starter}"])
        accuracy = cross_validate_best_detector(
            data_directory / "genki/recordings.csv", settings, 3, photo_count
        )
        print(
            f"genki, best, {photo_count or 'all'} photos, from the starter: {from_starter}: "
            f"{accuracy:.1%} in three folds"
        )


def print_published_detector_results(data_directory: Path) -> None:
    for dataset_name in ("genki", "london"):
        for detector in PUBLISHED_DETECTORS:
            settings = kinrepro.load_settings(overrides=[f"infant.detector={detector}"])
            study = prepare_study(settings, parse_sources(data_directory / dataset_name / "recordings.csv"))
            row = study.agreement("test").iloc[0]
            tracked_percentage = 100 - compute_untracked_percentages(study).stack().mean()
            print(
                f"{dataset_name}, {detector}: {tracked_percentage:.1f}% tracked; accuracy {row.acc:.1%} "
                f"({row.acc_low:.1%} to {row.acc_high:.1%}) on {row.n} test photos"
            )


if __name__ == "__main__":
    data_directory = Path(sys.argv[1])
    print(f"London corner error: {compute_corner_error(data_directory / 'london'):.2%}")
    print_starter_results(data_directory)
    print_best_detector_results(data_directory)
    print_published_detector_results(data_directory)
