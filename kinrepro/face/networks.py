"""Google's face detector and 468-vertex mesh network, which replace the papers' ZFace tracker."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from kinrepro.face.litert import broadcast_prelu_slopes, open_interpreter
from kinrepro.io.downloads import fetch_weights
from kinrepro.io.image import Affine, FrameImage, Image

DETECTOR_FILE, MESH_FILE = "face_detection_full_range_sparse.tflite", "face_landmark.tflite"
INPUT_SIZE = 192  # pixels, for both networks
ANCHOR_GRID_SIZE = 48  # the detector has one anchor per cell
MESH_CROP_SCALE = 1.5  # crop size over face size, as the mesh network was trained
OUTER_EYE_CORNERS = 33, 263
MAX_THREADS = 2  # the layers are small, and the video decoder needs the other cores
OPTIMIZE_AFTER_CALLS = 400  # break-even point of `broadcast_prelu_slopes`, which saves 10% per call
_thread_state = threading.local()
Mesh = NDArray[np.float64]  # (468, 3) in pixels; z increases away from the camera


@dataclass(frozen=True)
class Box:
    """A square bounding box: centre and size in pixels, and the angle of the eye line in radians."""

    x: float
    y: float
    size: float
    angle: float = 0.0

    @classmethod
    def from_mesh(cls, mesh: Mesh) -> Self:
        dx, dy = mesh[OUTER_EYE_CORNERS[1], :2] - mesh[OUTER_EYE_CORNERS[0], :2]
        angle = np.arctan2(dy, dx)
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        aligned_points = axes @ mesh[:, :2].T
        minimum, maximum = aligned_points.min(axis=1), aligned_points.max(axis=1)
        x, y = (minimum + maximum) / 2 @ axes
        return cls(x, y, max(maximum - minimum), angle)

    def compute_distance(self, other: Box) -> float:
        """The distance between the centres, in pixels."""
        return float(np.hypot(self.x - other.x, self.y - other.y))

    def is_same_face(self, other: Box) -> bool:
        return self.compute_distance(other) < max(self.size, other.size) / 2

    def is_inside(self, image: FrameImage) -> bool:
        """Whether the left and right edges of `image` each cut off less than 5% of the box's width."""
        return 0.45 * self.size < self.x < image.width - 0.45 * self.size

    def compute_crop_transform(self, scale: float) -> Affine:
        """The transform from network input to image coordinates, for a crop of `scale * size` pixels."""
        cos, sin = np.array([np.cos(self.angle), np.sin(self.angle)]) * scale * self.size / INPUT_SIZE
        x, y = self.x - (cos - sin) * INPUT_SIZE / 2, self.y - (sin + cos) * INPUT_SIZE / 2
        return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def detect_faces(image: FrameImage, min_logit: float, scale: float) -> list[Box]:
    """Boxes with a logit above `min_logit`, best first, in `image` padded to `scale` times its size."""
    crop_size = scale * max(image.width, image.height)
    crop_to_image = Box(image.width / 2, image.height / 2, crop_size).compute_crop_transform(1)
    crop = image.warp(crop_to_image, (INPUT_SIZE, INPUT_SIZE), smooth=True)
    regressions, logits = _get_network(DETECTOR_FILE).run_inference(crop, input_minimum=-1)
    boxes: list[Box] = []
    for cell in sorted(np.flatnonzero(logits > min_logit), key=lambda cell: -logits[cell]):
        dx, dy, width, height, right_x, right_y, left_x, left_y = regressions[16 * cell :][:8]
        row, column = divmod(cell, ANCHOR_GRID_SIZE)
        anchor = (np.array([column, row]) + 0.5) * INPUT_SIZE / ANCHOR_GRID_SIZE
        x, y = crop_to_image[:2] @ [anchor[0] + dx, anchor[1] + dy, 1]
        eye_angle = np.arctan2(left_y - right_y, left_x - right_x)
        box = Box(x, y, max(width, height) * crop_size / INPUT_SIZE, eye_angle)
        if not any(map(box.is_same_face, boxes)):  # non-maximum suppression
            boxes.append(box)
    return boxes


def fit_mesh(image: FrameImage, box: Box) -> tuple[Mesh, float]:
    """The mesh of the face in `box`, and the logit that a face is present."""
    crop_to_image = box.compute_crop_transform(MESH_CROP_SCALE)
    crop = image.warp(crop_to_image, (INPUT_SIZE, INPUT_SIZE))
    vertices, presence_logits = _get_network(MESH_FILE).run_inference(crop, input_minimum=0)
    linear_map = np.diag([0, 0, MESH_CROP_SCALE * box.size / INPUT_SIZE])
    linear_map[:2, :2] = crop_to_image[:2, :2]
    return vertices.reshape(-1, 3) @ linear_map.T + [*crop_to_image[:2, 2], 0], float(presence_logits[0])


def set_inference_threads(threads: int) -> None:
    """Set the thread count of the calling thread's networks; 0 means all cores. Results are unaffected."""
    cv2.setNumThreads(1)  # a face crop is too small for OpenCV to gain from threads
    _thread_state.threads = min(threads or cv2.getNumberOfCPUs(), MAX_THREADS)


class _Network:
    def __init__(self, path: Path, threads: int) -> None:
        self.path, self.threads, self.call_count = path, threads, 0
        self._load_model(path.read_bytes())

    def _load_model(self, model_bytes: bytes) -> None:
        self.interpreter = open_interpreter(model_bytes, self.threads)
        self._get_input = self.interpreter.tensor(self.interpreter.get_input_details()[0]["index"])
        self._output_indices = [output["index"] for output in self.interpreter.get_output_details()]

    def run_inference(self, image: Image, input_minimum: int) -> list[NDArray[np.float32]]:
        """The flattened outputs for `image`, whose values are rescaled to [`input_minimum`, 1]."""
        self.call_count += 1
        if self.call_count == OPTIMIZE_AFTER_CALLS and self.path.name == MESH_FILE:
            self._load_model(broadcast_prelu_slopes(self.path.read_bytes()))
        np.multiply(image, np.float32((1 - input_minimum) / 255), out=self._get_input()[0])
        if input_minimum:
            self._get_input()[0] += input_minimum
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(index).ravel() for index in self._output_indices]


def _get_network(file_name: str) -> _Network:
    return _load_network(file_name, threading.get_ident(), getattr(_thread_state, "threads", 1))


@cache
def _load_network(file_name: str, thread_id: int, threads: int) -> _Network:
    """Load a network once per `thread_id`: an interpreter can be neither pickled nor shared by threads."""
    return _Network(fetch_weights("tracker") / file_name, threads)
