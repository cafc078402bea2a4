"""The six parameters of every notebook, and the settings, studies and output directory that they select."""

import ast
import dataclasses
import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from kinrepro.au.detector import resolve_model_path
from kinrepro.core.cache import hash_json
from kinrepro.core.errors import UserError
from kinrepro.core.files import get_project_root
from kinrepro.core.settings import Settings, load_settings
from kinrepro.pipeline.sources import Sources, parse_sources

NOTEBOOK_PREFIXES_BY_STUDY = {"kinship": ("1", "31"), "infant": ("2", "30")}
STUDIES_VARIABLE = "KINREPRO_STUDIES"  # the names of the studies that `reproduce` runs, for notebook 99


@dataclass(frozen=True)
class Parameters:
    profile: str = "laptop"
    data: str | Sequence[str] = ""  # sheets, NAME=DIRECTORY or aus=DIRECTORY; empty for simulated data
    model: str = ""  # a detector file or `starter`, which replaces training
    out: str = ""
    seed: int = 0
    overrides: str | Sequence[str] = ""  # KEY=VALUE strings, as a list or separated by spaces

    @property
    def override_list(self) -> list[str]:
        overrides = self.overrides or []
        if isinstance(overrides, Sequence) and not isinstance(overrides, str):
            return [str(override) for override in overrides]
        return re.split(r"[\s,;]+(?=[\w.-]+\s*=)", str(overrides).strip())

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.profile, self.seed, self.override_list)

    @cached_property
    def sources(self) -> Sources:
        return parse_sources(self.data)

    @property
    def model_name(self) -> str | None:
        """`model` as a string or None, since papermill parses a numeric file name as a number."""
        return str(self.model) if self.model else None

    def select_studies(self, names: Sequence[str]) -> list[str]:
        """Validate `names`. If it is empty, select the study that `data` is for, or both without `data`."""
        known_names = list(NOTEBOOK_PREFIXES_BY_STUDY)
        if unknown_names := set(names) - set(known_names):
            raise UserError(f"Unknown study '{unknown_names.pop()}': choose from {', '.join(known_names)}")
        if not names and self.sources:
            return ["kinship" if self.sources.has_families else "infant"]
        return list(names) or known_names

    def check_inputs(self, study_name: str) -> None:
        """Raise the errors that `data` and `model` would otherwise raise in the middle of the study."""
        import_study(study_name).check_inputs(self.settings, self.sources, self.model_name)

    def prepare_study(self, study_name: str) -> Any:
        self.check_inputs(study_name)
        return import_study(study_name).prepare_study(self.settings, self.sources, self.model_name)

    def resolve_output_directory(self) -> Path:
        """`out`, or else a directory under `runs/` whose name is unique to the other parameters."""
        if not self.out:
            model_path = self.model_name and resolve_model_path(self.model_name)
            paths = [*self.sources.sheets, *self.sources.directories.values(), self.sources.aus, model_path]
            inputs = [[str(Path(path).resolve()) for path in paths if path], self.override_list, self.seed]
            return Path("runs", f"{self.profile}-{hash_json(inputs)[:6]}" if any(inputs) else self.profile)
        directory = Path(str(self.out))
        if directory.resolve() == get_project_root() or (directory / "data_manifest.yaml").exists():
            raise UserError(
                f"{directory}: contains the committed run, which would be overwritten. Choose another --out"
            )
        return directory


def import_study(study_name: str) -> ModuleType:
    """Import a paper's `study` module on demand, so that a notebook loads only its own paper's code."""
    return importlib.import_module(f"kinrepro.{study_name}.study")


def reject_unknown_parameters(cell_sources: Sequence[str]) -> None:
    """Raise for an unknown name in papermill's injected cell. papermill itself only logs a warning."""
    names = [field.name for field in dataclasses.fields(Parameters)]
    for source in (source for source in cell_sources if source.startswith("# Parameters\n")):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id not in names:
                raise UserError(f"Unknown notebook parameter '{node.id}': choose from {', '.join(names)}")
