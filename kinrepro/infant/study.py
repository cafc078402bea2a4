"""The study of Hammal et al. (2017): read the recordings, track, split the subjects, train and predict."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from kinrepro.au.detector import THRESHOLD, Detector, DetectorFile, open_detector_file
from kinrepro.core.errors import NotComputable, UserError
from kinrepro.core.files import StrPath
from kinrepro.core.plugins import get_component
from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import Settings
from kinrepro.io.downloads import load_manifest
from kinrepro.io.sheet import scan_sheet
from kinrepro.ml.splits import find_linked_groups, split_subjects
from kinrepro.pipeline.detection import predict_probabilities, train_detector
from kinrepro.pipeline.recordings import Recordings
from kinrepro.pipeline.simulation import get_simulated_infant_sheet
from kinrepro.pipeline.sources import Sources, get_sheet_label
from kinrepro.pipeline.tracking import Tracks, track_videos
from kinrepro.stats.agreement_table import (
    AGREEMENT_COLUMNS,
    CodingPair,
    agreement_between_coders,
    bootstrap_agreement,
    compute_agreement_by_au,
)


@dataclass(frozen=True, eq=False)
class DetectionResult:
    detector_file: DetectorFile
    probabilities: pd.DataFrame  # tracked frames by AUs


@dataclass(frozen=True, eq=False)
class InfantStudy:
    """The result of `prepare_study`. Codes are tables of frames by AUs, indexed like `recordings.frames`.

    A step that the data cannot support holds its `NotComputable`, which the properties below raise.
    """

    name: ClassVar[str] = "infant"

    settings: Settings
    sheet: Path | None  # None for the simulated cohort
    model: Path | None  # the file that replaced the training, if any
    jobs: int | None
    data_name: str
    recordings: Recordings
    tracks: Tracks
    split_result: pd.Series | NotComputable
    detection_result: DetectionResult | NotComputable

    @property
    def simulated(self) -> bool:
        return self.recordings.simulated

    @property
    def split(self) -> pd.Series:
        """Each coded subject's split name: train, validation or test."""
        return _unwrap_result(self.split_result)

    @property
    def detector_file(self) -> DetectorFile:
        return _unwrap_result(self.detection_result).detector_file

    @property
    def detector(self) -> Detector:
        return self.detector_file.load()

    @property
    def probabilities(self) -> pd.DataFrame:
        return _unwrap_result(self.detection_result).probabilities

    def get_manual_codes(self, *split_names: str) -> pd.DataFrame:
        """The reference coder's codes of the subjects in `split_names`, or of all subjects."""
        return self._select_splits(self.recordings.manual, split_names)

    def get_automatic_codes(self, *split_names: str) -> pd.DataFrame:
        """The detector's codes on the tracked frames of the subjects in `split_names`, or of all subjects."""
        return self._select_splits((self.probabilities >= THRESHOLD).astype("float32"), split_names)

    def agreement(self, *parts: str) -> pd.DataFrame:
        """Tables 2 and 3: automatic against manual codes, on the subjects of the splits named in `parts`."""
        manual_codes, automatic_codes = self.get_manual_codes(*parts), self.get_automatic_codes(*parts)
        if manual_codes.empty:
            raise NotComputable(f"no coded subject is in the {' or '.join(parts)} split")
        return compare_codes(self, manual_codes, automatic_codes)

    def caveats(self) -> list[str]:
        """Messages on the codings, images and AUs that the detector's results omit."""
        caveats = [*self.recordings.notes, *self.tracks.list_caveats()]
        if missing_aus := [f"AU{au}" for au in self.recordings.manual if au not in self.probabilities]:
            reason = "it is not in the model" if self.model else "its training labels are all 0 or all 1"
            caveats.append(f"Not detected, because {reason}: {', '.join(missing_aus)}.")
        return caveats

    def _select_splits(self, codes: pd.DataFrame, split_names: Sequence[str]) -> pd.DataFrame:
        if not split_names:
            return codes
        return codes[self.recordings.subjects.reindex(codes.index).map(self.split).isin(split_names)]


