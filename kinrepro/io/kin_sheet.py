"""Reader for `kin.csv`, which lists the parent-child links between subjects."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from kinrepro.core.errors import raise_if_errors
from kinrepro.io.fields import parse_name
from kinrepro.io.tables import read_table

# The sexes of the parent and the child in each relation.
RELATIONS = {
    "mother-daughter": ("female", "female"),
    "mother-son": ("female", "male"),
    "father-daughter": ("male", "female"),
    "father-son": ("male", "male"),
}
OTHER_RELATION = "other"  # a link that only merges two families
OTHER_RELATION_PATTERN = re.compile(
    r"other$|.*(sibling|sister|brother|twin|grand|spouse|partner|cousin|aunt|uncle)"
)


@dataclass(frozen=True, order=True)
class KinLink:
    parent: str
    child: str
    relation: str


def parse_relation(text: str) -> str:
    """Return `mother-daughter` for `Mother Daughter`, `M-D` or `md`."""
    letters = re.sub(r"[^a-z]", "", text.lower())
    for relation in RELATIONS:
        parent, child = relation.split("-")
        if letters in {parent + child, parent + child[:3], parent[0] + child[0]}:
            return relation
    if OTHER_RELATION_PATTERN.match(letters):
        return OTHER_RELATION
    raise ValueError(f"{', '.join(RELATIONS)} or {OTHER_RELATION}")


def read_kin_sheet(path: Path, sexes: Mapping[str, str]) -> list[KinLink]:
    """Read the distinct links in `path`. `sexes` maps each recorded subject to a sex, empty if unknown."""
    links: dict[frozenset[str], KinLink] = {}
    errors = []
    for row_number, cells in read_table(path, {"parent", "child", "relation"}).iterrows():
        try:
            relation = parse_relation(cells["relation"])
        except ValueError as error:
            errors.append(f"row {row_number}: relation '{cells['relation']}' is not {error}")
            continue
        link = KinLink(parse_name(cells["parent"]), parse_name(cells["child"]), relation)
        errors += [f"row {row_number}: {message}" for message in _validate_link(link, sexes)]
        if links.setdefault(frozenset((link.parent, link.child)), link) != link:
            errors.append(
                f"row {row_number}: an earlier row links '{link.parent}' and '{link.child}' differently"
            )
    raise_if_errors(str(path), errors)
    return list(links.values())


def _validate_link(link: KinLink, sexes: Mapping[str, str]) -> Iterator[str]:
    """Yield an error message for each inconsistency in `link`."""
    if link.parent == link.child:
        yield f"'{link.parent}' is both parent and child"
    if link.relation == OTHER_RELATION:  # its subjects need no recording
        return
    for subject, expected_sex in zip((link.parent, link.child), RELATIONS[link.relation], strict=True):
        if subject not in sexes:
            yield f"subject '{subject}' has no recording"
        elif sexes[subject] not in {"", expected_sex}:
            yield f"subject '{subject}' is {sexes[subject]}, which contradicts {link.relation}"
