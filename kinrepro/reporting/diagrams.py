"""Block diagrams of neural networks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon

from kinrepro.reporting.colours import GREEN, GREY, ORANGE, PALE, PURPLE, SKY
from kinrepro.reporting.style import apply_style, create_figure

Layer = tuple[str, Sequence[int], int]  # name, output shape (channels first), kernel size or 0

LAYER_TYPES_BY_PREFIX = {
    "conv": "Convolution",
    "pool": "Max-pooling",
    "unpool": "Max-unpooling",
    "fc": "Fully connected",
    "output": "Fully connected",
}
LAYER_COLOURS = {
    "Input": PALE,
    "Convolution": SKY,
    "Max-pooling": GREEN,
    "Fully connected": ORANGE,
    "Max-unpooling": PURPLE,
}


@apply_style
def plot_layers(layers: Sequence[Layer], shortcuts: Sequence[tuple[int, int]] = ()) -> Figure:
    """Draw a block for each layer. A shortcut is the indices of a pooling layer and its unpooling layer."""
    figure = create_figure(2.7 + 0.25 * len(shortcuts))
    axes = figure.subplots()
    axes.set(xlim=(-0.6, len(layers) - 0.5), ylim=(-1.75, 1.4 + 0.35 * len(shortcuts)))
    axes.axis("off")
    axes.annotate(
        "", (len(layers) - 1.1, 0), (0, 0), arrowprops={"arrowstyle": "->", "color": GREY}, zorder=0
    )
    for index, layer in enumerate(layers):
        _draw_layer(axes, index, *layer)
    for level, (start, end) in enumerate(reversed(shortcuts)):
        top = 1.8 + 0.27 * level
        axes.plot([start, start, end], [1.52, top, top], color=GREEN, lw=1)
        axes.annotate(
            "", (end, 1.47), (end, top), arrowprops={"arrowstyle": "->", "color": GREEN, "shrinkA": 0}
        )
        label = "positions of the maxima" if level else ""
        axes.text((start + end) / 2, top + 0.04, label, ha="center", va="bottom", size=8)
    layer_types = dict.fromkeys(_get_layer_type(name) for name, _, _ in layers)
    handles = [Patch(fc=LAYER_COLOURS[label], ec="black", lw=0.5, label=label) for label in layer_types]
    figure.legend(handles=handles, loc="outside lower center", ncols=5)
    return figure


def _get_layer_type(name: str) -> str:
    return LAYER_TYPES_BY_PREFIX.get(name.rstrip("0123456789"), "Input")


def _draw_layer(axes: Axes, x: float, name: str, shape: Sequence[int], kernel_size: int) -> None:
    """The block's height grows with the spatial size in `shape`, and its thickness with the channel count."""
    if len(shape) == 1:
        thickness, height, depth = 0.12, 0.17 * np.log2(1 + shape[0]), 0.0
        shape_label = f"{shape[0]}" + {"fc2": "\nL2 norm", "output": " AUs"}.get(name, "")
    else:
        thickness, height = 0.05 * np.log2(shape[0]), 0.12 * shape[1] ** 0.5
        depth, shape_label = 0.07 + 0.13 * height, f"{shape[1]}²\n× {shape[0]}"
    left, bottom = x - (thickness + depth) / 2, -(height + depth) / 2
    right, top = left + thickness, bottom + height
    front_face = [(left, bottom), (right, bottom), (right, top), (left, top)]
    top_face = [(left, top), (right, top), (right + depth, top + depth), (left + depth, top + depth)]
    side_face = [(right, bottom), (right + depth, bottom + depth), (right + depth, top + depth), (right, top)]
    for vertices in (front_face, top_face, side_face):
        axes.add_patch(Polygon(vertices, fc=LAYER_COLOURS[_get_layer_type(name)], ec="black", lw=0.5))
    title = f"{name}\n{kernel_size}×{kernel_size}" if kernel_size else name
    axes.text(x, 1.45, title, ha="center", va="top", size=8)
    axes.text(x, -1.2, shape_label, ha="center", va="top", size=8)
