import itertools

import cv2
import numpy as np
import pytest
from media import render_face
from scipy.ndimage import map_coordinates
from skimage.feature import local_binary_pattern

from kinrepro.kinship.texture import UNIFORM, compute_clbp_top, compute_lbp, compute_lbp_histograms


@pytest.mark.parametrize("image_type", ["noise", "constant patches", "face"])
def test_compute_lbp_matches_scikit_image(image_type):
    noise = np.random.default_rng(0).integers(0, 256, (40, 56), np.uint8)
    image = {
        "noise": noise,
        "constant patches": noise[:8, :8].repeat(9, 0).repeat(7, 1),
        "face": cv2.cvtColor(render_face(), cv2.COLOR_RGB2GRAY),
    }[image_type]
    np.testing.assert_array_equal(compute_lbp(image), local_binary_pattern(image, 8, 1))
    # scikit-image indexes the uniform patterns in another order, so compare the partitions of the pixels.
    actual = UNIFORM[compute_lbp(image)].ravel()
    expected = local_binary_pattern(image, 8, 1, "nri_uniform").ravel()
    assert len(set(zip(actual, expected, strict=True))) == len(set(actual)) == len(set(expected))


def test_compute_lbp_histograms_returns_one_histogram_per_block():
    image = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    block_codes = UNIFORM[compute_lbp(image)][16:32, 48:64]
    np.testing.assert_allclose(
        compute_lbp_histograms(image).reshape(8, 8, 59)[1, 3],
        np.bincount(block_codes.ravel(), minlength=59) / 256,
    )


def compute_clbp_top_naively(volume, mask):
    frame_count, height, width = np.array(volume.shape) - 2
    voxels = [voxel for voxel in np.ndindex(frame_count, height, width) if mask[voxel[1:]]]
    centre_values = np.array([volume[t + 1, y + 1, x + 1] for t, y, x in voxels])
    histograms = np.zeros((3, 2, 2, 3, 120))
    for plane_index, (row_axis, column_axis) in enumerate([(1, 2), (0, 2), (0, 1)]):
        differences = np.zeros((len(voxels), 8))
        for (index, voxel), k in itertools.product(enumerate(voxels), range(8)):
            position = np.array(voxel) + 1.0
            position[row_axis] -= round(np.sin(k * np.pi / 4), 5)
            position[column_axis] += round(np.cos(k * np.pi / 4), 5)
            differences[index, k] = (
                map_coordinates(volume, position[:, None], order=1)[0] - centre_values[index]
            )
        for (t, y, x), centre_value, difference in zip(voxels, centre_values, differences, strict=True):
            sign_code = sum(2**k for k in range(8) if difference[k] >= 0)
            magnitude_code = sum(2**k for k in range(8) if abs(difference[k]) >= np.abs(differences).mean())
            bin_indices = [
                UNIFORM[sign_code],
                59 + UNIFORM[magnitude_code],
                118 + int(centre_value >= centre_values.mean()),
            ]
            histograms[t * 3 // frame_count, y * 2 // height, x * 2 // width, plane_index, bin_indices] += 1
    return (3 * histograms / histograms.sum(axis=-1, keepdims=True)).ravel()


def test_compute_clbp_top_matches_naive_implementation():
    rng = np.random.default_rng(0)
    volume, mask = rng.uniform(0, 255, (9, 8, 11)), rng.random((6, 9)) < 0.8
    np.testing.assert_allclose(
        compute_clbp_top(volume, mask), compute_clbp_top_naively(volume, mask), atol=1e-12
    )
