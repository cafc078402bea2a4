import re
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
import torch
from bs4 import BeautifulSoup
from run_files import read_cell_outputs, read_infant_table

import kinrepro
from kinrepro import UserError
from kinrepro.core.cache import hash_json
from kinrepro.core.files import PACKAGE_DIRECTORY, get_project_root
from kinrepro.reporting.claims import load_claims
from kinrepro.runner.checking import compare_runs, get_committed_run
from kinrepro.runner.parameters import Parameters
from kinrepro.runner.provenance import PROVENANCE_FILE, list_notebooks, read_provenance


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return kinrepro.reproduce(profile="smoke", out=tmp_path_factory.mktemp("run"))


def is_checkout_clean():
    command = ["git", "diff", "--quiet", "HEAD"]
    return shutil.which("git") and subprocess.run(command, cwd=get_project_root()).returncode == 0


def run_papermill(*arguments, cwd):
    command = [sys.executable, "-m", "papermill", "--no-progress-bar", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_smoke_tables_match_committed_reference(run_directory):
    """`check` is exact if the weights equal the reference run's, and otherwise uses tolerances."""
    assert kinrepro.check(run_directory) == len(list(run_directory.glob("tables/*")))


def test_smoke_tables_equal_baseline_of_this_processor(run_directory, pytestconfig):
    """An edit that changes the weights may pass `check`'s tolerances, but rounding is fixed on one CPU.

    On another processor than the reference's, the baseline is the first run of a clean checkout.
    """
    if torch.cuda.is_available():
        pytest.skip("Training on a GPU is not deterministic. Set CUDA_VISIBLE_DEVICES= to compare exactly")
    baseline_directory = get_committed_run("smoke")
    processor = read_provenance(run_directory)["processor"]
    reference_provenance = read_provenance(baseline_directory)
    if processor != reference_provenance["processor"]:
        baseline_directory = pytestconfig.cache.mkdir(f"smoke-{hash_json([processor, reference_provenance])}")
        if not (baseline_directory / PROVENANCE_FILE).exists():
            if not is_checkout_clean():
                pytest.skip("No baseline for this processor: run the tests once on a clean checkout")
            shutil.copytree(run_directory / "tables", baseline_directory / "tables", dirs_exist_ok=True)
            shutil.copy(run_directory / PROVENANCE_FILE, baseline_directory)
            pytest.skip("Stored this run as this processor's baseline, until `pytest --cache-clear`")
    assert compare_runs(run_directory, baseline_directory, exact=True) == len(
        list(run_directory.glob("tables/*"))
    )


def test_reproduce_writes_every_kinship_table_and_figure(run_directory):
    assert all(
        (run_directory / f"figures/kinship_figure{paper_number}.png").stat().st_size > 30_000
        for paper_number in range(1, 8)
    )
    assert (run_directory / "figures/kinship_animation.gif").read_bytes().startswith(b"GIF")
    tables = [
        pd.read_csv(run_directory / f"tables/kinship_table{paper_number}.csv") for paper_number in range(1, 7)
    ]
    assert [len(table) for table in tables] == [10, 12, 12, 12, 12, 38]
    for table in tables[1:5]:
        assert table[["accuracy", "low", "high", "published"]].notna().all(axis=None)
    assert pd.read_csv(run_directory / "tables/kinship_landmarks_vs_aus.csv")["accuracy"].notna().sum() == 36


def test_reproduce_writes_every_infant_figure_and_table_with_published_values(run_directory):
    assert all(
        (run_directory / f"figures/infant_figure{paper_number}.png").stat().st_size > 15_000
        for paper_number in range(1, 7)
    )
    for name in ("table1", "table2", "table3", "table4"):
        table = read_infant_table(run_directory, name)
        assert table.filter(like="published_").notna().any(axis=None)
        assert table["data"].str.startswith("Simulated").all()
    assert (
        read_infant_table(run_directory, "anova")["F"].notna().all()
        and read_infant_table(run_directory, "method_anova")["F"].notna().all()
    )
    assert (run_directory / "models/infant_detector.safetensors").exists()
    assert read_provenance(run_directory)["format_version"] == 1


@pytest.mark.parametrize("committed", [False, True])
def test_executed_notebooks_contain_no_papermill_metadata_or_local_paths(run_directory, committed):
    directory = get_project_root() if committed else run_directory
    assert {output.output_type for output in read_cell_outputs(directory)} == {"display_data"}
    for path in directory.glob("notebooks/*.ipynb"):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r'"papermill"|injected-parameters|"widgets"', text) and len(text) < 2 * 10**6
        assert str(run_directory) not in text and str(get_project_root()) not in text


