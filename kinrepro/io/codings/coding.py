"""Frame codings and event codings, and their conversion to codes on a video's frames.

Codes are a table indexed by frame, with a column for each AU number: 1 present, 0 absent and NaN unknown.
A frame that is not listed is unknown.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.core.errors import UserError
from kinrepro.io.codings.facs import CODED, UNCODABLE
from kinrepro.io.video_reader import compute_frame_period, select_frame_range

Span = tuple[float, float]  # start and stop, in seconds
UNBOUNDED_SPAN: Span = 0.0, math.inf
OVERRUN_TOLERANCE_SECONDS = 1.0  # a coder may stop an event slightly after the video's end


@dataclass(frozen=True)
class FrameTimestamps:
    """Each frame's time in seconds. Without `video`, they come from a frame rate and the end is unknown."""

    times: NDArray[np.float64]
    video: Path | None = None

    @property
    def duration_seconds(self) -> float:
        return float(self.times[-1] + compute_frame_period(self.times))

    def __str__(self) -> str:
        return f"{len(self.times)} frames ({self.duration_seconds:.1f} s)"


@dataclass(frozen=True)
class FrameCoding:
    """The codes of a file that has a row for each frame."""

    path: Path
    codes: pd.DataFrame
    offset: float = 0.0
    frame_period: float | None = None  # seconds per frame, if the file has timestamps
    notes: Sequence[str] = ()

    @property
    def aus(self) -> set[int]:
        return set(self.codes.columns)

    def list_assumptions(self, aus: Iterable[int]) -> list[str]:
        return []

    def to_frame_codes(
        self, timestamps: FrameTimestamps, aus: Iterable[int] = (), coded_span: Span | None = None
    ) -> pd.DataFrame:
        """Return the codes of the file's frames within `coded_span`. AUs that it lacks are not added."""
        self._require_matching_video(timestamps)
        frame_offset = round(self.offset / compute_frame_period(timestamps.times))
        codes = self.codes.set_axis(self.codes.index - frame_offset)
        frame_range = select_frame_range(timestamps.times, *(coded_span or UNBOUNDED_SPAN))
        return codes.loc[frame_range.start : frame_range.stop - 1]

    def _require_matching_video(self, timestamps: FrameTimestamps) -> None:
        video, times, last_index = timestamps.video, timestamps.times, self.codes.index.max()
        # With an offset, the coding may be of a longer recording.
        if video and not self.offset and last_index >= len(times):
            is_one_based = last_index == len(times) and self.codes.index.min() == 1
            hint = " Frames count from 0." if is_one_based else ""
            raise UserError(
                f"{self.path} runs to frame {last_index}, but {video} has only {timestamps}.{hint}"
            )
        # At a variable frame rate, some tools use the mean rate and others the timestamps.
        expected_times = [last_index * compute_frame_period(times), *times[last_index : last_index + 1]]
        if self.frame_period and not any(
            have_same_duration(last_index * self.frame_period, expected_time)
            for expected_time in expected_times
        ):
            length_text = f"it has {last_index + 1} frames ({(last_index + 1) * self.frame_period:.1f} s)"
            detail = (
                f"{video}: {length_text}, and the video has {timestamps}"
                if video
                else f"--fps: {length_text}"
            )
            raise UserError(f"{self.path} is at another frame rate than {detail}")


@dataclass(frozen=True)
class EventCoding:
    """The spans in which each AU or marker is active. Subtracting `offset` gives video time."""

    path: Path
    spans: dict[int | str, list[Span]]
    unknown_spans: dict[int, list[Span]] = field(default_factory=dict)  # where one AU could not be coded
    offset: float = 0.0
    notes: Sequence[str] = ()

    @property
    def aus(self) -> set[int]:
        return {au for au in self.spans if isinstance(au, int)}

    @property
    def end_time(self) -> float:
        """The stop of the last event, in video time."""
        return max((stop for spans in self.spans.values() for _, stop in spans), default=0) - self.offset

    def list_assumptions(self, aus: Iterable[int]) -> list[str]:
        missing_aus = ", ".join(f"AU{au}" for au in sorted(set(aus) - self.aus))
        return (
            [f"{self.path.name}: never mentioned, so counted as absent: {missing_aus}."]
            if missing_aus
            else []
        )

    def to_frame_codes(
        self, timestamps: FrameTimestamps, aus: Iterable[int] = (), coded_span: Span | None = None
    ) -> pd.DataFrame:
        """Return the codes of `self.aus` and `aus`, within both `coded_span` and any `coded` events."""
        if coded_span is None and not self.spans.get(CODED):
            raise UserError(
                f"{self.path}: lists only when AUs are present, not which time was coded. Give the sheet's "
                "start and stop or coded = all, a tier called coded, or --coded all or START-STOP"
            )
        video = timestamps.video
        if (
            video
            and not self.offset
            and self.end_time > timestamps.duration_seconds + OVERRUN_TOLERANCE_SECONDS
        ):
            raise UserError(f"{self.path} runs to {self.end_time:.1f} s, but {video} has only {timestamps}")
        coding_times = timestamps.times + self.offset
        coded_mask = _compute_frame_mask([coded_span or UNBOUNDED_SPAN], timestamps.times)
        coded_mask &= ~_compute_frame_mask(self.spans.get(UNCODABLE, ()), coding_times)
        if self.spans.get(CODED):
            coded_mask &= _compute_frame_mask(self.spans[CODED], coding_times)
        codes = {}
        for au in sorted({*self.aus, *aus}):
            present_mask = _compute_frame_mask(self.spans.get(au, ()), coding_times)
            unknown_mask = _compute_frame_mask(self.unknown_spans.get(au, ()), coding_times)
            codes[au] = np.where(unknown_mask, np.nan, present_mask)[coded_mask]
        return pd.DataFrame(codes, pd.Index(np.flatnonzero(coded_mask), name="frame"), dtype=np.float32)


Coding = FrameCoding | EventCoding


def index_by_frame(path: Path, codes: pd.DataFrame, frame_indices: pd.Series) -> pd.DataFrame:
    """Index `codes` by the zero-based `frame_indices`. Both are indexed by row number."""
    if frame_indices.duplicated().any():
        row_number = frame_indices.duplicated().idxmax()
        raise UserError(
            f"{path}, row {row_number}: frame {frame_indices[row_number]} is listed twice. "
            "The table may contain two faces"
        )
    if (frame_indices < 0).any():
        raise UserError(f"{path}, row {frame_indices.idxmin()}: frame 0, in a format that counts from 1")
    if codes.empty:
        raise UserError(f"{path}: no AU is coded on any frame")
    return codes.set_axis(pd.Index(frame_indices, name="frame")).sort_index()


def have_same_duration(first_seconds: float, second_seconds: float) -> bool:
    """Compare with a 2% tolerance, which distinguishes 25 from 24 fps, but not 30 from 29.97."""
    return math.isclose(first_seconds, second_seconds, rel_tol=0.02, abs_tol=0.05)


def _compute_frame_mask(spans: Iterable[Span], times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the frames whose time is in a span. A point event marks the frame displayed at its time."""
    mask = np.zeros(len(times), bool)
    for start, stop in spans:
        if start == stop and times[0] - 1e-3 < start < times[-1] + compute_frame_period(times):
            mask[np.searchsorted(times, start + 1e-3) - 1] = True
        frame_range = select_frame_range(times, start, stop)
        mask[frame_range.start : frame_range.stop] = True
    return mask
