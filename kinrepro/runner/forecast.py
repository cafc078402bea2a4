"""The expected time and disk space of a run: each stage's amount of work times its measured unit cost."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kinrepro.au.detector import open_detector_file
from kinrepro.core.cache import create_temporary_directory, get_cache_directory
from kinrepro.core.cluster import count_cluster_workers, get_scheduler_address
from kinrepro.core.parallel import count_local_workers
from kinrepro.core.plugins import get_component, list_built_ins
from kinrepro.core.settings import Settings
from kinrepro.infant.study import read_recordings
from kinrepro.io.datasets import KINSHIP_AUS
from kinrepro.kinship.au_detection import select_unrelated_subjects
from kinrepro.kinship.cross_validation import Fold, create_outer_folds
from kinrepro.kinship.dataset import Clip, SubjectPair, pair_clips
from kinrepro.kinship.families import build_subject_pairs
from kinrepro.kinship.projection import REGIONS, WHOLE_FACE
from kinrepro.kinship.study import load_family_data
from kinrepro.ml.schedule import count_training_samples
from kinrepro.pipeline.recordings import FaceVideo, Recordings
from kinrepro.runner.cost_profiler import Cost, CostProfiler, create_blank_clip
from kinrepro.runner.parameters import Parameters
from kinrepro.simulate import behaviour, families, infants

TRAINING_STAGE, APPEARANCE_STAGE = "Training detectors", "Appearance networks"
StageCosts = Iterator[tuple[str, Cost]]  # with one worker; a stage's name may repeat


@dataclass(frozen=True)
class Forecast:
    stages: dict[tuple[str, str], Cost]  # by study and stage, in wall-clock seconds
    worker_count: int
    free_bytes: int  # on the cache's disk

    @property
    def total(self) -> Cost:
        return sum(self.stages.values(), Cost())

    def __str__(self) -> str:
        if not self.stages:
            return "No forecast: the data has only photos, which need no tracking or training."
        rows = {f"{study}: {stage}": cost for (study, stage), cost in self.stages.items()}
        worker_text = f"{self.worker_count} worker{'s' * (self.worker_count > 1)}"
        lines = [f"Expected with an empty cache and {worker_text}:"]
        for name, cost in (rows | {"Estimated total": self.total}).items():
            lines.append(f"  {name:<36}{_format_duration(cost.seconds):>12}{cost.size / 1e9:>9.1f} GB")
        lines.append(f"The cache's disk has {self.free_bytes / 1e9:,.0f} GB free.")
        if self.free_bytes < self.total.size:
            lines[-1] += " That is too little: set KINREPRO_CACHE to a directory on a larger disk."
        return "\n".join(lines)


def estimate_run_cost(parameters: Parameters, study_names: Sequence[str], jobs: int | None) -> Forecast:
    from kinrepro.ml.training_loop import get_device  # imports torch

    address = get_scheduler_address()
    worker_count = max(count_cluster_workers(address), 1) if address else count_local_workers(jobs)
    # Detectors train in the calling process, and the workers would share one GPU.
    serial_stages = {TRAINING_STAGE, APPEARANCE_STAGE} if get_device().type == "cuda" else {TRAINING_STAGE}
    estimators = {"infant": _estimate_infant_stages, "kinship": _estimate_kinship_stages}
    stages = defaultdict[tuple[str, str], Cost](Cost)
    with create_temporary_directory() as directory:
        profiler = CostProfiler(parameters.settings, directory)
        for name in study_names:
            for stage, cost in estimators[name](parameters, profiler):
                parallelism = 1 if stage in serial_stages else worker_count
                stages[name, stage] += Cost(cost.seconds / parallelism, cost.size)
    return Forecast(dict(stages), worker_count, shutil.disk_usage(get_cache_directory()).free)


def _estimate_infant_stages(parameters: Parameters, profiler: CostProfiler) -> StageCosts:
    settings = parameters.settings
    cohort = parameters.settings.cohort
    infant_settings = parameters.settings.infant
    if parameters.sources:
        recordings = read_recordings(parameters.sources.sheets[0])
        frame_count, (coded_count, au_count) = len(recordings.frames), recordings.manual.shape
        video = _get_longest_video(recordings)
    else:
        frame_count = coded_count = cohort.infants * len(behaviour.TASKS) * round(cohort.seconds * cohort.fps)
        infant, au_count = infants.draw_infants(cohort, settings.seed)[0], len(behaviour.CODED_AUS)
        rendering_cost, video = profiler.measure_rendering(
            lambda: infants.render_task(infant, next(infants.simulate_tasks(infant))),
            cohort.fps,
        )
        yield "Simulating", frame_count * rendering_cost
    yield "Tracking", frame_count * profiler.measure_tracking(video, normalised=False)
    if model := parameters.model_name:
        yield (
            "Coding",
            frame_count * profiler.measure_coding(open_detector_file(model, infant_settings.detector).load()),
        )
    if model or not coded_count:
        return
    example_count = coded_count * infant_settings.split[0] // sum(infant_settings.split)
    # Notebook 30 trains every detector.
    for source in dict.fromkeys([*list_built_ins("detector"), infant_settings.detector]):
        component = get_component("detector", source, settings)
        training_cost, detector = profiler.measure_training(component, au_count, example_count)
        yield TRAINING_STAGE, training_cost
        yield "Coding", frame_count * profiler.measure_coding(detector)
        if component.settings is settings.best:  # the learning curve refits this detector, on one thread
            sample_count = (
                len(infant_settings.curve_people)
                * len(infant_settings.curve_shares)
                * infant_settings.curve_samples
            )
            relative_length = sample_count / count_training_samples(settings.best, example_count)
            yield "Learning curve", Cost(relative_length * training_cost.seconds * settings.threads)


def _estimate_kinship_stages(parameters: Parameters, profiler: CostProfiler) -> StageCosts:
    settings, kinship_settings = parameters.settings, parameters.settings.kinship
    has_detector_per_fold = False
    if not parameters.sources:
        plans_by_member, links = families.plan_recordings(settings.families, settings.seed)
        clips = [
            create_blank_clip(member.subject, plan.expression, plan.kind, len(plan.intensities))
            for member, plans in plans_by_member.items()
            for plan in plans
        ]
        pairs, au_count = build_subject_pairs(links), len(KINSHIP_AUS)
        coded_count = sum(len(clip) for clip in clips if not clip.expression)
        frame_count, stored_count = _count_simulated_frames(clips, coded_count, settings)
        member, (plan, *_) = next(iter(plans_by_member.items()))
        renderer = families.create_renderer(member, settings.families.height, settings.seed)
        rendering_cost, video = profiler.measure_rendering(
            lambda: families.render_recording(renderer, plan, settings.seed), plan.fps
        )
        yield "Simulating", frame_count * rendering_cost
    elif family_data := load_family_data(settings, parameters.sources):
        rows = [
            (segment.recording, len(segment.frames)) for _, segment in family_data.recordings.iter_segments()
        ]
        clips = [
            create_blank_clip(row.subject, row.expression, row.kind, segment_length)
            for row, segment_length in rows
        ]
        pairs, (coded_count, au_count) = family_data.pairs, family_data.recordings.manual.shape
        frame_count = stored_count = len(family_data.recordings.frames)
        video = _get_longest_video(family_data.recordings)
        has_detector_per_fold = not select_unrelated_subjects(family_data)
    else:
        return
    tracking_cost = profiler.measure_tracking(video, normalised=True)
    yield "Tracking", Cost(frame_count * tracking_cost.seconds, stored_count * tracking_cost.size)

    folds = create_outer_folds(pairs, kinship_settings.outer_folds, kinship_settings.folds, settings.seed)
    if model := parameters.model_name:
        detector_count, detector = 1, open_detector_file(model, kinship_settings.detector).load()
    else:
        detector_count = len(folds) if has_detector_per_fold else 1
        component = get_component("detector", kinship_settings.detector, settings)
        training_cost, detector = profiler.measure_training(component, au_count, coded_count)
        yield TRAINING_STAGE, detector_count * training_cost
    yield "Coding", detector_count * frame_count * profiler.measure_coding(detector)
    yield from _estimate_generator_stages(parameters, profiler, pairs, clips, folds, tracking_cost.seconds)


def _count_simulated_frames(clips: Sequence[Clip], coded_count: int, settings: Settings) -> tuple[int, int]:
    """Return the number of frames rendered and tracked, and the number whose faces stay in the cache."""
    controls, family_frame_count = settings.controls, sum(map(len, clips)) - coded_count
    subject_count = len({clip.subject for clip in clips})
    validation_frame_count = (
        family_frame_count * 4 * settings.best_generator.validation_families // subject_count
    )
    # The families are filmed with and without heritability.
    stored_count = 2 * family_frame_count + coded_count + validation_frame_count
    smile_seconds = sum(len(clip) for clip in clips if clip.kind == "spontaneous") / settings.families.fps
    sweep_frame_count = len(controls.heritabilities) * controls.cohorts * smile_seconds * controls.cohort_fps
    return round(stored_count + sweep_frame_count), stored_count


def _estimate_generator_stages(
    parameters: Parameters,
    profiler: CostProfiler,
    pairs: Sequence[SubjectPair],
    clips: Sequence[Clip],
    folds: list[Fold],
    tracking_seconds: float,
) -> StageCosts:
    """The cost of the built-in generators. `tracking_seconds` is per frame."""
    settings = parameters.settings
    # The study, then its controls: unrelated pairs, reconstruction, folds of pairs, and no heritability.
    pair_folds = create_outer_folds(pairs, settings.kinship.outer_folds, "pairs", settings.seed)
    tested_folds = 3 * folds + pair_folds + ([] if parameters.sources else folds)
    final_folds = [Fold(relation, -1, (), tuple(pairs)) for relation in {fold.relation for fold in folds}]
    smile_clips = [clip for clip in clips if clip.expression == "smile"]
    face_costs, region_costs = map(profiler.measure_appearance, (WHOLE_FACE, next(iter(REGIONS))))
    for (example_cost, network_cost), training_clips, fitted_folds in (
        (face_costs, clips, tested_folds + final_folds),
        (face_costs, smile_clips, folds),  # this and the next are the landmark variant
        (region_costs, smile_clips, len(REGIONS) * folds),
    ):
        for fold in fitted_folds:
            example_count = sum(map(len, _list_parent_clips(fold.relation_training_pairs, training_clips)))
            sample_count = count_training_samples(settings.appearance, example_count)
            yield APPEARANCE_STAGE, sample_count * example_cost + network_cost
    # Inference is a third of a training step, and the motion term trains on two faces per example.
    inference_seconds = face_costs[0].seconds / (6 if settings.appearance.motion_weight else 3)
    # Both generators' children are tracked, and the face-model generator renders at the speed of tracking.
    frame_cost = Cost(inference_seconds + 3 * tracking_seconds)
    for input_clips, synthesis_folds in ((clips, folds), (smile_clips, tested_folds + folds)):
        for fold in synthesis_folds:
            parent_clips = set(
                _list_parent_clips([*fold.relation_training_pairs, *fold.test_pairs], input_clips)
            )
            yield (
                "Synthesizing",
                sum(len(parent) for parent in parent_clips if parent.is_testable) * frame_cost,
            )


def _get_longest_video(recordings: Recordings) -> FaceVideo:
    return max(recordings.videos, key=lambda video: max(map(len, video.segments)))


def _list_parent_clips(pairs: Sequence[SubjectPair], clips: Sequence[Clip]) -> list[Clip]:
    return [pair.parent for pair in pair_clips(pairs, (clip for clip in clips if clip.expression))]


def _format_duration(seconds: float) -> str:
    for unit, unit_seconds in (("days", 86_400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.1f} {unit}"
    return f"{seconds:.0f} s"
