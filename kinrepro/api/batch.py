"""The batch behind `track` and `code`: one job for each video and face. Jobs fail independently."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kinrepro.api.frame_tables import TABLE_NAME
from kinrepro.core.cluster import get_scheduler_address
from kinrepro.core.errors import UserError, raise_if_errors
from kinrepro.core.files import (
    StrPath,
    copy_file,
    require_file,
    require_replaceable,
    require_writable,
    to_string_list,
)
from kinrepro.core.parallel import get_requested_jobs, map_tasks
from kinrepro.io.downloads import fetch_weights
from kinrepro.io.fields import parse_face, parse_option
from kinrepro.io.frame_table import is_frame_table

SHEET_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm"}
InputFiles = StrPath | Iterable[StrPath]


@dataclass(frozen=True)
class BatchInput:
    """A video or photo, or one row of a sheet. `start` and `stop` are in seconds."""

    video: Path
    face: str
    subject: str = ""
    task: str = ""
    start: float = 0.0
    stop: float = math.inf


@dataclass(frozen=True)
class TableJob:
    """The table of one face in one whole video."""

    video: Path
    face: str
    table_path: Path
    threads: int  # 0 means one for each core
    show_progress: bool

    def run_step(self, step: Callable[..., Path], *arguments: object) -> Path:
        """Call a cached step of `frame_tables`, and return the path of its table in the cache."""
        require_file(self.video)
        directory = step(
            self.video, self.face, *arguments, threads=self.threads, show_progress=self.show_progress
        )
        return directory / TABLE_NAME


@dataclass(frozen=True)
class JobResult:
    has_table: bool
    error_message: str  # may be set with `has_table`, if an export failed


Exporter = Callable[[TableJob], None]


def create_table_jobs(
    files: InputFiles, output_directory: Path, face: str, jobs: int | None
) -> dict[BatchInput, TableJob]:
    """Map each input to its job, in the order of `files`. Inputs with the same video and face share one."""
    inputs = list(_read_inputs(files, parse_option("face", face, parse_face)))
    if not inputs:
        raise UserError("files is empty: expected at least one video, photo or sheet")
    video_faces = list(dict.fromkeys((batch_input.video, batch_input.face) for batch_input in inputs))
    # A single local job uses the other cores as threads, and shows progress by frame.
    is_single_job = len(video_faces) == 1 and not get_scheduler_address()
    threads = get_requested_jobs(jobs) if is_single_job else 1
    table_jobs = {
        video_face: TableJob(*video_face, output_directory / name, threads, is_single_job)
        for video_face, name in zip(video_faces, _choose_table_names(video_faces), strict=True)
    }
    return {batch_input: table_jobs[batch_input.video, batch_input.face] for batch_input in inputs}


def run_table_jobs(
    table_jobs: Iterable[TableJob],
    compute_table: Callable[[TableJob], Path],
    jobs: int | None,
    exporters: Sequence[Exporter] = (),
) -> dict[TableJob, JobResult]:
    """Copy the result of `compute_table` to each job's `table_path`, then call `exporters` on the job."""
    unique_table_jobs = list(dict.fromkeys(table_jobs))
    if not any(job.video.is_file() for job in unique_table_jobs):
        require_file(unique_table_jobs[0].video)
    for job in unique_table_jobs:
        require_replaceable(job.table_path, is_frame_table)
    require_writable(unique_table_jobs[0].table_path, [])
    fetch_weights("tracker")  # once, before the workers start
    results = map_tasks(partial(_run_job, compute_table, exporters), unique_table_jobs, "Files", jobs)
    return dict(zip(unique_table_jobs, results, strict=True))


def raise_if_jobs_failed(results: dict[TableJob, JobResult]) -> None:
    messages = [result.error_message for result in results.values() if result.error_message]
    raise_if_errors(f"{len(messages)} of {len(results)} files failed" if len(results) > 1 else "", messages)


def _read_inputs(files: InputFiles, face: str) -> Iterator[BatchInput]:
    for path in map(Path, to_string_list(files)):
        if path.suffix.lower() in SHEET_SUFFIXES:
            from kinrepro.io.sheet import read_sheet  # importing pandas doubles the time for a short clip

            for row in read_sheet(path, must_exist=False):
                video = _normalise_path(row.video)
                yield BatchInput(video, row.face or face, row.subject, row.task, row.start, row.stop)
        elif path.is_dir():
            raise UserError(
                f"{path}: is a directory. Pass its video files, or list them with `kinrepro sheet`"
            )
        else:
            yield BatchInput(_normalise_path(path), face)


def _normalise_path(path: Path) -> Path:
    """Make `path` absolute. Unlike `Path.resolve`, keep a symbolic link's name, which names the table."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _choose_table_names(video_faces: Sequence[tuple[Path, str]]) -> list[Path]:
    """For each (video, face), the shortest relative path that is unique on a case-insensitive file system."""
    stem_counts = Counter(video.stem.casefold() for video, _ in video_faces)
    ambiguous_videos = {video for video, _ in video_faces if stem_counts[video.stem.casefold()] > 1}
    common_root = os.path.commonpath(video.parent for video in ambiguous_videos) if ambiguous_videos else ""

    def list_candidates(video: Path, face: str) -> list[Path]:
        name = video.relative_to(common_root) if video in ambiguous_videos else Path(video.name)
        return [name.with_suffix(".csv"), Path(f"{name}.csv"), Path(f"{name}.{face or 'default'}.csv")]

    candidates = [list_candidates(video, face) for video, face in video_faces]
    name_counts = Counter(str(name).casefold() for names in candidates for name in names)
    table_names = []
    for (video, _), names in zip(video_faces, candidates, strict=True):
        unique_names = [name for name in names if name_counts[str(name).casefold()] == 1]
        if not unique_names:
            raise UserError(f"{video}: another input has the same name. Rename one of the files")
        table_names.append(unique_names[0])
    return table_names


def _run_job(
    compute_table: Callable[[TableJob], Path], exporters: Sequence[Exporter], job: TableJob
) -> JobResult:
    """Return a `UserError` as `error_message`. An `OSError`, such as a full disk, stops the whole batch."""
    try:
        copy_file(compute_table(job), job.table_path)
    except UserError as error:
        return JobResult(has_table=False, error_message=str(error))
    messages = []
    for export in exporters:
        try:
            export(job)
        except UserError as error:
            messages.append(str(error))
    return JobResult(has_table=True, error_message=". ".join(messages))
