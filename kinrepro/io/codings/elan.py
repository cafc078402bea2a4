"""Reader and writer of ELAN's `.eaf` files."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent

from defusedxml.ElementTree import parse

from kinrepro.core.errors import UserError
from kinrepro.io import limits
from kinrepro.io.codings.coding import Span
from kinrepro.io.codings.events import Event
from kinrepro.io.codings.options import Selector

DOCUMENT_ATTRIBUTES = {
    "AUTHOR": "kinrepro",
    "DATE": "2000-01-01T00:00:00+00:00",  # constant, so that the output is deterministic
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
START_SLOT, STOP_SLOT = "TIME_SLOT_REF1", "TIME_SLOT_REF2"
MAX_REFERENCE_DEPTH = 20  # exceeds any tier hierarchy, and terminates a reference cycle


def read_elan(path: Path, selector: Selector) -> list[Event]:
    limits.require_size(path, limits.MAX_EVENT_BYTES)
    try:
        root = parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError
        return list(_iter_events(root, selector.select_video_offset(_parse_time_origins(root))))
    except ParseError, LookupError, ValueError:
        raise UserError(f"{path}: damaged, or not an ELAN file") from None


def write_elan(path: Path, tiers: Mapping[str, Sequence[Span]], video: Path, output_directory: Path) -> None:
    """Write `tiers` to `path`, which may be temporary. The `video` URL is relative to `output_directory`."""
    root = Element("ANNOTATION_DOCUMENT", DOCUMENT_ATTRIBUTES)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    media = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=unquote(video.as_uri()), MIME_TYPE="video/*")
    if video.drive == output_directory.absolute().drive:
        media.set("RELATIVE_MEDIA_URL", f"./{Path(os.path.relpath(video, output_directory)).as_posix()}")
    annotations = [(name, span) for name, spans in tiers.items() for span in spans]
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(annotations))
    slot_ids = _add_time_slots(root, [span for _, span in annotations])
    tier_elements = {
        name: SubElement(root, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name) for name in tiers
    }
    for index, (name, _) in enumerate(annotations):
        attributes = {
            "ANNOTATION_ID": f"a{index + 1}",
            START_SLOT: slot_ids[index, 0],
            STOP_SLOT: slot_ids[index, 1],
        }
        element = SubElement(
            SubElement(tier_elements[name], "ANNOTATION"), "ALIGNABLE_ANNOTATION", attributes
        )
        SubElement(element, "ANNOTATION_VALUE").text = name
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID="default-lt",
        TIME_ALIGNABLE="true",
    )
    indent(root)
    ElementTree(root).write(path, "UTF-8", xml_declaration=True)


def _add_time_slots(root: Element, spans: Sequence[Span]) -> dict[tuple[int, int], str]:
    """Return slot IDs by (span index, 0 for start or 1 for stop).

    No slot is shared, since moving one annotation in ELAN would then move another.
    """
    time_order, slot_ids = SubElement(root, "TIME_ORDER"), {}
    endpoints = sorted(
        (span[endpoint_index], index, endpoint_index)
        for index, span in enumerate(spans)
        for endpoint_index in (0, 1)
    )
    for slot_number, (seconds, index, endpoint_index) in enumerate(endpoints, 1):
        slot_ids[index, endpoint_index] = slot_id = f"ts{slot_number}"
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(round(1000 * seconds)))
    return slot_ids


def _parse_time_origins(root: Element) -> dict[str, float]:
    """Return the video time of annotation time 0 in seconds, by video URL."""
    descriptors = list(root.iter("MEDIA_DESCRIPTOR"))
    videos = [media for media in descriptors if not media.get("MIME_TYPE", "").startswith("audio")]
    return {
        unquote(media.get("MEDIA_URL", "")): int(media.get("TIME_ORIGIN") or 0) / 1000
        for media in videos or descriptors
    }


def _iter_events(root: Element, time_origin: float) -> Iterator[Event]:
    slot_times = _compute_slot_times(root)
    spans = {
        element.attrib["ANNOTATION_ID"]: (
            slot_times[element.attrib[START_SLOT]] + time_origin,
            slot_times[element.attrib[STOP_SLOT]] + time_origin,
        )
        for element in root.iter("ALIGNABLE_ANNOTATION")
    }
    parent_ids = {
        element.attrib["ANNOTATION_ID"]: element.attrib["ANNOTATION_REF"]
        for element in root.iter("REF_ANNOTATION")
    }
    for tier in root.iter("TIER"):
        name = tier.attrib["TIER_ID"]
        context = {"subject": tier.get("PARTICIPANT", ""), "coder": tier.get("ANNOTATOR", "")}
        yield Event(name, context=context)
        for element in tier.iterfind("ANNOTATION/*"):
            aligned_id = element.attrib["ANNOTATION_ID"]
            for _ in range(MAX_REFERENCE_DEPTH):
                aligned_id = parent_ids.get(aligned_id, aligned_id)
            value = (element.findtext("ANNOTATION_VALUE") or "").strip()
            yield Event(name, spans[aligned_id], {"": value}, context)


def _compute_slot_times(root: Element) -> dict[str, float]:
    """Return seconds by slot ID. As in ELAN, unaligned slots are interpolated between aligned ones."""
    times = {
        slot.attrib["TIME_SLOT_ID"]: int(value) / 1000 if (value := slot.get("TIME_VALUE")) else math.nan
        for slot in root.iter("TIME_SLOT")
    }
    next_slots_by_tier = [
        {
            element.attrib[START_SLOT]: element.attrib[STOP_SLOT]
            for element in tier.iter("ALIGNABLE_ANNOTATION")
        }
        for tier in root.iter("TIER")
    ]
    # The second pass resolves a tier that is listed before its parent.
    for next_slots in itertools.chain(next_slots_by_tier, next_slots_by_tier):
        for first_slot in [slot for slot in next_slots if not math.isnan(times[slot])]:
            chain = [first_slot, next_slots[first_slot]]
            while math.isnan(times[chain[-1]]) and chain[-1] in next_slots and len(chain) <= len(next_slots):
                chain.append(next_slots[chain[-1]])
            step = (times[chain[-1]] - times[first_slot]) / (len(chain) - 1)
            times |= {slot: times[first_slot] + index * step for index, slot in enumerate(chain[1:-1], 1)}
    return times
