"""Copy a finished run over the committed run of its profile. With `--fresh`, fail if that run is stale."""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from kinrepro.core.files import get_project_root
from kinrepro.core.settings import load_settings
from kinrepro.runner.checking import COMMITTED_RUNS, get_committed_run
from kinrepro.runner.html_report import summarize_verdicts
from kinrepro.runner.kernel import execute_notebooks
from kinrepro.runner.provenance import (
    PROVENANCE_FILE,
    REPORT_FILE,
    hash_sources,
    list_notebooks,
    read_provenance,
)

README_PATH = get_project_root() / "README.md"
TUTORIAL_PATH = get_project_root() / "docs/your_own_study.ipynb"


def require_fresh_run(run: Path) -> None:
    stored_hashes = read_provenance(run)["sources"]
    if changed := [name for name, digest in hash_sources().items() if stored_hashes.get(name) != digest]:
        sys.exit(f"The run is stale. Changed since: {', '.join(changed)}")


def publish_run(run: Path) -> None:
    provenance = read_provenance(run)
    profile = provenance["settings"]["profile"]
    has_default_settings = provenance["settings"] == load_settings(profile).model_dump(mode="json")
    has_user_inputs = provenance["own_data"] or provenance["given_model"]
    if profile not in COMMITTED_RUNS or has_user_inputs or not has_default_settings:
        profiles = " or ".join(COMMITTED_RUNS)
        sys.exit(f"Only a {profiles} run with the simulated cohorts and default settings is published")
    require_fresh_run(run)
    if missing := [path.name for path in list_notebooks() if not (run / "notebooks" / path.name).exists()]:
        sys.exit(f"{run}: lacks the notebooks {', '.join(missing)}")
    committed_run = get_committed_run(profile)
    copy_results(run, committed_run, ["tables", PROVENANCE_FILE])
    if committed_run == get_project_root():
        publish_documents(run)


def copy_results(run: Path, output_directory: Path, names: list[str]) -> None:
    output_directory.mkdir(exist_ok=True)
    for name in names:
        shutil.rmtree(output_directory / name, ignore_errors=True)
        (run / name).copy_into(output_directory)


def publish_documents(run: Path) -> None:
    """Replace the committed figures, report, notebooks, tutorial outputs and the README's verdicts."""
    copy_results(run, get_project_root(), ["figures", REPORT_FILE])
    for path in list_notebooks():
        shutil.copyfile(run / "notebooks" / path.name, path)
    with tempfile.TemporaryDirectory() as temporary_directory, contextlib.chdir(temporary_directory):
        [executed_path] = execute_notebooks([TUTORIAL_PATH], Path(), {})
        shutil.copyfile(executed_path, TUTORIAL_PATH)
    prefix, _, suffix = re.split(
        r"(?s)(?<=<!-- verdicts -->\n)(.*)(?=<!-- /verdicts -->)", README_PATH.read_text("utf-8")
    )
    README_PATH.write_text(prefix + format_verdicts(pd.read_csv(run / "tables/claims.csv")) + suffix, "utf-8")


def format_verdicts(claims: pd.DataFrame) -> str:
    """The README's Markdown table of the headline claims."""
    lines = ["| Paper | Main claim | On simulated data |", "|---|---|---|"]
    for row in claims[claims["headline"]].itertuples():
        note = " (planted, so only a check of the method)" if row.planted else ""
        lines.append(f"| {row.study.capitalize()} | {row.claim} | **{row.verdict}**{note} |")
    return "\n".join([*lines, "", summarize_verdicts(claims), ""])


if __name__ == "__main__":
    if sys.argv[1] == "--fresh":
        require_fresh_run(get_project_root())
        print("The committed run is fresh")
    else:
        publish_run(Path(sys.argv[1]))
