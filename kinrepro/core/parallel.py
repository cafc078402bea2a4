"""Independent tasks on the local cores, or on a cluster."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from kinrepro.core.cache import get_cache_directory
from kinrepro.core.cluster import SCHEDULER_VARIABLE, get_scheduler_address, run_on_cluster
from kinrepro.core.memory import retain_freed_memory
from kinrepro.core.progress import show_progress
from kinrepro.core.source_tracking import has_modified_code


def map_tasks[T, R](
    task: Callable[[T], R], items: Sequence[T], label: str, jobs: int | None = None
) -> list[R]:
    """Apply `task` to each of `items`, in order, on the active cluster or else in `jobs` processes.

    If code was patched in this process, the tasks run serially, because workers would lack the patch.
    """
    address = get_scheduler_address()
    is_parallel = items and (address or (len(items) > 1 and count_local_workers(jobs) > 1))
    if not is_parallel or has_modified_code():
        return [task(item) for item in (show_progress(items, label) if len(items) > 1 else items)]
    environment = {name: value for name, value in os.environ.items() if name.startswith("KINREPRO_")}
    # A worker runs its own subtasks, since waiting for other workers could deadlock.
    environment |= {
        "KINREPRO_CACHE": str(get_cache_directory()),
        "KINREPRO_JOBS": "1",
        SCHEDULER_VARIABLE: "",
    }
    calls = [partial(_run_in_environment, Path.cwd(), environment, task, item) for item in items]
    results = run_on_cluster(address, calls) if address else _run_locally(count_local_workers(jobs), calls)
    return list(show_progress(results, label, len(items)))


def get_requested_jobs(jobs: int | None) -> int:
    """`jobs`, or else KINREPRO_JOBS, or else 0 for every core."""
    return jobs or max(int(os.environ.get("KINREPRO_JOBS") or 0), 0)


def count_local_workers(jobs: int | None) -> int:
    from joblib import effective_n_jobs

    return effective_n_jobs(get_requested_jobs(jobs) or -1)


def _run_locally[R](jobs: int, calls: Sequence[Callable[[], R]]) -> Iterable[R]:
    from joblib import Parallel, delayed

    # loky mistakes a late import of torch for a memory leak, and replaces the worker. No task is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    return Parallel(min(jobs, len(calls)), return_as="generator")(delayed(call)() for call in calls)


def _run_in_environment[T, R](
    working_directory: Path, environment: dict[str, str], task: Callable[[T], R], item: T
) -> R:
    """Run `task(item)` in the caller's `working_directory` and `environment`, since workers are reused."""
    os.chdir(working_directory)
    os.environ.update(environment)
    retain_freed_memory()
    return task(item)
