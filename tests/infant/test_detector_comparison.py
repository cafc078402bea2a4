import numpy as np
import pandas as pd
import pytest

from kinrepro.infant.controls import compare_with_baselines
from kinrepro.infant.detector_comparison import (
    compute_errors,
    load_test_references,
    smooth_probabilities,
    train_compared_detectors,
)
from kinrepro.infant.study import prepare_study
from kinrepro.pipeline.sources import Sources


class AlwaysPresentDetector:
    def fit(self, dataset):
        self.au_count = len(dataset.aus)

    def predict_proba(self, faces):
        return np.ones((len(faces), self.au_count))


def test_plug_in_object_is_compared_with_built_ins_on_same_frames(cohort_sheet, smoke_settings):
    study = prepare_study(
        smoke_settings.replace("infant", detector=AlwaysPresentDetector()), Sources([cohort_sheet])
    )
    mean_rows = compare_with_baselines(study).query("au == 'mean'").set_index("coder")
    assert list(mean_rows.index[1:4]) == ["AlwaysPresentDetector", "paper-cnn", "hog-svm"]
    assert mean_rows.loc["AlwaysPresentDetector"].equals(mean_rows.loc["always present"])

    codings = {
        name: trained_study.get_automatic_codes("test")
        for name, trained_study in train_compared_detectors(study).items()
    }
    errors = compute_errors(study, load_test_references(study), codings).query("au == 'mean'")
    assert errors["detector"].tolist() == ["paper-cnn", "hog-svm", "best", "AlwaysPresentDetector"]
    assert errors["error"].iloc[-1] == pytest.approx(100 - 100 * mean_rows.loc["always present", "pa"])


def test_smooth_probabilities_stops_at_gaps_and_video_boundaries():
    index = pd.MultiIndex.from_tuples([(0, 0), (0, 1), (0, 2), (0, 4), (1, 5)])
    probabilities = pd.DataFrame({12: [0.0, 1, 0, 1, 0]}, index)
    assert smooth_probabilities(probabilities)[12].tolist() == [0.25, 0.5, 0.25, 1, 0]
