"""Short benchmarks of each kind of work on this machine, at a run's own settings."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinrepro.au.dataset import FaceDataset
from kinrepro.au.detector import Detector
from kinrepro.core.plugins import Component
from kinrepro.core.settings import Settings, TrainingSettings
from kinrepro.face.detection import AmbiguousFaceError
from kinrepro.face.normalised_storage import NORMALISED_SHAPE
from kinrepro.face.registration import REGISTERED_SIZE, Faces
from kinrepro.face.storage import read_track
from kinrepro.face.tracker import track_video
from kinrepro.io.image import Image
from kinrepro.io.video_writer import write_video
from kinrepro.kinship.dataset import Clip
from kinrepro.kinship.frame_matching import MatchedClips
from kinrepro.ml.schedule import count_training_samples
from kinrepro.pipeline.recordings import FaceVideo
from kinrepro.pipeline.tracking import write_faces

FRAME_COUNT = 40
FACE_COUNT = 16
VALIDATION_COUNT = 4
DEFAULT_FRAME_BYTES = {False: 13_000, True: 63_000}  # by `normalised`; used if no face is found
MIN_TIMED_SECONDS = 1.0
ONE_EPOCH = {"epochs": 1, "max_samples": None}


@dataclass(frozen=True)
class Cost:
    seconds: float = 0
    size: float = 0  # bytes

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.seconds + other.seconds, self.size + other.size)

    def __rmul__(self, factor: float) -> Cost:
        return Cost(factor * self.seconds, factor * self.size)


class CostProfiler:
    """Measures unit costs. Models are fitted to random images, which takes as long as fitting to faces."""

    def __init__(self, settings: Settings, temporary_directory: Path) -> None:
        self.settings, self.temporary_directory = settings, temporary_directory
        self.rng = np.random.default_rng(0)
        images = self.rng.integers(
            256, size=(FACE_COUNT, REGISTERED_SIZE, REGISTERED_SIZE, 3), dtype=np.uint8
        )
        points = self.rng.uniform(40, 160, (FACE_COUNT, 49, 2)).astype(np.float32)
        self.faces = Faces(images, points, Faces.create_blank(FACE_COUNT).shapes)

    def measure_rendering(self, render: Callable[[], Iterable[Image]], fps: float) -> tuple[Cost, FaceVideo]:
        """The rendering cost per frame, and a video to track. The cache stores each video twice."""
        path = Path(tempfile.mkdtemp(dir=self.temporary_directory), "sample.mp4")
        frame_count = len(list(itertools.islice(render(), FRAME_COUNT)))  # also compiles the renderer
        seconds = _time_call(write_video, path, itertools.islice(render(), FRAME_COUNT), fps, simulated=True)
        cost = 1 / frame_count * Cost(seconds, 2 * path.stat().st_size)
        return cost, FaceVideo(path, "", True, "", (range(frame_count),))

    def measure_tracking(self, video: FaceVideo, normalised: bool) -> Cost:
        """The tracking cost per frame. The first frame is not timed, since seeking to it may be slow."""
        frame_indices = max(video.segments, key=len)[:FRAME_COUNT]
        directory = Path(tempfile.mkdtemp(dir=self.temporary_directory))
        untimed_count, seconds = int(len(frame_indices) > 1), 0.0
        try:
            for _ in range(2):  # the first pass compiles
                frames = track_video(video.path, video.face, [frame_indices])
                write_faces(directory, itertools.islice(frames, untimed_count), normalised)
                seconds = _time_call(write_faces, directory, frames, normalised)
        except AmbiguousFaceError:
            if video.segments != (range(1),):  # the run skips such a photo, and stops at such a video
                raise
        face_count = len(read_track(directory))
        total_bytes = sum(path.stat().st_size for path in directory.iterdir())
        frame_bytes = total_bytes / face_count if face_count else DEFAULT_FRAME_BYTES[normalised]
        return Cost(seconds / (len(frame_indices) - untimed_count), frame_bytes)

    def measure_training(
        self, component: Component, au_count: int, example_count: int
    ) -> tuple[Cost, Detector]:
        """The cost of fitting `component` to `example_count` faces, and a detector for `measure_coding`."""
        sample_count, detectors = example_count, list[Detector]()
        if isinstance(component.settings, TrainingSettings):
            sample_count = count_training_samples(component.settings, example_count)
            component = replace(component, settings=component.settings.model_copy(update=ONE_EPOCH))

        def fit_detector(row_count: int) -> None:
            dataset, threads = self._create_dataset(row_count, au_count), self.settings.threads
            detectors[:] = [Detector.fit(component, dataset, self.rng, threads, self.temporary_directory)]

        seconds = sample_count * _time_per_example(fit_detector, sample_count)
        return Cost(seconds, sum(array.nbytes for array in detectors[0].arrays.values())), detectors[0]

    def measure_coding(self, detector: Detector) -> Cost:
        """The cost per frame of `detector.probabilities`."""
        detector.probabilities(self.faces)  # loads and compiles
        return Cost(_time_call(detector.probabilities, self.faces) / FACE_COUNT)

    def measure_appearance(self, face_region: str) -> tuple[Cost, Cost]:
        """The time per training example, and the size, of the appearance network for `face_region`."""
        from kinrepro.kinship.appearance import fit_appearance_network  # imports torch
        from kinrepro.kinship.generator import WINDOWS

        faces = self.rng.integers(256, size=(FACE_COUNT, *NORMALISED_SHAPE), dtype=np.uint8)
        settings, byte_counts = self.settings.appearance.model_copy(update=ONE_EPOCH), []

        def fit_network(frame_count: int) -> None:
            clip = create_blank_clip("", "", "", frame_count)
            clip = replace(clip, read_faces=lambda indices: faces[indices % FACE_COUNT])
            matches = [MatchedClips(clip, clip, np.arange(frame_count))]
            network = fit_appearance_network(matches, WINDOWS[face_region], settings, self.rng)
            byte_counts.append(sum(tensor.nbytes for tensor in network.state_dict().values()))

        return Cost(_time_per_example(fit_network)), Cost(size=byte_counts[0])

    def _create_dataset(self, training_count: int, au_count: int) -> FaceDataset:
        row_indices = np.arange(training_count + VALIDATION_COUNT)
        labels = self.rng.choice(np.array([-1, 1], np.int8), (len(row_indices), au_count))
        aus, validation_mask = list(range(au_count)), row_indices >= training_count
        return FaceDataset(
            self.faces.__getitem__,
            row_indices % FACE_COUNT,
            labels,
            row_indices.astype(str),
            aus,
            validation_mask,
        )


def create_blank_clip(subject: str, expression: str, kind: str, frame_count: int) -> Clip:
    """A clip with a length and no measurements, for counting frames."""
    points, aus = np.empty((frame_count, 0, 2)), np.empty((frame_count, 0))
    return Clip("", subject, expression, kind, 0, points, aus, np.empty, points.copy)


def _time_call[**P](function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def _time_per_example(fit: Callable[[int], object], max_count: float = float("inf")) -> float:
    """The marginal seconds per example of `fit(example_count)`, or the mean if `max_count` is reached.

    `example_count` grows until it adds `MIN_TIMED_SECONDS`. `max_count` bounds a constant-time `fit`.
    """
    fit(FACE_COUNT)  # imports and compiles
    base_seconds, example_count = _time_call(fit, FACE_COUNT), 4 * FACE_COUNT
    while (seconds := _time_call(fit, example_count)) - base_seconds < MIN_TIMED_SECONDS:
        if example_count >= max_count:
            return seconds / example_count
        example_count = int(min(3 * example_count, max_count))
    return (seconds - base_seconds) / (example_count - FACE_COUNT)
