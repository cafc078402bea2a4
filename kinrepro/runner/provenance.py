"""`provenance.json`: the data, settings, code, libraries and processor of a run."""

import json
import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kinrepro.au.detector import resolve_model_path
from kinrepro.core.cache import get_content_hash, hash_json
from kinrepro.core.errors import UserError
from kinrepro.core.files import PACKAGE_DIRECTORY, get_project_root, write_atomically
from kinrepro.core.source_hashing import hash_source_file
from kinrepro.runner.parameters import Parameters, import_study

PROVENANCE_FILE, REPORT_FILE = "provenance.json", "report.html"
FORMAT_VERSION = 1
REQUIRED_KEYS = "studies", "own_data", "given_model", "settings", "sources"
LIBRARIES = (
    "kinrepro",
    "ai-edge-litert",
    "av",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "scikit-learn",
    "scipy",
    "seaborn",
    "statsmodels",
    "torch",
)


def list_notebooks() -> list[Path]:
    return sorted(get_project_root().glob("notebooks/*.ipynb"))


def list_source_files(directory: Path) -> list[Path]:
    """The modules and assets under `directory`, recursively, without bytecode and hidden files."""
    return sorted(
        path
        for path in directory.rglob("*")
        if path.is_file()
        and not any(name.startswith((".", "__pycache__")) for name in path.relative_to(directory).parts)
    )


def hash_sources() -> dict[str, str]:
    """A hash of each subpackage, ignoring comments and docstrings, and of each notebook's cell sources."""
    hashes = {}
    for subpackage in sorted(path.parent for path in PACKAGE_DIRECTORY.glob("*/__init__.py")):
        paths = list_source_files(subpackage)
        hashes[subpackage.name] = hash_json(
            {path.relative_to(subpackage).as_posix(): hash_source_file(path) for path in paths}
        )
    for path in list_notebooks():
        cells = json.loads(path.read_bytes())["cells"]
        hashes[path.name] = hash_json(["".join(cell["source"]) for cell in cells])
    return hashes


def collect_provenance(
    run_directory: Path, parameters: Parameters, study_names: Sequence[str], jobs: int | None
) -> dict[str, Any]:
    studies = {}
    for name in study_names:
        data_name, simulated = import_study(name).describe_data(parameters.settings, parameters.sources, jobs)
        model_hashes = [get_content_hash(path) for path in sorted(run_directory.glob(f"models/{name}_*"))]
        studies[name] = {"data": data_name, "simulated": simulated, "models_digest": hash_json(model_hashes)}
    return {
        "format_version": FORMAT_VERSION,
        "studies": studies,
        "own_data": bool(parameters.data),
        "sheets_sha256": [get_content_hash(sheet) for sheet in parameters.sources.sheets],
        "given_model": get_content_hash(resolve_model_path(parameters.model)) if parameters.model else None,
        "settings": parameters.settings.model_dump(mode="json"),
        "sources": hash_sources(),
        "platform": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "processor": _describe_processor(),
        "libraries": {name: version(name) for name in LIBRARIES},
    }


def _describe_processor() -> str:
    """Describe the microarchitecture, core count, instruction sets and libc, which select math kernels."""
    from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

    feature_hash = hash_json([get_host_cpu_features().flatten(), platform.libc_ver()])[:8]
    return f"{get_host_cpu_name()}, {os.process_cpu_count()} cores, features {feature_hash}"


def write_provenance(run_directory: Path, provenance: dict[str, Any]) -> None:
    with write_atomically(run_directory / PROVENANCE_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(provenance, indent=2) + "\n")


def read_provenance(run_directory: Path) -> dict[str, Any]:
    path = run_directory / PROVENANCE_FILE
    if not path.is_file():
        raise UserError(f"{run_directory}: not a finished run, since it has no {PROVENANCE_FILE}")
    try:
        provenance = json.loads(path.read_bytes())
        if (format_version := provenance["format_version"]) > FORMAT_VERSION:
            raise UserError(
                f"{run_directory}: written by a newer kinrepro (format_version={format_version}). "
                "Upgrade to open it"
            )
        return {key: provenance[key] for key in REQUIRED_KEYS} | provenance
    except KeyError, TypeError, ValueError:
        raise UserError(
            f"{path}: damaged: expected a JSON object with the keys {', '.join(REQUIRED_KEYS)}"
        ) from None
