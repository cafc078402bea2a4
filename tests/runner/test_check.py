"""Tests of `check` on runs whose weights differ from the committed ones, as on another processor."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kinrepro
from kinrepro import UserError
from kinrepro.core.files import get_project_root
from kinrepro.runner.checking import compare_runs, get_committed_run, read_tolerances
from kinrepro.runner.provenance import read_provenance, write_provenance
from kinrepro.runner.tolerances import Tolerances, compute_tolerance, measure_tolerances


@pytest.fixture
def run_directory(tmp_path):
    """A copy of the committed run, with a different `models_digest` in its provenance."""
    shutil.copytree(get_project_root() / "tables", tmp_path / "tables")
    provenance = read_provenance(get_project_root())
    for study in provenance["studies"].values():
        study["models_digest"] = "other weights"
    write_provenance(tmp_path, provenance)
    return tmp_path


def add_to_cells(run_directory, name, rows, column, offset):
    table = pd.read_csv(get_project_root() / f"tables/{name}.csv")
    table.loc[rows, column] += offset
    table.to_csv(run_directory / f"tables/{name}.csv", index=False)


@pytest.mark.parametrize(
    ("name", "offset"), [("kinship_table5", 2), ("kinship_landmarks_vs_aus", 2), ("kinship_controls", 3.1)]
)
def test_check_accepts_rounding_noise_unless_exact(run_directory, name, offset):
    add_to_cells(run_directory, name, slice(None), "accuracy", offset)
    assert kinrepro.check(run_directory) == len(list(run_directory.glob("tables/*")))
    with pytest.raises(UserError, match=name):
        compare_runs(run_directory, None, exact=True)


@pytest.mark.parametrize("offset", [-5, 5])
@pytest.mark.parametrize("table_number", [2, 3, 4, 5])
def test_check_rejects_real_pair_accuracy_moved_by_five_points(run_directory, table_number, offset):
    add_to_cells(run_directory, f"kinship_table{table_number}", [0, 6], "accuracy", offset)
    with pytest.raises(UserError) as error_info:
        kinrepro.check(run_directory)
    for row, expression in ((2, "smile"), (8, "disgust")):
        cell_description = f"row {row} (expression {expression}, train real, test real), accuracy is"
        assert f"kinship_table{table_number}.csv: {cell_description}" in str(error_info.value)


@pytest.mark.parametrize(
    ("name", "column", "offset"),
    [
        ("kinship_controls", "accuracy", 8),
        ("kinship_landmarks_vs_aus", "accuracy", 8),
        ("kinship_table5", "accuracy", np.nan),
        ("kinship_table5", "published", 0.01),
        ("kinship_table1", "subject_pairs", 1),
        ("infant_table2", "kappa", -0.1),
    ],
)
def test_check_rejects_moved_or_missing_cell(run_directory, name, column, offset):
    add_to_cells(run_directory, name, 1, column, offset)
    with pytest.raises(UserError, match=rf"{name}.csv: row 3 \(.*\), {column} is"):
        kinrepro.check(run_directory)


def test_check_uses_defaults_for_settings_missing_from_provenance(run_directory):
    provenance = read_provenance(run_directory)
    setting_names = ["features", "verifier", "generator"]
    for name in setting_names:
        provenance["settings"]["kinship"].pop(name, None)
    write_provenance(run_directory, provenance)
    newer_run_directory = shutil.copytree(run_directory, run_directory / "newer")
    provenance["settings"]["kinship"] |= kinrepro.load_settings().kinship.model_dump(
        include=set(setting_names)
    )
    write_provenance(newer_run_directory, provenance)
    assert kinrepro.check(newer_run_directory, run_directory) and kinrepro.check(
        run_directory, newer_run_directory
    )
    provenance["settings"]["kinship"]["generator"] = "best"
    write_provenance(newer_run_directory, provenance)
    with pytest.raises(UserError, match="not comparable"):
        kinrepro.check(newer_run_directory, run_directory)


@pytest.mark.parametrize("profile", ["laptop", "smoke"])
def test_tolerances_cover_every_committed_column(profile):
    tables = {path.stem: [pd.read_csv(path)] for path in get_committed_run(profile).glob("tables/*")}
    expected, measured_tolerances = measure_tolerances(tables), read_tolerances(profile).measured
    merged_tolerances = expected[expected["column"].ne("au") & expected["column"].ne("subject")].merge(
        measured_tolerances[measured_tolerances["runs"] > 1], "left", ["table", "column"], indicator=True
    )
    assert len(merged_tolerances) > 300 and merged_tolerances.query("_merge != 'both'").empty


def test_tolerance_is_prediction_interval_of_varying_cells():
    """Variances 1 and 4 pool to 2.5, on 4 degrees of freedom. Student's t at 1 - 0.00005 is then 15.544."""
    values = pd.DataFrame([[1, 2, 3], [10, 12, 14], [7, 7, 7], [np.nan, np.nan, 5]])
    assert compute_tolerance(values) == pytest.approx(15.544 * np.sqrt(2 * 2.5), rel=1e-4)
    assert compute_tolerance(values[2:]) == 0


def test_tolerances_of_whole_table_widen_with_outlying_run():
    rng = np.random.default_rng(0)
    run_tables = [pd.DataFrame(rng.normal(size=(50, 2)), columns=["x", "y"]) for _ in range(4)]
    original_tolerances = measure_tolerances({"table": run_tables}).set_index("column")["tolerance"]
    run_tables[0].loc[0, "x"] = 3 * original_tolerances["x"]
    widened_tolerances = measure_tolerances({"table": run_tables}).set_index("column")["tolerance"]
    assert 2 < widened_tolerances["y"] / original_tolerances["y"] < 4


@given(st.integers(0, 2**32), st.integers(1, 200), st.integers(2, 6))
def test_tolerances_accept_measured_runs_with_outliers_and_undefined_cells(seed, cell_count, run_count):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy((run_count, cell_count + 1))
    values[rng.integers(run_count), 1 : 1 + cell_count // 2] = np.nan
    tolerances = Tolerances(
        measure_tolerances({"table": [pd.DataFrame({"x": run_values}) for run_values in values]})
    )
    assert all(tolerances.match_cells("table", "x", run_values, values[0]).all() for run_values in values)


def test_check_rejects_nullable_column_with_no_value(run_directory):
    add_to_cells(run_directory, "infant_conditions", 0, "kappa", np.nan)
    assert kinrepro.check(run_directory)
    add_to_cells(run_directory, "infant_conditions", slice(None), "kappa", np.nan)
    with pytest.raises(UserError, match="kappa is nan"):
        kinrepro.check(run_directory)


def test_match_cells_uses_widest_tolerance_of_column_name_for_unmeasured_table():
    measured_tolerances = pd.DataFrame(
        {"table": ["a", "b"], "column": "x", "tolerance": [1, 3], "nullable": False}
    )
    actual, expected = np.array([2.0, 4.0]), np.zeros(2)
    assert Tolerances(measured_tolerances).match_cells("a", "x", actual, expected).tolist() == [False, False]
    assert Tolerances(measured_tolerances).match_cells("new", "x", actual, expected).tolist() == [True, False]
