"""The wheel, installed outside the checkout and run with this environment's libraries."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from media import render_face, write_untagged_video

from kinrepro.core.files import PACKAGE_DIRECTORY, get_project_root
from kinrepro.runner.provenance import list_notebooks, list_source_files


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    directory, pip_command = tmp_path_factory.mktemp("wheel"), [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip_command, "wheel", "--no-deps", "--wheel-dir", directory, get_project_root()], check=True
    )
    install_arguments = [
        "install",
        "--no-deps",
        "--no-compile",
        "--target",
        directory / "site",
        *directory.glob("*.whl"),
    ]
    subprocess.run([*pip_command, *install_arguments], check=True)
    return directory / "site"


def test_wheel_contains_sources_licences_and_notebooks_without_outputs(site_directory):
    source_paths = [
        path.relative_to(PACKAGE_DIRECTORY.parent) for path in list_source_files(PACKAGE_DIRECTORY)
    ]
    assert len(source_paths) > 100 and all((site_directory / path).is_file() for path in source_paths)
    assert {path.name for path in site_directory.glob("*.dist-info/licenses/*")} == {"LICENSE", "NOTICE"}
    for path in list_notebooks():
        cells = json.loads((site_directory / "kinrepro/bundled/notebooks" / path.name).read_bytes())["cells"]
        assert len(cells) > 3 and not any(cell.get("outputs") for cell in cells)


def test_wheel_runs_code_notebook_and_check_without_checkout(site_directory, tmp_path):
    write_untagged_video(tmp_path / "a.mp4", [render_face(), render_face(aus={6: 1, 12: 1, 25: 1})])
    script = f"""
import pathlib, kinrepro
from kinrepro.runner.kernel import execute_notebooks
from kinrepro.runner.provenance import list_notebooks
from kinrepro.runner.checking import read_tolerances
assert list_notebooks()[0].is_relative_to({str(site_directory)!r})
kinrepro.code("a.mp4")
execute_notebooks([list_notebooks()[-2]], pathlib.Path("executed"), {{"out": "run"}})
assert kinrepro.check({str(get_project_root())!r}) > 30
assert kinrepro.check({str(get_project_root() / "reference/smoke")!r}) > 30
assert len(read_tolerances("smoke").measured) > 100
"""
    environment = os.environ | {"PYTHONPATH": str(site_directory)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert pd.read_csv(tmp_path / "coded/a.csv")["AU12_present"].tolist() == [0, 1]
    assert (tmp_path / "run/tables/audit.csv").read_bytes() == (
        get_project_root() / "tables/audit.csv"
    ).read_bytes()
