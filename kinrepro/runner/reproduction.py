"""`reproduce`, which executes the notebooks in order, and `forecast`, which estimates its cost."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from kinrepro.core.files import StrPath, to_string_list, write_atomically
from kinrepro.io.downloads import fetch_weights
from kinrepro.runner.forecast import Forecast, estimate_run_cost
from kinrepro.runner.html_report import render_report
from kinrepro.runner.kernel import execute_notebooks
from kinrepro.runner.parameters import NOTEBOOK_PREFIXES_BY_STUDY, STUDIES_VARIABLE, Parameters
from kinrepro.runner.provenance import (
    PROVENANCE_FILE,
    REPORT_FILE,
    collect_provenance,
    list_notebooks,
    write_provenance,
)


def reproduce(
    study: str | None = None,
    *,
    profile: str = "laptop",
    data: StrPath | Sequence[StrPath] | None = None,
    aus: StrPath | None = None,
    model: StrPath | None = None,
    out: StrPath | None = None,
    seed: int = 0,
    overrides: Sequence[str] = (),
    jobs: int | None = None,
) -> Path:
    """Execute the notebooks of `study`, and return the run's directory.

    Without `study`, run the study that `data` is for, or else both on simulated data.
    """
    parameters = Parameters(
        profile, _merge_data(data, aus), str(model or ""), str(out or ""), seed, overrides
    )
    output_directory = parameters.resolve_output_directory()
    study_names = _select_and_check_studies(parameters, study)
    fetch_weights("tracker")  # on an offline machine, fail before any notebook starts
    if parameters.settings.forecast:
        print(estimate_run_cost(parameters, study_names, jobs), file=sys.stderr)
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in (PROVENANCE_FILE, REPORT_FILE):  # their presence marks a finished run
        (output_directory / name).unlink(missing_ok=True)

    executed_paths = execute_notebooks(
        _select_notebooks(study_names),
        output_directory / "notebooks",
        dataclasses.asdict(parameters)
        | {"out": str(output_directory), "overrides": parameters.override_list},
        {STUDIES_VARIABLE: " ".join(study_names)} | ({"KINREPRO_JOBS": str(jobs)} if jobs else {}),
    )
    provenance = collect_provenance(output_directory, parameters, study_names, jobs)
    # The report's header replaces the first notebook (overview) and the last (summary).
    report = render_report(executed_paths[1:-1], output_directory / "tables", provenance)
    with write_atomically(output_directory / REPORT_FILE) as temporary_path:
        temporary_path.write_bytes(report.encode())
    write_provenance(output_directory, provenance)
    return output_directory


def forecast(
    study: str | None = None,
    *,
    profile: str = "laptop",
    data: StrPath | Sequence[StrPath] | None = None,
    aus: StrPath | None = None,
    model: StrPath | None = None,
    seed: int = 0,
    overrides: Sequence[str] = (),
    jobs: int | None = None,
) -> Forecast:
    """Estimate the time and disk space of `reproduce` with an empty cache, from a short benchmark."""
    parameters = Parameters(profile, _merge_data(data, aus), str(model or ""), "", seed, overrides)
    return estimate_run_cost(parameters, _select_and_check_studies(parameters, study), jobs)


def _merge_data(data: StrPath | Sequence[StrPath] | None, aus: StrPath | None) -> list[str]:
    return to_string_list(data) + ([f"aus={aus}"] if aus else [])


def _select_and_check_studies(parameters: Parameters, study: str | None) -> list[str]:
    study_names = parameters.select_studies(to_string_list(study))
    for name in study_names:
        parameters.check_inputs(name)
    return study_names


def _select_notebooks(study_names: Sequence[str]) -> list[Path]:
    skipped_prefixes = tuple(
        prefix
        for name, prefixes in NOTEBOOK_PREFIXES_BY_STUDY.items()
        if name not in study_names
        for prefix in prefixes
    )
    return [path for path in list_notebooks() if not path.name.startswith(skipped_prefixes)]
