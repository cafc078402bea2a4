"""The fragment shader: Numba kernels that compute pixel colours from the rasterizer's output."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numpy import float32  # a bare literal would promote the arithmetic to float64

from kinrepro.simulate.arrays import Array

# Columns of the vertex attributes, which are interpolated across each triangle to give a fragment.
NORMAL_X, NORMAL_Y, NORMAL_Z = range(3)
OPENNESS = 3  # unoccluded fraction of the ambient light
RED, GREEN, BLUE, GLOSS = range(4, 8)
U, V = 8, 9  # texel coordinates; on an eyeball, x and y of the unit normal
TEXTURE_WEIGHT = 10
COLLAR_DISTANCE = 11  # positive on clothing
IS_EYE = 12
ATTRIBUTE_COUNT = 16  # padded to whole SIMD registers

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
IRIS_RADIUS, PUPIL_RADIUS = float32(0.45), float32(0.18)  # fractions of the eyeball's radius
GAMMA_TABLE = (255 * np.linspace(0, 1, 4096) ** (1 / 2.2)).astype(float32)
Vector3 = tuple[float32, float32, float32]


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile without reference counting, which triples the run time. Such a kernel cannot allocate."""
    options: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Function, njit(cache=True, **options)(function))


class Uniforms(NamedTuple):
    """Per-frame constants. Directions are in head coordinates, and colours are linear RGB."""

    light_direction: Vector3
    half_vector: Vector3  # bisects light_direction and view_direction (Blinn-Phong)
    view_direction: Vector3
    key_colour: Vector3
    ambient_colour: Vector3
    gaze_direction: Vector3
    iris_colour: Vector3
    clothing_colour: Vector3


class Raster(NamedTuple):
    """The arguments and result of `rasterize_triangles`, at 2 x 2 samples per pixel."""

    index_buffer: Array
    depth_buffer: Array
    gradients: Array
    screen_points: Array
    triangles: Array


def shade_image(
    image: Array, raster: Raster, attributes: Array, hair: Array, relief: Array, uniforms: Uniforms
) -> None:
    """Composite the shaded mesh over `image` in place. `hair` and `relief` are textures."""
    _shade_pixels(image, raster, attributes, hair, relief, uniforms, np.empty(ATTRIBUTE_COUNT, float32))


@compile_kernel
def _shade_pixels(
    image: Array,
    raster: Raster,
    attributes: Array,
    hair: Array,
    relief: Array,
    uniforms: Uniforms,
    fragment: Array,
) -> None:
    """`fragment` is a work buffer for one interpolated row of `attributes`."""
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            sample_count = _count_required_samples(raster, attributes, 2 * row, 2 * column)
            if sample_count == 0:
                continue
            red = green = blue = ZERO
            for sample_index in range(sample_count):
                y, x = 2 * row + (sample_index >> 1), 2 * column + (sample_index & 1)
                if raster.index_buffer[y, x] < 0:
                    r, g, b = image[row, column, 0], image[row, column, 1], image[row, column, 2]
                    red, green, blue = red + float32(r), green + float32(g), blue + float32(b)
                    continue
                _interpolate_attributes(fragment, raster, attributes, y, x)
                if fragment[IS_EYE] > HALF:
                    colour = _shade_eye(fragment, uniforms)
                else:
                    colour = _shade_surface(fragment, hair, relief, uniforms)
                red += _encode_gamma(colour[0])
                green += _encode_gamma(colour[1])
                blue += _encode_gamma(colour[2])
            for channel, total in enumerate((red, green, blue)):
                image[row, column, channel] = np.uint8(total / float32(sample_count) + HALF)


