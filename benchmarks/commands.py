"""Time each command, its function and each notebook with a cold cache, at 1 and 10 times the `smoke` size.

python benchmarks/commands.py
"""

import contextlib
import io
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from speed_runs import time_notebooks
from timing import KINREPRO_COMMAND, time_commands

import kinrepro
from kinrepro.core.plugins import list_built_ins

# The counts of frames and of training samples are proportional to these settings.
SCALED_SETTINGS = (
    "cohort.seconds",
    "families.fps",
    "families.others",
    "controls.cohort_fps",
    "cnn.max_samples",
    "best.max_samples",
    "appearance.max_samples",
)


class Case(NamedTuple):
    """A subcommand with its `arguments`, and the equivalent Python call."""

    subcommand: str
    arguments: list[object]
    function: Callable[[], object]


def format_settings_options(overrides: list[str]) -> list[str]:
    return ["--profile=smoke", *(f"--set={override}" for override in overrides)]


def iter_cases(directory: Path, overrides: list[str], scale: int) -> Iterator[Case]:
    """Run each case before requesting the next, which may read its output files."""
    settings, options = kinrepro.load_settings("smoke", 0, overrides), format_settings_options(overrides)
    infant_directory, family_directory = directory / "infants", directory / "families"
    for study_name, simulate, cohort_directory in (
        ("infant", kinrepro.simulate_infants, infant_directory),
        ("kinship", kinrepro.simulate_families, family_directory),
    ):
        function = partial(simulate, cohort_directory, settings)
        yield Case(f"simulate {study_name}", [*options, "--out", cohort_directory], function)

    video_directory, draft_path = directory / "videos", directory / "draft.csv"
    for index in range(16 * scale):
        shutil.copy(infant_directory / "videos/001_positive.mp4", video_directory / f"{index}.mp4")
    draft_sheet = partial(kinrepro.draft_sheet, video_directory, f"{draft_path}.csv")
    yield Case("sheet", [video_directory, "--out", draft_path], draft_sheet)

    sheet, output_directory = infant_directory / "recordings.csv", directory / "out"
    yield Case("validate", [sheet], partial(kinrepro.validate, sheet))
    yield Case("track", [sheet, "--out", output_directory], partial(kinrepro.track, sheet, output_directory))
    for detector in list_built_ins("detector"):
        train = partial(kinrepro.train, sheet, directory / detector, settings, detector=detector)
        yield Case(f"train --detector {detector}", [sheet, *options, "--out", directory / detector], train)
    code = partial(kinrepro.code, sheet, directory / "best", output_directory)
    code_arguments: list[object] = [sheet, "--model", directory / "best", "--out", output_directory]
    yield Case("code", code_arguments, code)
    yield Case("code --overlay --elan", code_arguments, partial(code, overlay=True, elan=True))

    coding_paths = directory / "a.csv", directory / "b.csv"
    for seed, path in enumerate(coding_paths):
        codes = np.random.default_rng(seed).integers(2, size=(18_000 * scale, 9))  # 10 * scale minutes
        pd.DataFrame(codes).add_prefix("AU1").to_csv(path, index_label="frame")
    yield Case("agree", [*coding_paths], partial(kinrepro.agree, *coding_paths))

    parent_video = family_directory / "videos/001_spontaneous_smile_1.mp4"
    child_video = directory / "child.mp4"
    run_directory, relation, expression = directory / "run", "mother-daughter", "smile"
    yield Case(
        "synthesize",
        [
            parent_video,
            "--run",
            run_directory,
            "--relation",
            relation,
            "--expression",
            expression,
            "--out",
            child_video,
        ],
        partial(kinrepro.synthesize, parent_video, run_directory, relation, expression, child_video),
    )


def time_with_empty_cache(function: Callable[[], object]) -> float:
    """The wall time of `function` in seconds."""
    with (
        tempfile.TemporaryDirectory() as os.environ["KINREPRO_CACHE"],
        contextlib.redirect_stderr(io.StringIO()),
    ):
        start_time = time.perf_counter()
        function()
        return time.perf_counter() - start_time


def iter_timings(scale: int, directory: Path) -> Iterator[tuple[tuple[str, str], float]]:
    """Yield ((name, interface), seconds), with each of `SCALED_SETTINGS` multiplied by `scale`."""
    smoke_values = pd.json_normalize(kinrepro.load_settings("smoke").model_dump()).iloc[0]
    overrides = [f"{name}={scale * int(smoke_values[name])}" for name in SCALED_SETTINGS]
    (directory / "videos").mkdir(parents=True)
    command = [*KINREPRO_COMMAND, "reproduce", *format_settings_options(overrides), "--out=run"]
    durations = time_notebooks(command, directory)
    yield from (((name, "notebook"), seconds) for name, seconds in durations.items())
    yield ("reproduce", "command"), sum(durations.values())
    yield (
        ("check", "function"),
        time_with_empty_cache(partial(kinrepro.check, directory / "run", directory / "run")),
    )
    os.environ["KINREPRO_CACHE"], start_time = str(directory / "cache"), time.perf_counter()
    kinrepro.clear_cache()
    yield ("cache clear", "function"), time.perf_counter() - start_time
    for subcommand, arguments, function in iter_cases(directory, overrides, scale):
        yield (
            (subcommand, "command"),
            time_commands([*KINREPRO_COMMAND, *subcommand.split(), *arguments]).seconds,
        )
        yield (subcommand, "function"), time_with_empty_cache(function)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        table = pd.DataFrame(
            {
                f"{scale}x": dict(iter_timings(scale, Path(temporary_directory, str(scale))))
                for scale in (1, 10)
            }
        )
    table.assign(growth=table["10x"] / table["1x"]).round(2).to_string(sys.stdout)
