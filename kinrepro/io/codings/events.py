"""Converts the events of ELAN, Datavyu, BORIS or The Observer to one subject's AU spans, by one coder."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from kinrepro.core.errors import UserError
from kinrepro.io.codings.coding import EventCoding, Span
from kinrepro.io.codings.facs import (
    CODED,
    UNCODABLE,
    AnnotationLabel,
    CodeMap,
    TierLabel,
    get_label_aus,
    normalize_name,
    parse_facs,
    parse_tier_name,
    split_words,
)
from kinrepro.io.codings.options import ADULT_WORDS, TIER_SET_CATEGORY, Selector, format_names
from kinrepro.io.fields import parse_seconds

CONTEXT_CATEGORIES = "observation", "log", "subject", "coder"
UNASSIGNED = "(none)"  # selects the AU events that have no value in a context category
AU_TIER_SET = "AU tiers"  # the tiers whose name is an AU with no qualifier
SUBJECT_WORDS = {"infant", "baby", "child", *ADULT_WORDS}
FACS_WORDS = {"au", "aus", "facs", "face", "facial"}
METADATA_WORDS = {"id", "subj", "subject", "participant", "age", "date", "session", "trial", "num", "number"}
ABSENT_VALUES = {"0", "n", "no", "false", "absent", "off", "none", "neutral", "not present"}
UNKNOWN_VALUES = {"?", "9", "-", "na", "n/a", "unknown", "occluded", "not visible"}
PRESENT_PATTERN = re.compile(r"(x|\+|y|yes|true|present|on|active|left|right|both|[lr]?[a-e1-5]?)")
CODE_MAP_HINT = "in a table of code and au, with the sheet's code_map column or --code-map"
State = Literal["present", "absent", "unknown", "ambiguous"]


@dataclass(frozen=True)
class Event:
    """An ELAN annotation, a Datavyu cell or a behaviour. Without `span`, it only declares its tier."""

    tier: str
    span: Span | None = None
    values: Mapping[str, str] = field(default_factory=dict)  # by field name, which is "" in ELAN
    context: Mapping[str, str] = field(default_factory=dict)  # by CONTEXT_CATEGORIES


@dataclass(frozen=True)
class Annotation:
    """One code of an event."""

    event: Event
    label: AnnotationLabel | None  # None for a code that is neither FACS nor in the code map
    tier_set: str  # different tier sets may be of different subjects or coders
    code: str = ""  # as shown in messages
    state: State = "present"

    @property
    def aus(self) -> list[int]:
        return get_label_aus(self.label)


def parse_modifiers(row: Mapping[str, str]) -> dict[str, str]:
    """Return the `Event.values` of a row from BORIS or The Observer, without intensities and sides."""
    cells = [text for name, text in row.items() if name.startswith("modifier")]
    modifiers = [
        modifier
        for text in cells
        for modifier in text.split("|")  # older versions of BORIS join them in one cell
        if not re.fullmatch("none|[a-elr]?", modifier.strip().lower())
    ]
    return {f"modifier {index}": modifier for index, modifier in enumerate(modifiers, 1)}


def parse_event_time(text: str) -> float:
    """Parse seconds. BORIS and The Observer write no thousands separator, so a comma is a decimal point."""
    return math.nan if text.lower() in {"", "na", "nan"} else parse_seconds(text.replace(",", "."))


def build_event_coding(
    path: Path, events: Sequence[Event], selector: Selector, code_map: CodeMap, offset: float
) -> EventCoding:
    annotations = _parse_events([_extract_subject(event) for event in events], code_map, selector)
    if not code_map.aus:
        _require_facs_codes(path, events, annotations)
    for category in CONTEXT_CATEGORIES:
        annotations = _select_by_context(annotations, category, selector)
    annotations = _select_tier_sets(_merge_descriptive_tier_sets(annotations), selector)
    spans, unknown_spans = _collect_spans(path, annotations, code_map)
    coding = EventCoding(path, spans, unknown_spans, offset, _list_unmapped_notes(path, annotations))
    if offset and not spans.get(CODED) and any(spans.values()) and coding.end_time < 0:
        raise UserError(f"{path}: its last event ends before the offset of {offset:g} s")
    return coding


def _extract_subject(event: Event) -> Event:
    """Move a field value such as "mother" to the event's context, unless that has a subject."""
    names = [name for name, value in event.values.items() if name and normalize_name(value) in SUBJECT_WORDS]
    if not names or event.context.get("subject"):
        return event
    context = {**event.context, "subject": event.values[names[0]]}
    return replace(event, values={**event.values, names[0]: ""}, context=context)


