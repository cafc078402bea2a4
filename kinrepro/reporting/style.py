"""The Matplotlib style of all figures, and their encoding as images."""

import io
import textwrap
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, overload

import matplotlib as mpl
import numpy as np
import PIL.Image
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from kinrepro.io.image import Image
from kinrepro.reporting.colours import BLUE, GREY, ORANGE

METHOD_COLOURS = {"manual": BLUE, "automatic": ORANGE}
WIDTH = 7.5  # inches: two columns of a journal
DPI = 160
RC_PARAMS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a task's name may contain a dollar sign
}


@overload
def apply_style() -> AbstractContextManager[None]: ...
@overload
def apply_style[Function: Callable[..., Any]](function: Function) -> Function: ...
def apply_style(function: Any = None) -> Any:
    """Set `RC_PARAMS`, as the context manager `apply_style()` or the decorator `@apply_style`."""
    context = mpl.rc_context(RC_PARAMS)
    return context(function) if function else context


def create_figure(height: float) -> Figure:
    """An empty figure of `WIDTH` by `height` inches, which pyplot does not manage."""
    return Figure((WIDTH, height), layout="constrained")


@apply_style
def create_placeholder_figure(text: str) -> Figure:
    figure = create_figure(1)
    figure.text(0.005, 0.5, textwrap.fill(text, 100), va="center")
    return figure


@apply_style
def render_png(figure: Figure, data_name: str) -> bytes:
    """Encode `figure` with `data_name` in a footer, so that the image identifies its data source."""
    lines = textwrap.wrap(f"Data: {data_name}", 130)
    footer = Figure((WIDTH, 0.08 + 0.13 * len(lines)))  # separate, since a legend may be at the bottom edge
    footer.text(0.005, 0.5, "\n".join(lines), size=7, color=GREY, va="center")
    pixels = np.vstack([_rasterize_figure(figure), _rasterize_figure(footer)])
    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels).save(buffer, "PNG", dpi=(DPI, DPI))
    return buffer.getvalue()


def compress_for_notebook(png: bytes) -> bytes:
    """Re-encode `png` as JPEG if that halves its size, since Git hosts do not render large notebooks."""
    buffer = io.BytesIO()
    PIL.Image.open(io.BytesIO(png)).save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue() if 2 * buffer.tell() < len(png) else png


def _rasterize_figure(figure: Figure) -> Image:
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
