import numpy as np
import pytest
from synthetic_clips import create_clip, create_pulse

from kinrepro.kinship.projection import fit_projection


@pytest.mark.parametrize("sign", [1, -1])
def test_first_component_is_zero_at_neutral_and_positive_at_apex(sign):
    rng, aus = np.random.default_rng(0), 0.5 + sign * np.outer(create_pulse(21), [0.4, 0.3, 0])
    clips = [create_clip(subject, aus + rng.normal(0, 0.01, aus.shape)) for subject in "abc"]
    assert len(fit_projection(clips, "aus", 0.9999, 4).explained) == 3
    amplitude = fit_projection(clips, "aus", 0.9, 4).project_clip(clips[0])
    assert amplitude.shape == (21, 1) and amplitude[[0, 10], 0] == pytest.approx([0, 0.5], abs=0.04)
