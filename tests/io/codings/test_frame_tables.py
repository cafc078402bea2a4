import pandas as pd
import pytest
from formats import read_code_string
from media import write_text_file

from kinrepro import UserError, agree
from kinrepro.io.codings.options import CodingReadOptions
from kinrepro.io.codings.reader import read_coding


def test_failed_and_uncodable_frames_are_unknown(tmp_path):
    expected_codes_by_text = {
        "frame, success, AU12_r, AU12_c\n1,1,0.2,1\n2,0,0,0\n3,1,3,0\n": "1.0",
        "FaceScore,AU12,frame\n0.9,0.7,0\n,,1\n0.9,0.2,2\n": "1.0",
        "Frame,Occ_au_12,x_0,y_0\n0,0.7,0.4,0.4\n1,0,0,0\n2,0.2,0.4,0.4\n": "1.0",
        "0,6,12,99\n2,0,1,0\n3,0,0,1\n4,1,9,9\n5,1,0,9\n": ".1..0",
    }
    for text, expected in expected_codes_by_text.items():
        assert read_code_string(write_text_file(tmp_path / "a.csv", text)) == expected.ljust(10, ".")
    disfa_path = write_text_file(tmp_path / "SN001_au12.txt", "1,0\n2,1\n3,2\n")
    assert (read_code_string(disfa_path)[:4], read_code_string(disfa_path, min_intensity=2)[:4]) == (
        "011.",
        "001.",
    )


def test_read_frame_table_handles_markers_sides_and_subjects(tmp_path):
    text = "frame,subject,L12,AU12R,uncodable,AU4 brow\n0,a,0,1,0,1\n1,a,0,0,1,1\n2,a,0,0,,1\n3,b,1,1,,1\n"
    path = write_text_file(tmp_path / "a.csv", text)
    assert read_code_string(path, select="a") == "1.0......."
    assert "'au4 brow'" in read_coding(path, CodingReadOptions("a")).notes[0]
    with pytest.raises(UserError, match="'Person_0', 'Person_1'"):
        read_code_string(
            write_text_file(path, "frame,FaceRectX,Identity,AU12\n0,9,Person_0,0.9\n1,9,Person_1,0.1\n")
        )
    with pytest.raises(UserError, match="another frame rate than --fps"):
        agree(
            write_text_file(path, "frame,timestamp,success,AU12_c\n1,0,1,1\n61,2,1,1\n"),
            path,
            fps=25,
            coded="0-2",
        )


@pytest.mark.parametrize(
    ("text", "select"),
    [
        ("frame,face_id,success,AU12_c\n1,0,1,0\n1,1,1,1\n2,0,1,0\n3,1,1,1\n3,0,1,0\n", "1"),
        ("frame,FaceRectX,AU12\n0,300,0.1\n0,20,0.9\n1,290,0.1\n2,25,0.9\n2,310,0.1\n", "left"),
    ],
)
def test_selected_face_is_unknown_where_only_another_is_detected(tmp_path, text, select):
    with pytest.raises(UserError, match=f"more than one face: .*'{select}'"):
        read_code_string(path := write_text_file(tmp_path / "a.csv", text))
    assert read_code_string(path, select=select) == "1.1......."


def test_reused_face_id_is_rejected_and_positions_are_selectable(tmp_path):
    rows = "1,0,1,100,0\n1,1,1,900,1\n2,0,1,110,0\n5,0,1,900,1\n"
    path = write_text_file(tmp_path / "a.csv", "frame,face_id,success,x_0,AU12_c\n" + rows)
    with pytest.raises(
        UserError, match=r"row 5: face 0 reappears at another face's position.*'left', 'right'"
    ):
        read_code_string(path, select="0")
    assert (
        read_code_string(path, select="left")
        == read_code_string(path, sheet_values={"face": "left"})
        == "00........"
    )
    assert read_code_string(path, select="right") == "1...1....."
    no_gap_path = write_text_file(path, path.read_text().replace("\n5,", "\n3,"))
    assert read_code_string(no_gap_path, select="0") == "001......."
    small_shift_path = write_text_file(
        path, "frame,face_id,success,x_0,AU12_c\n" + rows.replace("110", "490").replace("0,1,900", "0,1,510")
    )
    assert read_code_string(small_shift_path, select="0") == "00..1....."


