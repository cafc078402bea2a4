"""`@cached_step`: a function whose output directory is stored under a key of its code and its arguments."""

import atexit
import dataclasses
import hashlib
import inspect
import sys
import uuid
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial, update_wrapper
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any, Concatenate

import numpy as np

from kinrepro.core.cache import (
    delete_entry,
    get_content_hash,
    get_entry_directory,
    get_or_compute_entry,
    hash_json,
    is_complete,
)
from kinrepro.core.errors import UserError, raise_if_errors
from kinrepro.core.files import hash_file
from kinrepro.core.parallel import map_tasks
from kinrepro.core.plugins import Component
from kinrepro.core.source_hashing import find_dependencies, hash_dependencies, is_library_module
from kinrepro.core.source_tracking import clear_memoized_values, is_edited, is_patched

TEMPORARY_STEP = "temporary"
LIBRARIES = (
    "ai-edge-litert", "av", "numba", "numpy", "opencv-python-headless", "pandas", "scikit-learn", "scipy",
    "torch",
)  # fmt: skip


class CachedStep[**P]:
    """Calling it returns the output directory, after computing it if it is absent or damaged.

    The key holds the library versions, the code that the function and its arguments' classes import, and
    every argument but the keyword-only ones, which must not change the output. A `Path` stands for its
    content. With an in-memory object or modified code, the output is computed anew and deleted at exit.
    """

    __qualname__: str

    def __init__(self, name: str, resumable: bool, function: Callable[Concatenate[Path, P], object]) -> None:
        self.name, self.resumable, self.function = name, resumable, function
        self.signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        update_wrapper(self, function)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Path:
        encoder = _KeyEncoder()
        return self._compute(
            self._get_directory(encoder, args, kwargs), args, kwargs, encoder.source_checksums
        )

    def map(
        self, calls: Iterable[Sequence[Any]], label: str, jobs: int | None = None, *, keep_going: bool = False
    ) -> list[Path]:
        """The directory for each tuple of arguments. Missing entries are computed in `jobs` workers.

        With `keep_going`, a `UserError` does not stop the other calls, and all are raised at the end.
        """
        encoder = _KeyEncoder()
        tasks = [(self._get_directory(encoder, args, {}), args) for args in calls]
        pending_tasks = [task for task in dict(tasks).items() if not is_complete(task[0])]
        run_task = partial(_run_task, self, encoder.source_checksums, keep_going)
        if any(directory.parent.name == TEMPORARY_STEP for directory, _ in pending_tasks):
            # A worker might import other code than this process holds.
            errors = [*map(run_task, pending_tasks)]
        else:
            errors = map_tasks(run_task, pending_tasks, label, jobs)
        raise_if_errors(f"{label} stopped", [error for error in errors if error])
        return [directory for directory, _ in tasks]

    def _get_directory(self, encoder: _KeyEncoder, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Path:
        bound_arguments = self.signature.bind(None, *args, **kwargs)
        bound_arguments.apply_defaults()
        try:
            function_key = encoder.hash_module(self.function.__module__), self.function.__qualname__
            key = hash_json([get_library_versions(), function_key, encoder.encode(bound_arguments.args)])
        except _NotCacheableError as error:
            _warn_not_cached(self.name, str(error))
            directory = get_entry_directory(TEMPORARY_STEP, uuid.uuid4().hex)
            atexit.register(delete_entry, directory)
            return directory
        return get_entry_directory(self.name, key)

    def _compute(
        self,
        directory: Path,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        source_checksums: Mapping[Path, str],
    ) -> Path:
        def build_entry(output_directory: Path) -> None:
            if directory.parent.name == TEMPORARY_STEP:
                clear_memoized_values()
                try:
                    self.function(output_directory, *args, **kwargs)
                finally:
                    clear_memoized_values()
                return
            self.function(output_directory, *args, **kwargs)
            for path, checksum in source_checksums.items():  # a lazy import may have read the edited file
                if path.exists() and hash_file(path) != checksum:
                    raise UserError(f"{path} was edited while the step '{self.name}' ran. Run it again")

        return get_or_compute_entry(directory, build_entry, self.resumable)


def cached_step[**P](
    name: str, resumable: bool = False
) -> Callable[[Callable[Concatenate[Path, P], object]], CachedStep[P]]:
    """Cache a function that writes into its first argument. A `resumable` one continues a partial output."""
    return partial(CachedStep, name, resumable)


@cache
def get_library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def _run_task(
    step: CachedStep[...],
    source_checksums: Mapping[Path, str],
    keep_going: bool,
    task: tuple[Path, Sequence[Any]],
) -> str:
    from threadpoolctl import threadpool_limits

    try:
        with threadpool_limits(1):  # BLAS rounding depends on its thread count, which would follow `jobs`
            step._compute(*task, {}, source_checksums)
    except UserError as error:
        if not keep_going:
            raise
        return str(error)
    return ""


@cache
def _warn_not_cached(step_name: str, reason: str) -> None:
    print(f"Not caching {step_name}, because {reason}", file=sys.stderr)


class _NotCacheableError(Exception):
    """An argument or module cannot be encoded in a cache key."""


class _KeyEncoder:
    """Encodes arguments as JSON data. The calls of one `map` share most, so each object is hashed once."""

    def __init__(self) -> None:
        self.object_hashes: dict[int, tuple[object, str]] = {}  # holding the object keeps its id unique
        self.module_hashes: dict[str, str] = {}
        self.source_checksums: dict[Path, str] = {}  # of the files hashed in `module_hashes`

    def encode(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) not in self.object_hashes:
            self.object_hashes[id(value)] = (
                value,
                hash_json([type(value).__name__, self._encode_object(value)]),
            )
        return [self.object_hashes[id(value)][1]]

    def hash_module(self, module_name: str) -> str:
        if module_name not in self.module_hashes:
            try:
                self.module_hashes[module_name] = self._hash_source(module_name)
            except ImportError, ValueError:
                raise _NotCacheableError(f"module {module_name} has no source file") from None
        return self.module_hashes[module_name]

    def _encode_object(self, value: Any) -> Any:
        match value:
            case list() | tuple():
                return [*map(self.encode, value)]
            case dict():
                return [*map(self.encode, value.items())]
            case set() | frozenset():
                return sorted(map(self.encode, value), key=repr)
            case range() | slice():
                return repr(value)
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
            case Path():
                if value.is_dir() and not is_complete(value):
                    raise _NotCacheableError(f"directory {value} is not a complete cache entry")
                return get_content_hash(value)
            case Component(source=str()):
                if not value.is_built_in:
                    value.load()  # in a worker, this makes its module findable
                return value.import_path, self.hash_module(value.module_name), self.encode(value.settings)
            case Component():
                raise _NotCacheableError(f"{value.kind} {value.name} is an in-memory object")
            case partial():
                return self.encode([value.func, value.args, value.keywords])
            case MethodType():
                return self.encode(value.__self__), value.__name__
            case FunctionType() if value.__globals__.get(name := value.__name__) is value:
                return self.hash_module(value.__module__), name
            case _ if type(value).__module__ == "kinrepro.core.settings":
                return self.encode(vars(value))
        if dataclasses.is_dataclass(value_type := type(value)):
            field_values = [
                getattr(value, field.name) for field in dataclasses.fields(value_type) if field.compare
            ]
            return self.hash_module(value_type.__module__), self.encode(field_values)
        raise _NotCacheableError(f"an argument is an in-memory {type(value).__name__}")

    def _hash_source(self, module_name: str) -> str:
        if is_library_module(module_name):
            return _get_library_version(module_name.partition(".")[0])
        for dependency, path in find_dependencies(module_name).items():
            if is_edited(path):
                raise _NotCacheableError(f"{path.name} was edited after it was loaded. Restart Python")
            if is_patched(dependency):
                raise _NotCacheableError(f"module {dependency} may differ from its source file")
            self.source_checksums[path] = self.source_checksums.get(path) or hash_file(path)
        return hash_dependencies(module_name)


@cache
def _get_library_version(package: str) -> str:
    return hash_json([package, *map(version, packages_distributions().get(package, []))])
