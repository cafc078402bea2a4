"""An infant's behaviour during a task, as time series: AU intensities, head pose and hand position.

No parameter is fitted to the paper's results. The rates are round numbers, from rare to common.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kinrepro.simulate.scene import Hand, Pose

CODED_AUS = 1, 2, 3, 4, 6, 9, 12, 20, 28  # manually coded in the paper
UNCODED_AUS = 25, 26, 43  # lips part, jaw drop and blink: nuisance variation for the detector
TASKS = "positive", "negative"
PRESENCE_THRESHOLD = 0.3  # minimum intensity at which the ground truth labels an AU as present
BURN_IN_SECONDS = 8.0  # events may start this long before the first frame
BLINKS_PER_MINUTE = 5
DISTRACTIONS_PER_MINUTE = 2.0  # rate of head turns, and of hand occlusions
CAMERA_YAW = 15  # degrees from frontal (Hammal et al. 2017, section 2.2)
Signal = NDArray[np.float64]

# Rate multipliers at task_effect=1.
VALENCE_FACTOR = 2.0  # multiplies displays of the task's valence, and divides those of the opposite valence
NEGATIVE_DISPLAY_FACTOR = 1.5  # all displays in the negative task
NEGATIVE_DISTRACTION_FACTOR = 2.0  # head turns and hand occlusions in the negative task


@dataclass(frozen=True)
class Display:
    """A facial display: a combination of AUs whose onsets follow a Poisson process."""

    aus: dict[int, float]  # probability that each AU is included
    rate_per_minute: float
    duration_seconds: float
    valence: float = 0  # 1 is elicited by the positive task, -1 by the negative task


DISPLAYS = {
    "smile": Display({12: 1, 6: 0.6, 25: 0.6, 26: 0.2}, 7, 2.0, 1),
    "surprise": Display({1: 0.9, 2: 0.9, 26: 0.4}, 4, 1.5, 0.5),
    "interest": Display({3: 1, 1: 0.3}, 4, 1.8),
    "frown": Display({4: 1, 3: 0.4}, 3, 1.6, -0.5),
    "cry": Display({20: 1, 6: 0.7, 4: 0.5, 9: 0.2, 1: 0.2, 25: 0.8, 26: 0.6}, 3, 2.2, -1),
    "pout": Display({20: 1, 1: 0.3}, 2, 1.2, -0.5),
    "wince": Display({9: 1, 6: 0.3, 25: 0.3}, 2, 1.2, -0.5),
    "squint": Display({6: 1}, 1.5, 1.2),
    "outer brow": Display({2: 1}, 1.5, 1.0),
    "lip suck": Display({28: 1}, 3, 1.5),
    "babble": Display({25: 1, 26: 0.6}, 4, 1.0),
}


@dataclass(frozen=True)
class Movement:
    pose: Signal  # (frames, 7), in the order of Pose's fields
    hand: Signal  # (frames, 3), in the order of Hand's fields
    occlusion_mask: NDArray[np.bool_]  # (frames,), True where too little of the face is visible to code

    def get_pose_and_hand(self, frame_index: int) -> tuple[Pose, Hand | None]:
        """The hand is None when it is below the image."""
        hand = Hand(*self.hand[frame_index])
        return Pose(*self.pose[frame_index]), hand if hand.y < 2.4 else None


def draw_rate_factors(rng: np.random.Generator) -> dict[str, float]:
    """One infant's multiplier on the rate of each display, used in both tasks."""
    overall_factor = rng.lognormal(0, 0.3)
    return {name: overall_factor * rng.lognormal(0, 0.3) for name in DISPLAYS}


