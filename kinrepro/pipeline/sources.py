"""Parsing the `--data` and `--aus` options."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from kinrepro.core.errors import UserError
from kinrepro.core.files import StrPath, require_file, to_string_list
from kinrepro.io.downloads import load_manifest

AUS, UVA_NEMO = "aus", "uva-nemo"


@dataclass(frozen=True)
class Sources:
    """A run's input data. It is empty, and false, for the simulated cohorts."""

    sheets: list[Path] = field(default_factory=list)
    directories: dict[str, Path] = field(default_factory=dict)  # by the data set's name in the manifest
    aus: Path | None = None  # a directory with another detector's table for each video

    def __bool__(self) -> bool:
        return bool(self.sheets or self.directories)

    @property
    def uva_nemo(self) -> Path | None:
        return self.directories.get(UVA_NEMO)

    @property
    def photo_sets(self) -> dict[str, Path]:
        return {name: directory for name, directory in self.directories.items() if name != UVA_NEMO}

    @property
    def has_families(self) -> bool:
        has_kin_sheet = any(sheet.with_name("kin.csv").exists() for sheet in self.sheets)
        return bool(self.directories or self.aus or has_kin_sheet)


def parse_sources(arguments: StrPath | Iterable[StrPath] | None) -> Sources:
    """Each argument is a sheet's path, `NAME=DIRECTORY` or `aus=DIRECTORY`."""
    known_names = [name for name, source in load_manifest().items() if source.kind == "named data"]
    sheets, directories = [], {}
    for argument in to_string_list(arguments):
        name, separator, directory = argument.partition("=")
        if not separator or Path(argument).exists():
            require_file(Path(argument))
            sheets.append(Path(argument).absolute())
        elif (name := name.strip().lower()) not in [*known_names, AUS]:
            raise UserError(
                f"Unknown data set '{name}': choose from {', '.join(known_names)}, or give a sheet"
            )
        elif name in directories:
            raise UserError(f"The data set '{name}' is given twice")
        elif not directory or not Path(directory).expanduser().is_dir():
            raise UserError(f"{directory}: no such directory, for {name}")
        else:
            directories[name] = Path(directory).expanduser().absolute()
    au_directory = directories.pop(AUS, None)
    if au_directory and not sheets and not directories:
        raise UserError("--aus holds tables for your own videos, so it needs --data")
    return Sources(sheets, directories, au_directory)


def get_sheet_label(sheet: Path) -> str:
    """The name of `sheet` for captions, with no path above its own directory."""
    return f"{sheet.parent.name}/{sheet.name}"
