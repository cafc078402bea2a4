"""Reading CSV and xlsx tables as text, in any common dialect, and writing DataFrames as CSV."""

import csv
import datetime
import itertools
import logging
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from bs4 import UnicodeDammit

from kinrepro.core.errors import UserError
from kinrepro.io import limits
from kinrepro.io.csv_writer import write_rows
from kinrepro.io.fields import parse_au_column

NumberedRows = Iterator[tuple[int, list[str]]]  # (1-based row number, cells)

DELIMITERS = ",;\t|"
ENCODINGS = ["utf-8", "cp1252"]  # tried in this order, unless a byte-order mark names another
HEADER_SEARCH_ROW_COUNT = 50
LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm"}
MAX_WORKBOOK_CELL_COUNT = 20_000_000  # includes the empty cells before a row's last cell
MERGED_RANGE_PATTERN = re.compile(rb'<mergeCell ref="([A-Z]{1,3})([0-9]+):[A-Z]{1,3}([0-9]+)"')
UNEVALUATED_FORMULA_PATTERN = re.compile(
    rb'<c r="([A-Z0-9]+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # a binary file raises a UserError instead


def decode_text(content: bytes) -> str:
    return UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""


def read_text(path: Path) -> str:
    limits.require_size(path, limits.MAX_TABLE_BYTES)
    return decode_text(path.read_bytes())


def read_table(
    path: Path, required_columns: set[str], is_used: Callable[[str], object] = lambda name: False
) -> pd.DataFrame:
    """Read the rows below the first row that contains `required_columns`. See `build_table`."""
    expected = f"a header that names {' and '.join(sorted(required_columns))}"
    header, rows = find_header(path, lambda names: required_columns <= set(names), expected)
    return build_table(path, header, rows, lambda name: name in required_columns or is_used(name))


def find_header(
    path: Path, is_header: Callable[[list[str]], bool], expected: str, include_header: bool = False
) -> tuple[list[str], NumberedRows]:
    """Return the first row that satisfies `is_header`, in lower case, and the rows after it.

    Each delimiter, or each worksheet, is tried. With `include_header`, the header is the first row.
    `expected` describes the header in the error message.
    """
    candidates: Mapping[str, Iterable[list[str]]]
    if is_workbook := path.suffix.lower() in WORKBOOK_SUFFIXES:
        candidates = _read_workbook(path)
    else:
        text = read_text(path)
        candidates = {delimiter: _parse_csv(path, text, delimiter) for delimiter in DELIMITERS}
    matches: dict[str, tuple[list[str], NumberedRows]] = {}
    for name, candidate in candidates.items():
        rows = enumerate(candidate, 1)
        for row_number, row in itertools.islice(rows, HEADER_SEARCH_ROW_COUNT):
            if is_header(header := [" ".join(cell.lower().split()) for cell in row]):
                matches[name] = header, itertools.chain([(row_number, row)] if include_header else [], rows)
                break
        if matches and not is_workbook:
            break
    if len(matches) > 1:
        raise UserError(f"{path}: the worksheets {' and '.join(matches)} each have {expected}. Keep one")
    if not matches:
        raise UserError(f"{path}: not a CSV or xlsx table with {expected}")
    return next(iter(matches.values()))


def build_table(
    path: Path,
    header: list[str],
    rows: NumberedRows,
    is_used: Callable[[str], object] = lambda name: False,
    extra_columns: Collection[str] | None = None,
) -> pd.DataFrame:
    """Build a table of stripped strings, indexed by row number, without the empty rows.

    It has the columns that satisfy `is_used`, and `extra_columns` (all others if None). A duplicate name is
    an error only if it satisfies `is_used`: OpenFace has both x_0 and X_0. Otherwise the first is kept.
    """
    if duplicates := [name for name, count in Counter(header).items() if count > 1 and is_used(name)]:
        raise UserError(f"{path}: the column '{duplicates[0]}' appears twice")
    column_indices: dict[str, int] = {}
    for index, name in enumerate(header):
        if name and (extra_columns is None or name in extra_columns or is_used(name)):
            column_indices.setdefault(name, index)
    cells_by_row = {}
    for row_number, row in rows:
        if "".join(row[len(header) :]).strip():
            raise UserError(f"{path}, row {row_number}: more cells than the header. Is a comma unquoted?")
        if any(
            cells := [row[index].strip() if index < len(row) else "" for index in column_indices.values()]
        ):
            cells_by_row[row_number] = tuple(cells)  # the garbage collector untracks tuples of strings
        if len(cells_by_row) > limits.MAX_ROW_COUNT:
            raise UserError(f"{path}: over the limit of {limits.MAX_ROW_COUNT:,} rows")
    if not cells_by_row:
        raise UserError(f"{path}: no rows under the header")
    return pd.DataFrame(list(cells_by_row.values()), list(cells_by_row), list(column_indices), dtype=object)


def parse_column(path: Path, cells: pd.Series, parse: Callable[[str], float]) -> pd.Series:
    """Apply `parse` once to each distinct value in `cells`. An error names the first invalid row."""
    values = {}
    for row_number, text in cells.drop_duplicates().items():
        try:
            values[text] = parse(text)
        except ValueError as error:
            raise UserError(f"{path}, row {row_number}: {cells.name} '{text}' is not {error}") from None
    return cells.map(values)


def find_au_columns(path: Path, columns: Iterable[str]) -> dict[int, str]:
    """Map each AU to its presence column. `AU12_present` overrides `AU12`, which is then a probability."""
    matches: dict[tuple[int, bool], str] = {}
    for column in columns:
        if (au := parse_au_column(column)) is None:
            continue
        if (first_column := matches.setdefault((au, column.endswith("present")), column)) != column:
            raise UserError(f"{path}: the columns '{first_column}' and '{column}' are both AU{au}")
    return {au: column for (au, _), column in sorted(matches.items())}


def write_table(path: Path, table: pd.DataFrame) -> None:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise UserError(f"{path}: the table is written as CSV, so give it a name that ends in .csv")
    write_rows(path, list(table), table.to_dict("records"))


def write_coding(path: Path, coding: pd.DataFrame) -> None:
    """Write a table of 1, 0 or NaN, indexed by frame, whose column labels are AU numbers."""
    write_table(path, coding.astype("Int8").add_prefix("AU").rename_axis("frame").reset_index())


def _parse_csv(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    try:
        lines = (match[0] for match in LINE_PATTERN.finditer(text))  # StringIO uses 4 bytes per character
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise UserError(f"{path}: not a readable table ({error})") from None


def _read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Return each worksheet's rows as displayed text, by title. A formula gives its saved value."""
    from openpyxl import load_workbook

    worksheets: dict[str, list[list[str]]] = {}
    cell_count = 0
    with (
        limits.open_archive(path) as archive,
        path.open("rb") as file,
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            for worksheet in load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets:
                worksheet.reset_dimensions()  # some programs declare wrong dimensions
                rows = worksheets[worksheet.title] = []
                for row in worksheet.iter_rows():
                    rows.append([_format_workbook_cell(cell) for cell in row])
                    cell_count += len(row) + 4  # an empty row takes memory too
                    if cell_count > MAX_WORKBOOK_CELL_COUNT:
                        raise UserError(f"{path}: over the limit of {MAX_WORKBOOK_CELL_COUNT:,} cells")
                # openpyxl's read-only mode reports neither unevaluated formulas nor merged ranges.
                xml = archive.read(worksheet._worksheet_path)
                if formula := UNEVALUATED_FORMULA_PATTERN.search(xml):
                    raise UserError(
                        f"{path}: the formula in {formula[1].decode()} has no saved value. "
                        "Open and save the file"
                    )
                _fill_merged_cells(xml, rows)
        except UserError:
            raise
        except Exception:  # openpyxl propagates its parsers' exceptions, of any type
            raise UserError(f"{path}: damaged, or not an xlsx file") from None
    return worksheets


def _fill_merged_cells(worksheet_xml: bytes, rows: list[list[str]]) -> None:
    """Copy the value of each merged range down its first column, modifying `rows` in place."""
    from openpyxl.utils import column_index_from_string

    for column_letters, top, bottom in MERGED_RANGE_PATTERN.findall(worksheet_xml):
        column_index = column_index_from_string(column_letters.decode()) - 1
        for previous_row, row in itertools.pairwise(rows[int(top) - 1 : int(bottom)]):
            row.extend([""] * (column_index + 1 - len(row)))
            row[column_index] = "".join(previous_row[column_index : column_index + 1])


def _format_workbook_cell(cell: Any) -> str:
    """Return the text that a spreadsheet displays for an openpyxl `cell`, including leading zeros."""
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        # A spreadsheet stores a typed 1:15 as hours and minutes. Return the typed text, not the duration.
        text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        return f"{text}:{seconds:06.3f}" if "s" in cell.number_format.lower() else text
    if type(value) in {int, float} and value % 1 == 0:
        width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 1
        return f"{int(value):0{width}}"
    return "" if value is None else str(value)
