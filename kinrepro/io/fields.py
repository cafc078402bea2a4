"""Parsers of table cells and command options.

A parser raises ValueError with a description of the expected value, which completes "'<text>' is not ...".
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress

from kinrepro.core.errors import UserError

BLANK_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
SEXES = {
    **dict.fromkeys(("f", "female", "girl", "woman"), "female"),
    **dict.fromkeys(("m", "male", "boy", "man"), "male"),
    **dict.fromkeys(("unknown", "other"), ""),
}
PRESENCE_VALUES = {
    **dict.fromkeys(("true", "yes", "y", "present"), 1.0),
    **dict.fromkeys(("false", "no", "n", "absent"), 0.0),
}
EXPRESSIONS = {"smile": "smile", "smiling": "smile", "disgust": "disgust", "disgusted": "disgust"}
KINDS = {"spontaneous": "spontaneous", "posed": "posed", "deliberate": "posed"}
AU_COLUMN_PATTERN = re.compile(r"au[ _-]?0*(\d{1,3})([ _]present)?", re.IGNORECASE)
INTEGER_PATTERN = re.compile(r"(\d{1,12})(?:[.,]0{1,2})?")
SCIENTIFIC_PATTERN = re.compile(r"[+-]?\d+(\.\d*)?[eE][+-]?\d{1,2}")  # R writes frame 100000 as 1e+05
TIME_PATTERN = re.compile(r"([+-]?)(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,12}(?:[.,]\d*)?|[.,]\d+) ?s?")
POINT_PATTERN = re.compile(r"(\d+(?:\.\d+)?) *[,; ] *(\d+(?:\.\d+)?)")


def parse_option[T](name: str, text: str, parse: Callable[[str], T]) -> T:
    """Apply `parse` to the value of the option `--name`, and convert its ValueError to a UserError."""
    try:
        return parse(text.strip())
    except ValueError as error:
        raise UserError(f"--{name} '{text}' is not {error}") from None


def is_blank(text: str) -> bool:
    return text.lower() in BLANK_VALUES


def parse_name(text: str) -> str:
    """Normalise `text` to NFC and collapse its whitespace."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_au_column(column: str) -> int | None:
    """Return 12 for `AU12`, `au 12` or `AU12_present`, and None if `column` names no AU."""
    match = AU_COLUMN_PATTERN.fullmatch(column)
    return int(match[1]) if match else None


def parse_presence(text: str) -> float:
    """Return 1 for present, 0 for absent, NaN for unknown."""
    if is_blank(text):
        return math.nan
    if match := re.fullmatch(r"([01])(?:[.,]0*)?", text):
        return float(match[1])
    return _parse_choice(text, PRESENCE_VALUES, "0, 1 or empty")


def parse_frame(text: str) -> int:
    if match := INTEGER_PATTERN.fullmatch(text):
        return int(match[1])
    if SCIENTIFIC_PATTERN.fullmatch(text) and 0 <= float(text) < 1e12 and float(text).is_integer():
        return int(float(text))
    raise ValueError("a non-negative integer")


def parse_sex(text: str) -> str:
    return _parse_choice(text, SEXES, "female, male, other or empty")


def parse_expression(text: str) -> str:
    return _parse_choice(text, EXPRESSIONS, "smile or disgust")


def parse_kind(text: str) -> str:
    return _parse_choice(text, KINDS, "spontaneous or posed")


def parse_probability(text: str) -> float:
    """Like `parse_presence`, but also accept a probability, which counts as present if at least 0.5."""
    try:
        return parse_presence(text)
    except ValueError:
        if re.fullmatch(r"0?[.,]\d+|1[.,]0{5}\d*|\d([.,]\d+)?[eE]-\d+", text):
            return float(float(text.replace(",", ".")) >= 0.5)
    raise ValueError("a probability, or empty")


def parse_seconds(text: str) -> float:
    """Return the seconds in `75.5`, `75,5`, `1:15.5` or `0:01:15.5`."""
    if re.fullmatch(r"[+-]?[1-9]\d?,\d{3}", text):
        raise ValueError("unambiguous: write a decimal point, and no thousands separator")
    if SCIENTIFIC_PATTERN.fullmatch(text):
        return float(text)
    if not (match := TIME_PATTERN.fullmatch(text)):
        raise ValueError("a time in seconds, such as 75.5 or 1:15.5")
    sign, hours, minutes, seconds = match.groups("0")
    total_seconds = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    return -total_seconds if sign == "-" else total_seconds


def parse_coded_interval(text: str) -> tuple[float, float] | None:
    """Return the coded interval as (start, stop) in seconds, or None if `text` is blank."""
    if is_blank(text):
        return None
    if text.lower() == "all":
        return 0.0, math.inf
    with suppress(ValueError):
        start, stop = (parse_seconds(bound.strip()) for bound in re.split("[-–]", text))
        if start < stop:
            return start, stop
    raise ValueError("all, or START-STOP in seconds")


def parse_intensity(text: str) -> int:
    if re.fullmatch(r"[1-5]([.,]0*)?", text):
        return int(text[0])
    raise ValueError("an integer from 1 to 5")


def parse_face(text: str) -> str:
    """Return the selector of the face to track: `left`, `right`, `largest`, `X,Y` in pixels, or empty."""
    selector = text.strip().lower()
    if point := POINT_PATTERN.fullmatch(selector):
        return ",".join(point.groups())
    if selector in {"", "left", "right", "largest"}:
        return selector
    raise ValueError("left, right, largest or X,Y")


def _parse_choice[T](text: str, choices: Mapping[str, T], expected: str) -> T:
    if text.lower() not in choices:
        raise ValueError(expected)
    return choices[text.lower()]
