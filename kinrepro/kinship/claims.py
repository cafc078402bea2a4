"""The quantities that the rules in `claims.yaml` evaluate, each resampled over the test families."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.kinship.accuracy import bootstrap_accuracies, compute_gains, subtract_cells
from kinrepro.kinship.controls import bootstrap_control_errors, select_control_expression
from kinrepro.kinship.dataset import EXPRESSIONS
from kinrepro.kinship.study import KinshipStudy, change_design
from kinrepro.kinship.synthesis_tables import COMMON_AU_COUNT, bootstrap_errors
from kinrepro.kinship.verification import evaluate_synthesis, verify_kinship
from kinrepro.reporting.claims import evaluate_claim_rules
from kinrepro.stats.bootstrap import bootstrap_means, compute_rank_correlation, summarize_resamples

Quantities = dict[str, Callable[[], pd.DataFrame]]


def evaluate_claims(study: KinshipStudy) -> pd.DataFrame:
    """A row for each claim of the paper, with its verdict on this study's data."""
    quantities = (
        _define_accuracy_quantities(study)
        | _define_synthesis_quantities(study)
        | _define_au_quantities(study)
    )
    return evaluate_claim_rules(
        Path(__file__).with_name("claims.yaml"),
        cache(lambda name: summarize_resamples(quantities[name]())),
        study_name=study.name,
        data_name=study.data_name,
        simulated=study.simulated,
    )


def _define_accuracy_quantities(study: KinshipStudy) -> Quantities:
    """The functions that bootstrap the quantities of Tables 2-5 and Figure 6, by quantity name."""
    bootstrap_args = study.settings.kinship.resamples, study.settings.seed
    get_accuracies = cache(lambda: bootstrap_accuracies(verify_kinship(study), *bootstrap_args))
    real_cell, combined_key = ("real", "real"), ("aus", "static+dynamics")

    @cache
    def get_variant_accuracies() -> pd.DataFrame:
        """Figure 6: smile accuracy averaged over the six (train, test) cells, by variant and features."""
        au_results = verify_kinship(change_design(study, generator="paper"), expressions=["smile"])
        landmark_results = verify_kinship(study, expressions=["smile"], variant="landmarks")
        if not set(landmark_results["features"]) <= set(au_results["features"]):
            raise NotComputable("kinship.features does not include static and dynamics")
        results = pd.concat([au_results.assign(variant="aus"), landmark_results.assign(variant="landmarks")])
        results = results[results["features"].isin(landmark_results["features"])]
        return bootstrap_accuracies(results, *bootstrap_args).groupby(["variant", "features"]).mean()

    def compute_static_difference() -> pd.DataFrame:
        feature_accuracies = get_variant_accuracies().groupby("features").mean()
        return feature_accuracies.loc["static"] - feature_accuracies.drop("static")

    return {
        "accuracy": get_accuracies,
        "gain": lambda: compute_gains(get_accuracies()),
        "gain_on_synthesized": lambda: subtract_cells(
            get_accuracies(), ("real+synth", "synth"), ("synth", "synth")
        ),
        "synthesized_alone": lambda: subtract_cells(get_accuracies(), ("synth", "synth"), real_cell),
        "synthesized_after_real": lambda: subtract_cells(get_accuracies(), ("real", "synth"), real_cell),
        "synthesized_after_both": lambda: subtract_cells(
            get_accuracies(), ("real+synth", "synth"), ("real+synth", "real")
        ),
        "smile_minus_disgust": lambda: _subtract_levels(
            get_accuracies().groupby(["expression", "features"]).mean(), *EXPRESSIONS
        ),
        "aus_minus_landmarks": lambda: _subtract_levels(get_variant_accuracies(), "aus", "landmarks"),
        "static_minus_others": compute_static_difference,
        "combination_minus_others": lambda: (
            get_variant_accuracies().loc[combined_key] - get_variant_accuracies().drop(combined_key)
        ),
    }


