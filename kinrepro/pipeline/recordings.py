"""From a sheet's rows to frames and their manual codes, with all input validated before any slow step."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.errors import UserError, raise_if_errors
from kinrepro.core.progress import show_progress
from kinrepro.io.codings.coding import EventCoding
from kinrepro.io.sheet import Recording
from kinrepro.pipeline.segments import LoadedRecording, Segment, build_segment, load_recording

FRAME_LEVELS = ["footage", "frame"]  # the index in `Recordings.videos`, and the frame index in that video


@dataclass(frozen=True)
class FaceVideo:
    """One face in some segments of one video: the unit of tracking."""

    path: Path
    video_hash: str
    simulated: bool
    face: str  # the sheet's face selector
    segments: tuple[range, ...]  # of frame indices


class Recordings:
    """The validated `rows` of the sheet `name`.

    The constructor reads their files, and raises one `UserError` with all errors, including `problems`.
    """

    def __init__(self, name: str, rows: list[Recording], problems: Sequence[str] = ()) -> None:
        self.rows, errors = rows, list(problems)
        loaded_rows, segments_by_face = [], defaultdict(list)
        for row in show_progress(rows, "Checking files"):
            with _collect_row_error(row, errors):
                loaded_rows.append(load_recording(row))
        codings = [
            loaded_row.coding
            for loaded_row in loaded_rows
            if loaded_row.coding and not loaded_row.recording.imported
        ]
        aus = set().union(*(coding.aus for coding in codings))
        for loaded_row in loaded_rows:
            with _collect_row_error(row := loaded_row.recording, errors):
                segment = build_segment(loaded_row, aus)
                segments_by_face[row.video.resolve(), row.face].append(segment)
        self.notes = list(dict.fromkeys(note for coding in codings for note in coding.notes))
        self.notes += _describe_unmentioned_aus(loaded_rows, aus)
        for segments in segments_by_face.values():
            errors += _find_overlap_errors(segments)
        raise_if_errors(name, sorted(errors, key=_parse_row_number))
        # This order depends on neither the row order nor the paths, so the results do not either.
        self._segment_groups = sorted(
            segments_by_face.values(),
            key=lambda group: (group[0].video_hash, group[0].recording.face, group[0].recording.subject),
        )
        self.videos = [_build_face_video(segments) for segments in self._segment_groups]

    @property
    def simulated(self) -> bool:
        return all(video.simulated for video in self.videos)

    @cached_property
    def people(self) -> pd.DataFrame:
        """Each subject's `sex`, which is missing where the sheet does not give it."""
        rows = pd.DataFrame([(row.subject, row.sex or None) for row in self.rows], columns=["subject", "sex"])
        return rows.groupby("subject").first()

    @cached_property
    def tasks(self) -> list[str]:
        """In the sheet's order, except that `negative` is last, as in the paper."""
        task_names = dict.fromkeys(row.task for row in self.rows if row.task)
        return sorted(task_names, key=lambda task: task == "negative")

    @cached_property
    def frames(self) -> pd.DataFrame:
        """`subject` and `task` of every frame that a row covers, indexed by (footage, frame)."""
        video_indices, segments = zip(*self.iter_segments(), strict=True)
        rows = [(segment.recording.subject, segment.recording.task) for segment in segments]
        table = pd.DataFrame(rows, columns=["subject", "task"]).assign(footage=video_indices)
        table = table.loc[np.repeat(table.index, [len(segment.frames) for segment in segments])]
        table["frame"] = np.concatenate([segment.frames for segment in segments])
        return table.drop_duplicates(FRAME_LEVELS).set_index(FRAME_LEVELS).sort_index()

    @property
    def subjects(self) -> pd.Series:
        """The subject id of each frame."""
        return self.frames["subject"]

    @cached_property
    def codings(self) -> dict[str, pd.DataFrame]:
        """Each coder's codes, indexed like `frames`."""
        coders = {segment.recording.coder for _, segment in self.iter_segments() if segment.codes is not None}
        return {coder: self._merge_codes({coder}) for coder in sorted(coders)}

    @cached_property
    def manual(self) -> pd.DataFrame:
        """The reference codes, indexed like `frames`. Where rows overlap, the first non-NaN code is used."""
        if not self.codings:
            return pd.DataFrame(index=self.frames.index[:0])
        return self._merge_codes(set(self.codings))

    def iter_segments(self) -> Iterator[tuple[int, Segment]]:
        """Each row's index in `videos`, and its segment."""
        return ((index, segment) for index, group in enumerate(self._segment_groups) for segment in group)

    def sort_codes(self, codes: pd.DataFrame) -> pd.DataFrame:
        """Sort by subject and task, so that the order is the same whether two tasks share a video or not."""
        sort_keys = self.frames.reindex(codes.index)
        return codes.loc[sort_keys.sort_values(["subject", "task"], kind="stable").index]

    def _merge_codes(self, coders: set[str]) -> pd.DataFrame:
        indexed_codes = [
            (video_index, segment.codes)
            for video_index, segment in self.iter_segments()
            if segment.codes is not None and segment.recording.coder in coders
        ]
        video_indices, tables = zip(*indexed_codes, strict=True)
        codes = pd.concat(tables, keys=video_indices, names=FRAME_LEVELS).groupby(FRAME_LEVELS).first()
        return codes.dropna(how="all").dropna(how="all", axis=1).sort_index(axis=1)


