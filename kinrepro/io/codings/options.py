"""The options for reading a coding file, and the selection of one of its subjects, coders or videos."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kinrepro.core.errors import UserError
from kinrepro.io.codings.facs import normalize_name, split_words
from kinrepro.io.sheet import get_file_name

MAX_LISTED_NAMES = 12
TIER_SET_CATEGORY = "set of tiers"
ADULT_WORDS = {"mother", "father", "parent", "mum", "mom", "dad", "caregiver", "experimenter"}


@dataclass(frozen=True)
class CodingReadOptions:
    select: str = ""  # names, separated by semicolons
    code_map: Path | None = None
    min_intensity: int = 1
    offset: float = 0.0  # coding time minus video time, in seconds
    video: Path | None = None
    # The sheet's subject, coder and face. Each selects where `select` does not.
    sheet_values: dict[str, str] = field(default_factory=dict)
    probabilities: bool = False  # whether a plain table's AU columns may contain probabilities


class Selector:
    """Selects among one file's subjects, coders, videos and so on, or raises an error that lists them."""

    def __init__(self, path: Path, options: CodingReadOptions) -> None:
        self.path = path
        self._requested_names = {
            normalize_name(name): name.strip() for name in options.select.split(";") if name.strip()
        }
        video_names = [options.video.name, options.video.stem] if options.video else []
        self._default_names = {category: [name] for category, name in options.sheet_values.items()} | {
            "video": video_names,
            "observation": video_names,
            TIER_SET_CATEGORY: list(options.sheet_values.values()),
        }
        self._available_names: dict[str, str] = {}
        self._rejects_unmatched_names = False

    def select_one(self, category: str, choices: Iterable[str]) -> str:
        """Return one of `choices`, or "" if there is none."""
        selected_names = self._match_choices(category, choices, hint="name one")
        if len(selected_names) > 1:
            raise UserError(
                f"{self.path}: select names more than one {category}: {format_names(selected_names)}"
            )
        return next(iter(selected_names), "")

    def select_many(self, category: str, choices: Iterable[str]) -> list[str]:
        if self.is_requested("all"):
            return list(choices)
        hint = "name one, or several separated by semicolons, or all"
        return self._match_choices(category, choices, hint)

    def select_video_path(self, paths: Iterable[str]) -> str:
        """Select one of `paths` by its file name, or by the full path if two have the same file name."""
        unique_paths = set(paths)
        paths_by_name = {get_file_name(path): path for path in unique_paths}
        if len(paths_by_name) < len(unique_paths):
            return self.select_one("video", unique_paths)
        return paths_by_name[self.select_one("video", paths_by_name)]

    def select_video_offset(self, offsets: Mapping[str, float]) -> float:
        """Return one of `offsets`, which are keyed by video path. Equal offsets need no selection."""
        if len(set(offsets.values())) > 1:
            return offsets[self.select_video_path(offsets)]
        return next(iter(offsets.values()), 0)

    def is_requested(self, name: str) -> bool:
        return normalize_name(name) in self._requested_names

    def require_all_matched(self) -> None:
        """Reject a name in `select` that matched no choice: it may be a subject who is not in this file."""
        matched_keys = {"all", *self._available_names}
        unmatched_names = [name for key, name in self._requested_names.items() if key not in matched_keys]
        if unmatched_names and self._rejects_unmatched_names:
            raise UserError(
                f"{self.path}: no match for select={format_names(unmatched_names)}. "
                f"Available names: {format_names(self._available_names.values())}"
            )

    def _match_choices(self, category: str, choices: Iterable[str], hint: str) -> list[str]:
        """Return the choices named by `select`, else those named by the sheet or video, else the only one."""
        sorted_choices = sorted(set(choices))
        choices_by_key = {normalize_name(name): name for name in sorted_choices}
        has_multiple_choices = len(choices_by_key) > 1
        has_adult = category in {"subject", TIER_SET_CATEGORY} and any(
            ADULT_WORDS & split_words(key) for key in choices_by_key
        )
        self._available_names |= choices_by_key
        self._rejects_unmatched_names |= category != TIER_SET_CATEGORY or has_adult or has_multiple_choices
        default_keys = {normalize_name(name) for name in self._default_names.get(category, ())}
        for keys in (self._requested_names, default_keys):
            if selected_names := [name for name in sorted_choices if normalize_name(name) in keys]:
                return selected_names
        if has_multiple_choices:
            reason = f"contains more than one {category}:"
        elif has_adult and self._default_names.get("subject"):
            reason = "may be of a different subject: it contains"
        else:
            return sorted_choices
        raise UserError(
            f"{self.path}: {reason} {format_names(choices_by_key.values())}. "
            f"With the sheet's select column or --select, {hint}"
        )


def format_names(names: Iterable[str]) -> str:
    """Quote and join `names` for a message, truncating long names and long lists."""
    names = list(names)
    suffix = f" and {len(names) - MAX_LISTED_NAMES} more" if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(f"'{name[:60]}'" for name in names[:MAX_LISTED_NAMES]) + suffix
