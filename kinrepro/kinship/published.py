"""The numbers printed in Önal Ertuğrul, Jeni & Dibeklioğlu (2018), with errors left uncorrected."""

import pandas as pd

_RELATIONS = ["mother-daughter", "mother-son", "father-daughter", "father-son", "all"]
_CELLS = [(train, test) for train in ("real", "synth", "real+synth") for test in ("real", "synth")]
_AUS = [1, 2, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 17, 18, 19, 22, 23, 24, 28]

table1 = pd.DataFrame(
    [
        (16, 57, 6042, 29),
        (12, 36, 4291, 21),
        (9, 28, 3371, 16),
        (12, 38, 4564, 21),
        (49, 159, 18268, 87),
        (16, 52, 3359, 28),
        (12, 42, 2257, 22),
        (7, 16, 1150, 10),
        (11, 44, 2425, 21),
        (46, 151, 9191, 81),
    ],
    pd.MultiIndex.from_product([["smile", "disgust"], _RELATIONS], names=["expression", "relation"]),
    ["subject_pairs", "video_pairs", "matched_frames", "parent_videos"],
)


def _build_accuracy_table(level_name: str, **accuracies: list[float]) -> pd.DataFrame:
    """Each keyword is a label of the index level `level_name`, with percentages in the order of `_CELLS`."""
    rows = [
        (label, *cell, value)
        for label, values in accuracies.items()
        for cell, value in zip(_CELLS, values, strict=True)
    ]
    index_names = [level_name, "train", "test"]
    return pd.DataFrame(rows, columns=[*index_names, "accuracy"]).set_index(index_names)


table2 = _build_accuracy_table(
    "expression",
    smile=[61.17, 59.06, 58.25, 62.60, 64.51, 65.85],
    disgust=[58.83, 55.42, 55.13, 58.29, 61.93, 62.48],
)
table3 = _build_accuracy_table(
    "expression",
    smile=[68.35, 66.92, 66.03, 71.01, 73.32, 72.15],
    disgust=[65.49, 64.69, 62.82, 68.78, 70.28, 67.07],
)
table4 = _build_accuracy_table(
    "expression",
    smile=[68.92, 66.06, 63.69, 71.95, 73.48, 76.41],
    disgust=[66.22, 63.46, 61.39, 67.99, 70.54, 71.78],
)
table5 = _build_accuracy_table(
    "expression",
    smile=[76.80, 74.55, 74.96, 80.80, 81.71, 84.92],
    disgust=[72.92, 70.80, 71.80, 75.35, 76.46, 79.01],
)

accuracy_tables = {2: table2, 3: table3, 4: table4, 5: table5}
_accuracies = pd.concat(
    accuracy_tables.values(), keys=["static", "dynamics", "temporal", "all"], names=["features"]
)
_real_test = _accuracies["accuracy"].xs("real", level="test").unstack("train")
gains = (_real_test["real+synth"] - _real_test["real"]).to_frame("gain")  # from synthesized training pairs

# Figure 6's bars have no printed values. These are from the earlier paper (Önal Ertuğrul & Dibeklioğlu,
# FG 2017), with landmarks, on smiles. Its appearance features are CLBP-TOP, and not the static ones.
earlier_paper = _build_accuracy_table(
    "features",
    temporal=[63.14, 61.89, 59.37, 65.41, 67.17, 69.18],
    dynamics=[64.91, 65.41, 63.40, 68.43, 69.18, 70.44],
    both=[73.71, 72.70, 71.45, 77.74, 78.49, 80.25],
)

# fmt: off
table6 = pd.DataFrame(
    {
        "base_rate": [
            1.23, 22.39, 12.71, 7.80, 82.99, 88.25, 9.89, 71.10, 53.61, 87.22,
            11.46, 6.26, 49.23, 0.90, 38.46, 2.60, 57.78, 31.97, 28.41,
            1.34, 11.16, 48.38, 4.34, 59.24, 73.23, 41.89, 29.07, 32.83, 48.23,
            6.27, 34.08, 71.64, 4.53, 52.73, 9.46, 61.68, 39.60, 42.30,
        ],
        "f_score": [
            0.01, 0.05, 0.00, 0.00, 0.55, 0.41, 0.02, 0.30, 0.26, 0.56,
            0.01, 0.00, 0.36, 0.00, 0.31, 0.01, 0.45, 0.41, 0.21,
            0.00, 0.04, 0.11, 0.00, 0.49, 0.47, 0.14, 0.16, 0.25, 0.44,
            0.02, 0.09, 0.29, 0.08, 0.39, 0.02, 0.44, 0.30, 0.24,
        ],
        "correlation": [
            0.01, 0.00, -0.01, 0.15, 0.48, 0.22, 0.06, 0.45, 0.14, 0.55,
            0.05, 0.06, 0.26, 0.28, 0.09, 0.14, 0.15, 0.11, 0.13,
            0.07, 0.08, 0.20, 0.32, 0.57, 0.37, 0.31, 0.48, 0.40, 0.54,
            0.04, 0.17, 0.12, 0.24, 0.10, 0.04, 0.10, -0.01, 0.07,
        ],
    },
    pd.MultiIndex.from_product([["smile", "disgust"], _AUS], names=["expression", "au"]),
)
# fmt: on

