"""Tables of the measures in `synthesis_metrics`, over all test parents: quality, and Table 6."""

import numpy as np
import pandas as pd

from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.kinship.dataset import EXPRESSIONS
from kinrepro.stats.bootstrap import bootstrap_means, summarize_resamples

COMMON_AU_COUNT = 4  # for each expression in Figure 7


def bootstrap_errors(
    quality: pd.DataFrame, prediction_name: str, resample_count: int, seed: int, by: str = "expression"
) -> pd.DataFrame:
    """RMS error to the real child in grey levels. `prediction_name` is synthesized, parent or mean_child."""
    return bootstrap_means(quality, quality[prediction_name], [by], resample_count, seed) ** 0.5


def build_quality_table(quality: pd.DataFrame, resample_count: int, seed: int) -> pd.DataFrame:
    """By expression: percent of frames tracked, median mouth correlation, and errors to the real child.

    Errors have 95% intervals over families. An undefined mouth correlation counts as 0.
    """
    quality = quality.astype({"mouth_correlation": float}).fillna({"mouth_correlation": 0})
    groups = quality.groupby("expression", sort=False)
    table = pd.DataFrame(
        {
            "relations": groups["relation"].nunique(),
            "videos": groups.size(),
            "tracked": 100 * groups["tracked"].sum() / groups["frames"].sum(),
            "mouth_correlation": groups["mouth_correlation"].median(),
        }
    )
    for prediction in ("synthesized", "parent", "mean_child"):
        errors = summarize_resamples(bootstrap_errors(quality, prediction, resample_count, seed))
        table[[f"error_{prediction}{suffix}" for suffix in ("", "_low", "_high")]] = errors
    return table.reset_index()


def build_similarity_table(similarity: pd.DataFrame) -> pd.DataFrame:
    """Table 6: means over the videos of each expression.

    Normalised F1 is undefined if the parent always or never shows the AU. `f_score` counts such a video as
    0, as the paper seems to, and `f_score_defined` is the mean over the `videos_defined` others.
    """
    similarity = similarity.astype({"f_score": float, "correlation": float})
    groups = similarity.assign(f_score_or_zero=similarity["f_score"].fillna(0)).groupby(["expression", "au"])
    table = pd.DataFrame(
        {
            "base_rate": 100 * groups["present"].sum() / groups["frames"].sum(),
            "f_score": groups["f_score_or_zero"].mean(),
            "correlation": groups["correlation"].mean(),
            "f_score_defined": groups["f_score"].mean(),
            "videos_defined": groups["f_score"].count(),
            "videos": groups.size(),
            "relations": groups["relation"].nunique(),
        }
    )
    aus = sorted({*KINSHIP_AUS, *similarity["au"]})
    table = table.reindex(
        pd.MultiIndex.from_product([EXPRESSIONS, aus], names=table.index.names)
    ).reset_index()
    reasons = {
        "no video of this expression was tested": ~table["expression"].isin(similarity["expression"]),
        "the detector lacks this AU": table["videos"].isna(),
        "no face was tracked, or no probability varied": table["correlation"].isna(),
        "no parent video has it both present and absent": table["videos_defined"] == 0,
    }
    return table.assign(note=np.select(list(reasons.values()), list(reasons), ""))


def find_common_aus(table6: pd.DataFrame) -> dict[str, list[int]]:
    """For each expression, the `COMMON_AU_COUNT` AUs of `KINSHIP_AUS` with the highest base rates."""
    groups = (
        table6[table6["au"].isin(KINSHIP_AUS)].dropna(subset="base_rate").groupby("expression", sort=False)
    )
    return {name: sorted(rows.nlargest(COMMON_AU_COUNT, "base_rate")["au"]) for name, rows in groups}
