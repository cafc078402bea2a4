"""Decoding of videos and photos. A photo is a video of one frame."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, cast

import av
import av.filter
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from kinrepro.core.errors import UserError
from kinrepro.core.files import require_file
from kinrepro.io.image import Affine, FrameImage, create_scaling_matrix
from kinrepro.io.limits import MAX_IMAGE_SIZE, MAX_PIXEL_COUNT

SIMULATED_TAG = "Simulated by kinrepro"
# A playlist must not access the network, and a % in a photo's name is not a sequence pattern.
OPEN_OPTIONS = {"protocol_whitelist": "file", "pattern_type": "none", "max_pixels": str(MAX_PIXEL_COUNT)}
# Rejected because a cache key would not include the files that a playlist refers to.
PLAYLIST_FORMATS = {"concat", "dash", "hls", "imf"}
# These store decoding timestamps only. For H.264, the pts that FFmpeg infers is shifted or out of order.
FORMATS_WITHOUT_PTS = {"avi", "asf"}
TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg decodes text files as videos
PROGRESSIVE_FIELD_ORDER = 1  # higher values are interlaced, and may store each field in a separate packet
TIME_TOLERANCE_SECONDS = 6e-4  # for times that were rounded to a millisecond


@dataclass(frozen=True)
class Frame:
    index: int
    time: float  # seconds from the first frame
    image: FrameImage


@dataclass(frozen=True)
class VideoHeader:
    simulated: bool
    expected_frame_count: int | None  # an estimate from the declared duration, for progress bars only


class _PacketHeader(NamedTuple):
    pts: int | None
    dts: int | None
    is_keyframe: bool


def read_header(path: Path) -> VideoHeader:
    with _open_video(path) as (container, stream):
        tags = {key.lower(): value for key, value in container.metadata.items()}
        frame_count = round((container.duration or 0) / av.time_base * _get_frame_rate(stream))
        return VideoHeader(tags.get("comment") == SIMULATED_TAG, frame_count or None)


def read_frames(path: Path, threads: int = 1) -> Iterator[Frame]:
    """Yield the frames in display order. With `threads` > 1, decoding runs ahead of the caller."""
    with _open_video(path) as (container, stream):
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        normaliser, stored_size = _TimestampNormaliser(_get_frame_rate(stream)), None
        frames = _deinterlace_frames(_decode_frames(path, container, stream))
        for index, (timestamp, frame) in enumerate(frames):
            if stored_size != (frame.width, frame.height):
                stored_size = frame.width, frame.height
                to_stored, display_size = _compute_display_geometry(frame, stream)
            yield Frame(index, normaliser.compute_time(timestamp), FrameImage(frame, to_stored, display_size))
        if stored_size is None:
            raise UserError(f"{path}: no frame could be decoded, so the file is empty or damaged")


def read_frame_times(path: Path) -> NDArray[np.float64]:
    """Return the times of `read_frames` in seconds, shape (frames,), without decoding where possible."""
    times = _read_packet_times(path)
    return np.array([frame.time for frame in read_frames(path)]) if times is None else times


def compute_frame_period(times: NDArray[np.float64]) -> float:
    """Return the mean interval between frames in seconds, or 1 for a single frame."""
    return float((times[-1] - times[0]) / (len(times) - 1)) if len(times) > 1 else 1.0


def select_frame_range(times: NDArray[np.float64], start: float, stop: float) -> range:
    """Return the indices of the frames whose `times` are in [`start`, `stop`), in seconds."""
    bounds = [start - TIME_TOLERANCE_SECONDS, stop - TIME_TOLERANCE_SECONDS]
    return range(*np.searchsorted(times, bounds).tolist())


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Yield the container and its main video stream. An FFmpeg error in the block becomes a UserError."""
    require_file(path)
    try:
        with av.open(str(path.absolute()), "r", options=OPEN_OPTIONS) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.codec_context:
                raise UserError(f"{path}: has no video stream that can be decoded")
            if stream.codec_context.name in TEXT_CODECS:
                raise UserError(f"{path}: a text file, where a video or photo is expected")
            if container.format.name in PLAYLIST_FORMATS:
                raise UserError(f"{path}: a playlist. Pass the video files that it lists")
            if stream.disposition & av.stream.Disposition.dependent:
                raise UserError(f"{path}: a tiled photo, such as a phone's HEIC. Export it as JPEG")
            width, height = stream.codec_context.width, stream.codec_context.height
            if not 0 < width * height <= MAX_PIXEL_COUNT or max(width, height) > MAX_IMAGE_SIZE:
                raise UserError(
                    f"{path}: damaged, or over the limit of {MAX_PIXEL_COUNT // 10**6} million pixels per "
                    f"image and {MAX_IMAGE_SIZE:,} in width or height"
                )
            if not 0.1 <= (aspect_ratio := stream.sample_aspect_ratio or 1) <= 10:
                raise UserError(f"{path}: damaged: its pixel aspect ratio {aspect_ratio} is not in [0.1, 10]")
            stream.codec_context.options = {"max_pixels": str(MAX_PIXEL_COUNT)}
            yield container, stream
    except av.FFmpegError as error:
        raise UserError(f"{path}: damaged, or not a video or photo ({error.strerror})") from None


