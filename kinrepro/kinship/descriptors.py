"""The verifier's features: static appearance, dynamics and temporal appearance (sections 5.1-5.3)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kinrepro.core.arrays import find_true_runs
from kinrepro.face.frontalization import NORMALISED_SIZE, PATCHES
from kinrepro.io.image import Image
from kinrepro.kinship.cross_validation import FoldContext
from kinrepro.kinship.dataset import Clip, Series
from kinrepro.kinship.projection import PcaProjection
from kinrepro.kinship.texture import compute_clbp_top, compute_lbp_histograms
from kinrepro.ml.model_file import Arrays

ONSET_FRAMES = 25
MIN_SPEED = 0.1  # of a rise or fall, as a fraction of the signal's range per second


class Phases(NamedTuple):
    """The first and last frame of each phase. Adjacent phases share a frame."""

    onset: tuple[int, int]
    apex: tuple[int, int]
    offset: tuple[int, int]


def smooth_signals(signals: Series) -> Series:
    """Velleman's 4253H-twice smoother along axis 0, with the end values repeated as padding."""

    def apply_4253h(values: Series) -> Series:
        values = np.pad(values, [(6, 6), *[(0, 0)] * (values.ndim - 1)], "edge")
        for span in (4, 2, 5, 3):
            values = np.median(sliding_window_view(values, span, axis=0), axis=-1)
        return (values[:-2] + 2 * values[1:-1] + values[2:]) / 4

    smoothed = apply_4253h(signals)
    return smoothed + apply_4253h(signals - smoothed)


def find_phases(amplitude: Series, fps: float) -> Phases:
    """The onset is the longest rise of `amplitude` (frames,), and the offset the longest fall after it.

    Without a rise the onset is the first frame, and without a fall the offset is the last (Dibeklioğlu,
    Salah and Gevers 2013).
    """
    smoothed = smooth_signals(amplitude)
    differences, min_difference = np.diff(smoothed), MIN_SPEED * np.ptp(smoothed) / fps

    def find_longest_run(mask: NDArray[np.bool_]) -> tuple[int, int] | None:
        """The longest true run of `mask`. Ties are broken by the larger amplitude range."""
        return max(
            find_true_runs(mask), key=lambda run: (run[1] - run[0], np.ptp(smoothed[[*run]])), default=None
        )

    onset = find_longest_run(differences > min_difference) or (0, 0)
    offset = find_longest_run(
        (differences < -min_difference) & (np.arange(len(differences)) >= onset[1])
    ) or (
        len(differences),
        len(differences),
    )
    return Phases(onset, (onset[1], offset[0]), offset)


def describe_static_appearance(neutral_face: Image, apex_face: Image) -> Series:
    """Section 5.1: LBP histograms of two grey faces (128, 128), giving (2 * 64 * 59,)."""
    return np.r_[compute_lbp_histograms(neutral_face), compute_lbp_histograms(apex_face)]


def describe_dynamics(signals: Series, phases: Phases, fps: float) -> Series:
    """Section 5.2: 24 descriptors of each of `signals` (frames, n) in each phase, with time in seconds."""
    smoothed = smooth_signals(signals)
    return np.ravel(
        [_describe_phase(smoothed[first_frame : last_frame + 1], fps) for first_frame, last_frame in phases]
    )


def describe_temporal_appearance(onset_faces: Image) -> Series:
    """Section 5.3: CLBP-TOP of three regions of grey faces (frames, 128, 128), resampled to 25 frames."""
    frame_indices = np.arange(len(onset_faces))
    weights = np.array(
        [
            np.interp(np.linspace(0, frame_indices[-1], ONSET_FRAMES), frame_indices, frame_indices == index)
            for index in frame_indices
        ]
    )
    features = []
    for patches in PATCHES.values():
        mask = np.zeros((NORMALISED_SIZE, NORMALISED_SIZE), bool)
        for left, top, right, bottom in patches:
            mask[top:bottom, left:right] = True
        (left, top), (right, bottom) = np.min(patches, axis=0)[:2], np.max(patches, axis=0)[2:]
        # Rounded to whole grey levels, so that a constant pixel stays exactly constant in time.
        volume = np.rint(
            np.tensordot(weights.T, onset_faces[:, top - 1 : bottom + 1, left - 1 : right + 1], 1)
        )
        features.append(compute_clbp_top(volume, mask[top:bottom, left:right]))
    return np.concatenate(features)


