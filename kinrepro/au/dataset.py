"""The labelled faces that a detector is fitted on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinrepro.face.registration import Faces

Probabilities = NDArray[np.float32]  # (faces, AUs)
Rows = NDArray[np.int64]


@dataclass(frozen=True)
class FaceDataset:
    """Labelled registered faces, which stay on disk until `read_faces` or `iter_batches` reads them.

    Training rows come first, then validation rows. No subject has rows of both kinds.
    """

    face_reader: Callable[[Rows], Faces]  # takes values of `face_indices`
    face_indices: Rows
    labels: NDArray[np.int8]  # (rows, AUs): +1 present, -1 absent, 0 unknown
    subject_ids: NDArray[np.str_]
    aus: list[int]  # the AU of each column of `labels`
    validation_mask: NDArray[np.bool_]  # true in the rows of validation subjects

    def __getitem__(self, rows: Rows | NDArray[np.bool_] | slice) -> Self:
        return replace(
            self,
            face_indices=self.face_indices[rows],
            labels=self.labels[rows],
            subject_ids=self.subject_ids[rows],
            validation_mask=self.validation_mask[rows],
        )

    def __len__(self) -> int:
        return len(self.face_indices)

    def read_faces(self, rows: Rows | slice) -> Faces:
        return self.face_reader(self.face_indices[rows])

    def iter_batches(self, batch_size: int = 64) -> Iterator[tuple[Faces, NDArray[np.int8]]]:
        """The faces and labels of all rows in order, at most `batch_size` at a time."""
        return ((self.read_faces(rows), self.labels[rows]) for rows in self.split_rows(batch_size))

    def split_rows(self, batch_size: int = 64) -> list[Rows]:
        """All row indices in order, in batches of at most `batch_size`."""
        return np.split(np.arange(len(self)), range(batch_size, len(self), batch_size))
