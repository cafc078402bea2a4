"""Archive a small run and its models' outputs, as the fixture that later releases must open.

python tools/store_format.py tests/stored/formatN.zip    # once, for a new format version N
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import kinrepro
from kinrepro.ml.model_file import read_model, write_model

OVERRIDES = ["best_generator.shapes=1", "best_generator.anchors=1"]
MAX_EXACT_SIZE = 100_000  # array elements


def quantise_model(path: Path) -> None:
    """Round arrays above `MAX_EXACT_SIZE` to a few levels, so that the archive is small enough to commit."""
    kind = "generator" if path.stem in {"kinship_best", "kinship_mother-daughter"} else "detector"
    card, arrays = read_model(path, kind)
    for name, array in arrays.items():
        if array.size > MAX_EXACT_SIZE:
            step = 2 if name == "textures" else 2 * array.std()
            arrays[name] = (np.rint(array / step) * step + 0).astype(array.dtype)  # + 0 turns -0.0 into 0.0
    write_model(path, kind, card, arrays)


def write_fixture(output_directory: Path, temporary_directory: Path) -> None:
    run = kinrepro.reproduce(profile="smoke", overrides=OVERRIDES, out=output_directory / "run")
    for path in (run / "report.html", run / "models/kinship_father-son.safetensors"):
        path.unlink()
    for name in ("figures", "notebooks"):
        shutil.rmtree(run / name)
    for path in run.glob("models/*"):
        quantise_model(path)
    kinrepro.simulate_families(temporary_directory, kinrepro.load_settings("smoke"))
    video = output_directory / "parent.mp4"
    shutil.copy(temporary_directory / "videos/001_spontaneous_smile_1.mp4", video)
    for name in ("infant_detector", "infant_best", "kinship_detector"):
        [table_path] = kinrepro.code(video, run / f"models/{name}.safetensors", temporary_directory / name)
        shutil.copy(table_path, output_directory / f"{name}.csv")
    kinrepro.draft_sheet(output_directory, output_directory / "recordings.csv")
    for generator in ("paper", "best"):
        output_path = output_directory / f"{generator}.mp4"
        kinrepro.synthesize(video, run, "mother-daughter", "smile", output_path, generator=generator)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryDirectory() as temporary_directory:
        write_fixture(Path(directory), Path(temporary_directory))
        shutil.make_archive(str(Path(sys.argv[1]).with_suffix("")), "zip", directory)
