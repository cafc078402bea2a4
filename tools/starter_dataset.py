"""The starter detector's training data: still images of simulated subjects of all ages."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from kinrepro.au.dataset import FaceDataset
from kinrepro.core.cache import get_entry_directory, get_or_compute_entry, hash_json
from kinrepro.core.cached_step import get_library_versions
from kinrepro.core.parallel import map_tasks
from kinrepro.core.seeds import create_rng
from kinrepro.core.source_hashing import hash_dependencies
from kinrepro.face.networks import set_inference_threads
from kinrepro.face.storage import FaceStore, read_track, write_track
from kinrepro.face.tracker import TrackedFrame, Tracker
from kinrepro.io.image import FrameImage
from kinrepro.io.video_reader import Frame
from kinrepro.simulate.behaviour import DISPLAYS, PRESENCE_THRESHOLD
from kinrepro.simulate.expressions import DISGUST_PEAKS, SMILE_PEAKS
from kinrepro.simulate.head import load_head_asset
from kinrepro.simulate.person import SEXES, draw_person
from kinrepro.simulate.render import Renderer
from kinrepro.simulate.scene import Pose, draw_scene

IMAGES_PER_SUBJECT = 16
AGE_RANGES = (0.5, 2), (2, 18), (18, 45), (45, 75)  # in years
AUS = [int(au) for au in load_head_asset().aus]
GRIMACE_AUS = 4, 6, 7, 9, 10, 15, 20  # with parted lips, these show teeth and wrinkles as a smile does
EXPRESSION_PROBABILITIES = {
    "neutral": 0.15,
    "smile": 0.22,
    "disgust": 0.1,
    "grimace": 0.12,
    "infant display": 0.19,
    "random": 0.22,
}


def build_starter_dataset(subject_indices: range) -> tuple[FaceDataset, np.ndarray]:
    """The subjects' tracked faces, and the true intensities of shape (faces, AUS) that give the labels."""
    directories = map_tasks(_get_subject_directory, subject_indices, "Simulating")
    intensities = np.vstack(
        [np.load(directory / "aus.npy")[read_track(directory)["frame"]] for directory in directories]
    )
    store = FaceStore(tuple(directories))
    labels = np.where(intensities >= PRESENCE_THRESHOLD, 1, -1).astype(np.int8)
    subject_ids, validation_mask = store.directory_indices.astype(str), np.zeros(len(store), bool)
    dataset = FaceDataset(store.read, np.arange(len(store)), labels, subject_ids, AUS, validation_mask)
    return dataset, intensities


def _get_subject_directory(subject_index: int) -> Path:
    """Not a `cached_step`, which caches only modules whose import kinrepro has tracked."""
    key = hash_json([get_library_versions(), hash_dependencies(__name__), subject_index])
    return get_or_compute_entry(get_entry_directory("stills", key), partial(_write_subject, subject_index))


def _write_subject(subject_index: int, output_directory: Path) -> None:
    rng = create_rng(0, "starter", subject_index)
    cycle_index, range_index = divmod(subject_index, len(AGE_RANGES))
    age = rng.uniform(*AGE_RANGES[range_index])
    person = draw_person(rng, age=age, sex=SEXES[cycle_index % 2], asymmetric=rng.random() < 0.1)
    expressions = [_draw_expression(rng) for _ in range(IMAGES_PER_SUBJECT)]
    np.save(
        output_directory / "aus.npy", [[expression.get(au, 0) for au in AUS] for expression in expressions]
    )
    renderer = Renderer(person, draw_scene(rng), (240, 240))
    write_track(output_directory, _iter_tracked_images(renderer, expressions, rng))


def _iter_tracked_images(
    renderer: Renderer, expressions: list[dict[int, float]], rng: np.random.Generator
) -> Iterator[TrackedFrame]:
    set_inference_threads(1)
    for index, expression in enumerate(expressions):
        pose = Pose(*rng.normal(0, (16, 10, 6, 0.01, 0.01, 8, 5)))
        frame = Frame(index, 0, FrameImage.from_image(renderer.frame(expression, pose)))
        face = Tracker("largest").track(Frame(0, 0, frame.image))
        yield TrackedFrame(frame, face.mesh if face else None)


def _draw_expression(rng: np.random.Generator) -> dict[int, float]:
    """Intensities in [0, 1] by AU. Up to a quarter of the expressions add the open mouth of speech."""
    kind = rng.choice(list(EXPRESSION_PROBABILITIES), p=list(EXPRESSION_PROBABILITIES.values()))
    aus: dict[int, float] = {}
    if kind in {"smile", "disgust"}:
        strength, peaks = rng.uniform(0.25, 1.35), SMILE_PEAKS if kind == "smile" else DISGUST_PEAKS
        aus = {au: strength * rng.normal(*peak) for au, peak in peaks.items()}
    elif kind == "grimace":
        aus = {au: rng.uniform(0.3, 1) for au in GRIMACE_AUS if rng.random() < 0.45}
        aus[25] = rng.uniform(0.3, 1)
    elif kind == "infant display":
        display = list(DISPLAYS.values())[rng.integers(len(DISPLAYS))]
        aus = {
            au: rng.uniform(0.3, 1) for au, probability in display.aus.items() if rng.random() < probability
        }
    elif kind == "random":
        aus = {int(au): rng.uniform(0.2, 1) for au in rng.choice(AUS, rng.integers(1, 4), replace=False)}
    if rng.random() < 0.25 and not aus.keys() & {17, 24, 28}:
        aus |= {25: rng.uniform(0.3, 1), 26: rng.uniform(0, 0.7)}
    if max(aus.get(au, 0) for au in (26, 27)) >= PRESENCE_THRESHOLD:  # a dropped jaw parts the lips
        aus[25] = max(aus.get(25, 0), PRESENCE_THRESHOLD)
    aus = {au: rng.uniform(0, 0.25) for au in AUS if rng.random() < 0.12} | aus  # resting muscle tone
    return {au: float(np.clip(intensity, 0, 1)) for au, intensity in aus.items()}
