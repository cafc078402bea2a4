"""The study's data, prepared once: clips, folds and AU probabilities (sections 3.1, 3.2 and 4)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import pandas as pd

from kinrepro.au.detector import DetectorFile, open_detector_file
from kinrepro.core.errors import NotComputable, UserError
from kinrepro.core.files import StrPath
from kinrepro.core.plugins import Component, get_component, get_source_name
from kinrepro.core.settings import Settings
from kinrepro.io.datasets import read_kinfacew
from kinrepro.io.downloads import load_manifest
from kinrepro.kinship import au_detection
from kinrepro.kinship.clip_extraction import ClipSet, detect_clip_aus, extract_clips
from kinrepro.kinship.cross_validation import Fold, create_outer_folds
from kinrepro.kinship.dataset import Clip, SubjectPair, get_subject_ids, pair_clips
from kinrepro.kinship.families import FamilyData, read_family_data
from kinrepro.pipeline.simulation import get_simulated_family_sheet
from kinrepro.pipeline.sources import Sources, get_sheet_label
from kinrepro.pipeline.tracking import track_videos


class AuDetection(NamedTuple):
    detector_file: DetectorFile
    clips: list[Clip]  # with the detector's probabilities as `aus`


@dataclass(frozen=True)
class KinshipStudy:
    """The result of `prepare_study`. Reading an attribute computes nothing, and may raise `NotComputable`."""

    name: ClassVar[str] = "kinship"
    settings: Settings
    sources: Sources  # empty for the simulated families
    model: DetectorFile | None  # given instead of training a detector
    jobs: int | None
    data_name: str
    simulated: bool
    _videos: tuple[FamilyData, ClipSet] | None = field(default=None, repr=False)
    # Keyed by the detector's training subjects. A string value is the error message of a failed training.
    _detections: Mapping[frozenset[str], AuDetection | str] = field(default_factory=dict, repr=False)

    @property
    def family_data(self) -> FamilyData:
        return self._require_videos()[0]

    @property
    def clip_set(self) -> ClipSet:
        return self._require_videos()[1]

    @property
    def pairs(self) -> list[SubjectPair]:
        """The parent-child pairs that have a testable pair of clips."""
        clip_pairs = pair_clips(self.family_data.pairs, self.clip_set.clips)
        return sorted({pair.subjects for pair in clip_pairs if pair.parent.is_testable})

    @property
    def folds(self) -> list[Fold]:
        if folds := _create_folds(self):
            return folds
        raise NotComputable("no relation has usable videos of 4 families (2 for training, 2 for testing)")

    @property
    def relations(self) -> list[str]:
        """The relations that have at least one fold in `folds`."""
        return list(dict.fromkeys(fold.relation for fold in self.folds))

    def get_detection(self, fold: Fold | None = None) -> AuDetection:
        """The AU detector of `fold`, or by default the one for generators fitted on all families."""
        detection = self._detections[_select_detector_subjects(self, fold)]
        if isinstance(detection, str):
            raise NotComputable(detection)
        return detection

    def _require_videos(self) -> tuple[FamilyData, ClipSet]:
        if not self._videos:
            raise NotComputable("no family videos were given")
        return self._videos


def prepare_study(
    settings: Settings,
    sources: Sources | None = None,
    model: StrPath | DetectorFile | None = None,
    jobs: int | None = None,
) -> KinshipStudy:
    """Track `sources` or the simulated families, and detect AUs with `model` or a newly trained detector."""
    sources, detector_file = sources or Sources(), _open_model(model, settings)
    family_data = load_family_data(settings, sources, jobs)
    study = KinshipStudy(
        settings, sources, detector_file, jobs, *_describe_family_data(family_data, settings, sources)
    )
    if not family_data:
        return study
    if sources:
        _check_detector(family_data, detector_file, settings)
    tracks = track_videos(family_data.recordings.videos, jobs, normalised=True)
    clip_set = extract_clips(
        family_data.recordings, tracks, get_subject_ids(family_data.pairs), settings.kinship.min_movement
    )
    return _detect_aus(replace(study, _videos=(family_data, clip_set)))


def change_design(study: KinshipStudy, **overrides: object) -> KinshipStudy:
    """`study` with `overrides` of its `kinship` settings, such as `folds="pairs"` or `verifier=SVC()`."""
    settings = study.settings.replace("kinship", **overrides)
    if {"detector", "min_movement"} & set(overrides):
        return prepare_study(settings, study.sources, study.model, study.jobs)
    return _detect_aus(replace(study, settings=settings))


def check_inputs(settings: Settings, sources: Sources, model: StrPath | None) -> None:
    """Raise, before any slow step, the `UserError` that `sources`, `model` or a plug-in would raise later."""
    for directory in sources.photo_sets.values():
        read_kinfacew(directory)
    get_feature_components(settings)
    for kind in ("detector", "generator", "verifier"):
        get_component(kind, getattr(settings.kinship, kind), settings)
    if detector_file := _open_model(model, settings):
        detector_file.load()
    elif not sources and settings.families.others < (minimum := au_detection.MIN_CODED_SUBJECTS):
        raise UserError(
            f"The setting families.others must be {minimum} or more to train the AU detector, "
            f"got {settings.families.others}"
        )
    if sources and (family_data := load_family_data(settings, sources)):
        _check_detector(family_data, detector_file, settings)


def describe_data(settings: Settings, sources: Sources, jobs: int | None = None) -> tuple[str, bool]:
    """The data's name for captions, and whether it is simulated."""
    return _describe_family_data(load_family_data(settings, sources, jobs), settings, sources)


