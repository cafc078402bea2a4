import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import create_blank_image, render_face, write_text_file, write_untagged_video
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import kinrepro
from kinrepro import UserError
from kinrepro.api.overlay import BLUE, ORANGE, ROW_HEIGHT
from kinrepro.api.timeline import PLOT_WIDTH, compute_ticks, compute_timeline
from kinrepro.core.source_hashing import find_dependencies
from kinrepro.infant.study import check_inputs, prepare_study
from kinrepro.io.video_reader import read_frame_times, read_frames, read_header
from kinrepro.io.video_writer import write_video
from kinrepro.pipeline.sources import Sources

FRAME_TIMES = [0, 0.033, 0.1, 0.4, 0.433, 0.5, 0.9, 1.0]


@pytest.fixture(scope="module")
def clip_path(tmp_path_factory):
    """A variable-frame-rate video with two smiles and one frame with no face."""
    smile_image, path = render_face(aus={12: 1, 6: 1}), tmp_path_factory.mktemp("clip") / "=clip é.mp4"
    images = [
        render_face(),
        render_face(),
        smile_image,
        smile_image,
        create_blank_image(),
        smile_image,
        render_face(),
        render_face(),
    ]
    write_video(path, images, 10, simulated=True, times=FRAME_TIMES)
    return path


@pytest.fixture(scope="module")
def table_path(clip_path, svm_model_path):
    """The path of the AU table of `clip_path`, coded from a sheet in which one row's video is missing."""
    segments = ["play,0,0.4", "rest,0.4,", "rest,0.5,0.9"]
    rows = [f"{clip_path.name},a,{segment}" for segment in segments] + ["missing.mp4,b,play,,"]
    sheet_path = write_text_file(
        clip_path.with_name("s.csv"), "\n".join(["video,subject,task,start,stop", *rows])
    )
    with pytest.raises(UserError, match=r"1 of 2 files failed: .*missing\.mp4"):
        kinrepro.code(sheet_path, svm_model_path, clip_path.parent / "out", jobs=1, overlay=True, elan=True)
    return clip_path.parent / "out/=clip é.csv"


def test_code_matches_study_probabilities(cohort_sheet, smoke_settings, svm_model_path, tmp_path):
    assert len(kinrepro.code(cohort_sheet, svm_model_path, tmp_path)) == 16
    study = prepare_study(smoke_settings, Sources([cohort_sheet]), svm_model_path)
    for index, face_video in enumerate(study.recordings.videos):
        table = pd.read_csv(tmp_path / f"{face_video.path.stem}.csv", index_col="frame")
        expected, tracked_rows = study.probabilities.loc[index][12], table[table["tracked"] == 1]
        assert len(table) == 24 and tracked_rows.index.equals(expected.index)
        assert np.abs(tracked_rows["AU12"] - expected).mean() < 0.03
        assert tracked_rows["AU12_present"].tolist() == (tracked_rows["AU12"] >= 0.5).tolist()
        assert table.drop(tracked_rows.index)[["AU12", "AU12_present"]].isna().all(axis=None)


