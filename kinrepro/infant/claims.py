"""The quantities that the rules in `claims.yaml` evaluate.

Each is a table with the column `value`, and with `low` and `high` if it has sampling error.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from kinrepro.core.errors import NotComputable
from kinrepro.infant.controls import create_test_baselines, get_test_reference
from kinrepro.infant.equivalence import compute_equivalence_tests
from kinrepro.infant.expressiveness import (
    compute_method_anovas,
    compute_task_anovas,
    compute_task_t_tests,
    score_subjects,
    select_test_scores,
)
from kinrepro.infant.study import InfantStudy, compute_untracked_percentages, resample_agreement
from kinrepro.reporting.claims import evaluate_claim_rules
from kinrepro.stats.agreement_table import list_coder_pairs
from kinrepro.stats.anova import ALPHA, compute_paired_t_tests
from kinrepro.stats.bootstrap import compute_rank_correlation, summarize_resamples

RULES_PATH = Path(__file__).with_name("claims.yaml")
BROW_AUS = [1, 2]
TASKS = ["negative", "positive"]  # in the order of the paper's differences


def evaluate_claims(study: InfantStudy) -> pd.DataFrame:
    """One row for each claim of the paper, with its verdict on `study`."""
    return evaluate_claim_rules(
        RULES_PATH,
        lambda name: QUANTITIES[name](study),
        study_name=study.name,
        data_name=study.data_name,
        simulated=study.simulated,
    )


def compute_untracked_difference(study: InfantStudy) -> pd.DataFrame:
    """Section 3.1: untracked frames in the negative minus the positive task, in percentage points."""
    percentages = compute_untracked_percentages(study).reindex(columns=_require_tasks(study))
    return _select_interval(compute_paired_t_tests(percentages), "difference")


def summarize_coder_agreement(study: InfantStudy) -> pd.DataFrame:
    """Table 1: agreement between the coders, indexed by `measure` and `au`."""
    return summarize_resamples(_resample_coder_agreement(study))


def summarize_test_agreement(study: InfantStudy) -> pd.DataFrame:
    """Table 2: the detector's agreement on the test subjects, indexed by `measure` and `au`."""
    return summarize_resamples(_resample_detector_agreement(study))


def summarize_pooled_agreement(study: InfantStudy) -> pd.DataFrame:
    """Table 3: agreement on the training and test subjects, indexed by `measure` and `au`."""
    if not (study.split == "train").any():
        raise NotComputable("no subject in this study has split='train'")
    coding_pair = study.get_manual_codes("train", "test"), study.get_automatic_codes()
    return summarize_resamples(resample_agreement(study, [coding_pair]))


def compare_detector_with_coders(study: InfantStudy) -> pd.DataFrame:
    """Section 3.3: the detector's agreement (Table 2) minus the coders' (Table 1)."""
    resamples = _resample_detector_agreement(study)
    return summarize_resamples(resamples - _resample_coder_agreement(study).reindex(resamples.index))


def compare_detector_with_absent(study: InfantStudy) -> pd.DataFrame:
    """Table 2 minus the agreement of the `always absent` baseline, paired over subjects."""
    absent_codes = create_test_baselines(study)["always absent"]
    absent_resamples = resample_agreement(study, [(get_test_reference(study), absent_codes)])
    return summarize_resamples(_resample_detector_agreement(study) - absent_resamples)


def correlate_kappas(study: InfantStudy) -> pd.DataFrame:
    """Section 3.3: the rank correlation, over AUs, of the detector's kappa with the coders'."""
    detector_kappas = _select_measure(_resample_detector_agreement(study), "kappa")
    coder_kappas = _select_measure(_resample_coder_agreement(study), "kappa").reindex(detector_kappas.index)
    return _summarize_scalar(compute_rank_correlation(detector_kappas, coder_kappas))


def correlate_base_rate_with_pa(study: InfantStudy) -> pd.DataFrame:
    """Section 3.3: the rank correlation, over AUs, of base rate with positive agreement."""
    base_rates, pa = (
        _select_measure(_resample_detector_agreement(study), name) for name in ("base_rate", "pa")
    )
    return _summarize_scalar(compute_rank_correlation(base_rates, pa))


