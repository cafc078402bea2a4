"""Check that a run on a Dask cluster writes the same files as a local run, even if a worker is killed.

python benchmarks/cluster.py [PROFILE]
"""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from distributed import Client
from speed_runs import time_notebooks
from timing import KINREPRO_COMMAND

from kinrepro.core.cache import PARTIAL_SUFFIX

DASK_COMMAND = sys.executable, "-m", "dask"
POLL_INTERVAL_SECONDS = 0.1


def run_reproduction(directory: Path, *options: str) -> dict[Path, bytes]:
    """Run `reproduce` in a new `directory`, and return the content of each table and model."""
    directory.mkdir()
    profile = sys.argv[1] if len(sys.argv) > 1 else "smoke"
    command = [*KINREPRO_COMMAND, "reproduce", "--profile", profile, "--out", "run", *options]
    seconds = sum(time_notebooks(command, directory).values())
    paths = [path for name in ("tables", "models") for path in directory.glob(f"run/{name}/*")]
    print(f"{directory.name}: {seconds:.0f} s, {len(paths)} tables and models")
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def kill_worker_during_fit(worker: subprocess.Popen, cache_directory: Path) -> None:
    """Kill `worker` when both workers are fitting a generator.

    Features share the generators' cache step but fit quickly, so a partial entry must appear in two polls.
    """
    previous_entries, partial_entries = set[Path](), set[Path]()
    while len(previous_entries & partial_entries) < 2:
        time.sleep(POLL_INTERVAL_SECONDS)
        previous_entries = partial_entries
        partial_entries = set(cache_directory.glob(f"components/*{PARTIAL_SUFFIX}"))
    worker.kill()
    print("Killed a worker in the middle of a fit")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory, ExitStack() as stack:
        scheduler_file = f"{temporary_directory}/scheduler.json"

        def start_dask_process(*arguments: str) -> subprocess.Popen:
            options = "--host=127.0.0.1", "--no-dashboard", f"--scheduler-file={scheduler_file}"
            process = subprocess.Popen([*DASK_COMMAND, *arguments, *options], stderr=subprocess.DEVNULL)
            stack.callback(process.kill)
            return process

        expected_files = run_reproduction(Path(temporary_directory, "local"))
        start_dask_process("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")
        workers = [
            start_dask_process("worker", "--nthreads=1", "--no-nanny", "--memory-limit=0") for _ in range(2)
        ]
        with Client(scheduler_file=scheduler_file) as client:
            client.wait_for_workers(2)
            for scenario in ("cluster", "killed"):
                directory = Path(temporary_directory, scenario)
                if scenario == "killed":
                    arguments = workers[0], directory / "cache"
                    threading.Thread(target=kill_worker_during_fit, args=arguments, daemon=True).start()
                files = run_reproduction(directory, "--scheduler", client.scheduler.address)
                differing_paths = {path for path, _ in files.items() ^ expected_files.items()}
                assert not differing_paths, differing_paths
            assert workers[0].poll() is not None and len(client.nthreads()) == 1
    print("Every table and model is identical")