@contextmanager
def _collect_row_error(row: Recording, errors: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        errors.append(f"row {row.row_number}: {error}" if row.row_number else str(error))


def _parse_row_number(error: str) -> int:
    return int(match[1]) if (match := re.match(r"row (\d+)", error)) else 0


def _describe_unmentioned_aus(loaded_rows: Sequence[LoadedRecording], aus: set[int]) -> Iterator[str]:
    """A note per coder on the `aus` that have no events: they count as absent, but may be uncoded."""
    aus_by_coder = defaultdict[str, set[int]](set)
    for loaded_row in loaded_rows:
        if isinstance(loaded_row.coding, EventCoding):
            aus_by_coder[loaded_row.recording.coder] |= loaded_row.coding.aus | set(
                loaded_row.recording.labels
            )
    for coder, mentioned_aus in aus_by_coder.items():
        if au_names := ", ".join(f"AU{au}" for au in sorted(aus - mentioned_aus)):
            yield f"Never mentioned by {coder or 'the unnamed coder'}, so counted as absent: {au_names}."


def _find_overlap_errors(segments: list[Segment]) -> Iterator[str]:
    for first_segment, second_segment in itertools.combinations(segments, 2):
        if first_segment.overlaps(second_segment):
            first_row, second_row = first_segment.recording, second_segment.recording
            expressions = {
                (row.expression, row.kind == "posed") for row in (first_row, second_row) if row.expression
            }
            prefix = f"row {second_row.row_number}: covers the same frames as row {first_row.row_number}"
            if first_row.subject != second_row.subject:
                yield f"{prefix}, for another subject. Give each a face, or a start and stop"
            elif first_row.task != second_row.task:
                yield f"{prefix}, for another task. Give each a start and stop"
            elif len(expressions) > 1:
                yield f"{prefix}, for another expression or kind. Give each a start and stop"
            elif first_row.coder == second_row.coder and _has_conflict(
                first_segment.codes, second_segment.codes
            ):
                yield f"{prefix}, with other codes. For double coding, name two coders"


def _has_conflict(first_codes: pd.DataFrame | None, second_codes: pd.DataFrame | None) -> bool:
    if first_codes is None or second_codes is None:
        return False
    return bool((first_codes - second_codes).abs().gt(0).any(axis=None))


def _build_face_video(segments: list[Segment]) -> FaceVideo:
    """Merge overlapping frame ranges, so that a second coder's row does not change the cache key."""
    ranges: list[range] = []
    for frames in sorted((segment.frames for segment in segments), key=lambda frames: frames.start):
        if ranges and frames.start < ranges[-1].stop:
            ranges[-1] = range(ranges[-1].start, max(ranges[-1].stop, frames.stop))
        else:
            ranges.append(frames)
    first_segment, row = segments[0], segments[0].recording
    return FaceVideo(
        row.video.absolute(), first_segment.video_hash, first_segment.simulated, row.face, tuple(ranges)
    )
