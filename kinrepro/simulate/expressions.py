"""AU time series of smiles and disgust with onset, apex and offset phases, for the simulated families.

No parameter is fitted to the paper's results.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.simulate.behaviour import Signal, compute_pulse, draw_smooth_noise

LIPS_PART_AU = 25  # rendered but not coded
WITHIN_SUBJECT_SD = 0.5  # of the dynamics scores; the between-subject SD is 1
NEUTRAL_PADDING_SECONDS = 0.3  # at each end of a recording


@dataclass(frozen=True)
class Expression:
    peaks: dict[int, tuple[float, float]]  # mean and between-subject SD of each AU's peak intensity
    phase_seconds: tuple[float, float, float]  # onset, apex, offset


SMILE_PEAKS = {12: (0.8, 0.12), 6: (0.55, 0.2), 7: (0.3, 0.2), 10: (0.15, 0.2), 11: (0.15, 0.2), 14: (0, 0.2)}
SMILE_PEAKS |= {2: (-0.1, 0.25), 17: (-0.1, 0.2), LIPS_PART_AU: (0.4, 0.35)}
DISGUST_PEAKS = {9: (0.7, 0.15), 4: (0.55, 0.22), 10: (0.35, 0.25), 7: (0.4, 0.22), 6: (0.25, 0.2)}
DISGUST_PEAKS |= {15: (0.3, 0.28), 17: (0.25, 0.28), 23: (0.05, 0.25), LIPS_PART_AU: (0.1, 0.3)}
EXPRESSIONS = {
    ("smile", "spontaneous"): Expression(SMILE_PEAKS, (0.8, 1.0, 1.0)),
    ("smile", "posed"): Expression(SMILE_PEAKS | {6: (0.3, 0.2)}, (0.5, 0.8, 0.6)),
    ("disgust", "posed"): Expression(DISGUST_PEAKS, (0.6, 0.9, 0.7)),
}
# For smile, then disgust: three phase durations, the onset's skew, each AU's peak, and each AU's lag.
DYNAMICS_SCORE_COUNT = 2 * (4 + 2 * len(SMILE_PEAKS))


def draw_expression(
    rng: np.random.Generator, dynamics_scores: Signal, expression: str, kind: str, fps: float
) -> pd.DataFrame:
    """AU intensities in [0, 1], (frames, AUs), of one recording of a subject with `dynamics_scores`."""
    prototype = EXPRESSIONS[expression, kind]
    subject_scores = dynamics_scores.reshape(2, -1)[int(expression == "disgust")]
    scores = subject_scores + rng.normal(0, WITHIN_SUBJECT_SD, len(subject_scores))
    onset, apex, offset = prototype.phase_seconds * np.exp(0.25 * scores[:3])
    skew, (peak_scores, lag_scores) = np.exp(0.3 * scores[3]), scores[4:].reshape(2, -1)
    lags = np.clip(0.07 * lag_scores, -0.2, 0.2)
    times = np.arange(round((onset + apex + offset + 2 * NEUTRAL_PADDING_SECONDS) * fps) + 1) / fps
    intensities = {}
    for (au, (mean, sd)), peak_score, lag in zip(prototype.peaks.items(), peak_scores, lags, strict=True):
        pulse = compute_pulse(times - NEUTRAL_PADDING_SECONDS - lag, onset, apex, offset) ** skew
        noise_factor = 1 + 0.04 * draw_smooth_noise(rng, times, 0.6)[0]
        intensities[au] = (mean + sd * peak_score) * pulse * noise_factor
    return pd.DataFrame(intensities).clip(0, 1)


def draw_training_sequence(rng: np.random.Generator, dynamics_scores: Signal, fps: float) -> pd.DataFrame:
    """AU intensities for detector training: a smile, disgust, then each lower-face AU with an upper one."""
    segments = [
        draw_expression(rng, dynamics_scores, "smile", "spontaneous", fps),
        draw_expression(rng, dynamics_scores, "disgust", "posed", fps),
    ]
    pulse = compute_pulse(np.arange(round(1.4 * fps)) / fps, 0.4, 0.5, 0.4)
    upper_face_aus = rng.permutation([au for au in KINSHIP_AUS if au < 10])
    lower_face_aus = rng.permutation([au for au in KINSHIP_AUS if au >= 10])
    for index, lower_face_au in enumerate(lower_face_aus):
        active_aus = [lower_face_au, upper_face_aus[index % len(upper_face_aus)]]
        if lower_face_au < 17 and rng.random() < 0.4:
            active_aus.append(LIPS_PART_AU)
        segments.append(pd.DataFrame({au: rng.uniform(0.4, 1) * pulse for au in active_aus}))
    return pd.concat(segments, ignore_index=True).reindex(columns=[*KINSHIP_AUS, LIPS_PART_AU]).fillna(0)
