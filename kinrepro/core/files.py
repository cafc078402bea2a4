"""Atomic writes, checks on paths, environment variables, and the files that ship with the package."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinrepro.core.errors import UserError

StrPath = str | Path
TEMPORARY_PREFIX = ".partial-"
PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    # One name per target, so that the next write removes the files of an interrupted write.
    temporary_directory = path.with_name(
        TEMPORARY_PREFIX + hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
    )
    shutil.rmtree(temporary_directory, ignore_errors=True)
    # On Windows the file would inherit a private directory's permissions, which exclude other users.
    temporary_directory.mkdir(mode=0o777 if os.name == "nt" else 0o700, parents=True)
    try:
        yield temporary_directory / path.name
        (temporary_directory / path.name).replace(path)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


@contextmanager
def set_environment_variable(name: str, value: str) -> Iterator[None]:
    """Set an environment variable for the block, so that kernels and workers inherit it."""
    previous_value, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if previous_value is None else {name: previous_value})


def to_string_list(data: StrPath | Iterable[StrPath] | None) -> list[str]:
    """The non-empty paths in `data`, which is one path, several or None."""
    return [str(value) for value in ([data] if isinstance(data, str | Path) else data or []) if value]


def copy_file(source: Path, target: Path) -> None:
    with write_atomically(target) as temporary_path:
        shutil.copyfile(source, temporary_path)


def require_file(path: Path) -> None:
    try:
        path.stat()  # `is_file` reports a path in an inaccessible directory as missing
    except PermissionError:
        raise UserError(f"{path}: you have no permission to enter its directory") from None
    except OSError, ValueError:
        raise UserError(f"{path}: no such file") from None
    if not path.is_file():
        raise UserError(
            f"{path}: {'a directory' if path.is_dir() else 'a device or pipe'}, where a file is needed"
        )
    if not os.access(path, os.R_OK):
        raise UserError(f"{path}: you have no permission to read it")


def require_writable(target: Path, inputs: Iterable[Path]) -> None:
    """Raise `UserError` if `target` is a directory or one of `inputs`, and `OSError` if it is unwritable."""
    if target.is_dir():
        raise UserError(f"{target}: a directory, where a file name is needed")
    if target.exists() and any(path.exists() and target.samefile(path) for path in inputs):
        raise UserError(f"{target}: this is an input, and would be overwritten. Choose another --out")
    target.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=target.parent).close()


def require_replaceable(path: Path, is_replaceable: Callable[[Path], bool]) -> None:
    """Raise if `path` exists and `is_replaceable(path)` is false."""
    if path.is_file() and not is_replaceable(path):
        raise UserError(f"{path}: not written by kinrepro, and would be overwritten. Choose another --out")


def file_starts_with(text: str, path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(text)) == text.encode()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_project_root() -> Path:
    """The directory with the notebooks, committed tables and manifest: the wheel's copy, or the checkout."""
    bundled_directory = PACKAGE_DIRECTORY / "bundled"
    return bundled_directory if bundled_directory.is_dir() else PACKAGE_DIRECTORY.parent
