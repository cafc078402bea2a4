"""The cached step that tracks each video and stores its registered faces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from kinrepro.core.cached_step import cached_step
from kinrepro.face.detection import AmbiguousFaceError
from kinrepro.face.normalised_storage import write_normalised_faces
from kinrepro.face.storage import FaceStore, write_track
from kinrepro.face.tracker import TrackedFrame
from kinrepro.io.downloads import fetch_weights
from kinrepro.pipeline.checkpointing import track_with_checkpoints

if TYPE_CHECKING:
    from kinrepro.pipeline.recordings import FaceVideo

AMBIGUOUS_MARKER = "ambiguous"  # an empty file in the entry of a photo with several faces


@dataclass(frozen=True)
class Tracks:
    """The tracked frames of `videos`. `directories` has the cache entry of each."""

    videos: Sequence[FaceVideo]
    directories: Sequence[Path]

    @cached_property
    def store(self) -> FaceStore:
        return FaceStore(tuple(self.directories))

    @cached_property
    def face_indices(self) -> pd.Series:
        """Each tracked frame's index in `store`, indexed by (footage, frame) like `Recordings.frames`."""
        levels = self.store.directory_indices, self.store.track["frame"]
        index = pd.MultiIndex.from_arrays(levels, names=["footage", "frame"])
        return pd.Series(range(len(index)), index)

    def list_caveats(self) -> list[str]:
        photo_names = ", ".join(
            sorted(
                video.path.name
                for video, directory in zip(self.videos, self.directories, strict=True)
                if (directory / AMBIGUOUS_MARKER).exists()
            )
        )
        caveat = f"Photos left out, with several faces and none chosen in the sheet: {photo_names}."
        return [caveat] if photo_names else []


def track_videos(videos: Sequence[FaceVideo], jobs: int | None = None, normalised: bool = False) -> Tracks:
    """Track the `videos` that are not cached. If some fail, the others are still tracked and cached.

    With `normalised`, the kinship study's frontal faces are stored as well as the registered faces.
    """
    fetch_weights("tracker")  # once, before the workers need them
    calls = [(video.path, video.face, video.segments, normalised) for video in videos]
    return Tracks(videos, _track_video_faces.map(calls, "Tracking", jobs, keep_going=True))


def write_faces(directory: Path, frames: Iterable[TrackedFrame], normalised: bool) -> None:
    write_track(directory, write_normalised_faces(directory, frames) if normalised else frames)


@cached_step("tracks", resumable=True)
def _track_video_faces(
    output_directory: Path, video: Path, face: str, segments: tuple[range, ...], normalised: bool
) -> None:
    append_faces = partial(write_faces, normalised=normalised)
    try:
        track_with_checkpoints(output_directory, append_faces, video, face, segments)
    except AmbiguousFaceError:
        # Skip an ambiguous photo. Raise for a video, since skipping it would drop a subject's task.
        if segments != (range(1),):
            raise
        append_faces(output_directory, [])
        (output_directory / AMBIGUOUS_MARKER).touch()
