"""Tests that run the examples of docs/plugins.md in subprocesses."""

import re
import shlex
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.svm import SVC

from kinrepro import UserError, load_settings
from kinrepro.core.files import get_project_root
from kinrepro.core.plugins import get_component

PAGE_TEXT = (get_project_root() / "docs/plugins.md").read_text("utf-8")
*COMPONENTS, SCRIPT = re.findall(r"(?s)```python\n(.*?)```", PAGE_TEXT)
[COMMANDS] = [block.splitlines() for block in re.findall(r"(?s)```sh\n(.*?)```", PAGE_TEXT)]


@pytest.fixture
def working_directory(tmp_path):
    (tmp_path / "my_components.py").write_text("\n\n".join(COMPONENTS))
    return tmp_path


def run_python(directory, *arguments):
    result = subprocess.run([sys.executable, *arguments], cwd=directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def test_documented_detector_trains_and_codes(working_directory, cohort_sheet):
    (working_directory / "lab").symlink_to(cohort_sheet.parent)
    # -P excludes the working directory from sys.path, as the installed command does.
    for command in COMMANDS[1:]:
        assert "Not caching" not in run_python(working_directory, "-Pm", *shlex.split(command)).stderr
    assert set(pd.read_csv(working_directory / "coded/001_positive.csv")["AU12_present"].dropna()) == {0, 1}


def test_documented_feature_verifier_and_generator_fill_every_cell(working_directory):
    script = f"{SCRIPT}\nresults.to_csv('results.csv')"
    run_python(working_directory, "-c", script)
    results = pd.read_csv(working_directory / "results.csv")
    trial_counts = results.groupby(["features", "train", "test"])["trials"].sum()
    assert set(results["features"]) == {"static", "PeakAus", "all"}
    assert len(trial_counts) == 18 and trial_counts.min() > 0


def test_documented_feature_appears_in_notebook_table(working_directory):
    """Only the notebook of Tables 2-5 runs, since the controls would take minutes."""
    overrides = f"{COMMANDS[0].partition('--set ')[2]} kinship.verifier=my_components:DistanceVerifier"
    notebook_path = get_project_root() / "notebooks/12_kinship_verification.ipynb"
    script = (
        "from pathlib import Path; from kinrepro.runner.kernel import execute_notebooks;"
        f"execute_notebooks([Path({str(notebook_path)!r})], Path('run'), "
        f"dict(profile='smoke', out='run', overrides={overrides!r}))"
    )
    assert "Not caching" not in run_python(working_directory, "-c", script).stderr
    table = pd.read_csv(working_directory / "run/tables/kinship_other_features.csv")
    assert set(table["features"]) == {"my_components:PeakAus"} and table["accuracy"].notna().all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("svm", "choose from paper, or give module:name"),
        ("no_such_module:Verifier", "No module named"),
        ("sklearn.svm:Missing", "has no 'Missing'"),
        ("sklearn.decomposition:PCA", "has no method decision_function or predict_proba"),
    ],
)
def test_get_component_reports_invalid_source(source, message):
    with pytest.raises(UserError, match=message):
        get_component("verifier", source, load_settings())


def test_component_creates_independent_seeded_instances():
    classifier, settings = SVC(C=3), load_settings()
    instance = get_component("verifier", classifier, settings).create(random_state=5)
    assert instance is not classifier and instance.C == 3
    assert get_component("verifier", "sklearn.svm:SVC", settings).create(random_state=5).random_state == 5


def test_feature_objects_of_one_class_are_rejected():
    with pytest.raises(UserError, match="class names label the tables"):
        load_settings().replace("kinship", features=[SVC(C=1), SVC(C=2)])