def test_pyfeat_video_is_selected_by_file_name_or_by_path_if_names_repeat(tmp_path):
    text = "frame,input,AU12\n0,1/a.mp4,0.9\n0,2/{}.mp4,0.1\n"
    path = write_text_file(tmp_path / "a.csv", text.format("b"))
    assert read_code_string(path, video=tmp_path / "b.mp4") == "0........."
    with pytest.raises(UserError, match=r"more than one video: '1/a\.mp4', '2/a\.mp4'"):
        read_code_string(write_text_file(path, text.format("a")), video=tmp_path / "a.mp4")
    assert read_code_string(path, select="1/a.mp4") == "1........."


def test_pyafar_first_frame_is_inferred_or_requires_select(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "Frame,Occ_au_12\n1,0.9\n3,0.1\n")
    with pytest.raises(UserError, match="'from 0', 'from 1'"):
        read_coding(path, video_frame_count=10)
    assert read_code_string(path, select="from 0") == ".1.0......"
    assert read_coding(path, video_frame_count=3).codes.index.tolist() == [0, 2]


def test_pyafar_person_id_precedes_face_index_and_minus_one_is_no_face(tmp_path):
    rows = "0,0,1,0.1\n0,1,2,0.9\n1,0,2,0.9\n2,0,2,-1.0\n"
    path = write_text_file(tmp_path / "a.csv", "Frame,Face_Index,Person_ID,Occ_au_12\n" + rows)
    assert (read_code_string(path, select="1"), read_code_string(path, select="2")) == (
        "0.........",
        "11........",
    )
    renumbered_path = write_text_file(path, "Frame,Person_ID,Occ_au_12\n0,0,0.9\n1,-1,-1\n2,3,0.1\n")
    assert (
        read_code_string(renumbered_path, select="0; 3")
        == read_code_string(renumbered_path, select="all")
        == "1.0......."
    )


def test_pyafar_placeholder_row_is_unknown_with_decimal_commas(tmp_path):
    path = write_text_file(tmp_path / "a.csv", "Frame;Occ_au_12;x_0;y_0\n0;0,7;0,4;0,4\n1;0,0;0,0;0,0\n")
    assert read_code_string(path) == "1........."


def test_pyafar_minus_one_is_not_replaced_in_frame_column(tmp_path):
    with pytest.raises(UserError, match="row 3: frame '-1' is not"):
        read_coding(write_text_file(tmp_path / "a.csv", "Frame,Occ_au_12\n0,0.7\n-1,-1\n"))


@pytest.mark.parametrize("name", ["codings/openface_old.csv", "clips/talking_openface.csv"])
def test_read_frame_table_matches_real_openface_tables(real_data, name):
    expected = pd.read_csv(real_data / name, skipinitialspace=True).query("success == 1")
    codes = read_coding(real_data / name).codes.dropna()
    assert codes.index.tolist() == (expected["frame"] - 1).tolist() and len(codes.columns) == 18
    assert all(codes[au].tolist() == expected[f"AU{au:02}_c"].tolist() for au in codes)


@pytest.mark.parametrize("name", ["pyfeat_v1.csv", "pyfeat_v2.csv"])
def test_read_frame_table_matches_real_pyfeat_tables(real_data, name):
    expected = pd.read_csv(real_data / "codings" / name)
    codes = read_coding(real_data / "codings" / name).codes
    assert codes.index.tolist() == expected["frame"].tolist() and len(codes.columns) == 20
    assert all(codes[au].tolist() == (expected[f"AU{au:02}"] >= 0.5).tolist() for au in codes)
