"""Training one appearance network. It is cached apart from its generator, whose other parts are quick."""

from collections.abc import Sequence
from pathlib import Path

from kinrepro.core.cache import save_arrays
from kinrepro.core.cached_step import cached_step
from kinrepro.core.settings import AppearanceSettings
from kinrepro.kinship.appearance import fit_appearance_network
from kinrepro.kinship.cross_validation import FoldContext
from kinrepro.kinship.frame_matching import MatchedClips
from kinrepro.ml.training_loop import get_weights


@cached_step("appearances")
def write_appearance_weights(
    output_directory: Path,
    matches: Sequence[MatchedClips],
    window: tuple[slice, slice],
    settings: AppearanceSettings,
    context: FoldContext,
    seed_name: str,
) -> None:
    network = fit_appearance_network(matches, window, settings, context.create_rng("appearance", seed_name))
    save_arrays(output_directory, get_weights(network))
