"""Running tasks on a Dask cluster whose workers share the caller's files."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinrepro.core.cache import create_temporary_directory, hash_json
from kinrepro.core.errors import UserError
from kinrepro.core.files import PACKAGE_DIRECTORY, set_environment_variable
from kinrepro.core.source_hashing import hash_source_file

if TYPE_CHECKING:
    from distributed import Client

SCHEDULER_VARIABLE = "KINREPRO_SCHEDULER"
CONNECT_TIMEOUT_SECONDS, POLL_INTERVAL_SECONDS = 10, 5


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within the block, recordings and folds go to the Dask scheduler at `address`, and `jobs` is ignored."""
    _connect_client(address).close()  # a wrong address should fail before any work
    with set_environment_variable(SCHEDULER_VARIABLE, address):
        yield


def get_scheduler_address() -> str:
    """The address of the cluster in use, if any."""
    return os.environ.get(SCHEDULER_VARIABLE, "")


def count_cluster_workers(address: str) -> int:
    with _connect_client(address) as client:
        return len(client.nthreads())


def run_on_cluster[R](address: str, calls: Sequence[Callable[[], R]]) -> Iterator[R]:
    """Yield the result of each of `calls`, in order. Dask reassigns a lost worker's tasks.

    joblib's own Dask backend would store large arguments on one worker, and lose them with it.
    """
    # A worker that can see `probe_directory` shares the cache.
    with _connect_client(address) as client, create_temporary_directory() as probe_directory:
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        # One opaque callable each, since Dask would search arguments for futures and rebuild them.
        futures = [
            client.submit(partial(_run_on_worker, probe_directory, _hash_package(), call), pure=False)
            for call in calls
        ]
        try:
            yield from (_wait_for_result(client, future, address) for future in futures)
        except KilledWorker:
            raise UserError(
                f"{address}: several workers died on the same task. Increase the memory per worker"
            ) from None
        except CancelledError, CommClosedError:
            raise UserError(f"{address}: the scheduler was lost. Run the command again to resume") from None


def _wait_for_result(client: Client, future: Any, address: str) -> Any:
    """Wait for `future` with no timeout, because a job queue may delay the workers for hours."""
    is_reported = False
    while True:
        with suppress(TimeoutError):
            future.exception(timeout=POLL_INTERVAL_SECONDS)
            break
        if (has_no_workers := not client.nthreads()) and not is_reported:
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
        is_reported = has_no_workers
    return future.result()


def _connect_client(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise UserError("--scheduler needs Dask. Install it with: pip install distributed") from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise UserError(
            f"{address}: no Dask scheduler answers there. An address looks like tcp://HOST:8786"
        ) from None


@cache
def _hash_package() -> str:
    return hash_json([*map(hash_source_file, sorted(PACKAGE_DIRECTORY.rglob("*.py")))])


def _run_on_worker[R](probe_directory: Path, package_hash: str, call: Callable[[], R]) -> R:
    from distributed import get_worker

    worker = get_worker()
    # A task owns its process's seeds, thread counts and environment.
    if worker.state.nthreads > 1:
        raise UserError(
            f"{worker.address}: a worker must have one thread, but nthreads={worker.state.nthreads}. "
            "Use --nthreads 1 --nworkers N"
        )
    if package_hash != _hash_package():
        raise UserError(
            f"{worker.address}: this worker has another version of kinrepro. Install the same one"
        )
    if not probe_directory.is_dir():
        raise UserError(
            f"{worker.address}: this worker cannot see the cache {probe_directory.parent.parent}. "
            "Set KINREPRO_CACHE to a directory that every machine has at the same path"
        )
    return call()
