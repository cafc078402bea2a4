"""Helpers that generate small images, videos and text files."""

from fractions import Fraction
from functools import cache

import av
import numpy as np

from kinrepro.io.video_writer import write_video
from kinrepro.simulate.person import draw_person
from kinrepro.simulate.render import Renderer
from kinrepro.simulate.scene import Pose, Scene


@cache
def get_renderer(subject_seed=0, size=(240, 240)):
    return Renderer(draw_person(np.random.default_rng(subject_seed), age=1.1, sex="female"), Scene(), size)


def render_face(subject_seed=0, aus=None, **pose):
    return get_renderer(subject_seed).frame(aus or {}, Pose(**pose))


def create_blank_image():
    """Return a uniform grey image with no face."""
    return np.full((240, 240, 3), 200, np.uint8)


def write_untagged_video(path, images, fps=10):
    """Write a video without the simulator's tag, which therefore counts as real."""
    write_video(path, images, fps, simulated=False)
    return path


def encode_video(
    path,
    images,
    codec="libx264",
    pix_fmt="yuv420p",
    timestamps_ms=None,
    configure_stream=None,
    filter_graph=None,
    **options,
):
    """Encode `images` at 10 fps, or at the timestamps `timestamps_ms`.

    `configure_stream(stream)` runs before encoding, `filter_graph` is applied to each frame, and
    `options` are passed to the muxer.
    """
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt, stream.codec_context.time_base = pix_fmt, Fraction(1, 1000)
        if configure_stream:
            configure_stream(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            frame.pts = timestamps_ms[index] if timestamps_ms else 100 * index
            frame.time_base = Fraction(1, 1000)
            if filter_graph:
                filter_graph.push(frame)
                frame = filter_graph.pull()
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_text_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
