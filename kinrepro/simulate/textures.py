"""A person's surface colours: the UV map, the hair and eyebrow texture, and per-vertex colour and gloss.

The UV map is the template's front view on the face, and unwraps outward over the sides and top of the head.
"""

import cv2
import numpy as np

from kinrepro.simulate.arrays import (
    Array,
    blend_rows,
    compute_gaussian_mask,
    compute_smoothstep,
    decode_srgb,
    normalise_vectors,
    sample_bezier_curve,
)
from kinrepro.simulate.head import MeshPart, load_head_asset
from kinrepro.simulate.person import Person

UV_HALF_WIDTH = 2.2  # decimetres
SUBPIXEL_BITS = 4  # of cv2.polylines' fixed-point coordinates
SKIN_PALETTE = ((242, 204, 188), (224, 180, 156), (188, 140, 112), (138, 97, 75), (82, 56, 46))
IRIS_PALETTE = ((98, 130, 160), (104, 122, 112), (112, 82, 48), (70, 44, 28), (46, 30, 22))


def compute_uv_coordinates(points: Array) -> Array:
    """Map template points (N, 3) to UV coordinates (N, 2), in decimetres."""
    depth_behind_face = np.logaddexp(0, -8 * (points[:, 2:] + 0.15)) / 8
    return np.asarray(points[:, :2] + 0.7 * depth_behind_face * normalise_vectors(points[:, :2]))


def convert_uv_to_texels(uv: Array, texture_size: int) -> Array:
    """The (column, row) of each UV coordinate in a square texture."""
    return np.asarray((uv * (1, -1) / UV_HALF_WIDTH + 1) * (texture_size - 1) / 2)


def compute_skin_colour(person: Person) -> Array:
    warmth = person.skin_warmth - 0.5
    return _interpolate_palette(SKIN_PALETTE, person.skin_tone) * (1 - 0.03 * warmth, 1, 1 - 0.18 * warmth)


def compute_iris_colour(person: Person) -> Array:
    return _interpolate_palette(IRIS_PALETTE, person.iris_tone)


def compute_vertex_colours(person: Person, *, lips_visible: bool = True) -> Array:
    """Linear RGB and gloss, (V, 4). With `lips_visible=False` the lips have the skin's colour, for AU28."""
    head_asset = load_head_asset()
    density = blend_rows(0.05 + 0.7 * person.hair_amount, 1, person.maturity)
    hair_coverage = _compute_scalp_mask(person) ** 2 * density
    colours = blend_rows(_compute_complexion(person), _compute_hair_colour(person) * 0.8, hair_coverage)
    if lips_visible:
        lip_tint = blend_rows((0.8, 0.56, 0.62), (0.84, 0.44, 0.5), person.flush)
        colours = blend_rows(colours, colours * lip_tint, head_asset.lips)
    colours = _colour_mouth(_colour_eyelids(colours, person))
    front_mask = compute_smoothstep(head_asset.template[:, 2], 0, 0.2)
    wet_mask = np.maximum(head_asset.lips * lips_visible, head_asset.part != MeshPart.SKIN) * front_mask
    gloss = (
        (1 + 1.2 * wet_mask) * (1 - head_asset.mouth) * (1 - 0.8 * hair_coverage) * (head_asset.lid_ring > 1)
    )
    return np.column_stack([colours, gloss]).astype(np.float32)


def compute_hair_thickness(person: Person) -> Array:
    """Outward displacement of each vertex by the hair, in decimetres."""
    adult_thickness = 0.07 + 0.07 * person.hair_amount + 0.05 * (person.sex == "female")
    thickness = blend_rows(0.03 * person.hair_amount, adult_thickness, person.maturity)
    return np.asarray(_compute_scalp_mask(person) ** 2 * thickness)