def prepare_study(
    settings: Settings, sources: Sources, model: StrPath | None = None, jobs: int | None = None
) -> InfantStudy:
    """Sections 2.4 and 3.3, on the sheet in `sources` or on the simulated cohort. Slow steps are cached.

    `model` is a model file or `starter`, and replaces the training.
    """
    sheet = _get_sheet(sources)
    detector_file = _open_model(model, settings) if model else None
    recordings = read_recordings(sheet or get_simulated_infant_sheet(settings, jobs))
    tracks = track_videos(recordings.videos, jobs)
    split: pd.Series | NotComputable
    detection: DetectionResult | NotComputable
    if detector_file:
        split = split_by_training_videos(recordings, detector_file.card.seen)
        detection = DetectionResult(detector_file, predict_probabilities(detector_file, tracks, jobs))
    else:
        try:
            split = split_coded_subjects(recordings, settings)
        except NotComputable as error:
            split = detection = error
        else:
            detection = _train_and_predict(recordings, tracks, split, settings, jobs)
    model_path = detector_file.path if detector_file else None
    data_name = _format_data_name(settings, sheet, recordings)
    return InfantStudy(settings, sheet, model_path, jobs, data_name, recordings, tracks, split, detection)


def check_inputs(settings: Settings, sources: Sources, model: StrPath | None = None) -> None:
    """Raise, before any slow step, the `UserError` that `sources`, `model` or a plug-in would raise later."""
    sheet = _get_sheet(sources)
    get_component("detector", settings.infant.detector, settings)
    detector = _open_model(model, settings).load() if model else None
    if sheet:
        real_videos = [video.path for video in read_recordings(sheet).videos if not video.simulated]
        if detector:
            detector.require_compatible_videos(real_videos)


def describe_data(settings: Settings, sources: Sources, jobs: int | None = None) -> tuple[str, bool]:
    """The data's name for captions, and whether all its videos are simulated. Nothing is tracked."""
    sheet = _get_sheet(sources)
    recordings = read_recordings(sheet or get_simulated_infant_sheet(settings, jobs))
    return _format_data_name(settings, sheet, recordings), recordings.simulated


def read_recordings(sheet: Path) -> Recordings:
    return Recordings(str(sheet), *scan_sheet(sheet))


def split_coded_subjects(recordings: Recordings, settings: Settings) -> pd.Series:
    """Section 3.3: each coded subject's split name. Subjects who share a video get the same one."""
    groups = find_linked_groups(_list_coded_videos(recordings))
    split = split_subjects(groups, settings.infant.split, create_rng(settings.seed, "split"))
    return pd.Series(split, name="part", dtype=object).sort_index()


def split_by_training_videos(recordings: Recordings, training_video_hashes: Sequence[str]) -> pd.Series:
    """`train` for each coded subject with a video in `training_video_hashes`, and `test` for the others."""
    coded_videos, hashes = _list_coded_videos(recordings), set(training_video_hashes)
    training_subjects = {subject for subject, video_hash in coded_videos if video_hash in hashes}
    split = {subject: "train" if subject in training_subjects else "test" for subject, _ in coded_videos}
    return pd.Series(split, name="part", dtype=object).sort_index()


def require_trained_detector(study: InfantStudy) -> None:
    if study.model:
        raise NotComputable("a model was given with --model, so no detector is trained")


def retrain_study(study: InfantStudy, detector: object) -> InfantStudy:
    """`study` with another `infant.detector`, trained on the same tracks and split."""
    require_trained_detector(study)
    if detector == study.settings.infant.detector:
        return study
    settings = study.settings.replace("infant", detector=detector)
    detection = _train_and_predict(study.recordings, study.tracks, study.split, settings, study.jobs)
    return replace(study, settings=settings, detection_result=detection)


