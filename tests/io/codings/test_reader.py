import io
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from formats import (
    read_code_string,
    write_all_formats,
    write_boris,
    write_observer,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from media import create_blank_image, encode_video, write_text_file

from kinrepro import UserError, agree, validate
from kinrepro.io import limits
from kinrepro.io.codings.coding import UNBOUNDED_SPAN, FrameTimestamps
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding
from kinrepro.io.sheet import read_sheet

CODES = pd.DataFrame(
    {1: [0] * 12, 6: [0, 0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1], 12: [1, 0, 0, 1, 1, 1, 1, 0, 1, 0, 0, 0]}
)
FRAME_TIMES_MS = [0, 33, 67, 100, 400, 433, 700, 1234, 1267, 1300, 1333, 1367]


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    """A video with a variable frame rate, whose timestamps start at 582 s."""
    path = tmp_path_factory.mktemp("formats") / "a.mkv"
    return encode_video(
        path, [create_blank_image()[:32, :32]] * 12, timestamps_ms=[582_000 + time for time in FRAME_TIMES_MS]
    )


@pytest.fixture(scope="module")
def coding_paths(video_path):
    return write_all_formats(video_path.parent, CODES, np.divide([*FRAME_TIMES_MS, 1400], 1000))


def test_agree_and_validate_read_same_codes_from_every_format(video_path, coding_paths):
    assert len(coding_paths) == 15
    for path in coding_paths:
        table = agree(path, coding_paths[0], video=video_path, coded="all")
        assert table["au"].tolist() == [1, 6, 12, "mean"], path
        assert (table["kappa"] == 1).all() and (table["n"] == 12).all(), path
        assert table["base_rate"][:3].tolist() == CODES.mean().tolist(), path
    rows = "".join(f"a.mkv,infant,{path.name},{path.name},all\n" for path in coding_paths)
    recordings = validate(
        write_text_file(video_path.with_name("sheet.csv"), f"video,subject,coding,coder,coded\n{rows}")
    )
    for coder, codes in recordings.codings.items():
        assert codes.reindex(columns=CODES.columns).to_numpy().tolist() == CODES.to_numpy().tolist(), coder


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([24000 / 1001, 25, 30000 / 1001, 60, 120]))
def test_agree_aligns_every_format_at_any_frame_rate(tmp_path_factory, seed, fps):
    codes = pd.DataFrame(np.random.default_rng(seed).integers(2, size=(90, 3)), columns=[1, 6, 12])
    plain_path, *other_paths = write_all_formats(
        tmp_path_factory.getbasetemp() / "rates", codes, np.arange(91) / fps
    )
    for path in other_paths:
        table = agree(plain_path, path, fps=fps, coded="all")
        assert table.iloc[-1][["n", "kappa"]].tolist() == [90, 1], path


@settings(max_examples=400)
@given(st.data())
def test_read_coding_returns_codes_or_user_error_for_damaged_file(video_path, coding_paths, data):
    candidate_paths = [*coding_paths, coding_paths[7] / "SN001_au6.txt"]
    source_path = data.draw(st.sampled_from([path for path in candidate_paths if path.is_file()]))
    random_bytes = st.binary(max_size=4) | st.text('0159,;.:"<>/()\\\n\t\0 -e²', max_size=6).map(str.encode)

    def corrupt_bytes(content):
        for _ in range(data.draw(st.integers(1, 3))):
            index = data.draw(st.integers(0, len(content)))
            content = (
                content[:index]
                + data.draw(random_bytes)
                + content[index + data.draw(st.sampled_from([0, 1, 3, 20, 9999])) :]
            )
        return content

    path = source_path.parent.parent / source_path.name
    path.write_bytes(corrupt_bytes(source_path.read_bytes()))
    if zipfile.is_zipfile(source_path) and data.draw(st.booleans()):
        with zipfile.ZipFile(source_path) as source_archive, zipfile.ZipFile(path, "w") as damaged_archive:
            for name in source_archive.namelist():
                content, is_data_member = source_archive.read(name), name.endswith(("db", "sheet1.xml"))
                damaged_archive.writestr(name, corrupt_bytes(content) if is_data_member else content)
    with suppress(UserError):
        codes = read_coding(path).to_frame_codes(
            FrameTimestamps(np.arange(20) / 10, video_path), [12], UNBOUNDED_SPAN
        )
        assert np.isin(codes.fillna(0), [0, 1]).all() and codes.index.is_unique
    with pytest.raises(UserError):
        read_sheet(path)


