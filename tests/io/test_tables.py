import datetime
import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import write_text_file

from kinrepro import UserError
from kinrepro.io.codings.reader import read_coding
from kinrepro.io.fields import parse_seconds
from kinrepro.io.sheet import read_sheet
from kinrepro.io.tables import write_coding, write_table

SHEET_TEXT = "video,subject,sex,task,start,AU12\nv/é.mp4,001,female,play,1.5,1\nv/b.mp4,NA,male,play,,\n"


@pytest.fixture
def sheet_directory(tmp_path):
    for name in ("v/é.mp4", "v/b.mp4"):
        write_text_file(tmp_path / name, "")
    return tmp_path


def parse_sheet(directory, content):
    """Read `content` as a CSV sheet, with row numbers set to 0."""
    (directory / "s.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(row, row_number=0) for row in read_sheet(directory / "s.csv")]


def test_read_sheet_keeps_subject_ids_as_strings(sheet_directory):
    first_row, second_row = parse_sheet(sheet_directory, SHEET_TEXT)
    assert first_row.video == sheet_directory / "v/é.mp4"
    assert (first_row.subject, first_row.start, first_row.labels) == ("001", 1.5, {12: 1})
    assert (second_row.subject, second_row.start, second_row.stop, second_row.labels) == (
        "NA",
        0,
        math.inf,
        {},
    )


@pytest.mark.parametrize(
    "content",
    [
        SHEET_TEXT.replace(",", ";").replace("1.5", "1,5"),
        SHEET_TEXT.replace(",", "\t").encode("utf-16"),
        SHEET_TEXT.encode("utf-8-sig"),
        SHEET_TEXT.encode("cp1252"),
        SHEET_TEXT.replace("\n", "\r\n"),
        SHEET_TEXT.replace("\n", "\r"),
        SHEET_TEXT.replace("\n", "\n,,,,,\n\n"),
        SHEET_TEXT.replace("\n", ",,\n"),
        SHEET_TEXT.replace(",", " , "),
        "Our study; spring, 2024\n\n" + SHEET_TEXT,
        SHEET_TEXT.replace("video,subject,sex", "Video,SUBJECT,Gender").replace("AU12", "au 12"),
        SHEET_TEXT.replace("female,play", "F,Play").replace("male", "Boy"),
        SHEET_TEXT.replace("v/", "v\\"),
        SHEET_TEXT.replace("v/", "C:\\Users\\Ann\\study\\v\\"),
        SHEET_TEXT.replace("v/", ".\\V\\").replace("mp4", "MP4").replace("é", "e\N{COMBINING ACUTE ACCENT}"),
        SHEET_TEXT.replace("1.5,1", "0:01.5,TRUE").replace(",,\n", ",NA,n/a\n"),
    ],
)
def test_read_sheet_gives_same_rows_for_each_dialect(sheet_directory, content):
    assert parse_sheet(sheet_directory, content) == parse_sheet(sheet_directory, SHEET_TEXT)


def test_read_sheet_uses_displayed_text_of_xlsx_cells(sheet_directory):
    path = sheet_directory / "s.xlsx"
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes, on another worksheet"])
    worksheet = workbook.create_sheet("Recordings")
    for row in (["Our study"], [], ["Video ", "SUBJECT", "Sex", "Task", "Start", "AU12"]):
        worksheet.append(row)
    worksheet.append(["v/é.mp4", 1, "girl", "play", datetime.timedelta(seconds=1.5), True])
    worksheet.append(["v/b.mp4", "NA", "M", "play"])
    worksheet["B4"].number_format = "000"
    workbook.save(path)
    assert [replace(row, row_number=0) for row in read_sheet(path)] == parse_sheet(
        sheet_directory, SHEET_TEXT
    )
    worksheet["E4"], worksheet["E4"].number_format = datetime.time(1, 15), "h:mm"
    workbook.save(path)
    assert (read_sheet(path)[0].start, read_sheet(path)[0].row_number) == (75, 4)
    worksheet["D4"] = "rest"
    worksheet.merge_cells("D4:D5")
    workbook.save(path)
    assert [row.task for row in read_sheet(path)] == ["rest", "rest"]
    worksheet["E5"] = "=1+1"
    workbook.save(path)
    with pytest.raises(UserError, match="formula in E5 has no saved value"):
        read_sheet(path)
    worksheet["E5"] = None
    workbook.copy_worksheet(worksheet)
    workbook.save(path)
    with pytest.raises(UserError, match="Recordings and Recordings Copy each have"):
        read_sheet(path)


def test_read_sheet_prefers_utf_8_to_other_encodings(sheet_directory):
    assert parse_sheet(sheet_directory, "video,subject\nv/b.mp4,Руги Гемава\n")[0].subject == "Руги Гемава"


def test_read_sheet_lists_all_errors_with_row_numbers(sheet_directory):
    text = "video,subject,sex,stop,AU6,codng\nmissing.mp4,a,,,,\nv/b.mp4,b,femal,x,2,\nv/b.mp4,,,,,\n"
    text += "v/b.mp4,c,f,,,\nv/b.mp4,C,,,,\nv/b.mp4,c,m,,,\n"
    with pytest.raises(UserError) as exception_info:
        parse_sheet(sheet_directory, text)
    for expected in (
        *("row 2: video 'missing.mp4'", "row 3: sex 'femal'", "row 3: stop 'x'", "row 3: au6 '2'"),
        *("row 4: no subject", "row 6: subject 'C' differs only in case from 'c' in row 5"),
        *("row 7: 'c' is male", "'codng' looks like 'coding'"),
    ):
        assert expected in str(exception_info.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,AU1\n0,1\n0,0\n", "row 3: frame 0 is listed twice"),
        ("frame,AU1\n0,0.7\n", "row 2: au1 '0.7' is not 0, 1 or empty"),
        ("frame,AU1\n1.000,1\n", "frame '1.000'"),
        ("frame,AU1,AU01\n0,1,1\n", "both AU1"),
        ("frame,AU1,AU1\n0,1,1\n", "appears twice"),
        ("frame,AU1\n0,1,1\n", "more cells"),
        ("frame,AU12_c\n0,1\n", "no AU column"),
        ("frame,AU1\n", "no rows"),
        ("time,AU1\n0,1\n", "names frame"),
    ],
)
def test_read_coding_rejects_ambiguous_table(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_coding(write_text_file(tmp_path / "c.csv", text))


def test_read_coding_prefers_presence_column_to_probability(tmp_path):
    coding = read_coding(
        write_text_file(tmp_path / "c.csv", "frame,tracked,AU12,AU12_present\n1e+05,0,,\n0,1,0.93,1\n")
    )
    np.testing.assert_array_equal(coding.codes[12], [1, np.nan])


@given(st.dictionaries(st.integers(0, 10**7), st.tuples(*[st.sampled_from([0, 1, np.nan])] * 2), min_size=1))
def test_write_coding_round_trips(tmp_path_factory, codes_by_frame):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    coding = (
        pd.DataFrame.from_dict(codes_by_frame, "index", np.float32, [4, 12]).rename_axis("frame").sort_index()
    )
    write_coding(path, coding)
    pd.testing.assert_frame_equal(read_coding(path).codes, coding, check_index_type=False)


@given(st.binary(max_size=40) | st.text('01,;"\n\r\0 .-', max_size=40).map(str.encode))
def test_read_coding_raises_only_user_error_for_arbitrary_bytes(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(b"frame,AU1\n" + body)
    with suppress(UserError):
        assert read_coding(path).codes[1].dropna().isin([0, 1]).all()


def test_parse_seconds_accepts_time_formats_and_rejects_ambiguous_comma():
    assert [parse_seconds(text) for text in ("75.5", "75,5", "1:15.5", "0:01:15,5", "75.5 s")] == [75.5] * 5
    assert parse_seconds("-2") == -2
    with pytest.raises(ValueError, match="unambiguous"):
        parse_seconds("1,234")


def test_write_table_escapes_formulas(tmp_path):
    write_table(tmp_path / "t.csv", pd.DataFrame({"subject": ["=1+1", "@a", "001"], "t": [-1.5, 2, np.nan]}))
    assert (tmp_path / "t.csv").read_text().splitlines() == ["subject,t", "'=1+1,-1.5", "'@a,2", "001,"]
