"""Reader for the recording sheet, which has one row for each video or segment of a video."""

import difflib
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kinrepro.core.errors import raise_if_errors
from kinrepro.io import fields
from kinrepro.io.tables import find_au_columns, read_table

Parsers = Mapping[str, Callable[[str], Any]]  # by column name

VALUE_PARSERS: Parsers = {
    "subject": fields.parse_name,
    "sex": fields.parse_sex,
    "task": lambda text: fields.parse_name(text).lower(),
    "coder": lambda text: fields.parse_name(text).lower(),
    "face": fields.parse_face,
    "start": fields.parse_seconds,
    "stop": fields.parse_seconds,
    "offset": fields.parse_seconds,
    "expression": fields.parse_expression,
    "kind": fields.parse_kind,
    "select": str,
    "coded": str,
    "min_intensity": fields.parse_intensity,
}
PATH_COLUMNS = ["video", "coding", "code_map"]
KNOWN_COLUMNS = [*PATH_COLUMNS, *VALUE_PARSERS]
REQUIRED_COLUMNS = ["video", "subject"]
FAMILY_COLUMNS = ["expression", "kind"]
# Not checked for misspellings: a coding that needs one of these raises its own error.
CODING_OPTION_COLUMNS = ["select", "coded", "code_map", "min_intensity"]
# "none" and "NA" are valid values here, since they can be a subject's id or a task's name.
LITERAL_COLUMNS = {"video", "subject", "task", "select"}
COLUMN_ALIASES = {"gender": "sex", "end": "stop", "code map": "code_map", "min intensity": "min_intensity"}


@dataclass(frozen=True)
class Recording:
    """One row of a sheet. Times are in seconds."""

    row_number: int  # 0 if the recording is from no sheet
    video: Path
    subject: str
    sex: str = ""
    task: str = ""
    coding: Path | None = None
    coder: str = ""
    face: str = ""
    start: float = 0.0
    stop: float = math.inf
    offset: float = 0.0  # coding time minus video time
    expression: str = ""
    kind: str = ""
    select: str = ""  # the subject, coder or observation to read from the coding
    coded: str = ""  # the interval that an event coding covers
    code_map: Path | None = None
    min_intensity: int = 1
    imported: bool = False  # the coding is another detector's output, and may contain probabilities
    labels: dict[int, float] = field(default_factory=dict)  # AU labels that apply to every frame
    extra_columns: dict[str, str] = field(default_factory=dict)  # user-defined columns


def read_sheet(path: Path, must_exist: bool = True) -> list[Recording]:
    """Read a sheet, or raise one UserError that lists all its errors."""
    recordings, errors = scan_sheet(path, must_exist=must_exist)
    raise_if_errors(str(path), errors)
    return recordings


def scan_sheet(
    path: Path, families: bool = False, must_exist: bool = True
) -> tuple[list[Recording], list[str]]:
    """Return the valid rows of a sheet and its error messages, without opening videos or codings.

    `expression` and `kind` are read only if `families` is set, so other studies may reuse those names.
    With `must_exist`, a path to a missing file is an error.
    """
    table = read_table(
        path, set(REQUIRED_COLUMNS), lambda name: name in KNOWN_COLUMNS or fields.parse_au_column(name)
    )
    table = table.rename(columns={alias: name for alias, name in COLUMN_ALIASES.items() if name not in table})
    if not families:
        table = table.drop(columns=FAMILY_COLUMNS, errors="ignore")
    au_columns = find_au_columns(path, table.columns)
    parsers: Parsers = {
        **dict.fromkeys(PATH_COLUMNS, partial(_parse_path, path.parent, must_exist)),
        **VALUE_PARSERS,
        **dict.fromkeys(au_columns.values(), fields.parse_presence),
    }
    recordings, errors = [], list(_validate_column_names(table))
    for row_number, cells in table.to_dict("index").items():
        values, row_errors = _parse_row(cells, parsers)
        errors += [f"row {row_number}: {message}" for message in row_errors]
        if not row_errors:
            labels = {au: values.pop(column) for au, column in au_columns.items() if column in values}
            extra_columns = {column: text for column, text in cells.items() if column not in parsers}
            recordings.append(Recording(row_number, **values, labels=labels, extra_columns=extra_columns))
    return recordings, errors + list(_validate_subjects(recordings))


