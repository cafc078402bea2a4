"""Hashes of a module's dependencies: syntax trees, the modules that it imports, and their assets."""

import ast
import hashlib
import importlib.util
import json
import re
import site
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from kinrepro.core.cache import get_entry_directory, get_or_compute_entry, hash_json
from kinrepro.core.files import PACKAGE_DIRECTORY, get_project_root
from kinrepro.core.source_tracking import UNKEYED_MODULES, read_source, tracked_packages

MANIFEST_NAME = "data_manifest.yaml"  # holds the checksums of the pretrained weights
ASSET_NAME = re.compile(r"[\w./-]{1,200}\.(?!py$)[A-Za-z]\w+")
LIBRARY_DIRECTORIES = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]


def hash_source_file(path: Path) -> str:
    """Hash a Python file's syntax tree without comments and docstrings, or any other file's bytes."""
    content = path.read_bytes()
    return (
        str(_analyze_source(content)["hash"]) if path.suffix == ".py" else hashlib.sha256(content).hexdigest()
    )


def is_library_module(name: str) -> bool:
    """Whether module `name` belongs to an installed library, and so is keyed by its version."""
    import_root = _find_import_root(name)
    return not name.startswith("kinrepro.") and any(map(import_root.is_relative_to, LIBRARY_DIRECTORIES))


@cache
def find_dependencies(name: str) -> dict[str, Path]:
    """The files of module `name`, of the modules that it imports directly or not, and of their assets.

    Imports are followed into kinrepro and into the module's own import root. An asset is a file that a
    string literal names, relative to the module or, for a plug-in, to its import root.
    """
    import_root, files, pending_modules = _find_import_root(name), dict[str, Path](), [name]
    if not _find_module_file(name, import_root):
        raise ModuleNotFoundError(f"No source file for module {name!r}")
    while pending_modules:
        module = pending_modules.pop()
        if (
            module in files
            or module in UNKEYED_MODULES
            or not (path := _find_module_file(module, import_root))
        ):
            continue
        files[module] = path
        tracked_packages.add(module.partition(".")[0])
        analysis = _analyze_source(read_source(path))
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        pending_modules += [
            importlib.util.resolve_name(imported_name, package) for imported_name in analysis["imports"]
        ]
        for asset in analysis["assets"]:
            directories = [get_project_root()] if asset == MANIFEST_NAME else [path.parent]
            directories += [] if module.startswith("kinrepro.") else [import_root]
            paths = (directory / asset for directory in directories)
            files |= {f"{module}/{asset}": asset_path for asset_path in paths if asset_path.is_file()}
    return files


@cache
def hash_dependencies(name: str) -> str:
    return hash_json({key: hash_source_file(path) for key, path in find_dependencies(name).items()})


def _find_import_root(name: str) -> Path:
    """The directory on `sys.path` that holds the module's top-level package."""
    if name.startswith("kinrepro."):
        return PACKAGE_DIRECTORY.parent
    spec = importlib.util.find_spec(name.partition(".")[0])
    if not spec:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent


@cache
def _find_module_file(name: str, import_root: Path) -> Path | None:
    """The source file of module `name`, or None. kinrepro's `__init__.py` files are ignored."""
    if name.partition(".")[0] == "kinrepro":
        candidates = [PACKAGE_DIRECTORY.parent / f"{name.replace('.', '/')}.py"]
    else:
        candidates = [import_root / f"{name.replace('.', '/')}{suffix}" for suffix in (".py", "/__init__.py")]
    return next(filter(Path.is_file, candidates), None)


@cache
def _analyze_source(source: bytes) -> dict[str, Any]:
    """The `hash`, `imports` and `assets` of `source`, cached because parsing slows a short command."""

    def write_analysis(directory: Path) -> None:
        tree, imports, assets = ast.parse(source), list[str](), list[str]()
        for node in ast.walk(tree):
            is_definition = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            if is_definition and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
                del node.body[0]  # type: ignore[attr-defined]
            elif isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
                node.body.clear()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imports += _iter_imported_names(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                assets += [node.value] if ASSET_NAME.fullmatch(node.value) else []
        analysis = {"hash": hash_json(ast.dump(tree)), "imports": imports, "assets": assets}
        (directory / "analysis.json").write_text(json.dumps(analysis))

    key = hash_json(
        [hashlib.sha256(content).hexdigest() for content in (source, read_source(Path(__file__)))]
    )
    directory = get_or_compute_entry(get_entry_directory("sources", key), write_analysis)
    return dict(json.loads((directory / "analysis.json").read_bytes()))


def _iter_imported_names(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    """The candidate module names in `node`: for `from a import b`, both `a` and `a.b`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    else:
        package = "." * node.level + (node.module or "")
        yield package
        yield from (f"{package}{'.' if node.module else ''}{alias.name}" for alias in node.names)
