"""The data manifest, and download and verification of the pretrained weights that it lists."""

import os
import re
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml
from filelock import FileLock
from platformdirs import user_data_path

from kinrepro.core.errors import UserError
from kinrepro.core.files import get_project_root, hash_file, write_atomically

# All platforms' wheels contain the same model files. Fixed tags select one that exists on any system.
WHEEL_TAGS = ["--platform", "manylinux_2_28_x86_64", "--python-version", "3.11"]
SOCKET_TIMEOUT_SECONDS, TOTAL_TIMEOUT_SECONDS = 45, 600


@dataclass(frozen=True)
class ManifestEntry:
    """A data set or model in `data_manifest.yaml`. `sha256` maps members of `wheel` to their checksums."""

    title: str
    kind: str
    source: str
    terms: str
    access: str
    layout: str
    wheel: str = ""
    sha256: dict[str, str] = field(default_factory=dict)


@cache
def load_manifest() -> dict[str, ManifestEntry]:
    entries = yaml.safe_load((get_project_root() / "data_manifest.yaml").read_bytes())
    return {name: ManifestEntry(**fields) for name, fields in entries.items()}


def fetch_weights(name: str) -> Path:
    """Return the directory with the files of manifest entry `name`, after verifying their checksums.

    Missing files are downloaded, unless KINREPRO_MODELS names the directory.
    """
    manifest_entry = load_manifest()[name]
    if custom_directory := os.environ.get("KINREPRO_MODELS"):
        directory = Path(custom_directory).absolute()
    else:
        directory = user_data_path("kinrepro", appauthor=False) / "models"
        download_missing_files(manifest_entry, directory)
    for member, checksum in manifest_entry.sha256.items():
        path = directory / Path(member).name
        if not path.is_file():
            raise UserError(
                f"{path}: no such file in KINREPRO_MODELS. It is in the wheel {manifest_entry.wheel}"
            )
        if hash_file(path) != checksum:
            raise UserError(f"{path}: its checksum differs from the manifest's. Delete it and fetch it again")
    return directory


def download_missing_files(manifest_entry: ManifestEntry, directory: Path) -> None:
    """Extract the files of `manifest_entry` from its wheel into `directory`, unless all are there."""
    paths = {member: directory / Path(member).name for member in manifest_entry.sha256}
    if all(path.is_file() for path in paths.values()):
        return
    with FileLock(directory / "download.lock"), tempfile.TemporaryDirectory() as wheel_directory:
        if all(path.is_file() for path in paths.values()):  # another process downloaded them meanwhile
            return
        print(f"Fetching the {manifest_entry.title} (once)", file=sys.stderr)
        _download_wheel(manifest_entry, wheel_directory)
        with zipfile.ZipFile(next(Path(wheel_directory).glob("*.whl"))) as wheel:
            for member, path in paths.items():
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(wheel.read(member))


def _download_wheel(manifest_entry: ManifestEntry, output_directory: str) -> None:
    """Run `pip download`, which honours the user's index and proxy, without input and with a timeout."""
    command = [
        *(sys.executable, "-m", "pip", "download", "-vv", "--no-input", "--disable-pip-version-check"),
        *("--timeout", str(SOCKET_TIMEOUT_SECONDS), "--retries", "1"),
        *("--no-deps", "--only-binary=:all:", *WHEEL_TAGS, "--dest", output_directory),
        manifest_entry.wheel,
    ]
    try:
        subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=TOTAL_TIMEOUT_SECONDS
        )
    except subprocess.CalledProcessError as error:
        # pip prints an index's HTTP status only in its verbose output.
        output = (error.stdout + error.stderr).decode(errors="replace")
        cause = "\n".join(re.findall(r"Could not fetch URL .*|ERROR: .*", output))
    except subprocess.TimeoutExpired:
        cause = f"The download did not finish within {TOTAL_TIMEOUT_SECONDS} seconds"
    else:
        return
    raise UserError(
        f"pip could not download {manifest_entry.wheel} for the {manifest_entry.title}. Check the network "
        "and the credentials of pip's index, or set KINREPRO_MODELS to a directory with the model files.\n"
        + textwrap.indent(cause, "  ")
    )
