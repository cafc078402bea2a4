"""Readers of the codings of the BP4D and DISFA databases. Both count frames from 1."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.errors import UserError
from kinrepro.io.codings.coding import FrameCoding, index_by_frame
from kinrepro.io.codings.options import CodingReadOptions, Selector
from kinrepro.io.fields import parse_frame, parse_presence
from kinrepro.io.tables import NumberedRows, build_table, find_header, parse_column, read_text

BP4D_UNKNOWN_VALUE = "9"
BP4D_UNCODABLE_COLUMN = 99
DISFA_FILE_PATTERN = re.compile(r"(?P<subject>.+)_au(?P<au>[0-9]{1,2})\.txt", re.IGNORECASE)


def is_bp4d_header(header: list[str]) -> bool:
    """Whether `header` is 0 or 1, followed by AU numbers in ascending order."""
    names = [name for name in header[1:] if name]
    aus = [int(name) for name in names if re.fullmatch("[1-9][0-9]?", name)]
    is_data_row = set(aus) <= {1, int(BP4D_UNKNOWN_VALUE)}
    is_ascending = aus == sorted(set(aus))
    return header[:1] in (["0"], ["1"]) and len(aus) == len(names) and is_ascending and not is_data_row


def read_bp4d(path: Path, header: list[str], rows: NumberedRows, offset: float) -> FrameCoding:
    table = build_table(path, ["frame", *header[1:]], rows)
    codes = pd.DataFrame(
        {int(au): parse_column(path, table[au], _parse_bp4d_value) for au in table.columns[1:]},
        dtype=np.float32,
    )
    if BP4D_UNCODABLE_COLUMN in codes:
        codes = codes.mask(codes.pop(BP4D_UNCODABLE_COLUMN) == 1, axis=0)
    frame_indices = parse_column(path, table["frame"], parse_frame) - 1
    return FrameCoding(path, index_by_frame(path, codes.dropna(axis=1, how="all"), frame_indices), offset)


def _parse_bp4d_value(text: str) -> float:
    return np.nan if text == BP4D_UNKNOWN_VALUE else parse_presence(text)


def is_disfa_path(path: Path) -> bool:
    """Whether `path` is a directory, or a file with a DISFA name and no `frame` header."""
    if path.is_dir():
        return True
    return bool(DISFA_FILE_PATTERN.fullmatch(path.name)) and "frame" not in read_text(path).lower()


def read_disfa(path: Path, selector: Selector, options: CodingReadOptions) -> FrameCoding:
    """Read one AU's file, or a directory with one file for each AU."""
    matches = {
        file: match
        for file in sorted(path.iterdir() if path.is_dir() else [path])
        if (match := DISFA_FILE_PATTERN.fullmatch(file.name)) and not file.name.startswith(".")
    }
    if not matches:
        raise UserError(f"{path}: a directory with no file named like SN001_au12.txt")
    subject = selector.select_one("subject", (match["subject"] for match in matches.values()))
    au_tables = [
        _read_disfa_file(file, int(match["au"]), options.min_intensity)
        for file, match in matches.items()
        if match["subject"] == subject
    ]
    codes = pd.concat(au_tables, axis=1, sort=True).sort_index(axis=1)
    if codes.columns.has_duplicates:
        raise UserError(f"{path}: two files contain AU{codes.columns[codes.columns.duplicated()][0]}")
    return FrameCoding(path, codes, options.offset)


def _read_disfa_file(path: Path, au: int, min_intensity: int) -> pd.DataFrame:
    first_row, rows = find_header(path, _is_disfa_row, "rows of frame and intensity", include_header=True)
    table = build_table(path, ["frame", "intensity", *first_row[2:]], rows)
    presence = parse_column(path, table["intensity"], partial(_threshold_intensity, min_intensity))
    frame_indices = parse_column(path, table["frame"], parse_frame) - 1
    return index_by_frame(path, presence.astype(np.float32).to_frame(au), frame_indices)


def _is_disfa_row(row: list[str]) -> bool:
    return len(row) > 1 and row[0].isdecimal() and row[1].isdecimal()


def _threshold_intensity(min_intensity: int, text: str) -> float:
    if not re.fullmatch("[0-5]", text):
        raise ValueError("from 0 to 5")
    return float(int(text) >= min_intensity)
