import numpy as np
import pytest
from media import create_blank_image, render_face, write_text_file, write_untagged_video

from kinrepro import UserError, agree, load_settings, validate
from kinrepro.infant.study import compute_untracked_percentages, prepare_study
from kinrepro.pipeline.sources import Sources
from kinrepro.pipeline.tracking import track_videos


@pytest.fixture
def data_directory(tmp_path):
    """Holds `a.mp4`, which has ten frames in one second, and three codings of it."""
    write_untagged_video(tmp_path / "a.mp4", [render_face()] * 8 + [create_blank_image()] * 2)
    for name, codes in {"x": "0011 11100", "y": "1111111111", "long": "0" * 20 + "1" * 10}.items():
        rows = "".join(f"{frame},{code}\n" for frame, code in enumerate(codes))
        write_text_file(tmp_path / f"{name}.csv", f"frame,AU12\n{rows}")
    return tmp_path


def read_recordings(data_directory, sheet_text):
    return validate(write_text_file(data_directory / "sheet.csv", sheet_text))


def track_sheet(data_directory, sheet_text):
    return track_videos(read_recordings(data_directory, sheet_text).videos)


def test_track_videos_tracks_only_frames_of_tasks_that_share_video(data_directory):
    sheet_path = write_text_file(
        data_directory / "s.csv", "video,subject,task,start,stop\na.mp4,s,b,0.6,\na.mp4,s,a,0.1,0.3\n"
    )
    study = prepare_study(load_settings(), Sources([sheet_path]))
    tasks = study.recordings.frames["task"].droplevel(0).to_dict()
    assert tasks == {1: "a", 2: "a", 6: "b", 7: "b", 8: "b", 9: "b"}
    assert study.tracks.store.track["frame"].tolist() == [1, 2, 6, 7]
    assert compute_untracked_percentages(study).loc["s"].to_dict() == {"a": 0, "b": 50}


def test_manual_codes_prefer_first_coder_and_count_frames_once(data_directory):
    sheet_text = "video,subject,coding,coder,stop\na.mp4,s,x.csv,Zoe,\na.mp4,s,y.csv,Al,0.3\n"
    recordings = read_recordings(data_directory, sheet_text)
    expected = {0: 0, 1: 0, 2: 1, 3: 1, 5: 1, 6: 1, 7: 1, 8: 0, 9: 0}
    assert recordings.manual[12].droplevel(0).to_dict() == expected
    assert len(recordings.frames) == 10 and recordings.codings["al"][12].tolist() == [1, 1, 1]


def test_offset_is_coding_time_minus_video_time(data_directory):
    recordings = read_recordings(data_directory, "video,subject,coding,offset\na.mp4,s,long.csv,1.7\n")
    assert recordings.manual[12].tolist() == [0] * 3 + [1] * 7


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.mp4,s,,long.csv,,", r"long\.csv runs to frame 29, but .*a\.mp4 has only 10 frames"),
        ("a.mp4,s,,,5,", "not within"),
        ("a.mp4,s,,,0,45", "not within"),
        ("x.csv,s,,,,", r"row 2: .*x\.csv: damaged, or not a video"),
        ("a.mp4,s,,,,\na.mp4,t,,,0.5,", "row 3: covers the same frames as row 2, for another subject"),
        ("a.mp4,s,play,,,\na.mp4,s,rest,,,", "for another task"),
        ("a.mp4,s,,x.csv,,\na.mp4,s,,y.csv,,", "name two coders"),
    ],
)
def test_validate_reports_files_that_conflict_with_rows(data_directory, rows, message):
    with pytest.raises(UserError, match=message):
        read_recordings(data_directory, f"video,subject,task,coding,start,stop\n{rows}\n")


def test_track_videos_recomputes_changed_video(data_directory):
    assert len(track_sheet(data_directory, "video,subject\na.mp4,s\n").store) == 8
    write_untagged_video(data_directory / "a.mp4", [render_face()] * 3 + [create_blank_image()] * 7)
    assert len(track_sheet(data_directory, "video,subject\na.mp4,s\n").store) == 3


def test_track_videos_skips_photo_but_rejects_video_with_two_faces(data_directory):
    two_face_image = np.hstack([render_face(0), render_face(1)])
    write_untagged_video(data_directory / "photo.mp4", [two_face_image])
    write_untagged_video(data_directory / "clip.mp4", [two_face_image] * 2)
    tracks = track_sheet(data_directory, "video,subject\na.mp4,s\nphoto.mp4,t\n")
    assert len(tracks.store) == 8 and "photo.mp4" in tracks.list_caveats()[0]
    with pytest.raises(UserError, match=r"clip\.mp4.*2 faces"):
        track_sheet(data_directory, "video,subject\nclip.mp4,s\n")
    assert (
        len(track_sheet(data_directory, "video,subject,face\nclip.mp4,s,left\nclip.mp4,t,right\n").store) == 4
    )


def test_agree_limits_frames_to_coded_span_and_never_overwrites_inputs(data_directory):
    reference_path, other_path = data_directory / "x.csv", data_directory / "y.csv"
    assert agree(reference_path, other_path).iloc[0][["n", "acc"]].tolist() == [9, 5 / 9]
    for timing_options in ({"fps": 10}, {"video": data_directory / "a.mp4"}):
        assert agree(reference_path, other_path, coded="0.2-0.8", **timing_options).iloc[0][
            ["n", "acc"]
        ].tolist() == [5, 1]
    with pytest.raises(UserError, match="needs --video or --fps"):
        agree(reference_path, other_path, coded="0-1")
    with pytest.raises(UserError, match="would be overwritten"):
        agree(reference_path, other_path, out=other_path)
