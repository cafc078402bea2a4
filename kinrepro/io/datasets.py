"""Readers for the directory layouts of the UvA-NEMO Smile Database and KinFaceW."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from kinrepro.core.errors import UserError
from kinrepro.core.files import require_file
from kinrepro.io.fields import parse_kind, parse_sex
from kinrepro.io.kin_sheet import OTHER_RELATION, RELATIONS, KinLink
from kinrepro.io.sheet import Recording
from kinrepro.io.tables import read_text

# The 19 AUs that Önal Ertuğrul et al. (2018) detect in UvA-NEMO.
KINSHIP_AUS = 1, 2, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 17, 18, 19, 22, 23, 24, 28
UVA_NEMO_VIDEO_NAME = re.compile(r"(\d{3})_(spontaneous|deliberate)_smile_\d+\.mp4", re.IGNORECASE)
UVA_NEMO_SUBJECT_ROW = re.compile(r"(\d{3})\s+([a-z]+)\s+(\d+)\b.*")  # id, gender, age
UVA_NEMO_KINSHIP_ROW = re.compile(r"(\d{3})\D(\d{3})\s+(.+)")  # two ids, their roles
UVA_NEMO_HEADER_LINE_COUNT = 5
# Each relation's file prefix and image subdirectory.
KINFACEW_RELATIONS = {
    "mother-daughter": ("md", "mother-dau"),
    "mother-son": ("ms", "mother-son"),
    "father-daughter": ("fd", "father-dau"),
    "father-son": ("fs", "father-son"),
}


@dataclass(frozen=True)
class PhotoPair:
    relation: str
    fold: int
    is_kin: bool
    parent: Path
    child: Path


def read_uva_nemo(directory: Path) -> tuple[list[Recording], list[KinLink]]:
    """Read the smile videos in `directory` or its `videos/`, and the links between their subjects."""
    subject_rows = list(_read_metadata_rows(directory, "Subject_Details", UVA_NEMO_SUBJECT_ROW))
    genders = {subject: gender for subject, gender, _ in subject_rows}
    ages = {subject: int(age) for subject, _, age in subject_rows}
    kinship_rows = _read_metadata_rows(directory, "Kinship_Labels", UVA_NEMO_KINSHIP_ROW)
    links = [_create_kin_link(directory, ages, *row) for row in kinship_rows]
    recordings = []
    for path in sorted([*directory.glob("*"), *directory.glob("[Vv]ideos/*")]):
        if match := UVA_NEMO_VIDEO_NAME.fullmatch(path.name):
            subject, kind = match.groups()
            try:
                sex = parse_sex(genders.get(subject, "unknown"))
            except ValueError as error:
                raise UserError(
                    f"{directory}: the gender of subject {subject}, '{genders[subject]}', is not {error}"
                ) from None
            recordings.append(Recording(0, path, subject, sex, expression="smile", kind=parse_kind(kind)))
    if not recordings:
        raise UserError(f"{directory}: no video named like 001_spontaneous_smile_1.mp4, here or in videos/")
    return recordings, links


def read_kinfacew(directory: Path) -> list[PhotoPair]:
    """Read the kin and non-kin pairs of KinFaceW-I or -II, with their published folds."""
    pairs = []
    for relation, (prefix, subdirectory) in KINFACEW_RELATIONS.items():
        require_file(path := directory / "meta_data" / f"{prefix}_pairs.mat")
        image_directory = directory / "images" / subdirectory
        try:
            for row in loadmat(path)["pairs"]:
                fold, is_kin, parent_name, child_name = (np.ravel(cell)[0] for cell in row)
                parent, child = image_directory / str(parent_name), image_directory / str(child_name)
                pairs.append(PhotoPair(relation, int(fold), bool(is_kin), parent, child))
        except MatReadError, OSError, IndexError, KeyError, NotImplementedError, TypeError, ValueError:
            raise UserError(f"{path}: has no cell array 'pairs' of fold, kin and two file names") from None
    for pair in pairs:
        require_file(pair.parent)
        require_file(pair.child)
    return pairs


def _read_metadata_rows(directory: Path, name: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, ...]]:
    """Yield the groups of `pattern`, in lower case, for each row of the UvA-NEMO text file `name`."""
    path = directory / f"UvA-NEMO_Smile_Database_{name}.txt"
    for line_number, line in enumerate(read_text(path).lower().splitlines(), 1):
        if match := pattern.fullmatch(line.strip()):
            yield match.groups()
        elif line.strip() and line_number > UVA_NEMO_HEADER_LINE_COUNT:
            raise UserError(f"{path}, line {line_number}: does not match the row format of UvA-NEMO's {name}")


def _create_kin_link(
    directory: Path, ages: Mapping[str, int], first_id: str, second_id: str, roles: str
) -> KinLink:
    """UvA-NEMO lists `roles` in either order, so the older subject is taken as the parent."""
    role_names = {role.strip() for role in roles.split(",")}
    relation = next((name for name in RELATIONS if role_names == set(name.split("-"))), OTHER_RELATION)
    if relation == OTHER_RELATION:
        return KinLink(first_id, second_id, OTHER_RELATION)
    if first_id not in ages or second_id not in ages or ages[first_id] == ages[second_id]:
        raise UserError(
            f"{directory}: cannot determine whether subject {first_id} or {second_id} is the parent: "
            "their ages in the subject details are equal or missing"
        )
    child, parent = sorted((first_id, second_id), key=lambda subject: ages[subject])
    return KinLink(parent, child, relation)