# The text's claims about the tables.
au_count, video_pair_counts = 19, {"smile": 159, "disgust": 151}
_RR, _RS, _SR, _SS, _BR, _BS = _CELLS  # training set, then test set: Real, Synthesized or Both
quoted_accuracies = [  # section, table, expression, cell, percent
    ("5.1", 2, "smile", _SS, 62.60),
    ("5.1", 2, "disgust", _RR, 58.83),
    ("5.1", 2, "disgust", _SS, 58.29),
    ("5.3", 4, "smile", _BR, 73.48),
    ("5.3", 4, "disgust", _BR, 70.54),
    ("5.3", 5, "smile", _RR, 76.8),
    ("5.3", 5, "disgust", _RR, 72.92),
]
quoted_differences = [  # first cell minus second, in points; None where the text gives only the sign
    ("5.1", 2, "smile", _SS, _RR, 1.4),
    ("5.1", 2, "smile", _RR, _RS, 2.5),
    ("5.1", 2, "disgust", _RR, _RS, 2.9),
    ("5.1", 2, "smile", _BR, _RR, 3.3),
    ("5.1", 2, "smile", _BS, _SS, 3.2),
    ("5.1", 2, "smile", _BS, _BR, 1.3),
    ("5.1", 2, "disgust", _BS, _BR, 0.5),
    ("5.2", 3, "smile", _RR, _RS, None),
    ("5.2", 3, "disgust", _RR, _RS, None),
    ("5.2", 3, "smile", _BR, _RR, 4.9),
    ("5.2", 3, "disgust", _BR, _RR, 4.7),
    ("5.2", 3, "smile", _BS, _BR, None),
    ("5.2", 3, "disgust", _BS, _BR, None),
    ("5.3", 4, "smile", _BS, _BR, 2.9),
    ("5.3", 4, "disgust", _BS, _BR, 1.2),
    ("5.3", 5, "smile", _RR, _RS, 2.2),
    ("5.3", 5, "disgust", _RR, _RS, 2.1),
    ("5.3", 5, "smile", _BR, _RR, 4.9),
    ("5.3", 5, "disgust", _BR, _RR, 3.5),
    ("5.3", 5, "smile", _BS, _BR, None),
    ("5.3", 5, "disgust", _BS, _BR, None),
]
highest_in_table6 = [  # section, expression, measure, AUs
    ("5.4", "smile", "base_rate", [6, 7, 10, 12]),
    ("5.4", "disgust", "base_rate", [6, 7, 17, 23]),
    ("5.5", "smile", "base_rate", [7]),
    ("5.5", "smile", "f_score", [6, 12]),
    ("5.5", "smile", "correlation", [6, 12]),
    ("5.5", "disgust", "f_score", [6, 7, 23]),
    ("5.5", "disgust", "correlation", [6, 10, 12]),
]
_COMMON = "smile", [6, 7, 10, 12]
_MODERATE = "smile", [2, 11, 19, 24, 28]
_RARE = "smile", [1, 4, 5, 9, 14, 15, 18, 22]
lower_in_table6 = [  # section, measure, and the lower and the higher (expression, AUs)
    ("5.4", "base_rate", ("disgust", [9, 15]), ("smile", [6, 12])),
    ("5.4", "base_rate", ("disgust", [7, 17, 23]), ("smile", [6, 12])),
    ("5.5", "base_rate", _RARE, _MODERATE),
    ("5.5", "f_score", _RARE, _COMMON),
    ("5.5", "correlation", _RARE, _COMMON),
    ("5.5", "f_score", _MODERATE, _COMMON),
    ("5.5", "correlation", _MODERATE, _COMMON),
    ("5.5", "base_rate", ("disgust", [9, 15]), ("disgust", [6, 7, 23])),
    ("5.5", "f_score", ("disgust", [9, 15]), ("disgust", [6, 7, 23])),
    ("5.5", "correlation", ("disgust", [9, 15]), ("disgust", [6, 7, 23])),
]
incomparable_f_score_aus = _MODERATE[1], _COMMON[1]

# The KinFaceW authors' mean accuracy for LBP on set I, without training.
kinfacew = pd.DataFrame(
    [("kinfacew-1", "lbp", "mean", 69.20)], columns=["set", "features", "relation", "accuracy"]
).set_index(["set", "features", "relation"])
