"""The cached steps of `track` and `code`: each writes one table with a row for each frame of a video."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from kinrepro.au.detector import THRESHOLD, DetectorFile
from kinrepro.core.cached_step import cached_step
from kinrepro.face.registration import Faces, RegisteredFace
from kinrepro.face.tracker import TrackedFrame
from kinrepro.io.frame_table import (
    LANDMARK_COLUMNS,
    POSE_COLUMNS,
    FrameRow,
    append_frames,
    get_au_column_formats,
)
from kinrepro.pipeline.checkpointing import track_with_checkpoints

TABLE_NAME = "table.csv"
BATCH_SIZE = 32
FrameFace = tuple[int, float, tuple[float, float, float], RegisteredFace | None]  # index, time, pose, face


@cached_step("tables", resumable=True)
def write_landmark_table(
    output_directory: Path, video: Path, face: str, *, threads: int = 1, show_progress: bool = False
) -> None:
    """Write the head pose and the 49 landmarks of each frame."""
    append_rows = partial(_append_rows, POSE_COLUMNS | LANDMARK_COLUMNS, _iter_landmark_rows)
    track_with_checkpoints(
        output_directory, append_rows, video, face, threads=threads, show_progress=show_progress
    )


@cached_step("tables", resumable=True)
def write_au_table(
    output_directory: Path,
    video: Path,
    face: str,
    detector_file: DetectorFile,
    *,
    threads: int = 1,
    show_progress: bool = False,
) -> None:
    """Write the head pose of each frame, and the probability and presence of each AU."""
    column_formats = POSE_COLUMNS | get_au_column_formats(detector_file.card.aus)
    append_rows = partial(_append_rows, column_formats, partial(_iter_au_rows, detector_file))
    track_with_checkpoints(
        output_directory, append_rows, video, face, threads=threads, show_progress=show_progress
    )


def _append_rows(
    column_formats: dict[str, str],
    iter_rows: Callable[[Iterable[TrackedFrame]], Iterable[FrameRow]],
    directory: Path,
    frames: Iterable[TrackedFrame],
) -> None:
    append_frames(directory / TABLE_NAME, column_formats, iter_rows(frames))


def _iter_landmark_rows(frames: Iterable[TrackedFrame]) -> Iterator[FrameRow]:
    for tracked_frame in frames:
        values = (
            None
            if tracked_frame.mesh is None
            else [*tracked_frame.pose, *tracked_frame.points.T.ravel().tolist()]
        )
        yield tracked_frame.frame.index, tracked_frame.frame.time, values


def _iter_au_rows(detector_file: DetectorFile, frames: Iterable[TrackedFrame]) -> Iterator[FrameRow]:
    # Prediction runs in a second thread, so that decoding and tracking continue meanwhile.
    with ThreadPoolExecutor(1) as executor:
        pending_batches = deque[Future[list[FrameRow]]]()
        for batch in itertools.batched(map(_extract_face, frames), BATCH_SIZE, strict=False):
            pending_batches.append(executor.submit(_predict_rows, detector_file, batch))
            if len(pending_batches) > 1:
                yield from pending_batches.popleft().result()
        for pending_batch in pending_batches:
            yield from pending_batch.result()


def _extract_face(tracked_frame: TrackedFrame) -> FrameFace:
    """Drop the decoded image, so that a pending batch holds only the small registered faces."""
    face = None if tracked_frame.mesh is None else tracked_frame.register_face()
    return tracked_frame.frame.index, tracked_frame.frame.time, tracked_frame.pose, face


def _predict_rows(detector_file: DetectorFile, batch: Sequence[FrameFace]) -> list[FrameRow]:
    faces = [face for *_, face in batch if face]
    probabilities = detector_file.load().probabilities(Faces.stack(faces)) if faces else ()
    au_values = ([*row, *(row >= THRESHOLD)] for row in probabilities)
    return [(index, time, [*pose, *next(au_values)] if face else None) for index, time, pose, face in batch]