def compute_brow_kappa_difference(study: InfantStudy) -> pd.DataFrame:
    """Section 3.3: the coders' mean kappa on `BROW_AUS` minus that on the other AUs."""
    kappas = _select_measure(_resample_coder_agreement(study), "kappa")
    is_brow = kappas.index.isin(BROW_AUS)
    return _summarize_scalar(kappas[is_brow].mean() - kappas[~is_brow].mean())


def compute_task_difference(study: InfantStudy) -> pd.DataFrame:
    """Table 4: expressiveness in the negative minus the positive task, by `method`."""
    t_tests = compute_task_t_tests(score_subjects(study), _require_tasks(study))
    return _select_interval(t_tests.set_index("method"), "difference")


def compute_effect_p_values(study: InfantStudy) -> pd.DataFrame:
    """Section 3.4: p of the mixed ANOVA, by `method` and `effect`."""
    anovas = compute_task_anovas(
        score_subjects(study), _require_tasks(study), study.settings.infant.sums_of_squares
    )
    return anovas.set_index(["method", "effect"])["p"].to_frame("value")


def compute_method_p_values(study: InfantStudy) -> pd.DataFrame:
    """Section 3.4: p of the one-way ANOVA between methods, by `task`."""
    anovas = compute_method_anovas(score_subjects(study), _require_tasks(study))
    return anovas.set_index("task")["p"].to_frame("value")


def count_different_findings(study: InfantStudy) -> pd.DataFrame:
    """Section 3.4: the number of effects whose significance (or sign, for task) differs by method."""
    p_values = compute_effect_p_values(study)["value"].unstack("method")
    is_significant = p_values.reindex(columns=["manual", "automatic"]).dropna() < ALPHA
    if not is_significant.any(axis=None):
        raise NotComputable("neither method finds an effect that both can test")
    findings = is_significant.astype(float)
    findings.loc[findings.index == "task"] *= np.sign(compute_task_difference(study)["value"])
    return pd.DataFrame({"value": [(findings["manual"] != findings["automatic"]).sum()]})


def compute_standardized_bias(study: InfantStudy) -> pd.DataFrame:
    """The test subjects' automatic minus manual scores by `task`, in manual SDs, with a 90% interval."""
    scores = select_test_scores(score_subjects(study), study.split)
    tests = compute_equivalence_tests(scores, study.recordings.tasks, margin=1).set_index("task")
    return _select_interval(tests, "bias").div(tests["manual_sd"], axis=0)


QUANTITIES: dict[str, Callable[[InfantStudy], pd.DataFrame]] = {
    "untracked": compute_untracked_difference,
    "coders": summarize_coder_agreement,
    "detector": summarize_test_agreement,
    "detector_with_training": summarize_pooled_agreement,
    "detector_minus_coders": compare_detector_with_coders,
    "detector_minus_absent": compare_detector_with_absent,
    "au_profile": correlate_kappas,
    "base_rate_effect": correlate_base_rate_with_pa,
    "brow_kappa_difference": compute_brow_kappa_difference,
    "task_difference": compute_task_difference,
    "effect_p": compute_effect_p_values,
    "method_p": compute_method_p_values,
    "different_findings": count_different_findings,
    "bias": compute_standardized_bias,
}


@lru_cache(maxsize=1)
def _resample_detector_agreement(study: InfantStudy) -> pd.DataFrame:
    return resample_agreement(study, [(get_test_reference(study), study.get_automatic_codes("test"))])


@lru_cache(maxsize=1)
def _resample_coder_agreement(study: InfantStudy) -> pd.DataFrame:
    """Bootstrap the coders' agreement with its own seed: most double-coded subjects are not test subjects."""
    return resample_agreement(study, list_coder_pairs(study.recordings.codings), seed_offset=1)


def _require_tasks(study: InfantStudy) -> list[str]:
    if not set(TASKS) <= set(study.recordings.tasks):
        raise NotComputable("the sheet's task column lacks 'positive' or 'negative'")
    return TASKS


def _select_measure(resamples: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The rows of `measure` without the mean over AUs, with shape (AUs, resamples)."""
    return resamples.loc[measure].drop("mean")


def _select_interval(table: pd.DataFrame, column: str) -> pd.DataFrame:
    return table[[column, f"{column}_low", f"{column}_high"]].set_axis(["value", "low", "high"], axis=1)


def _summarize_scalar(resamples: pd.Series) -> pd.DataFrame:
    return summarize_resamples(resamples.to_frame().T)
