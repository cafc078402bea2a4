import numpy as np
import pandas as pd
import pytest

from kinrepro.infant.controls import (
    compute_expected_counts,
    compute_hit_and_false_alarm_rates,
    create_baseline_codes,
    parse_trait_levels,
)
from kinrepro.io.sheet import scan_sheet
from kinrepro.stats.agreement import MEASURES
from kinrepro.stats.agreement_table import compute_agreement_by_au


def test_baseline_codes_match_expected_counts():
    rng = np.random.default_rng(0)
    reference_codes = pd.DataFrame({12: rng.random(40_000) < 0.1}, dtype=float)
    for name, codes in create_baseline_codes(reference_codes, pd.Series({6: 0.9, 12: 0.1}), rng).items():
        rate = {"always absent": 0, "always present": 1, "chance": 0.1}[name]
        assert compute_hit_and_false_alarm_rates(reference_codes, codes) == pytest.approx(
            (rate, rate), abs=0.015
        )
        agreement = compute_agreement_by_au(reference_codes, codes).iloc[0]
        counts = compute_expected_counts(np.array([0.1]), rate, rate)
        for column, measure in MEASURES.items():
            assert agreement[column] == pytest.approx(measure(counts)[0], abs=0.015)


def test_expected_counts_have_reference_in_rows():
    counts = compute_expected_counts(np.array([0.1]), hit_rate=0.8, false_alarm_rate=0.2)
    assert counts[0].ravel() == pytest.approx([0.72, 0.18, 0.02, 0.08])


@pytest.mark.parametrize(
    ("column", "cells", "expected_levels"),
    [
        ("Skin-Tone", ["IV", "iv", "II", "", "n/a", "II", "iv", "II"], ["ii", "iv"]),
        ("skin_tone", ["1", "2,0", "2", "10", "1", "1", "1", "1"], ["1", "2", "10"]),
        ("skin tone", [f"0,{digit}" for digit in range(1, 9)], ["0.1 to 0.3", "0.4 to 0.5", "0.6 to 0.8"]),
        ("skin", ["a"] * 8, []),
    ],
)
def test_parse_trait_levels_accepts_spelling_and_number_variants(
    cohort_sheet, column, cells, expected_levels
):
    table = pd.read_csv(cohort_sheet, dtype=str).drop(columns="skin_tone")
    table[column] = table["subject"].map(dict(zip(table["subject"].unique(), cells, strict=True)))
    table.to_csv(sheet_path := cohort_sheet.with_name("traits.csv"), index=False)
    rows, _ = scan_sheet(sheet_path)
    assert list(parse_trait_levels(rows, "skin tone").cat.categories) == expected_levels
