"""`check`: compare a run's tables with those of the committed run of its profile."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from kinrepro.core.errors import UserError, raise_if_errors
from kinrepro.core.files import StrPath, get_project_root
from kinrepro.core.settings import Settings
from kinrepro.runner.provenance import read_provenance
from kinrepro.runner.tolerances import EXACT, Tolerances

AUDIT_TABLE, CLAIMS_TABLE = "tables/audit.csv", "tables/claims.csv"
COMMITTED_RUNS = {"laptop": ".", "smoke": "reference/smoke"}  # by profile, relative to the project root
NON_LABEL_COLUMNS = {
    "note",
    "data",
    "published",
    "printed",
    "recomputed",
    "observed",
    "verdict",
    "scope",
    "rule",
}
MAX_REPORTED_DIFFERENCES = 40


def check(run: StrPath, committed: StrPath | None = None) -> int:
    """Return the number of tables compared. A `UserError` names each cell that exceeds its tolerance."""
    return compare_runs(Path(run), Path(committed) if committed else None, exact=False)


def get_committed_run(profile: str) -> Path:
    """The directory with the `tables/` and provenance that a run of `profile` is compared with."""
    return get_project_root() / COMMITTED_RUNS[_get_reference_profile(profile)]


def get_tolerances_path(profile: str) -> Path:
    return get_project_root() / f"reference/tolerances_{_get_reference_profile(profile)}.csv"


def read_tolerances(profile: str) -> Tolerances:
    return Tolerances(pd.read_csv(get_tolerances_path(profile)))


def _get_reference_profile(profile: str) -> str:
    return profile if profile in COMMITTED_RUNS else "laptop"


def compare_runs(run_directory: Path, committed_directory: Path | None, *, exact: bool) -> int:
    """Return the number of tables compared, or raise a `UserError` that lists the differences.

    Tolerances apply only if `exact` is false and the study's `models_digest` differs.
    """
    actual_provenance = read_provenance(run_directory)
    profile = actual_provenance["settings"].get("profile")
    committed_directory = committed_directory or get_committed_run(profile)
    expected_provenance = read_provenance(committed_directory)
    if _get_run_inputs(actual_provenance) != _get_run_inputs(expected_provenance):
        raise UserError(
            f"{run_directory}: not comparable. Its data, model, seed or settings differ from those of "
            f"{committed_directory}"
        )
    differences = {
        AUDIT_TABLE: list(
            _compare_table(run_directory / AUDIT_TABLE, committed_directory / AUDIT_TABLE, EXACT)
        )
    }
    for study, study_record in actual_provenance["studies"].items():
        has_same_weights = (
            study_record["models_digest"] == expected_provenance["studies"][study]["models_digest"]
        )
        tolerances = EXACT if exact or has_same_weights else read_tolerances(profile)
        table_names = [
            f"tables/{path.name}" for path in sorted(committed_directory.glob(f"tables/{study}_*.csv"))
        ]
        for name in [*table_names, CLAIMS_TABLE]:
            differences.setdefault(name, []).extend(
                _compare_table(run_directory / name, committed_directory / name, tolerances, study)
            )
    messages = [f"{Path(name).name}: {line}" for name, lines in differences.items() for line in lines]
    if (omitted_count := len(messages) - MAX_REPORTED_DIFFERENCES) > 0:
        messages[MAX_REPORTED_DIFFERENCES:] = [f"and {omitted_count} more"]
    raise_if_errors(f"{run_directory} differs from the committed run", messages)
    return len(differences)


def read_result_table(path: Path, study: str = "") -> pd.DataFrame:
    """Read one of a run's tables. With `study`, a table of both studies is filtered to that one."""
    table = pd.read_csv(path, dtype={"au": str, "subject": str})
    return table[table["study"] == study] if study and "study" in table else table


def _get_run_inputs(provenance: Mapping[str, Any]) -> list[object]:
    """The inputs that determine the results. A setting that `provenance` lacks takes its default."""
    try:
        settings = Settings.model_validate(provenance["settings"]).model_dump(exclude={"forecast"})
    except ValidationError:
        settings = provenance["settings"]
    return [provenance["own_data"], provenance["given_model"], settings]


def _compare_table(
    path: Path, committed_path: Path, tolerances: Tolerances, study: str = ""
) -> Iterator[str]:
    """Yield one message for each difference."""
    if not path.is_file():
        yield "file not found"
        return
    try:
        actual, expected = read_result_table(path, study), read_result_table(committed_path, study)
    except ValueError:
        yield "cannot be parsed as a CSV table"
        return
    if actual.shape != expected.shape or list(actual) != list(expected):
        differing_columns = sorted(set(actual) ^ set(expected))
        yield (
            f"shape or columns differ: actual {actual.shape}, expected {expected.shape}"
            + (f". Columns in only one table: {', '.join(differing_columns)}" if differing_columns else "")
        )
        return
    labels = expected.select_dtypes(exclude=["number", "bool"]).drop(
        columns=NON_LABEL_COLUMNS, errors="ignore"
    )
    for column in expected:
        actual_values, expected_values = actual[column].to_numpy(), expected[column].to_numpy()
        for row_index in np.flatnonzero(
            ~tolerances.match_cells(path.stem, column, actual_values, expected_values)
        ):
            row_label = ", ".join(
                f"{label} {value}" for label, value in labels.iloc[row_index].dropna().items()
            )
            yield (
                f"row {actual.index[row_index] + 2} ({row_label}), "
                f"{column} is {actual_values[row_index]}, expected {expected_values[row_index]}"
            )
