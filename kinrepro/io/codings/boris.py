"""Reader of BORIS's aggregated events."""

import math
from pathlib import Path

import pandas as pd

from kinrepro.core.errors import UserError
from kinrepro.io.codings.events import Event, parse_event_time, parse_modifiers
from kinrepro.io.codings.options import Selector
from kinrepro.io.sheet import get_file_name
from kinrepro.io.tables import parse_column

NO_SUBJECT = "no focal subject"


def is_boris_header(header: list[str]) -> bool:
    return {"behavior", "start (s)", "stop (s)"} <= set(header)


def read_boris(path: Path, table: pd.DataFrame, selector: Selector, offset: float) -> list[Event]:
    """Read one observation. Events in its other videos have no span: they declare a subject and a code."""
    if "observation id" in table:
        table = table[table["observation id"] == selector.select_one("observation", table["observation id"])]
    table = table[table["behavior"] != ""]
    if (
        "time offset (s)" in table
        and not offset
        and parse_column(path, table["time offset (s)"], parse_event_time).any()
    ):
        raise UserError(
            f"{path}: the observation has a time offset. Give it as the sheet's offset, or --offset"
        )
    spans = pd.DataFrame(
        {name: parse_column(path, table[f"{name} (s)"], parse_event_time) for name in ("start", "stop")}
    )
    if "behavior type" in table:
        is_point = table["behavior type"].str.lower() == "point"
        spans["stop"] = spans["stop"].fillna(spans["start"][is_point])
    video_spans = _crop_spans_to_video(path, table, spans, selector, offset)
    spans_by_row = {row_number: (start, stop) for row_number, start, stop in video_spans.itertuples()}
    events = []
    for row_number, row in table.to_dict("index").items():
        subject = row.get("subject", "")
        context = {"subject": "" if subject.lower() == NO_SUBJECT else subject}
        events.append(Event(row["behavior"], spans_by_row.get(row_number), parse_modifiers(row), context))
    return events


def _crop_spans_to_video(
    path: Path, table: pd.DataFrame, spans: pd.DataFrame, selector: Selector, offset: float
) -> pd.DataFrame:
    """Return the rows of `spans` in the selected video, with times that are video time plus `offset`.

    BORIS's times are cumulative over the videos of an observation.
    """
    if len(durations := _parse_video_durations(table)) > 1:
        video = selector.select_one("video", durations.index)
        if offset:
            return spans
        spans = spans - durations.shift(fill_value=0).cumsum()[video]
        is_before = (spans["start"] < 0) & ~(spans["stop"] > 1e-6)
        is_after = spans["start"] >= durations[video]
        return spans[~is_before & ~is_after].clip(0, durations[video])
    # Older versions export no durations, only the video in which each event starts.
    videos = table.get("media file name", table.get("media file"))
    if videos is None or videos.nunique() < 2:
        return spans
    starts_in_video = videos == selector.select_video_path(videos)
    if not offset and not starts_in_video[spans["start"].fillna(math.inf).idxmin()]:
        raise UserError(
            f"{path}: BORIS's times are cumulative over the videos of an observation. For a later video, "
            "give the total duration of those before it as the sheet's offset, or --offset"
        )
    return spans[starts_in_video | ((spans["start"] < offset) & (offset < spans["stop"]))]


def _parse_video_durations(table: pd.DataFrame) -> pd.Series:
    """Return the seconds of each video of player 1, by file name. Empty if the export has none."""
    first_row = table.iloc[0] if len(table) else pd.Series()
    source_text = first_row.get("source", "").partition("|")[0].removeprefix("player #1:")
    duration_text = first_row.get("media duration (s)", "").partition("|")[0].replace(",", ".")
    names = [get_file_name(video_path) for video_path in source_text.split(";")]
    durations = pd.to_numeric(pd.Series(duration_text.split(";")), errors="coerce").dropna()
    return durations.set_axis(names) if len(durations) == len(set(names)) == len(names) else durations[:0]
