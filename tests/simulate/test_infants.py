import numpy as np
import pandas as pd
import pytest

import kinrepro
from kinrepro.core.settings import CohortSettings
from kinrepro.simulate.behaviour import CODED_AUS, compute_pulse
from kinrepro.simulate.infants import Coder, draw_infants, simulate_tasks


def simulate_cohort(**settings):
    infants = draw_infants(CohortSettings(**settings), 0)
    return [task_behaviour for infant in infants for task_behaviour in simulate_tasks(infant)]


def simulate_reference_codes(**settings):
    task_behaviours = simulate_cohort(**settings)
    codings = [next(iter(task_behaviour.codings.values())) for task_behaviour in task_behaviours]
    return pd.concat(codings, keys=[task_behaviour.task for task_behaviour in task_behaviours])


def test_draw_infants_matches_published_design():
    infants = draw_infants(CohortSettings(), 0)
    second_codings = [
        coding for task_behaviour in simulate_cohort() for coding in list(task_behaviour.codings.values())[1:]
    ]
    assert len(infants) == 86 and sum(infant.sex == "female" for infant in infants) == 37
    assert sum(infant.person.asymmetry != 0 for infant in infants) == 49
    assert np.mean([infant.age_months for infant in infants]) == pytest.approx(13, abs=0.3)
    assert [len(coding) for coding in second_codings] == [40] * 68


def test_movement_has_15_degree_yaw_and_occasional_occlusion():
    movements = [task_behaviour.movement for task_behaviour in simulate_cohort(infants=30)]
    assert np.mean([abs(np.median(movement.pose[:, 0])) for movement in movements]) == pytest.approx(
        15, abs=3
    )
    assert 0.02 < np.mean([movement.occlusion_mask.mean() for movement in movements]) < 0.3


def test_base_rates_range_from_rare_to_common():
    base_rates = simulate_reference_codes().mean()
    assert tuple(base_rates.index) == CODED_AUS and 0.01 < base_rates.min() < 0.08 and base_rates.max() > 0.2


@pytest.mark.parametrize(("task_effect", "minimum", "maximum"), [(0, 0.9, 1.1), (1, 1.25, 3), (-1, 0.3, 0.8)])
def test_task_effect_scales_negative_to_positive_au_ratio(task_effect, minimum, maximum):
    codes = simulate_reference_codes(infants=300, task_effect=task_effect)
    mean_au_counts = codes.dropna().sum(axis=1).groupby(level=0).mean()
    assert minimum < mean_au_counts["negative"] / mean_au_counts["positive"] < maximum


def test_coder_applies_threshold_and_reaction_time():
    times = np.arange(400) / 100
    intensities = pd.DataFrame(dict.fromkeys(CODED_AUS, compute_pulse(times - 0.5, 1, 0.5, 1)))

    def find_present_frames(coder):
        return np.flatnonzero(coder.code_frames(np.random.default_rng(0), times, intensities, times > 9)[12])

    assert set(find_present_frames(Coder(0.5, 0))) < set(find_present_frames(Coder(0.2, 0)))
    delay_frames = find_present_frames(Coder(0.2, 0.3)).mean() - find_present_frames(Coder(0.2, 0)).mean()
    assert delay_frames == pytest.approx(30, abs=5)


def test_simulate_infants_writes_valid_sheet_tagged_as_simulated(cohort_sheet):
    coded_recordings = kinrepro.validate(cohort_sheet)
    true_recordings = kinrepro.validate(cohort_sheet.with_name("truth.csv"))
    assert (
        coded_recordings.simulated
        and coded_recordings.tasks == ["positive", "negative"]
        and len(coded_recordings.codings) == 3
    )
    assert len(coded_recordings.frames) == len(true_recordings.manual) == 8 * 2 * 24
    assert (
        0.85
        < (coded_recordings.manual == true_recordings.manual.loc[coded_recordings.manual.index])
        .to_numpy()
        .mean()
        < 1
    )


@pytest.mark.parametrize("name", ["recordings.csv", "videos/001_positive.mp4", "truth/001_positive.csv"])
def test_simulate_infants_refuses_to_overwrite_user_files(tmp_path, smoke_settings, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("user data")
    with pytest.raises(kinrepro.UserError, match="could be overwritten"):
        kinrepro.simulate_infants(tmp_path, smoke_settings)
    assert path.read_text() == "user data"
