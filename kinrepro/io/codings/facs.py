"""Parsers of FACS codes and tier names, and the code map that translates a lab's other codes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kinrepro.core.errors import raise_if_errors
from kinrepro.io.fields import parse_name
from kinrepro.io.tables import read_table

CODED, UNCODABLE = "coded", "uncodable"
MARKERS = {
    CODED: CODED,
    **dict.fromkeys((UNCODABLE, "uncodeable", "unscorable", "uncoded", "not coded"), UNCODABLE),
}
OCCLUSION_CODES = {70, 71, 72, 73, 74, 99}  # 70 to 74 in FACS, and 99 in BP4D
# The prefix is a side (left, right, unilateral, asymmetric, top, bottom), the suffix a side or an intensity.
CODE_PATTERN = re.compile(
    r"(?:[lruatb] ?)?(?:a[ud][ _-]?)?[lruatb]?0*([0-9]{1,2})(?:[ _]?\(?[a-elr]\)?){0,2}"
)
TIER_AU_PATTERN = re.compile(
    r"(?<![a-z0-9])[lr]?au[ _-]?[0-9]{1,3}[a-elr]?(?: ?[+/&] ?(?:au)?[0-9]{1,3}[a-elr]?)*(?![a-z0-9])"
)
TIER_MARKER_PATTERN = re.compile(rf"(?<![a-z])({'|'.join(MARKERS)})(?![a-z])")
WORD_PATTERN = re.compile(r"[^\W_]+")
NEGATION_WORDS = {"no", "not", "non", "absent", "off"}
IGNORED_WORDS = {"l", "r", "present", "on"}
AnnotationLabel = tuple[int | str, ...]  # AU numbers and markers; empty for a code that is ignored


class TierLabel(NamedTuple):
    """A parsed tier name: `AU12@infant` has the label (12,) and the qualifier "infant"."""

    label: AnnotationLabel
    qualifier: str = ""


def normalize_name(text: str) -> str:
    return parse_name(text).casefold()


def split_words(text: str) -> set[str]:
    return set(WORD_PATTERN.findall(normalize_name(text)))


def get_label_aus(label: AnnotationLabel | None) -> list[int]:
    return [code for code in label or () if isinstance(code, int)]


def parse_facs(text: str) -> AnnotationLabel | None:
    """Parse `12`, `AU06`, `R12C`, `6+12` or a marker. Return () for AU0 (neutral), None for other text."""
    text = normalize_name(text)
    if text in MARKERS:
        return (MARKERS[text],)
    for separator in (r"[+,;&/]", r"(?<=[0-9a-e]) (?=[lr]?(?:au)?[0-9])"):
        matches = [CODE_PATTERN.fullmatch(token.strip()) for token in re.split(separator, text)]
        aus = [int(match[1]) for match in matches if match]
        # Space-separated AUs must be in ascending order: in "12 3", the 3 is an intensity.
        if all(matches) and ("+" in separator or aus == sorted(aus)):
            return (UNCODABLE,) if OCCLUSION_CODES.intersection(aus) else tuple(filter(None, aus))
    return None


def parse_tier_name(name: str) -> TierLabel | None:
    """Parse the name of a tier, field or column. Return None if it contains no AU and no marker."""
    name = normalize_name(name)
    if (label := parse_facs(name)) is not None:
        is_trial = re.fullmatch("[uatb] ?[0-9]+", name)  # T1 is trial 1, not the top side of AU1
        return None if is_trial else TierLabel(label)
    for pattern in (TIER_AU_PATTERN, TIER_MARKER_PATTERN):
        if label := parse_facs("+".join(pattern.findall(name))):
            words = [
                word for word in WORD_PATTERN.findall(pattern.sub(" ", name)) if word not in IGNORED_WORDS
            ]
            # AU6_12 can be two AUs, or AU6 by coder 12.
            is_ambiguous = NEGATION_WORDS.intersection(words) or re.search("[0-9]_[0-9]+$", name)
            return None if is_ambiguous else TierLabel(label, " ".join(words))
    return None


@dataclass(frozen=True)
class CodeMap:
    labels: dict[str, AnnotationLabel]  # by normalized code

    def get_label(self, *codes: str) -> AnnotationLabel | None:
        """Return the label of the first of `codes` that is mapped."""
        return next((self.labels[key] for key in map(normalize_name, codes) if key in self.labels), None)

    @property
    def aus(self) -> set[int]:
        return {au for label in self.labels.values() for au in get_label_aus(label)}


def read_code_map(path: Path | None) -> CodeMap:
    """Read a table of `code` and `au`, where `au` is a FACS code, `coded`, `uncodable` or `ignore`."""
    labels: dict[str, AnnotationLabel] = {}
    errors = []
    for row_number, row in read_table(path, {"code", "au"}).iterrows() if path else ():
        code = re.sub(" ?= ?", "=", normalize_name(row["code"]))
        label = () if normalize_name(row["au"]) in {"", "ignore"} else parse_facs(row["au"])
        if label is None:
            errors.append(
                f"row {row_number}: au '{row['au']}' is not a FACS code, coded, uncodable or ignore"
            )
        elif labels.setdefault(code, label) != label:
            errors.append(f"row {row_number}: code '{row['code']}' has a different au in an earlier row")
    raise_if_errors(str(path), errors)
    return CodeMap(labels)