class PhaseFeature(ABC):
    """A transformer from clips to vectors, which finds the phases in component 0 of a fitted PCA."""

    projection: PcaProjection

    def __init__(self, context: FoldContext) -> None:
        self.context = context

    def fit(self, clips: Sequence[Clip]) -> Self:
        self.projection = self.context.fit_projection(clips)
        return self

    def transform(self, clips: Sequence[Clip]) -> Series:
        phases = (find_phases(self.projection.project_clip(clip)[:, 0], clip.fps) for clip in clips)
        return np.array([*map(self.describe_clip, clips, phases, strict=True)])

    @abstractmethod
    def describe_clip(self, clip: Clip, phases: Phases) -> Series: ...

    def state_dict(self) -> Arrays:
        return asdict(self.projection)

    def load_state_dict(self, arrays: Arrays) -> None:
        self.projection = PcaProjection(**arrays)


class StaticAppearanceFeature(PhaseFeature):
    def describe_clip(self, clip: Clip, phases: Phases) -> Series:
        return describe_static_appearance(*_convert_to_grey(clip.read_faces(np.array(phases.onset))))


class DynamicsFeature(PhaseFeature):
    def describe_clip(self, clip: Clip, phases: Phases) -> Series:
        signals = clip.aus if self.context.variant == "aus" else self.projection.project_clip(clip)
        return describe_dynamics(signals, phases, clip.fps)


class TemporalAppearanceFeature(PhaseFeature):
    def describe_clip(self, clip: Clip, phases: Phases) -> Series:
        first_frame, last_frame = phases.onset
        return describe_temporal_appearance(
            _convert_to_grey(clip.read_faces(np.arange(first_frame, last_frame + 1)))
        )


def _convert_to_grey(faces: Image) -> Image:
    return np.stack([cv2.cvtColor(face, cv2.COLOR_RGB2GRAY) for face in faces])


def _describe_phase(signals: Series, fps: float) -> list[Series]:
    """24 descriptors: 6 of the whole phase, 9 of its increasing frames, 9 of its decreasing frames."""
    speed, acceleration = np.diff(signals, axis=0) * fps, np.diff(signals, 2, axis=0) * fps**2
    duration = np.full(signals.shape[1], len(speed) / fps)
    total_increase, total_decrease = (np.maximum(sign * speed, 0).sum(axis=0) / fps for sign in (1, -1))
    descriptors = [
        duration,
        signals.max(axis=0),
        signals.mean(axis=0),
        signals.std(axis=0),
        total_increase + total_decrease,
        total_increase - total_decrease,
    ]
    for sign, distance in ((1, total_increase), (-1, total_decrease)):
        direction_duration = (sign * speed > 0).sum(axis=0) / fps
        descriptors += [
            direction_duration,
            _divide_or_zero(direction_duration, duration),
            distance,
            _divide_or_zero(distance, total_increase + total_decrease),
        ]
        descriptors += [
            _divide_or_zero(((sign * speed > 0) * signals[1:]).sum(axis=0) / fps, direction_duration)
        ]
        for derivative in (np.maximum(sign * speed, 0), np.maximum(sign * acceleration, 0)):
            descriptors += [
                derivative.max(axis=0, initial=0),
                _divide_or_zero(derivative.sum(axis=0), (derivative > 0).sum(axis=0)),
            ]
    return descriptors


def _divide_or_zero(numerator: Series, denominator: NDArray[np.number]) -> Series:
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)
