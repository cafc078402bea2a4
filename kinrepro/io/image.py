"""Affine sampling of a decoded YUV frame. Only the sampled region is converted to RGB."""

from functools import cache
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Affine = NDArray[np.float64]  # 3x3, on coordinates whose origin is the image's top left corner

PLANAR_FORMATS = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}
FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
# The luma weights of red and blue by FFmpeg colour space id: BT.709 and BT.2020. The default is BT.601.
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}


def create_scaling_matrix(scale_x: float, scale_y: float, shift_x: float = 0, shift_y: float = 0) -> Affine:
    return np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y], [0, 0, 1]], dtype=np.float64)


# OpenCV's origin is the centre of the first pixel, not its corner.
CENTRE_TO_CORNER = create_scaling_matrix(1, 1, 0.5, 0.5)
CORNER_TO_CENTRE = create_scaling_matrix(1, 1, -0.5, -0.5)


class FrameImage:
    """One frame in display coordinates: upright, with square pixels.

    `to_stored` maps display to stored coordinates, and `size` is the displayed (width, height).
    """

    def __init__(self, frame: av.VideoFrame, to_stored: Affine, size: tuple[float, float]) -> None:
        self.width, self.height = size
        self._to_stored = to_stored
        if frame.format.name not in PLANAR_FORMATS:
            colorspace = "ITU601" if frame.format.is_rgb or frame.format.has_palette else None
            frame = frame.reformat(
                format="yuv420p", dst_colorspace=colorspace, dst_color_range="MPEG", threads=1
            )
        self._planes = [_view_plane_as_array(plane) for plane in frame.planes]
        self._to_rgb = _compute_yuv_to_rgb_matrix(frame.colorspace, frame.color_range == FULL_RANGE)

    @classmethod
    def from_image(cls, image: Image) -> FrameImage:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
        return cls(frame, np.eye(3), (frame.width, frame.height))

    def warp(self, to_frame: Affine, size: tuple[int, int], smooth: bool = False) -> Image:
        """Sample an RGB image of `size` (width, height). `to_frame` maps its coordinates to this frame's.

        `smooth` low-pass filters a region that is downscaled, to prevent aliasing.
        """
        to_luma = self._to_stored @ to_frame
        luma, *chroma = self._planes
        chroma_size = (size[0] + 1) // 2, (size[1] + 1) // 2
        subsampling = [1 / round(luma.shape[axis] / chroma[0].shape[axis]) for axis in (1, 0)]
        to_chroma = (
            create_scaling_matrix(*subsampling)
            @ to_luma
            @ create_scaling_matrix(size[0] / chroma_size[0], size[1] / chroma_size[1])
        )
        y = _sample_plane(luma, to_luma, size, 0, smooth)
        u, v = (
            cv2.resize(_sample_plane(plane, to_chroma, chroma_size, 128, smooth), size) for plane in chroma
        )
        return np.asarray(cv2.transform(cv2.merge([y, u, v]), self._to_rgb))

    def to_rgb(self, max_size: int | None = None) -> Image:
        """Return the whole frame, downscaled if its width or height exceeds `max_size`."""
        step = max(1, max(self.width, self.height) / max_size) if max_size else 1
        size = max(round(self.width / step), 1), max(round(self.height / step), 1)
        return self.warp(create_scaling_matrix(step, step), size, smooth=True)


def warp_affine(
    image: NDArray[Any],
    matrix: Affine,
    size: tuple[int, int],
    flags: int = cv2.INTER_LINEAR,
    border_value: int = 0,
) -> Image:
    """`cv2.warpAffine` without Intel IPP, whose rounding would change the codes of stored models.

    IPP rounds 3 pixels in 10,000 differently from OpenCV's own code, and the tracker amplifies that.
    """
    was_enabled = cv2.ipp.useIPP()  # the flag is thread-local
    cv2.ipp.setUseIPP(False)
    try:
        return np.asarray(cv2.warpAffine(image, matrix, size, flags=flags, borderValue=border_value))
    finally:
        cv2.ipp.setUseIPP(was_enabled)


def _view_plane_as_array(plane: Any) -> Image:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


def _sample_plane(
    plane: Image, to_plane: Affine, size: tuple[int, int], border_value: int, smooth: bool
) -> Image:
    if smooth:
        plane, to_plane = _downscale_region(plane, to_plane, size)
    matrix = (CORNER_TO_CENTRE @ to_plane @ CENTRE_TO_CORNER)[:2]
    return warp_affine(plane, matrix, size, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border_value)


def _downscale_region(plane: Image, to_plane: Affine, size: tuple[int, int]) -> tuple[Image, Affine]:
    """Crop `plane` to the sampled region, and box-filter it to between one and two pixels per sample.

    Returns the region, and `to_plane` adjusted to it.
    """
    step = int(np.hypot(*to_plane[:2, 0]))
    if step < 2:
        return plane, to_plane
    corners = to_plane[:2] @ [[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]]
    left, top = np.maximum(corners.min(axis=1) // step - 1, 0).astype(int) * step
    right, bottom = np.maximum(corners.max(axis=1) + 2 * step, 0).astype(int)
    region = plane[top:bottom, left:right]
    height, width = region.shape[0] // step, region.shape[1] // step
    if not height or not width:
        return plane, to_plane
    downscaled = cv2.resize(
        region[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA
    )
    to_region = create_scaling_matrix(1 / step, 1 / step, -left / step, -top / step)
    return np.asarray(downscaled), to_region @ to_plane


@cache
def _compute_yuv_to_rgb_matrix(colorspace: int, full_range: bool) -> NDArray[np.float32]:
    """Return the (3, 4) matrix that maps 8-bit (Y, U, V, 1) to RGB."""
    red, blue = LUMA_WEIGHTS.get(colorspace, (0.299, 0.114))
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    value_ranges, black_level = ([255, 255, 255], 0) if full_range else ([219, 224, 224], 16)
    to_rgb = np.linalg.inv(to_yuv) * 255 / value_ranges
    return np.column_stack([to_rgb, -to_rgb @ [black_level, 128, 128]]).astype(np.float32)
