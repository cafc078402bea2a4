"""Kill `code`, `train` and `reproduce` at ten random times each, and compare with an uninterrupted run.

    python benchmarks/kills.py

Each attempt resumes from the files of the previous one, and its whole process tree is killed.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from timing import KINREPRO_COMMAND

import kinrepro
from kinrepro.core.files import hash_file

KILL_COUNT = 10


def start_command(command: str, working_directory: Path) -> psutil.Popen:
    return psutil.Popen(
        [*KINREPRO_COMMAND, *command.split()],
        cwd=working_directory,
        env=os.environ | {"KINREPRO_CACHE": f"{working_directory}.cache"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def hash_files(directory: Path) -> dict[Path, str]:
    return {path.relative_to(directory): hash_file(path) for path in directory.rglob("*") if path.is_file()}


def check_recovery(command: str, directory: Path, rng: random.Random) -> bool:
    """Whether `command`, resumed after each of `KILL_COUNT` kills, writes an uninterrupted run's files."""
    reference_directory, interrupted_directory = (Path(tempfile.mkdtemp(dir=directory)) for _ in range(2))
    start_time = time.perf_counter()
    assert start_command(command, reference_directory).wait() == 0
    seconds, kill_count = time.perf_counter() - start_time, 0
    max_timeout = seconds / 3
    while kill_count < KILL_COUNT:
        process = start_command(command, interrupted_directory)
        try:
            process.wait(rng.uniform(0.3, max_timeout))
            max_timeout *= 0.7  # the remaining work took less than the timeout
        except psutil.TimeoutExpired:
            kill_count += 1
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
    assert start_command(command, interrupted_directory).wait() == 0
    expected_hashes, actual_hashes = hash_files(reference_directory), hash_files(interrupted_directory)
    differing_paths = {path for path, _ in expected_hashes.items() ^ actual_hashes.items()}
    verdict = differing_paths or "identical"
    print(f"{command.split()[0]} ({seconds:.0f} s, {len(expected_hashes)} files): {verdict}")
    return not differing_paths


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory, rng = Path(temporary_directory), random.Random(0)
        os.environ["KINREPRO_CACHE"] = str(directory / "cache")
        settings, model_path = kinrepro.load_settings("smoke"), directory / "model"
        sheet = kinrepro.simulate_infants(directory / "cohort", settings)
        kinrepro.train(sheet, model_path, settings, detector="hog-svm")
        # These videos span several checkpoints, so that a kill can fall between two.
        long_video_settings = kinrepro.load_settings(
            "smoke", overrides=["cohort.infants=1", "cohort.seconds=130", "cohort.fps=30"]
        )
        long_video_sheet = kinrepro.simulate_infants(directory / "long", long_video_settings)
        commands = [
            f"code {long_video_sheet} --model {model_path} --out codes --elan",
            f"train {sheet} --profile smoke --out model",
            "reproduce --profile smoke --out run",
        ]
        sys.exit(not all([check_recovery(command, directory, rng) for command in commands]))
