"""Deterministic H.264 encoding."""

import re
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from kinrepro.core.files import write_atomically
from kinrepro.io.image import Image
from kinrepro.io.video_reader import SIMULATED_TAG

# x264 is deterministic only on one thread and without its macroblock tree.
X264_OPTIONS = {"crf": "20", "preset": "veryfast", "threads": "1", "x264-params": "mbtree=0"}
TIME_BASE = Fraction(1, 90_000)


def write_video(
    path: Path, images: Iterable[Image], fps: float, *, simulated: bool, times: Iterable[float] | None = None
) -> None:
    """Encode RGB `images`, whose width and height must be even.

    `simulated` is stored in the `comment` tag, since MP4 drops custom keys. `times` gives each frame's
    presentation time in seconds; without it the frame rate is constant.
    """
    timestamps = None if times is None else iter(times)
    with write_atomically(path) as temporary_path, av.open(str(temporary_path.absolute()), "w") as container:
        if simulated:
            container.metadata["comment"] = SIMULATED_TAG
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), X264_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        if timestamps:
            stream.codec_context.time_base = TIME_BASE
        for index, image in enumerate(images):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format="yuv420p", threads=1)
            if timestamps:
                frame.pts, frame.time_base = round(next(timestamps) / TIME_BASE), TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def is_kinrepro_video(path: Path) -> bool:
    """Whether `write_video` wrote `path`, according to the x264 options in the first 4096 bytes."""
    with path.open("rb") as file:
        return re.search(rb" threads=1 .* mbtree=0 crf=20\.0 ", file.read(4096)) is not None
