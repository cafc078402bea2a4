"""Reader of tables with a row per frame: OpenFace, py-feat, PyAFAR, `kinrepro code` and plain tables."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.errors import UserError
from kinrepro.io.codings.coding import FrameCoding, index_by_frame
from kinrepro.io.codings.facs import CODED, UNCODABLE, CodeMap, get_label_aus, parse_facs, parse_tier_name
from kinrepro.io.codings.options import CodingReadOptions, Selector, format_names
from kinrepro.io.fields import (
    is_blank,
    parse_au_column,
    parse_frame,
    parse_presence,
    parse_probability,
    parse_seconds,
)
from kinrepro.io.tables import NumberedRows, build_table, find_au_columns, parse_column

OPENFACE_AU_PATTERN = re.compile(r"(au\d+)_c")
PYAFAR_AU_PATTERN = re.compile(r"occ_(au_?\d+)")
PYAFAR_MISSING_PATTERN = re.compile(r"^-1([.,]0*)?$")  # the value on a frame with no face
PYFEAT_COLUMNS = {"facerectx", "facescore", "approx_time", "input"}
FACE_ID_COLUMNS = "person_id", "face_id", "face_index"  # in order of preference
METADATA_COLUMNS = {
    *("success", "timestamp", "time", "tracked", "x_0", "x_16", "y_0", "identity", "subject", "coder"),
    *PYFEAT_COLUMNS,
    *FACE_ID_COLUMNS,
}


def read_frame_table(
    path: Path,
    header: list[str],
    rows: NumberedRows,
    selector: Selector,
    code_map: CodeMap,
    options: CodingReadOptions,
    video_frame_count: int,
) -> FrameCoding:
    def is_frame_or_code_column(name: str) -> bool:
        is_code = name.startswith(("au", "occ_au")) or code_map.get_label(name) or parse_tier_name(name)
        return name == "frame" or bool(is_code)

    table = build_table(path, header, rows, is_frame_or_code_column, METADATA_COLUMNS)
    frame_indices = parse_column(path, table["frame"], parse_frame)
    has_face = pd.Series(True, table.index)
    has_probabilities = options.probabilities or not PYFEAT_COLUMNS.isdisjoint(table)
    parse_value = parse_probability if has_probabilities else parse_presence
    time_column = "time" if "tracked" in table else ""

    is_openface = "success" in table and any(map(OPENFACE_AU_PATTERN.fullmatch, table))
    if is_openface:
        table = table.rename(columns=lambda name: OPENFACE_AU_PATTERN.sub(r"\1_present", name))
        has_face = parse_column(path, table["success"], parse_presence) == 1  # otherwise the AUs are all 0
        frame_indices -= 1
        time_column = "timestamp"
    elif any(map(PYAFAR_AU_PATTERN.fullmatch, table)):
        table = table.rename(columns=lambda name: PYAFAR_AU_PATTERN.sub(r"\1", name))
        has_face = ~_find_pyafar_placeholder_rows(table)
        for name in table.columns.intersection([*FACE_ID_COLUMNS, "x_0", "x_16"]):
            table[name] = table[name].replace(PYAFAR_MISSING_PATTERN, "", regex=True)
        frame_indices -= _infer_pyafar_first_frame(frame_indices, video_frame_count, selector)
        parse_value = _parse_pyafar_probability

    codes, ignored_columns = _parse_au_columns(path, table, code_map, parse_value)
    codes = codes.where(has_face & _find_codable_rows(path, table, code_map), axis=0)
    row_mask = _select_face_rows(table, frame_indices, has_face, selector)
    codes = index_by_frame(path, codes[row_mask], frame_indices[row_mask])
    period = None
    if time_column in table:
        period = _estimate_frame_period(table[time_column][row_mask].set_axis(frame_indices[row_mask]))
    note = f"{path.name}: columns that are not mapped, and so not read: {format_names(ignored_columns)}."
    notes = [note] if ignored_columns and not is_openface else []
    return FrameCoding(path, codes, options.offset, period, notes)


def _find_pyafar_placeholder_rows(table: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows that PyAFAR writes for frames with no face. Their AUs may be 0."""
    x, y, face_index = (_parse_numeric_column(table, name) for name in ("x_0", "y_0", "face_index"))
    return ((x == 0) & (y == 0)) | (face_index < 0)


