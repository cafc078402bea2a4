from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from kinrepro.simulate.head import ASSET_PATH, HeadMesh, MeshPart, load_head_asset, subdivide_mesh
from kinrepro.simulate.person import IDENTITY_MODE_COUNT, draw_person
from kinrepro.simulate.render import Renderer
from kinrepro.simulate.scene import Hand, Pose, Scene, draw_scene

UPPER_FACE_AUS = (1, 2, 3, 4, 5, 7, 43)
MID_FACE_AUS = (6, 9)
LOWER_FACE_AUS = (10, 11, 12, 14, 15, 17, 18, 19, 20, 22, 23, 24, 25, 26, 27, 28)
EYE_ROW, NOSE_ROW = 120, 138  # in a 320x240 image with the default pose
FACE_REGION = np.s_[105:175, 130:190]

# Per AU: a point on the template's left side, and its direction of movement in FACS, as (outward, up).
EXPECTED_MOVEMENTS = {
    1: ((0.12, 0.16), (0, 1)),
    2: ((0.48, 0.18), (0, 1)),
    3: ((0.14, 0.16), (-1, 0)),
    4: ((0.2, 0.18), (0, -1)),
    6: ((0.38, -0.2), (0, 1)),
    9: ((0.13, -0.35), (0, 1)),
    12: ((0.26, -0.67), (0.7, 0.7)),
    20: ((0.26, -0.67), (1, 0)),
    26: ((0, -1), (0, -1)),
}


def create_person(seed=0, age=1.1, **options):
    return draw_person(np.random.default_rng(seed), age=age, sex="female", **options)


def compute_difference(first_image, second_image):
    return np.abs(first_image.astype(int) - second_image).max(-1)


@pytest.fixture(scope="module")
def default_renderer():
    return Renderer(create_person(), Scene())


def test_head_asset_is_under_5_mb_and_has_all_aus():
    assert ASSET_PATH.stat().st_size < 5e6
    assert len(load_head_asset().modes) == IDENTITY_MODE_COUNT
    assert sorted(load_head_asset().aus) == sorted(UPPER_FACE_AUS + MID_FACE_AUS + LOWER_FACE_AUS)


def test_frame_depends_only_on_arguments():
    scene = draw_scene(np.random.default_rng(1))
    new_renderer, used_renderer = Renderer(create_person(), scene), Renderer(create_person(), scene)
    used_renderer.frame({28: 1, 3: 1}, Pose(yaw=30), Hand(0, 0))
    frame = new_renderer.frame({12: 0.5, 6: 0.3})
    assert (frame.shape, frame.dtype) == ((240, 320, 3), np.uint8)
    assert np.array_equal(frame, used_renderer.frame({6: 0.3, 12: 0.5}))


