"""Detects a coding file's format from its name and header, and calls that format's reader."""

from pathlib import Path

from kinrepro.core.errors import UserError
from kinrepro.io.codings import boris, bp4d_disfa, datavyu, elan, frame_tables, observer
from kinrepro.io.codings.coding import Coding, FrameCoding
from kinrepro.io.codings.events import Event, build_event_coding
from kinrepro.io.codings.facs import CodeMap, read_code_map
from kinrepro.io.codings.options import CodingReadOptions, Selector
from kinrepro.io.tables import build_table, find_header, read_text

EXPECTED_HEADER = (
    "a header that names frame, or that of BORIS's aggregated events, an Observer log, Datavyu or BP4D"
)


def read_coding(path: Path, options: CodingReadOptions | None = None, video_frame_count: int = 0) -> Coding:
    """Read a coding in any supported format. `video_frame_count` is 0 if it is unknown."""
    options = options or CodingReadOptions()
    selector, code_map = Selector(path, options), read_code_map(options.code_map)
    content = _dispatch_by_format(path, options, selector, code_map, video_frame_count)
    if isinstance(content, list):
        if not content:
            raise UserError(f"{path}: contains no tier and no event")
        coding: Coding = build_event_coding(path, content, selector, code_map, options.offset)
    else:
        coding = content
    selector.require_all_matched()
    return coding


def _dispatch_by_format(
    path: Path, options: CodingReadOptions, selector: Selector, code_map: CodeMap, video_frame_count: int
) -> FrameCoding | list[Event]:
    if bp4d_disfa.is_disfa_path(path):
        return bp4d_disfa.read_disfa(path, selector, options)
    if path.suffix.lower() == ".eaf":
        return elan.read_elan(path, selector)
    if path.suffix.lower() == ".opf":
        return datavyu.read_opf(path, selector, options.offset)
    header, rows = find_header(path, _is_supported_header, EXPECTED_HEADER)
    if datavyu.is_database_header(header):
        return datavyu.parse_database(path, read_text(path))
    if boris.is_boris_header(header):
        return boris.read_boris(path, build_table(path, header, rows), selector, options.offset)
    if observer.is_observer_header(header):
        return observer.read_observer(path, build_table(path, header, rows))
    if datavyu.is_export_header(header):
        return datavyu.read_export(path, build_table(path, header, rows))
    if "frame" in header:
        return frame_tables.read_frame_table(
            path, header, rows, selector, code_map, options, video_frame_count
        )
    return bp4d_disfa.read_bp4d(path, header, rows, options.offset)


def _is_supported_header(header: list[str]) -> bool:
    return (
        "frame" in header
        or boris.is_boris_header(header)
        or observer.is_observer_header(header)
        or datavyu.is_database_header(header)
        or datavyu.is_export_header(header)
        or bp4d_disfa.is_bp4d_header(header)
    )