def _read_packets(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[av.Packet[av.VideoStream]]:
    """Yield the packets of `stream`. Raise on missing data, which FFmpeg would silently skip."""
    format_name = container.format.name.partition(",")[0]
    is_matroska = format_name == "matroska"
    packet_count, end_time = 0, 0.0
    for packet in container.demux() if is_matroska else container.demux(stream):
        if is_matroska and packet.pts is not None and packet.time_base:
            end_time = max(end_time, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream_index == stream.index:
            if packet.is_corrupt:
                raise UserError(f"{path}: damaged or truncated")
            packet_count += packet.size > 0
            yield cast("av.Packet[av.VideoStream]", packet)
    # Frame counts in headers are unreliable, unlike the AVI or MP4 index and the Matroska duration.
    declared_duration = (container.duration or 0) / av.time_base
    has_index = format_name in {"avi", "mov"}
    indexed_count = sum(entry.size > 0 for entry in stream.index_entries) if has_index else 0
    if packet_count < indexed_count or (is_matroska and end_time + 0.5 < declared_duration):
        raise UserError(f"{path}: damaged or truncated, since some of its frames are missing")


def _read_packet_times(path: Path) -> NDArray[np.float64] | None:
    """Return the frame times from the packets' timestamps, or None if only decoding can determine them."""
    with _open_video(path) as (container, stream):
        packets = [
            _PacketHeader(packet.pts, packet.dts, packet.is_keyframe)
            for packet in _read_packets(path, container, stream)
            if packet.size and not packet.is_discard
        ]
        timestamps = np.array(sorted({packet.pts for packet in packets if packet.pts is not None}))
        is_progressive = stream.codec_context.field_order <= PROGRESSIVE_FIELD_ORDER
        if not (is_progressive and len(timestamps) == len(packets) > 0 and stream.time_base):
            return None  # packets and frames may not correspond one to one
        if not packets[0].is_keyframe or packets[0].pts != timestamps[0]:
            return None  # the decoder may discard the leading frames
        if container.format.name in FORMATS_WITHOUT_PTS and any(
            packet.pts != packet.dts for packet in packets
        ):
            intervals = np.diff([packet.dts or 0 for packet in packets])
            if len(intervals) and intervals.max() > 1.25 * intervals.min():
                return None  # frames were dropped, and the inferred pts puts the gap at the wrong frame
        return (timestamps - timestamps[0]) * float(stream.time_base)


def _decode_frames(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    frames = (frame for packet in _read_packets(path, container, stream) for frame in stream.decode(packet))
    for index, frame in enumerate(frames):
        if frame.is_corrupt:
            raise UserError(f"{path}: damaged at frame {index}, which could be decoded only in part")
        if container.format.name in FORMATS_WITHOUT_PTS:
            frame.pts = frame.dts
        yield frame


def _deinterlace_frames(frames: Iterable[av.VideoFrame]) -> Iterator[tuple[float | None, av.VideoFrame]]:
    """Yield (timestamp in seconds, progressive frame). An interlaced frame gets its first field's time."""
    groups = itertools.groupby(
        frames, lambda frame: (frame.interlaced_frame, frame.width, frame.height, frame.format.name)
    )
    for (is_interlaced, width, height, pixel_format), group in groups:
        if not is_interlaced:
            yield from ((frame.time, frame) for frame in group)
            continue
        graph, timestamps = av.filter.Graph(), deque[float | None]()
        graph.threads = 1
        source = graph.add_buffer(
            width=width, height=height, format=av.VideoFormat(pixel_format), time_base=Fraction(1)
        )
        graph.link_nodes(source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")).configure()
        for frame in itertools.chain(group, [None]):  # None flushes the filter's one-frame lookahead
            timestamps.append(frame.time if frame else None)
            graph.vpush(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while progressive_frame := graph.vpull():
                    yield timestamps.popleft(), progressive_frame


def _get_frame_rate(stream: av.VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or 25)


class _TimestampNormaliser:
    """Converts successive timestamps to strictly increasing seconds from the first frame."""

    def __init__(self, frame_rate: float) -> None:
        self.period, self.time = 1 / frame_rate, -1 / frame_rate
        self.origin: float | None = None

    def compute_time(self, timestamp: float | None) -> float:
        """Return the next frame's time. A missing or non-increasing `timestamp` advances by one period."""
        if timestamp is None or self.origin is None or timestamp - self.origin <= self.time:
            self.time += self.period
            self.origin = None if timestamp is None else timestamp - self.time
        else:
            self.time = timestamp - self.origin
        return self.time


def _compute_display_geometry(
    frame: av.VideoFrame, stream: av.VideoStream
) -> tuple[Affine, tuple[float, float]]:
    """Return the map from display to stored coordinates, and the displayed (width, height)."""
    to_display = create_scaling_matrix(float(stream.sample_aspect_ratio or 1), 1)
    # The display matrix encodes a video's rotation tag or a photo's EXIF orientation, including mirroring.
    if display_matrix := frame.side_data.get("DISPLAYMATRIX"):
        orientation = np.frombuffer(display_matrix, np.int32).reshape(3, 3)[:2, :2].T.astype(float)
        if abs(np.linalg.det(orientation)) > 0:
            to_display[:2, :2] = orientation / np.hypot(*orientation) @ to_display[:2, :2]
    corners = to_display[:2, :2] @ [[0, frame.width, 0, frame.width], [0, 0, frame.height, frame.height]]
    to_display[:2, 2] = -corners.min(axis=1)
    width, height = np.ptp(corners, axis=1)
    return np.linalg.inv(to_display).astype(float), (width, height)
