"""Each test edits a copy of the package, and runs a step from a user-defined module in a new process."""

import ast
import importlib
import inspect
import os
import shutil
import subprocess
import sys
import textwrap

import pytest
from numba.core.dispatcher import Dispatcher

from kinrepro.core.files import PACKAGE_DIRECTORY
from kinrepro.core.source_hashing import find_dependencies

STEPS_SOURCE = """
from kinrepro.core.cached_step import cached_step
from kinrepro.ml import schedule

@cached_step("counts")
def count_samples(directory, settings, component=None, *, jobs=None):
    print("computed count")
    (directory / "value").write_text(str(schedule.count_training_samples(settings, 10)))
"""
DOWNSTREAM_SOURCE = """
from kinrepro.core.cached_step import cached_step

@cached_step("copies")
def copy_value(directory, input_directory):
    print("computed copy")
    (directory / "value").write_text((input_directory / "value").read_text())
"""
PREAMBLE = """
from pathlib import Path
from kinrepro.core import cached_step, plugins, source_tracking
from kinrepro.core.settings import TrainingSettings
source_tracking.tracked_packages.update(["steps", "downstream"])
from downstream import copy_value
from steps import count_samples, schedule

def print_value(epochs=2, component=None, jobs=1):
    count_directory = count_samples(TrainingSettings(epochs=epochs), component, jobs=jobs)
    print((copy_value(count_directory) / "value").read_text())
"""
COLD_CACHE_OUTPUT = ["computed count", "computed copy", "20"]


