import numpy as np
import pandas as pd
from feature_engine.selection import MRMR
from synthetic_clips import create_labelled_vectors

from kinrepro.kinship.feature_selection import select_mrmr_features


def test_mrmr_matches_feature_engine():
    features, labels = create_labelled_vectors(np.random.default_rng(0), 80)
    table = pd.DataFrame(features.astype(float)).add_prefix("x")
    reference_selector = MRMR(method="FCQ", max_features=8, regression=False).fit(table, labels.astype(int))
    column_indices = select_mrmr_features(features, labels, np.arange(80), 8, 500)
    assert {f"x{column_index}" for column_index in column_indices} == set(reference_selector.transform(table))


def test_mrmr_reads_only_given_rows():
    features, labels = create_labelled_vectors(np.random.default_rng(0), 80)
    row_indices = np.arange(21, 70)
    column_indices = select_mrmr_features(features, labels, row_indices, 8, 20).tolist()
    assert (
        column_indices
        == select_mrmr_features(features[row_indices], labels[row_indices], np.arange(49), 8, 20).tolist()
    )
    assert column_indices != select_mrmr_features(features, labels, np.arange(80), 8, 20).tolist()
