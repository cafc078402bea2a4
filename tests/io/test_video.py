import select
import socket
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import encode_video, render_face, write_text_file, write_untagged_video
from PIL import Image, ImageOps

from kinrepro import UserError
from kinrepro.io.image import create_scaling_matrix
from kinrepro.io.video_reader import read_frame_times, read_frames, read_header, select_frame_range
from kinrepro.io.video_writer import write_video


def read_first_image(path):
    return next(read_frames(path)).image.to_rgb()


def compute_mean_error(actual, expected):
    assert actual.shape == expected.shape
    return np.abs(actual.astype(float) - expected).mean()


@pytest.fixture(scope="module")
def image():
    return render_face()[:200]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_read_frames_applies_exif_orientation(tmp_path, image, orientation):
    pil_image = Image.fromarray(render_face(yaw=30)[:200])
    exif = pil_image.getexif()
    exif[274] = orientation
    pil_image.save(path := tmp_path / "100% é 照片 %d.jpg", exif=exif, quality=95)
    assert (
        compute_mean_error(read_first_image(path), np.array(ImageOps.exif_transpose(Image.open(path)))) < 1.5
    )


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P"])
def test_read_frames_preserves_colours_of_odd_sized_png(tmp_path, image, mode):
    pil_image = Image.fromarray(image[:-1, :-1]).convert(mode, dither=Image.Dither.NONE)
    pil_image.save(tmp_path / "a.png")
    assert compute_mean_error(read_first_image(tmp_path / "a.png"), np.array(pil_image.convert("RGB"))) < 3


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_read_frames_applies_rotation_tag(tmp_path, image, quarter_turns):
    stored_images = [np.rot90(image, -quarter_turns)]
    path = encode_video(
        tmp_path / "a.mp4",
        stored_images,
        configure_stream=lambda stream: stream.set_display_rotation(90 * quarter_turns),
    )
    assert compute_mean_error(read_first_image(path), image) < 3


def test_read_frames_applies_pixel_aspect_ratio(tmp_path, image):
    def set_pixel_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert (
        compute_mean_error(
            read_first_image(
                encode_video(tmp_path / "a.mp4", [image[:, ::2]], configure_stream=set_pixel_aspect_ratio)
            ),
            image,
        )
        < 4
    )


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le", "nv12"])
def test_read_frames_gives_same_image_for_each_pixel_format(tmp_path, image, pix_fmt):
    assert (
        compute_mean_error(
            read_first_image(encode_video(tmp_path / "a.mkv", [image], pix_fmt=pix_fmt)), image
        )
        < 3
    )


def test_read_frames_uses_stream_colorspace(tmp_path):
    def set_bt709_colorspace(stream):
        stream.codec_context.colorspace = 1

    path = encode_video(
        tmp_path / "a.mp4",
        [np.full((64, 64, 3), (40, 200, 60), np.uint8)],
        configure_stream=set_bt709_colorspace,
    )
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
    assert frame.colorspace == 1
    assert (
        compute_mean_error(read_first_image(path), frame.to_ndarray(format="rgb24", src_colorspace="ITU709"))
        < 1.5
    )


def test_warp_with_smooth_does_not_alias_when_downscaling(tmp_path):
    striped_image = np.zeros((400, 400, 3), np.uint8)
    striped_image[:, ::3] = 255
    Image.fromarray(striped_image).save(tmp_path / "a.png")
    frame_image = next(read_frames(tmp_path / "a.png")).image
    downscaled_image = frame_image.warp(create_scaling_matrix(3, 3, 30, 30), (100, 100), smooth=True)
    assert downscaled_image.mean() == pytest.approx(85, abs=3)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_frame_times_follow_timestamps_and_start_at_zero(tmp_path, image, name):
    elapsed_ms = [0, 40, 100, 400, 440, 700]
    path = encode_video(tmp_path / name, [image] * 6, timestamps_ms=[582_000 + ms for ms in elapsed_ms])
    assert [frame.time for frame in read_frames(path)] == pytest.approx(np.divide(elapsed_ms, 1000))
    assert read_frame_times(path) == pytest.approx(np.divide(elapsed_ms, 1000))


def test_select_frame_range_partitions_adjacent_segments():
    times = np.arange(90) / 30
    assert select_frame_range(times, 0, 1.067) == range(32)
    assert select_frame_range(times, 1.067, 3) == range(32, 90)


