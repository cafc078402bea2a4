"""The numbers printed in Hammal, Chu, Cohn, Heike & Speltz (2017), with errors left uncorrected."""

import pandas as pd

_AUS = [1, 2, 3, 4, 6, 9, 12, 20, 28]

table1 = pd.DataFrame(
    {
        "au": [*_AUS, "mean"],
        "pa": [0.55, 0.50, 0.45, 0.44, 0.65, 0.40, 0.61, 0.42, 0.53, 0.51],
        "na": [0.83, 0.87, 0.86, 0.94, 0.89, 0.97, 0.94, 0.91, 0.95, 0.91],
        "kappa": [0.60, 0.69, 0.70, 0.86, 0.80, 0.90, 0.85, 0.75, 0.86, 0.78],
        "acc": [0.80, 0.85, 0.85, 0.93, 0.90, 0.95, 0.93, 0.88, 0.93, 0.89],
    }
).set_index("au")

table2 = pd.DataFrame(
    {
        "au": [*_AUS, "mean"],
        "base_rate": [0.272, 0.221, 0.230, 0.117, 0.309, 0.070, 0.202, 0.184, 0.077, None],
        "pa": [0.48, 0.33, 0.50, 0.19, 0.76, 0.26, 0.64, 0.48, 0.25, 0.43],
        "na": [0.94, 0.94, 0.91, 0.96, 0.91, 0.98, 0.93, 0.92, 0.95, 0.94],
        "kappa": [0.77, 0.77, 0.69, 0.84, 0.74, 0.93, 0.77, 0.72, 0.83, 0.78],
        "acc": [0.78, 0.73, 0.78, 0.74, 0.92, 0.77, 0.92, 0.82, 0.72, 0.80],
    }
).set_index("au")

table3 = pd.DataFrame(
    {"au": _AUS, "kappa": [0.79, 0.78, 0.83, 0.89, 0.83, 0.92, 0.88, 0.80, 0.93]}
).set_index("au")

# `first` is the positive task, and `second` the negative task.
table4 = pd.DataFrame(
    [("manual", 1.19, 0.81, 1.62, 0.99, -3.50, 85), ("automatic", 0.98, 0.63, 1.46, 0.94, -4.62, 83)],
    columns=["method", "first_mean", "first_sd", "second_mean", "second_sd", "t", "df"],
).set_index("method")

# Section 3.1, in percent of frames. The paper prints t = 5.78, for negative minus positive.
tracking = pd.DataFrame(
    [("positive", "negative", 6.55, 18.28, -5.78, 85)],
    columns=["first", "second", "first_mean", "second_mean", "t", "df"],
).set_index(["first", "second"])

# Section 3.4.
method_anova = pd.DataFrame({"task": ["positive", "negative"], "F": [3.82, 1.04]}).set_index("task")
anova = pd.DataFrame(
    {
        "method": ["manual"] * 3 + ["automatic"] * 3,
        "effect": ["task", "sex", "task:sex"] * 2,
        "F": [8.45, 0.07, 0.82, 13.94, 2.01, 0.2],
    }
).set_index(["method", "effect"])

# The p-value bounds printed with those statistics.
tracking_p, table4_p = "≤ 0.01", "< 0.01"
method_p = {"positive": "> 0.05", "negative": "> 0.5"}
anova_p = dict(zip(anova.index, ["< 0.05", "> 0.1", "> 0.1", "< 0.01", "> 0.1", "> 0.1"], strict=True))

# The abstract.
frame_count = 230_000
kappa_ranges = {"Table 1": (0.79, 0.93), "Table 2": (0.69, 0.93)}  # between coders, and for the network

# Section 2.
infant_count, girl_count, case_count = 86, 37, 49
ethnic_group_sizes = 2, 5, 28, 35, 1, 9, 6
fps, task_seconds = 60, 45
negative_segment_count, negative_segment_seconds = 3, 15
layer_count, layer_counts_by_type = 8, (5, 1, 2)
fc2_zero_fraction = 0.35  # the fraction of fc2's activations that are zero

# Sections 3.2 and 3.3.
double_coded_count, double_coded_group_sizes = 68, (30, 38)  # cases, controls
split_sizes = {"train": 61, "validation": 7, "test": 18}
split_percentages = {"train": 70, "validation": 10, "test": 20}
rare_aus, least_similar_au = (4, 9, 28), 1
