"""The per-frame table that `track` and `code` write. Rows are streamed, so memory use is constant."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinrepro.core.files import file_starts_with

LANDMARK_COLUMNS = {f"{axis}_{point}": "%.2f" for axis in "xy" for point in range(49)}
POSE_COLUMNS = dict.fromkeys(("yaw", "pitch", "roll"), "%.2f")
HEADER_PREFIX = "frame,time,tracked,yaw,pitch,roll,"
FrameRow = tuple[int, float, Sequence[float] | None]  # frame, time, and values (None if untracked)


def get_au_column_formats(aus: Sequence[int]) -> dict[str, str]:
    return {f"AU{au}": "%.4f" for au in aus} | {f"AU{au}_present": "%d" for au in aus}


def append_frames(path: Path, columns: dict[str, str], rows: Iterable[FrameRow]) -> None:
    """Append `rows` to `path`. `columns` maps each column after `tracked` to its printf format."""
    tracked_format = ",".join(["%d,%.6f,1", *columns.values()]) + "\n"
    untracked_format = "%d,%.6f,0" + "," * len(columns) + "\n"
    with path.open("a", newline="") as file:
        if not file.tell():
            file.write(",".join(["frame", "time", "tracked", *columns]) + "\n")
        for frame_index, time, values in rows:
            if values is None:
                file.write(untracked_format % (frame_index, time))
            else:
                file.write(tracked_format % (frame_index, time, *values))


def read_landmarks(path: Path) -> Iterator[NDArray[np.float64] | None]:
    """Yield each frame's landmarks, shape (49, 2), from a table of `track`. None for an untracked frame."""
    with path.open() as file:
        for line in itertools.islice(file, 1, None):
            cells = line.rstrip().split(",")[-len(LANDMARK_COLUMNS) :]
            yield np.array(cells, float).reshape(2, -1).T if cells[0] else None


def read_presence(path: Path, aus: Sequence[int]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Read a table of `code`: times in seconds, shape (frames,), and 1, 0 or NaN, shape (frames, AUs)."""
    column_indices = [1, *range(-len(aus), 0)]  # `time` and the trailing `AU*_present` columns
    table = np.loadtxt(
        path, delimiter=",", skiprows=1, usecols=column_indices, converters=_parse_float, ndmin=2
    )
    return table[:, 0], table[:, 1:]


def _parse_float(cell: str) -> float:
    return float(cell or "nan")


def is_frame_table(path: Path) -> bool:
    return file_starts_with(HEADER_PREFIX, path)
