"""Tests of the infant notebooks on a user-supplied sheet."""

import csv
import json

import pandas as pd
from bs4 import BeautifulSoup
from media import render_face, write_text_file, write_untagged_video
from run_files import read_cell_outputs, read_infant_table

import kinrepro


def test_reproduce_accepts_other_aus_and_tasks_and_escapes_user_text(tmp_path):
    tasks = ["<script>alert(1)</script>", "=1+1", "$still_face^$"]
    rows = ["video,subject,task,AU26,AU99,Skin Tone"]
    subjects = [*tasks[:2], "=2", "=3", "=4"]
    for subject_index in range(5):
        for task_index, task in enumerate(tasks):
            jaw_drop = (subject_index + task_index) % 2
            file_name = f"{subject_index}{task_index}.mp4"
            write_untagged_video(
                tmp_path / file_name, [render_face(subject_index, {26: jaw_drop}, yaw=5 * task_index)]
            )
            rows.append(f"{file_name},{subjects[subject_index]},{task},{jaw_drop},0,{tasks[0]}")
    sheet_path = write_text_file(tmp_path / "sheet.csv", "\n".join(rows))
    run_directory = kinrepro.reproduce(
        profile="smoke",
        data=sheet_path,
        out=tmp_path / "run",
        overrides=["infant.detector=hog-svm", "cnn.epochs=2", "best.epochs=2"],
    )
    assert "two coders" in read_infant_table(run_directory, "table1")["note"][0]
    assert (
        read_infant_table(run_directory, "table2")["au"].tolist() == ["26", "mean"]
        and len(read_infant_table(run_directory, "table4")) == 6
    )
    assert {tasks[0], "'=1+1"} < set(read_infant_table(run_directory, "expressiveness")["subject"])
    cells = [
        cell
        for path in run_directory.glob("tables/*")
        for row in csv.reader(path.read_text("utf-8").splitlines())
        for cell in row
    ]
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
    report = BeautifulSoup((run_directory / "report.html").read_bytes(), "html.parser")
    assert not report.script and report.find("td", string=tasks[0]) and "kinship_" not in str(report.nav)
    assert set(pd.read_csv(run_directory / "tables/claims.csv")["study"]) == {"infant"}
    output_html = "".join(output.data.get("text/html", "") for output in read_cell_outputs(run_directory))
    assert "&lt;script&gt;" in output_html and "<script>" not in output_html and "AU99" in output_html
    assert (
        "real faces"
        in json.loads((run_directory / "provenance.json").read_text())["studies"]["infant"]["data"]
    )


def test_reproduce_with_starter_skips_training_and_reports_caveat(cohort_sheet, tmp_path):
    run_directory = kinrepro.reproduce(profile="smoke", data=cohort_sheet, model="starter", out=tmp_path)
    assert read_infant_table(run_directory, "table2").set_index("au")["pa"]["12"] > 0.7
    assert "a model was given" in read_infant_table(run_directory, "better_detector")["note"][0]
    assert "No AU has been measured on real infants" in (run_directory / "report.html").read_text("utf-8")


def test_reproduce_without_codings_reports_tables_as_not_computable(tmp_path):
    write_untagged_video(tmp_path / "a.mp4", [render_face()] * 2)
    run_directory = kinrepro.reproduce(
        data=write_text_file(tmp_path / "s.csv", "video,subject\na.mp4,1\n"), out=tmp_path / "run"
    )
    for name in ("table1", "table2", "table3", "table4", "anova", "tracking"):
        assert "cannot be computed, because" in read_infant_table(run_directory, name)["note"][0]
    assert len(list(run_directory.glob("figures/infant_figure?.png"))) == 6
    assert set(pd.read_csv(run_directory / "tables/claims.csv")["verdict"]) == {"not testable here"}
