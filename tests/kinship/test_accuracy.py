import pandas as pd
import pytest

from kinrepro.kinship.accuracy import bootstrap_accuracies, build_accuracy_table, build_gain_table


def test_accuracy_table_weights_relations_equally_and_annotates_missing_cells():
    cell_keys = {"expression": "smile", "train": "real", "test": "real", "features": "static"}
    rows = [("a", "x", 90, 100), ("b", "x", 90, 100), ("c", "y", 1, 2)]
    results = pd.DataFrame(rows, columns=["family", "relation", "correct", "trials"]).assign(**cell_keys)
    table = build_accuracy_table(results, "static", 500, 0)
    assert table.loc[0, ["accuracy", "low", "high"]].tolist() == pytest.approx([70, 50, 90])
    assert len(table) == 12 and table["accuracy"][1:].isna().all() and "disgust" in table["note"].iloc[-1]


def test_gain_table_pairs_gain_within_families():
    """Accuracies range from 0 to 72 between families, and each family gains exactly 5 points."""
    cell_keys = {"expression": "smile", "relation": "x", "test": "real", "features": "all", "trials": 100}
    rows = [
        (f"f{index}", training_set, 8 * index + gain)
        for index in range(10)
        for training_set, gain in (("real", 0), ("real+synth", 5))
    ]
    results = pd.DataFrame(rows, columns=["family", "train", "correct"]).assign(**cell_keys)
    accuracies = bootstrap_accuracies(results, 200, 0)
    assert accuracies.iloc[0].std() > 5
    assert build_gain_table(accuracies).iloc[0].tolist() == pytest.approx([5, 5, 5, 0])
