"""The recordings and kin links of a study, from any sources, joined on the subject id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinrepro.core.errors import UserError, raise_if_errors
from kinrepro.io.datasets import read_uva_nemo
from kinrepro.io.kin_sheet import OTHER_RELATION, KinLink, read_kin_sheet
from kinrepro.io.sheet import Recording, get_subject_sexes, scan_sheet
from kinrepro.kinship.dataset import SubjectPair, get_subject_ids
from kinrepro.ml.splits import find_linked_groups
from kinrepro.pipeline.recordings import Recordings
from kinrepro.pipeline.sources import Sources


@dataclass(frozen=True)
class FamilyData:
    recordings: Recordings  # the expressions of parents and children, and every coded row
    pairs: list[SubjectPair]
    family_ids: dict[str, str]  # by subject, for relatives only
    coded_subjects: set[str]
    unlabelled_videos: set[Path]  # of parents and children, with no expression in the sheet


def read_family_data(sources: Sources) -> FamilyData:
    rows, links = _read_sources(sources)
    if sources.aus:
        rows = _attach_au_tables(rows, sources.aus)
    source_name = ", ".join(str(path) for path in [*sources.sheets, sources.uva_nemo] if path)
    if not (paired_subjects := get_subject_ids(build_subject_pairs(links))):
        raise UserError(
            f"{source_name}: no parent and child pair found. List them in kin.csv in the sheet's directory"
        )
    paired_rows = [row for row in rows if row.subject in paired_subjects]
    if not (labelled_videos := {row.video.resolve() for row in paired_rows if row.expression}):
        raise UserError(f"{source_name}: no video of a parent or child has an expression, smile or disgust")
    recordings = Recordings(
        source_name,
        [
            row
            for row in rows
            if row.coding or row.labels or (row.subject in paired_subjects and row.expression)
        ],
    )
    subject_videos = [
        (segment.recording.subject, segment.video_hash) for _, segment in recordings.iter_segments()
    ]
    return FamilyData(
        recordings,
        build_subject_pairs(links, subject_videos),
        _assign_families(links, subject_videos),
        coded_subjects={row.subject for row in rows if row.coding or row.labels},
        unlabelled_videos={row.video.resolve() for row in paired_rows} - labelled_videos,
    )


def build_subject_pairs(
    links: Sequence[KinLink], subject_videos: Sequence[tuple[str, str]] = ()
) -> list[SubjectPair]:
    """The parent-child links, each with its family. `subject_videos` holds (subject, video hash)."""
    family_ids = _assign_families(links, subject_videos)
    parental_links = (link for link in links if link.relation != OTHER_RELATION)
    return sorted(
        {
            SubjectPair(family_ids[link.parent], link.parent, link.child, link.relation)
            for link in parental_links
        }
    )


def _assign_families(links: Sequence[KinLink], subject_videos: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Map each subject to a family id, its first member's id. `links` and shared videos join subjects."""
    memberships = [(subject, link) for link in links for subject in (link.parent, link.child)]
    relatives = {subject for subject, _ in memberships}
    groups = filter(relatives.intersection, find_linked_groups([*memberships, *subject_videos]))
    return {subject: members[0] for members in groups for subject in members}


def _read_sources(sources: Sources) -> tuple[list[Recording], list[KinLink]]:
    rows, links = read_uva_nemo(sources.uva_nemo) if sources.uva_nemo else ([], [])
    for sheet in sources.sheets:
        sheet_rows, errors = scan_sheet(sheet, families=True)
        raise_if_errors(str(sheet), errors)
        _require_same_spelling(sheet, sheet_rows, rows)
        rows += sheet_rows
    sexes = get_subject_sexes(rows)
    if conflict := next((row for row in rows if row.sex not in {"", sexes[row.subject]}), None):
        raise UserError(f"Subject '{conflict.subject}' is female in one source and male in another")
    for path in dict.fromkeys(sheet.with_name("kin.csv") for sheet in sources.sheets):
        links += read_kin_sheet(path, sexes) if path.exists() else []
    return rows, links


def _require_same_spelling(sheet: Path, sheet_rows: list[Recording], earlier_rows: list[Recording]) -> None:
    """Raise `UserError` if an id differs from one in `earlier_rows` only in case or leading zeros.

    A spreadsheet converts the id 001 to 1, and that subject would then train the detector as unrelated.
    """
    spellings = {row.subject.casefold().lstrip("0"): row.subject for row in earlier_rows}
    for row in sheet_rows:
        if (spelling := spellings.get(row.subject.casefold().lstrip("0"), row.subject)) != row.subject:
            raise UserError(
                f"{sheet}, row {row.row_number}: "
                f"subject '{row.subject}' is spelled '{spelling}' in another source. Use the same id in both"
            )


def _attach_au_tables(rows: list[Recording], directory: Path) -> list[Recording]:
    """Set `coding` of each uncoded row to the CSV file in `directory` that has its video's name."""
    table_paths = {
        path.stem.lower(): path for path in sorted(directory.glob("*")) if path.suffix.lower() == ".csv"
    }
    video_by_table: dict[Path, Path] = {}
    joined_rows = []
    for row in rows:
        table_path = (
            None
            if row.coding
            else table_paths.get(row.video.stem.lower()) or table_paths.get(row.video.name.lower())
        )
        if table_path and (video := video_by_table.setdefault(table_path, row.video)) != row.video:
            raise UserError(
                f"{table_path}: the file name matches both {video} and {row.video}. Rename one video"
            )
        joined_rows.append(replace(row, coding=table_path, imported=True, offset=0) if table_path else row)
    if not video_by_table:
        raise UserError(f"{directory}: no table is named after a video, such as {rows[0].video.stem}.csv")
    return joined_rows
