"""The feature vectors of a fold's real clips, and of their reconstructions. No step here runs the tracker."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinrepro.core.cache import save_arrays
from kinrepro.core.cached_step import cached_step
from kinrepro.core.errors import NotComputable, UserError
from kinrepro.kinship.dataset import Clip, ClipPair
from kinrepro.kinship.steps.fitting import FittedComponent


@cached_step("descriptions")
def describe_clips(
    output_directory: Path, features: Sequence[FittedComponent], clips: Sequence[Clip]
) -> None:
    save_feature_vectors(output_directory, features, clips)


@cached_step("descriptions")
def describe_reconstructed_parents(
    output_directory: Path,
    features: Sequence[FittedComponent],
    generator: FittedComponent,
    training_pairs: Sequence[ClipPair],
    parents: Sequence[Clip],
) -> None:
    """Control condition: `parents` reconstructed by `generator`, so as blurred as a synthesized child."""
    if not hasattr(model := generator.load(), "fit_reconstruction"):
        raise NotComputable(f"the generator {generator.component.name} has no fit_reconstruction method")
    reconstruct_faces = model.fit_reconstruction(training_pairs)
    clips = (replace(parent, read_faces=reconstruct_faces(parent).__getitem__) for parent in parents)
    save_feature_vectors(output_directory, features, clips)


def save_feature_vectors(directory: Path, features: Sequence[FittedComponent], clips: Iterable[Clip]) -> None:
    """Clips are transformed one at a time, since synthesized faces are held in memory."""
    transformers = {feature.component.name: feature.load() for feature in features}
    vectors = {
        f"{clip.name}/{name}": np.asarray(transformer.transform([clip]), np.float32).ravel()
        for clip in clips
        for name, transformer in transformers.items()
    }
    if invalid_key := next((key for key, vector in vectors.items() if not np.isfinite(vector).all()), None):
        raise UserError(f"The feature '{invalid_key.partition('/')[2]}' returned NaN or infinity")
    save_arrays(directory, vectors)