def _parse_events(events: Sequence[Event], code_map: CodeMap, selector: Selector) -> list[Annotation]:
    metadata_fields = {
        (tier, name)
        for tier, name in _find_metadata_fields(events)
        if not selector.is_requested(tier) and not selector.is_requested(f"{tier}.{name}")
    }
    # A name such as R1 (a rater) or 2 (a trial) parses as an AU, but the tier's values are the codes.
    tiers_with_code_values = {
        event.tier
        for event in events
        if "au" not in normalize_name(event.tier)
        for value in event.values.values()
        if _parse_state(value, parse_facs(event.tier) or (), code_map) == "ambiguous"
        and get_label_aus(parse_facs(value))
    }
    annotations = []
    for event in events:
        tier, tier_label = event.tier, _resolve_name(event.tier, code_map)
        if tier in tiers_with_code_values and code_map.get_label(tier) is None and parse_facs(tier):
            tier_label = None
        value_codes = [f"{tier}={value}" for value in event.values.values() if value]
        if tier_label and code_map.get_label(*value_codes) is None:
            annotations.append(_annotate_by_tier_name(event, tier_label, code_map))
        else:
            annotations += _annotate_by_fields(event, tier_label, code_map, metadata_fields)
    return annotations


def _find_metadata_fields(events: Sequence[Event]) -> Iterator[tuple[str, str]]:
    """Yield the (tier, field name) pairs whose numbers are probably flags, ratings or IDs, and not AUs."""
    values_by_field = defaultdict(set)
    for event in events:
        for name, value in event.values.items():
            values_by_field[event.tier, name].add(value)
    for (tier, name), values in values_by_field.items():
        numbers = {int(value) for value in values if re.fullmatch("[0-9]{1,2}", value)}
        is_numeric = len(numbers) == len(values - {""}) > 0
        is_rating_or_counter = is_numeric and (max(numbers) < 10 or max(numbers) <= len(numbers))
        has_facs_name = FACS_WORDS & split_words(f"{tier} {name}")
        if METADATA_WORDS & split_words(name) or (
            (is_rating_or_counter or METADATA_WORDS & split_words(tier)) and not has_facs_name
        ):
            yield tier, name


def _annotate_by_tier_name(event: Event, tier_label: TierLabel, code_map: CodeMap) -> Annotation:
    """Annotate an event whose tier name is the code, and whose values give only the state."""
    label, qualifier = tier_label
    values = {name: value for name, value in event.values.items() if value}
    states = {_parse_state(value, label, code_map) for value in values.values()}
    state: State = "present"
    if UNCODABLE in qualifier.split():  # as in "AU12 uncodable"
        qualifier, state = qualifier.replace(UNCODABLE, "").strip(), "unknown"
    elif "absent" in states:
        state = "absent"
    elif "unknown" in states:
        state = "unknown"
    # Other tools' fields only qualify an event, but an ELAN value is free text.
    elif (
        "ambiguous" in states
        and "" in values
        and code_map.get_label(event.tier) is None
        and get_label_aus(label)
    ):
        state = "ambiguous"
    code = "=".join([event.tier, *values.values()])
    return Annotation(event, label, qualifier or AU_TIER_SET, code, state)


