from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from kinrepro.core.errors import NotComputable
from kinrepro.core.files import PACKAGE_DIRECTORY
from kinrepro.infant import claims as infant_claims
from kinrepro.kinship import claims as kinship_claims
from kinrepro.reporting.claims import Claim, Rule, evaluate_claim, load_claims

GAIN_RULE = {"quantity": "gain", "name": "Gain", "above": 0, "claimed": 3}


def evaluate_intervals(rule, simulated=False, claim_fields=(), **intervals):
    rows = [((low + high) / 2 if low == low else 1.0, low, high) for low, high in intervals.values()]
    table = pd.DataFrame(rows, pd.Index(intervals, name="expression"), ["value", "low", "high"])
    return evaluate_claim(
        Claim(claim="", where="", published="", rules=[Rule(**rule)], **dict(claim_fields)),
        lambda _: table,
        simulated,
    )


@pytest.mark.parametrize(
    ("smile_interval", "disgust_interval", "expected_verdict"),
    [
        ((1, 5), (0.5, 2), "held"),
        ((1, 5), (-1, 4), "inconclusive"),
        ((1, 5), (-1, 2), "did not hold"),
        ((-1, 4), (-5, -1), "did not hold"),
        ((1, 5), (np.nan, np.nan), "inconclusive"),
    ],
)
def test_evaluate_claim_returns_worst_verdict_of_rows(smile_interval, disgust_interval, expected_verdict):
    assert (
        evaluate_intervals(GAIN_RULE, smile=smile_interval, disgust=disgust_interval)[0] == expected_verdict
    )


@pytest.mark.parametrize(
    ("interval", "expected_verdict"),
    [
        ((-0.1, 0.1), "held"),
        ((-0.3, 0.1), "inconclusive"),
        ((0.1, 0.3), "inconclusive"),
        ((0.25, 0.3), "did not hold"),
    ],
)
def test_two_sided_rule_requires_whole_interval_within_bounds(interval, expected_verdict):
    assert (
        evaluate_intervals({"quantity": "", "name": "", "above": -0.2, "below": 0.2}, smile=interval)[0]
        == expected_verdict
    )


def test_rule_selects_rows_and_describes_observed_values():
    smile_rule = GAIN_RULE | {"only": {"expression": "smile"}}
    assert evaluate_intervals(smile_rule, smile=(1, 5), disgust=(-9, -8)) == (
        "held",
        "Gain: smile 3.00 [1.00, 5.00]",
    )
    assert evaluate_intervals(GAIN_RULE, smile=(1, 5))[1].endswith("(not tested: disgust)")
    assert evaluate_intervals(smile_rule, disgust=(1, 5))[0] == "not testable here"


def test_claim_needing_real_faces_is_untestable_on_simulated_data():
    verdicts = [
        evaluate_intervals(GAIN_RULE, simulated, {"needs_real_faces": True}, smile=(1, 5))[0]
        for simulated in (False, True)
    ]
    assert verdicts == ["held", "not testable here"]


def test_evaluate_claim_reports_reason_of_not_computable():
    def raise_not_computable(name):
        raise NotComputable("no subject is coded")

    assert evaluate_claim(
        load_claims(PACKAGE_DIRECTORY / "infant/claims.yaml")[0], raise_not_computable, False
    ) == (
        "not testable here",
        "Not tested, because no subject is coded",
    )


@pytest.mark.parametrize("study_name", ["kinship", "infant"])
def test_claims_have_rules_or_reason_and_use_every_quantity(study_name, smoke_settings):
    study = SimpleNamespace(settings=smoke_settings)
    quantities = {
        "kinship": kinship_claims._define_accuracy_quantities(study)
        | kinship_claims._define_synthesis_quantities(study)
        | kinship_claims._define_au_quantities(study),
        "infant": infant_claims.QUANTITIES,
    }
    claims = load_claims(PACKAGE_DIRECTORY / study_name / "claims.yaml")
    assert all(bool(claim.rules) != bool(claim.untestable) for claim in claims)
    rules = [rule for claim in claims for rule in claim.rules]
    assert {rule.quantity for rule in rules} == set(quantities[study_name])
    assert all(np.isfinite([rule.above, rule.below]).any() for rule in rules)
