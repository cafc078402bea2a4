import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import _sigmoid_calibration
from sklearn.svm import SVC, LinearSVC

from kinrepro.core.settings import SvmSettings
from kinrepro.ml.kernel_svm import fit_kernel_svm
from kinrepro.ml.linear_svm import fit_linear_svms, fit_platt_scaling


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 30), st.sampled_from([0.01, 1.0, 10.0]))
def test_fit_kernel_svm_matches_libsvm(seed, row_count, feature_count, c):
    rng = np.random.default_rng(seed)
    positive_mask = rng.permutation(np.arange(row_count) < rng.integers(1, row_count))
    features = rng.normal(size=(row_count, feature_count)) + positive_mask[:, None] / 2
    gram_matrix = np.exp(-np.mean((features[:, None] - features) ** 2, axis=2))
    weights, bias = fit_kernel_svm(gram_matrix, positive_mask, c)
    reference_svm = SVC(C=c, kernel="precomputed", tol=1e-6).fit(gram_matrix, positive_mask)
    # With 1 or 2 features `gram_matrix` is nearly singular. LIBSVM's default `tol` gives a similar error.
    tolerance = 0.01 if feature_count > 2 else 0.1
    np.testing.assert_allclose(
        gram_matrix @ weights + bias, reference_svm.decision_function(gram_matrix), atol=tolerance
    )


def test_fit_linear_svms_matches_liblinear():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 12)).astype(np.float32)
    labels = np.sign(features[:, :2] + rng.normal(0.5, 1, (300, 2))).astype(np.int8)
    labels[::3, 1] = 0
    chunks = [(slice(start, start + 70), features[start : start + 70]) for start in range(0, 300, 70)]
    weights, bias = fit_linear_svms(lambda: chunks, 12, labels, 0.05, 200)
    for column_index, targets in enumerate(labels.T):
        reference_svm = LinearSVC(C=0.05, intercept_scaling=100, tol=1e-8)
        reference_svm.fit(features[targets != 0], targets[targets != 0])
        expected = [*reference_svm.coef_[0], *reference_svm.intercept_]
        np.testing.assert_allclose([*weights[:, column_index], bias[column_index]], expected, atol=3e-3)


def test_fit_linear_svms_bias_converges_on_uncentred_features():
    rng = np.random.default_rng(0)
    subject_offsets = 3 * rng.normal(size=(12, 1, 3000))
    features = (subject_offsets + rng.normal(size=(12, 40, 3000))).reshape(480, -1).astype(np.float32)
    labels = np.where(rng.random((480, 1)) < 0.05, 1, -1).astype(np.int8)
    default_bias, converged_bias = (
        fit_linear_svms(lambda: [(slice(None), features)], 3000, labels, 1e-4, max_iterations)[1][0]
        for max_iterations in (SvmSettings().iterations, 1000)
    )
    assert default_bias == pytest.approx(converged_bias, abs=0.1) and converged_bias < -0.7


@pytest.mark.parametrize("noise_std", [0, 1])
def test_fit_platt_scaling_matches_scikit_learn(noise_std):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=200)
    positive_mask = scores + noise_std * rng.normal(size=200) > 0.5
    expected = np.negative(_sigmoid_calibration(scores, positive_mask))
    assert fit_platt_scaling(scores, positive_mask) == pytest.approx(expected, 1e-2)
