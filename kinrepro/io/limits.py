"""Size limits on input files, far above real sizes. Larger input is rejected before it is read."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinrepro.core.errors import UserError
from kinrepro.core.files import require_file

MB = 10**6
MAX_TABLE_BYTES = 2000 * MB  # OpenFace writes 550 MB for an hour at 30 fps
MAX_EVENT_BYTES = 200 * MB  # of an ELAN file, and of an archive's uncompressed content
MAX_MODEL_BYTES = 2000 * MB
MAX_ROW_COUNT = 5_000_000  # of a table, and so frames of a coding: 23 hours at 60 fps
MAX_PIXEL_COUNT = 128_000_000  # per image; 8K video has 33 million
MAX_IMAGE_SIZE = 32_000  # the largest width or height that OpenCV can warp


def require_size(path: Path, max_bytes: int) -> None:
    require_file(path)
    if (size := path.stat().st_size) > max_bytes:
        raise UserError(
            f"{path}: {size // MB:,} MB, where the limit for this kind of file is {max_bytes // MB:,} MB"
        )


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip file. `zipfile` reads at most a member's declared size, so only those sizes are checked."""
    require_size(path, MAX_EVENT_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_EVENT_BYTES:
                raise UserError(
                    f"{path}: expands to {size // MB:,} MB, where the limit is {MAX_EVENT_BYTES // MB} MB"
                )
            yield archive
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError:
        raise UserError(f"{path}: damaged, password-protected, or not a {path.suffix} file") from None