def _infer_pyafar_first_frame(frame_numbers: pd.Series, video_frame_count: int, selector: Selector) -> int:
    """Return 0 or 1. PyAFAR does not document its numbering, and may omit frames with no face."""
    if frame_numbers.min() == 0 or frame_numbers.max() == video_frame_count:
        return int(frame_numbers.min() > 0)
    return int(selector.select_one("possible numbering of frames", ["from 0", "from 1"])[-1])


def _parse_pyafar_probability(text: str) -> float:
    return np.nan if PYAFAR_MISSING_PATTERN.match(text) else parse_probability(text)


def _parse_numeric_column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return NaN where the column is missing or a cell is not a number."""
    if name not in table:
        return pd.Series(np.nan, table.index)
    return pd.to_numeric(table[name].str.replace(",", "."), errors="coerce")


def _parse_au_columns(
    path: Path, table: pd.DataFrame, code_map: CodeMap, parse_value: Callable[[str], float]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the codes by row, and the columns that name an AU but are ignored.

    An AU with several columns, such as L12 and R12, is present where any of them is.
    """
    columns_by_au = {au: [name] for au, name in find_au_columns(path, table.columns).items()}
    ignored_columns = []
    for name in table:
        if parse_au_column(name) is not None:
            continue
        label = code_map.get_label(name)
        if label is None and (parsed_name := parse_tier_name(name)) and get_label_aus(parsed_name.label):
            # OpenFace's AU12_r is an intensity, not the right side, and its AU12_c is 0 where it failed.
            if parsed_name.qualifier or name.endswith(("_r", "_c")):
                ignored_columns.append(name)
            else:
                label = parsed_name.label
        for au in get_label_aus(label):
            columns_by_au.setdefault(au, []).append(name)
    if not columns_by_au:
        hint = ". An OpenFace table needs success, and columns such as AU12_c" if ignored_columns else ""
        raise UserError(f"{path}: no AU column, such as AU12 with 0, 1 or nothing in it{hint}")
    for name in ignored_columns:
        if name.endswith("_r") and f"{name[:-1]}l" in table:
            raise UserError(
                f"{path}: column '{name}' may be a side or an intensity. Name the sides L12 and R12"
            )
    codes = {
        au: np.fmax.reduce([parse_column(path, table[name], parse_value) for name in columns_by_au[au]])
        for au in sorted(columns_by_au)
    }
    return pd.DataFrame(codes, table.index, dtype=np.float32), ignored_columns


def _find_codable_rows(path: Path, table: pd.DataFrame, code_map: CodeMap) -> pd.Series:
    """Return a row mask from the columns that are named, or mapped to, `coded` or `uncodable`."""
    is_codable = pd.Series(True, table.index)
    for name in table:
        label = code_map.get_label(name) or parse_facs(name)
        if label in {(CODED,), (UNCODABLE,)}:
            cells = table[name].replace({"9": "", "x": "1", "X": "1"})
            is_marked = parse_column(path, cells, parse_presence) == 1
            is_codable &= is_marked if label == (CODED,) else ~is_marked
    return is_codable


def _estimate_frame_period(timestamps: pd.Series) -> float | None:
    """Return seconds per frame from the first and last `timestamps`, which are text indexed by frame."""
    endpoints = timestamps.sort_index().iloc[[0, -1]]
    try:
        duration = np.ptp([parse_seconds(text.replace(",", ".")) for text in endpoints])
    except ValueError:
        return None
    interval_count = np.ptp(endpoints.index)
    return float(duration / interval_count) if duration and interval_count else None


def _select_face_rows(
    table: pd.DataFrame, frame_indices: pd.Series, has_face: pd.Series, selector: Selector
) -> pd.Series:
    """Return a mask of the rows of one video, subject, coder and face."""
    row_mask = pd.Series(True, table.index)
    if "input" in table and table["input"].nunique() > 1 and frame_indices.duplicated().any():
        row_mask = table["input"] == selector.select_video_path(table["input"])
    for column in (name for name in ("subject", "coder") if name in table):
        names = table[column][row_mask & (table[column] != "")]
        # Coders who coded disjoint frames need no selection.
        if names.nunique() > 1 and (column == "subject" or frame_indices[row_mask].duplicated().any()):
            row_mask &= table[column] == selector.select_one(column, names)
    for column in (name for name in FACE_ID_COLUMNS if name in table):
        has_id = has_face & (table[column] != "")
        if table[column][has_id].nunique() > 1:
            face_mask = _select_by_face_id(table[row_mask & has_id], column, frame_indices, selector)
            return _exclude_duplicate_frames(face_mask, frame_indices)
    if "facerectx" in table:
        face_names = _identify_pyfeat_faces(table[row_mask], frame_indices)
        if face_names.nunique() > 1:
            face_mask = face_names.isin(selector.select_many("face", set(face_names)))
            return _exclude_duplicate_frames(face_mask, frame_indices)
    return row_mask


