"""Rendering parameters other than the person: lighting, background, camera, head pose and occluding hand."""

import colorsys
from dataclasses import dataclass

import numpy as np

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Scene:
    """Parameters that are constant within a recording. The defaults have no clutter and no noise."""

    light_azimuth: float = -22  # degrees toward the image's right
    light_elevation: float = 26  # degrees above the camera
    light_strength: float = 1
    light_colour: Colour = (1, 1, 1)  # gain on each channel
    ambient: float = 0.4  # fraction of the light that is ambient
    background: Colour = (206, 213, 220)  # sRGB, 0 to 255
    clutter: float = 0  # amplitude of low-frequency background variation, in [0, 1]
    clothing: Colour = (96, 134, 168)  # sRGB, 0 to 255
    distance: float = 1  # of the camera, as a multiple of the default
    noise: float = 0  # standard deviation of sensor noise, in grey levels
    seed: int = 0  # for the clutter and the noise


@dataclass(frozen=True)
class Pose:
    """Angles are in degrees, and translations are fractions of the image's height."""

    yaw: float = 0  # toward the image's right
    pitch: float = 0  # up
    roll: float = 0  # anticlockwise
    x: float = 0  # right
    y: float = 0  # down
    gaze_x: float = 0  # toward the image's right, relative to the head
    gaze_y: float = 0  # up, relative to the head


@dataclass(frozen=True)
class Hand:
    """An occluding hand. `x` and `y` are the palm's offset from the face's centre, in face widths."""

    x: float  # right
    y: float  # down; at 2.5 the hand is outside the image
    angle: float = 0  # degrees anticlockwise from fingers up


def draw_scene(rng: np.random.Generator) -> Scene:
    """Draw random lighting, background, clothing, camera distance and sensor noise."""
    warmth = rng.uniform(-0.08, 0.12)
    return Scene(
        light_azimuth=rng.uniform(-45, 45),
        light_elevation=rng.uniform(10, 42),
        light_strength=rng.uniform(0.75, 1.1),
        light_colour=(1 + warmth, 1, 1 - warmth),
        ambient=rng.uniform(0.3, 0.55),
        background=_draw_colour(rng, saturation=(0.02, 0.25), value=(0.45, 0.9)),
        clutter=rng.uniform(0.2, 1),
        clothing=_draw_colour(rng, saturation=(0.1, 0.65), value=(0.35, 0.9)),
        distance=rng.uniform(0.93, 1.12),
        noise=rng.uniform(0.5, 2.5),
        seed=int(rng.integers(2**32)),
    )


def _draw_colour(
    rng: np.random.Generator, saturation: tuple[float, float], value: tuple[float, float]
) -> Colour:
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), 255 * rng.uniform(*value))
