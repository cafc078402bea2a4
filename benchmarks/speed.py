"""Print the table of docs/performance.md: the time of each workload and of its baseline, on the same cores.

python benchmarks/speed.py [PART...] [--clip FILE]
"""

import argparse
import os
import tempfile
from pathlib import Path

from speed_features import benchmark_features
from speed_runs import benchmark_reproduction, benchmark_startup
from speed_training import benchmark_training
from speed_video import benchmark_video
from timing import TABLE_HEADER

BENCHMARKS = {
    "video": benchmark_video,
    "features": benchmark_features,
    "training": benchmark_training,
    "start": benchmark_startup,
    "reproduce": benchmark_reproduction,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Of {', '.join(BENCHMARKS)}. Default: all.")
    parser.add_argument("--clip", type=Path, help="A video of one face. Default: a simulated one.")
    options = parser.parse_args()
    benchmarks = [BENCHMARKS[name] for name in options.parts or BENCHMARKS]
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["KINREPRO_CACHE"] = f"{temporary_directory}/cache"
        print(TABLE_HEADER)
        for benchmark in benchmarks:
            for row in benchmark(Path(temporary_directory), options):
                print(row, flush=True)
