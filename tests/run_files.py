"""Readers of the tables and notebook outputs in a run directory."""

import nbformat
import pandas as pd


def read_infant_table(run_directory, name):
    return pd.read_csv(run_directory / f"tables/infant_{name}.csv")


def read_cell_outputs(run_directory):
    notebooks = [nbformat.read(path, 4) for path in sorted(run_directory.glob("notebooks/*.ipynb"))]
    return [output for notebook in notebooks for cell in notebook.cells for output in cell.get("outputs", [])]
