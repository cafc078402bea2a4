import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import interp1d

from kinrepro.kinship.frame_matching import match_frames, reorder_parent_frames, rescale_child_dynamics


def run_algorithm_1_naively(parent_series, child_series, weights, random_factor):
    if max(child_series[:, 0]) > max(parent_series[:, 0]):
        scale_factor = max(parent_series[:, 0]) / max(child_series[:, 0]) * random_factor
        spline = interp1d(np.linspace(0, 1, len(child_series)), scale_factor * child_series, "cubic", axis=0)
        child_series = spline(np.linspace(0, 1, max(round(scale_factor * len(child_series)), 4)))
    costs = [
        [
            sum((child_frame[k] - parent_frame[k]) ** 2 * weights[k] for k in range(len(weights)))
            for parent_frame in parent_series
        ]
        for child_frame in child_series
    ]
    return [row.index(min(row)) for row in costs]


@given(st.integers(0, 999), st.floats(0.3, 3))
def test_algorithm_1_matches_naive_implementation(seed, gain):
    rng = np.random.default_rng(seed)
    parent_series = rng.random((17, 3))
    child_series = gain * rng.random((23, 3))
    weights = np.array([0.7, 0.2, 0.02])
    expected = run_algorithm_1_naively(
        parent_series, child_series, weights, np.random.default_rng(seed).uniform(0.6, 1)
    )
    rescaled_series = rescale_child_dynamics(parent_series, child_series, np.random.default_rng(seed))
    assert reorder_parent_frames(parent_series, rescaled_series, weights).tolist() == expected


def test_match_frames_returns_nearest_child_frame_for_each_parent_frame():
    assert match_frames(np.array([[0.0], [2], [9]]), np.array([[8.0], [0.5]])).tolist() == [1, 1, 0]
