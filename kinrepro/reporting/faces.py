"""Drawing faces. Only `may_show_faces` decides whether a face image appears in an output."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import PIL.Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kinrepro.core.errors import NotComputable
from kinrepro.io.image import Image
from kinrepro.reporting.colours import GREY, PALE
from kinrepro.reporting.face_videos import tile_videos
from kinrepro.reporting.style import apply_style, create_figure
from kinrepro.simulate.atlas import AU_DESCRIPTIONS, NEUTRAL_AU

KEY_FRAME_COUNT = 8
GIF_FPS = 12


def may_show_faces(simulated: bool, show_faces: bool) -> bool:
    return simulated or show_faces


def draw_face(axes: Axes, image: Image, *, simulated: bool, show_faces: bool) -> None:
    """Draw `image` in pixel coordinates, or a placeholder of its size if `may_show_faces` is false."""
    height, width = image.shape[:2]
    if may_show_faces(simulated, show_faces):
        axes.imshow(image, extent=(0, width, height, 0), interpolation="lanczos")
    else:
        axes.set(facecolor=PALE, aspect="equal")
        axes.text(0.5, 0.02, "Face hidden", transform=axes.transAxes, ha="center", size=7, color=GREY)
    axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def select_key_frames(frame_count: int) -> NDArray[np.int64]:
    """`KEY_FRAME_COUNT` evenly spaced frame indices, from the first frame to the last."""
    return np.rint(np.linspace(0, frame_count - 1, KEY_FRAME_COUNT)).astype(np.int64)


def draw_face_rows(
    grid: Sequence[Sequence[Axes]], rows: Mapping[str, Image], *, simulated: bool, show_faces: bool
) -> None:
    """Draw each (faces, height, width, 3) array of `rows` on a row of `grid`, with its key as the label."""
    for panels, (label, faces) in zip(grid, rows.items(), strict=True):
        for axes, face in zip(panels, faces, strict=True):
            draw_face(axes, face, simulated=simulated, show_faces=show_faces)
        panels[0].set_ylabel(label, size=8)


def render_gif(
    videos: Mapping[str, Image], fps: float, data_name: str, *, simulated: bool, show_faces: bool
) -> bytes:
    """The labelled `videos` side by side, subsampled to about `GIF_FPS`, with `data_name` in a footer."""
    if not may_show_faces(simulated, show_faces):
        raise NotComputable("real faces are shown only with --show-faces")
    frame_step = max(1, round(fps / GIF_FPS))
    frames = [*map(PIL.Image.fromarray, tile_videos(videos, 128, f"Data: {data_name}"))][::frame_step]
    palette = frames[len(frames) // 2].quantize(96)
    frames = [frame.quantize(palette=palette, dither=PIL.Image.Dither.NONE) for frame in frames]
    buffer = io.BytesIO()
    frames[0].save(
        buffer, "GIF", save_all=True, append_images=frames[1:], duration=1000 * frame_step / fps, loop=0
    )
    return buffer.getvalue()


@apply_style
def plot_atlas(rows: Mapping[str, Sequence[tuple[int, Image]]]) -> Figure:
    """A grid of rendered AUs (infant Figure 1, kinship Figure 7). `rows` maps a label to (AU, image)."""
    column_count = max(map(len, rows.values()))
    figure = create_figure(len(rows) * (0.7 + 8.9 / max(column_count, 4)))
    grid = figure.subplots(len(rows), column_count, squeeze=False)
    for panels, (label, row) in zip(grid, rows.items(), strict=True):
        for axes, (au, image) in zip(panels, row, strict=False):
            draw_face(axes, image, simulated=True, show_faces=False)
            axes.set_title("Neutral" if au == NEUTRAL_AU else f"AU{au}", weight="bold")
            axes.set_xlabel(AU_DESCRIPTIONS[au], size=8)
        for axes in panels[len(row) :]:
            axes.axis("off")
        panels[0].set_ylabel(label.capitalize(), weight="bold")
    return figure
