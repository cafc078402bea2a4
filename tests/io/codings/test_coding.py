import pytest
from formats import read_code_string, write_eaf
from media import create_blank_image, write_text_file, write_untagged_video

from kinrepro import UserError, agree, validate


def test_to_frame_codes_leaves_uncoded_time_unknown(tmp_path):
    smile_tiers = {"AU12": [("", 0.3, 0.5)]}
    with pytest.raises(UserError, match="not which time was coded"):
        read_code_string(write_eaf(tmp_path / "a.eaf", smile_tiers), coded_span=None)
    assert (
        read_code_string(write_eaf(tmp_path / "a.eaf", smile_tiers)) == "0001100000"
        and read_code_string(write_eaf(tmp_path / "a.eaf", smile_tiers), 6) == "0" * 10
    )
    assert read_code_string(write_eaf(tmp_path / "a.eaf", smile_tiers), coded_span=(0.2, 0.7)) == "..01100..."
    marked_path = write_eaf(
        tmp_path / "a.eaf", smile_tiers | {"Coded": [("", 0.1, 0.8)], "uncodable": [("hand", 0.4, 0.6)]}
    )
    assert read_code_string(marked_path, coded_span=None) == read_code_string(marked_path) == ".001..00.."
    assert read_code_string(marked_path, coded_span=(0.3, 1)) == "...1..00.."


def test_agree_names_both_files_for_mismatched_length_or_frame_rate(tmp_path):
    video_path = write_untagged_video(tmp_path / "a.mp4", [create_blank_image()[:32, :32]] * 10)
    plain_path = write_text_file(tmp_path / "p.csv", "frame,AU12\n0,1\n")
    with pytest.raises(UserError, match=r"a\.eaf runs to 5\.0 s, but .*a\.mp4 has only 10 frames \(1\.0 s\)"):
        agree(
            plain_path, write_eaf(tmp_path / "a.eaf", {"AU12": [("", 4, 5)]}), video=video_path, coded="all"
        )
    assert agree(plain_path, tmp_path / "a.eaf", video=video_path, coded="all", offset=(0, 4))["acc"][0] == 1
    low_rate_path = write_text_file(
        tmp_path / "o.csv", "frame,timestamp,success,AU12_c\n1,0,1,1\n5,0.8,1,1\n"
    )
    with pytest.raises(
        UserError, match=r"o\.csv is at another frame rate than .*a\.mp4: it has 5 frames.*10 frames"
    ):
        agree(plain_path, low_rate_path, video=video_path)


def test_agree_requires_frame_rate_and_end_for_two_event_codings(tmp_path):
    path = write_eaf(tmp_path / "a.eaf", {"ann": [("12", 0, 0.4)], "bob": [("12", 0, 0.2), ("6", 0.9, 1)]})
    arguments = {"reference": path, "other": path, "select": ["ann", "bob"]}
    with pytest.raises(UserError, match="needs --video or --fps"):
        agree(**arguments, coded="0-1")
    with pytest.raises(UserError, match="the coded duration is unknown"):
        agree(**arguments, fps=10, coded="all")
    table = agree(**arguments, fps=10, coded="0-2")
    assert table[["n", "acc"]][:2].to_numpy().tolist() == [[20, 0.95], [20, 0.9]]
    assert table.attrs["notes"] == ["a.eaf: never mentioned, so counted as absent: AU6."]
    assert agree(**arguments, fps=10, coded="0-2", aus="12")["au"].tolist() == [12, "mean"]


def test_validate_counts_au_of_another_row_as_absent(tmp_path):
    for name, code in {"a": "12", "b": "6"}.items():
        write_untagged_video(tmp_path / f"{name}.mp4", [create_blank_image()[:32, :32] + int(code)] * 10)
        write_eaf(tmp_path / f"{name}.eaf", {"face": [(code, 0, 0.2)]})
    sheet_text = "video,subject,coding,stop\na.mp4,1,a.eaf,0.5\nb.mp4,2,b.eaf,{}\n"
    manual_codes = validate(write_text_file(tmp_path / "s.csv", sheet_text.format("0.5"))).manual
    assert manual_codes.count().to_dict() == {6: 10, 12: 10} and manual_codes.sum().tolist() == [2, 2]
    with pytest.raises(UserError, match=r"row 3: .*which time was coded"):
        validate(write_text_file(tmp_path / "s.csv", sheet_text.format("")))


def test_validate_notes_au_that_coder_never_mentions(tmp_path):
    write_untagged_video(tmp_path / "a.mp4", [create_blank_image()[:32, :32]] * 10)
    for name, code in {"ann": "6+12", "bob": "12"}.items():
        write_eaf(tmp_path / f"{name}.eaf", {"face": [(code, 0, 0.2)]})
    sheet_text = "video,subject,coding,coder,coded\na.mp4,1,ann.eaf,ann,all\na.mp4,1,bob.eaf,bob,all\n"
    notes = validate(write_text_file(tmp_path / "s.csv", sheet_text)).notes
    assert notes == ["Never mentioned by bob, so counted as absent: AU6."]
