import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from synthetic_clips import create_labelled_vectors

from kinrepro.core.settings import VerifierSettings
from kinrepro.kinship.verifier import MrmrSvmVerifier


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_verifier_scores_match_scikit_learn(kernel):
    rng = np.random.default_rng(0)
    (features, labels) = create_labelled_vectors(rng, 60)
    (test_features, _) = create_labelled_vectors(rng, 10)
    verifier = MrmrSvmVerifier(VerifierSettings(features=(5,), kernels=(kernel,), c=(2,)))
    # The absolute differences are `features` + 10, and standardisation removes the offset.
    verifier.fit(features, np.full_like(features, -10), labels)
    actual = verifier.decision_function(test_features, np.full_like(test_features, -10))
    features, test_features = features[:, verifier.columns_], test_features[:, verifier.columns_]
    c = 2 / 5 if kernel == "linear" else 2  # the verifier divides the linear kernel by the feature count
    scaler = StandardScaler().fit(features)
    reference_svm = SVC(C=c, kernel=kernel, gamma=1 / 5, coef0=1).fit(scaler.transform(features), labels)
    np.testing.assert_allclose(
        actual, reference_svm.decision_function(scaler.transform(test_features)), atol=5e-3
    )
