"""`train`: an AU detector from a sheet's coded subjects."""

from pathlib import Path

from kinrepro.core.errors import NotComputable, UserError
from kinrepro.core.files import StrPath, require_writable
from kinrepro.core.plugins import Component, get_component
from kinrepro.core.settings import PROFILES, Settings
from kinrepro.infant.study import (
    InfantStudy,
    prepare_study,
    read_recordings,
    save_detector,
    split_coded_subjects,
)
from kinrepro.pipeline.sources import Sources


def train(
    sheet: StrPath,
    out: StrPath,
    settings: Settings | None = None,
    jobs: int | None = None,
    detector: object = None,
) -> InfantStudy:
    """Train a detector on `sheet`, and write its model file to `out`.

    `detector` is a built-in name, `module:name`, a class or an unfitted object. The default is
    `infant.detector` if that is set, `paper-cnn` if a `cnn` setting is changed, and otherwise `best`.
    The returned study has the `detector`, the `split` and the held-out `agreement("test")`.
    """
    settings = settings or Settings()
    detector = _infer_detector(settings) if detector is None else detector
    component = get_component("detector", detector, settings)
    if settings.best.from_starter and component.settings != settings.best:
        raise UserError(
            f"Only the best detector can start from the starter (best.from_starter=true), "
            f"but detector={component.name!r}"
        )
    _require_savable(component)
    settings = settings.replace("infant", detector=detector)
    sheet_path = Path(sheet).absolute()
    recordings = read_recordings(sheet_path)
    input_paths = [path for row in recordings.rows for path in (row.video, row.coding) if path]
    require_writable(Path(out), [sheet_path, *input_paths])
    try:
        split_coded_subjects(recordings, settings)  # with too few subjects, fails before the tracking
        study = prepare_study(settings, Sources([sheet_path]), jobs=jobs)
        save_detector(study, out)
    except NotComputable as error:
        raise UserError(f"{sheet}: cannot train a detector, because {error}") from None
    return study


def _infer_detector(settings: Settings) -> object:
    profile_defaults = Settings(**PROFILES.get(settings.profile, {}))
    if "detector" in settings.infant.model_fields_set or settings.cnn != profile_defaults.cnn:
        return settings.infant.detector
    return "best"


def _require_savable(component: Component) -> None:
    if component.is_built_in:
        return
    instance = component.create()
    if missing_methods := [name for name in ("state_dict", "load_state_dict") if not hasattr(instance, name)]:
        raise UserError(
            f"The detector '{component.name}' cannot be saved: it has no {' or '.join(missing_methods)}. "
            "Add the two methods, or evaluate it without a model file by `kinrepro reproduce infant`"
        )