def _annotate_by_fields(
    event: Event, tier_label: TierLabel | None, code_map: CodeMap, metadata_fields: set[tuple[str, str]]
) -> Iterator[Annotation]:
    """Annotate each field of an event. The code is the field's name or its value."""
    tier, has_several_fields = event.tier, len(event.values) > 1
    for name, value in event.values.items():
        code, field_label = f"{name or tier}={value}", _resolve_name(name, code_map)
        exact_label = code_map.get_label(f"{tier}={value}", f"{name}={value}")
        mapped_label = code_map.get_label(value) if exact_label is None else exact_label
        if (
            field_label
            and exact_label is None
            and (get_label_aus(field_label.label) or not field_label.qualifier)
        ):
            state = _parse_state(value, field_label.label, code_map) if value else "absent"
            yield Annotation(event, field_label.label, f"{tier} {field_label.qualifier}".strip(), code, state)
        elif value and mapped_label is not None:
            tier_set = (tier_label.qualifier or AU_TIER_SET) if tier_label else tier
            yield Annotation(event, mapped_label, tier_set, code)
        elif value:
            # Each field is its own tier set, since a trial number or an intensity also parses as an AU.
            tier_set = f"{tier}.{name}" if has_several_fields and name != "modifier 1" else tier
            label = None if (tier, name) in metadata_fields else parse_facs(value)
            if label is not None:
                yield Annotation(event, label, tier_set, code)
            elif normalize_name(value) in UNKNOWN_VALUES or re.search("[0-9]", value):
                yield Annotation(event, None, tier_set, code, "unknown")
            else:
                yield Annotation(event, None, tier_set, code, "absent")
    if not any(event.values.values()):
        yield Annotation(event, () if has_several_fields else None, tier, tier, "absent")


def _resolve_name(name: str, code_map: CodeMap) -> TierLabel | None:
    label = code_map.get_label(name)
    return parse_tier_name(name) if label is None else TierLabel(label)


def _parse_state(value: str, name_label: AnnotationLabel, code_map: CodeMap) -> State:
    """Parse `value` in a tier or field whose name has the label `name_label`."""
    text, mapped_label = normalize_name(value), code_map.get_label(value)
    value_label = parse_facs(text) if mapped_label is None else mapped_label
    if value_label and set(value_label) & set(name_label):
        return "present"
    if mapped_label == () or (mapped_label is None and text in ABSENT_VALUES):
        return "absent"
    if value_label == (UNCODABLE,) or (mapped_label is None and text in UNKNOWN_VALUES):
        return "unknown"
    return "present" if PRESENT_PATTERN.fullmatch(text) else "ambiguous"


def _require_facs_codes(path: Path, events: Sequence[Event], annotations: list[Annotation]) -> None:
    """Raise if no annotation is a FACS code. An empty tier named like "FACS" codes a neutral face."""
    tiers = {event.tier for event in events}
    empty_tiers = tiers - {event.tier for event in events if event.span}
    if any(FACS_WORDS & split_words(tier) for tier in empty_tiers) or any(
        annotation.aus or (annotation.label and annotation.tier_set == AU_TIER_SET)
        for annotation in annotations
    ):
        return
    codes = {annotation.code for annotation in annotations if annotation.event.span}
    raise UserError(
        f"{path}: has no FACS code, only {format_names(sorted(codes or tiers))}. Map them {CODE_MAP_HINT}. "
        "If a tier's plain numbers are AUs, select that tier"
    )


def _select_by_context(annotations: list[Annotation], category: str, selector: Selector) -> list[Annotation]:
    """Keep one value of `category`. A non-AU event with no value, such as `coded`, applies to all."""
    if not any(annotation.event.context.get(category) for annotation in annotations):
        return annotations
    names = [
        annotation.event.context.get(category) or (UNASSIGNED if annotation.aus else "")
        for annotation in annotations
    ]
    names_by_key = {normalize_name(name): name for name in names if name}
    selected_key = normalize_name(selector.select_one(category, names_by_key.values()))
    return [
        annotation
        for annotation, name in zip(annotations, names, strict=True)
        if normalize_name(name) in {"", selected_key}
    ]


def _merge_descriptive_tier_sets(annotations: list[Annotation]) -> list[Annotation]:
    """Merge into `AU_TIER_SET` each multi-word qualifier unique to one AU, as in "AU6 cheek raiser"."""
    tier_set_labels = {
        (annotation.tier_set, annotation.label)
        for annotation in annotations
        if annotation.aus and normalize_name(annotation.event.tier).startswith("au")
    }
    tier_set_counts = Counter(tier_set for tier_set, _ in tier_set_labels)
    label_counts = Counter(label for _, label in tier_set_labels)
    descriptions = {
        tier_set
        for tier_set, label in tier_set_labels
        if " " in tier_set
        and tier_set_counts[tier_set] == label_counts[label] == 1
        and not SUBJECT_WORDS & split_words(tier_set)
    }
    return [
        replace(annotation, tier_set=AU_TIER_SET) if annotation.tier_set in descriptions else annotation
        for annotation in annotations
    ]


