"""Tests of recovery after ENOSPC or SIGKILL, and of `clear_cache`."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from media import create_blank_image, render_face, write_text_file, write_untagged_video

import kinrepro
from kinrepro.core.cache import MANIFEST, get_entry_directory, get_or_compute_entry, is_complete
from kinrepro.core.files import write_atomically
from kinrepro.face.tracker import Tracker
from kinrepro.pipeline import checkpointing
from kinrepro.pipeline.tracking import track_videos


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("KINREPRO_CACHE", str(tmp_path / "cache directory"))
    return tmp_path / "cache directory"


@pytest.fixture(scope="module")
def two_face_video(tmp_path_factory):
    """A 14-frame video whose left face is absent in frames 4, 7 and 8, next to the checkpoints."""
    left_images = [
        create_blank_image() if index in {4, 7, 8} else render_face(0, yaw=index) for index in range(14)
    ]
    images = [np.hstack([left_image, render_face(1)]) for left_image in left_images]
    return write_untagged_video(tmp_path_factory.mktemp("two_faces") / "a.mp4", images)


def read_entry_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != MANIFEST}


@pytest.mark.parametrize("failing_frame", [2, 5, 9])
@pytest.mark.parametrize("caller", ["track", "study"])
def test_tracking_resumes_from_checkpoint_after_full_disk(
    two_face_video, tmp_path, monkeypatch, caller, failing_frame
):
    def run_tracking():
        if caller == "track":
            return kinrepro.track(two_face_video, tmp_path / "out", "left")[0].read_bytes()
        sheet_path = write_text_file(tmp_path / "s.csv", f"video,subject,face\n{two_face_video},a,left\n")
        return read_entry_files(track_videos(kinrepro.validate(sheet_path).videos).directories[0])

    def track_and_fail_once(self, frame):
        frame_indices.append(frame.index)
        if frame_indices == list(range(failing_frame + 1)):
            raise OSError(errno.ENOSPC, "No space left on device")
        return original_track(self, frame)

    expected, frame_indices, original_track = run_tracking(), [], Tracker.track
    kinrepro.clear_cache()
    monkeypatch.setattr("kinrepro.core.cached_step.is_patched", lambda _: False)  # patches disable caching
    monkeypatch.setattr(checkpointing, "CHUNK_FRAMES", 4)
    monkeypatch.setattr(Tracker, "track", track_and_fail_once)
    with pytest.raises(OSError, match="No space"):
        run_tracking()
    assert run_tracking() == expected
    assert frame_indices[failing_frame + 1 :] == list(range(failing_frame // 4 * 4, 14))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGKILL")
def test_killed_write_is_never_read_and_is_removed_by_next_write(tmp_path):
    script = f"""
import os
from pathlib import Path
from kinrepro.core.cache import get_entry_directory, get_or_compute_entry
from kinrepro.core.files import write_atomically
def build_entry(directory):
    (directory / "partial").touch()
    with write_atomically(Path({str(tmp_path / "out/table.csv")!r})) as temporary_path:
        temporary_path.write_text("partial")
        os.kill(os.getpid(), 9)
get_or_compute_entry(get_entry_directory("step", "key"), build_entry)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    entry_directory = get_entry_directory("step", "key")
    assert not (tmp_path / "out/table.csv").exists() and not is_complete(entry_directory)
    assert not read_entry_files(get_or_compute_entry(entry_directory, lambda directory: None))
    with write_atomically(tmp_path / "out/table.csv") as temporary_path:
        temporary_path.write_text("complete")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["table.csv"]


def test_clear_cache_keeps_user_files_and_locked_entries(cache_directory):
    names = "notes.txt", "step/notes.txt", f"git/{'a' * 32}/x"
    user_files = {write_text_file(cache_directory / name, "user content") for name in names}
    entry_directories = unlocked_directory, locked_directory = [
        get_entry_directory("step", digit * 32) for digit in "12"
    ]
    for entry_directory in entry_directories:
        get_or_compute_entry(
            entry_directory, lambda directory: (directory / "faces").write_bytes(bytes(1000))
        )
    manifest_bytes = sum((entry_directory / MANIFEST).stat().st_size for entry_directory in entry_directories)
    assert kinrepro.cache_usage() == {"step": 2000 + manifest_bytes}
    with FileLock(locked_directory.with_suffix(".lock")):
        assert kinrepro.clear_cache() == 1
    assert not is_complete(unlocked_directory) and is_complete(locked_directory)
    assert kinrepro.clear_cache() == 0 and kinrepro.cache_usage() == {}
    assert {path for path in cache_directory.rglob("*") if path.is_file()} == user_files
