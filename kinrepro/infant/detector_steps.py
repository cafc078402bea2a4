"""The cached steps of the detector comparison and the learning curve. Each writes `PROBABILITIES_FILE`.

They have their own module so that their cache keys exclude the source of the tracker and the analyses.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinrepro.au.dataset import FaceDataset, Rows
from kinrepro.au.detector import Detector, DetectorFile
from kinrepro.core.cached_step import cached_step
from kinrepro.core.plugins import Component
from kinrepro.core.seeds import create_rng
from kinrepro.face.storage import FaceStore
from kinrepro.pipeline.detection import PROBABILITIES_FILE, predict_faces


@cached_step("predictions")
def predict_with_stream(
    output_directory: Path,
    detector_file: DetectorFile,
    stream_name: str,
    store: FaceStore,
    face_indices: Rows,
) -> None:
    """Apply only one stream of the multi-stream detector in `detector_file`."""
    detector = detector_file.load()
    card = replace(detector.card, settings=detector.card.settings | {"towers": [stream_name]})
    np.save(
        output_directory / PROBABILITIES_FILE,
        predict_faces(replace(detector, card=card), store, face_indices),
    )


@cached_step("curves")
def train_curve_point(
    output_directory: Path,
    dataset: FaceDataset,
    component: Component,
    seed: int,
    store: FaceStore,
    face_indices: Rows,
) -> None:
    """Fit `component` on `dataset` and apply it to `face_indices` of `store`. The weights are not stored."""
    detector = Detector.fit(component, dataset, create_rng(seed, "curve"), threads=1)
    np.save(output_directory / PROBABILITIES_FILE, predict_faces(detector, store, face_indices))
