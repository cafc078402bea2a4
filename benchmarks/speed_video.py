"""`track` and `code` against a MediaPipe loop. Each time is that of a whole process, including start-up."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from timing import (
    BASELINE_DIRECTORY,
    CORE_COUNT,
    KINREPRO_COMMAND,
    Command,
    ResultRow,
    prepare_baseline_python,
    time_command_groups,
    write_looped_video,
)

import kinrepro
from kinrepro.au.detector import STARTER
from kinrepro.core.plugins import list_built_ins
from kinrepro.io.video_reader import read_frames
from kinrepro.io.video_writer import write_video

# The duration in seconds of each video of a workload.
WORKLOADS = {"5 s": [5], "60 s": [60], f"{4 * CORE_COUNT} files of 15 s": [15] * 4 * CORE_COUNT}
TARGETS_BY_HEIGHT = {360: 2, 1080: 2.5}


def benchmark_video(directory: Path, options: Namespace) -> Iterator[ResultRow]:
    all_models, clip = _train_models(directory), options.clip or _simulate_clip(directory)
    output_directory = directory / "out"
    for height, target in TARGETS_BY_HEIGHT.items():
        _write_scaled_clip(clip, scaled_clip := directory / f"{height}p.mp4", height)
        models = all_models if height == 1080 else {}
        for workload_index, (workload, durations) in enumerate(WORKLOADS.items()):
            videos = [directory / f"{height}_{workload_index}_{index}.mp4" for index in range(len(durations))]
            frame_count = sum(
                write_looped_video(scaled_clip, video, seconds)
                for video, seconds in zip(videos, durations, strict=True)
            )
            groups = _build_command_groups(videos, models, output_directory)
            if workload_index == 0:
                time_command_groups(groups, round_count=1)  # warm-up: excludes first-use compilation
            baseline, decoding, tracking, *coding_timings = time_command_groups(groups).values()
            tables = (pd.read_csv(output_directory / f"{video.stem}.csv") for video in videos)
            tracked_count = sum(table["tracked"].sum() for table in tables)
            baseline_count = sum(map(int, baseline.outputs))
            fps, speed_ratio = frame_count / tracking.seconds, decoding.seconds / tracking.seconds
            note = f"{fps:,.0f} frames/s, {speed_ratio:.0%} of decoding alone"
            if not tracked_count == baseline_count == frame_count:
                note += f". Of {frame_count} frames it tracked {tracked_count}, and the peer {baseline_count}"
            label = f"{height}p, {workload}"
            yield ResultRow(
                f"`track`, {label}", "MediaPipe", tracking.seconds, baseline.seconds, target, note
            )
            for name, (seconds, _) in zip(models, coding_timings, strict=True):
                coding_target = 1 if name == "best" else 2
                yield ResultRow(
                    f"`code`, `{name}`, {label}", "MediaPipe", seconds, baseline.seconds, coding_target
                )


def _build_command_groups(
    videos: Sequence[Path], models: Mapping[str, Path], output_directory: Path
) -> dict[str, list[Command]]:
    """MediaPipe, decoding alone, `track`, then `code` for each of `models`. The first two use all cores."""
    shards = [videos[index::CORE_COUNT] for index in range(min(CORE_COUNT, len(videos)))]
    thread_count = int(len(videos) > 1)  # with 0, FFmpeg chooses
    groups: dict[str, list[Command]] = {
        "baseline": [[prepare_baseline_python(), BASELINE_DIRECTORY / "mesh.py", *shard] for shard in shards],
        "decode": [
            [sys.executable, BASELINE_DIRECTORY / "decode.py", thread_count, *shard] for shard in shards
        ],
        "track": [[*KINREPRO_COMMAND, "track", *videos, "--out", output_directory]],
    }
    for name, model in models.items():
        groups[name] = [[*KINREPRO_COMMAND, "code", *videos, "--model", model, "--out", output_directory]]
    return groups


def _train_models(directory: Path) -> dict[str, Path]:
    """Models of the `laptop` profile's size. Training is short: weights do not affect inference time."""
    sheet = kinrepro.simulate_infants(directory / "smoke", kinrepro.load_settings("smoke"))
    settings = kinrepro.load_settings(overrides=["cnn.max_samples=64", "best.max_samples=64"])
    models = {name: directory / name for name in list_built_ins("detector")}
    for name, model_path in models.items():
        kinrepro.train(sheet, model_path, settings, detector=name)
    return {"starter": STARTER} | models


def _simulate_clip(directory: Path) -> Path:
    settings = kinrepro.load_settings("paper", overrides=["cohort.infants=1", "cohort.seconds=5"])
    return kinrepro.simulate_infants(directory / "clip", settings).parent / "videos/001_positive.mp4"


def _write_scaled_clip(clip: Path, output_path: Path, height: int) -> None:
    """Write 75 frames of `clip` and then their reverse, padded to 16:9: five seconds at 30 fps."""
    images, width = [], height * 16 // 9
    for frame in itertools.islice(itertools.cycle(read_frames(clip)), 75):
        image = frame.image.to_rgb()
        resized = cv2.resize(image, (min(width, image.shape[1] * height // len(image)), height))
        padding = width - resized.shape[1]
        images.append(np.pad(resized, ((0, 0), (padding // 2, padding - padding // 2), (0, 0))))
    # Models that were trained on simulated faces reject a video without the `simulated` tag.
    write_video(output_path, images + images[::-1], 30, simulated=True)
