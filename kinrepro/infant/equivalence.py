"""Equivalence of automatic and manual scores, which the difference tests of section 3.4 cannot show."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.stats.weightstats import DescrStatsW

from kinrepro.infant.expressiveness import pivot_methods
from kinrepro.stats.anova import ALPHA, Row

COLUMNS = [
    *("task", "n", "bias", "bias_low", "bias_high", "manual_sd", "margin", "p"),
    *("lower_limit", "upper_limit", "note"),
]


def compute_equivalence_tests(scores: pd.DataFrame, tasks: Sequence[str], margin: float) -> pd.DataFrame:
    """For each task, the `bias`: automatic minus manual expressiveness. `margin` is in manual SDs.

    `p` is that of two one-sided tests (Schuirmann 1987). It is under 0.05 if and only if the bias's 90%
    interval is within the margin. The limits of agreement (Bland and Altman 1986) cover 95% of the
    subjects' differences.
    """
    rows = [
        {"task": task, **_compute_equivalence_test(method_scores.dropna(), margin)}
        for task, method_scores in pivot_methods(scores, tasks).items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _compute_equivalence_test(method_scores: pd.DataFrame, margin: float) -> Row:
    differences = method_scores["automatic"] - method_scores["manual"]
    bias, manual_sd = differences.mean(), method_scores["manual"].std()
    row = {"n": len(differences), "bias": bias}
    if len(differences) < 3:
        return row | {"note": "too few people have both scores"}
    if manual_sd < 1e-10:
        return row | {"note": "manual scores do not vary"}
    bound, difference_stats = margin * manual_sd, DescrStatsW(differences)
    row["bias_low"], row["bias_high"] = difference_stats.tconfint_mean(2 * ALPHA)
    with np.errstate(divide="ignore"):  # t is infinite if all differences are equal
        row["p"] = difference_stats.ttost_mean(-bound, bound)[0]
    row["lower_limit"], row["upper_limit"] = bias + np.array([-1.96, 1.96]) * differences.std()
    return row | {"manual_sd": manual_sd, "margin": bound, "note": ""}
