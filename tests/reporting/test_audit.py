import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrepro.infant import audit as infant
from kinrepro.kinship import audit as kinship
from kinrepro.kinship import published
from kinrepro.reporting.audit import build_audit_table, check_bounds, compute_bounds
from kinrepro.stats.agreement import MEASURES
from kinrepro.stats.anova import compute_mixed_anova, compute_paired_t_tests


@pytest.mark.parametrize(
    ("run_checks", "description", "printed", "recomputed"),
    [
        (kinship.check_totals, "Total of disgust video pairs", "151", "154"),
        (kinship.check_totals, "Father-son disgust", "44 and 21", "even"),
        (kinship.check_quoted_accuracies, "Smile (real → real) less", "2.5", "2.11"),
        (kinship.check_quoted_accuracies, "Disgust (real → real) less", "2.9", "3.41"),
        (kinship.check_quoted_accuracies, "Smile (real+synth → synth)", "positive", "72.15 against 73.32"),
        (kinship.check_quoted_accuracies, "Disgust (real+synth → synth)", "positive", "67.07 against 70.28"),
        (infant.check_identities, "AU9: ACC", "0.77", "0.96"),
        (infant.check_identities, "AU1: base rate", "0.272", "to 0.17"),
        (infant.check_averages_and_ranges, "Range of kappa", "0.79 to 0.93", "0.60 to 0.90"),
        (infant.check_p_values, "Method in the negative task", "p > 0.5", "0.31"),
        (infant.check_counts, "Double-coded controls", "38", "37"),
        (infant.check_counts, "Infants: the entire data set", "86", "79"),
    ],
)
def test_audit_finds_known_inconsistency(run_checks, description, printed, recomputed):
    [mismatch] = [
        check for check in run_checks() if not check.consistent and check.description.startswith(description)
    ]
    assert mismatch.printed == printed and recomputed in mismatch.recomputed


def test_check_totals_passes_after_correcting_table1(monkeypatch):
    assert (~build_audit_table("kinship", kinship.check_totals())["consistent"]).sum() == 2
    corrected_table = published.table1.copy()
    corrected_table.loc[("disgust", "father-son"), "video_pairs"] = 41
    monkeypatch.setattr(published, "table1", corrected_table)
    assert build_audit_table("kinship", kinship.check_totals())["consistent"].all()


@given(st.lists(st.integers(30, 500), min_size=4, max_size=4))
def test_check_bounds_accepts_rounded_exact_measures(counts):
    exact_values = {name: float(measure(np.reshape(counts, (2, 2)))) for name, measure in MEASURES.items()}
    pa, na, kappa = (round(exact_values[name], 2) for name in ("pa", "na", "kappa"))
    assert check_bounds("", "", kappa, compute_bounds(infant.derive_kappa, pa, na)).consistent
    assert not check_bounds("", "", kappa + 0.1, compute_bounds(infant.derive_kappa, pa, na)).consistent
    false_negative_fraction = counts[2] / (counts[1] + counts[2])
    assert infant.derive_base_rate(
        false_negative_fraction, exact_values["pa"], exact_values["kappa"]
    ) == pytest.approx(exact_values["base_rate"])


@given(st.integers(0, 99))
def test_derive_task_f_matches_mixed_anova(seed):
    scores = pd.DataFrame(np.random.default_rng(seed).normal((1, 2), 1, (86, 2)))
    female_mask = pd.Series(np.arange(86) < 37)
    f_values = compute_mixed_anova(scores, female_mask, "task", "sex").set_index("effect")["F"]
    paired_t = abs(compute_paired_t_tests(scores)["t"][0])
    candidate_f_values = [infant.derive_task_f(86, sign, paired_t, f_values["task:sex"]) for sign in (-1, 1)]
    assert min(abs(f_value - f_values["task"]) for f_value in candidate_f_values) < 1e-6
