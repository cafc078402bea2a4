"""Normalised faces on disk, uncompressed, since texture features would respond to a codec's blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kinrepro.face.frontalization import NORMALISED_SIZE, frontalize_mesh
from kinrepro.face.landmarks import Points
from kinrepro.io.image import Image

if TYPE_CHECKING:  # keeps the tracker's source out of the cache key of a step that only reads faces
    from kinrepro.face.tracker import TrackedFrame

NORMALISED_FACES_FILE, FRONTAL_MESHES_FILE = "normal.bin", "frontal.bin"
NORMALISED_SHAPE, FRONTAL_MESH_SHAPE = (NORMALISED_SIZE, NORMALISED_SIZE, 3), (468, 2)


def write_normalised_faces(directory: Path, frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    """Yield every frame, after appending the normalised face and frontal mesh of each that has a mesh."""
    from kinrepro.face.normalisation import normalise_face  # imports Numba, which readers do not need

    with (
        (directory / NORMALISED_FACES_FILE).open("ab") as faces_file,
        (directory / FRONTAL_MESHES_FILE).open("ab") as meshes_file,
    ):
        for frame in frames:
            if frame.mesh is not None:
                faces_file.write(normalise_face(frame.frame.image, frame.mesh).data)
                meshes_file.write(frontalize_mesh(frame.mesh).astype(np.float32).tobytes())
            yield frame


def read_frontal_meshes(directory: Path) -> Points:
    """Shape (tracked frames, 468, 2), in pixels of the normalised face."""
    coordinates = np.fromfile(directory / FRONTAL_MESHES_FILE, np.float32)
    return coordinates.reshape(-1, *FRONTAL_MESH_SHAPE).astype(float)


@dataclass(frozen=True)
class NormalisedFaceReader:
    """On-demand access to the `rows` of the files that `write_normalised_faces` stored in `directory`."""

    directory: Path
    rows: NDArray[np.int64]

    def read_meshes(self) -> Points:
        """The frontal meshes, of shape (len(rows), 468, 2)."""
        path = self.directory / FRONTAL_MESHES_FILE
        return _read_records(path, self.rows, FRONTAL_MESH_SHAPE, np.float32).astype(float)

    def __call__(self, indices: NDArray[np.int64]) -> Image:
        """The faces at `rows[indices]`, of shape (len(indices), 128, 128, 3)."""
        path = self.directory / NORMALISED_FACES_FILE
        return _read_records(path, self.rows[indices], NORMALISED_SHAPE, np.uint8)


def _read_records(
    path: Path, rows: NDArray[np.int64], record_shape: tuple[int, ...], dtype: DTypeLike
) -> NDArray[Any]:
    """Read only the given `rows` of a file of fixed-size records."""
    records = np.empty((len(rows), *record_shape), dtype)
    with path.open("rb", buffering=0) as file:
        for record, row in zip(records, rows.tolist(), strict=True):
            file.seek(row * record.nbytes)
            if file.readinto(record.data) < record.nbytes:
                raise OSError(f"{path}: truncated at or before row {row}. Run `kinrepro cache clear`")
    return records