def test_read_coding_rejects_files_over_limits(tmp_path, monkeypatch):
    for name in ("bomb.opf", "bomb.xlsx"):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("db", "#4")
            archive.infolist()[0].file_size = 3 * 10**9
        (tmp_path / name).write_bytes(buffer.getvalue())
        with pytest.raises(UserError, match="expands to 3,000 MB, where the limit is 200 MB"):
            read_coding(tmp_path / name)
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.MAX_TABLE_BYTES + limits.MB)
    with pytest.raises(UserError, match="the limit for this kind of file is 2,000 MB"):
        read_coding(tmp_path / "large.csv")
    entity_xml = (
        '<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]><ANNOTATION_DOCUMENT>&e;</ANNOTATION_DOCUMENT>'
    )
    with pytest.raises(UserError, match="not an ELAN file"):
        read_coding(write_text_file(tmp_path / "a.eaf", entity_xml))
    monkeypatch.setattr(limits, "MAX_ROW_COUNT", 2)
    with pytest.raises(UserError, match="over the limit of 2 rows"):
        read_coding(write_text_file(tmp_path / "a.csv", "frame,AU1\n0,1\n1,1\n2,1\n"))


def test_read_coding_selects_and_times_real_boris_and_datavyu_events(real_data, tmp_path):
    code_map_path = write_text_file(tmp_path / "map.csv", "code,au\ns,12\np,6\nhand=right,12\nlook,4\n")

    def read_real_coding(name, select, offset=0):
        return read_coding(
            real_data / "codings" / name, CodingReadOptions(select, code_map_path, offset=offset)
        )

    assert read_real_coding("boris_aggregated.tsv", "video_test_25fps_180s.mp4; (none)").spans[12] == [
        (1.8, 8.125),
        (10.25, 23.35),
        (26.775, 31.475),
    ]
    assert read_real_coding("boris_aggregated.tsv", "video_test_25fps_360s.mp4; subject1", 180).spans[12] == [
        (266.165, 276.69),
        (280.965, 294.215),
    ]
    with pytest.raises(UserError, match="cumulative over the videos"):
        read_real_coding("boris_aggregated.tsv", "video_test_25fps_360s.mp4; subject1")
    with pytest.raises(UserError, match="'childhands', 'parenthands'"):
        read_real_coding("datavyu.opf", "")
    opf_coding = read_real_coding("datavyu.opf", "parenthands")
    csv_coding = read_real_coding("datavyu_script_export.csv", "")
    assert opf_coding.spans[12][0] == pytest.approx((323.576, 344.652)) and "hand=both" in opf_coding.notes[0]
    for au in (4, 12):
        np.testing.assert_allclose(opf_coding.spans[au], csv_coding.spans[au])
    with pytest.raises(UserError, match=r"no FACS code.*hand=left"):
        read_coding(real_data / "codings/datavyu.opf")


@pytest.mark.parametrize("write_events", [write_boris, write_observer])
def test_read_coding_selects_observation_and_subject_by_option_or_sheet(tmp_path, write_events):
    rows = [("v1", "007", "12", 0, 0.2), ("v1", "mother", "12", 0.5, 0.7), ("v2", "007", "12", 0.8, 0.9)]
    path = write_events(tmp_path / "events.txt", rows)
    for select, expected_message in {"": "observation: 'v1', 'v2'", "v1": "subject: '007', 'mother'"}.items():
        with pytest.raises(UserError, match=expected_message):
            read_code_string(path, select=select)
    assert read_code_string(path, select="v1; Mother") == "0000011000"
    assert read_code_string(path, video=tmp_path / "V1.mp4", sheet_values={"subject": "007"}) == "1100000000"
    with pytest.raises(UserError, match="no match for select='mother'"):
        read_code_string(path, select="v2; mother")


def test_read_coding_does_not_import_yaml_for_table(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "frame,AU12\n0,1\n")
    script = (
        "import pathlib, sys; from kinrepro.io.codings.reader import read_coding; "
        "read_coding(pathlib.Path(sys.argv[1])); assert 'yaml' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
