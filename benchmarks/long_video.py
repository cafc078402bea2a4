"""Peak memory and throughput of `track` and `code` on a clip that is looped to 6 and to 60 minutes.

python benchmarks/long_video.py CLIP MODEL
"""

import sys
import tempfile
from pathlib import Path

from timing import KINREPRO_COMMAND, measure_time_and_memory, write_looped_video

if __name__ == "__main__":
    clip, model = sys.argv[1:]
    with tempfile.TemporaryDirectory() as directory:
        for minutes in (6, 60):
            video = Path(directory, f"{minutes}.mp4")
            frame_count = write_looped_video(Path(clip), video, 60 * minutes)
            for subcommand, *options in (["track"], ["code", "--model", model, "--elan"]):
                command = [
                    *KINREPRO_COMMAND,
                    subcommand,
                    *options,
                    video,
                    "--out",
                    f"{directory}/{subcommand}",
                ]
                seconds, megabytes = measure_time_and_memory(
                    command, {"KINREPRO_CACHE": f"{directory}/cache"}
                )
                print(
                    f"{subcommand}, {minutes} min: {megabytes:.0f} MB, {frame_count / seconds:.0f} frames/s"
                )