def build_hair_texture(person: Person, texture_size: int) -> Array:
    """Hair and eyebrows as linear RGBA with premultiplied alpha, (texture_size, texture_size, 4)."""
    rng = np.random.default_rng(person.texture_seed)
    colour, maturity = _compute_hair_colour(person), person.maturity
    resolution = texture_size / (200 * UV_HALF_WIDTH)  # strands are one texel wide, so their count scales
    strand_count = int(resolution * (400 + 1900 * person.hair_amount + 700 * maturity))
    dark_strands = _rasterize_lines(_draw_scalp_strands(person, rng, strand_count), texture_size)
    light_strands = _rasterize_lines(_draw_scalp_strands(person, rng, strand_count // 2), texture_size)
    brow_lines = _draw_brow_strands(person, rng, int(resolution * (48 + 55 * maturity)))
    brows = _rasterize_lines(brow_lines, texture_size)
    blurred_brows = cv2.GaussianBlur(brows, (0, 0), 0.02 * texture_size / (2 * UV_HALF_WIDTH))
    brow_opacity = np.float32(0.36 + 0.3 * person.brow_weight + 0.12 * (maturity + person.skin_tone))
    brows = (0.4 * brows + 0.65 * blurred_brows) * brow_opacity
    hair_opacity = np.float32(0.2 + 0.2 * person.hair_amount + 0.2 * maturity)
    layers = np.dstack([dark_strands * hair_opacity, light_strands * hair_opacity * 0.6, brows])
    layers[..., 0] *= 1 - layers[..., 1]
    layers[..., :2] *= 1 - layers[..., 2:]
    layer_colours = [0.55 * colour, 1.5 * colour + 0.008, 0.3 * colour * (1 - 0.8 * person.skin_tone)]
    return np.asarray(layers @ np.c_[layer_colours, np.ones(3)].astype(np.float32))


def _interpolate_palette(palette: tuple[tuple[int, int, int], ...], position: float) -> Array:
    stops = np.linspace(0, 1, len(palette))
    return decode_srgb([np.interp(position, stops, channel) for channel in zip(*palette, strict=True)])


def _compute_complexion(person: Person) -> Array:
    """Linear RGB of the bare skin, (V, 3), with local redness, mottling and stubble."""
    head_asset, maturity = load_head_asset(), person.maturity
    points = head_asset.template
    cheek_mask = compute_gaussian_mask(points, (0.43, -0.4), (0.22, 0.22))
    nose_mask = compute_gaussian_mask(points, (0, -0.37), (0.15, 0.1))
    chin_mask = compute_gaussian_mask(points, (0, -1), (0.2, 0.12))
    eye_mask = compute_gaussian_mask(points, (0.3, 0), (0.18, 0.12))
    cheek_redness = cheek_mask * (0.3 + 0.7 * person.flush) * (1 - 0.4 * maturity)
    redness = cheek_redness + 0.6 * head_asset.ears + 0.35 * nose_mask
    redness += 0.3 * chin_mask + 0.4 * eye_mask
    redness += np.random.default_rng(person.texture_seed).normal(0, 0.03 + 0.03 * maturity, len(points))
    colours = compute_skin_colour(person) * blend_rows((1, 1, 1), (0.98, 0.78, 0.8), redness)
    moustache_mask = compute_gaussian_mask(points, (0.1, -0.53), (0.18, 0.05))
    beard_mask = compute_gaussian_mask(points, (0.15, -0.95), (0.5, 0.3)) + 0.7 * moustache_mask
    stubble = (person.sex == "male") * compute_smoothstep(person.age, 15, 24) * person.hair_tone * beard_mask
    return blend_rows(colours, colours * (0.6, 0.68, 0.74), stubble)


def _colour_eyelids(colours: Array, person: Person) -> Array:
    head_asset = load_head_asset()
    x, y, _ = head_asset.template.T
    margin_mask = np.interp(head_asset.lid_ring, (-3, -2, 0, 1, 2, 3), (0, 0.9, 1, 1, 0.88, 0))
    lid_weights = np.maximum(compute_smoothstep(y, -0.025, 0.01), 0.35 * (np.abs(head_asset.lid_ring) <= 1))
    lash_mask = margin_mask * lid_weights * compute_smoothstep(np.abs(x), 0.15, 0.24)
    colours = blend_rows(colours, colours * (0.9, 0.55, 0.58), head_asset.lid_ring < 0)
    return blend_rows(colours, 0.12 * _compute_hair_colour(person) + 0.004, lash_mask)


def _colour_mouth(colours: Array) -> Array:
    head_asset = load_head_asset()
    colours = blend_rows(colours, decode_srgb((150, 62, 66)), head_asset.mouth)
    colours[head_asset.part == MeshPart.TONGUE] = decode_srgb((205, 104, 108))
    colours[head_asset.part == MeshPart.GUM] = decode_srgb((205, 116, 120))
    colours[head_asset.part == MeshPart.TOOTH] = decode_srgb((234, 227, 212))
    interior_mask = np.maximum(head_asset.mouth, head_asset.part >= MeshPart.TONGUE)
    shadow = interior_mask * compute_smoothstep(head_asset.template[:, 2], 0.24, -0.25)
    return blend_rows(colours, colours * 0.15, shadow)


def _compute_hair_colour(person: Person) -> Array:
    base_colour = blend_rows((196, 160, 108), (30, 24, 22), person.hair_tone**0.75)
    red_tint = blend_rows((1, 1, 1), (1.05, 0.8, 0.6), person.hair_redness * (1 - person.hair_tone))
    grey_fraction = compute_smoothstep(person.age + 15 * person.hair_amount, 48, 88)
    return decode_srgb(blend_rows(base_colour * red_tint, (190, 188, 184), grey_fraction))


def _compute_scalp_mask(person: Person) -> Array:
    """Per-vertex weights: 1 on the scalp, falling to 0 across the hairline."""
    head_asset = load_head_asset()
    _, y, z = head_asset.template.T
    recession = (person.sex == "male") * compute_smoothstep(person.age, 25, 75) * (1 - person.hair_amount)
    front_y = 0.74 - 0.08 * person.maturity + 0.35 * recession
    hairline_y = np.interp(z, (-1.3, -0.9, -0.7, -0.42, -0.3, -0.08), (-0.6, -0.3, 0.1, -0.05, 0.3, front_y))
    scalp_mask = compute_smoothstep(y - hairline_y, -0.12, 0.18)
    return np.asarray(scalp_mask * (1 - head_asset.ears) * (head_asset.part == MeshPart.SKIN))


def _draw_scalp_strands(person: Person, rng: np.random.Generator, strand_count: int) -> Array:
    """Random UV polylines, (strand_count, 5, 2), directed away from a whorl behind the crown."""
    head_asset = load_head_asset()
    corners = compute_uv_coordinates(head_asset.template)[head_asset.triangles]
    (ux, uy), (vx, vy) = (corners[:, 1] - corners[:, 0]).T, (corners[:, 2] - corners[:, 0]).T
    weights = (
        np.maximum(ux * vy - uy * vx, 0) * _compute_scalp_mask(person)[head_asset.triangles].mean(1) ** 4
    )
    root_triangles = corners[rng.choice(len(corners), strand_count, p=weights / weights.sum())]
    roots = np.einsum("nk,nkc->nc", rng.dirichlet((1, 1, 1), strand_count), root_triangles)
    whorl_x = person.texture_seed % 101 / 100 - 0.5
    directions = normalise_vectors(roots - (whorl_x, 1.7))
    headings = np.arctan2(directions[:, 1], directions[:, 0]) + 0.2 * np.sin(roots @ (9, 4))
    headings += rng.normal(0, 0.07, strand_count)
    curvatures = rng.normal(0.1 * whorl_x, 0.03 + 1.1 * person.hair_curl**2, strand_count)
    angles = headings[:, None] + curvatures[:, None] * np.arange(5)
    step_lengths = rng.uniform(0.025, 0.07, (strand_count, 1, 1)) * (1 - 0.65 * person.hair_curl)
    lines = np.cumsum(np.dstack([np.cos(angles), np.sin(angles)]) * step_lengths, 1)
    return np.asarray(roots[:, None] + lines - lines[:, 2:3])


def _draw_brow_strands(person: Person, rng: np.random.Generator, strand_count: int) -> Array:
    """Random UV line segments, (2 * strand_count, 2, 2): steep at a brow's medial end, flat laterally."""
    arch_y = 0.2 + 0.07 * person.brow_arch
    centre_line = sample_bezier_curve([(0.11, 0.16), (0.25, 0.21), (0.41, arch_y), (0.52, 0.15)], 101)
    t = np.tile(np.linspace(0, 1, strand_count) ** 1.15, (2, 1))
    half_width = (0.02 + 0.014 * person.brow_weight) * (1 + 0.3 * (person.sex == "male") * person.maturity)
    roots = centre_line[(100 * t).astype(int)]
    # The golden-ratio sequence has low discrepancy, so it leaves no gaps.
    cross_positions = (0.618 * np.arange(strand_count) + rng.random((2, 1))) % 1
    roots[..., 1] += (2 * cross_positions - 1) * half_width * (1 - 0.7 * t**2)
    angles = np.interp(t, (0, 0.2, 0.7, 1), (1.1, 0.45, 0, -0.5)) + rng.normal(0, 0.2, t.shape)
    half_segments = 0.018 * np.stack([np.cos(angles), np.sin(angles)], -1)
    left_strands, right_strands = np.stack([roots - half_segments, roots + half_segments], 2)
    return np.concatenate([left_strands, right_strands * (-1, 1)])


def _rasterize_lines(uv_lines: Array, texture_size: int) -> Array:
    """Anti-aliased coverage, in [0, 1], of polylines one texel wide."""
    image = np.zeros((texture_size, texture_size), np.uint8)
    fixed_point_lines = (convert_uv_to_texels(uv_lines, texture_size) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(image, list(fixed_point_lines), False, 255, 1, cv2.LINE_AA, SUBPIXEL_BITS)
    return image * np.float32(1 / 255)
