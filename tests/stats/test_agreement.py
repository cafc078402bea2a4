import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from kinrepro.core.errors import NotComputable
from kinrepro.stats.agreement import MEASURES
from kinrepro.stats.agreement_table import (
    AGREEMENT_COLUMNS,
    agreement_between_coders,
    compute_agreement_by_au,
)


def create_coding(values, start_frame=0):
    return pd.DataFrame({12: values}, range(start_frame, start_frame + len(values)), dtype=float)


def test_measures_match_a_worked_example():
    counts = np.array([[72, 18], [2, 8]])
    expected = {"base_rate": 0.1, "pa": 0.4444, "na": 0.878, "kappa": 0.6, "acc": 0.8, "f1_normalized": 0.8}
    assert {name: MEASURES[name](counts) for name in expected} == pytest.approx(expected, abs=1e-4)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=50))
def test_measures_match_scikit_learn(label_pairs):
    reference_codes, other_codes = np.array([*label_pairs, (True, False), (False, True)]).T
    row = compute_agreement_by_au(create_coding(reference_codes), create_coding(other_codes)).iloc[0]
    balanced_weights = np.where(reference_codes, 1, reference_codes.sum() / (~reference_codes).sum())
    assert row.pa == pytest.approx(metrics.f1_score(reference_codes, other_codes))
    assert row.na == pytest.approx(metrics.f1_score(~reference_codes, ~other_codes))
    assert row.kappa == pytest.approx(2 * metrics.accuracy_score(reference_codes, other_codes) - 1)
    assert row.cohen_kappa == pytest.approx(metrics.cohen_kappa_score(reference_codes, other_codes))
    assert row.f1_normalized == pytest.approx(
        metrics.f1_score(reference_codes, other_codes, sample_weight=balanced_weights)
    )


def test_measures_match_gwets_three_class_example(real_data):
    counts = pd.read_csv(real_data / "statistics/cont3x3abstractors.csv", index_col=0).to_numpy()
    values = [MEASURES[name](counts) for name in ("acc", "cohen_kappa", "kappa")]
    assert values == pytest.approx([0.89, 0.7964, 0.835], abs=5e-5)


def test_agreement_joins_on_frame_index_and_skips_nan():
    reference_codes = create_coding([1, 1, np.nan, 0, 1])
    other_codes = create_coding([1, 1, 0, np.nan, 1], start_frame=1)
    table = compute_agreement_by_au(reference_codes, other_codes)
    assert list(table) == AGREEMENT_COLUMNS and table["au"].tolist() == [12, "mean"]
    assert (table["n"][0], table["acc"][0]) == (2, 1)
    with pytest.raises(NotComputable, match="no frame"):
        compute_agreement_by_au(create_coding([1]), create_coding([1], start_frame=5))


def test_agreement_mean_excludes_undefined_measures():
    codes = pd.DataFrame({1: [0, 0], 2: [0, 1]})
    np.testing.assert_array_equal(compute_agreement_by_au(codes, codes)["pa"], [np.nan, 1, 1])


def test_agreement_interval_is_independent_of_frames_per_subject():
    def compute_interval(frames_per_subject):
        subject_ids = pd.Series(np.repeat(np.arange(20), frames_per_subject))
        reference_codes = create_coding(np.ones(len(subject_ids)))
        other_codes = create_coding(subject_ids % 2)
        row = compute_agreement_by_au(reference_codes, other_codes, subject_ids).iloc[0]
        return row.acc_low, row.acc_high

    assert compute_interval(1) == compute_interval(100) == pytest.approx((0.3, 0.7), abs=0.051)


def test_per_person_agreement_weights_subjects_equally():
    reference_codes, other_codes = create_coding([1, 1, 1, 1]), create_coding([1, 1, 1, 0])
    row = compute_agreement_by_au(reference_codes, other_codes, pd.Series(list("aaab"))).iloc[0]
    assert (row.acc, row.acc_per_person) == (0.75, 0.5)


def test_agreement_between_coders_averages_pairs_without_pooling():
    subject_ids = pd.Series(list("aaab"))
    codings = {
        "x": create_coding([1] * 4),
        "y": create_coding([1] * 3),
        "z": create_coding([0], start_frame=3),
    }
    row = agreement_between_coders(codings, subject_ids).iloc[0]
    assert (row.n, row.acc) == (4, 0.5)
    with pytest.raises(NotComputable, match="two coders"):
        agreement_between_coders({"y": codings["y"], "z": codings["z"]}, subject_ids)