def test_notebooks_share_parameters_cell_and_define_no_classes():
    notebooks = [nbformat.read(path, 4) for path in list_notebooks()]
    cells = [cell for notebook in notebooks for cell in notebook.cells if cell.cell_type == "code"]
    parameters = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
    assert len(parameters) == len(notebooks) and len(set(parameters)) == 1
    assert not any(re.search(r"^\s*class ", cell.source, re.MULTILINE) for cell in cells)


def test_kinship_controls_equal_smile_accuracies_only_without_control(run_directory):
    controls = pd.read_csv(run_directory / "tables/kinship_controls.csv")
    assert controls[["accuracy", "low", "high"]].notna().all(axis=None)
    accuracies_by_control = controls.pivot(
        index=["features", "train", "test"], columns="control", values="accuracy"
    )
    for table_number, features in enumerate(["static", "dynamics", "temporal", "all"], 2):
        smile_rows = pd.read_csv(run_directory / f"tables/kinship_table{table_number}.csv")[:6].set_index(
            ["train", "test"]
        )
        assert accuracies_by_control["none"][features].to_dict() == smile_rows["accuracy"].to_dict()
    real_accuracies = accuracies_by_control.xs(("real", "real"), level=["train", "test"])
    for control in ("unrelated-children", "blurred-parent", "equal-blur"):
        assert real_accuracies[control].equals(real_accuracies["none"]) and not accuracies_by_control[
            control
        ].equals(accuracies_by_control["none"])
    assert not real_accuracies["no-heritability"].equals(real_accuracies["none"])


def test_infant_controls_score_baselines_and_detectors_on_same_frames(run_directory):
    mean_rows = read_infant_table(run_directory, "controls").query("au == 'mean'").set_index("coder")
    assert list(mean_rows.index) == [
        "second coder",
        "paper-cnn",
        "hog-svm",
        "always absent",
        "always present",
        "chance",
    ]
    assert (
        mean_rows["n"][1:].nunique() == 1
        and mean_rows["kappa"]["paper-cnn"] == read_infant_table(run_directory, "table2")["kappa"].iloc[-1]
    )
    assert mean_rows["acc"]["always present"] == pytest.approx(mean_rows["base_rate"]["chance"])
    assert set(read_infant_table(run_directory, "conditions")["by"]) == {
        "yaw",
        "pitch",
        "skin tone",
        "asymmetry",
    }


def test_best_methods_are_scored_on_same_subjects_as_paper_methods(run_directory):
    errors = (
        read_infant_table(run_directory, "better_detector")
        .query("au == 'mean'")
        .set_index(["reference", "detector"])
    )
    coder_errors = errors.loc["the coder"]
    assert coder_errors["error"]["paper-cnn"] == pytest.approx(
        100 - 100 * read_infant_table(run_directory, "table2")["pa"].iloc[-1], abs=1e-3
    )
    assert coder_errors["ratio"]["best"] == pytest.approx(
        coder_errors["error"]["best"] / coder_errors["error"]["paper-cnn"], 1e-4
    )
    assert not errors.loc["the true AUs", "error"].equals(coder_errors["error"])
    learning_curve = read_infant_table(run_directory, "learning_curve").query("reference == 'the coder'")
    assert (
        learning_curve["people"].tolist() == [2, 4] and 0.5 * 0.4 < learning_curve["minutes"].iloc[0] <= 0.4
    )

    comparison = pd.read_csv(run_directory / "tables/kinship_better_synthesis.csv").query(
        "measure == 'error'"
    )
    synthesis_errors = comparison.set_index(["method", "expression"])["value"]
    reproduced_errors = pd.read_csv(run_directory / "tables/kinship_synthesis.csv").set_index("expression")[
        "error_synthesized"
    ]
    assert synthesis_errors["paper"].to_dict() == pytest.approx(reproduced_errors.to_dict(), 1e-4)
    assert pd.read_csv(run_directory / "tables/kinship_better_validation.csv")["method"].nunique() == 3
    paper_controls, best_controls = (
        pd.read_csv(run_directory / f"tables/kinship{name}_controls.csv") for name in ("", "_better")
    )
    no_synthesis_mask = (paper_controls["control"] == "blurred-parent") | (
        (paper_controls["train"] == "real") & (paper_controls["test"] == "real")
    )
    assert best_controls["accuracy"][no_synthesis_mask].equals(paper_controls["accuracy"][no_synthesis_mask])
    assert not best_controls["accuracy"].equals(paper_controls["accuracy"])


