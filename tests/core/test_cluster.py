import os
import subprocess
import sys
import threading
from functools import partial

import pytest
from distributed import LocalCluster

import kinrepro
from kinrepro import UserError
from kinrepro.core import cluster
from kinrepro.core.cache import get_entry_directory, get_or_compute_entry, use_temporary_cache
from kinrepro.core.parallel import map_tasks

LOOPBACK_OPTIONS = {
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def scheduler_address():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK_OPTIONS) as local_cluster:
        yield local_cluster.scheduler_address


def test_cluster_batch_matches_local_tables_and_errors(
    scheduler_address, cohort_sheet, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    video_paths = sorted(cohort_sheet.parent.glob("videos/*"))[:4]
    local_table_paths = kinrepro.track(video_paths, "local")
    command = [
        "-m",
        "kinrepro",
        "track",
        *video_paths,
        "missing.mp4",
        "--out",
        "remote",
        "--scheduler",
        scheduler_address,
    ]
    with use_temporary_cache(tmp_path):
        result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert result.returncode == 1 and "1 of 5 files failed" in result.stderr
    assert all(
        (tmp_path / "remote" / table_path.name).read_bytes() == table_path.read_bytes()
        for table_path in local_table_paths
    )


def test_killed_worker_loses_no_entry(scheduler_address, tmp_path):
    def run_task(index):
        def build_entry(directory):
            (directory / "value").write_text("incomplete")
            if index == 3 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os._exit(1)
            (directory / "value").write_text(f"{index} {map_tasks(abs, [-1, -2], 'Nested')}")

        return (
            get_or_compute_entry(get_entry_directory("killed_worker", str(index)), build_entry) / "value"
        ).read_text(), os.getpid()

    with kinrepro.cluster(scheduler_address):
        texts, process_ids = zip(*map_tasks(run_task, range(8), "Tasks"), strict=True)
    assert list(texts) == [f"{index} [1, 2]" for index in range(8)]
    assert (
        (tmp_path / "killed").exists()
        and os.getpid() not in process_ids
        and not cluster.get_scheduler_address()
    )


def test_worker_with_other_code_or_cache_is_rejected(scheduler_address, monkeypatch, tmp_path):
    package_hash = cluster._hash_package()
    with cluster._connect_client(scheduler_address) as client:
        for probe_directory, client_hash, message in [
            (tmp_path, "0", "another version"),
            (tmp_path / "a", package_hash, "cannot see"),
        ]:
            with pytest.raises(UserError, match=message):
                client.submit(
                    partial(cluster._run_on_worker, probe_directory, client_hash, int), pure=False
                ).result()


def test_multithreaded_worker_and_unreachable_address_are_rejected(monkeypatch):
    with LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK_OPTIONS) as local_cluster:
        scheduler_address = local_cluster.scheduler_address
        with kinrepro.cluster(scheduler_address), pytest.raises(UserError, match="--nthreads 1"):
            map_tasks(abs, [1, 2], "Tasks")
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(UserError, match="no Dask scheduler answers"), kinrepro.cluster(scheduler_address):
        pass


def test_missing_workers_and_lost_scheduler_are_reported_once(monkeypatch, capsys):
    monkeypatch.setattr(cluster, "POLL_INTERVAL_SECONDS", 0.1)
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 1)
    with (
        LocalCluster(n_workers=0, **LOOPBACK_OPTIONS) as local_cluster,
        kinrepro.cluster(local_cluster.scheduler_address),
    ):
        threading.Timer(1, local_cluster.close).start()
        with pytest.raises(UserError, match="scheduler was lost"):
            map_tasks(abs, [1, 2], "Tasks")
    assert capsys.readouterr().err.count("Waiting for a worker") == 1
