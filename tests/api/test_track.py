import shutil

import numpy as np
import pandas as pd
import pytest
from media import create_blank_image, render_face, write_text_file, write_untagged_video
from PIL import Image

from kinrepro import UserError, track


@pytest.fixture
def clip_path(tmp_path):
    return write_untagged_video(tmp_path / "clip é.mp4", [render_face(), create_blank_image(), render_face()])


def test_track_writes_one_row_per_frame_with_empty_cells_if_untracked(clip_path, tmp_path):
    assert track(clip_path, tmp_path / "out") == [tmp_path / "out/clip é.csv"]
    table = pd.read_csv(tmp_path / "out/clip é.csv")
    landmark_columns = [f"{axis}_{index}" for axis in "xy" for index in range(49)]
    assert list(table) == ["frame", "time", "tracked", "yaw", "pitch", "roll", *landmark_columns]
    assert table.iloc[:, :3].to_numpy().tolist() == [[0, 0, 1], [1, 0.1, 0], [2, 0.2, 1]]
    assert table.iloc[:, 3:].isna().sum(axis=1).tolist() == [0, 101, 0]
    assert table["x_19"][0] < 120 < table["x_28"][0] and table["y_19"][0] < table["y_31"][0]


@pytest.mark.parametrize("image_size", [(1, 1), (2, 3), (1, 9000), (31_000, 2)])
def test_track_returns_no_face_for_narrow_image(tmp_path, image_size):
    Image.new("RGB", image_size).save(tmp_path / "a.png")
    assert pd.read_csv(track(tmp_path / "a.png", tmp_path)[0])["tracked"].tolist() == [0]


def test_track_gives_unique_table_names_to_equal_stems(clip_path, tmp_path):
    names = ["a/one.mp4", "b/One.mp4", "b/two.mp4", "b/two.mov", "b/three.mp4"]
    for name in names:
        shutil.copy(clip_path, write_text_file(tmp_path / name, ""))
    table_paths = track([tmp_path / name for name in [*names, names[0]]], tmp_path / "out", jobs=1)
    expected = ["a/one.csv", "b/One.csv", "b/two.mp4.csv", "b/two.mov.csv", "three.csv"]
    assert table_paths == [tmp_path / "out" / name for name in expected]
    assert all(path.exists() for path in table_paths)


def test_track_does_not_overwrite_manual_coding(clip_path, tmp_path):
    coding_path = write_text_file(clip_path.with_suffix(".csv"), "frame,AU12\n0,1\n")
    with pytest.raises(UserError, match="not written by kinrepro"):
        track(clip_path, tmp_path)
    assert coding_path.read_text() == "frame,AU12\n0,1\n"


def test_track_continues_after_missing_or_damaged_file(clip_path, tmp_path):
    with pytest.raises(UserError, match=r"missing\.mp4: no such file"):
        track(tmp_path / "missing.mp4", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(
        UserError, match=r"2 of 3 files failed:\s+.*bad\.mp4: damaged.*\s+.*missing\.mp4: no such"
    ):
        track(
            [write_text_file(tmp_path / "bad.mp4", "bad"), tmp_path / "missing.mp4", clip_path],
            tmp_path / "out",
            jobs=1,
        )
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["clip é.csv"]


def test_track_marks_ambiguous_faces_in_cache_only(tmp_path, monkeypatch):
    monkeypatch.setenv("KINREPRO_CACHE", str(tmp_path / "cache"))
    with pytest.raises(UserError, match=r"2 faces.*--face.*marked in") as exception_info:
        track(
            write_untagged_video(tmp_path / "a.mp4", [np.hstack([render_face(0), render_face(1)])] * 2),
            tmp_path / "out",
        )
    [image_path] = tmp_path.glob("cache/faces/*/faces.png")
    yellow_mask = (np.array(Image.open(image_path)) == (255, 255, 0)).all(axis=2)
    assert (
        str(image_path) in str(exception_info.value)
        and min(half.sum() for half in np.hsplit(yellow_mask, 2)) > 300
    )
    assert not list((tmp_path / "out").iterdir())
