import numpy as np
import pytest
from synthetic_clips import RELATION, create_clip, create_subject_pairs

from kinrepro import UserError
from kinrepro.core.cache import load_arrays
from kinrepro.core.errors import NotComputable
from kinrepro.core.plugins import Component
from kinrepro.core.settings import ControlSettings, Settings
from kinrepro.kinship.cross_validation import Fold, create_fold_context
from kinrepro.kinship.dataset import pair_clips
from kinrepro.kinship.steps import description, synthesis
from kinrepro.kinship.steps.fitting import fit_components
from kinrepro.kinship.synthesis_metrics import TrackingResult

FACES = np.random.default_rng(0).integers(0, 256, (20, 128, 128, 3), np.uint8)
CLIPS = [create_clip(subject, faces=FACES) for subject in ("f0p", "f0c0")]
PARENT = CLIPS[0]
FOLD = Fold(RELATION, 0, (), tuple(create_subject_pairs([1])))
CLIP_PAIRS = pair_clips(FOLD.training_pairs, CLIPS)
CONTEXT = create_fold_context(FOLD, CLIPS, Settings())
INVALID_OUTPUTS = {
    "image size": (FACES[:, :64, :64], np.arange(20)),
    "grey images": (FACES[..., 0], np.arange(20)),
    "float images": (FACES / 255, np.arange(20)),
    "index count": (FACES, np.arange(19)),
    "index out of range": (FACES, np.arange(1, 21)),
    "negative index": (FACES, np.arange(-1, 19)),
    "float indices": (FACES, np.arange(20.0)),
    "two frames": (FACES[:2], np.arange(2)),
    "index matrix": (FACES, np.arange(20)[:, None]),
    "no indices": FACES,
    "None": None,
}


class PixelFeature:
    def fit(self, clips):
        pass

    def transform(self, clips):
        return np.array([clip.read_all_faces().ravel() for clip in clips])


class ConstantFeature:
    def __init__(self, value):
        self.value = value

    def fit(self, clips):
        pass

    def transform(self, clips):
        return np.full((len(clips), 2), self.value)


class ConstantGenerator:
    def __init__(self, output):
        self.output = output

    def fit(self, pairs):
        pass

    def synthesize_child(self, parent):
        return self.output


@pytest.fixture(autouse=True)
def stub_tracker(monkeypatch):
    def return_untracked_faces(faces, fps, detector):
        return TrackingResult(faces, np.full((len(faces), 468, 2), np.nan), np.empty((len(faces), 0)))

    monkeypatch.setattr(synthesis, "track_faces", return_untracked_faces)


def fit_component(kind, source):
    training_data = CLIP_PAIRS if kind == "generator" else CLIPS
    return fit_components([(Component(kind, source), CONTEXT, training_data)], "Fitting", jobs=1)[0]


def describe_child(generator_output):
    features = [fit_component("feature", PixelFeature)]
    generator = fit_component("generator", ConstantGenerator(generator_output))
    cases = [synthesis.SynthesisCase(PARENT)]
    return load_arrays(synthesis.describe_synthesized_children(features, generator, cases, None, CLIP_PAIRS))


def test_blurred_parent_is_whole_clip_blurred_and_retimed():
    noise = np.random.default_rng(0).integers(60, size=(20, 32, 32, 3))
    faces = (noise + 10 * np.arange(20)[:, None, None, None]).astype(np.uint8)
    parent_clips = [create_clip(f"{index}", faces=faces) for index in range(30)]
    directory = synthesis.describe_blurred_parents(
        [fit_component("feature", PixelFeature)],
        CONTEXT,
        parent_clips,
        None,
        ControlSettings().blur,
        ControlSettings().retiming,
    )
    blurred_clips = [vector.reshape(-1, 32, 32, 3) for vector in load_arrays(directory).values()]
    assert 16 <= min(map(len, blurred_clips)) < 19 and 21 < max(map(len, blurred_clips)) <= 25
    brightness = blurred_clips[0].mean(axis=(1, 2, 3))
    np.testing.assert_allclose(brightness[[0, -1]], faces[[0, -1]].mean(axis=(1, 2, 3)), atol=1)
    assert (np.diff(brightness) >= 0).all() and blurred_clips[0][0].std() < faces[0].std() / 3


def test_plug_in_feature_describes_faces_of_plug_in_generator():
    vectors = describe_child((255 - FACES[::2], np.arange(0, 20, 2)))
    np.testing.assert_array_equal(vectors[f"{PARENT.name}/PixelFeature"], 255 - FACES[::2].ravel())


@pytest.mark.parametrize("output", INVALID_OUTPUTS.values(), ids=INVALID_OUTPUTS)
def test_invalid_generator_output_raises_user_error(output):
    with pytest.raises(
        UserError, match=r"generator 'ConstantGenerator' must return.*\(n, 128, 128, 3\).*0 to 19"
    ):
        describe_child(output)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_feature_raises_user_error(value):
    features = [fit_component("feature", source) for source in (PixelFeature, ConstantFeature(value))]
    with pytest.raises(UserError, match="feature 'ConstantFeature' returned NaN or infinity"):
        description.describe_clips(features, CLIPS)


def test_reconstruction_is_not_computable_without_fit_reconstruction_method():
    generator = fit_component("generator", ConstantGenerator(None))
    with pytest.raises(NotComputable, match="ConstantGenerator has no fit_reconstruction"):
        description.describe_reconstructed_parents([], generator, CLIP_PAIRS, [PARENT])
