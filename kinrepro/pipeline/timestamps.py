"""The cached step that reads a video's frame timestamps, which takes a pass over the whole file."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinrepro.core.cache import load_arrays, save_arrays
from kinrepro.core.cached_step import cached_step
from kinrepro.io.video_reader import read_frame_times, read_header


def get_video_timeline(video: Path) -> tuple[NDArray[np.float64], bool]:
    """Each frame's time in seconds, and whether `video` has the simulator's tag."""
    arrays = load_arrays(_write_timeline(video))
    return arrays["times"], bool(arrays["simulated"])


@cached_step("timelines")
def _write_timeline(output_directory: Path, video: Path) -> None:
    save_arrays(
        output_directory, {"times": read_frame_times(video), "simulated": read_header(video).simulated}
    )
