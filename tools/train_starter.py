"""Train the starter detector on simulated subjects, and keep the AUs that pass the checks on real faces.

python tools/train_starter.py DIRECTORY    # with london/ and clips/, as docs/detectors.md describes
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from starter_dataset import AUS, build_starter_dataset

from kinrepro.au.dataset import FaceDataset
from kinrepro.au.detector import STARTER, THRESHOLD, Detector, ModelCard
from kinrepro.au.stream_training import train_streams
from kinrepro.au.streams import STREAMS
from kinrepro.core.seeds import create_rng
from kinrepro.core.settings import MultiStreamSettings
from kinrepro.face.registration import Faces
from kinrepro.face.tracker import track_video
from kinrepro.ml.linear_svm import fit_platt_scaling
from kinrepro.stats.agreement_table import AGREEMENT_COLUMNS, compute_agreement_by_au

TRAINING_SUBJECTS, TEST_SUBJECTS = range(1600), range(1600, 1800)
SETTINGS = MultiStreamSettings(towers=("picture",), roughness=0.15, max_samples=500_000)
RIDGE_PENALTY = 1e-3
# Model-labelled from the clips' frames: the AUs that are clearly visible in each.
AUS_BY_CLIP = {
    "1001_DFA_DIS_XX.flv": {4, 10, 25},
    "1001_DFA_HAP_XX.flv": {1, 2, 12, 25, 26},
    "crying_occluded.mp4": {4, 12, 25, 26, 43},
    "ravdess_disgust.mp4": {4, 7, 9, 10, 25},
    "single_face.mp4": {6, 12, 25},
    "talking.mp4": {1, 4, 15, 17},
}
SELECTION_RULE = "false_alarms <= 0.1 and in_clip >= 0.1 and simulated_pa >= 0.7"
CAVEAT = (
    "This is the starter detector. Only its AU12 has been measured against real labels, on adults' smiles. "
    "No AU has been measured on real infants. It often takes disgust for a smile."
)


def fit_shape_stream(dataset: FaceDataset, intensities: np.ndarray) -> dict[str, np.ndarray]:
    """Ridge regression of `intensities`, scaled to logits. On real faces it outperforms a network."""
    batches = [STREAMS["shape"].compute_inputs(faces) for faces, _ in dataset.iter_batches()]
    shapes = np.vstack(batches).astype(float)
    covariance = np.cov(shapes.T) + RIDGE_PENALTY * np.eye(shapes.shape[1])
    weights = np.linalg.solve(covariance, (shapes - shapes.mean(axis=0)).T @ intensities / len(shapes)).T
    sigmoids = map(fit_platt_scaling, weights @ shapes.T, dataset.labels.T > 0, strict=True)
    slope, intercept = np.transpose(list(sigmoids))
    return {
        "shape.output.weight": (slope[:, None] * weights).astype(np.float32),
        "shape.share": np.ones(1, np.float32),
        "shape.output.bias": intercept.astype(np.float32),
    }


def predict_codes(detector: Detector, paths: list[Path]) -> pd.DataFrame:
    frames = (frame for path in paths for frame in track_video(path, "largest") if frame.mesh is not None)
    faces = Faces.stack(frame.register_face() for frame in frames)
    return pd.DataFrame(detector.probabilities(faces) >= THRESHOLD, columns=detector.card.aus)


def compute_agreement(detector: Detector, dataset: FaceDataset) -> pd.DataFrame:
    probabilities = np.vstack([detector.probabilities(faces) for faces, _ in dataset.iter_batches()])
    true_codes = pd.DataFrame(dataset.labels > 0, columns=AUS)
    return compute_agreement_by_au(true_codes, pd.DataFrame(probabilities >= THRESHOLD, columns=AUS))[
        AGREEMENT_COLUMNS
    ]


def select_aus(detector: Detector, data_directory: Path, agreement: pd.DataFrame) -> pd.DataFrame:
    """A row for each AU in `AUS_BY_CLIP`, with the terms of `SELECTION_RULE` and its result in `kept`.

    `in_clip` is the AU's highest detection rate in those clips, and `false_alarms` its rate in London's
    neutral photos.
    """
    clip_rates = {
        name: predict_codes(detector, [data_directory / "clips" / name])[sorted(aus)].mean()
        for name, aus in AUS_BY_CLIP.items()
    }
    neutral_names = pd.read_csv(data_directory / "london/recordings.csv").query("AU12 == 0")["video"]
    neutral_photos = [data_directory / "london" / name for name in neutral_names]
    selection = pd.DataFrame(clip_rates).max(axis=1).to_frame("in_clip")
    selection["false_alarms"] = predict_codes(detector, neutral_photos).mean()
    selection["simulated_pa"] = agreement.set_index("au")["pa"]
    return selection.assign(kept=selection.eval(SELECTION_RULE))


def train_starter(data_directory: Path) -> Detector:
    dataset, intensities = build_starter_dataset(TRAINING_SUBJECTS)
    arrays, history = train_streams(
        dataset, SETTINGS, create_rng(0, "starter"), threads=2, show_progress=True
    )
    arrays |= fit_shape_stream(dataset, intensities)
    data_name = f"{len(TRAINING_SUBJECTS):,} simulated people of all ages"
    settings = SETTINGS.model_dump() | {"towers": ["picture", "shape"]}
    full_detector = Detector(ModelCard("best", AUS, settings, True, [], data_name), arrays)
    agreement = compute_agreement(full_detector, build_starter_dataset(TEST_SUBJECTS)[0])
    selection = select_aus(full_detector, data_directory, agreement)
    print(selection.round(2))
    selected_aus = selection.index[selection["kept"]].tolist()
    selection_records = json.loads(selection.reset_index(names="au").to_json(orient="records"))
    card = replace(
        full_detector.card,
        aus=selected_aus,
        training={"history": history, "selection": selection_records},
        agreement=json.loads(agreement[agreement["au"].isin(selected_aus)].to_json(orient="records")),
        carries_over=True,
        caveat=CAVEAT,
    )
    rows = [AUS.index(au) for au in selected_aus]
    return Detector(card, {key: array[rows] if ".output." in key else array for key, array in arrays.items()})


if __name__ == "__main__":
    train_starter(Path(sys.argv[1])).save(STARTER)