def test_simulated_model_rejects_real_video(smoke_settings, svm_model_path, tmp_path):
    real_video_path = write_untagged_video(
        tmp_path / "real.mp4", [render_face(), create_blank_image(), render_face()]
    )
    with pytest.raises(UserError, match="trained on simulated faces alone"):
        kinrepro.code(real_video_path, svm_model_path, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    sources = Sources([write_text_file(tmp_path / "s.csv", "video,subject\nreal.mp4,s\n")])
    for study_function in (check_inputs, prepare_study):
        with pytest.raises(UserError, match="trained on simulated faces alone"):
            study_function(smoke_settings, sources, svm_model_path)


def test_summary_lists_each_sheet_row_and_failure(table_path):
    presence = pd.read_csv(table_path).filter(like="_present")
    summary = pd.read_csv(table_path.parent / "summary/summary.csv")
    assert summary["recording"].tolist() == ["'=clip é", "'=clip é", "missing"]
    assert summary[["frames", "tracked"]][:2].to_numpy().tolist() == [[3, 1], [5, 0.8]]
    assert summary["AU12"][1] == presence["AU12_present"][3:].mean() == 0.5
    assert summary["expressiveness"][1] == pytest.approx(presence[3:].dropna().sum(axis=1).mean())
    assert summary["problem"].notna().tolist() == [False, False, True] and "hog-svm" in summary["model"][0]
    image = np.array(Image.open(table_path.parent / "summary/timeline.png"))
    assert min((image == colour).all(axis=2).sum() for colour in (BLUE, [0xBB] * 3)) > 3000


def test_overlay_keeps_frame_times_and_draws_landmarks_and_aus(table_path):
    overlay_path, table = table_path.with_suffix(".overlay.mp4"), pd.read_csv(table_path)
    assert read_frame_times(overlay_path) == pytest.approx(FRAME_TIMES, abs=1e-4)
    assert read_header(overlay_path).simulated
    presence_columns = list(table.filter(like="_present"))
    row_from_end = presence_columns.index("AU12_present") - len(presence_columns)
    label_y = row_from_end * ROW_HEIGHT + ROW_HEIGHT // 2
    for frame, is_tracked, present in zip(
        read_frames(overlay_path), table["tracked"], table["AU12_present"], strict=True
    ):
        image = frame.image.to_rgb().astype(int)
        assert ((np.abs(image - ORANGE).max(axis=2) < 45).sum() > 100) == is_tracked
        assert (np.abs(image[label_y, 66] - BLUE).max() < 45) == (present == 1)


def test_elan_export_matches_table_and_keeps_corrections(clip_path, table_path, svm_model_path, tmp_path):
    elan_path = shutil.copy(table_path.with_suffix(".eaf"), tmp_path)
    agreement = kinrepro.agree(elan_path, table_path, video=clip_path)
    assert (agreement["kappa"] == 1).all() and (agreement["n"] == 7).all() and len(agreement) > 5
    document = pympi.Eaf(elan_path)
    assert document.get_annotation_data_for_tier("AU12") == [(100, 433, "AU12"), (500, 900, "AU12")]
    document.add_annotation("AU12", 0, 33, "")
    document.to_file(elan_path)
    sheet_path = write_text_file(tmp_path / "s.csv", f"video,subject,coding\n{clip_path},a,{elan_path}\n")
    assert kinrepro.validate(sheet_path).manual[12].sum() == 4
    with pytest.raises(UserError, match="may hold corrections"):
        kinrepro.code(clip_path, svm_model_path, tmp_path, elan=True)
    assert len(pympi.Eaf(elan_path).get_annotation_data_for_tier("AU12")) == 3


@pytest.mark.parametrize("name", ["summary/summary.csv", "summary/timeline_2.png", "=clip é.overlay.mp4"])
def test_code_does_not_replace_user_file(clip_path, svm_model_path, tmp_path, name):
    user_file = write_text_file(tmp_path / name, "user content")
    with pytest.raises(UserError, match="not written by kinrepro"):
        kinrepro.code(clip_path, svm_model_path, tmp_path, overlay=True)
    assert user_file.read_text() == "user content" and not list(tmp_path.glob("*.csv"))


def test_code_rerun_replaces_only_generated_files(clip_path, table_path, svm_model_path, tmp_path):
    output_directory = shutil.copytree(table_path.parent, tmp_path / "out")
    timeline_path = output_directory / "summary/timeline.png"
    stale_page_path = shutil.copy(timeline_path, timeline_path.with_stem("timeline_2"))
    user_copy_path = shutil.copy(timeline_path, timeline_path.with_stem("timeline_2 marked"))
    (output_directory / "summary/summary.csv").unlink()
    kinrepro.code(clip_path, svm_model_path, output_directory, overlay=True)
    assert user_copy_path.exists() and not stale_page_path.exists()
    assert len(pd.read_csv(output_directory / "summary/summary.csv")) == 1


@pytest.mark.parametrize("keep_checksum", [False, True])
def test_code_does_not_replace_edited_timeline(
    clip_path, table_path, svm_model_path, tmp_path, keep_checksum
):
    output_directory = shutil.copytree(table_path.parent, tmp_path / "out")
    image, metadata = Image.open(path := output_directory / "summary/timeline.png"), PngInfo()
    metadata.add_text("kinrepro", image.info["kinrepro"] if keep_checksum else "")
    image.putpixel((5, 5), (255, 0, 0))
    image.save(path, pnginfo=metadata, dpi=(160, 160))
    with pytest.raises(UserError, match="would be overwritten"):
        kinrepro.code(clip_path, svm_model_path, output_directory)


def test_starter_codes_real_video_with_caveat_and_no_slow_imports(tmp_path):
    real_video_path = write_untagged_video(
        tmp_path / "real.mp4", [render_face()] * 2 + [render_face(aus={12: 1, 6: 0.6})] * 2
    )
    script = "import sys, kinrepro; kinrepro.code(sys.argv[1]); print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", script, real_video_path], cwd=tmp_path, capture_output=True, text=True
    )
    assert "kinrepro.api.summary" in result.stdout and "Not caching" not in result.stderr, result.stderr
    slow_libraries = {"torch", "numba", "pandas", "matplotlib", "scipy", "sklearn", "pydantic"}
    assert not slow_libraries & set(result.stdout.split())
    assert pd.read_csv(tmp_path / "coded/real.csv")["AU12_present"].tolist() == [0, 0, 1, 1]
    assert "real infants" in pd.read_csv(tmp_path / "coded/summary/summary.csv")["model"][0]


def test_code_prefers_local_file_named_starter(clip_path, table_path, svm_model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(svm_model_path, "starter")
    [output_path] = kinrepro.code(clip_path, "starter")
    assert output_path.read_bytes() == table_path.read_bytes()


def test_table_cache_key_excludes_other_api_modules():
    dependencies = find_dependencies("kinrepro.api.frame_tables")
    assert [name for name in dependencies if name.startswith(("kinrepro.api", "kinrepro.reporting"))] == [
        "kinrepro.api.frame_tables"
    ]


@given(st.lists(st.floats(1e-3, 1e4), min_size=2, max_size=30), st.data())
def test_timeline_bin_shows_current_frame_and_tick_count_is_bounded(intervals, data):
    times, frame_count = np.cumsum(intervals), len(intervals)
    presence_values = st.lists(st.sampled_from([0, 1, np.nan]), min_size=frame_count, max_size=frame_count)
    presence = np.array(data.draw(presence_values))
    timeline = compute_timeline("", times, presence[:, None])
    bin_edges = np.linspace(*timeline.time_range, PLOT_WIDTH + 1)
    first_frames = np.searchsorted(times, bin_edges[:-1] - 1e-6, "right") - 1
    last_frames = np.searchsorted(times, bin_edges[1:] + 1e-6, "right") - 1
    single_frame_mask = first_frames == last_frames
    np.testing.assert_array_equal(
        timeline.present_fractions[0, single_frame_mask], presence[first_frames[single_frame_mask]]
    )
    assert 3 <= len(compute_ticks(*timeline.time_range)) <= 11