def describe_photo_sets(sources: Sources) -> str:
    return " and ".join(
        f"{name}, the directory {directory.name}" for name, directory in sources.photo_sets.items()
    )


def load_family_data(settings: Settings, sources: Sources, jobs: int | None = None) -> FamilyData | None:
    """Read `sources`, or the simulated families if it is empty. Return None if it has only photos."""
    if sources and not (sources.sheets or sources.uva_nemo):
        return None
    return read_family_data(sources or Sources([get_simulated_family_sheet(settings, jobs)]))


def get_feature_components(settings: Settings) -> list[Component]:
    return [get_component("feature", source, settings) for source in settings.kinship.features]


def list_feature_sets(settings: Settings) -> list[str]:
    """The name of each feature, and `all` for their fusion."""
    return [*map(get_source_name, settings.kinship.features), "all"]


def list_excluded_videos(study: KinshipStudy) -> pd.DataFrame:
    """The `video` and `reason` of each video of a parent or child that is not used."""
    unlabelled_rows = [
        (video.name, "the sheet names no expression") for video in study.family_data.unlabelled_videos
    ]
    return pd.DataFrame(sorted(study.clip_set.excluded + unlabelled_rows), columns=["video", "reason"])


def compute_detector_agreement(study: KinshipStudy) -> pd.DataFrame:
    """The agreement table of the AU detector, on coded subjects that it was not trained on."""
    if study.model or not au_detection.select_unrelated_subjects(study.family_data):
        raise NotComputable(
            "the detector was given with --model" if study.model else "each fold trains its own detector"
        )
    return au_detection.compute_test_agreement(
        study.family_data,
        study.clip_set.tracks,
        study.get_detection().detector_file,
        study.settings,
        study.jobs,
    )


def _detect_aus(study: KinshipStudy) -> KinshipStudy:
    """A copy of `study` with an `AuDetection` for each fold, training the detectors that are missing."""
    detections = dict(study._detections)
    for fold in [None, *_create_folds(study)] if study._videos else ():
        if (subject_ids := _select_detector_subjects(study, fold)) not in detections:
            try:
                detector_file = study.model or au_detection.train_au_detector(
                    study.family_data, study.clip_set.tracks, subject_ids, study.settings
                )
                detections[subject_ids] = AuDetection(
                    detector_file, detect_clip_aus(study.clip_set, detector_file, study.jobs)
                )
            except NotComputable as error:
                detections[subject_ids] = str(error)
    return replace(study, _detections=detections)


def _create_folds(study: KinshipStudy) -> list[Fold]:
    kinship_settings = study.settings.kinship
    return create_outer_folds(
        study.pairs, kinship_settings.outer_folds, kinship_settings.folds, study.settings.seed
    )


def _select_detector_subjects(study: KinshipStudy, fold: Fold | None) -> frozenset[str]:
    subject_ids = au_detection.select_detector_subjects(study.family_data, fold)
    return frozenset() if study.model else subject_ids


def _open_model(model: StrPath | DetectorFile | None, settings: Settings) -> DetectorFile | None:
    if isinstance(model, DetectorFile):
        return model
    return open_detector_file(model, settings.kinship.detector) if model else None


def _check_detector(family_data: FamilyData, detector_file: DetectorFile | None, settings: Settings) -> None:
    if detector_file:
        au_detection.check_given_detector(family_data, detector_file)
    else:
        au_detection.check_coded_subjects(family_data, settings)


def _describe_family_data(
    family_data: FamilyData | None, settings: Settings, sources: Sources
) -> tuple[str, bool]:
    if not family_data:
        return describe_photo_sets(sources), False
    pair_count_text = f"{len(family_data.pairs)} parent-child pairs"
    simulated = family_data.recordings.simulated
    if not sources:
        title = load_manifest()["simulated-families"].title
        return f"{title}, {pair_count_text}, {settings.profile} profile, seed {settings.seed}", simulated
    source_names = [f"uva-nemo, the directory {sources.uva_nemo.name}"] if sources.uva_nemo else []
    source_names += map(get_sheet_label, sources.sheets)
    return (
        f"{' and '.join(source_names)}, {'simulated' if simulated else 'real'} faces, {pair_count_text}",
        simulated,
    )
