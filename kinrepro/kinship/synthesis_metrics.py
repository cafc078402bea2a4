"""Measures of one synthesized video: its tracking, its image quality, and its AUs (sections 5.4 and 5.5)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.au.detector import THRESHOLD, Detector
from kinrepro.face.frontalization import frontalize_mesh
from kinrepro.face.landmarks import LANDMARK_VERTICES
from kinrepro.face.networks import set_inference_threads
from kinrepro.face.registration import Faces
from kinrepro.face.tracker import TrackedFrame, Tracker
from kinrepro.io.image import FrameImage, Image
from kinrepro.io.video_reader import Frame
from kinrepro.kinship.dataset import Clip, Indices, Series, Synthesis
from kinrepro.kinship.frame_matching import MatchedClips
from kinrepro.stats.agreement import compute_normalized_f1

MOUTH_CORNERS = 31, 37
# Eyes, nose and mouth. The face's outline against black would dominate the gradients.
INNER_FACE_MASK = np.zeros((127, 127), bool)
INNER_FACE_MASK[35:59, 36:92] = INNER_FACE_MASK[59:100, 46:82] = True


@dataclass(frozen=True)
class TrackingResult:
    """`meshes` (frames, 468, 2) and `aus` (frames, AUs) are NaN where the tracker found no face."""

    faces: Image
    meshes: Series
    aus: Series

    @property
    def points(self) -> Series:
        return np.take(self.meshes, LANDMARK_VERTICES, axis=1)

    @property
    def tracked_mask(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.meshes[:, 0, 0]))

    def to_clip(self, parent: Clip) -> Clip:
        """An untracked frame takes the nearest tracked frame's values, or 0 if there is none."""
        tracked_indices = np.flatnonzero(self.tracked_mask) if self.tracked_mask.any() else np.zeros(1, int)
        nearest_indices = tracked_indices[
            np.abs(np.arange(len(self.faces))[:, None] - tracked_indices).argmin(axis=1)
        ]
        points, aus, meshes = (
            np.nan_to_num(values[nearest_indices]) for values in (self.points, self.aus, self.meshes)
        )
        return replace(
            parent, points=points, aus=aus, read_faces=self.faces.__getitem__, read_meshes=meshes.copy
        )


def track_faces(faces: Image, fps: float, detector: Detector | None) -> TrackingResult:
    """Track `faces` (frames, 128, 128, 3) and detect their AUs, as for a real video."""
    meshes = np.full((len(faces), 468, 2), np.nan)
    aus = np.full((len(faces), len(detector.card.aus) if detector else 0), np.nan)
    set_inference_threads(1)
    tracker, tracked_frames = Tracker("largest"), []
    for index, image in enumerate(faces):
        frame = Frame(index, index / fps, FrameImage.from_image(image))
        if face := tracker.track(frame):
            meshes[index] = frontalize_mesh(face.mesh)
            tracked_frames.append(TrackedFrame(frame, face.mesh))
    if detector and tracked_frames:
        registered_faces = Faces.stack(tracked_frame.register_face() for tracked_frame in tracked_frames)
        aus[[tracked_frame.frame.index for tracked_frame in tracked_frames]] = detector.probabilities(
            registered_faces
        )
    return TrackingResult(faces, meshes, aus)


def measure_au_similarity(
    parent_aus: Series, parent_frame_indices: Indices, child_aus: Series
) -> pd.DataFrame:
    """Table 6 for one video, with a row per AU. Compares each child frame with its source parent frame.

    Both arrays hold probabilities (frames, AUs). `child_aus` is NaN on untracked frames.
    """
    tracked_mask = ~np.isnan(child_aus).any(axis=1)
    parent_probabilities, child_probabilities = (
        parent_aus[parent_frame_indices][tracked_mask],
        child_aus[tracked_mask],
    )
    confusion_indices = 2 * (parent_probabilities >= THRESHOLD) + (child_probabilities >= THRESHOLD)
    return pd.DataFrame(
        {
            "present": (parent_aus >= THRESHOLD).sum(axis=0),
            "frames": len(parent_aus),
            "f_score": compute_normalized_f1(
                (confusion_indices[..., None] == np.arange(4)).sum(axis=0).reshape(-1, 2, 2)
            ),
            "correlation": [
                *map(_compute_correlation, parent_probabilities.T, child_probabilities.T, strict=True)
            ],
        }
    )


def measure_quality(
    synthesis: Synthesis,
    aligned_synthesis: Synthesis,
    tracking: TrackingResult,
    matches: Sequence[MatchedClips],
    mean_child: Image,
) -> dict[str, object]:
    """Tracking, mouth correlation, sharpness, flicker, and three mean squared errors to the real child.

    `matches` pair one parent clip with each real child clip. The errors are those of `aligned_synthesis`,
    the unchanged parent and `mean_child`, on the parent frames of `aligned_synthesis`.
    """
    parent, tracked_mask, frame_indices = (
        matches[0].parent,
        tracking.tracked_mask,
        aligned_synthesis.parent_frame_indices,
    )
    parent_points = parent.points[synthesis.parent_frame_indices]
    mouth_widths = (_measure_mouth_width(points[tracked_mask]) for points in (parent_points, tracking.points))
    row = {
        "frames": len(tracked_mask),
        "tracked": tracked_mask.sum(),
        "mouth_correlation": _compute_correlation(*mouth_widths),
    }
    targets = [match.child.read_faces(match.child_frame_indices[frame_indices]) for match in matches]
    predictions = {
        "synthesized": aligned_synthesis.faces,
        "parent": parent.read_faces(frame_indices),
        "mean_child": mean_child,
    }
    for name, faces in predictions.items():
        row[name] = np.mean(
            [np.mean(np.square(faces.astype(np.float32) - target), dtype=float) for target in targets]
        )
    real_faces = matches[0].child.read_all_faces()
    for name, metric in {"sharpness": measure_sharpness, "flicker": measure_flicker}.items():
        row |= {name: metric(synthesis.faces), f"real_{name}": metric(real_faces)}
    return row


def measure_sharpness(faces: Image) -> float:
    """The RMS gradient of the inner face, in grey levels per pixel. Noise raises it too."""
    grey_faces = faces.mean(axis=3, dtype=np.float32)
    squared_gradients = np.diff(grey_faces, axis=1)[..., :-1] ** 2 + np.diff(grey_faces, axis=2)[:, :-1] ** 2
    return float(np.sqrt(squared_gradients[:, INNER_FACE_MASK].mean(dtype=float)))


def measure_flicker(faces: Image) -> float:
    """The RMS second difference in time of the inner face, in grey levels. Uniform motion adds little."""
    grey_pixels = faces[:, :-1, :-1][:, INNER_FACE_MASK].mean(axis=2)
    return float(np.sqrt(np.mean(np.diff(grey_pixels, 2, axis=0) ** 2)))


def _measure_mouth_width(points: Series) -> Series:
    return np.asarray(np.linalg.norm(points[:, MOUTH_CORNERS[0]] - points[:, MOUTH_CORNERS[1]], axis=1))


def _compute_correlation(x: Series, y: Series) -> float:
    """Pearson's r, or NaN if either is constant."""
    return float(np.corrcoef(x, y)[0, 1]) if len(x) > 2 and min(np.ptp(x), np.ptp(y)) > 1e-9 else np.nan