def _list_tier_sets(annotations: list[Annotation], selector: Selector) -> set[str]:
    """Return the selectable tier sets. These include an empty tier "infant", but not an empty "AU9"."""
    nonempty_tiers = {annotation.event.tier for annotation in annotations if annotation.event.span}
    tier_sets, empty_tier_sets = set(), set()
    for annotation in annotations:
        if annotation.aus and (annotation.event.span or annotation.tier_set != AU_TIER_SET):
            tier_sets.add(annotation.tier_set)
        elif annotation.event.tier not in nonempty_tiers and not annotation.label:
            empty_tier_sets.add(annotation.tier_set)
    return tier_sets | {
        name
        for name in empty_tier_sets
        if selector.is_requested(name) or (SUBJECT_WORDS | FACS_WORDS) & split_words(name)
    }


def _select_tier_sets(annotations: list[Annotation], selector: Selector) -> list[Annotation]:
    """Keep the annotations of the selected tier sets, since two sets may belong to different subjects."""
    tier_sets = _list_tier_sets(annotations, selector)
    selected_sets = set(selector.select_many(TIER_SET_CATEGORY, tier_sets))
    selected_annotations = []
    for annotation in annotations:
        tier_set, is_marker = annotation.tier_set, annotation.label and not annotation.aus
        if is_marker and tier_set not in {AU_TIER_SET, annotation.event.tier, *tier_sets}:
            # The marker ann_coded belongs to the tier set ann_FACS.
            matching_sets = {name for name in tier_sets if split_words(tier_set) <= split_words(name)}
            if matching_sets & selected_sets:
                selected_annotations.append(annotation)
            elif not matching_sets:  # "coded by" and "double coded" are not markers
                selected_annotations.append(replace(annotation, label=None))
        elif tier_set not in tier_sets - selected_sets or (tier_set == AU_TIER_SET and not annotation.aus):
            selected_annotations.append(annotation)
    return selected_annotations


def _collect_spans(
    path: Path, annotations: list[Annotation], code_map: CodeMap
) -> tuple[dict[int | str, list[Span]], dict[int, list[Span]]]:
    """Return the `spans` and `unknown_spans` of an `EventCoding`."""
    au_annotations = [annotation for annotation in annotations if annotation.aus]
    if ambiguous_codes := {
        annotation.code for annotation in au_annotations if annotation.state == "ambiguous"
    }:
        raise UserError(
            f"{path}: AU presence is ambiguous in {format_names(sorted(ambiguous_codes))}. "
            f"Map these values {CODE_MAP_HINT}. A row for the tier alone counts every such value as present"
        )
    au_tier_sets = {annotation.tier_set for annotation in au_annotations}
    spans: dict[int | str, list[Span]] = {au: [] for au in code_map.aus}
    unknown_spans: dict[int, list[Span]] = {}
    for annotation in annotations:
        label = annotation.label
        if label is None and annotation.state == "unknown" and annotation.tier_set in au_tier_sets:
            label = (UNCODABLE,)  # a malformed code in a tier of AUs makes every AU unknown
        for code in label or ():
            spans.setdefault(code, [])
            if annotation.event.span and annotation.state != "absent":
                span = _validate_span(path, annotation.event.tier, annotation.event.span)
                if isinstance(code, int) and annotation.state == "unknown":
                    unknown_spans.setdefault(code, []).append(span)
                else:
                    spans[code].append(span)
    return spans, unknown_spans


def _validate_span(path: Path, tier: str, span: Span) -> Span:
    start, stop = span
    if start > stop:
        raise UserError(f"{path}: '{tier}' at {start:g} s ends before it starts")
    if math.isnan(start):
        raise UserError(f"{path}: '{tier}' stops, but never started")
    if math.isnan(stop):
        raise UserError(f"{path}: '{tier}' starts at {start:g} s, but never stops")
    return span


def _list_unmapped_notes(path: Path, annotations: list[Annotation]) -> list[str]:
    code_counts = Counter(
        annotation.code for annotation in annotations if annotation.label is None and annotation.event.span
    )
    code_text = format_names(code for code, _ in code_counts.most_common())
    return (
        [f"{path.name}: not FACS and not mapped, so they count as no AU: {code_text}."] if code_counts else []
    )
