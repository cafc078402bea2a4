"""Extract clips at one frame rate from tracked recordings, excluding videos with no usable expression."""

import itertools
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinrepro.au.detector import DetectorFile
from kinrepro.core.cache import hash_json
from kinrepro.face.frontalization import EYE_DISTANCE
from kinrepro.face.landmarks import LANDMARK_VERTICES
from kinrepro.face.normalised_storage import NormalisedFaceReader, read_frontal_meshes
from kinrepro.face.storage import read_track
from kinrepro.kinship.dataset import Clip, Indices, Series
from kinrepro.pipeline.detection import predict_probabilities
from kinrepro.pipeline.recordings import Recordings
from kinrepro.pipeline.segments import Segment
from kinrepro.pipeline.tracking import Tracks

MIN_FRAMES, MAX_SECONDS = 10, 60
NON_EYELID_LANDMARKS = np.r_[0:19, 31:49]  # a blink is not an expression


@dataclass(frozen=True)
class ClipSet:
    clips: list[Clip]  # without AUs, sorted by subject
    fps: float
    excluded: list[tuple[str, str]]  # the video's name and the reason
    tracks: Tracks
    face_indices: dict[str, Indices]  # in `tracks.store`, by clip name


def extract_clips(
    recordings: Recordings, tracks: Tracks, subject_ids: Container[str], min_movement: float, fps: float = 0
) -> ClipSet:
    """A clip for each expression segment of `subject_ids`, resampled to `fps` (0: the median frame rate)."""
    segments: list[tuple[int, Segment]] = []
    for video_index, group in itertools.groupby(recordings.iter_segments(), key=lambda item: item[0]):
        candidates = [
            segment
            for _, segment in group
            if segment.recording.subject in subject_ids and segment.recording.expression
        ]
        # A later row over the same frames, such as a second coder's, is the same expression.
        segments += [
            (video_index, segment)
            for index, segment in enumerate(candidates)
            if not any(map(segment.overlaps, candidates[:index]))
        ]
    frame_rates = [
        (len(segment.times) - 1) / float(np.ptp(segment.times))
        for _, segment in segments
        if len(segment.times) > 1
    ]
    fps = fps or round(float(np.quantile(frame_rates or [1], 0.5, method="lower")), 2)
    clips, exclusions, face_indices, key_counts = [], [], {}, Counter[tuple[object, ...]]()
    for video_index, segment in segments:
        row, directory = segment.recording, tracks.directories[video_index]
        tracked_frames = read_track(directory)["frame"]
        track_indices = np.flatnonzero(np.isin(tracked_frames, segment.frames))
        tracked_mask = np.isin(segment.frames, tracked_frames)
        points = read_frontal_meshes(directory)[:, LANDMARK_VERTICES]
        if reason := find_exclusion_reason(
            segment.times, tracked_mask, points[track_indices], fps, min_movement
        ):
            exclusions.append((row.video.name, reason))
            continue
        track_indices = track_indices[resample_frames(segment.times, tracked_mask, fps)]
        # The name seeds the synthesis, so it depends on neither the video's path nor its bytes, which differ
        # between machines that render the same simulated video.
        clip_key = row.subject, row.expression, row.kind == "posed", len(segment.frames)
        key_counts[clip_key] += 1
        name = hash_json([clip_key, key_counts[clip_key]])
        face_indices[name] = np.searchsorted(tracks.store.directory_indices, video_index) + track_indices
        aus, reader = np.empty((len(track_indices), 0)), NormalisedFaceReader(directory, track_indices)
        clips.append(
            Clip(
                name,
                row.subject,
                row.expression,
                row.kind,
                fps,
                points[track_indices],
                aus,
                reader,
                reader.read_meshes,
            )
        )
    return ClipSet(
        sorted(clips, key=lambda clip: (clip.subject, clip.name)), fps, exclusions, tracks, face_indices
    )


def detect_clip_aus(clip_set: ClipSet, detector_file: DetectorFile, jobs: int | None = None) -> list[Clip]:
    """The clips, with the detector's probabilities as `aus` (section 3.2)."""
    tracks, face_indices = clip_set.tracks, clip_set.face_indices
    videos = [tracks.videos[tracks.store.directory_indices[indices[0]]] for indices in face_indices.values()]
    probabilities = predict_probabilities(detector_file, tracks, jobs, videos).to_numpy(float)
    return [replace(clip, aus=probabilities[face_indices[clip.name]]) for clip in clip_set.clips]


def resample_frames(times: Series, tracked_mask: NDArray[np.bool_], fps: float) -> Indices:
    """For each sample time at `fps`, the index among the tracked frames of the nearest one."""
    tracked_times = times[tracked_mask]
    sample_times = tracked_times[0] + np.arange(round((tracked_times[-1] - tracked_times[0]) * fps) + 1) / fps
    return np.rint(np.interp(sample_times, tracked_times, np.arange(len(tracked_times)))).astype(np.int64)


def find_exclusion_reason(
    times: Series, tracked_mask: NDArray[np.bool_], points: Series, fps: float, min_movement: float
) -> str:
    """The reason to exclude a video, or "" if it is usable. `points` has shape (tracked frames, 49, 2)."""
    if times[-1] - times[0] > MAX_SECONDS:
        return f"over {MAX_SECONDS} s, where one expression is needed"
    if tracked_mask.mean() < 0.5:
        return "no face in most frames" if tracked_mask.any() else "no face"
    indices = resample_frames(times, tracked_mask, fps)
    if len(indices) < MIN_FRAMES:
        return f"under {MIN_FRAMES} frames"
    return "no expression" if measure_movement(points[indices]) < min_movement else ""


def measure_movement(points: Series) -> float:
    """The 85th percentile over frames of the RMS displacement of brows, nose and lips, in eye distances.

    The affine part is removed first, since head rotation leaves some in the frontal mesh.
    """
    points = points[:, NON_EYELID_LANDMARKS]
    basis = np.column_stack([np.median(points[:3], axis=0), np.ones(points.shape[1])])
    residuals = points - basis @ np.linalg.pinv(basis) @ points
    return float(np.quantile(np.sqrt(np.mean(np.sum(residuals**2, axis=2), axis=1)), 0.85) / EYE_DISTANCE)