def get_subject_sexes(recordings: list[Recording]) -> dict[str, str]:
    """Map each subject to a sex, which is empty if no row gives it."""
    return {row.subject: row.sex for row in sorted(recordings, key=lambda row: bool(row.sex))}


def get_file_name(text: str) -> str:
    """Return the last component of a POSIX path, Windows path or URL."""
    return re.split(r"[/\\]", text)[-1]


def _parse_row(cells: Mapping[str, str], parsers: Parsers) -> tuple[dict[str, Any], list[str]]:
    """Return the values of the non-blank `cells` that have a parser, and the row's error messages."""
    values, errors = {}, [f"no {column}" for column in REQUIRED_COLUMNS if not cells[column]]
    for column, text in cells.items():
        if column in parsers and text and (column in LITERAL_COLUMNS or not fields.is_blank(text)):
            try:
                values[column] = parsers[column](text)
            except ValueError as error:
                errors.append(f"{column} '{text}' is not {error}")
    start, stop = values.get("start", 0), values.get("stop", math.inf)
    if not 0 <= start < stop:
        errors.append(f"start must be 0 or later, and before stop (start={start:g}, stop={stop:g})")
    return values, errors


def _validate_column_names(table: pd.DataFrame) -> Iterator[str]:
    """Yield an error for each likely misspelling, which would silently drop a coding or a segment bound."""
    if "onset" in table and "offset" in table:
        yield "the column 'offset' shifts a coding in time. Name a segment's onset and offset start and stop"
    missing = [
        name for name in KNOWN_COLUMNS if name not in {*table, *FAMILY_COLUMNS, *CODING_OPTION_COLUMNS}
    ]
    for name in table.columns.difference(KNOWN_COLUMNS):
        stem = name.partition("(")[0].strip().removesuffix("_s").removesuffix("time").strip(" _")
        for match in difflib.get_close_matches(COLUMN_ALIASES.get(stem, stem), missing, n=1, cutoff=0.8):
            yield f"the column '{name}' looks like '{match}'. Rename it to '{match}' or to a dissimilar name"


def _validate_subjects(recordings: list[Recording]) -> Iterator[str]:
    """Yield an error for ids that differ only in case, and for a subject with two sexes."""
    first_by_id: dict[str, Recording] = {}
    first_with_sex: dict[str, Recording] = {}
    for recording in recordings:
        row_number, subject, sex = recording.row_number, recording.subject, recording.sex
        if (first := first_by_id.setdefault(subject.casefold(), recording)).subject != subject:
            yield (
                f"row {row_number}: subject '{subject}' differs only in case from "
                f"'{first.subject}' in row {first.row_number}"
            )
        if sex and (first := first_with_sex.setdefault(subject, recording)).sex != sex:
            yield f"row {row_number}: '{subject}' is {sex} here, but {first.sex} in row {first.row_number}"


def _parse_path(directory: Path, must_exist: bool, text: str) -> Path:
    """Resolve `text` relative to `directory`, accepting either slash and any letter case, as Windows does.

    A Windows absolute path that does not exist resolves to its longest suffix that exists in `directory`.
    """
    text = text.strip('"').replace("\\", "/")
    if os.path.exists(literal_path := directory / text):  # noqa: PTH110  (it never raises)
        return literal_path
    parts = [part for part in text.split("/") if part not in {"", "."}]
    if re.match(r"[A-Za-z]:/|//", text):
        candidates = [parts[start:] for start in range(1, len(parts))]
    else:
        candidates = [] if text.startswith("/") else [parts]
    for candidate in candidates:
        if path := _find_path_ignoring_case(directory, candidate):
            return path
    if must_exist:
        raise ValueError(f"a file (looked for {literal_path})")
    return literal_path


def _find_path_ignoring_case(directory: Path, parts: list[str]) -> Path | None:
    """Return the existing path `parts` under `directory`, or None if it is missing or ambiguous."""
    path = directory
    for part in parts:
        names = ["..", *os.listdir(path)] if path.is_dir() else []  # noqa: PTH208
        matches = [name for name in names if _fold_case(name) == _fold_case(part)]
        if part not in matches and len(matches) != 1:
            return None
        path /= part if part in matches else matches[0]
    return path if parts and path.exists() else None


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