@compile_kernel
def _count_required_samples(raster: Raster, attributes: Array, y: int, x: int) -> int:
    """Adaptive supersampling: 0 for background, 1 for a smooth surface, and 4 for an edge or an eye."""
    indices, depths = raster.index_buffer, raster.depth_buffer
    if max(indices[y, x], indices[y, x + 1], indices[y + 1, x], indices[y + 1, x + 1]) < 0:
        return 0
    depth_change = abs(depths[y, x] - depths[y + 1, x + 1]) + abs(depths[y, x + 1] - depths[y + 1, x])
    return 1 if depth_change < 4 and attributes[raster.triangles[indices[y, x], 0], IS_EYE] == 0 else 4


@compile_kernel
def _interpolate_attributes(fragment: Array, raster: Raster, attributes: Array, y: int, x: int) -> None:
    """Fill `fragment` by barycentric interpolation between the vertices a, b, c of the triangle at (y, x)."""
    index, gradients = np.uint32(raster.index_buffer[y, x]), raster.gradients
    a, b, c = raster.triangles[index, 0], raster.triangles[index, 1], raster.triangles[index, 2]
    dx, dy = float32(x) - raster.screen_points[a, 0], float32(y) - raster.screen_points[a, 1]
    weight_b = gradients[index, 0] * dx + gradients[index, 1] * dy
    weight_c = gradients[index, 2] * dx + gradients[index, 3] * dy
    for column in range(ATTRIBUTE_COUNT):
        fragment[column] = (
            attributes[a, column] * (ONE - weight_b - weight_c)
            + attributes[b, column] * weight_b
            + attributes[c, column] * weight_c
        )


@compile_kernel
def _shade_surface(fragment: Array, hair: Array, relief: Array, uniforms: Uniforms) -> Vector3:
    """Apply the textures and the clothing to any fragment outside the eyes, then the lighting."""
    if fragment[TEXTURE_WEIGHT] > 0:
        u, v, weight = fragment[U], fragment[V], fragment[TEXTURE_WEIGHT]
        skin_fraction = ONE - weight * _sample_texture(hair, u, v, 3)
        for channel in range(3):
            skin_value = fragment[RED + channel] * skin_fraction
            fragment[RED + channel] = skin_value + weight * _sample_texture(hair, u, v, channel)
        fragment[NORMAL_X] += weight * _sample_texture(relief, u, v, 0)
        fragment[NORMAL_Y] += weight * _sample_texture(relief, u, v, 1)
        shadow = min(weight * _sample_texture(relief, u, v, 2), float32(1.5))
        fragment[OPENNESS] *= ONE - float32(0.36) * shadow
        fragment[GLOSS] *= skin_fraction
    if fragment[COLLAR_DISTANCE] > 0:
        cloth_fraction = _clamp_to_unit(fragment[COLLAR_DISTANCE] * float32(50))
        below_trim = _clamp_to_unit((fragment[COLLAR_DISTANCE] - float32(0.12)) * float32(50))
        brightness = float32(0.7) + float32(0.3) * below_trim
        for channel in range(3):
            cloth_value = brightness * uniforms.clothing_colour[channel]
            fragment[RED + channel] += cloth_fraction * (cloth_value - fragment[RED + channel])
        fragment[GLOSS] *= ONE - cloth_fraction
    return _compute_lighting(fragment, uniforms)


