"""The cached steps that train an AU detector on a sheet's coded subjects and predict on tracked frames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kinrepro.au.dataset import FaceDataset, Probabilities, Rows
from kinrepro.au.detector import Detector, DetectorFile
from kinrepro.core.cached_step import cached_step
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import Component
from kinrepro.core.seeds import create_rng
from kinrepro.face.storage import FaceStore

if TYPE_CHECKING:  # keeps their source out of the keys, so that an edit of the tracker retrains nothing
    from kinrepro.core.settings import Settings
    from kinrepro.pipeline.recordings import FaceVideo, Recordings
    from kinrepro.pipeline.tracking import Tracks

MODEL_FILE, PICKLE_FILE, PROBABILITIES_FILE = "model", "estimator.pickle", "probabilities.npy"
BATCH_SIZE = 64
MAX_SERIAL_FACES = 5000  # starting a worker takes longer than predicting on this many faces


def build_dataset(
    recordings: Recordings, tracks: Tracks, split: pd.Series, aus: Sequence[int] = ()
) -> FaceDataset:
    """The coded, tracked frames of the subjects that `split` maps to `train` or `validation`.

    It has the AUs that are both present and absent in the training frames, and in `aus` if that is given.
    It refers to no other subject's video, so test subjects do not affect its cache key.
    """
    codes = select_training_codes(recordings, tracks, split, aus)
    subject_ids = recordings.subjects.reindex(codes.index)
    video_indices = codes.index.unique("footage").sort_values()
    selected_face_indices = np.flatnonzero(np.isin(tracks.store.directory_indices, video_indices))
    return FaceDataset(
        FaceStore(tuple(tracks.directories[index] for index in video_indices)).read,
        face_indices=np.searchsorted(selected_face_indices, tracks.face_indices[codes.index].to_numpy()),
        labels=(2 * codes - 1).fillna(0).to_numpy(np.int8),
        subject_ids=subject_ids.to_numpy(str),
        aus=[int(au) for au in codes],
        validation_mask=(subject_ids.map(split) == "validation").to_numpy(bool),
    )


def train_detector(
    recordings: Recordings,
    tracks: Tracks,
    split: pd.Series,
    component: Component,
    settings: Settings,
    aus: Sequence[int] = (),
) -> DetectorFile:
    """The cached model of `component`, fitted on `build_dataset(recordings, tracks, split, aus)`."""
    dataset = build_dataset(recordings, tracks, split, aus)
    video_indices = select_training_codes(recordings, tracks, split, aus).index.unique("footage")
    videos = [recordings.videos[index] for index in video_indices]
    simulated, video_hashes = all(video.simulated for video in videos), {video.video_hash for video in videos}
    directory = _fit_detector(
        dataset, component, settings.seed, settings.threads, simulated, sorted(video_hashes)
    )
    pickle_path = directory / PICKLE_FILE
    return DetectorFile(directory / MODEL_FILE, component, pickle_path if pickle_path.exists() else None)


def predict_probabilities(
    detector_file: DetectorFile,
    tracks: Tracks,
    jobs: int | None = None,
    used_videos: Iterable[FaceVideo] | None = None,
) -> pd.DataFrame:
    """Each AU's probability on every tracked frame, indexed like `tracks.face_indices`.

    The model must be compatible with `used_videos`, which by default are all that have a tracked frame.
    """
    if used_videos is None:
        used_videos = (tracks.videos[index] for index in np.unique(tracks.store.directory_indices))
    card = detector_file.card
    card.require_compatible_videos(video.path for video in used_videos if not video.simulated)
    calls = [(detector_file, directory) for directory in tracks.directories]
    directories = _predict_video.map(calls, "Coding", jobs if len(tracks.store) > MAX_SERIAL_FACES else 1)
    probabilities = np.concatenate([np.load(directory / PROBABILITIES_FILE) for directory in directories])
    return pd.DataFrame(probabilities, tracks.face_indices.index, card.aus)


def predict_faces(detector: Detector, store: FaceStore, indices: Rows) -> Probabilities:
    """Shape (len(indices), AUs). The faces are read in batches, and the result is not cached."""
    probabilities = np.empty((len(indices), len(detector.card.aus)), np.float32)
    for start in range(0, len(indices), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        probabilities[batch] = detector.probabilities(store.read(indices[batch]))
    return probabilities


def select_training_codes(
    recordings: Recordings, tracks: Tracks, split: pd.Series, aus: Sequence[int] = ()
) -> pd.DataFrame:
    """The manual codes of `build_dataset`: the training rows, then the validation rows."""
    codes = recordings.sort_codes(recordings.manual[recordings.manual.index.isin(tracks.face_indices.index)])
    split_names = recordings.subjects.reindex(codes.index).map(split)
    varying_aus = [au for au in codes if codes.loc[split_names == "train", au].nunique() == 2]
    selected_aus = [au for au in varying_aus if not aus or au in aus]
    if not selected_aus:
        raise NotComputable("no AU is both present and absent in the training subjects' tracked frames")
    tables = []
    for split_name in ("train", "validation"):
        tables.append(codes.loc[split_names == split_name, selected_aus].dropna(how="all"))
        if tables[-1].empty:
            raise NotComputable(f"no coded frame of the {split_name} subjects could be tracked")
    return pd.concat(tables)


@cached_step("detectors")
def _fit_detector(
    output_directory: Path,
    dataset: FaceDataset,
    component: Component,
    seed: int,
    threads: int,
    simulated: bool,
    video_hashes: list[str],
) -> None:
    rng = create_rng(seed, "detector")
    detector = Detector.fit(component, dataset, rng, threads, output_directory, show_progress=True)
    if detector.unsaved_estimator is not None:
        import cloudpickle  # unlike pickle, it can store a class that is defined in a notebook

        (output_directory / PICKLE_FILE).write_bytes(cloudpickle.dumps(detector.unsaved_estimator))
    card = replace(detector.card, simulated=simulated, seen=video_hashes)
    Detector(card, detector.arrays).save(output_directory / MODEL_FILE)


@cached_step("predictions")
def _predict_video(output_directory: Path, detector_file: DetectorFile, track_directory: Path) -> None:
    store = FaceStore((track_directory,))
    probabilities = predict_faces(detector_file.load(), store, np.arange(len(store)))
    np.save(output_directory / PROBABILITIES_FILE, probabilities)
