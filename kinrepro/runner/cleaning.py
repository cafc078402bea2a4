"""Removing run-specific content from a notebook. The wheel's build hook loads this file by itself."""

from typing import Any

KERNEL_SPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}


def clean_notebook(notebook: Any, *, keep_outputs: bool) -> Any:
    """Remove papermill's cell and metadata, and stderr, which has progress bars and local paths."""
    notebook.metadata = {"kernelspec": KERNEL_SPEC, "language_info": {"name": "python"}}
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in _get_tags(cell)]
    execution_count = 0
    for index, cell in enumerate(notebook.cells):
        tags = _get_tags(cell)
        cell.id, cell.metadata = f"cell-{index}", {"tags": tags} if tags else {}
        if cell.cell_type == "code":
            execution_count += 1
            cell.execution_count = execution_count if keep_outputs else None
            cell.outputs = [
                output for output in cell.outputs if keep_outputs and output.get("name") != "stderr"
            ]
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = execution_count
    return notebook


def _get_tags(cell: Any) -> list[str]:
    return list(cell.metadata.get("tags", []))
