import pandas as pd

from kinrepro.infant import published as infant
from kinrepro.kinship import published as kinship
from kinrepro.reporting.tables import format_table, join_published


def test_join_published_matches_rows_by_index():
    table = join_published(pd.DataFrame({"au": ["mean", 99, 12], "pa": 0.5}), infant.table1)
    assert table["published_pa"].fillna(0).tolist() == [0.51, 0, 0.61]
    accuracy_table = pd.DataFrame(
        [{"expression": "disgust", "train": "synth", "test": "real", "accuracy": 50.0}]
    )
    assert join_published(accuracy_table, kinship.table5)["published"].tolist() == [71.80]


def test_format_table_appends_interval_or_sd_to_matching_column_only():
    row = {"first": "play", "first_mean": 1.0, "first_sd": 0.5, "pa": 0.7, "pa_low": 0.6, "pa_high": 0.8}
    formatted_table = format_table(pd.DataFrame([row | {"published_pa": 0.4, "p": 0.25, "note": ""}]))
    assert list(formatted_table) == ["Task", "M (SD)", "PA (F1)", "(paper)", "p"]
    assert formatted_table.iloc[0].tolist() == [
        "play",
        "1.00 (0.50)",
        "0.70 [0.60,\xa00.80]",
        "0.40",
        "0.250",
    ]
