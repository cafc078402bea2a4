from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinrepro.kinship.dataset import select_testable_clips
from kinrepro.kinship.face_model_generator import fit_inheritance_slopes
from kinrepro.kinship.study import prepare_study
from kinrepro.kinship.verification import fit_generators, prepare_fold
from kinrepro.pipeline.sources import Sources


@pytest.fixture(scope="module")
def study(family_sheet, smoke_settings):
    return prepare_study(smoke_settings.replace("kinship", generator="best"), Sources([family_sheet]))


@pytest.fixture(scope="module")
def generator(study):
    return fit_generators(study, [prepare_fold(study, study.folds[0])])[0].load()


@pytest.fixture(scope="module")
def parent_clip(study):
    """A clip from the test pairs of the generator's fold."""
    clips = select_testable_clips(study.get_detection(study.folds[0]).clips, "smile")
    return next(clip for clip in clips if clip.subject == study.folds[0].test_pairs[0].parent)


def replace_faces(clip, faces):
    return replace(clip, read_faces=faces.__getitem__)


def test_child_depends_on_parent_pixels_only_through_mean_colour(generator, parent_clip):
    faces = parent_clip.read_all_faces()
    flipped_faces = faces[:, ::-1, ::-1].copy()
    flipped_faces[:, 40:100, 40:88] = faces[:, 99:39:-1, 40:88]
    child_faces, flipped_parent_child_faces, darker_parent_child_faces = (
        generator.synthesize_aligned_frames(replace_faces(parent_clip, images))
        for images in (faces, flipped_faces, faces // 2)
    )
    np.testing.assert_allclose(flipped_parent_child_faces, child_faces, atol=1)
    assert darker_parent_child_faces.mean() < 0.9 * child_faces.mean()


def test_child_mouth_motion_correlates_with_parent(generator, parent_clip):
    videos = (
        parent_clip.read_all_faces().astype(int),
        generator.synthesize_aligned_frames(parent_clip).astype(int),
    )
    mouth_motions = [np.abs(faces - faces[0])[:, 80:105, 45:83].mean(axis=(1, 2, 3)) for faces in videos]
    assert np.corrcoef(mouth_motions)[0, 1] > 0.8


def test_reconstruction_preserves_parent_colour(generator, parent_clip):
    reconstruct_faces = generator.fit_reconstruction([])
    darker_parent = replace_faces(parent_clip, parent_clip.read_all_faces() // 4 * 3)
    brightness_ratio = reconstruct_faces(darker_parent).mean() / reconstruct_faces(parent_clip).mean()
    assert brightness_ratio == pytest.approx(0.75, abs=0.1)


@given(st.floats(0, 1), st.floats(0, 0.9), st.integers(0, 99))
def test_fit_inheritance_slopes_recovers_additive_model(heritability, couple_correlation, seed):
    rng, covariance = np.random.default_rng(seed), [[1, couple_correlation], [couple_correlation, 1]]
    couple_traits = rng.multivariate_normal([0, 0], covariance, (20_000, 2)).swapaxes(1, 2)
    child_traits = heritability * couple_traits.mean(axis=1) + rng.normal(0, 0.5, (20_000, 2))
    slopes = fit_inheritance_slopes(
        np.stack([couple_traits[:, 0], child_traits], axis=1), couple_traits, 1, 15
    )
    expected = [heritability * (1 + couple_correlation) / 2, heritability]
    np.testing.assert_allclose(slopes.T, [expected] * 2, atol=0.04)
