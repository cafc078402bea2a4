"""`code`: the AUs of each frame, a summary of the batch, and optional exports."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from kinrepro.api.batch import (
    Exporter,
    InputFiles,
    TableJob,
    create_table_jobs,
    raise_if_jobs_failed,
    run_table_jobs,
)
from kinrepro.api.frame_tables import write_au_table
from kinrepro.api.summary import require_replaceable_summary, write_summary
from kinrepro.au.detector import DetectorFile, open_detector_file
from kinrepro.core.arrays import find_true_runs
from kinrepro.core.errors import UserError
from kinrepro.core.files import StrPath, write_atomically
from kinrepro.io.frame_table import read_presence
from kinrepro.io.video_reader import read_header


def code(
    files: InputFiles,
    model: StrPath = "starter",
    out: StrPath = "coded",
    face: str = "",
    jobs: int | None = None,
    *,
    overlay: bool = False,
    elan: bool = False,
    detector: object = None,
) -> list[Path]:
    """Write each frame's AU probabilities and presence to `out/<stem>.csv`, and return the paths.

    `out/summary/` gets a table and a timeline of the batch. `overlay` also writes `<stem>.overlay.mp4`, and
    `elan` writes `<stem>.eaf`. If a plug-in trained `model`, `detector` must name that plug-in: a model
    file alone never causes an import.
    """
    output_directory = Path(out)
    table_jobs = create_table_jobs(files, output_directory, face, jobs)
    detector_file = open_detector_file(model, detector)
    if not detector_file.component.is_built_in:
        detector_file.component.load()  # reports a wrong name once, and lets the cache find its source
    card = detector_file.load().card  # loading validates the weights before any job starts
    card.require_compatible_videos(_iter_real_videos(table_jobs.values()))
    require_replaceable_summary(output_directory)
    exporters: list[Exporter] = [partial(_write_elan_tiers, card.aus)] if elan else []
    if overlay:
        from kinrepro.api.overlay import require_replaceable_overlay, write_overlay  # imports pandas

        for job in table_jobs.values():
            require_replaceable_overlay(job)
        exporters.append(write_overlay)
    results = run_table_jobs(table_jobs.values(), partial(_compute_au_table, detector_file), jobs, exporters)
    write_summary(output_directory, table_jobs, results, card)
    raise_if_jobs_failed(results)
    return [job.table_path for job in results]


def _iter_real_videos(table_jobs: Iterable[TableJob]) -> Iterator[Path]:
    for video in dict.fromkeys(job.video for job in table_jobs):
        with suppress(UserError):  # a damaged file is reported with the batch's other failures
            if not read_header(video).simulated:
                yield video


def _compute_au_table(detector_file: DetectorFile, job: TableJob) -> Path:
    return job.run_step(write_au_table, detector_file)


def _write_elan_tiers(aus: Sequence[int], job: TableJob) -> None:
    """Write `<stem>.eaf`. An existing file that differs may hold a coder's corrections, and is kept."""
    from kinrepro.io.codings.coding import FrameTimestamps  # these import pandas
    from kinrepro.io.codings.elan import write_elan
    from kinrepro.io.codings.facs import CODED, UNCODABLE

    times, presence = read_presence(job.table_path, aus)
    frame_edges = [*times, FrameTimestamps(times).duration_seconds]
    masks = {f"AU{au}": column == 1 for au, column in zip(aus, presence.T, strict=True)}
    masks |= {CODED: np.ones(len(times), bool), UNCODABLE: np.isnan(presence[:, 0])}
    tiers = {
        name: [(frame_edges[start], frame_edges[stop]) for start, stop in find_true_runs(mask)]
        for name, mask in masks.items()
    }
    output_path = job.table_path.with_suffix(".eaf").absolute()
    with write_atomically(output_path) as temporary_path:
        write_elan(temporary_path, tiers, job.video, output_path.parent)
        if output_path.exists() and output_path.read_bytes() != temporary_path.read_bytes():
            raise UserError(
                f"{output_path}: not replaced, since it may hold corrections. "
                "Move it, or choose another --out"
            )