def test_write_video_is_deterministic_and_tags_only_simulated_videos(tmp_path, image):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", [image] * 3, 10, simulated=True)
    assert (tmp_path / "a.mp4").read_bytes() == (tmp_path / "b.mp4").read_bytes()
    assert read_header(tmp_path / "a.mp4").simulated
    assert not read_header(write_untagged_video(tmp_path / "c.mp4", [image])).simulated


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
@pytest.mark.parametrize("corruption", ["truncated", "zeroed"])
def test_read_frames_rejects_video_with_missing_data(tmp_path, name, corruption):
    noise_images = list(np.random.default_rng(0).integers(0, 255, (40, 64, 64, 3), np.uint8))
    options = {"movflags": "faststart"} if "mp4" in name else {}
    content = encode_video(path := tmp_path / name, noise_images, **options).read_bytes()
    assert len(list(read_frames(path))) == len(read_frame_times(path)) == 40
    third_length = len(content) // 3
    path.write_bytes(
        content[: 2 * third_length]
        if corruption == "truncated"
        else content[:third_length] + bytes(third_length // 2) + content[third_length + third_length // 2 :]
    )
    with pytest.raises(UserError, match="damaged"):
        list(read_frames(path))


def test_read_frames_rejects_image_over_pixel_limit(tmp_path):
    Image.new("1", (12_000, 11_000)).save(tmp_path / "large.png")
    with pytest.raises(UserError, match="limit of 128 million pixels"):
        list(read_frames(tmp_path / "large.png"))


def test_read_frames_rejects_playlist_without_network_access(tmp_path, image):
    encode_video(tmp_path / "a.ts", [image] * 3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        for url in (f"http://127.0.0.1:{server.getsockname()[1]}/a.ts", "a.ts"):
            playlists = {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
                "a.mp4": f"ffconcat version 1.0\nfile '{url}'\n",
            }
            for name, text in playlists.items():
                with pytest.raises(UserError, match=r"playlist|not a video"):
                    list(read_frames(write_text_file(tmp_path / name, text)))
        assert not select.select([server], [], [], 0)[0]


@given(
    st.sampled_from(["a.mp4", "a.mkv", "a.ts", "a.avi"]),
    st.lists(st.tuples(st.integers(0, 9999), st.binary(max_size=9)), max_size=5),
)
def test_read_frames_raises_only_user_error_for_corrupt_bytes(tmp_path_factory, image, name, byte_edits):
    path = encode_video(tmp_path_factory.getbasetemp() / name, [image[:48, :48]] * 4)
    content = bytearray(path.read_bytes())
    for offset, replacement in byte_edits:
        start = offset % len(content)
        content[start : start + len(replacement)] = replacement
    path.write_bytes(content)
    with suppress(UserError):
        assert all(frame.image.to_rgb(64).ndim == 3 for frame in read_frames(path))
    with suppress(UserError):
        assert (np.diff(read_frame_times(path)) > 0).all()


def test_read_frames_names_invalid_file_in_error(tmp_path):
    noise_images = list(np.random.default_rng(0).integers(0, 255, (20, 64, 64, 3), np.uint8))
    content = encode_video(tmp_path / "intact.mp4", noise_images, movflags="faststart").read_bytes()
    (tmp_path / "truncated.mp4").write_bytes(content[: len(content) // 2])
    for path in (
        tmp_path / "truncated.mp4",
        write_text_file(tmp_path / "empty.mp4", ""),
        write_text_file(tmp_path / "a.txt", "text\n" * 999),
    ):
        with pytest.raises(UserError, match=f"{path.name}: (damaged|a text file)"):
            list(read_frames(path))


@pytest.mark.parametrize("name", ["a.avi", "a.asf", "a.mkv"])
@pytest.mark.parametrize(("b_frame_count", "dropped_indices"), [(3, []), (3, [10]), (0, [10, 11])])
def test_frame_times_are_correct_with_b_frames_and_dropped_frames(
    tmp_path, image, name, b_frame_count, dropped_indices
):
    frame_indices = np.delete(np.arange(30), dropped_indices)
    with av.open(str(path := tmp_path / name), "w") as container:
        stream = container.add_stream("libx264", 25, {"x264-params": f"bframes={b_frame_count}:b-adapt=0"})
        stream.codec_context.height = stream.codec_context.width = 48
        for index in frame_indices:
            frame = av.VideoFrame.from_ndarray(image[:48, :48].copy(), format="rgb24")
            frame.pts, frame.time_base = int(index), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    for times in ([frame.time for frame in read_frames(path)], read_frame_times(path)):
        assert times == pytest.approx(frame_indices / 25, abs=1e-3)


def test_read_frames_rejects_tiled_heic():
    """The file has two uniform tiles, and was written by libheif."""
    with pytest.raises(UserError, match="Export it as JPEG"):
        list(read_frames(Path(__file__).with_name("tiles.heic")))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_read_frames_accepts_latin1_metadata(tmp_path, image, suffix):
    def set_titles(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "Andre@"

    path = encode_video(tmp_path / f"a.{suffix}", [image] * 3, configure_stream=set_titles)
    assert b"Andre@" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Andre@", "Andrée".encode("latin-1")))
    assert not read_header(path).simulated
    assert len(list(read_frames(path))) == len(read_frame_times(path)) == 3
