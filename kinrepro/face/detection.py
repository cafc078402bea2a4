"""Finding the faces in one image, and selecting one of them."""

import math
from dataclasses import dataclass

import cv2

from kinrepro.core.errors import UserError
from kinrepro.face.networks import Box, Mesh, detect_faces, fit_mesh
from kinrepro.io.image import FrameImage, Image

DETECTOR_MIN_LOGIT = 0.0
# Hysteresis: a new face needs a higher mesh logit than a tracked one, so a lost track does not oscillate.
NEW_FACE_MIN_LOGIT, TRACKED_FACE_MIN_LOGIT = 5.0, 0.0
DETECTION_SCALES = 1, 2  # the detector misses close-ups unless the image is also padded to twice its size
MIN_SIZE_RATIO = 1 / 3  # a face narrower than this fraction of the widest face is ignored
SELECTION_HINT = "Choose with --face, or the sheet's face column: left, right, largest or X,Y"


class AmbiguousFaceError(UserError):
    """`image` has several faces of similar size, and the user has selected none."""

    image: FrameImage | None = None


@dataclass(frozen=True)
class DetectedFace:
    mesh: Mesh
    box: Box


def refit_face(image: FrameImage, box: Box, min_logit: float = TRACKED_FACE_MIN_LOGIT) -> DetectedFace | None:
    """The face in `box`, or None unless the mesh network's presence logit exceeds `min_logit`."""
    mesh, logit = fit_mesh(image, box)
    return DetectedFace(mesh, Box.from_mesh(mesh)) if logit > min_logit else None


def find_faces(image: FrameImage, tracked_face: DetectedFace | None = None) -> list[DetectedFace]:
    """Return `tracked_face`, if given, followed by the other detections that the mesh network confirms."""
    faces = [tracked_face] if tracked_face else []

    def is_new_face(box: Box) -> bool:
        return not any(box.is_same_face(face.box) for face in faces)

    for scale in DETECTION_SCALES:
        for box in filter(is_new_face, detect_faces(image, DETECTOR_MIN_LOGIT, scale)):
            # The detector's box is imprecise, so the first mesh only defines the crop for the second.
            coarse_mesh, _ = fit_mesh(image, box)
            face = refit_face(image, Box.from_mesh(coarse_mesh), NEW_FACE_MIN_LOGIT)
            if face and is_new_face(face.box):
                faces.append(face)
    return faces


def select_large_faces(faces: list[DetectedFace]) -> list[DetectedFace]:
    """The faces of at least `MIN_SIZE_RATIO` times the largest size, from left to right."""
    min_size = MIN_SIZE_RATIO * max((face.box.size for face in faces), default=0)
    return sorted((face for face in faces if face.box.size >= min_size), key=lambda face: face.box.x)


def select_face(faces: list[DetectedFace], selector: str) -> DetectedFace:
    """The face that `selector` names: "left", "right", "largest", or the nearest to "X,Y" in pixels."""
    large_faces = select_large_faces(faces)
    if selector in {"left", "right"}:
        return large_faces[0 if selector == "left" else -1]
    if selector == "largest":
        return max(large_faces, key=lambda face: face.box.size)
    point = [float(coordinate) for coordinate in selector.split(",")]
    return min(faces, key=lambda face: math.dist((face.box.x, face.box.y), point))


def select_unambiguous_face(faces: list[DetectedFace], image: FrameImage) -> DetectedFace:
    """The only large face, preferring those that the edges of `image` do not cut off."""
    large_faces = select_large_faces(faces)
    candidates = [face for face in large_faces if face.box.is_inside(image)] or large_faces
    if len(candidates) > 1:
        boxes = (face.box for face in candidates)
        positions = " and ".join(f"{format_position(box)} ({box.size:.0f} pixels wide)" for box in boxes)
        raise AmbiguousFaceError(f"{len(candidates)} faces of similar size, at {positions}. {SELECTION_HINT}")
    return candidates[0]


def format_position(box: Box) -> str:
    """The "X,Y" selector of the face in `box`."""
    return f"{box.x:.0f},{box.y:.0f}"


def draw_face_boxes(image: FrameImage) -> Image:
    """`image` as RGB of at most 1280 pixels, with each face's box and "X,Y" selector."""
    canvas = image.to_rgb(1280)
    scale = canvas.shape[1] / image.width
    for box in (face.box for face in find_faces(image)):
        left, top = round(scale * (box.x - box.size / 2)), round(scale * (box.y - box.size / 2))
        size, label_origin = round(scale * box.size), (left, max(top - 8, 16))
        label = format_position(box)
        for colour, thickness in (((0, 0, 0), 4), ((255, 255, 0), 2)):
            cv2.rectangle(canvas, (left, top, size, size), colour, thickness)
            cv2.putText(canvas, label, label_origin, cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, thickness)
    return canvas
