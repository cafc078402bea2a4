import os

import nbformat
import psutil
import pytest

from kinrepro import UserError
from kinrepro.runner import kernel
from kinrepro.runner.kernel import execute_notebooks


def write_notebook(path, source):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), path)
    return path


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import os; os._exit(9)", "lack of memory"),
        ("open('missing/a.csv')", "No such file.*missing"),
        (
            "from kinrepro import UserError\nclass SheetError(UserError): pass\nraise SheetError('row 3')",
            "^row 3$",
        ),
    ],
)
def test_execute_notebooks_raises_user_error_and_keeps_failed_notebook(tmp_path, source, message):
    with pytest.raises(UserError, match=message):
        execute_notebooks([write_notebook(tmp_path / "a.ipynb", source)], tmp_path / "run{1}", {})
    assert (tmp_path / "run{1}/a.ipynb").is_file()


def test_execute_notebooks_raises_user_error_if_kernel_dies_between_notebooks(tmp_path, monkeypatch):
    def execute_and_kill(source, output_path, parameters, manager):
        execute_notebook(source, output_path, parameters, manager)
        manager.provisioner.process.kill()
        manager.provisioner.process.wait()

    execute_notebook = kernel._execute_notebook
    monkeypatch.setattr(kernel, "_execute_notebook", execute_and_kill)
    with pytest.raises(UserError, match=r"b\.ipynb.*lack of memory"):
        execute_notebooks(
            [write_notebook(tmp_path / f"{name}.ipynb", "1") for name in "ab"], tmp_path / "run", {}
        )


def test_execute_notebooks_shares_process_but_not_namespace(tmp_path):
    source = "import os; print(os.getpid(), 'variable' in globals()); variable = 1"
    notebook_paths = [write_notebook(tmp_path / f"{name}.ipynb", source) for name in "ab"]
    first_output, second_output = (
        nbformat.read(path, 4).cells[0].outputs[0].text.split()
        for path in execute_notebooks(notebook_paths, tmp_path / "run", {})
    )
    assert first_output == second_output and second_output[1] == "False"
    assert int(first_output[0]) != os.getpid() and not psutil.pid_exists(int(first_output[0]))
