"""The timeline image of `code`: when each AU was present in each recording.

It is drawn with Pillow, since importing Matplotlib takes about as long as coding a short video.
"""

import hashlib
import math
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont, PngImagePlugin

from kinrepro.io.video_reader import compute_frame_period
from kinrepro.reporting.colours import BLUE, GREY

# In pixels. Each pixel column of the plot is one time bin.
PLOT_WIDTH, LEFT_MARGIN, RIGHT_MARGIN, ROW_HEIGHT, LINE_HEIGHT = 1120, 80, 40, 22, 26
PAGE_WIDTH = LEFT_MARGIN + PLOT_WIDTH + RIGHT_MARGIN
LEGEND_COLOURS = {"Present": BLUE, "Absent": "#FFFFFF", "No face tracked": "#BBBBBB"}
CHECKSUM_KEY = "kinrepro"  # the PNG text chunk that holds the hash of the pixels


@dataclass(frozen=True)
class Timeline:
    title: str
    time_range: tuple[float, float]  # seconds
    present_fractions: NDArray[np.float64]  # (AUs, PLOT_WIDTH), over a bin's tracked frames, or NaN


def compute_timeline(title: str, times: NDArray[np.float64], presence: NDArray[np.float64]) -> Timeline:
    """Average `presence` (frames, AUs) in equal time bins. A bin with no frame repeats the previous frame."""
    start, stop = times[0], times[-1] + compute_frame_period(times)
    frame_bins = ((times - start) / (stop - start) * PLOT_WIDTH).astype(int)
    occupied_bins, first_frame_indices = np.unique(frame_bins, return_index=True)
    present_counts = np.add.reduceat(np.nan_to_num(presence), first_frame_indices, dtype=float)
    tracked_counts = np.add.reduceat(presence >= 0, first_frame_indices, dtype=float)
    fractions = presence[np.searchsorted(frame_bins, np.arange(PLOT_WIDTH), "right") - 1]
    fractions[occupied_bins] = present_counts / np.where(tracked_counts, tracked_counts, np.nan)
    return Timeline(title, (start, stop), fractions.T)


def save_timelines(path: Path, timelines: Sequence[Timeline], au_names: Sequence[str], caption: str) -> None:
    caption_lines = textwrap.wrap(caption, 130)
    panel_height = ROW_HEIGHT * len(au_names) + 3 * LINE_HEIGHT
    panels_height = len(timelines) * panel_height
    page = Image.new("RGB", (PAGE_WIDTH, panels_height + LINE_HEIGHT * (len(caption_lines) + 3)), "white")
    draw = ImageDraw.Draw(page)
    draw.font = ImageFont.truetype(_find_font(), 17, layout_engine=ImageFont.Layout.BASIC)
    for index, (label, colour) in enumerate(LEGEND_COLOURS.items()):
        left = PAGE_WIDTH // 2 - 250 + 160 * index
        draw.rectangle((left, 14, left + 32, 30), colour, "black")
        draw.text((left + 42, 22), label, "black", anchor="lm")
    for index, timeline in enumerate(timelines):
        _draw_panel(page, draw, timeline, au_names, top=3 * LINE_HEIGHT + index * panel_height)
    bottom = LINE_HEIGHT + panels_height + LINE_HEIGHT // 2
    draw.text((LEFT_MARGIN + PLOT_WIDTH // 2, bottom), "Time in the video (s)", "black", anchor="mt")
    draw.multiline_text((8, bottom + LINE_HEIGHT + 6), "\n".join(caption_lines), GREY)
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text(CHECKSUM_KEY, _hash_pixels(page))
    page.save(path, "PNG", pnginfo=metadata, compress_level=3)


def is_unedited_timeline(path: Path) -> bool:
    """Check the stored hash. A format 1 timeline has none, and is recognised by its width and dpi."""
    with suppress(OSError), Image.open(path) as image:
        if image.width == PAGE_WIDTH:
            return image.info.get(CHECKSUM_KEY) == _hash_pixels(image)
        return image.width == 1200 and list(image.info) == ["dpi"] and round(image.info["dpi"][0]) == 160
    return False


def compute_ticks(start: float, stop: float) -> NDArray[np.float64]:
    """About four to ten multiples of 1, 2 or 5 times a power of ten, within [`start`, `stop`]."""
    power = 10 ** math.floor(math.log10((stop - start) / 10))
    step = next(power * factor for factor in (1, 2, 5, 10) if (stop - start) / (power * factor) <= 10)
    return np.arange(math.ceil(start / step), math.floor(stop / step) + 1, dtype=float) * step


def _draw_panel(
    page: Image.Image, draw: ImageDraw.ImageDraw, timeline: Timeline, au_names: Sequence[str], top: int
) -> None:
    present_rgb, absent_rgb, untracked_rgb = (
        np.array(ImageColor.getrgb(colour)) for colour in LEGEND_COLOURS.values()
    )
    fractions, bottom = timeline.present_fractions[..., None], top + ROW_HEIGHT * len(au_names)
    pixel_rows = np.where(
        np.isnan(fractions), untracked_rgb, absent_rgb + fractions * (present_rgb - absent_rgb)
    ).astype(np.uint8)
    draw.text((LEFT_MARGIN, top - 6), " ".join(timeline.title.split())[-110:], "black", anchor="ls")
    for index, (au_name, pixel_row) in enumerate(zip(au_names, pixel_rows, strict=True)):
        row_top = top + index * ROW_HEIGHT
        page.paste(Image.fromarray(np.tile(pixel_row, (ROW_HEIGHT - 2, 1, 1))), (LEFT_MARGIN, row_top))
        draw.text((LEFT_MARGIN - 10, row_top + ROW_HEIGHT // 2), au_name, "black", anchor="rm")
    draw.line(
        [(LEFT_MARGIN - 1, top), (LEFT_MARGIN - 1, bottom), (LEFT_MARGIN + PLOT_WIDTH, bottom)], "black"
    )
    start, stop = timeline.time_range
    for tick in compute_ticks(start, stop):
        x = LEFT_MARGIN + (tick - start) / (stop - start) * PLOT_WIDTH
        draw.line([(x, bottom), (x, bottom + 6)], "black")
        draw.text((x, bottom + 10), f"{tick:.10g}", "black", anchor="mt")


def _find_font() -> Path:
    """Locate Matplotlib's default font, which the other figures use, without importing Matplotlib."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return Path(spec.origin).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf"


def _hash_pixels(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()