class Project:
    def __init__(self, directory):
        self.directory = directory
        shutil.copytree(
            PACKAGE_DIRECTORY, directory / "kinrepro", ignore=shutil.ignore_patterns("__pycache__")
        )
        (directory / "steps.py").write_text(STEPS_SOURCE)
        (directory / "downstream.py").write_text(DOWNSTREAM_SOURCE)

    def run_script(self, script="print_value()"):
        environment = os.environ | {"KINREPRO_CACHE": str(self.directory / "cache"), "PYTHONPATH": ""}
        command = [sys.executable, "-c", PREAMBLE + textwrap.dedent(script)]
        result = subprocess.run(command, cwd=self.directory, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def edit_file(self, name, old_text, new_text):
        text = (self.directory / name).read_text("utf-8")
        assert old_text in text
        (self.directory / name).write_text(text.replace(old_text, new_text), "utf-8")


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    assert project.run_script() == COLD_CACHE_OUTPUT
    return project


def test_comments_docstrings_paths_and_jobs_recompute_nothing(project):
    for path in project.directory.rglob("*.py"):
        text = path.read_text("utf-8").replace('"""', '"""Changed. ', 1)
        path.write_text(f"# A comment.\n{text}", "utf-8")
    project.directory = project.directory.rename(project.directory.with_suffix(".moved"))
    assert project.run_script("print_value(jobs=2)") == ["20"]


def test_edit_with_same_output_keeps_downstream_step_cached(project):
    project.edit_file(
        "kinrepro/ml/schedule.py", "settings.epochs * example_count", "example_count * settings.epochs"
    )
    assert project.run_script() == ["computed count", "20"]


def test_edit_of_sample_count_or_setting_recomputes(project):
    project.edit_file(
        "kinrepro/ml/schedule.py", "settings.epochs * example_count", "settings.epochs + example_count"
    )
    output = project.run_script("print_value(); print_value(epochs=3)")
    assert output == [*COLD_CACHE_OUTPUT[:2], "12", *COLD_CACHE_OUTPUT[:2], "13"]


def test_library_version_is_in_the_key(project):
    assert (
        project.run_script("cached_step.get_library_versions()['numpy'] = '0'; print_value()")
        == COLD_CACHE_OUTPUT
    )


def test_renamed_directory_is_still_hashed(project):
    (project.directory / "kinrepro/ml").rename(project.directory / "kinrepro/learning")
    project.edit_file("steps.py", "kinrepro.ml", "kinrepro.learning")
    assert project.run_script() == ["computed count", "20"]
    project.edit_file("kinrepro/learning/schedule.py", "* example_count", "* example_count * 2")
    assert project.run_script()[-1] == "40"


def test_patched_function_is_neither_read_from_nor_written_to_the_cache(project):
    script = """
        original = schedule.count_training_samples
        schedule.count_training_samples = lambda settings, count: 7
        print_value()
        print_value(epochs=3)
        directories = count_samples.map([(TrainingSettings(),)] * 2, "", 2)
        print(*[(directory / "value").read_text() for directory in directories])
        schedule.count_training_samples = original
        print_value()
        print_value(epochs=3)
    """
    assert [line for line in project.run_script(script) if line[0].isdigit()] == ["7", "7", "7 7", "20", "30"]


def test_source_edited_after_import_is_not_cached(project):
    script = """
        path = Path(schedule.__file__)
        path.write_text(path.read_text().replace("* example_count", "* example_count * 2"))
        print_value(epochs=3)
    """
    assert project.run_script(script)[-1] == "30"
    assert project.run_script("print_value(epochs=3)")[-1] == "60"


def test_source_edited_during_a_step_is_not_stored(project):
    project.edit_file("steps.py", 'print("computed count")', 'open(schedule.__file__, "a").write("X = 1")')
    with pytest.raises(AssertionError, match="was edited while the step 'counts' ran"):
        project.run_script()
    assert len(list(project.directory.glob("cache/counts/*/value"))) == 1


def test_value_memoized_under_a_patch_is_discarded(project):
    project.edit_file("steps.py", "schedule.count_training_samples(settings, 10)", "get_count()")
    with (project.directory / "steps.py").open("a") as file:
        file.write("import functools\nCOUNT = 1\nget_count = functools.cache(lambda: COUNT)")
    script = "import steps; steps.COUNT = 7; print_value(); steps.COUNT = 1; print_value()"
    assert [line for line in project.run_script(script) if line.isdigit()] == ["7", "1"]


def test_plug_in_key_follows_its_imports_and_assets(project):
    (project.directory / "user_plugin.py").write_text(
        "import helper\nASSET = 'data/weights.v2.csv'\nclass Plugin: ..."
    )
    (project.directory / "helper.py").write_text("SCALE = 1")
    (project.directory / "data").mkdir()
    (project.directory / "data/weights.v2.csv").write_text("1")
    script = """
        component = plugins.Component("feature", "user_plugin:Plugin")
        component.load()
        print_value(component=component)
    """
    assert [project.run_script(script) for _ in range(2)] == [["computed count", "20"], ["20"]]
    for name in ("helper.py", "data/weights.v2.csv"):
        project.edit_file(name, "1", "20")
        assert project.run_script(script) == ["computed count", "20"]


def test_in_memory_component_is_never_cached(project):
    script = "for _ in range(2): print_value(component=plugins.Component('feature', object()))"
    assert project.run_script(script) == ["computed count", "20"] * 2
    assert not list(project.directory.glob("cache/temporary/*"))


@pytest.mark.parametrize(
    "module",
    [
        "pipeline.detection", "infant.detector_steps", "au.cnn_detector", "au.hog_svm", "au.multi_stream",
        "face.storage", "face.normalised_storage", "kinship.steps.fitting", "kinship.steps.description",
        "kinship.generator", "kinship.descriptors", "kinship.face_model_generator",
    ],
)  # fmt: skip
def test_training_key_excludes_the_tracker(module):
    tracker_modules = {f"kinrepro.face.{name}" for name in ("tracker", "detection", "networks")}
    assert tracker_modules <= set(find_dependencies("kinrepro.pipeline.tracking"))
    assert not tracker_modules & set(find_dependencies(f"kinrepro.{module}"))


def test_key_includes_assets():
    paths = [*find_dependencies("kinrepro.pipeline.tracking").values()]
    paths += find_dependencies("kinrepro.pipeline.simulation").values()
    assert {"reference.csv", "head.npz", "data_manifest.yaml"} <= {path.name for path in paths}


def list_names(node):
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def test_numba_function_reads_no_constant_from_another_module():
    """Numba's cache checks only the function's file. The SIMD kernels of `ml/` are one unit."""
    checked_count = 0
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        if "from numba" not in (source := path.read_text("utf-8")) or "ml.vectors" in source:
            continue
        imported_names = set()
        for node in ast.parse(source).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kinrepro"):
                imported_names |= {alias.asname or alias.name for alias in node.names}
            elif isinstance(node, ast.Assign) and list_names(node.value) & imported_names:
                imported_names |= list_names(node.targets[0])
        module = importlib.import_module(
            ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts)
        )
        for function in (value for value in vars(module).values() if isinstance(value, Dispatcher)):
            assert not imported_names & set(inspect.getclosurevars(function.py_func).globals), function
            checked_count += 1
    assert checked_count > 10
