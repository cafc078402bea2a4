"""The summary that `code` writes: a table row and a timeline for each recording."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinrepro.api.batch import BatchInput, JobResult, TableJob
from kinrepro.api.timeline import Timeline, compute_timeline, is_unedited_timeline, save_timelines
from kinrepro.au.detector import ModelCard
from kinrepro.core.files import file_starts_with, require_replaceable, write_atomically
from kinrepro.io.csv_writer import write_rows
from kinrepro.io.frame_table import read_presence
from kinrepro.io.video_reader import select_frame_range

SUMMARY_PATH = Path("summary", "summary.csv")
COLUMNS = ["recording", "subject", "task", "start", "stop", "frames", "tracked", "expressiveness"]
ROWS_PER_PAGE = 80
MARGIN_ROWS = 4  # each timeline's title and axis, in AU row heights


def require_replaceable_summary(output_directory: Path) -> None:
    summary_path = output_directory / SUMMARY_PATH
    require_replaceable(summary_path, partial(file_starts_with, ",".join(COLUMNS)))
    for page_path in _list_timeline_pages(summary_path.parent):
        require_replaceable(page_path, is_unedited_timeline)


def write_summary(
    output_directory: Path,
    table_jobs: Mapping[BatchInput, TableJob],
    results: Mapping[TableJob, JobResult],
    card: ModelCard,
) -> None:
    au_names = [f"AU{au}" for au in card.aus]
    model_description = f"{card.detector} trained on {card.data or 'unnamed data'}"
    model_description += f". {card.caveat}" if card.caveat else ""
    read_table = lru_cache(1)(partial(read_presence, aus=card.aus))  # a video's rows are usually adjacent
    rows, timelines = [], []
    for recording, job in _iter_distinct_recordings(table_jobs):
        name = job.table_path.relative_to(output_directory).with_suffix("").as_posix()
        stop = recording.stop if recording.stop < math.inf else math.nan
        row = dict(
            zip(COLUMNS, (name, recording.subject, recording.task, recording.start, stop), strict=False)
        )
        if results[job].has_table:
            times, presence = read_table(job.table_path)
            frame_range = select_frame_range(times, recording.start, recording.stop)
            times, presence = (
                times[frame_range.start : frame_range.stop],
                presence[frame_range.start : frame_range.stop],
            )
            row |= _compute_rates(presence, au_names)
            if len(frame_range) > 1 and times[-1] > times[0]:
                title = ", ".join(filter(None, dict.fromkeys([name, recording.subject, recording.task])))
                timelines.append(compute_timeline(title, times, presence))
        rows.append(row | {"problem": results[job].error_message, "model": model_description})
    summary_path = output_directory / SUMMARY_PATH
    write_rows(summary_path, [*COLUMNS, *au_names, "problem", "model"], rows)
    caption = f"Data: the recordings named above, coded by {model_description}"
    _write_timeline_pages(summary_path.parent, timelines, au_names, caption)


def _iter_distinct_recordings(
    table_jobs: Mapping[BatchInput, TableJob],
) -> Iterator[tuple[BatchInput, TableJob]]:
    """Skip a row whose segment lies within an earlier row's, such as a second coder's."""
    earlier_rows = defaultdict[tuple[TableJob, str, str], list[BatchInput]](list)
    for recording, job in table_jobs.items():
        group = earlier_rows[job, recording.subject, recording.task]
        if not any(earlier.start <= recording.start and recording.stop <= earlier.stop for earlier in group):
            group.append(recording)
            yield recording, job


def _compute_rates(presence: NDArray[np.float64], au_names: Sequence[str]) -> dict[str, float]:
    """Base rates from `presence` (frames, AUs), which is NaN in untracked frames.

    Expressiveness is the mean number of AUs in a tracked frame, which equals the sum of the base rates.
    """
    tracked_rows = presence[~np.isnan(presence[:, 0])]
    base_rates = tracked_rows.mean(axis=0) if len(tracked_rows) else np.full(len(au_names), math.nan)
    tracked_fraction = len(tracked_rows) / len(presence) if len(presence) else math.nan
    totals = {"frames": len(presence), "tracked": tracked_fraction, "expressiveness": base_rates.sum()}
    return totals | dict(zip(au_names, base_rates, strict=True))


def _write_timeline_pages(
    directory: Path, timelines: Sequence[Timeline], au_names: Sequence[str], caption: str
) -> None:
    for stale_path in _list_timeline_pages(directory):
        stale_path.unlink()
    timelines_per_page = max(ROWS_PER_PAGE // (len(au_names) + MARGIN_ROWS), 1)
    for page_number, page_timelines in enumerate(
        itertools.batched(timelines, timelines_per_page, strict=False), 1
    ):
        file_name = f"timeline_{page_number}.png" if page_number > 1 else "timeline.png"
        with write_atomically(directory / file_name) as temporary_path:
            save_timelines(temporary_path, page_timelines, au_names, caption)


def _list_timeline_pages(directory: Path) -> list[Path]:
    return [
        path for path in directory.glob("timeline*") if re.fullmatch(r"timeline(_[1-9]\d*)?\.png", path.name)
    ]
