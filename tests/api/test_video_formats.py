"""Videos in the formats that cameras write give the landmarks, times and rows of a progressive H.264 clip."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from av.codec.context import Flags
from media import encode_video, render_face, write_text_file

from kinrepro import load_settings, track
from kinrepro.infant.expressiveness import score_subjects
from kinrepro.infant.study import compute_untracked_percentages, prepare_study
from kinrepro.io.video_reader import read_frame_times, read_frames
from kinrepro.pipeline.sources import Sources

FRAME_COUNT = 8
VARIABLE_MILLISECONDS = [0, 33, 100, 133, 400, 433, 466, 900]


def render_frame(frame_time):
    """Render a moving head at `frame_time` (in frames), so that two interlaced fields differ."""
    image = render_face(yaw=3 * frame_time - 10, aus={12: frame_time / FRAME_COUNT})
    image = cv2.resize(image, (480, 480), interpolation=cv2.INTER_CUBIC)
    return np.roll(np.pad(image, [(0, 0), (80, 80), (0, 0)], "edge"), round(8 * frame_time), axis=1)


def track_landmarks(path):
    """Return the frame times, and the landmarks with shape (frames, 49, 2)."""
    table = pd.read_csv(track(path, path.parent / path.suffix[1:], jobs=1)[0])
    return table["time"], np.stack([table.filter(regex=f"^{axis}_") for axis in "xy"], axis=2)


@pytest.fixture(scope="module")
def images():
    return [render_frame(index) for index in range(FRAME_COUNT)]


@pytest.fixture(scope="module")
def expected_landmarks(images, tmp_path_factory):
    return track_landmarks(encode_video(tmp_path_factory.mktemp("progressive") / "a.mp4", images))[1]


def encode_interlaced_video(path, images, top_field_first):
    def configure_stream(stream):
        stream.codec_context.flags |= Flags.interlaced_dct
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.codec_context.options = {"x264-params": "tff=1" if top_field_first else "bff=1"}

    interlaced_images = [image.copy() for image in images]
    for index, image in enumerate(interlaced_images):
        image[top_field_first::2] = render_frame(index + 0.5)[top_field_first::2]
    anamorphic_images = [
        cv2.resize(image, (480, 480), interpolation=cv2.INTER_AREA) for image in interlaced_images
    ]
    graph = av.filter.Graph()
    source = graph.add_buffer(width=480, height=480, format="rgb24", time_base=Fraction(1, 1000))
    field_order = graph.add("setfield", "tff" if top_field_first else "bff")
    graph.link_nodes(source, field_order, graph.add("buffersink")).configure()
    return encode_video(path, anamorphic_images, configure_stream=configure_stream, filter_graph=graph)


ENCODERS = {
    "rotated.mov": lambda path, images: encode_video(
        path,
        [np.rot90(image, -1) for image in images],
        configure_stream=lambda stream: stream.set_display_rotation(90),
    ),
    "variable_rate.mp4": lambda path, images: encode_video(path, images, timestamps_ms=VARIABLE_MILLISECONDS),
    "nonzero_start.ts": lambda path, images: encode_video(
        path, images, timestamps_ms=range(582_000, 583_000, 100)
    ),
    "top_field_first.mts": lambda path, images: encode_interlaced_video(path, images, top_field_first=True),
    "bottom_first.mts": lambda path, images: encode_interlaced_video(path, images, top_field_first=False),
    "10_bit.mkv": lambda path, images: encode_video(path, images, "libx265", "yuv420p10le"),
    "odd size é 照片.mkv": lambda path, images: encode_video(
        path, [image[:-1, :-1] for image in images], "ffv1", "yuv444p"
    ),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_track_gives_same_landmarks_for_each_format(images, expected_landmarks, tmp_path, name):
    times, landmarks = track_landmarks(path := ENCODERS[name](tmp_path / name, images))
    milliseconds = VARIABLE_MILLISECONDS if "variable" in name else 100 * np.arange(FRAME_COUNT)
    expected_times = pytest.approx(np.divide(milliseconds, 1000))
    assert times.tolist() == expected_times and read_frame_times(path) == expected_times
    eye_vectors = expected_landmarks[:, 19:25].mean(axis=1) - expected_landmarks[:, 25:31].mean(axis=1)
    mean_errors = np.linalg.norm(landmarks - expected_landmarks, axis=2).mean(axis=1)
    assert (mean_errors / np.linalg.norm(eye_vectors, axis=1)).max() < 0.02


def test_track_keeps_all_greyscale_frames_at_120_fps(images, tmp_path):
    with av.open(str(path := tmp_path / "a.avi"), "w") as container:
        stream = container.add_stream("ffv1", 120, width=640, height=480, pix_fmt="gray")
        for image in (*images, None):
            container.mux(stream.encode(None if image is None else av.VideoFrame.from_ndarray(image)))
    times, landmarks = track_landmarks(path)
    assert times.tolist() == pytest.approx(np.arange(FRAME_COUNT) / 120, abs=1e-6)
    assert not np.isnan(landmarks).any()


def test_study_gives_same_tables_for_concatenated_and_separate_clips(cohort_sheet, tmp_path):
    concatenated_rows, separate_rows = [], []
    for subject, rows in pd.read_csv(cohort_sheet.with_name("truth.csv"), dtype=str)[:10].groupby("subject"):
        clips = [
            [frame.image.to_rgb() for frame in read_frames(cohort_sheet.parent / video)]
            for video in rows["video"]
        ]
        codes = [pd.read_csv(cohort_sheet.parent / name) for name in rows["coding"]]
        encode_video(tmp_path / f"{subject}.mkv", clips[0] + clips[1], "ffv1")
        pd.concat(codes).assign(frame=range(48)).to_csv(tmp_path / f"{subject}.csv", index=False)
        for index, row in enumerate(rows.itertuples()):
            encode_video(tmp_path / f"{subject}{index}.mkv", clips[index], "ffv1")
            separate_rows.append(
                f"{subject},{row.task},{subject}{index}.mkv,{cohort_sheet.parent / row.coding},,"
            )
            concatenated_rows.append(
                f"{subject},{row.task},{subject}.mkv,{subject}.csv,{2.4 * index},{2.4 * (index + 1)}"
            )
    settings, studies = load_settings("smoke", overrides=["cnn.max_samples=300"]), []
    for name, rows in {"concatenated.txt": concatenated_rows, "separate.txt": separate_rows}.items():
        sheet_path = write_text_file(
            tmp_path / name, "\n".join(["subject,task,video,coding,start,stop", *rows])
        )
        studies.append(prepare_study(settings, Sources([sheet_path]), jobs=1))
    pd.testing.assert_frame_equal(*map(compute_untracked_percentages, studies))
    pd.testing.assert_frame_equal(*(study.agreement("test") for study in studies))
    pd.testing.assert_frame_equal(*map(score_subjects, studies))
    np.testing.assert_allclose(
        *(study.recordings.sort_codes(study.probabilities) for study in studies), atol=1e-6
    )
