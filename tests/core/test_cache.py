import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kinrepro.core.cache import (
    LOCK_SUFFIX,
    MANIFEST,
    get_cache_directory,
    get_content_hash,
    get_entry_directory,
    get_or_compute_entry,
    is_complete,
    use_temporary_cache,
)
from kinrepro.core.files import hash_file
from kinrepro.core.seeds import create_rng

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and change times")


def write_value(directory):
    (directory / "value").write_text("complete")


def test_entry_is_built_once_under_concurrent_requests():
    calls, entry_directory = [], get_entry_directory("test", "concurrent")

    def build_entry(directory):
        calls.append(directory)
        time.sleep(0.1)
        write_value(directory)

    with ThreadPoolExecutor(4) as pool:
        directories = list(pool.map(lambda _: get_or_compute_entry(entry_directory, build_entry), range(4)))
    assert len(calls) == 1
    assert {(directory / "value").read_text() for directory in directories} == {"complete"}


def test_interrupted_entry_is_not_returned():
    def interrupt_build(directory):
        (directory / "partial").touch()
        raise KeyboardInterrupt

    entry_directory = get_entry_directory("test", "interrupted")
    with pytest.raises(KeyboardInterrupt):
        get_or_compute_entry(entry_directory, interrupt_build)
    assert not is_complete(entry_directory)
    assert {path.name for path in get_or_compute_entry(entry_directory, write_value).iterdir()} == {
        "value",
        MANIFEST,
    }


@pytest.mark.parametrize(
    ("file_name", "content"), [("value", "comp"), ("value", "COMPLETE"), ("value", None), (MANIFEST, "")]
)
def test_damaged_entry_is_recomputed(tmp_path, file_name, content):
    entry_directory = get_or_compute_entry(tmp_path / "step/entry", write_value)
    (entry_directory / file_name).unlink()
    if content is not None:
        (entry_directory / file_name).write_text(content)
        os.utime(entry_directory / file_name, (0, 0))
    assert not is_complete(entry_directory)
    assert (get_or_compute_entry(entry_directory, write_value) / "value").read_text() == "complete"


def test_entry_with_new_mtimes_stays_complete(tmp_path):
    entry_directory = get_or_compute_entry(tmp_path / "step/entry", write_value)
    os.utime(entry_directory / "value", (0, 0))
    assert is_complete(entry_directory)


def test_content_hash_ignores_emptied_hash_files(tmp_path):
    video_paths = [tmp_path / "a", tmp_path / "b"]
    with use_temporary_cache(tmp_path):
        for video_path in video_paths:
            video_path.write_bytes(video_path.name.encode() * 2**21)
            get_content_hash(video_path)
        hash_files = list(get_cache_directory().glob("hashes/*/sha256"))
        assert len(hash_files) == 2
        for path in hash_files:
            path.write_text("")
        assert [*map(get_content_hash, video_paths)] == [*map(hash_file, video_paths)]


@requires_posix
def test_content_hash_detects_replacement_with_same_size_and_mtime(tmp_path):
    path = tmp_path / "video"
    path.write_bytes(bytes(2**21))
    original_hash, stat_result = get_content_hash(path), path.stat()
    time.sleep(0.02)
    path.write_bytes(b"\1" * 2**21)
    os.utime(path, ns=(stat_result.st_atime_ns, stat_result.st_mtime_ns))
    assert get_content_hash(path) != original_hash


@requires_posix
def test_step_directory_is_private():
    entry_directory = get_or_compute_entry(get_entry_directory("private", "entry"), write_value)
    assert stat.S_IMODE(entry_directory.parent.stat().st_mode) == 0o700


def test_rng_depends_on_seed_and_task_name():
    random_values = [create_rng(*names).random() for names in [(0, "a"), (0, "a"), (0, "b"), (1, "a")]]
    assert random_values[0] == random_values[1] and len(set(random_values)) == 3


def test_temporary_cache_is_deleted_and_original_restored(tmp_path):
    original_directory = get_cache_directory()
    with pytest.raises(ZeroDivisionError), use_temporary_cache(tmp_path):
        assert tmp_path in get_or_compute_entry(get_entry_directory("step", "entry"), write_value).parents
        raise ZeroDivisionError
    assert get_cache_directory() == original_directory and not list(tmp_path.iterdir())


def test_lock_file_remains_after_build(tmp_path):
    """`clear_cache` finds entries by their lock files."""
    assert get_or_compute_entry(tmp_path / "step/entry", write_value).with_suffix(LOCK_SUFFIX).exists()
