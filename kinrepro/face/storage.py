"""Tracks and registered faces on disk, so that training reads one batch at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from kinrepro.face.registration import Faces, RegisteredFace

if TYPE_CHECKING:  # keeps the tracker's source out of the cache key of a step that only reads faces
    from kinrepro.face.tracker import TrackedFrame

TRACK_FILE, REGISTERED_FACES_FILE = "track.bin", "faces.bin"
# JPEG takes a tenth of the raw size, which is 28 GB for the infant paper's 230,000 frames.
JPEG_OPTIONS = cv2.IMWRITE_JPEG_QUALITY, 95
SHAPE_BYTE_COUNT = 468 * 3 * 2  # of one float16 frontal shape
TRACK_DTYPE = np.dtype(
    [
        ("frame", np.int64),
        ("pose", np.float32, 3),
        ("points", np.float32, (49, 2)),  # landmarks in the video frame
        ("registered", np.float32, (49, 2)),  # landmarks in the registered face
        ("start", np.int64),  # byte offset in `REGISTERED_FACES_FILE` of the shape, which the JPEG follows
        ("length", np.int64),  # byte count of the JPEG
    ]
)


def write_track(directory: Path, frames: Iterable[TrackedFrame]) -> None:
    """Append the track row and registered face of each frame that has a mesh."""
    with (
        (directory / REGISTERED_FACES_FILE).open("ab") as faces_file,
        (directory / TRACK_FILE).open("ab") as track_file,
    ):
        for frame in frames:
            if frame.mesh is not None:
                face = frame.register_face()
                _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(face.image, cv2.COLOR_RGB2BGR), JPEG_OPTIONS)
                row = frame.frame.index, frame.pose, frame.points, face.points, faces_file.tell(), jpeg.size
                track_file.write(np.array(row, TRACK_DTYPE).tobytes())
                faces_file.write(face.shape.tobytes() + jpeg.tobytes())


def read_track(directory: Path) -> NDArray[np.void]:
    """One `TRACK_DTYPE` row per tracked frame."""
    return np.fromfile(directory / TRACK_FILE, TRACK_DTYPE)


@dataclass(frozen=True)
class FaceStore:
    """The registered faces that `write_track` stored in `directories`, indexed consecutively from 0."""

    directories: tuple[Path, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "directories", tuple(self.directories))

    @cached_property
    def track(self) -> NDArray[np.void]:
        """One `TRACK_DTYPE` row per face."""
        return np.concatenate([read_track(directory) for directory in self.directories])

    @cached_property
    def directory_indices(self) -> NDArray[np.int64]:
        """For each face, its index in `directories`."""
        file_sizes = np.array([(directory / TRACK_FILE).stat().st_size for directory in self.directories])
        return np.repeat(np.arange(len(self.directories)), file_sizes // TRACK_DTYPE.itemsize)

    @cached_property
    def _face_paths(self) -> list[str]:
        return [str(directory / REGISTERED_FACES_FILE) for directory in self.directories]

    def __len__(self) -> int:
        return len(self.directory_indices)

    def read(self, indices: NDArray[np.int64]) -> Faces:
        return Faces.stack(map(self._read_face, indices))

    def _read_face(self, index: int) -> RegisteredFace:
        row, path = self.track[index], self._face_paths[self.directory_indices[index]]
        record = np.fromfile(path, np.uint8, SHAPE_BYTE_COUNT + row["length"], offset=row["start"])
        image = np.asarray(cv2.imdecode(record[SHAPE_BYTE_COUNT:], cv2.IMREAD_COLOR_RGB))
        shape = record[:SHAPE_BYTE_COUNT].view(np.float16).reshape(-1, 3)
        return RegisteredFace(image, row["registered"], shape)
