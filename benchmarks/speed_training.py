"""Training each network against an eager PyTorch loop with the same layers, optimiser, examples and steps.

Each trainer runs in a separate process. The baseline uses float32 and channels-last, with its faces in
memory. kinrepro reads them from disk.
"""

import itertools
import pickle
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import CORE_COUNT, ResultRow, time_commands

from kinrepro.au.augmentation import draw_affine_jitter
from kinrepro.au.cnn_architecture import build_multilabel_cnn, compute_masked_cross_entropy
from kinrepro.au.cnn_detector import CENTRE, CnnDetector
from kinrepro.au.dataset import FaceDataset
from kinrepro.core.settings import Settings, TrainingSettings, load_settings
from kinrepro.kinship import appearance
from kinrepro.kinship.cross_validation import create_fold_context
from kinrepro.kinship.dataset import pair_clips
from kinrepro.kinship.frame_matching import MatchedClips, compute_mean_faces, match_clips
from kinrepro.kinship.generator import WINDOWS
from kinrepro.kinship.projection import WHOLE_FACE
from kinrepro.ml.convolution import plainly_convolved
from kinrepro.ml.model_file import Arrays
from kinrepro.ml.training_loop import get_device, get_weights, move_to_device

SETTINGS = Settings().replace("cnn", max_samples=30_000)
DATA_FILE = "data.pickle"
CnnData = tuple[FaceDataset, FaceDataset]  # the training and validation rows, and the test rows


def benchmark_training(directory: Path, options: Namespace) -> Iterator[ResultRow]:
    cnn_data, matches = _build_cnn_data(), _build_matches()
    yield _compare_trainers(
        "Training the CNN, 30,000 samples",
        (train_cnn, train_baseline_cnn),
        cnn_data,
        _compute_cnn_test_loss,
        1,
        directory,
    )
    yield _compare_trainers(
        "Training an appearance network on each core",
        (train_appearance_network, train_baseline_appearance_network),
        matches,
        _compute_appearance_error,
        CORE_COUNT,
        directory,
    )


def _compare_trainers[Data](
    workload: str,
    trainers: tuple[Callable[[Data, np.random.Generator], Arrays], ...],
    data: Data,
    compute_loss: Callable[[Arrays, Data], float],
    process_count: int,
    directory: Path,
) -> ResultRow:
    """`trainers` is kinrepro's and then the baseline. Each runs in `process_count` concurrent processes."""
    (directory / DATA_FILE).write_bytes(pickle.dumps(data))
    durations, losses, seeds = [], [], range(process_count)
    for trainer in trainers:
        commands = [[sys.executable, __file__, trainer.__name__, directory, seed] for seed in seeds]
        durations.append(time_commands(*commands).seconds)
        losses.append(
            np.mean([compute_loss(dict(np.load(directory / f"{seed}.npz")), data) for seed in seeds])
        )
    (seconds, baseline_seconds), target = durations, 2 if torch.cuda.is_available() else 1.5
    note = "Loss {:.3g}, against {:.3g}".format(*losses)
    return ResultRow(workload, "Plain PyTorch", seconds, baseline_seconds, target, note)


def _build_cnn_data() -> CnnData:
    """Of every ten tracked frames, eight are for training, one for validation and one for testing."""
    # These imports are local, to exclude them from the timed processes.
    from kinrepro.infant.study import read_recordings
    from kinrepro.pipeline.simulation import get_simulated_infant_sheet
    from kinrepro.pipeline.tracking import track_videos

    recordings = read_recordings(
        get_simulated_infant_sheet(load_settings(overrides=["cohort.infants=12"]), None)
    )
    tracks = track_videos(recordings.videos)
    codes = recordings.manual.reindex(tracks.face_indices.index)
    labels, indices = (2 * codes - 1).fillna(0).to_numpy(np.int8), np.arange(len(codes))
    dataset = FaceDataset(
        tracks.store.read, indices, labels, indices.astype(str), list(codes), indices % 10 == 0
    )
    fitting_rows = np.r_[indices[indices % 10 > 1], indices[dataset.validation_mask]]
    return dataset[fitting_rows], dataset[indices % 10 == 1]


def _build_matches() -> list[MatchedClips]:
    """The smiles of all pairs of the `smoke` profile, matched by the first fold's landmark projection."""
    from kinrepro.kinship.study import prepare_study

    study = prepare_study(load_settings("smoke"), model="starter")
    smiles = [clip for clip in study.clip_set.clips if clip.expression == "smile"]
    context = create_fold_context(study.folds[0], smiles, study.settings, "landmarks")
    return match_clips(pair_clips(study.pairs, smiles), context.projections)


def _compute_cnn_test_loss(weights: Arrays, data: CnnData) -> float:
    _, test_set = data
    detector = CnnDetector(SETTINGS.cnn)
    detector.load_state_dict(weights)
    logits = torch.from_numpy(detector.predict_proba(test_set.read_faces(slice(None)))).logit(1e-6)
    return float(compute_masked_cross_entropy(logits, torch.from_numpy(test_set.labels)))


def _compute_appearance_error(weights: Arrays, matches: list[MatchedClips]) -> float:
    """The mean squared error on every third frame of `matches`, with pixel values from 0 to 1."""
    face_pairs = np.vstack([match.read_face_pairs(np.arange(0, len(match.parent), 3)) for match in matches])
    parents, children = face_pairs.swapaxes(0, 1)
    predicted = appearance.predict_child_faces(appearance.load_appearance_network(weights), parents)
    return float(np.mean((predicted / 255 - children / 255) ** 2))


