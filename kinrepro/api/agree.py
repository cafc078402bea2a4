"""`agree`: the agreement between two coding files."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.errors import NotComputable, UserError
from kinrepro.core.files import StrPath, require_writable
from kinrepro.io import limits
from kinrepro.io.codings.coding import (
    UNBOUNDED_SPAN,
    Coding,
    EventCoding,
    FrameCoding,
    FrameTimestamps,
    Span,
    have_same_duration,
)
from kinrepro.io.codings.facs import CODED, get_label_aus, parse_facs
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding
from kinrepro.io.fields import parse_coded_interval, parse_option
from kinrepro.io.tables import write_table
from kinrepro.io.video_reader import read_frame_times
from kinrepro.stats.agreement_table import compute_agreement_by_au


def agree(
    reference: StrPath,
    other: StrPath,
    out: StrPath | None = None,
    *,
    video: StrPath | None = None,
    fps: float | None = None,
    coded: str = "",
    select: str | Sequence[str] = "",
    offset: float | Sequence[float] = 0.0,
    code_map: StrPath | None = None,
    aus: str = "",
    min_intensity: int = 1,
) -> pd.DataFrame:
    """Compute the agreement table of two codings in any formats, joined on the frame, and write it to `out`.

    `video` or `fps` converts seconds to frames. `coded` is `all`, or `START-STOP` in seconds. `select` and
    `offset` are one value for both codings, or one per coding. `aus`, such as `6+12`, selects the AUs.
    The table's `attrs["notes"]` lists what was omitted or assumed.
    """
    coding_paths = (Path(reference), Path(other))
    coded_span = parse_option("coded", coded, parse_coded_interval)
    video, code_map = (Path(path) if path else None for path in (video, code_map))
    if video and fps is not None:
        raise UserError(f"Give --video or --fps, not both (video={video}, fps={fps:g})")
    if fps is not None and not 0 < fps < math.inf:
        raise UserError(f"--fps {fps:g} is not a frame rate: expected a finite number above 0")
    timestamps = FrameTimestamps(read_frame_times(video), video) if video else None
    frame_count = len(timestamps.times) if timestamps else 0
    selections, offsets = _expand_to_pair("select", select), _expand_to_pair("offset", offset)
    codings = [
        read_coding(
            path, CodingReadOptions(selection, code_map, min_intensity, offset_seconds, video), frame_count
        )
        for path, selection, offset_seconds in zip(coding_paths, selections, offsets, strict=True)
    ]
    selected_aus = _parse_aus(aus) or set().union(*(coding.aus for coding in codings))
    timestamps = timestamps or _create_uniform_timestamps(codings, fps, coded_span)
    reference_codes, other_codes = _convert_to_frame_codes(codings, timestamps, selected_aus, coded_span)
    try:
        table = compute_agreement_by_au(
            reference_codes.loc[:, reference_codes.columns.isin(selected_aus)], other_codes
        )
    except NotComputable as error:
        raise UserError(f"{reference} and {other}: {error}") from None
    notes = [note for coding in codings for note in (*coding.notes, *coding.list_assumptions(selected_aus))]
    table.attrs["notes"] = list(dict.fromkeys(notes))
    if out:
        require_writable(Path(out), filter(None, [*coding_paths, video, code_map]))
        write_table(Path(out), table)
    return table


def _convert_to_frame_codes(
    codings: list[Coding], timestamps: FrameTimestamps | None, aus: set[int], coded_span: Span | None
) -> list[pd.DataFrame]:
    reference, other = codings
    has_video = timestamps and timestamps.video
    if not has_video and isinstance(reference, FrameCoding) and isinstance(other, FrameCoding):
        _require_same_frame_rate(reference, other)
        if not timestamps:
            return [reference.codes, other.codes]
    assert timestamps
    return [coding.to_frame_codes(timestamps, aus, coded_span) for coding in codings]


def _require_same_frame_rate(reference: FrameCoding, other: FrameCoding) -> None:
    """Compare the durations of the common frames. Skip the check if either `frame_period` is None."""
    if not (reference.frame_period and other.frame_period):
        return
    frame_counts = [coding.codes.index.max() + 1 for coding in (reference, other)]
    periods = reference.frame_period, other.frame_period
    if not have_same_duration(*(min(frame_counts) * period for period in periods)):
        length_text = " and ".join(
            f"{frame_count} frames ({frame_count * period:.1f} s)"
            for frame_count, period in zip(frame_counts, periods, strict=True)
        )
        raise UserError(f"{reference.path} and {other.path} are at different frame rates: {length_text}")


def _create_uniform_timestamps(
    codings: list[Coding], fps: float | None, coded_span: Span | None
) -> FrameTimestamps | None:
    """Frame times at `fps`, up to the earliest known end of the coded time. None if no input uses seconds."""
    timed_codings = [coding for coding in codings if isinstance(coding, EventCoding) or coding.offset]
    if not timed_codings and coded_span in {None, UNBOUNDED_SPAN}:
        return None
    if fps is None:
        source = timed_codings[0].path if timed_codings else "--coded"
        raise UserError(f"{source} is in seconds, so it needs --video or --fps")
    end_times = [(coded_span or UNBOUNDED_SPAN)[1]]
    for coding in codings:
        if isinstance(coding, FrameCoding):
            end_times.append((coding.codes.index.max() + 1) / fps - coding.offset)
        elif coding.spans.get(CODED):
            end_times.append(max(stop for _, stop in coding.spans[CODED]) - coding.offset)
    duration = min(end_times)
    if duration == math.inf:
        raise UserError(
            f"{codings[0].path} and {codings[1].path}: the coded duration is unknown. "
            "Give --video, or --coded START-STOP"
        )
    if duration * fps > limits.MAX_ROW_COUNT:
        raise UserError(
            f"{duration:g} s at --fps {fps:g} exceeds the limit of {limits.MAX_ROW_COUNT:,} frames"
        )
    return FrameTimestamps(np.arange(max(math.ceil(duration * fps) + 1, 2)) / fps)


def _expand_to_pair[T: (str, float)](option_name: str, argument: T | Sequence[T]) -> Sequence[T]:
    """One value for each coding, from an option that was given once or twice."""
    values = [argument] if isinstance(argument, str | int | float) else list(argument)
    if len(values) not in {1, 2} or any(
        isinstance(value, float) and not abs(value) < 1e9 for value in values
    ):
        raise UserError(
            f"--{option_name} {values} is invalid: give it once for both codings, or once for each"
        )
    return (values * 2)[:2]


def _parse_aus(text: str) -> set[int]:
    aus = set(get_label_aus(parse_facs(text)))
    if text and not aus:
        raise UserError(f"--aus '{text}' is not a list of AUs, such as 6,12")
    return aus
