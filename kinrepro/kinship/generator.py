"""The paper's generator: dynamics network, Algorithm 1, then appearance network (section 3.5, Figure 4)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict

import cv2
import numpy as np

from kinrepro.core.cache import load_arrays
from kinrepro.core.settings import PaperGeneratorSettings
from kinrepro.face.frontalization import NORMALISED_SIZE, PATCHES
from kinrepro.io.image import Image
from kinrepro.kinship.appearance import EncoderDecoder, load_appearance_network, predict_child_faces
from kinrepro.kinship.cross_validation import FoldContext
from kinrepro.kinship.dataset import Clip, ClipPair, Indices, Series, Synthesis
from kinrepro.kinship.dynamics import DynamicsNetwork, fit_dynamics_network
from kinrepro.kinship.frame_matching import (
    MatchedClips,
    match_clips,
    reorder_parent_frames,
    rescale_child_dynamics,
)
from kinrepro.kinship.projection import WHOLE_FACE, PcaProjection
from kinrepro.kinship.steps.appearance_training import write_appearance_weights
from kinrepro.ml.model_file import Arrays
from kinrepro.ml.training_loop import get_weights

# The rows and columns of each appearance network's input. Only the landmark variant has the last three.
WINDOWS = {
    WHOLE_FACE: np.s_[0:NORMALISED_SIZE, 0:NORMALISED_SIZE],
    "eyes": np.s_[15:79, 32:96],
    "nose": np.s_[31:95, 32:96],
    "mouth": np.s_[61:125, 32:96],
}
BLENDED_PATCHES = {
    "eyes": PATCHES["eyes"][0],
    "nose": PATCHES["nose"][0],
    "mouth": PATCHES["mouth and cheeks"][0],
}


class EncoderDecoderGenerator:
    """The `paper` generator, for `context.relation`."""

    def __init__(self, settings: PaperGeneratorSettings, context: FoldContext) -> None:
        self.settings, self.context = settings, context
        self.projections: dict[str, PcaProjection] = {}  # by expression
        self.dynamics: dict[str, DynamicsNetwork] = {}  # by expression
        self.networks: dict[str, EncoderDecoder] = {}  # by face region

    @property
    def expressions(self) -> list[str]:
        return list(self.dynamics)

    def fit(self, pairs: Sequence[ClipPair]) -> None:
        """Fit the dynamics networks to all `pairs`, and the appearance networks to `context.relation`."""
        context, settings = self.context, self.settings
        self.projections = context.projections
        for expression, projection in self.projections.items():
            series_pairs = [
                (projection.project_clip(parent), projection.project_clip(child))
                for parent, child, _ in pairs
                if parent.is_testable and parent.expression == expression
            ]
            if series_pairs:
                rng = context.create_rng("dynamics", expression)
                self.dynamics[expression] = fit_dynamics_network(
                    series_pairs, settings.polynomial_degree, settings.dynamics, rng
                )
        for region in [WHOLE_FACE] if context.variant == "aus" else WINDOWS:
            matches = self._match_relation_pairs(pairs, region)
            directory = write_appearance_weights(
                matches, WINDOWS[region], settings.appearance, context, region
            )
            self.networks[region] = load_appearance_network(load_arrays(directory))

    def synthesize_child(self, parent: Clip, rng: np.random.Generator) -> Synthesis:
        projection = self.projections[parent.expression]
        parent_series = projection.project_clip(parent)
        child_series = self.dynamics[parent.expression].predict(parent_series)
        child_series = rescale_child_dynamics(parent_series, child_series, rng)

        def reorder_frames(region: str) -> Indices:
            columns = projection.get_component_indices(region)
            return reorder_parent_frames(
                parent_series[:, columns], child_series[:, columns], projection.explained[columns]
            )

        frame_indices = reorder_frames(WHOLE_FACE)
        faces = self._predict_faces(parent, frame_indices, WHOLE_FACE)
        for region in (region for region in BLENDED_PATCHES if region in self.networks):
            window, alpha = (slice(None), *WINDOWS[region]), _create_blend_mask(region)
            region_faces = self._predict_faces(parent, reorder_frames(region), region)
            faces[window] = np.rint(alpha * region_faces + (1 - alpha) * faces[window])
        return Synthesis(faces, frame_indices, parent_series, child_series)

    def synthesize_aligned_frames(self, parent: Clip) -> Image:
        """The child's face for each parent frame, without re-ordering."""
        return self._predict_faces(parent, np.arange(len(parent)), WHOLE_FACE)

    def fit_reconstruction(self, pairs: Sequence[ClipPair]) -> Callable[[Clip], Image]:
        """Fit an autoencoder to the parents' faces. Its output is as blurred as a synthesized child."""
        parents = [match.parent for match in self._match_relation_pairs(pairs, WHOLE_FACE)]
        matches = [MatchedClips(parent, parent, np.arange(len(parent))) for parent in parents]
        # An autoencoder preserves motion without the motion loss, which doubles the training time.
        settings = self.settings.appearance.model_copy(update={"motion_weight": 0})
        directory = write_appearance_weights(
            matches, WINDOWS[WHOLE_FACE], settings, self.context, "reconstruction"
        )
        network = load_appearance_network(load_arrays(directory))
        return lambda parent: predict_child_faces(network, parent.read_all_faces())

    def state_dict(self) -> Arrays:
        groups = {f"network/{region}": get_weights(network) for region, network in self.networks.items()}
        groups |= {f"space/{name}": asdict(projection) for name, projection in self.projections.items()}
        groups |= {f"dynamics/{name}": asdict(network) for name, network in self.dynamics.items()}
        return {f"{prefix}/{key}": value for prefix, group in groups.items() for key, value in group.items()}

    def load_state_dict(self, arrays: Arrays) -> None:
        groups: dict[str, dict[str, Arrays]] = defaultdict(lambda: defaultdict(dict))
        for path, value in arrays.items():
            kind, name, key = path.split("/")
            groups[kind][name][key] = value
        self.projections = {name: PcaProjection(**fields) for name, fields in groups["space"].items()}
        self.dynamics = {name: DynamicsNetwork(**fields) for name, fields in groups["dynamics"].items()}
        self.networks = {
            name: load_appearance_network(weights) for name, weights in groups["network"].items()
        }

    def _match_relation_pairs(self, pairs: Sequence[ClipPair], region: str) -> list[MatchedClips]:
        relation_pairs = (pair for pair in pairs if pair.subjects.relation == self.context.relation)
        return match_clips(relation_pairs, self.projections, region)

    def _predict_faces(self, parent: Clip, frame_indices: Indices, region: str) -> Image:
        """A frame that `frame_indices` repeats is computed once."""
        unique_indices, inverse = np.unique(frame_indices, return_inverse=True)
        parent_faces = parent.read_faces(unique_indices)[:, *WINDOWS[region]]
        return predict_child_faces(self.networks[region], parent_faces)[inverse]


def _create_blend_mask(region: str) -> Series:
    """(64, 64, 1): 1 within the region's patch, fading to 0 before the edge of its window."""
    left, top, right, bottom = BLENDED_PATCHES[region]
    patch_mask, window_mask = np.zeros((2, NORMALISED_SIZE, NORMALISED_SIZE))
    patch_mask[top:bottom, left:right] = 1
    window_mask[WINDOWS[region]][4:-4, 4:-4] = 1
    return np.asarray(cv2.GaussianBlur(patch_mask * window_mask, (9, 9), 2), float)[WINDOWS[region]][
        ..., None
    ]
