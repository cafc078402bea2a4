"""Writers of coding files in each tool's format, and a compact reader for assertions. Times are seconds."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pympi

from kinrepro.io.codings.coding import UNBOUNDED_SPAN, FrameTimestamps
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding


def read_code_string(path, au=12, coded_span=UNBOUNDED_SPAN, **options):
    """Return the codes of `au` on 10 frames at 10 fps: "1" present, "0" absent and "." unknown."""
    coding = read_coding(path, CodingReadOptions(**options))
    codes = coding.to_frame_codes(FrameTimestamps(np.arange(10) / 10, path), [au], coded_span)
    return "".join("." if np.isnan(value) else f"{value:.0f}" for value in codes[au].reindex(range(10)))


def iter_events(codes, frame_edges):
    """Yield (au, start, stop). `frame_edges` has each frame's time, and then the end of the last frame."""
    for au, column in codes.items():
        for start, stop in np.flatnonzero(np.diff(column, prepend=0, append=0)).reshape(-1, 2):
            yield au, round(frame_edges[start], 3), round(frame_edges[stop], 3)


def to_milliseconds(seconds):
    return round(1000 * seconds)


def format_timestamp(seconds):
    return f"00:{int(seconds // 60):02}:{int(seconds % 60):02}:{to_milliseconds(seconds) % 1000:03}"


def write_eaf(path, tiers, origin_ms=None, **tier_attributes):
    """`tiers` has (value, start, stop) by tier name, and `tier_attributes` pympi's `part` and `ann`."""
    document = pympi.Eaf()
    document.add_linked_file("file:///x/a.mp4", mimetype="video/mp4", time_origin=origin_ms)
    for name, annotations in tiers.items():
        document.add_tier(name, **tier_attributes.get(name, {}))
        for value, *span in annotations:
            start_ms, stop_ms = (to_milliseconds(seconds) - (origin_ms or 0) for seconds in span)
            document.add_annotation(name, start_ms, stop_ms, value)
    path.unlink(missing_ok=True)
    document.to_file(str(path))
    return path


def write_opf(path, columns, track_offsets_ms=None):
    """`columns` has (values, start, stop) by heading. `track_offsets_ms` is keyed by media file name."""
    lines = ["#4"]
    for heading, cells in columns.items():
        lines.append(heading)
        for values, start, stop in cells:
            lines.append(f"{format_timestamp(start)},{format_timestamp(stop)},({values})")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        project = "!project\nviewerSettings:\n"
        for index, (name, offset) in enumerate((track_offsets_ms or {}).items()):
            project += f"- !vs\n  feed: /v/{name}\n  settingsId: '{index}'\n"
            archive.writestr(str(index), f"#Settings\noffset={offset}\n")
        archive.writestr("project", project)
        archive.writestr("db", "\n".join(lines) + "\n")
    return path


def write_boris(path, rows):
    """`rows` are (observation, subject, behaviour, start, stop)."""
    table = pd.DataFrame(rows, columns=["Observation id", "Subject", "Behavior", "Start (s)", "Stop (s)"])
    table.assign(Modifiers="").to_csv(path, sep="\t", index=False)
    return path


def write_observer(path, rows):
    """`rows` are as in `write_boris`."""
    header = ["Time_Relative_sf", "Observation", "Subject", "Behavior", "Event_Type"]
    log_rows = sorted(
        [time, *fields, event_type]
        for *fields, start, stop in rows
        for time, event_type in ((start, "State start"), (stop, "State stop"))
    )
    if path.suffix == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in (header, *log_rows):
            workbook.active.append(row)
        workbook.save(path)
    else:
        table = pd.DataFrame(log_rows, columns=header)
        table.to_csv(
            path, sep=";", decimal=",", float_format="%.3f", encoding="utf-16", index=False, quoting=1
        )
    return path


def write_all_formats(directory, codes, frame_edges):
    """Write `codes` (0 or 1, by frame and AU) in every format. The first path is the plain table."""
    directory.mkdir(exist_ok=True)
    events, frame_indices = list(iter_events(codes, frame_edges)), np.arange(len(codes))
    behaviour_rows = [("visit 1", "infant", f"AU{au:02}", start, stop) for au, start, stop in events]
    events_by_au = {
        au: [("x", start, stop) for event_au, start, stop in events if event_au == au] for au in codes
    }
    facs_events, flag_events = [], []
    for index, (_, row) in enumerate(codes.iterrows()):
        span = frame_edges[index], frame_edges[index + 1]
        flag_events.append((",".join(map(str, row)), *span))
        if row.any():
            facs_events.append(("+".join(f"{au}B" for au in codes if row[au]), *span))
    cells = pd.DataFrame(
        [(to_milliseconds(start), to_milliseconds(stop), f"R{au}C") for au, start, stop in events],
        columns=["onset", "offset", "code"],
    )
    probabilities = 0.1 + 0.8 * codes
    openface_codes = codes.add_prefix(" AU").add_suffix("_c")
    bp4d_table = codes.reindex(columns=range(1, 100), fill_value=9)
    bp4d_table.insert(0, "1", frame_indices + 1)
    tables = {
        "plain.csv": codes.add_prefix("AU").assign(frame=frame_indices),
        "openface.csv": openface_codes.assign(frame=frame_indices + 1, success=1)[::-1],
        "pyfeat.csv": probabilities.add_prefix("AU").assign(FaceRectX=9.5, frame=frame_indices),
        "pyafar.csv": probabilities.add_prefix("Occ_au_").assign(Frame=frame_indices),
        "bp4d.csv": bp4d_table,
        "datavyu_rows.csv": cells.assign(file="a", column="face", ordinal=1),
        "datavyu_columns.csv": cells.add_prefix("face.").assign(nFrame=7),
    }
    for name, table in tables.items():
        table.to_csv(directory / name, index=False)
    (directory / "disfa").mkdir(exist_ok=True)
    for au in codes:
        intensities = (3 * codes[au]).set_axis(frame_indices + 1)
        intensities.to_csv(directory / f"disfa/SN001_au{au}.txt", header=False)
    au_columns = {f"AU{au} (MATRIX,true,)-code01|NOMINAL": events_by_au[au] for au in codes}
    flag_heading = "face (MATRIX,true,)-" + ",".join(f"au{au}|NOMINAL" for au in codes)
    return [
        *(directory / name for name in (*tables, "disfa")),
        write_eaf(directory / "tiers.eaf", {f"au {au}": events_by_au[au] for au in codes}),
        write_eaf(directory / "values.eaf", {"face": facs_events, "AU1": []} if facs_events else {"AU1": []}),
        write_opf(directory / "columns.opf", au_columns),
        write_opf(directory / "flags.opf", {flag_heading: flag_events}),
        write_boris(directory / "boris.tsv", behaviour_rows),
        write_observer(directory / "observer.txt", behaviour_rows),
        write_observer(directory / "observer.xlsx", behaviour_rows),
    ]
