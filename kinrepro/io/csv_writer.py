"""CSV output without pandas, escaped so that a spreadsheet evaluates no cell as a formula."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kinrepro.core.files import write_atomically

FORMULA_START = re.compile(r"^(?=\s*[=+\-@])")


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({column: _format_cell(value) for column, value in row.items()} for row in rows)


def _format_cell(value: Any) -> Any:
    """Round a float to six significant digits, and prefix formula-like text with an apostrophe."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return FORMULA_START.sub("'", value) if isinstance(value, str) else value
