"""Cache entries: private directories that appear complete or not at all, with checksums of their files."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from kinrepro.core.files import TEMPORARY_PREFIX, hash_file, set_environment_variable

if TYPE_CHECKING:
    import pandas as pd

PARTIAL_SUFFIX, LOCK_SUFFIX, MANIFEST = ".draft", ".lock", ".checksums.json"
MIN_MEMOIZED_BYTES = 2**20  # a smaller file is quicker to hash than to look up


def get_cache_directory() -> Path:
    directory = Path(os.environ.get("KINREPRO_CACHE") or user_cache_path("kinrepro", appauthor=False))
    return directory.expanduser().absolute()


def get_entry_directory(step_name: str, key: str) -> Path:
    return get_cache_directory() / step_name / key


def get_or_compute_entry(directory: Path, build: Callable[[Path], object], resumable: bool = False) -> Path:
    """Return `directory`, after calling `build` on an empty directory if the entry is absent or damaged.

    If `resumable`, `build` receives the partial output of an interrupted call.
    """
    if not is_complete(directory):
        with _lock_entry(directory):
            if not is_complete(directory):
                _build_entry(directory, build, resumable)
    return directory


def is_complete(directory: Path) -> bool:
    """Whether each file matches the manifest. A file is rehashed only if its size or mtime changed."""
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
        return all(
            _get_file_state(directory / name) == state or hash_file(directory / name) == checksum
            for name, (checksum, state) in manifest.items()
        )
    except OSError, ValueError:
        return False


def delete_entry(directory: Path) -> bool:
    """Return False, and delete nothing, if another process is computing the entry."""
    try:
        with _lock_entry(directory, timeout=0):
            for path in filter(Path.is_dir, (directory, directory.with_suffix(PARTIAL_SUFFIX))):
                # Renamed first, so that a half-deleted directory is never resumed.
                shutil.rmtree(path.rename(path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4()}")))
    except Timeout:
        return False
    directory.with_suffix(LOCK_SUFFIX).unlink(missing_ok=True)
    return True


def cache_usage() -> dict[str, int]:
    """The size in bytes of each step's cache entries, in descending order."""
    sizes = Counter[str]()
    for entry in _list_entries():
        paths = (path for root in (entry, entry.with_suffix(PARTIAL_SUFFIX)) for path in root.rglob("*"))
        with suppress(FileNotFoundError):  # another process may be writing
            sizes[entry.parent.name] += sum(path.stat().st_size for path in paths if path.is_file())
    return dict(sizes.most_common())


def clear_cache() -> int:
    """Delete every unlocked entry, and return the number of entries locked by running commands."""
    entries = _list_entries()
    locked_count = sum(not delete_entry(entry) for entry in entries)
    for step_directory in {entry.parent for entry in entries}:
        for path in step_directory.glob(f"{TEMPORARY_PREFIX}*"):
            shutil.rmtree(path, ignore_errors=True)
    return locked_count


@contextmanager
def use_temporary_cache(parent_directory: Path) -> Iterator[None]:
    """Entries that this process computes in the block are deleted after it."""
    with (
        tempfile.TemporaryDirectory(dir=parent_directory) as directory,
        set_environment_variable("KINREPRO_CACHE", directory),
    ):
        yield


@contextmanager
def create_temporary_directory() -> Iterator[Path]:
    """Yield a private temporary directory. If the process is killed, `clear_cache` deletes it later."""
    entry = get_entry_directory("temporary", uuid.uuid4().hex)
    try:
        with _lock_entry(entry):
            entry.with_suffix(PARTIAL_SUFFIX).mkdir()
            yield entry.with_suffix(PARTIAL_SUFFIX)
    finally:
        delete_entry(entry)


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def get_content_hash(path: Path) -> str:
    """A file's SHA-256, memoized until the file changes, or the checksum of an entry's files."""
    if path.is_dir():
        manifest = json.loads((path / MANIFEST).read_bytes())
        return hash_json({name: checksum for name, (checksum, _) in manifest.items()})
    status = path.stat()
    if status.st_size < MIN_MEMOIZED_BYTES:
        return hash_file(path)
    # ctime detects a replacement that keeps the size and restores the mtime.
    key = hash_json([str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    directory = get_or_compute_entry(
        get_entry_directory("hashes", key), lambda output: (output / "sha256").write_text(hash_file(path))
    )
    return (directory / "sha256").read_text()


def save_arrays(directory: Path, arrays: dict[str, Any], name: str = "arrays") -> None:
    np.savez(directory / f"{name}.npz", **arrays)


def load_arrays(directory: Path, name: str = "arrays") -> dict[str, Any]:
    with np.load(directory / f"{name}.npz") as file:
        return dict(file)


def save_table(directory: Path, table: pd.DataFrame, name: str) -> None:
    """JSON keeps the column types, so an id such as 001 stays a string."""
    table.to_json(directory / f"{name}.json", orient="table", index=False, double_precision=15)


def load_table(directory: Path, name: str) -> pd.DataFrame:
    import pandas as pd  # `track` uses the cache, and starts twice as fast without pandas

    return pd.read_json(directory / f"{name}.json", orient="table")


def _build_entry(directory: Path, build: Callable[[Path], object], resumable: bool) -> None:
    partial_directory = directory.with_suffix(PARTIAL_SUFFIX)
    for path in (directory,) if resumable else (directory, partial_directory):
        shutil.rmtree(path, ignore_errors=True)
    partial_directory.mkdir(exist_ok=True)
    try:
        build(partial_directory)
    except BaseException as error:
        if not (resumable and isinstance(error, OSError | KeyboardInterrupt)):
            shutil.rmtree(partial_directory, ignore_errors=True)
        raise
    manifest = {
        path.relative_to(partial_directory).as_posix(): (hash_file(path), _get_file_state(path))
        for path in sorted(partial_directory.rglob("*"))
        if path.is_file() and path.name != MANIFEST
    }
    (partial_directory / MANIFEST).write_text(json.dumps(manifest))
    partial_directory.rename(directory)


def _get_file_state(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _lock_entry(directory: Path, timeout: float = -1) -> FileLock:
    """The file lock of `directory`. Its parents get mode 0o700, because entries contain face images."""
    directory.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.parent.mkdir(mode=0o700, exist_ok=True)
    return FileLock(directory.with_suffix(LOCK_SUFFIX), timeout, preserve_lock_file=True)


def _list_entries() -> list[Path]:
    """The paths named by a 32-digit key that have a lock or a manifest. Unrelated files are ignored."""
    entries = {path.with_suffix("") for path in get_cache_directory().glob(f"*/*{LOCK_SUFFIX}")}
    entries |= {path.parent for path in get_cache_directory().glob(f"*/*/{MANIFEST}")}
    return sorted(entry for entry in entries if re.fullmatch("[0-9a-f]{32}", entry.name))
