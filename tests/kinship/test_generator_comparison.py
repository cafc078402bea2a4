import pandas as pd
import pytest

from kinrepro.kinship.generator_comparison import build_comparison_table


def test_comparison_table_pairs_difference_on_shared_videos():
    paper_measures = pd.DataFrame({"family": [*"abcd"], "clips": [*"abcd"], "sharpness": [1.0, 5, 9, 40]})
    best_measures = paper_measures[:3].assign(sharpness=paper_measures["sharpness"] + 1, method="best")
    measures = pd.concat([paper_measures.assign(method="paper"), best_measures], ignore_index=True)
    measures = measures.assign(expression="smile", synthesized=4.0, flicker=1.0, au_similarity=1.0)
    row = build_comparison_table(measures, 50, 0).set_index(["method", "measure"]).loc["best", "sharpness"]
    columns = ["value", "difference", "difference_low", "difference_high", "families"]
    assert row[columns].tolist() == pytest.approx([6, 1, 1, 1, 3])
