"""Put the notebooks (without outputs), the manifest and `check`'s data into the wheel."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.temporary_directory = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        root, included_paths = Path(self.root), build_data["force_include"]
        clean_notebook = runpy.run_path(str(root / "kinrepro/runner/cleaning.py"))["clean_notebook"]
        for source in root.glob("notebooks/*.ipynb"):
            cleaned_path = Path(self.temporary_directory.name) / source.name
            nbformat.write(
                clean_notebook(nbformat.read(source, as_version=4), keep_outputs=False), cleaned_path
            )
            included_paths[str(cleaned_path)] = f"kinrepro/bundled/notebooks/{source.name}"
        for name in ("data_manifest.yaml", "provenance.json", "tables", "reference"):
            included_paths[str(root / name)] = f"kinrepro/bundled/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.temporary_directory.cleanup()
