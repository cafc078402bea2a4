import cv2
import numpy as np
import pytest
from media import render_face

from kinrepro.kinship.synthesis_metrics import measure_au_similarity, measure_flicker, measure_sharpness
from kinrepro.kinship.synthesis_tables import build_similarity_table


@pytest.fixture
def image():
    return cv2.resize(render_face(), (128, 128))


def test_au_similarity_compares_each_child_frame_with_its_parent_frame():
    parent_aus = np.array([[0.1, 0], [0.2, 0.1], [0.9, 0.2], [0.8, 0.3]])
    parent_frame_indices = np.array([3, 2, 0, 1, 2])
    child_aus = parent_aus[parent_frame_indices]
    child_aus[-1] = np.nan
    similarity = measure_au_similarity(parent_aus, parent_frame_indices, child_aus)
    table = build_similarity_table(similarity.assign(au=[12, 6], expression="smile", relation="x"))
    rows = table.set_index(["expression", "au"])
    assert rows.loc[("smile", 12), ["base_rate", "f_score", "correlation"]].tolist() == pytest.approx(
        [50, 1, 1]
    )
    assert rows.loc[("smile", 6), ["f_score", "videos_defined"]].tolist() == [0, 0]
    assert len(table) == 38 and (table["note"] != "").sum() == 37


def test_sharpness_decreases_with_blur(image):
    assert measure_sharpness(cv2.GaussianBlur(image, (0, 0), 2)[None]) < 0.7 * measure_sharpness(image[None])


def test_flicker_is_zero_for_linear_change_and_high_for_shuffled_frames(image):
    faces = np.stack([image // 2 + 5 * index for index in range(9)])
    assert measure_flicker(faces) < 1e-9 and measure_flicker(faces[[0, 2, 1, 4, 3]]) > 10
