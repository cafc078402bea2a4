import numpy as np
import pytest
from media import create_blank_image, render_face, write_untagged_video

import kinrepro
from kinrepro.core.plugins import Component
from kinrepro.infant.study import read_recordings
from kinrepro.pipeline.recordings import FaceVideo
from kinrepro.pipeline.tracking import track_videos
from kinrepro.runner import cost_profiler, forecast
from kinrepro.runner.cost_profiler import Cost, CostProfiler


class UnitCostProfiler(CostProfiler):
    """Every frame and example costs one second, so a forecast's seconds are counts."""

    def measure_rendering(self, render, fps):
        return Cost(1), None

    def measure_tracking(self, video, normalised):
        return Cost(1, 1)

    def measure_training(self, component, au_count, example_count):
        return Cost(example_count), None

    def measure_coding(self, detector):
        return Cost(1)

    def measure_appearance(self, face_region):
        return Cost(1), Cost(size=1)


class ConstantDetector:
    def fit(self, dataset):
        self.au_count = len(dataset.aus)

    def predict_proba(self, faces):
        return np.zeros((len(faces), self.au_count))


@pytest.fixture
def unit_costs(monkeypatch):
    monkeypatch.setattr(forecast, "CostProfiler", UnitCostProfiler)


def test_forecast_counts_paper_profile_at_published_size(unit_costs):
    stages = kinrepro.forecast("infant", profile="paper", jobs=4).stages
    frame_count = 86 * 2 * 45 * 30
    assert stages["infant", "Tracking"] == Cost(frame_count / 4, frame_count)
    assert stages["infant", forecast.TRAINING_STAGE].seconds == 3 * frame_count * 61 / 86  # not parallel


def test_forecast_counts_each_appearance_network(unit_costs):
    cost = kinrepro.forecast("kinship", jobs=1).stages["kinship", "Appearance networks"]
    assert cost == Cost(112 * 2200, 112)


def test_forecast_counts_frames_of_sheet_without_simulating(unit_costs, cohort_sheet, family_sheet):
    for sheet_path in (cohort_sheet, family_sheet):
        stages = {name: cost for (_, name), cost in kinrepro.forecast(data=sheet_path, jobs=1).stages.items()}
        assert "Simulating" not in stages
        assert stages["Tracking"].seconds == len(kinrepro.validate(sheet_path).frames)


def test_forecast_estimates_track_size_and_removes_temporary_files(monkeypatch, tmp_path, cohort_sheet):
    monkeypatch.setattr(cost_profiler, "MIN_TIMED_SECONDS", 0.01)
    monkeypatch.setenv("KINREPRO_CACHE", str(tmp_path))
    estimate = kinrepro.forecast(profile="smoke")
    assert all(cost.seconds > 0 for cost in estimate.stages.values()) and len(estimate.stages) == 11
    assert "Estimated total" in str(estimate) and not list((tmp_path / "temporary").iterdir())
    track_videos(read_recordings(cohort_sheet).videos)
    actual_size = kinrepro.cache_usage()["tracks"]
    assert estimate.stages["infant", "Tracking"].size == pytest.approx(actual_size, rel=0.35)
    assert "too little" in str(forecast.Forecast(estimate.stages, 1, free_bytes=1))


@pytest.mark.parametrize("start", [0, 3])
def test_measure_tracking_reads_segment_and_uses_default_size_without_face(smoke_settings, tmp_path, start):
    path = write_untagged_video(tmp_path / "a.mp4", [create_blank_image()] * 3 + [render_face()] * 3)
    face_video = FaceVideo(path, "", True, "", (range(start, start + 3),))
    cost = CostProfiler(smoke_settings, tmp_path).measure_tracking(face_video, normalised=True)
    assert cost.seconds > 0 and 55_000 < cost.size < 70_000
    assert (cost.size == cost_profiler.DEFAULT_FRAME_BYTES[True]) == (start == 0)


def test_measure_tracking_raises_for_ambiguous_face_in_video_but_not_in_photo(smoke_settings, tmp_path):
    path = write_untagged_video(tmp_path / "a.mp4", [np.hstack([render_face(0), render_face(1)])] * 2)
    profiler = CostProfiler(smoke_settings, tmp_path)
    assert profiler.measure_tracking(FaceVideo(path, "", True, "", (range(1),)), normalised=False).size
    with pytest.raises(kinrepro.UserError, match=r"a\.mp4"):
        profiler.measure_tracking(FaceVideo(path, "", True, "", (range(2),)), normalised=False)


def test_measure_training_terminates_for_plugin_with_constant_fit_time(smoke_settings, tmp_path):
    profiler = CostProfiler(smoke_settings, tmp_path)
    cost, detector = profiler.measure_training(Component("detector", ConstantDetector), 2, 1000)
    assert 0 < cost.seconds < 1 and profiler.measure_coding(detector).seconds > 0
