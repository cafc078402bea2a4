from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrepro.kinship.descriptors import (
    Phases,
    describe_dynamics,
    describe_temporal_appearance,
    find_phases,
    smooth_signals,
)

signal_strategy = st.lists(st.integers(0, 20), min_size=2, max_size=40).map(
    lambda values: np.array(values, float)
)


def smooth_signal_naively(signal):
    def apply_4253h(x):
        x = [x[0]] * 6 + list(x) + [x[-1]] * 6
        for span in (4, 2, 5, 3):
            x = [median(x[i : i + span]) for i in range(len(x) - span + 1)]
        return np.array([x[i - 1] / 4 + x[i] / 2 + x[i + 1] / 4 for i in range(1, len(x) - 1)])

    return apply_4253h(signal) + apply_4253h(signal - apply_4253h(signal))


def find_phases_naively(signal, fps):
    smoothed_signal = smooth_signal_naively(signal)
    min_step, last_index = 0.1 * (max(smoothed_signal) - min(smoothed_signal)) / fps, len(smoothed_signal) - 1

    def find_longest_run(sign, start_index, default):
        runs = [
            (run_start, run_end)
            for run_start in range(start_index, last_index)
            for run_end in range(run_start + 1, last_index + 1)
            if all(
                sign * (smoothed_signal[i + 1] - smoothed_signal[i]) > min_step
                for i in range(run_start, run_end)
            )
        ]
        return max(
            runs,
            key=lambda run: (run[1] - run[0], abs(smoothed_signal[run[1]] - smoothed_signal[run[0]])),
            default=default,
        )

    onset = find_longest_run(1, 0, (0, 0))
    offset = find_longest_run(-1, onset[1], (last_index, last_index))
    return Phases(onset, (onset[1], offset[0]), offset)


@given(signal_strategy)
def test_find_phases_matches_naive_implementation(signal):
    np.testing.assert_allclose(smooth_signals(signal), smooth_signal_naively(signal))
    assert find_phases(signal, 10) == find_phases_naively(signal, 10)


def test_find_phases_handles_trapezoidal_constant_and_monotonic_signals():
    phases = find_phases(np.interp(np.arange(70), [10, 25, 40, 60], [0, 1, 1, 0]), 25)
    assert [*phases.onset, *phases.offset] == pytest.approx([10, 25, 40, 60], abs=2)
    assert find_phases(np.ones(20), 25) == Phases((0, 0), (0, 19), (19, 19))
    assert find_phases(np.arange(20.0), 25) == Phases((0, 19), (19, 19), (19, 19))


def test_describe_dynamics_uses_seconds_and_returns_zero_for_empty_phase():
    ramp = np.arange(60.0)[:, None] / 20  # 0.5 per second at 10 fps
    onset, apex, _ = describe_dynamics(ramp, Phases((20, 40), (40, 40), (40, 59)), 10).reshape(3, 24)
    assert onset[[0, 1, 4, 5]] == pytest.approx([2, 2, 1, 1])  # duration, maximum, total and net change
    assert onset[[6, 7, 11, 12]] == pytest.approx([2, 1, 0.5, 0.5])  # rising: duration, its fraction, speeds
    assert not onset[15:22].any() and not apex[3:].any()


def test_describe_temporal_appearance_reads_only_patches_and_accepts_one_frame():
    faces = np.random.default_rng(0).integers(0, 256, (4, 128, 128), np.uint8)
    chin_masked_faces, lip_masked_faces = faces.copy(), faces.copy()
    chin_masked_faces[:, 110:], lip_masked_faces[:, 90:100, 50:70] = 0, 0
    unmasked_features = describe_temporal_appearance(faces)
    changed_regions = [
        (describe_temporal_appearance(masked_faces) != unmasked_features).reshape(3, -1).any(axis=1).tolist()
        for masked_faces in (chin_masked_faces, lip_masked_faces)
    ]
    assert changed_regions == [[False, False, False], [False, False, True]]
    assert describe_temporal_appearance(faces[:1]).shape == (3 * 12 * 3 * 120,)
