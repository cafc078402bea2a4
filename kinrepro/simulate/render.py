"""Render images of one person in one scene."""

import zlib
from collections.abc import Mapping

import cv2
import numpy as np

from kinrepro.simulate import shader, textures
from kinrepro.simulate.arrays import (
    Array,
    build_rotation_matrix,
    compute_smoothstep,
    decode_srgb,
    normalise_vectors,
)
from kinrepro.simulate.furrows import FurrowTexture
from kinrepro.simulate.head import HeadMesh, MeshPart, load_head_asset, subdivide_mesh
from kinrepro.simulate.person import Person
from kinrepro.simulate.rasterizer import compute_vertex_normals, rasterize_triangles
from kinrepro.simulate.scene import Hand, Pose, Scene

# Lengths are in the head model's decimetres.
VIEW_HEIGHT = 3.5  # visible height in the plane of the face
CAMERA_DISTANCE = 14.0
NECK_PIVOT = np.array([0, -0.6, -0.9], np.float32)  # centre of head rotation
FACE_CENTRE, FACE_WIDTH = (0, -0.3, 0.2), 1.55
HAND_LENGTH, HAND_DEPTH = 1.75, 1.0
MIN_SUBDIVISION_HEIGHT = 400  # image height in pixels from which the base mesh's facets are visible
LIP_SUCK_AU = 28
FRONTAL_POSE = Pose()


class Renderer:
    """Renders frames of `size` (width, height). A frame depends only on its arguments, not on call order."""

    def __init__(self, person: Person, scene: Scene, size: tuple[int, int] = (320, 240)) -> None:
        head_asset, (width, height) = load_head_asset(), size
        texture_size = int(1.3 * height * 2 * textures.UV_HALF_WIDTH / VIEW_HEIGHT)
        self._person, self._scene, self._size = person, scene, size
        self._head, self._furrows = HeadMesh(person), FurrowTexture(person, texture_size)
        self._hair_texture = textures.build_hair_texture(person, texture_size)
        radial_directions = normalise_vectors(head_asset.template - (0, 0.1, -0.7))
        self._hair_offsets = np.float32(textures.compute_hair_thickness(person)[:, None] * radial_directions)
        self._attributes = _build_vertex_attributes(person, self._head.neutral_vertices, texture_size)
        self._colours = textures.compute_vertex_colours(person)
        self._lip_suck_colours = textures.compute_vertex_colours(person, lips_visible=False)
        _, y, z = head_asset.template.T
        self._skinning_weights = compute_smoothstep(y + 0.45 * z, -1.9, -1.25)[:, None].astype(np.float32)
        triangles_with_hand = np.vstack(
            [self._head.triangles, head_asset.hand_triangles + len(head_asset.template)]
        )
        self._meshes = [
            subdivide_mesh(triangles) if height >= MIN_SUBDIVISION_HEIGHT else (None, triangles)
            for triangles in (self._head.triangles, triangles_with_hand)
        ]
        self._background = _render_background(scene, size)
        noise = np.random.default_rng(scene.seed).standard_normal(6 * width * height, np.float32)
        self._noise = (scene.noise * noise).round().astype(np.int16)
        self._index_buffer = np.empty((2 * height, 2 * width), np.int32)
        self._depth_buffer = np.empty((2 * height, 2 * width), np.float32)

    def frame(self, aus: Mapping[int, float], pose: Pose = FRONTAL_POSE, hand: Hand | None = None) -> Array:
        """An RGB image, (height, width, 3) uint8. `aus` maps FACS numbers to intensities in [0, 1]."""
        rotation = build_rotation_matrix(pose.yaw, pose.pitch, pose.roll)
        points, attributes = self._compute_vertices(aus, rotation, hand)
        subdivision, triangles = self._meshes[hand is not None]
        if subdivision is not None:
            vertex_count = subdivision.shape[1]
            points, attributes = subdivision @ points[:vertex_count], subdivision @ attributes[:vertex_count]
        normals = compute_vertex_normals(points, triangles) @ rotation
        attributes[: len(points), shader.NORMAL_X : shader.NORMAL_Z + 1] = normals
        screen_points = self._project_points(points, pose)
        gradients = rasterize_triangles(screen_points, triangles, self._index_buffer, self._depth_buffer)
        raster = shader.Raster(self._index_buffer, self._depth_buffer, gradients, screen_points, triangles)
        image, relief_texture = self._background.copy(), self._furrows.compute_relief(aus)
        uniforms = self._build_uniforms(pose, rotation)
        shader.shade_image(image, raster, attributes, self._hair_texture, relief_texture, uniforms)
        return self._add_noise(image)

    def _compute_vertices(
        self, aus: Mapping[int, float], rotation: Array, hand: Hand | None
    ) -> tuple[Array, Array]:
        """The posed vertex positions and their shader attributes."""
        vertices = self._head.apply_aus(aus)
        lip_suck_weight = np.float32(compute_smoothstep(aus.get(LIP_SUCK_AU, 0), 0, 0.9))
        colours = self._colours + lip_suck_weight * (self._lip_suck_colours - self._colours)
        self._attributes[: len(vertices), shader.OPENNESS] = vertices[:, 3]
        self._attributes[: len(vertices), shader.RED : shader.GLOSS + 1] = colours
        points = vertices[:, :3] + self._hair_offsets
        points += self._skinning_weights * ((points - NECK_PIVOT) @ rotation.T + NECK_PIVOT - points)
        if hand is not None:
            points = np.vstack([points, _compute_hand_points(hand, rotation)])
        return points, self._attributes

    def _project_points(self, points: Array, pose: Pose) -> Array:
        """Perspective projection to the rasterizer's coordinates, which have 2 x 2 samples per pixel."""
        (width, height), distance = self._size, CAMERA_DISTANCE * self._scene.distance
        focal_length = 2 * height * CAMERA_DISTANCE / VIEW_HEIGHT
        x, y, z = points.T
        scale = np.float32(focal_length) / (np.float32(distance) - z)
        centre_x, centre_y = width * 1.0 + 2 * height * pose.x - 0.5, height * (1 + 2 * pose.y) - 0.5
        return np.stack([centre_x + x * scale, centre_y - y * scale, z * scale], 1, dtype=np.float32)

    def _build_uniforms(self, pose: Pose, rotation: Array) -> shader.Uniforms:
        scene = self._scene
        light_direction = build_rotation_matrix(scene.light_azimuth, scene.light_elevation)[:, 2] @ rotation
        exposure = 1.06 + 0.5 * self._person.skin_tone**2  # models a camera's auto-exposure
        light_colour = exposure * scene.light_strength * np.array(scene.light_colour)
        vectors = {
            "light_direction": light_direction,
            "half_vector": normalise_vectors(light_direction + rotation[2]),
            "view_direction": rotation[2],
            "key_colour": light_colour * (1 - scene.ambient),
            "ambient_colour": light_colour * scene.ambient,
            "gaze_direction": build_rotation_matrix(pose.gaze_x, pose.gaze_y)[:, 2],
            "iris_colour": textures.compute_iris_colour(self._person),
            "clothing_colour": decode_srgb(scene.clothing),
        }
        return shader.Uniforms(**{name: tuple(vector.astype(np.float32)) for name, vector in vectors.items()})

    def _add_noise(self, image: Array) -> Array:
        """Add sensor noise from an offset that is a checksum of `image`, so it is deterministic."""
        start = zlib.crc32(image[::8].tobytes()) % image.size
        noise = self._noise[start : start + image.size].reshape(image.shape)
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U))


