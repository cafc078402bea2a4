import pytest
from formats import read_code_string
from media import write_text_file

from kinrepro import UserError

LEGACY_HEADER = "Media file,Subject,Behavior,Start (s),Stop (s)\n"


def test_read_boris_crops_events_to_selected_video(tmp_path):
    header = "Source,Media duration (s),Behavior,Start (s),Stop (s),Media file name\n"
    format_row = "player #1:C:/v/a.mp4;C:/v/b.mp4|player #2:c.mp4,1.000;1.000|2.000,{},{},{},{}\n".format
    events = (
        format_row("AU12", 0.8, 1.2, "a.mp4")
        + format_row("AU6", 0.5, 1, "a.mp4")
        + format_row("AU12", 1.5, 1.7, "b.mp4")
    )
    path, first_video, second_video = (tmp_path / name for name in ("boris.csv", "a.mp4", "b.mp4"))
    assert read_code_string(write_text_file(path, header + events), video=first_video) == "0000000011"
    assert (
        read_code_string(path, video=second_video)
        == read_code_string(path, video=second_video, offset=1)
        == "1100011000"
    )
    assert read_code_string(path, 6, video=second_video) == "0" * 10
    assert (
        read_code_string(
            write_text_file(path, header + format_row("AU12", 1.5, 1.7, "b.mp4")), video=second_video
        )
        == "0000011000"
    )
    older_export_path = write_text_file(path, (header + events).replace("Source", "Description"))
    assert read_code_string(older_export_path, video=second_video, offset=1) == "1100011000"
    rows = f"infant,{format_row('AU12', 0, 0.5, 'a.mp4')}sister,{format_row('AU12', 1, 1.5, 'b.mp4')}"
    write_text_file(path, f"Subject,{header}{rows}")
    assert read_code_string(path, video=second_video, sheet_values={"subject": "infant"}) == "0" * 10


def test_read_boris_keeps_subjects_of_other_videos_in_older_export(tmp_path):
    rows = "a.mp4,infant,AU12,0,0.5\nb.mp4,sister,AU12,1,1.5\n"
    path = write_text_file(tmp_path / "boris.csv", LEGACY_HEADER + rows)
    options = {"video": tmp_path / "b.mp4", "offset": 1}
    assert read_code_string(path, sheet_values={"subject": "infant"}, **options) == "0" * 10
    assert read_code_string(path, select="sister", **options) == "1111100000"
    with pytest.raises(UserError, match="more than one subject: 'infant', 'sister'"):
        read_code_string(path, **options)


def test_read_boris_selects_by_path_if_older_export_repeats_file_name(tmp_path):
    rows = "1/a.mp4,,AU12,0,0.2\n2/a.mp4,,AU12,0.5,0.7\n"
    path = write_text_file(tmp_path / "boris.csv", LEGACY_HEADER + rows)
    with pytest.raises(UserError, match=r"more than one video: '1/a\.mp4', '2/a\.mp4'"):
        read_code_string(path, video=tmp_path / "a.mp4")
    assert read_code_string(path, select="1/a.mp4") == "1100000000"


def test_read_boris_accepts_missing_stop_only_for_point_event(tmp_path):
    text = "Behavior,Behavior type,Start (s),Stop (s)\nAU12,{},0.25,NA\n"
    assert read_code_string(write_text_file(tmp_path / "boris.csv", text.format("POINT"))) == "0010000000"
    with pytest.raises(UserError, match="never stops"):
        read_code_string(write_text_file(tmp_path / "boris.csv", text.format("STATE")))