def save_detector(study: InfantStudy, path: StrPath) -> None:
    """Write the model file. Without `study.model`, its card gets the data name and test agreement."""
    detector = study.detector
    if not study.model:
        agreement = json.loads(study.agreement("test")[AGREEMENT_COLUMNS].to_json(orient="records"))
        detector = replace(detector, card=replace(detector.card, data=study.data_name, agreement=agreement))
    detector.save(path)


def remove_stale_model(study: InfantStudy, path: Path) -> None:
    """Delete an earlier run's model file at `path`, unless it is the same file as `study.model`."""
    if path.exists() and not (study.model and path.samefile(study.model)):
        path.unlink()


def compute_untracked_percentages(study: InfantStudy) -> pd.DataFrame:
    """Section 3.1: the percentage of frames on which tracking failed, as subjects by tasks."""
    frames, tasks = study.recordings.frames, study.recordings.tasks
    failures = frames.assign(failed=100 * ~frames.index.isin(study.tracks.face_indices.index))
    percentages = failures.pivot_table("failed", "subject", "task")
    return percentages[tasks] if tasks else percentages.set_axis(["all"], axis=1)


def compute_coder_agreement(study: InfantStudy) -> pd.DataFrame:
    """Table 1 (section 3.2): agreement between the coders, on the frames that two of them coded."""
    recordings, settings = study.recordings, study.settings
    return agreement_between_coders(
        recordings.codings, recordings.subjects, settings.infant.resamples, settings.seed
    )


def compare_codes(study: InfantStudy, reference: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """The agreement table of two codings of the study's frames, with intervals over its subjects."""
    subjects, settings = study.recordings.subjects, study.settings
    return compute_agreement_by_au(reference, other, subjects, settings.infant.resamples, settings.seed)


def resample_agreement(study: InfantStudy, pairs: Sequence[CodingPair], seed_offset: int = 0) -> pd.DataFrame:
    """Agreement in each bootstrap resample of the subjects. Equal `seed_offset`s give equal resamples."""
    subjects, settings = study.recordings.subjects, study.settings
    return bootstrap_agreement(pairs, subjects, settings.infant.resamples, settings.seed + seed_offset)


def _get_sheet(sources: Sources) -> Path | None:
    if len(sources.sheets) > 1 or sources.directories or sources.aus:
        raise UserError("The infant study takes one recording sheet in --data, and no other data")
    return sources.sheets[0].absolute() if sources.sheets else None


def _open_model(model: StrPath, settings: Settings) -> DetectorFile:
    """Open `model`. A plug-in's model file opens only if `infant.detector` names that plug-in."""
    return open_detector_file(model, settings.infant.detector)


def _format_data_name(settings: Settings, sheet: Path | None, recordings: Recordings) -> str:
    """The data name for captions. It contains no path above the directory of `sheet`."""
    subject_count = len(recordings.people)
    if sheet:
        face_kind = "simulated" if recordings.simulated else "real"
        return f"{get_sheet_label(sheet)}, {face_kind} faces, n = {subject_count}"
    title = load_manifest()["simulated-infants"].title
    return f"{title} and coders, n = {subject_count}, {settings.profile} profile, seed {settings.seed}"


def _list_coded_videos(recordings: Recordings) -> set[tuple[str, str]]:
    """(subject, video hash) of each video that has manual codes."""
    subjects = recordings.subjects.reindex(recordings.manual.index)
    return {(subject, recordings.videos[index].video_hash) for (index, _), subject in subjects.items()}


def _train_and_predict(
    recordings: Recordings, tracks: Tracks, split: pd.Series, settings: Settings, jobs: int | None
) -> DetectionResult | NotComputable:
    component = get_component("detector", settings.infant.detector, settings)
    try:
        detector_file = train_detector(recordings, tracks, split, component, settings)
    except NotComputable as error:
        return error
    return DetectionResult(detector_file, predict_probabilities(detector_file, tracks, jobs))


def _unwrap_result[Result](result: Result | NotComputable) -> Result:
    if isinstance(result, NotComputable):
        raise NotComputable(*result.args)
    return result