def test_claims_table_has_every_verdict_and_marks_planted_claims(run_directory):
    claims = pd.read_csv(run_directory / "tables/claims.csv")
    assert list(claims)[:7] == ["study", "claim", "where", "published", "observed", "verdict", "data"]
    assert claims["claim"].tolist() == [
        claim.claim
        for study in ("kinship", "infant")
        for claim in load_claims(PACKAGE_DIRECTORY / study / "claims.yaml")
    ]
    assert set(claims["verdict"]) == {"held", "did not hold", "inconclusive", "not testable here"}
    evaluated_claims = claims[claims["verdict"] != "not testable here"]
    assert (
        evaluated_claims["scope"].str.startswith("A check of the method").equals(evaluated_claims["planted"])
    )
    assert len(evaluated_claims) > 30 and evaluated_claims["planted"].any()


def test_report_starts_with_verdicts_and_is_complete_and_self_contained(run_directory):
    page = BeautifulSoup((run_directory / "report.html").read_bytes(), "html.parser")
    assert "simulated" in page.header.text and len(page.header.select(".verdict")) == 8
    assert len(page.select(".claim")) == len(pd.read_csv(run_directory / "tables/claims.csv"))
    assert len(page.select("img")) == len(list(run_directory.glob("figures/*")))
    assert sum("(paper)" in table.text for table in page.select("table")) >= 10
    assert len(page.select("table")) >= len(list(run_directory.glob("tables/*")))
    urls = [tag.get(name) for tag in page.find_all() for name in ("src", "href") if tag.has_attr(name)]
    assert all(url.startswith(("data:", "#")) for url in urls) and not page.script
    assert all(page.find(id=url[1:]) for url in urls if url.startswith("#"))
    assert read_provenance(run_directory)["sources"]["kinship"][:12] in page.text and str(
        run_directory
    ) not in str(page)


def test_check_accepts_equal_run_and_reports_changed_cell(run_directory, tmp_path):
    copy_directory = shutil.copytree(run_directory, tmp_path / "run_copy")
    assert kinrepro.check(copy_directory, run_directory) == len(list(run_directory.glob("tables/*")))
    table2 = read_infant_table(copy_directory, "table2")
    table2.loc[0, "acc"] -= 0.001
    table2.to_csv(copy_directory / "tables/infant_table2.csv", index=False)
    with pytest.raises(UserError, match=r"infant_table2\.csv: row 2 \(au 1\), acc is"):
        kinrepro.check(copy_directory, run_directory)
    with pytest.raises(UserError, match="not comparable"):
        kinrepro.check(run_directory, get_project_root())


def test_readme_lists_committed_verdicts():
    readme = (get_project_root() / "README.md").read_text("utf-8")
    for row in pd.read_csv(get_project_root() / "tables/claims.csv").query("headline").itertuples():
        assert f"{row.claim} | **{row.verdict}**" in readme


def test_notebook_runs_standalone_under_papermill(run_directory, tmp_path):
    notebook_path = get_project_root() / "notebooks/21_infant_coder_agreement.ipynb"
    result = run_papermill(notebook_path, "a.ipynb", "-p", "profile", "smoke", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    pd.testing.assert_frame_equal(
        read_infant_table(tmp_path / "runs/smoke", "table1"), read_infant_table(run_directory, "table1")
    )
    result = run_papermill(
        notebook_path, "a.ipynb", "-p", "profile", "smoke", "-p", "sead", "1", cwd=tmp_path
    )
    assert result.returncode and "Unknown notebook parameter 'sead'" in result.stderr


def test_output_directory_is_unique_and_never_the_committed_run():
    with pytest.raises(UserError, match="committed run"):
        kinrepro.reproduce(out=get_project_root())
    variants = [
        Parameters(),
        Parameters(data=__file__),
        Parameters(seed=1),
        Parameters(overrides="cnn.epochs=1"),
    ]
    assert len({parameters.resolve_output_directory() for parameters in variants}) == 4
    assert Parameters(overrides="infant.split=8, 1, 1 cnn.epochs = 2").override_list == [
        "infant.split=8, 1, 1",
        "cnn.epochs = 2",
    ]