def _build_vertex_attributes(person: Person, neutral_vertices: Array, texture_size: int) -> Array:
    """The shader's attribute array with its constant columns set: the head's rows, then the hand's."""
    head_asset, uv_columns = load_head_asset(), slice(shader.U, shader.V + 1)
    x, y, _ = head_asset.template.T
    attributes = np.zeros((len(neutral_vertices) + len(head_asset.hand), shader.ATTRIBUTE_COUNT), np.float32)
    head_rows, hand_rows = np.split(attributes, [len(neutral_vertices)])
    texels = textures.convert_uv_to_texels(textures.compute_uv_coordinates(head_asset.template), texture_size)
    head_rows[:, uv_columns] = texels.clip(1, texture_size - 3)
    skin_mask = head_asset.part == MeshPart.SKIN
    head_rows[:, shader.TEXTURE_WEIGHT] = (
        skin_mask * (1 - head_asset.ears) * (1 - head_asset.mouth) * (y > -1.3)
    )
    head_rows[:, shader.COLLAR_DISTANCE] = head_asset.collar
    for x_sign in (-1, 1):
        eye_mask = (head_asset.part == MeshPart.EYE) & (x * x_sign > 0)
        eye_points = neutral_vertices[eye_mask, :2]
        minimum, maximum = eye_points.min(0), eye_points.max(0)
        head_rows[eye_mask, uv_columns] = (2 * eye_points - minimum - maximum) / (maximum - minimum).mean()
        head_rows[eye_mask, shader.U] -= 0.07 * x_sign  # the pupil is slightly lateral to the eyeball's axis
        head_rows[eye_mask, shader.IS_EYE] = 1
    hand_rows[:, shader.RED : shader.BLUE + 1] = textures.compute_skin_colour(person) * (1, 0.92, 0.92)
    hand_rows[:, [shader.OPENNESS, shader.GLOSS]] = 0.92
    hand_rows[:, shader.COLLAR_DISTANCE] = -1.25 - head_asset.hand[:, 1]
    return attributes


def _compute_hand_points(hand: Hand, head_rotation: Array) -> Array:
    face_centre = head_rotation @ (FACE_CENTRE - NECK_PIVOT) + NECK_PIVOT
    palm_centre = (face_centre[0] + hand.x * FACE_WIDTH, face_centre[1] - hand.y * FACE_WIDTH, HAND_DEPTH)
    hand_rotation = build_rotation_matrix(roll=hand.angle)
    return np.asarray(HAND_LENGTH * load_head_asset().hand @ hand_rotation.T + palm_centre, np.float32)


def _render_background(scene: Scene, size: tuple[int, int]) -> Array:
    """A vertical gradient of `scene.background`, with low-frequency noise scaled by `scene.clutter`."""
    rng = np.random.default_rng(scene.seed)
    clutter = scene.clutter * (rng.normal(0, 0.09, (4, 6, 1)) + rng.normal(0, 0.015, (4, 6, 3)))
    grid = np.multiply(scene.background, np.linspace(1.04, 0.9, 4)[:, None, None] + clutter)
    return np.asarray(cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC).clip(0, 255), np.uint8)
