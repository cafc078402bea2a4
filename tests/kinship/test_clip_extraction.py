import numpy as np
from synthetic_clips import create_pulse

from kinrepro.face.landmarks import LANDMARK_VERTICES, load_reference_mesh
from kinrepro.kinship.clip_extraction import find_exclusion_reason, resample_frames


def test_resample_frames_selects_nearest_tracked_frame():
    times, tracked_mask = np.arange(8) / 10, np.array([0, 1, 1, 0, 0, 1, 1, 1], bool)
    assert resample_frames(times, tracked_mask, 10).tolist() == [0, 1, 1, 2, 2, 3, 4]
    assert resample_frames(times, np.ones(8, bool), 5).tolist() == [0, 2, 4, 6, 7]


def test_find_exclusion_reason_reports_missing_face_or_expression():
    times, tracked_mask = np.arange(20) / 10, np.ones(20, bool)
    neutral_points = np.tile(40 * load_reference_mesh()[LANDMARK_VERTICES, :2], (20, 1, 1))
    smile_points, blink_points = neutral_points.copy(), neutral_points.copy()
    smile_points[:, [31, 37], 0] += np.outer(create_pulse(20), [-4, 4])
    blink_points[:, [20, 21, 26, 27], 1] += 4 * create_pulse(20)[:, None]
    reasons = [
        find_exclusion_reason(times, tracked_mask, points, 10, 0.012)
        for points in (smile_points, blink_points)
    ]
    assert reasons == ["", "no expression"]
    assert find_exclusion_reason(times, ~tracked_mask, neutral_points[:0], 10, 0.012) == "no face"
