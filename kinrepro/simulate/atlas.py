"""The AU atlas: one image of each AU in isolation, on one simulated subject."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinrepro.io.image import Image
from kinrepro.simulate.person import draw_person
from kinrepro.simulate.scene import Scene

NEUTRAL_AU = 0
AU_DESCRIPTIONS = {
    NEUTRAL_AU: "No AU",
    1: "Inner brows\nraised",
    2: "Outer brows\nraised",
    3: "Brows drawn\ntogether",
    4: "Brows\nlowered",
    5: "Upper lids\nraised",
    6: "Cheeks\nraised",
    7: "Lids\ntightened",
    9: "Nose wrinkled,\nupper lip raised",
    10: "Upper lip\nraised",
    11: "Nasolabial furrow\ndeepened",
    12: "Lip corners pulled\nup and out",
    14: "Lip corners\ndimpled",
    15: "Lip corners\npulled down",
    17: "Chin\nraised",
    18: "Lips\npuckered",
    19: "Tongue\nshown",
    20: "Lip corners pulled\nsideways",
    22: "Lips\nfunnelled",
    23: "Lips\ntightened",
    24: "Lips\npressed",
    28: "Lips\nsucked in",
}


def render_atlas(aus: Sequence[int], age: float) -> Image:
    """Face crops of shape (len(aus), 360, 288, 3), each with one AU at intensity 1. `age` is in years."""
    from kinrepro.simulate.render import Renderer  # AU_DESCRIPTIONS must be importable without Numba

    renderer = Renderer(draw_person(np.random.default_rng(12), age=age, sex="female"), Scene(), (1024, 1024))
    faces = [renderer.frame({au: 1.0} if au != NEUTRAL_AU else {})[210:930, 224:800] for au in aus]
    return np.stack([cv2.resize(face, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for face in faces])
