"""The video of `code --overlay`: each frame with its landmarks, above a scrolling trace of each AU."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL.ImageColor import getrgb

from kinrepro.api.batch import TableJob
from kinrepro.api.track import compute_landmark_table
from kinrepro.au.detector import THRESHOLD
from kinrepro.core.files import require_replaceable
from kinrepro.io.codings.coding import FrameTimestamps
from kinrepro.io.frame_table import read_landmarks
from kinrepro.io.image import Image, create_scaling_matrix
from kinrepro.io.video_reader import Frame, read_frames, read_header
from kinrepro.io.video_writer import is_kinrepro_video, write_video
from kinrepro.reporting import colours

OVERLAY_SUFFIX = ".overlay.mp4"
WIDTH, MAX_HEIGHT, ROW_HEIGHT, LABEL_WIDTH = 720, 720, 26, 76  # pixels
HALF_WINDOW_SECONDS = 3.0  # of trace on each side of the current frame
SUBPIXEL_BITS = 4  # OpenCV's fixed-point `shift`, so that rounding does not make the points jitter
BLUE, ORANGE, GREY, PALE = (
    list(getrgb(colour)) for colour in (colours.BLUE, colours.ORANGE, colours.GREY, colours.PALE)
)


def require_replaceable_overlay(job: TableJob) -> None:
    require_replaceable(job.table_path.with_suffix(OVERLAY_SUFFIX), is_kinrepro_video)


def write_overlay(job: TableJob) -> None:
    """Write `<stem>.overlay.mp4` from the AU table at `job.table_path`, with the video's frame times."""
    probabilities = pd.read_csv(
        job.table_path, usecols=lambda name: name == "time" or name[2:].isdecimal(), index_col="time"
    )
    landmarks = read_landmarks(compute_landmark_table(job))
    images = _draw_frames(read_frames(job.video, job.threads), landmarks, probabilities.astype(np.float32))
    times, output_path = probabilities.index.to_numpy(), job.table_path.with_suffix(OVERLAY_SUFFIX)
    fps = len(times) / FrameTimestamps(times).duration_seconds
    write_video(output_path, images, fps, simulated=read_header(job.video).simulated, times=times)


def _draw_frames(
    frames: Iterable[Frame], landmarks: Iterable[NDArray[np.float64] | None], probabilities: pd.DataFrame
) -> Iterator[Image]:
    """`probabilities` has a row for each frame, indexed by its time, and a column for each AU."""
    times, probability_array, height = probabilities.index.to_numpy(), probabilities.to_numpy(), 0
    for frame, points in zip(frames, landmarks, strict=True):
        source_image = frame.image
        # The first frame sets the height, which the encoder needs to be even.
        height = height or max(
            2 * round(min(MAX_HEIGHT, WIDTH * source_image.height / source_image.width) / 2), 48
        )
        scale = max(source_image.width / WIDTH, source_image.height / height)
        origin = (np.array([source_image.width, source_image.height]) - scale * np.array([WIDTH, height])) / 2
        image = source_image.warp(create_scaling_matrix(scale, scale, *origin), (WIDTH, height), smooth=True)
        caption = f"{frame.time:.2f} s, frame {frame.index}"
        if points is None:
            caption += ": no face tracked"
        else:
            _draw_landmarks(image, (points - origin) / scale - 0.5)
        window = slice(
            *np.searchsorted(times, [frame.time - HALF_WINDOW_SECONDS, frame.time + HALF_WINDOW_SECONDS])
        )
        panel = _draw_traces(
            caption,
            probabilities.columns,
            times[window] - frame.time,
            probability_array[window],
            probability_array[frame.index],
        )
        yield np.vstack([image, panel])


def _draw_landmarks(image: Image, points: NDArray[np.float64]) -> None:
    for point in _to_fixed_point(points).tolist():
        for radius, colour in ((4, [0, 0, 0]), (3, ORANGE)):
            cv2.circle(image, point, radius << SUBPIXEL_BITS, colour, -1, cv2.LINE_AA, SUBPIXEL_BITS)


def _draw_traces(
    caption: str,
    au_names: Iterable[str],
    time_offsets: NDArray[np.float64],
    probabilities: NDArray[np.float32],
    current_probabilities: NDArray[np.float32],
) -> Image:
    """Plot `probabilities` (frames, AUs) against `time_offsets`, in seconds from the current frame."""
    panel = np.full((ROW_HEIGHT * (len(current_probabilities) + 1), WIDTH, 3), 255, np.uint8)
    centre_x = (WIDTH + LABEL_WIDTH) // 2
    x = centre_x + time_offsets / HALF_WINDOW_SECONDS * (WIDTH - centre_x)
    _draw_text(panel, caption, 0, GREY)
    au_rows = zip(au_names, probabilities.T, current_probabilities >= THRESHOLD, strict=True)
    for row_index, (au_name, trace, is_present) in enumerate(au_rows, 1):
        baseline = ROW_HEIGHT * (row_index + 1) - 4
        row_pixels = panel[baseline - ROW_HEIGHT + 7 : baseline + 2]
        row_pixels[:, LABEL_WIDTH:] = PALE
        row_pixels[:, : LABEL_WIDTH - 4] = BLUE if is_present else 255
        _draw_text(panel, au_name, row_index, [255] * 3 if is_present else GREY)
        vertices = np.column_stack([x, baseline - trace * (ROW_HEIGHT - 9)])
        tracked_runs = np.ma.clump_unmasked(np.ma.masked_invalid(trace)) if len(trace) else []
        polylines = [_to_fixed_point(vertices[run_slice]) for run_slice in tracked_runs]
        cv2.polylines(panel, polylines, False, BLUE, 2, cv2.LINE_AA, SUBPIXEL_BITS)
    panel[ROW_HEIGHT:, centre_x] = 0
    return panel


def _draw_text(panel: Image, text: str, row_index: int, colour: list[int]) -> None:
    origin = 6, ROW_HEIGHT * (row_index + 1) - 7
    cv2.putText(panel, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)


def _to_fixed_point(points: NDArray[np.float64]) -> NDArray[np.int32]:
    return np.rint(points * 2**SUBPIXEL_BITS).astype(np.int32)