def train_cnn(data: CnnData, rng: np.random.Generator) -> Arrays:
    dataset, _ = data
    return CnnDetector(SETTINGS.cnn, rng, SETTINGS.threads, show_progress=True).fit(dataset).state_dict()


def train_appearance_network(matches: list[MatchedClips], rng: np.random.Generator) -> Arrays:
    return get_weights(
        appearance.fit_appearance_network(matches, WINDOWS[WHOLE_FACE], SETTINGS.appearance, rng)
    )


def train_baseline_cnn(data: CnnData, rng: np.random.Generator) -> Arrays:
    """It skips validation, so it does slightly less work than `train_cnn`."""
    torch.set_num_threads(SETTINGS.threads)
    torch.manual_seed(int(rng.integers(2**63)))  # the same initial weights as in `train_cnn`
    dataset, _ = data
    settings, training_set = SETTINGS.cnn, dataset[~dataset.validation_mask]
    faces, labels = training_set.read_faces(slice(None)), training_set.labels
    network = move_to_device(
        build_multilabel_cnn(
            labels.shape[1], settings.widths, settings.hidden, settings.normalisation, settings.dropout
        )
    )

    def compute_loss(rows: np.ndarray) -> torch.Tensor:
        jitters = {row: draw_affine_jitter(rng, 200, aspect_deviation=0.03, mirror=True) for row in rows}
        images = np.stack([cv2.warpAffine(faces.images[row], jitters[row], (200, 200)) for row in rows])
        x = torch.from_numpy(images).to(get_device()).permute(0, 3, 1, 2).float()
        deviation, mean = torch.std_mean(x[..., CENTRE, CENTRE], (2, 3), keepdim=True)
        x = (x - mean) / (deviation.mean(1, keepdim=True) + 2)
        return compute_masked_cross_entropy(network(x), torch.from_numpy(labels[rows]).to(get_device()))

    parameter_groups = [{"params": network.parameters()}]
    return _run_baseline_loop(network, parameter_groups, len(labels), compute_loss, settings, rng)


def train_baseline_appearance_network(matches: list[MatchedClips], rng: np.random.Generator) -> Arrays:
    torch.set_num_threads(1)
    torch.manual_seed(int(rng.integers(2**63)))
    appearance.convolved = plainly_convolved  # torch's convolutions replace the SIMD kernels in this process
    settings = SETTINGS.appearance
    face_pairs = [match.read_face_pairs(np.arange(len(match.parent))) for match in matches]
    # (examples, 2, 2, 128, 128, 3): parent and child, each at one frame and at the frame half a clip later.
    examples = np.vstack(
        [np.stack([pairs, np.roll(pairs, -(len(pairs) // 2), 0)], 2) for pairs in face_pairs]
    )
    faces = torch.from_numpy(examples).movedim(-1, -3).contiguous().to(get_device())
    network = move_to_device(appearance.EncoderDecoder(128, settings.widths, settings.hidden))
    network.set_mean_faces(torch.from_numpy(compute_mean_faces(matches)).movedim(-1, -3) / 255)

    def compute_loss(rows: np.ndarray) -> torch.Tensor:
        augmented_examples = []
        for row in rows:
            gains, is_mirrored = appearance._draw_augmentation(rng)
            scales = torch.tensor(gains / 255, dtype=torch.float32, device=faces.device)
            example = faces[row] * scales[:, None, None]
            augmented_examples.append((example.flip(-1) if is_mirrored else example).clamp(max=1))
        parents, children = torch.stack(augmented_examples, 2)
        predicted = network(parents.flatten(0, 1).contiguous(memory_format=torch.channels_last))
        return appearance.compute_appearance_loss(
            predicted.view_as(children), children, settings.motion_weight
        )

    parameter_groups = [
        {"params": network.dense.parameters(), "lr": settings.learning_rate * settings.dense_rate},
        {
            "params": [
                parameter for name, parameter in network.named_parameters() if not name.startswith("dense")
            ]
        },
    ]
    return _run_baseline_loop(network, parameter_groups, len(faces), compute_loss, settings, rng)


def _run_baseline_loop(
    network: torch.nn.Module,
    parameter_groups: list,
    example_count: int,
    compute_loss: Callable[[np.ndarray], torch.Tensor],
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> Arrays:
    optimiser = torch.optim.AdamW(
        parameter_groups, settings.learning_rate, (0.9, 0.99), weight_decay=settings.weight_decay
    )
    step_count = settings.max_samples // settings.batch_size
    max_rates = [group["lr"] for group in optimiser.param_groups]
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, max_rates, step_count + 10, pct_start=0.15, cycle_momentum=False
    )
    shuffled_rows = itertools.chain.from_iterable(rng.permutation(example_count) for _ in itertools.count())
    for _ in range(step_count):
        optimiser.zero_grad()
        compute_loss(np.fromiter(shuffled_rows, int, settings.batch_size)).backward()
        optimiser.step()
        scheduler.step()
    return get_weights(network)


if __name__ == "__main__":
    trainer_name, directory, seed = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    data = pickle.loads((directory / DATA_FILE).read_bytes())
    np.savez(directory / f"{seed}.npz", **globals()[trainer_name](data, np.random.default_rng(seed)))
