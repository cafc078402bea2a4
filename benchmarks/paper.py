"""Peak memory of the `paper` profile: every step at the published sizes, with few subjects and iterations.

python benchmarks/paper.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import KINREPRO_COMMAND, measure_time_and_memory

OVERRIDES_BY_STUDY = {
    "infant": [
        "cohort.infants=6",
        "cohort.seconds=3",
        "cnn.max_samples=1024",
        "best.max_samples=1024",
        "infant.curve_people=4",
        "infant.curve_samples=256",
    ],
    "kinship": [
        "families.pairs=4,0,0,0",
        "families.others=4",
        "families.second_take=0",
        "appearance.max_samples=32",
        "controls.heritabilities=1",
        "controls.cohorts=1",
        "best_generator.validation_families=2",
    ],
}
TRAINING_FRAME_COUNT, VALIDATION_FRAME_COUNT = 230_000, 64


def train_cnn_on_full_store(cache_directory: Path) -> None:
    """Six steps of the full-width CNN. The store repeats the cached tracks up to the published size."""
    from kinrepro.au.cnn_detector import CnnDetector
    from kinrepro.au.dataset import FaceDataset
    from kinrepro.core.settings import load_settings
    from kinrepro.face.storage import TRACK_FILE, FaceStore

    directories = tuple(path.parent for path in cache_directory.glob(f"tracks/*/{TRACK_FILE}"))
    store = FaceStore(directories * (TRAINING_FRAME_COUNT // len(FaceStore(directories)) + 1))
    rng = np.random.default_rng(0)
    labels = rng.choice(np.array([-1, 1], np.int8), (TRAINING_FRAME_COUNT, 9))
    indices = np.r_[:TRAINING_FRAME_COUNT, :VALIDATION_FRAME_COUNT]
    validation_mask = np.arange(len(indices)) >= TRAINING_FRAME_COUNT
    subject_ids = np.zeros(len(indices), str)
    dataset = FaceDataset(store.read, indices, labels[indices], subject_ids, [*range(9)], validation_mask)
    settings = load_settings("paper", overrides=["cnn.max_samples=3060"])
    CnnDetector(settings.cnn, rng, settings.threads, show_progress=True).fit(dataset)


if __name__ == "__main__" and len(sys.argv) > 1:
    train_cnn_on_full_store(Path(sys.argv[1]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        cache_directory = f"{directory}/cache"
        for study_name, overrides in OVERRIDES_BY_STUDY.items():
            options = [
                "--profile=paper",
                f"--out={directory}/run",
                *(f"--set={override}" for override in [*overrides, "forecast=false"]),
            ]
            commands = {f"The {study_name} study": [*KINREPRO_COMMAND, "reproduce", study_name, *options]}
            if study_name == "infant":
                label = f"Training from {TRAINING_FRAME_COUNT:,} frames"
                commands[label] = [sys.executable, __file__, cache_directory]
            for label, command in commands.items():
                seconds, megabytes = measure_time_and_memory(command, {"KINREPRO_CACHE": cache_directory})
                print(f"{label}: {seconds:.0f} s, {megabytes / 1000:.1f} GB", flush=True)
