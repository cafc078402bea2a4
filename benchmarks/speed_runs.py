"""The start-up latency of commands, and the wall time of `reproduce`."""

import itertools
import os
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import BENCHMARK_DIRECTORY, KINREPRO_COMMAND, Command, ResultRow, time_command_groups

COLD_TARGET_SECONDS = 1800  # 20 minutes for the papers' analyses, and 10 for the extensions


def benchmark_startup(directory: Path, options: Namespace) -> Iterator[ResultRow]:
    coding_paths = [directory / f"{period}.csv" for period in (2, 3)]
    for path in coding_paths:
        lines = (f"{frame},{frame % int(path.stem) == 0:d}\n" for frame in range(300))
        path.write_text("frame,AU12\n" + "".join(lines))
    timings = time_command_groups(
        {"help": [[*KINREPRO_COMMAND, "--help"]], "agree": [[*KINREPRO_COMMAND, "agree", *coding_paths]]},
        round_count=5,
    )
    yield ResultRow("`kinrepro --help`", "", timings["help"].seconds, None, 0.3)
    yield ResultRow("`agree` on two small files", "", timings["agree"].seconds, None, 1.5)


def benchmark_reproduction(directory: Path, options: Namespace) -> Iterator[ResultRow]:
    """Runs in a copy of the source tree without `__pycache__`, so the cold run includes Numba compilation."""
    ignore = shutil.ignore_patterns(".*", "__pycache__", "runs")
    source_directory = shutil.copytree(BENCHMARK_DIRECTORY.parent, directory / "copy", ignore=ignore)
    for cache_state, target in {"cold": COLD_TARGET_SECONDS, "nothing changed": 90}.items():
        durations = time_notebooks([*KINREPRO_COMMAND, "reproduce"], source_directory)
        note = ", ".join(
            f"{name[:2]}: {seconds:.0f} s" for name, seconds in durations.items() if seconds >= 10
        )
        yield ResultRow(f"`reproduce`, {cache_state}", "", sum(durations.values()), None, target, note)


def time_notebooks(command: Command, working_directory: Path) -> dict[str, float]:
    """The seconds of start-up and of each notebook of `command`. The cache is `working_directory/cache`."""
    start_times, log_lines = {"start": time.perf_counter()}, []
    with subprocess.Popen(
        list(map(str, command)),
        cwd=working_directory,
        env=os.environ | {"KINREPRO_CACHE": str(working_directory / "cache")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        for line in process.stderr:
            log_lines.append(line)
            if line.startswith("Running "):
                start_times[line.split()[1].removesuffix(".ipynb")] = time.perf_counter()
    if process.returncode:
        sys.exit("".join(log_lines))
    intervals = itertools.pairwise([*start_times.values(), time.perf_counter()])
    return {name: stop - start for name, (start, stop) in zip(start_times, intervals, strict=True)}
