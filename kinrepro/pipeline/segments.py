"""Aligning each row of a sheet, and its coding, with the frames of its video."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.core.cache import get_content_hash
from kinrepro.core.errors import UserError
from kinrepro.core.files import require_file
from kinrepro.io.codings.coding import OVERRUN_TOLERANCE_SECONDS, Coding, EventCoding, FrameTimestamps, Span
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding
from kinrepro.io.fields import parse_coded_interval
from kinrepro.io.sheet import Recording
from kinrepro.io.video_reader import select_frame_range
from kinrepro.pipeline.timestamps import get_video_timeline


@dataclass(frozen=True)
class Segment:
    """The frames of a video that one row of the sheet covers."""

    recording: Recording
    video_hash: str
    simulated: bool
    frames: range
    times: NDArray[np.float64]  # of `frames`, in seconds
    codes: pd.DataFrame | None  # frames by AUs, indexed by the video's frame index

    def overlaps(self, other: Segment) -> bool:
        return max(self.frames.start, other.frames.start) < min(self.frames.stop, other.frames.stop)


@dataclass(frozen=True)
class LoadedRecording:
    """A row whose files have been read. `build_segment` needs the AUs of all rows, so it comes later."""

    recording: Recording
    timestamps: FrameTimestamps
    simulated: bool
    frames: range
    coding: Coding | None


def load_recording(row: Recording) -> LoadedRecording:
    require_file(row.video)
    times, simulated = get_video_timeline(row.video)
    timestamps, frames = FrameTimestamps(times, row.video), select_frame_range(times, row.start, row.stop)
    if not frames or timestamps.duration_seconds + OVERRUN_TOLERANCE_SECONDS < row.stop < math.inf:
        raise UserError(
            f"{row.start:g} to {row.stop:g} s is not within {row.video}, "
            f"which lasts {timestamps.duration_seconds:g} s"
        )
    coding = None
    if row.coding:
        identifiers = {"subject": row.subject, "coder": row.coder, "face": row.face}
        options = CodingReadOptions(
            row.select, row.code_map, row.min_intensity, row.offset, row.video, identifiers, row.imported
        )
        coding = read_coding(row.coding, options, len(times))
    return LoadedRecording(row, timestamps, simulated, frames, coding)


def build_segment(loaded_row: LoadedRecording, study_aus: Iterable[int]) -> Segment:
    """Join the row's `labels` and its coding. An event coding marks unmentioned `study_aus` as absent."""
    row, frames, coding = loaded_row.recording, loaded_row.frames, loaded_row.coding
    codes = pd.DataFrame(row.labels, index=frames, dtype=np.float32) if row.labels else None
    if coding:
        if duplicate_aus := sorted(set(row.labels) & coding.aus):
            raise UserError(f"AU{duplicate_aus[0]} is given both in the sheet and in {row.coding}")
        aus = set(study_aus) - set(row.labels)
        file_codes = coding.to_frame_codes(loaded_row.timestamps, aus, _parse_coded_span(row, coding))
        file_codes = file_codes.loc[frames.start : frames.stop - 1]
        if file_codes.empty:
            raise UserError(
                f"{row.coding} has no frame in this segment of {row.video}. Check start, stop and offset"
            )
        codes = file_codes if codes is None else codes.join(file_codes)
    times = loaded_row.timestamps.times[frames.start : frames.stop]
    return Segment(row, get_content_hash(row.video), loaded_row.simulated, frames, times, codes)


def _parse_coded_span(row: Recording, coding: Coding) -> Span | None:
    """The `coded` column, or else `start` and `stop`. For a frame table, an invalid value is ignored."""
    try:
        span = parse_coded_interval(row.coded)
    except ValueError as expected_format:
        if isinstance(coding, EventCoding):
            raise UserError(f"coded '{row.coded}' is not {expected_format}") from None
        return None
    return span or ((row.start, row.stop) if row.stop < math.inf else None)