def _define_synthesis_quantities(study: KinshipStudy) -> Quantities:
    bootstrap_args = study.settings.kinship.resamples, study.settings.seed
    get_quality = cache(lambda: evaluate_synthesis(study, "quality"))

    def bootstrap_column(values: pd.Series) -> pd.DataFrame:
        return bootstrap_means(get_quality(), values, ["expression"], *bootstrap_args)

    def compute_error_minus_parent() -> pd.DataFrame:
        synthesis_errors, parent_errors = (
            bootstrap_errors(get_quality(), name, *bootstrap_args) for name in ("synthesized", "parent")
        )
        return synthesis_errors - parent_errors

    def compute_error_minus_unrelated() -> pd.DataFrame:
        expression = select_control_expression(study)
        return bootstrap_control_errors(study, expression).loc[["difference"]].set_axis([expression])

    return {
        "tracked": lambda: bootstrap_column(100 * get_quality()["tracked"] / get_quality()["frames"]),
        "mouth_correlation": lambda: bootstrap_column(
            get_quality()["mouth_correlation"].astype(float).fillna(0)
        ),
        "error_minus_parent": compute_error_minus_parent,
        "error_minus_unrelated": compute_error_minus_unrelated,
    }


def _define_au_quantities(study: KinshipStudy) -> Quantities:
    """The functions that bootstrap the quantities of Table 6, by quantity name."""
    bootstrap_args = study.settings.kinship.resamples, study.settings.seed

    @cache
    def get_au_scores() -> pd.DataFrame:
        """The bootstrap resamples of Table 6, indexed by `score`, `expression` and `au`."""
        rows = evaluate_synthesis(study, "similarity")
        rows = rows[rows["au"].isin(KINSHIP_AUS)]
        scores = {
            "base_rate": 100 * rows["present"],
            "f_score": rows["f_score"].astype(float).fillna(0),
            "correlation": rows["correlation"],
            "frames": rows["frames"],
        }
        means = {
            name: bootstrap_means(rows, scores[name], ["expression", "au"], *bootstrap_args)
            for name in scores
        }
        means["base_rate"] /= means.pop("frames")
        return pd.concat(means, names=["score"])

    def average_common_aus(score_name: str) -> pd.DataFrame:
        ranks = (
            get_au_scores().loc["base_rate"][0].groupby("expression").rank(method="first", ascending=False)
        )
        return get_au_scores().loc[score_name][ranks <= COMMON_AU_COUNT].groupby("expression").mean()

    def compute_expression_difference() -> pd.DataFrame:
        scores = {name: average_common_aus(name) for name in ("correlation", "f_score")}
        return _subtract_levels(pd.concat(scores, names=["score"]).swaplevel(), *EXPRESSIONS)

    def compute_frequency_effect() -> pd.DataFrame:
        base_rates, correlations = get_au_scores().loc["base_rate"], get_au_scores().loc["correlation"]
        expressions = base_rates.index.unique("expression")
        return pd.DataFrame(
            [compute_rank_correlation(base_rates.loc[name], correlations.loc[name]) for name in expressions],
            expressions,
        )

    def compute_base_rate_difference() -> pd.DataFrame:
        base_rates = get_au_scores().loc["base_rate"]
        smile_rates, disgust_rates = (
            base_rates[base_rates.index.isin([name], "expression")] for name in EXPRESSIONS
        )
        return smile_rates - disgust_rates.max()

    return {
        "common_correlation": lambda: average_common_aus("correlation"),
        "common_f_score": lambda: average_common_aus("f_score"),
        "au_score_smile_minus_disgust": compute_expression_difference,
        "frequency_effect": compute_frequency_effect,
        "base_rate_minus_disgust_maximum": compute_base_rate_difference,
        "rank": lambda: get_au_scores().groupby(["score", "expression"]).rank(ascending=False),
    }


def _subtract_levels(resamples: pd.DataFrame, first_label: str, second_label: str) -> pd.DataFrame:
    """The rows at `first_label` of index level 0 minus those at `second_label`. Empty if either is absent."""
    outer_labels = resamples.index.get_level_values(0)
    return resamples[outer_labels == first_label].droplevel(0) - resamples[
        outer_labels == second_label
    ].droplevel(0)
