"""`sheet` and `validate`: write a draft recording sheet, and list the errors in a completed sheet."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from kinrepro.core.errors import UserError
from kinrepro.core.files import StrPath
from kinrepro.io.frame_table import is_frame_table
from kinrepro.io.kin_sheet import read_kin_sheet
from kinrepro.io.sheet import get_subject_sexes, scan_sheet
from kinrepro.io.tables import write_table
from kinrepro.pipeline.recordings import Recordings

VIDEO_SUFFIXES = {
    ".avi", ".dv", ".flv", ".m2ts", ".m4v", ".mkv", ".mov",
    ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".webm", ".wmv",
}  # fmt: skip
CODING_SUFFIXES = {".eaf", ".opf", ".csv", ".tsv", ".txt", ".xlsx"}
COLUMNS = ["video", "subject", "sex", "task", "coding", "coder", "face", "start", "stop", "coded"]


def draft_sheet(folder: StrPath, out: StrPath, pattern: str = "{subject}") -> pd.DataFrame:
    """Write and return a row for each video under `folder`, with the one coding of the same stem, if any.

    `pattern` reads columns from the end of a video's path, without its suffix, as in `{subject}_{task}` or
    `{subject}/*_{task}`. A video that does not match has no subject, which `validate` then reports.
    """
    directory, sheet_path, path_regex = Path(folder), Path(out), _compile_pattern(pattern)
    if os.path.lexists(sheet_path):
        raise UserError(f"{sheet_path}: exists, and may have been filled in. Choose another --out")
    paths = sorted(
        path
        for path in directory.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(directory).parts)
    )
    videos = [path for path in paths if _is_video(path) and not path.stem.endswith(".overlay")]
    if not videos:
        raise UserError(f"{directory}: not a directory with videos in it")
    files_by_stem = defaultdict(list)
    for path in filter(Path.is_file, paths):
        files_by_stem[path.stem.casefold()].append(path)

    rows = []
    for video in videos:
        coding = _find_coding(video, files_by_stem[video.stem.casefold()])
        row = {"video": _format_path(video, sheet_path)}
        row["coding"] = _format_path(coding, sheet_path) if coding else ""
        match = path_regex.search(video.relative_to(directory).with_suffix("").as_posix())
        rows.append(row | (match.groupdict() if match else {}))
    table = pd.DataFrame(rows, columns=COLUMNS)
    write_table(sheet_path, table)
    return table


def validate(sheet: StrPath) -> Recordings:
    """Open a sheet, its files and any `kin.csv`. One `UserError` lists all the problems, with their rows."""
    sheet_path, kin_sheet_path = Path(sheet), Path(sheet).with_name("kin.csv")
    rows, error_messages = scan_sheet(sheet_path, families=kin_sheet_path.exists())
    if (
        kin_sheet_path.exists() and not error_messages
    ):  # an unreadable row would be reported as a missing relative
        try:
            read_kin_sheet(kin_sheet_path, get_subject_sexes(rows))
        except UserError as error:
            error_messages.append(str(error))
    return Recordings(str(sheet_path), rows, error_messages)


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    column_names = re.findall(r"\{(.*?)\}", pattern)
    if (
        "subject" not in column_names
        or not set(column_names) <= {"subject", "sex", "task"}
        or len(set(column_names)) < len(column_names)
    ):
        raise UserError(f"The pattern '{pattern}' needs {{subject}}, and may also have {{sex}} and {{task}}")
    token_regexes = {"*": "[^/]*?"} | {f"{{{name}}}": f"(?P<{name}>[^/]+?)" for name in column_names}
    tokens = re.split(r"(\{.*?\}|\*)", pattern)
    regex = "".join(token_regexes.get(token, re.escape(token)) for token in tokens)
    return re.compile(f"(?:^|/){regex}$", re.IGNORECASE)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _find_coding(video: Path, same_stem_files: Sequence[Path]) -> Path | None:
    """The only coding file with the stem of `video`. If videos share it, search only `video.parent`."""
    is_only_video = sum(map(_is_video, same_stem_files)) == 1
    coding_paths = [
        path
        for path in same_stem_files
        if path.suffix.lower() in CODING_SUFFIXES
        and (is_only_video or path.parent == video.parent)
        and not is_frame_table(path)
    ]
    return coding_paths[0] if len(coding_paths) == 1 else None


def _format_path(path: Path, sheet_path: Path) -> str:
    """`path` relative to the sheet's directory, or absolute if it is on another drive."""
    if path.absolute().drive != sheet_path.absolute().drive:
        return path.absolute().as_posix()
    text = Path(os.path.relpath(path.resolve(), sheet_path.resolve().parent)).as_posix()
    return f"./{text}" if text[0] in "=+-@" else text  # prevents `write_table`'s formula escaping
