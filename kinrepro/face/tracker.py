"""Tracking one subject's face through a video (Hammal et al. 2017, section 2.4.1)."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kinrepro.face.detection import (
    MIN_SIZE_RATIO,
    SELECTION_HINT,
    AmbiguousFaceError,
    DetectedFace,
    find_faces,
    format_position,
    refit_face,
    select_face,
    select_large_faces,
    select_unambiguous_face,
)
from kinrepro.face.landmarks import LANDMARK_VERTICES, Points, estimate_head_pose
from kinrepro.face.networks import Box, set_inference_threads
from kinrepro.face.registration import RegisteredFace, register_face
from kinrepro.io.image import FrameImage
from kinrepro.io.video_reader import Frame, read_frames

DETECTION_INTERVAL_SECONDS = 2.0  # between searches for other faces while the target is tracked
SELECTION_INTERVAL_SECONDS = 0.5  # between the frames that `resolve_selector` searches
REFIT_THRESHOLD = 0.08  # change of position or size, in face widths, that invalidates the previous crop


class Tracker:
    """Fits each frame's mesh in the previous frame's box, and runs the detector only periodically.

    After a tracking failure, a detection that is nearer to another face's last box than to the target's is
    rejected. If `selector` (see `select_face`) is empty, a second large face raises `AmbiguousFaceError`.
    """

    def __init__(self, selector: str = "") -> None:
        self.selector = selector
        self.previous_image: FrameImage | None = None
        self.next_frame = 0
        self._face: DetectedFace | None = None
        self._last_box: Box | None = None
        self._other_boxes: list[Box] = []
        self._next_detection_time = -math.inf

    def get_state(self) -> dict[str, Any]:
        """JSON-serializable input of `from_state`. It omits `previous_image`, which is decoded again."""
        return {
            "choice": self.selector,
            "mesh": self._face and self._face.mesh.tolist(),
            "boxes": [box and astuple(box) for box in (self._last_box, *self._other_boxes)],
            "next": (self.next_frame, self._next_detection_time),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        tracker = cls(state["choice"])
        if state["mesh"]:
            tracker._face = DetectedFace(mesh := np.array(state["mesh"]), Box.from_mesh(mesh))
        tracker._last_box, *tracker._other_boxes = (box and Box(*box) for box in state["boxes"])
        tracker.next_frame, tracker._next_detection_time = state["next"]
        return tracker

    def start_segment(self) -> None:
        """Force a detection on the next frame, keeping the last boxes of all faces."""
        self._face, self._next_detection_time = None, -math.inf

    def resolve_selector(self, frames: Iterable[Frame]) -> None:
        """Apply `selector` to the first frame with several faces: "left" is undefined while one is hidden."""
        next_search_time = -math.inf
        for frame in frames:
            if frame.time >= next_search_time:
                next_search_time, faces = frame.time + SELECTION_INTERVAL_SECONDS, find_faces(frame.image)
                if len(faces if "," in self.selector else select_large_faces(faces)) > 1:
                    target = select_face(faces, self.selector)
                    self._last_box = target.box
                    self._other_boxes = [face.box for face in faces if face is not target]
                    return

    def track(self, frame: Frame) -> DetectedFace | None:
        """The target face in the next `frame`, or None if tracking fails."""
        face = self._face and _refit_moved_face(frame.image, self._face.box)
        if self._face and not face and self.previous_image:
            self._detect_target(self.previous_image, self._face)  # records the other boxes before the failure
        if not face or frame.time >= self._next_detection_time:
            face = self._detect_target(frame.image, face)
            self._next_detection_time = frame.time + DETECTION_INTERVAL_SECONDS
        self._face, self.previous_image, self.next_frame = face, frame.image, frame.index + 1
        self._last_box = face.box if face else self._last_box
        return face

    def _detect_target(self, image: FrameImage, tracked_face: DetectedFace | None) -> DetectedFace | None:
        """Detect all faces in `image`, update `_other_boxes`, and return the target face."""
        faces = find_faces(image, tracked_face)
        if not faces:
            return None
        if self.selector:
            selected_face = select_face(faces, self.selector)
        else:
            selected_face = select_unambiguous_face(faces, image)
            if tracked_face and selected_face.box.size * MIN_SIZE_RATIO > tracked_face.box.size:
                position = format_position(selected_face.box)
                raise AmbiguousFaceError(f"a much larger face appears at {position}. {SELECTION_HINT}")
        target = tracked_face or (
            self._match_target(faces, self._last_box) if self._last_box else selected_face
        )
        for face in faces:
            if face is not target:
                self._remove_other_box(face.box)
                self._other_boxes.append(face.box)
        if target:
            self._remove_other_box(target.box)
        return target

    def _remove_other_box(self, box: Box) -> None:
        self._other_boxes = [other for other in self._other_boxes if not other.is_same_face(box)]

    def _match_target(self, faces: list[DetectedFace], last_box: Box) -> DetectedFace | None:
        """The face nearest to `last_box`, unless it is much smaller or is nearer to a similar other box."""

        def is_candidate(box: Box) -> bool:
            return box.size >= MIN_SIZE_RATIO * last_box.size and all(
                box.compute_distance(last_box) < box.compute_distance(other)
                for other in self._other_boxes
                if MIN_SIZE_RATIO < other.size / box.size < 1 / MIN_SIZE_RATIO
            )

        candidates = [face for face in faces if is_candidate(face.box)]
        return min(candidates, key=lambda face: face.box.compute_distance(last_box), default=None)


def _refit_moved_face(image: FrameImage, previous_box: Box) -> DetectedFace | None:
    """Fit the mesh in `previous_box`, and again in the new box if the change exceeds `REFIT_THRESHOLD`."""
    face = refit_face(image, previous_box)
    if not face:
        return None
    change = max(face.box.compute_distance(previous_box), abs(face.box.size - previous_box.size))
    return refit_face(image, face.box) if change > REFIT_THRESHOLD * previous_box.size else face


@dataclass(frozen=True)
class TrackedFrame:
    """One frame and its mesh, which is None where tracking failed."""

    frame: Frame
    mesh: Points | None

    @property
    def points(self) -> Points:
        """The landmarks (49, 2), in pixels of the frame."""
        assert self.mesh is not None
        return self.mesh[LANDMARK_VERTICES, :2]

    @property
    def pose(self) -> tuple[float, float, float]:
        """Yaw, pitch and roll in degrees; NaN if tracking failed."""
        return (math.nan,) * 3 if self.mesh is None else estimate_head_pose(self.mesh)

    def register_face(self) -> RegisteredFace:
        assert self.mesh is not None
        return register_face(self.frame.image, self.mesh)


def track_video(
    path: Path, face: str | Tracker = "", segments: Sequence[range] | None = None, threads: int = 1
) -> Iterator[TrackedFrame]:
    """Track every frame, or only the frame indices in `segments`.

    `face` is a selector (see `select_face`), or a `Tracker` to resume at its `next_frame`. `threads` applies
    to the decoder and to the networks.
    """
    set_inference_threads(threads)
    tracker = Tracker(face) if isinstance(face, str) else face
    if tracker.selector and not tracker.next_frame:
        tracker.resolve_selector(_read_segments(path, segments, threads))
    segment_starts = {segment.start for segment in segments or ()}
    for frame in _read_segments(path, segments, threads):
        if frame.index < tracker.next_frame:
            tracker.previous_image = frame.image
            continue
        if frame.index in segment_starts:
            tracker.start_segment()
        try:
            tracked_face = tracker.track(frame)
        except AmbiguousFaceError as error:
            error.args, error.image = (f"{path}, at {frame.time:.1f} s: {error}",), frame.image
            raise
        yield TrackedFrame(frame, tracked_face.mesh if tracked_face else None)


def _read_segments(path: Path, segments: Sequence[range] | None, threads: int) -> Iterator[Frame]:
    stop_index = math.inf if segments is None else max(segment.stop for segment in segments)
    for frame in read_frames(path, threads):
        if frame.index >= stop_index:
            return
        if segments is None or any(frame.index in segment for segment in segments):
            yield frame
