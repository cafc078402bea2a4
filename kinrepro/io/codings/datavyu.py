"""Readers of Datavyu's `.opf` files and CSV exports."""

import re
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import pandas as pd

from kinrepro.core.errors import UserError
from kinrepro.io import limits
from kinrepro.io.codings.events import Event
from kinrepro.io.codings.options import Selector
from kinrepro.io.tables import decode_text, parse_column

VERSION_LINE = "#4"
TIMESTAMP_PATTERN = r"([0-9]{1,4}):([0-9]{2}):([0-9]{2}):([0-9]{3})"
CELL_PATTERN = re.compile(rf"{TIMESTAMP_PATTERN},{TIMESTAMP_PATTERN},\(?(.*?)\)?")
COLUMN_PATTERN = re.compile(r"(.+?) \((?:MATRIX|NOMINAL|TEXT|INTEGER|FLOAT)\b.*?(?:\)-(.*)|\))")
VALUE_PATTERN = re.compile(r"(?:^|,)((?:\\.|[^,\\])*)", re.DOTALL)  # a backslash escapes the next character
AUDIO_SUFFIXES = ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".wav"
REQUIRED_COLUMNS = {"column", "onset", "offset"}  # of an export with one row per cell
RESERVED_COLUMNS = {"file", "ordinal", *REQUIRED_COLUMNS}


def read_opf(path: Path, selector: Selector, offset: float) -> list[Event]:
    """Return events in video time, or in Datavyu's timeline if `offset` is nonzero."""
    with limits.open_archive(path) as archive:
        database_text = decode_text(archive.read("db"))
        track_offsets = {} if offset else _read_track_offsets(path, archive)
    return parse_database(path, database_text, selector.select_video_offset(track_offsets))


def _read_track_offsets(path: Path, archive: zipfile.ZipFile) -> dict[str, float]:
    """Return each video's start on the timeline in seconds, by video path."""
    import yaml  # no other coding format needs it

    member_names = set(archive.namelist())

    @cache
    def read_member(name: str) -> str:
        return decode_text(archive.read(name)) if name in member_names else ""

    offsets = {}
    try:
        project = yaml.load(read_member("project"), yaml.BaseLoader) or {}  # BaseLoader ignores tags
        for track in project.get("viewerSettings") or ():
            if not track["feed"].lower().endswith(AUDIO_SUFFIXES):
                match = re.search(r"^offset=(-?\d+)", read_member(track.get("settingsId")), re.MULTILINE)
                offsets[track["feed"]] = int(match[1] if match else track.get("offset", 0)) / 1000
    except yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError:
        raise UserError(f"{path}: the video list (viewerSettings) in its project member is damaged") from None
    return offsets


def is_database_header(header: list[str]) -> bool:
    return header == [VERSION_LINE]


def parse_database(path: Path, text: str, track_offset: float = 0) -> list[Event]:
    """Parse an `.opf`'s `db`, or the same text saved as CSV: each column's line, then a line per cell."""
    events, column, field_names = [], "", [""]
    for line_number, line in enumerate(re.split(r"(?<!\\)\r?\n", text), 1):
        if column and (cell_match := CELL_PATTERN.fullmatch(line.replace("\n", " "))):
            escaped_values = VALUE_PATTERN.findall(f",{cell_match[9]}")[1:]
            values = [re.sub(r"\\(.)", r"\1", value).strip() for value in escaped_values]
            start = _convert_to_seconds(*cell_match.groups()[:4]) - track_offset
            stop = _convert_to_seconds(*cell_match.groups()[4:8]) - track_offset
            padded_values = values + [""] * len(field_names)
            events.append(Event(column, (start, stop), _build_field_values(field_names, padded_values)))
        elif column_match := COLUMN_PATTERN.fullmatch(line[:10_000]):
            column = column_match[1]
            field_names = [definition.partition("|")[0] for definition in (column_match[2] or "").split(",")]
            events.append(Event(column, values=dict.fromkeys(field_names, "")))
        elif line.strip() not in {"", VERSION_LINE}:
            raise UserError(f"{path}, line {line_number}: not a Datavyu column or cell")
    return events


def is_export_header(header: list[str]) -> bool:
    return REQUIRED_COLUMNS.issubset(header) or any(
        name.endswith(".onset") and f"{name.removesuffix('.onset')}.offset" in header for name in header
    )


def read_export(path: Path, table: pd.DataFrame) -> list[Event]:
    """Read a row per cell, or Datavyu's columns side by side. `nFrame` drifts, so only times are used."""
    if REQUIRED_COLUMNS.issubset(table.columns):
        return list(_iter_cell_events(path, table))
    columns = [name.removesuffix(".onset") for name in table if name.endswith(".onset")]
    if {"nframe", "time"} <= set(table) and columns[1:] and (table[f"{columns[-1]}.onset"] == "").all():
        raise UserError(
            f"{path}: a column has no cell, and Datavyu's export by frame then writes the later columns "
            "under the wrong names. Give the .opf file, or export by cell"
        )
    events: list[Event] = []
    for column in columns:
        prefix = f"{column}."
        field_names = {name: name.removeprefix(prefix) for name in table if name.startswith(prefix)}
        if "offset" in field_names.values():
            cells = table[list(field_names)].rename(columns=field_names).drop_duplicates()
            cells = cells[cells["onset"] != ""].assign(column=column)
            events += [Event(column), *_iter_cell_events(path, cells)]
    return events


def _iter_cell_events(path: Path, cells: pd.DataFrame) -> Iterator[Event]:
    starts, stops = (parse_column(path, cells[name], _parse_time) for name in ("onset", "offset"))
    if len(cells) and 0 < (stops - starts).max() < 0.008:
        raise UserError(f"{path}: every cell is shorter than a frame. Datavyu's times are milliseconds")
    field_names = [name for name in cells if name not in RESERVED_COLUMNS]
    for start, stop, cell in zip(starts, stops, cells.to_dict("records"), strict=True):
        values = _build_field_values(field_names, [cell[name] for name in field_names])
        yield Event(cell["column"], (start, stop), values, {"observation": cell.get("file", "")})


def _build_field_values(field_names: list[str], values: list[str]) -> dict[str, str]:
    """Map `field_names` to `values`. Datavyu's `<name>` placeholder becomes an empty string."""
    return {
        name: "" if value.lower() == f"<{name.lower()}>" else value
        for name, value in zip(field_names, values, strict=False)
    }


def _parse_time(text: str) -> float:
    if timestamp := re.fullmatch(TIMESTAMP_PATTERN, text):
        return _convert_to_seconds(*timestamp.groups())
    if re.fullmatch(r"[0-9]{1,12}([.,]0+)?|[0-9](\.[0-9]+)?e\+[0-9]{2}", text):
        return float(text.replace(",", ".")) / 1000
    raise ValueError("milliseconds, or HH:MM:SS:mmm")


def _convert_to_seconds(hours: str, minutes: str, seconds: str, milliseconds: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000
