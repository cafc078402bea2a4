"""Shared by the benchmarks: process timing, the baselines' environment, and looped videos."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av
import psutil
from joblib import cpu_count

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
BASELINE_DIRECTORY = BENCHMARK_DIRECTORY / "baselines"
CORE_COUNT = cpu_count()
KINREPRO_COMMAND = sys.executable, "-m", "kinrepro"
TABLE_HEADER = "| Work | Beside | kinrepro | Peer | Ratio | Target | Met | Note |\n" + "|---" * 8 + "|"
Command = Sequence[object]


class Timing(NamedTuple):
    seconds: float
    outputs: list[str]  # the stdout of each process


@dataclass(frozen=True)
class ResultRow:
    """One row under `TABLE_HEADER`."""

    workload: str
    baseline_name: str
    seconds: float
    baseline_seconds: float | None
    target: float  # the minimum speed-up, or the maximum `seconds` if `baseline_seconds` is None
    note: str = ""

    def __str__(self) -> str:
        if self.baseline_seconds is None:
            meets_target, comparison = self.seconds <= self.target, ["", "", f"{self.target:g} s"]
        else:
            ratio = self.baseline_seconds / self.seconds
            meets_target = ratio >= self.target
            comparison = [_format_duration(self.baseline_seconds), f"{ratio:.2f}", f"{self.target:g}"]
        duration, verdict = _format_duration(self.seconds), "yes" if meets_target else "**no**"
        cells = [self.workload, self.baseline_name, duration, *comparison, verdict, self.note]
        return f"| {' | '.join(cells)} |"


@cache
def prepare_baseline_python() -> Path:
    """The interpreter of a separate environment, since MediaPipe needs OpenCV 4, NumPy 1 and Python 3.12."""
    environment_directory = BENCHMARK_DIRECTORY / ".peer"
    python = environment_directory / ("Scripts" if os.name == "nt" else "bin") / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.parent.exists():
        subprocess.run([*uv, "venv", "--no-project", "--python", "3.12", environment_directory], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, "mediapipe==0.10.21"], check=True)
    return python


def time_commands(*commands: Command) -> Timing:
    """Run `commands` concurrently with an empty cache. If one fails, exit with their stderr."""
    with tempfile.TemporaryDirectory() as directory:
        environment, log_path = os.environ | {"KINREPRO_CACHE": f"{directory}/cache"}, Path(directory, "log")
        with log_path.open("w") as log_file:
            start_time = time.perf_counter()
            processes = [
                subprocess.Popen(
                    list(map(str, command)),
                    env=environment,
                    stdout=subprocess.PIPE,
                    stderr=log_file,
                    text=True,
                )
                for command in commands
            ]
            outputs = [process.communicate()[0] for process in processes]
            seconds = time.perf_counter() - start_time
        if any(process.returncode for process in processes):
            sys.exit(log_path.read_text())
    return Timing(seconds, outputs)


def time_command_groups(groups: Mapping[str, Sequence[Command]], round_count: int = 3) -> dict[str, Timing]:
    """Each group's median time and first outputs. Runs are interleaved, so that load affects all groups."""
    rounds = [
        {name: time_commands(*commands) for name, commands in groups.items()} for _ in range(round_count)
    ]
    return {
        name: Timing(statistics.median(timings[name].seconds for timings in rounds), rounds[0][name].outputs)
        for name in groups
    }


def measure_time_and_memory(command: Command, environment: Mapping[str, str]) -> tuple[float, float]:
    """The wall time in seconds, and the peak total RSS of the process and its descendants in megabytes."""
    start_time, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen(
        list(map(str, command)), env={**os.environ, **environment}, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            process_tree = process, *process.children(recursive=True)
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - start_time, peak_bytes / 1e6


def write_looped_video(clip: Path, output_path: Path, seconds: float) -> int:
    """Repeat the packets of `clip` for about `seconds`, without encoding. Return the frame count."""
    with av.open(str(clip)) as source, av.open(str(output_path), "w") as output:
        stream = source.streams.video[0]
        output_stream = output.add_stream_from_template(stream)
        # The title makes each file unique: identical files would share a cache entry.
        output.metadata.update(source.metadata, title=output_path.name)
        packets = [
            (bytes(packet), packet.pts, packet.dts, packet.is_keyframe)
            for packet in source.demux(stream)
            if packet.size
        ]
        loop_count = round(seconds / (stream.duration * stream.time_base))
        for offset in range(0, loop_count * stream.duration, stream.duration):
            for payload, pts, dts, is_keyframe in packets:
                packet = av.Packet(payload)
                packet.pts, packet.dts, packet.is_keyframe = pts + offset, dts + offset, is_keyframe
                packet.stream, packet.time_base = output_stream, stream.time_base
                output.mux(packet)
        return loop_count * len(packets)


def _format_duration(seconds: float) -> str:
    if seconds >= 180:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.3g} s" if seconds >= 0.05 else f"{1000 * seconds:.3g} ms"
