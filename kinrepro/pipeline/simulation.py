"""The cached steps that render the simulated cohorts, one subject at a time, and the AU atlas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.cached_step import cached_step
from kinrepro.core.errors import NotComputable, UserError
from kinrepro.core.files import StrPath, copy_file
from kinrepro.core.settings import CohortSettings, FamilySettings, Settings
from kinrepro.io.image import Image
from kinrepro.io.tables import write_table
from kinrepro.io.video_reader import read_header
from kinrepro.simulate.atlas import AU_DESCRIPTIONS, render_atlas
from kinrepro.simulate.families import plan_recordings, write_recordings
from kinrepro.simulate.infants import draw_infants, write_infant

SHEET_FILE, KIN_FILE, TRUTH_FILE = "recordings.csv", "kin.csv", "truth.csv"


@dataclass(frozen=True)
class _SubjectTask:
    """The first three fields determine what `write_files` writes, so they are its cache key."""

    subject: str
    settings: CohortSettings | FamilySettings
    seed: int
    write_files: Callable[[Path], pd.DataFrame] = field(compare=False)  # returns the subject's sheet rows


def simulate_infants(out: StrPath, settings: Settings | None = None, jobs: int | None = None) -> Path:
    """Write a cohort's videos, codings and sheets into `out`, and return the path of `recordings.csv`.

    `truth.csv` is the same sheet with the true AUs in place of the simulated coders' codings.
    """
    settings = settings or Settings()
    _write_infant_cohort(Path(out), settings.cohort, settings.seed, jobs=jobs)
    return Path(out) / SHEET_FILE


def simulate_families(out: StrPath, settings: Settings | None = None, jobs: int | None = None) -> Path:
    """Write families, and unrelated coded subjects, into `out`, and return the path of `recordings.csv`."""
    settings = settings or Settings()
    _write_family_cohort(Path(out), settings.families, settings.seed, jobs=jobs)
    return Path(out) / SHEET_FILE


def get_simulated_infant_sheet(settings: Settings, jobs: int | None = None) -> Path:
    """As `simulate_infants`, in the cache: the infant study's default data."""
    return (
        cached_step("cohorts")(_write_infant_cohort)(settings.cohort, settings.seed, jobs=jobs) / SHEET_FILE
    )


def get_simulated_family_sheet(settings: Settings, jobs: int | None = None) -> Path:
    """As `simulate_families`, in the cache: the kinship study's default data."""
    return (
        cached_step("cohorts")(_write_family_cohort)(settings.families, settings.seed, jobs=jobs) / SHEET_FILE
    )


def get_atlas(aus: Sequence[int], age: float) -> list[tuple[int, Image]]:
    """(AU, rendered face) for each of `aus` that the simulator has. AU 0 is neutral. `age` is in years."""
    supported_aus = [int(au) for au in aus if au in AU_DESCRIPTIONS]
    if not supported_aus:
        raise NotComputable("the simulated head has none of these AUs")
    return list(zip(supported_aus, np.load(_write_atlas(supported_aus, age) / "faces.npy"), strict=True))


@cached_step("atlas")
def _write_atlas(output_directory: Path, aus: list[int], age: float) -> None:
    np.save(output_directory / "faces.npy", render_atlas(aus, age))


@cached_step("subjects")
def _render_subject(output_directory: Path, task: _SubjectTask) -> None:
    write_table(output_directory / SHEET_FILE, task.write_files(output_directory))


def _write_infant_cohort(
    output_directory: Path, settings: CohortSettings, seed: int, *, jobs: int | None
) -> None:
    tasks = [
        _SubjectTask(infant.subject, settings, seed, partial(write_infant, infant))
        for infant in draw_infants(settings, seed)
    ]
    sheet = _write_subjects(output_directory, tasks, jobs)
    truth_sheet = sheet.drop_duplicates("video").assign(coder="truth")
    truth_sheet["coding"] = [f"truth/{Path(video).stem}.csv" for video in truth_sheet["video"]]
    write_table(output_directory / TRUTH_FILE, truth_sheet)
    write_table(output_directory / SHEET_FILE, sheet)


def _write_family_cohort(
    output_directory: Path, settings: FamilySettings, seed: int, *, jobs: int | None
) -> None:
    plans_by_member, links = plan_recordings(settings, seed)
    if not links:
        raise UserError(f"The setting families.pairs={settings.pairs} must specify at least one pair")
    tasks = [
        _SubjectTask(
            member.subject, settings, seed, partial(write_recordings, member, plans, settings.height, seed)
        )
        for member, plans in plans_by_member.items()
    ]
    sheet = _write_subjects(output_directory, tasks, jobs)
    write_table(output_directory / KIN_FILE, pd.DataFrame(links))
    write_table(output_directory / SHEET_FILE, sheet)


def _write_subjects(output_directory: Path, tasks: Sequence[_SubjectTask], jobs: int | None) -> pd.DataFrame:
    """Render the uncached `tasks`, copy all their files to `output_directory`, and return the sheet."""
    _prepare_output_directory(output_directory)
    directories = _render_subject.map([(task,) for task in tasks], "Simulating", jobs)
    for directory in directories:
        # Reverse order copies videos/ first, by which a rerun recognises an interrupted run's output.
        for path in sorted(directory.glob("*/*"), reverse=True):
            copy_file(path, output_directory / path.relative_to(directory))
    return pd.concat(
        pd.read_csv(directory / SHEET_FILE, dtype=str, keep_default_na=False) for directory in directories
    )


def _prepare_output_directory(directory: Path) -> None:
    """Create `directory` and delete its sheets. Raise if it has files that the simulator did not write.

    Real UvA-NEMO videos have the same file names as simulated ones, and would be overwritten.
    """
    sheets = [directory / name for name in (SHEET_FILE, KIN_FILE, TRUTH_FILE)]
    if videos := list(directory.glob("videos/[!.]*")):
        foreign_paths = [path for path in videos if not _is_simulated(path)]
    else:
        tables = *sheets, *directory.glob("codings/*"), *directory.glob("truth/*")
        foreign_paths = [path for path in tables if path.exists()]
    if foreign_paths:
        raise UserError(
            f"{foreign_paths[0]}: not a simulator file, and could be overwritten. Choose another --out"
        )
    directory.mkdir(parents=True, exist_ok=True)
    for sheet in sheets:
        sheet.unlink(missing_ok=True)


def _is_simulated(video: Path) -> bool:
    try:
        return read_header(video).simulated
    except UserError:
        return False
