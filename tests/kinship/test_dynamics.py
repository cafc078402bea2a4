import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_clips import create_clip, create_pulse

from kinrepro.core.settings import DynamicsSettings
from kinrepro.kinship.dynamics import decode_length, decode_series, encode_series, fit_dynamics_network
from kinrepro.kinship.projection import fit_projection


@given(st.integers(10, 300), st.integers(2, 7))
def test_encode_series_round_trips_polynomial(length, degree):
    series = np.column_stack([np.linspace(-1, 2, length) ** 2, np.linspace(0, 1, length)])
    vector = encode_series(series, degree)
    assert len(vector) == (degree + 1) * 2 + 5 and decode_length(vector) == pytest.approx(length)
    np.testing.assert_allclose(decode_series(vector, degree, length), series, atol=1e-8)


def test_dynamics_network_learns_child_length_and_amplitude():
    def create_clip_pair(frame_count, peak):
        parent_aus, child_aus = create_pulse(frame_count, peak), create_pulse(2 * frame_count, peak / 2)
        return create_clip("parent", parent_aus[:, None]), create_clip("child", child_aus[:, None])

    rng = np.random.default_rng(0)
    pairs = [create_clip_pair(rng.integers(15, 40), rng.uniform(0.3, 1)) for _ in range(100)]
    projection = fit_projection([clip for pair in pairs for clip in pair], "aus", 0.9, 4)
    series_pairs = [tuple(map(projection.project_clip, pair)) for pair in pairs]
    network = fit_dynamics_network(series_pairs, 5, DynamicsSettings(), rng)
    for frame_count, peak in [(20, 0.9), (35, 0.5)]:
        child_series = network.predict(projection.project_clip(create_clip_pair(frame_count, peak)[0]))
        assert (len(child_series), child_series.max()) == pytest.approx((2 * frame_count, peak / 2), rel=0.12)
