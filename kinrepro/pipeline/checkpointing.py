"""Tracking a video in chunks with checkpoints, so that an interrupted run resumes after its last chunk."""

import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import cv2

from kinrepro.core import progress
from kinrepro.core.cached_step import cached_step
from kinrepro.core.files import write_atomically
from kinrepro.face.detection import AmbiguousFaceError, draw_face_boxes
from kinrepro.face.tracker import TrackedFrame, Tracker, track_video
from kinrepro.io.image import Image
from kinrepro.io.video_reader import read_header

CHUNK_FRAMES = 1600  # frames between checkpoints: a few seconds of work, and a multiple of every batch size
CHECKPOINT_FILE, FACE_BOXES_FILE = "checkpoint.json", "faces.png"


def track_with_checkpoints(
    directory: Path,
    append: Callable[[Path, Iterable[TrackedFrame]], object],
    video: Path,
    face: str,
    frames: Sequence[range] | None = None,
    threads: int = 1,
    show_progress: bool = False,
) -> None:
    """Call `append(directory, chunk)` on each chunk of tracked frames. It must only append to files there.

    The files are the same whether or not the run was interrupted.
    """
    checkpoint_path = directory / CHECKPOINT_FILE
    tracker = _restore_checkpoint(directory) or Tracker(face)
    tracked_frames = _explain_ambiguous_faces(track_video(video, tracker, frames, threads))
    if show_progress:
        frame_count = read_header(video).expected_frame_count
        remaining_count = frame_count and max(frame_count - tracker.next_frame, 1)
        tracked_frames = iter(progress.show_progress(tracked_frames, "Frames", remaining_count))
    for chunk_index, first_frame in enumerate(tracked_frames):
        append(directory, itertools.chain([first_frame], itertools.islice(tracked_frames, CHUNK_FRAMES - 1)))
        # A video shorter than one chunk is faster to track again than to checkpoint.
        if chunk_index or tracker.next_frame - first_frame.frame.index >= CHUNK_FRAMES:
            checkpoint = {"sizes": _get_file_sizes(directory), "tracker": tracker.get_state()}
            with write_atomically(checkpoint_path) as temporary_path:
                temporary_path.write_text(json.dumps(checkpoint))
    checkpoint_path.unlink(missing_ok=True)


def _explain_ambiguous_faces(tracked_frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    """Re-raise an `AmbiguousFaceError` with the path of a cached image of the face bounding boxes."""
    try:
        yield from tracked_frames
    except AmbiguousFaceError as error:
        assert error.image
        image_path = _write_face_boxes(draw_face_boxes(error.image)) / FACE_BOXES_FILE
        raise AmbiguousFaceError(f"{error}. They are marked in {image_path}") from None


@cached_step("faces")
def _write_face_boxes(output_directory: Path, image: Image) -> None:
    (output_directory / FACE_BOXES_FILE).write_bytes(cv2.imencode(".png", image[..., ::-1])[1].tobytes())


def _restore_checkpoint(directory: Path) -> Tracker | None:
    """Truncate the files to their checkpointed sizes and return the tracker.

    Without a valid checkpoint, truncate them to zero and return None.
    """
    checkpoint_path, file_sizes = directory / CHECKPOINT_FILE, _get_file_sizes(directory)
    checkpoint = json.loads(checkpoint_path.read_bytes()) if checkpoint_path.exists() else None
    if checkpoint and any(file_sizes.get(name, -1) < size for name, size in checkpoint["sizes"].items()):
        checkpoint_path.unlink()
        checkpoint = None
    for name in file_sizes:
        os.truncate(directory / name, checkpoint["sizes"].get(name, 0) if checkpoint else 0)
    return Tracker.from_state(checkpoint["tracker"]) if checkpoint else None


def _get_file_sizes(directory: Path) -> dict[str, int]:
    paths = (path for path in directory.iterdir() if path.is_file() and path.name != CHECKPOINT_FILE)
    return {path.name: path.stat().st_size for path in paths}
