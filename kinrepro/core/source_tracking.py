"""Detection of code that differs from its source file: patched in memory, or edited after its import."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType

# These schedule work, make keys, or hold values that are keyed separately. Their code changes no result.
UNKEYED_MODULES = {
    f"kinrepro.core.{name}"
    for name in (
        "cached_step", "cluster", "errors", "parallel", "plugins", "progress", "settings",
        "source_hashing", "source_tracking",
    )
}  # fmt: skip
_MEMOIZED_FUNCTION = type(cache(id))
tracked_packages = {"kinrepro"}
_sources: dict[Path, bytes] = {}
_bindings: dict[str, dict[tuple[object, ...], object]] = {}


def read_source(path: Path) -> bytes:
    """The content that `path` had when this process first imported or hashed it."""
    if path not in _sources:
        _sources[path] = path.read_bytes()
    return _sources[path]


def is_edited(path: Path) -> bool:
    return not path.is_file() or path.read_bytes() != read_source(path)


def is_patched(module_name: str) -> bool:
    """Whether a name in the module was rebound after its import, or the import was not tracked."""
    if module_name not in _bindings:
        return module_name in sys.modules
    return bool(_list_patches(module_name))


def has_modified_code() -> bool:
    """Whether a new worker process could run other code than this process does."""
    return any(map(is_edited, list(_sources))) or any(map(is_patched, list(_bindings)))


def clear_memoized_values() -> None:
    """If code is modified, clear each tracked `functools.cache`, which would keep its stale results."""
    if has_modified_code():
        for bindings in _bindings.values():
            for value in bindings.values():
                if isinstance(value, _MEMOIZED_FUNCTION):
                    value.cache_clear()


def _list_patches(module_name: str) -> list[object]:
    original_bindings = _bindings[module_name]
    current_bindings = (
        dict(_iter_bindings(sys.modules[module_name])) if module_name in sys.modules else original_bindings
    )
    return [
        current_bindings.get(key)
        for key in original_bindings | current_bindings
        if current_bindings.get(key) is not original_bindings.get(key)
    ]


def _iter_bindings(module: ModuleType) -> Iterator[tuple[tuple[object, ...], object]]:
    """The module's globals, the methods and constants of its classes, and the items of its constants."""
    for name, value in vars(module).items():
        if name.startswith("__") or isinstance(value, ModuleType):
            continue
        yield (name,), value
        if isinstance(value, type) and value.__module__ == module.__name__:
            members = vars(value).items()
            yield from (
                ((name, key), item) for key, item in members if callable(item) or not key.startswith("__")
            )
        elif isinstance(value, FunctionType):
            yield from (((name, key), getattr(value, key)) for key in ("__code__", "__defaults__"))
        elif name.isupper() and isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from (((name, key), item) for key, item in items)


class _TrackingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        read_source(Path(self.path))
        super().exec_module(module)
        bindings = dict(_iter_bindings(module))
        # A patch that the module has just imported stays in it after the original is restored.
        imported_modules = (name for name in list(_bindings) if name.encode() in read_source(Path(self.path)))
        patch_ids = {id(patch) for name in imported_modules for patch in _list_patches(name)}
        # A reload keeps the first record, since other modules still hold the old objects.
        _bindings.setdefault(
            self.name, {key: value for key, value in bindings.items() if id(value) not in patch_ids}
        )


class _TrackingFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in tracked_packages or name in UNKEYED_MODULES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _TrackingLoader(name, spec.loader.path)
        return spec


def install_import_hook() -> None:
    """From now on, record the source and the bindings of each module in `tracked_packages`."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _TrackingFinder())