def test_sensor_noise_changes_between_frames():
    renderer = Renderer(create_person(), Scene(noise=2))
    background_region = np.s_[:, :40]
    difference = (
        renderer.frame({})[background_region].astype(int) - renderer.frame({}, Pose(yaw=1))[background_region]
    )
    assert difference.std() == pytest.approx(2 * np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("au", UPPER_FACE_AUS + LOWER_FACE_AUS)
def test_frame_changes_only_face_half_of_active_au(default_renderer, au):
    changed_mask = compute_difference(default_renderer.frame({au: 1}), default_renderer.frame({})) > 8
    expected_region = changed_mask[:NOSE_ROW] if au in UPPER_FACE_AUS else changed_mask[EYE_ROW + 8 :]
    assert expected_region.sum() > 40
    assert expected_region.sum() > 0.9 * changed_mask.sum()


@pytest.mark.parametrize("au", EXPECTED_MOVEMENTS)
def test_apply_aus_moves_skin_in_facs_direction(au):
    point, direction = EXPECTED_MOVEMENTS[au]
    template, head = load_head_asset().template, HeadMesh(create_person())
    outer_skin_mask = (
        (load_head_asset().part == MeshPart.SKIN) & (load_head_asset().mouth < 0.5) & (template[:, 2] > 0)
    )
    vertex_index = np.argmin(np.linalg.norm(template[:, :2] - point, axis=1) + ~outer_skin_mask)
    displacement = (head.apply_aus({au: 1}) - head.neutral_vertices)[vertex_index, :2]
    assert displacement @ direction > max(0.03, 0.85 * np.linalg.norm(displacement))


@pytest.mark.parametrize("skin_tone", [0, 1])
def test_frame_distinguishes_coded_aus_at_half_intensity(skin_tone):
    renderer = Renderer(replace(create_person(), skin_tone=skin_tone), Scene())
    frames = [renderer.frame({}), *(renderer.frame({au: 0.5}) for au in (1, 2, 3, 4, 6, 9, 12, 20, 28))]
    assert min((compute_difference(*pair) > 8).sum() for pair in combinations(frames, 2)) > 80


@pytest.mark.parametrize("age", [1.1, 8, 30, 75])
@pytest.mark.parametrize("aus", [{}, {5: 1}, {6: 1, 7: 0.5}])
def test_blink_occludes_eyes(age, aus):
    renderer = Renderer(replace(create_person(3, age), iris_tone=0), Scene())

    def count_gaze_pixels(blink_intensity):
        left_gaze_image, right_gaze_image = (
            renderer.frame({**aus, 43: blink_intensity}, Pose(gaze_x=x)) for x in (-20, 20)
        )
        return (compute_difference(left_gaze_image, right_gaze_image) > 30).sum()

    assert count_gaze_pixels(1) < 0.1 * count_gaze_pixels(0)


def test_lip_suck_removes_lip_colour():
    renderer = Renderer(replace(create_person(), skin_tone=0.1, flush=1), Scene())

    def count_red_pixels(aus):
        mouth_pixels = renderer.frame(aus)[150:175, 145:175].astype(float)
        return (mouth_pixels[..., 0] > 1.55 * mouth_pixels[..., 1]).sum()

    assert count_red_pixels({28: 1}) < 0.2 * count_red_pixels({})


@pytest.mark.parametrize("asymmetry", [-1, 1])
def test_microsomia_shrinks_and_weakens_one_side(asymmetry):
    symmetric_mesh = HeadMesh(create_person())
    asymmetric_mesh = HeadMesh(replace(create_person(), asymmetry=asymmetry))
    x = asymmetry * load_head_asset().template[:, 0]
    symmetric_offsets, asymmetric_offsets = (
        np.abs(head.apply_aus({12: 1}) - head.neutral_vertices) for head in (symmetric_mesh, asymmetric_mesh)
    )
    assert np.array_equal(symmetric_mesh.neutral_vertices[x < 0], asymmetric_mesh.neutral_vertices[x < 0])
    assert np.allclose(symmetric_offsets[x < 0], asymmetric_offsets[x < 0])
    assert (
        np.abs(asymmetric_mesh.neutral_vertices[x > 0.3, 0]).mean()
        < 0.99 * np.abs(symmetric_mesh.neutral_vertices[x > 0.3, 0]).mean()
    )
    assert asymmetric_offsets[x > 0.2].sum() < 0.9 * symmetric_offsets[x > 0.2].sum()


def test_draw_person_is_symmetric_unless_asymmetric_is_set():
    assert create_person().asymmetry == 0
    assert {np.sign(create_person(seed, asymmetric=True).asymmetry) for seed in range(10)} == {-1, 1}


def test_draw_person_covers_skin_tone_range():
    counts, _ = np.histogram([create_person(seed).skin_tone for seed in range(200)], 5, (0, 1))
    assert counts.min() >= 15


def test_infant_mesh_has_taller_forehead_and_fewer_teeth_than_adult():
    infant_mesh, adult_mesh = HeadMesh(create_person()), HeadMesh(create_person(age=30))
    assert infant_mesh.neutral_vertices[:, 1].max() > 1.1 * adult_mesh.neutral_vertices[:, 1].max()
    tooth_triangle_counts = [
        (load_head_asset().part[head.triangles[:, 0]] == MeshPart.TOOTH).sum()
        for head in (infant_mesh, adult_mesh)
    ]
    assert 0 < tooth_triangle_counts[0] < tooth_triangle_counts[1] / 2


@pytest.mark.parametrize(
    ("pose", "direction"),
    [(Pose(yaw=20), (1, 0)), (Pose(pitch=15), (0, -1)), (Pose(x=0.1), (1, 0)), (Pose(y=0.1), (0, 1))],
)
def test_pose_moves_eyes_in_documented_direction(default_renderer, pose, direction):
    def locate_eyes(pose):
        difference = compute_difference(
            default_renderer.frame({}, pose), default_renderer.frame({43: 1}, pose)
        )
        return np.argwhere(difference > 40).mean(0)[::-1]

    displacement = locate_eyes(pose) - locate_eyes(Pose())
    assert displacement @ direction > max(8, 0.95 * np.linalg.norm(displacement))


def test_hand_occludes_face_unless_outside_image(default_renderer):
    unoccluded_frame = default_renderer.frame({})
    occluded_frame = default_renderer.frame({}, hand=Hand(0, 0))
    assert (compute_difference(occluded_frame, unoccluded_frame)[FACE_REGION] > 0).mean() > 0.8
    assert np.array_equal(default_renderer.frame({}, hand=Hand(0, 2.5)), unoccluded_frame)


@pytest.mark.parametrize("size", [(320, 240), (400, 400)])
def test_frame_has_no_background_pixels_inside_face(size):
    renderer = Renderer(create_person(), Scene(background=(0, 255, 0)), size)
    width, height = size
    face_region = np.s_[
        int(0.35 * height) : int(0.8 * height), width // 2 - height // 12 : width // 2 + height // 12
    ]
    for aus in ({}, {5: 1, 25: 1, 27: 1}, {6: 1, 12: 1, 25: 1}):
        red, green, _ = renderer.frame(aus, Pose(yaw=15))[face_region].astype(int).T
        assert (green - red).max() < 30


def test_subdivide_mesh_applies_loop_weights_to_octahedron():
    points = np.vstack([np.eye(3), -np.eye(3)])
    weights, triangles = subdivide_mesh(np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)]))
    assert (weights.shape, triangles.shape) == ((18, 6), (32, 3))
    assert np.linalg.norm(weights @ points, axis=1)[6:] == pytest.approx(3 / 8 * np.sqrt(2))


def test_frame_rejects_unknown_au(default_renderer):
    with pytest.raises(ValueError, match=r"no AU \[99\]"):
        default_renderer.frame({99: 1})


def test_draw_person_rejects_unknown_sex():
    with pytest.raises(ValueError, match="'girl'"):
        draw_person(np.random.default_rng(0), age=1, sex="girl")