@compile_kernel
def _compute_lighting(fragment: Array, uniforms: Uniforms) -> Vector3:
    """Wrapped diffuse, ambient and two specular terms, scaled by ambient occlusion."""
    x, y, z = fragment[NORMAL_X], fragment[NORMAL_Y], fragment[NORMAL_Z]
    scale = ONE / np.sqrt(x * x + y * y + z * z + float32(1e-12))
    normal = (x * scale, y * scale, z * scale)
    cosine = _compute_dot(normal, uniforms.light_direction)
    openness = max(_clamp_to_unit(fragment[OPENNESS]), float32(0.05))
    fill_light = float32(0.45) + float32(0.55) * max(_compute_dot(normal, uniforms.view_direction), ZERO)
    lobe = max(_compute_dot(normal, uniforms.half_vector), ZERO) ** 8
    specular = fragment[GLOSS] * openness * openness * (float32(0.03) * lobe + float32(0.06) * lobe**4)
    # Subsurface scattering is strongest for red, which therefore has more wrap and less occlusion.
    red_openness = openness * (ONE + float32(0.25) * (ONE - openness))
    key, ambient = uniforms.key_colour, uniforms.ambient_colour
    red_light = key[0] * _wrap_cosine(cosine, float32(0.25)) + ambient[0] * fill_light
    green_light = key[1] * _wrap_cosine(cosine, float32(0.17)) + ambient[1] * fill_light
    blue_light = key[2] * _wrap_cosine(cosine, float32(0.15)) + ambient[2] * fill_light
    return (
        fragment[RED] * red_openness * red_light + key[0] * specular,
        fragment[GREEN] * openness * green_light + key[1] * specular,
        fragment[BLUE] * openness * blue_light + key[2] * specular,
    )


@compile_kernel
def _shade_eye(fragment: Array, uniforms: Uniforms) -> Vector3:
    """Sclera, iris with a dark limbal ring, pupil and specular highlight."""
    u, v = fragment[U], fragment[V]
    normal = (u, v, np.sqrt(max(ONE - u * u - v * v, ZERO)))
    radius = np.sqrt(max(ONE - _compute_dot(normal, uniforms.gaze_direction) ** 2, ZERO))
    sclera = _clamp_to_unit((radius - IRIS_RADIUS) * float32(25) + HALF)
    iris = (ONE - sclera) * _clamp_to_unit((radius - PUPIL_RADIUS) * float32(25) + HALF)
    iris *= float32(0.3) + _clamp_to_unit((IRIS_RADIUS - radius) * float32(8))
    iris *= ONE - float32(1.2) * (v - uniforms.gaze_direction[1])  # the cornea focuses light on the far side
    shading = float32(0.24) + float32(0.56) * _clamp_to_unit(fragment[OPENNESS])
    shading *= float32(0.6) + float32(0.4) * _compute_dot(normal, uniforms.light_direction)
    specular = _clamp_to_unit((_compute_dot(normal, uniforms.half_vector) - float32(0.9965)) * float32(500))
    iris_colour, key, ambient = uniforms.iris_colour, uniforms.key_colour, uniforms.ambient_colour
    return (
        (sclera * float32(0.8) + iris * iris_colour[0]) * shading * (key[0] + ambient[0]) + specular,
        (sclera * float32(0.76) + iris * iris_colour[1]) * shading * (key[1] + ambient[1]) + specular,
        (sclera * float32(0.75) + iris * iris_colour[2]) * shading * (key[2] + ambient[2]) + specular,
    )


@compile_kernel
def _sample_texture(texture: Array, u: float32, v: float32, channel: int) -> float32:
    """Bilinear interpolation. `u` and `v` must be at least one texel inside the border."""
    x, y, step = np.uint64(u), np.uint64(v), np.uint64(1)
    dx, dy = u - np.floor(u), v - np.floor(v)
    upper = texture[y, x, channel] * (ONE - dx) + texture[y, x + step, channel] * dx
    lower = texture[y + step, x, channel] * (ONE - dx) + texture[y + step, x + step, channel] * dx
    return float32(upper + (lower - upper) * dy)


@compile_kernel
def _wrap_cosine(cosine: float32, wrap: float32) -> float32:
    """Wrap lighting: Lambert's term, extended to `cosine` = -`wrap`."""
    return max((cosine + wrap) / (ONE + wrap), ZERO)


@compile_kernel
def _compute_dot(a: Vector3, b: Vector3) -> float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compile_kernel
def _clamp_to_unit(x: float32) -> float32:
    return min(max(x, ZERO), ONE)


@compile_kernel
def _encode_gamma(linear_value: float32) -> float32:
    return float32(GAMMA_TABLE[np.uint32(_clamp_to_unit(linear_value) * float32(4095))])