def draw_intensities(
    rng: np.random.Generator, times: Signal, rate_factors: dict[str, float], task: str, task_effect: float
) -> pd.DataFrame:
    """AU intensities in [0, 1], (frames, AUs). With `task_effect=0`, both tasks have one distribution."""
    intensities = {au: np.zeros(len(times)) for au in (*CODED_AUS, *UNCODED_AUS)}
    task_valence, negative_factor = (1, 1.0) if task == "positive" else (-1, NEGATIVE_DISPLAY_FACTOR)
    for name, display in DISPLAYS.items():
        task_factor = VALENCE_FACTOR ** (task_valence * display.valence) * negative_factor
        rate_per_minute = display.rate_per_minute * rate_factors[name] * task_factor**task_effect
        for start in _draw_onset_times(rng, times, rate_per_minute):
            duration = display.duration_seconds * rng.lognormal(0, 0.3)
            for au, probability in display.aus.items():
                if rng.random() < probability:
                    pulse = _draw_au_pulse(rng, times - start, duration)
                    intensities[au] = np.maximum(intensities[au], pulse)
    for start in _draw_onset_times(rng, times, BLINKS_PER_MINUTE):
        intensities[43] = np.maximum(intensities[43], compute_pulse(times - start, 0.08, 0.05, 0.12))
    # AU28 (lip suck) is incompatible with AUs that part or stretch the lips.
    intensities[28] *= 1 - np.clip(2 * np.max([intensities[au] for au in (12, 20, 25, 26)], axis=0), 0, 1)
    return pd.DataFrame(intensities)


def draw_movement(
    rng: np.random.Generator, times: Signal, camera_yaw_sign: int, task: str, task_effect: float
) -> Movement:
    """Head and hand trajectories. They are independent of the AUs, so occlusion biases no base rate."""
    task_factor = NEGATIVE_DISTRACTION_FACTOR**task_effect if task == "negative" else 1
    head_turn = _draw_pulse_train(rng, times, DISTRACTIONS_PER_MINUTE * task_factor)
    hand_raise = _draw_pulse_train(rng, times, DISTRACTIONS_PER_MINUTE * task_factor)
    pose = draw_smooth_noise(rng, times, 2.5, 7).T * (7, 5, 4, 0.025, 0.015, 7, 4)
    baseline_yaw = camera_yaw_sign * CAMERA_YAW + pose[:, 0]
    pose[:, 0] = baseline_yaw + head_turn * (rng.choice((-1, 1)) * rng.uniform(95, 115) - baseline_yaw)
    pose[:, 1] -= 15 * head_turn
    hand = draw_smooth_noise(rng, times, 1.5, 3).T * (0.06, 0.05, 10)
    hand[:, 0] += rng.choice((-1, 1)) * 0.8 * (1 - hand_raise)
    hand[:, 1] += 2.8 * (1 - hand_raise)
    return Movement(pose, hand, (np.abs(pose[:, 0]) > 55) | (hand[:, 1] < 1))


def compute_pulse(elapsed: Signal, onset: float, apex: float, offset: float) -> Signal:
    """A smoothed trapezoid of height 1. `onset`, `apex` and `offset` are phase durations in seconds."""
    trapezoid = np.interp(elapsed, [0, onset, onset + apex, onset + apex + offset], [0, 1, 1, 0])
    return trapezoid * trapezoid * (3 - 2 * trapezoid)


def draw_smooth_noise(
    rng: np.random.Generator, times: Signal, half_period: float, channel_count: int = 1
) -> Signal:
    """Sums of four sinusoids with unit variance, (channel_count, frames). `half_period` is in seconds."""
    angular_frequencies = rng.uniform(0.3, 1.7, (channel_count, 4, 1)) * np.pi / half_period
    phases = rng.uniform(0, 2 * np.pi, (channel_count, 4, 1))
    return np.sin(angular_frequencies * times + phases).sum(axis=1) / np.sqrt(2)


def _draw_onset_times(rng: np.random.Generator, times: Signal, rate_per_minute: float) -> Signal:
    event_count = rng.poisson(rate_per_minute * (times[-1] + BURN_IN_SECONDS) / 60)
    return rng.uniform(-BURN_IN_SECONDS, times[-1], event_count)


def _draw_au_pulse(rng: np.random.Generator, elapsed: Signal, duration: float) -> Signal:
    lag, onset, apex_fraction, offset, peak = rng.uniform(
        (0, 0.15, 0.5, 0.25, 0.45), (0.3, 0.45, 0.9, 0.6, 1)
    )
    return peak * compute_pulse(elapsed - lag, onset, apex_fraction * duration, offset)


def _draw_pulse_train(rng: np.random.Generator, times: Signal, rate_per_minute: float) -> Signal:
    starts = _draw_onset_times(rng, times, rate_per_minute)
    pulses = [compute_pulse(times - start, 0.5, rng.uniform(0.4, 1.6), 0.5) for start in starts]
    return np.max([np.zeros(len(times)), *pulses], axis=0)