def _select_by_face_id(
    table: pd.DataFrame, id_column: str, frame_indices: pd.Series, selector: Selector
) -> pd.Series:
    """Return a mask of the rows with the selected IDs, or at the selected positions such as "left"."""
    table = table.loc[frame_indices[table.index].sort_values(kind="stable").index]
    positions = _assign_positions(_parse_numeric_column(table, "x_0"), frame_indices)
    choices = {*table[id_column], *(positions if positions.nunique() > 1 else ())}
    selected_names = selector.select_many("face", choices)
    if set(selected_names) & set(positions):
        return positions.isin(selected_names)
    face_mask = table[id_column].isin(selected_names)
    if id_column != "person_id":
        _require_no_face_swap(selector.path, table, id_column, face_mask, positions, frame_indices)
    return face_mask


def _require_no_face_swap(
    path: Path,
    table: pd.DataFrame,
    id_column: str,
    face_mask: pd.Series,
    positions: pd.Series,
    frame_indices: pd.Series,
) -> None:
    """Reject an ID that reappears at another position: the tracker may have reused it for another face.

    `table` is sorted by frame, and `face_mask` marks its rows with the selected IDs.
    """
    x = _parse_numeric_column(table, "x_0")
    median_x = x.groupby(positions).median()
    face_width = (_parse_numeric_column(table, "x_16") - x).median()
    max_displacement = np.fmax((median_x.max() - median_x.min()) / 2, face_width)
    # OpenFace's face_id is stable while the face is tracked. A face_index is valid for one frame.
    max_frame_gap = 1 if id_column == "face_id" else 0
    is_swap = (
        (frame_indices[face_mask.index[face_mask]].diff() > max_frame_gap)
        & (positions[face_mask] != positions[face_mask].shift())
        & (x[face_mask].diff().abs() > max_displacement)
    )
    if is_swap.any():
        row_number = is_swap.idxmax()
        raise UserError(
            f"{path}, row {row_number}: face {table[id_column][row_number]} reappears at another face's "
            "position, so it may be a different subject. "
            f"Select by position: {format_names(sorted(set(positions)))}"
        )


def _identify_pyfeat_faces(table: pd.DataFrame, frame_indices: pd.Series) -> pd.Series:
    """Return the identity of each row that has a face, or its position if any identity is blank."""
    x = _parse_numeric_column(table, "facerectx").dropna()
    if "identity" in table and not table["identity"][x.index].map(is_blank).any():
        return table["identity"][x.index]
    return _assign_positions(x, frame_indices)


def _assign_positions(x: pd.Series, frame_indices: pd.Series) -> pd.Series:
    """Label each row with the nearest face position: a median `x` over frames with the modal face count."""
    x_by_frame = x.groupby(frame_indices)
    face_counts = x_by_frame.transform("count")
    modal_count = face_counts[face_counts > 1].mode().min()
    median_x = x[face_counts == modal_count].groupby(x_by_frame.rank(method="first")).median().to_numpy()
    names = [f"{index + 1} from the left" for index in range(len(median_x))]
    if len(names) == 2:
        names = ["left", "right"]
    return x.map(lambda row_x: names[np.argmin(np.abs(median_x - row_x))] if names else "only")


def _exclude_duplicate_frames(face_mask: pd.Series, frame_indices: pd.Series) -> pd.Series:
    """Extend `face_mask` to all rows. A frame with two selected rows is excluded, and so unknown."""
    row_numbers = face_mask.index[face_mask]
    is_duplicate = frame_indices[row_numbers].duplicated(keep=False)
    return frame_indices.index.to_series().isin(row_numbers[~is_duplicate])
