"""The models that a run stores for `synthesize`: its detector, and generators fitted on all families."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kinrepro.core.cache import load_arrays
from kinrepro.core.errors import NotComputable, UserError
from kinrepro.core.plugins import get_component, list_built_ins
from kinrepro.core.settings import Settings
from kinrepro.io.kin_sheet import RELATIONS
from kinrepro.kinship.cross_validation import Fold, create_fold_context
from kinrepro.kinship.study import KinshipStudy, change_design
from kinrepro.kinship.verification import fit_generators, prepare_final_folds
from kinrepro.ml.model_file import read_model, write_model

DETECTOR_FILE_NAME = "kinship_detector.safetensors"


def save_models(study: KinshipStudy, directory: Path) -> None:
    """Write the detector, the `paper` generator of each of `study.relations`, and one shared `best`."""
    detector_file, folds = study.get_detection().detector_file, prepare_final_folds(study)
    if not detector_file.can_save:
        raise NotComputable(f"the detector {detector_file.component.name} has no state_dict method")
    generators = dict(
        zip(study.relations, fit_generators(change_design(study, generator="paper"), folds), strict=True)
    )
    [generators["best"]] = fit_generators(change_design(study, generator="best"), folds[:1])
    card = {"data": study.data_name, "simulated": study.simulated, "fps": study.clip_set.fps}
    card["min_movement"] = study.settings.kinship.min_movement
    for relation in RELATIONS:  # an earlier run's generator would not match this detector
        _get_model_path(directory, relation).unlink(missing_ok=True)
    detector_file.load().save(directory / DETECTOR_FILE_NAME)
    for name, generator in generators.items():
        write_model(
            _get_model_path(directory, name),
            "generator",
            card | {"relation": name},
            load_arrays(generator.directory),
        )


def load_generator(directory: Path, relations: Sequence[str], name: str | None) -> tuple[dict[str, Any], Any]:
    """The card and generator for the `relations` of one or two parents. `name=None` prefers `best`."""
    if name not in {None, *list_built_ins("generator")}:
        raise UserError(f"Unknown generator '{name}': choose from {', '.join(list_built_ins('generator'))}")
    if name == "paper" and len(relations) > 1:
        raise UserError(
            f"--generator paper takes one parent, got {len(relations)}. Omit --generator or the second video"
        )
    name = name or ("best" if len(relations) > 1 or _get_model_path(directory, "best").exists() else "paper")
    file_names = [*relations, "best"] if name == "best" else relations
    for file_name in file_names:
        if not _get_model_path(directory, file_name).exists():
            raise UserError(
                f"{directory.parent}: has no {file_name} generator. "
                "Create one with `kinrepro reproduce kinship`"
            )
    card, arrays = read_model(_get_model_path(directory, file_names[-1]), "generator")
    context = create_fold_context(Fold(relations[0], -1, (), ()), [], Settings())
    generator = get_component("generator", name, Settings()).create(context=context)
    generator.load_state_dict(arrays)
    return card, generator


def _get_model_path(directory: Path, name: str) -> Path:
    return directory / f"kinship_{name}.safetensors"
