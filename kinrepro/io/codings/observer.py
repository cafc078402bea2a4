"""Reader of The Observer XT's event logs."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kinrepro.core.errors import UserError
from kinrepro.io.codings.events import Event, parse_event_time, parse_modifiers
from kinrepro.io.tables import parse_column

CONTEXT_COLUMNS = {"observation": "observation", "log": "event_log", "subject": "subject"}


def is_observer_header(header: list[str]) -> bool:
    return {"time_relative_sf", "behavior", "event_type"} <= set(header)


def read_observer(path: Path, table: pd.DataFrame) -> list[Event]:
    """Pair each state's start row with its stop row. A state with no stop row ends after `duration_sf`."""
    table = table[table["behavior"] != ""]
    times = parse_column(path, table["time_relative_sf"], parse_event_time).sort_values(kind="stable")
    durations = pd.Series(math.nan, table.index)
    if "duration_sf" in table:
        durations = parse_column(path, table["duration_sf"], parse_event_time)
    rows, events = table.to_dict("index"), []
    open_states: dict[tuple[str, ...], list[tuple[int, Event]]] = {}
    for row_number, time in times.items():
        row = rows[row_number]
        context = {category: row.get(column, "") for category, column in CONTEXT_COLUMNS.items()}
        event = Event(row["behavior"], (time, time), parse_modifiers(row), context)
        queue = open_states.setdefault((event.tier, *context.values(), *event.values.values()), [])
        match row["event_type"].lower():
            case "state start":
                queue.append((row_number, event))
            case "state stop":
                start = times[queue.pop(0)[0]] if queue else math.nan
                events.append(replace(event, span=(start, time)))
            case "point" | "state point":
                events.append(event)
            case event_type:
                raise UserError(
                    f"{path}, row {row_number}: '{event.tier}' has the event type '{event_type}', "
                    "expected state start, state stop or point"
                )
    for row_number, event in itertools.chain.from_iterable(open_states.values()):
        start, duration = times[row_number], durations[row_number]
        events.append(replace(event, span=(start, start + duration if duration > 0 else math.nan)))
    return events
