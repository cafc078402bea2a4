import zipfile

import pytest
from formats import read_code_string, write_opf
from media import write_text_file

from kinrepro import UserError
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding


def test_read_opf_requires_select_for_two_numeric_fields(tmp_path):
    heading = "face (MATRIX,true,)-code|NOMINAL,note|NOMINAL,level|NOMINAL"
    path = write_opf(tmp_path / "a.opf", {heading: [("12,a\\, 4,13", 0, 0.199), (",,", 0.5, 0.6)]})
    with pytest.raises(UserError, match=r"'face\.code', 'face\.level'"):
        read_code_string(path)
    assert read_code_string(path, select="face.code") == "1100000000"
    assert read_coding(path, CodingReadOptions("face.code")).aus == {12}


def test_read_opf_selects_subject_named_in_field(tmp_path):
    cells = [("12,baby", 0, 0.2), ("12,mom", 0.5, 0.7)]
    path = write_opf(tmp_path / "a.opf", {"face (MATRIX,true,)-code|NOMINAL,who|NOMINAL": cells})
    with pytest.raises(UserError, match="subject: 'baby', 'mom'"):
        read_code_string(path)
    assert read_code_string(path, select="baby") == "1100000000"


def test_read_opf_applies_track_offset(tmp_path):
    cells = {"AU12 (MATRIX,true,)-code|NOMINAL": [("x", 2.2, 2.4)]}
    path = write_opf(tmp_path / "a.opf", cells, {"a.mp4": 2000, "a.wav": 500})
    assert read_code_string(path) == read_code_string(path, offset=2) == "0011000000"
    write_opf(path, cells, {"a.mp4": 2000, "b.mp4": 1700})
    assert read_code_string(path, video=tmp_path / "b.mp4") == "0000011000"
    with pytest.raises(UserError, match=r"more than one video: 'a\.mp4', 'b\.mp4'"):
        read_code_string(path)
    write_opf(path, cells, {"1/a.mp4": 2000, "2/a.mp4": 1700})
    assert read_code_string(path, select="/v/1/a.mp4") == "0011000000"


def test_read_opf_reads_only_required_members(tmp_path, monkeypatch):
    columns = {"AU12 (MATRIX,true,)-code|NOMINAL": [("x", 2.2, 2.4)]}
    path = write_opf(tmp_path / "a.opf", columns, {"a.mp4": 2000, "a.wav": 500})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("thumbnail.png", b"\x89PNG")
    member_names, read_member = [], zipfile.ZipFile.read

    def record_read(archive, name):
        member_names.append(name)
        return read_member(archive, name)

    monkeypatch.setattr(zipfile.ZipFile, "read", record_read)
    read_coding(path)
    assert sorted(member_names) == ["0", "db", "project"]
    member_names.clear()
    read_coding(path, CodingReadOptions(offset=2))
    assert member_names == ["db"]


def test_read_export_rejects_by_frame_export_with_empty_column(tmp_path):
    header = "nFrame,time," + "".join(f"AU{au}.ordinal,AU{au}.onset,AU{au}.offset," for au in (6, 12))
    path = write_text_file(tmp_path / "a.csv", f"{header}\n1,0,1,0,100,1,0,200,\n")
    assert read_code_string(path) == "1100000000"
    with pytest.raises(UserError, match="under the wrong names"):
        read_code_string(write_text_file(path, f"{header}\n1,0,1,0,200,\n"))
