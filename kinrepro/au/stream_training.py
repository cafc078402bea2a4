"""Training the `best` detector's streams in torch."""

from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from kinrepro.au import augmentation
from kinrepro.au.cnn_architecture import compute_masked_cross_entropy
from kinrepro.au.dataset import FaceDataset, Rows
from kinrepro.au.detector import STARTER, Detector
from kinrepro.au.streams import (
    BATCH_NORM_EPSILON,
    CONVOLUTIONS,
    IMAGE_SIZE,
    STREAMS,
    downsample_to_grey,
    normalise_local_contrast,
)
from kinrepro.core.arrays import Floats
from kinrepro.face.registration import Faces
from kinrepro.io.image import Image
from kinrepro.ml import training_loop
from kinrepro.ml.model_file import Arrays

if TYPE_CHECKING:
    from kinrepro.core.settings import MultiStreamSettings

HIDDEN_SIZE = 128
LEARNING_RATE_FACTORS = {"hog": 0.1}  # its thousands of inputs are correlated


def train_streams(
    dataset: FaceDataset,
    settings: MultiStreamSettings,
    rng: np.random.Generator,
    threads: int,
    show_progress: bool = False,
) -> tuple[Arrays, training_loop.History]:
    """The weights and the loss history. Each stream has its own loss term, which decorrelates the errors."""
    device = training_loop.get_device()

    def read_inputs(rows: Rows, thread_rng: np.random.Generator) -> list[Floats]:
        return compute_augmented_inputs(dataset.read_faces(rows), settings, thread_rng)

    def compute_loss(rows: Rows) -> Tensor:
        row_chunks = np.array_split(rows, min(threads, len(rows)))
        stream_chunks = zip(*pool.map(read_inputs, row_chunks, rng.spawn(len(row_chunks))), strict=True)
        inputs = [torch.from_numpy(np.concatenate(chunks)).to(device) for chunks in stream_chunks]
        with training_loop.use_mixed_precision(settings.mixed_precision):
            logits = torch.stack(
                [stream(batch) for stream, batch in zip(streams.values(), inputs, strict=True)]
            )
        labels = torch.from_numpy(dataset.labels[rows]).to(device)
        return compute_masked_cross_entropy(logits.float(), labels.expand_as(logits))

    cv2.setNumThreads(1)
    with training_loop.seed_torch(rng, threads), ThreadPoolExecutor(threads) as pool:
        streams = nn.ModuleDict({name: build_stream(name, len(dataset.aus)) for name in settings.towers})
        if settings.from_starter:
            _copy_starter_weights(streams, dataset.aus)
        history = training_loop.train_network(
            training_loop.move_to_device(streams),
            len(dataset),
            compute_loss,
            settings,
            rng,
            learning_rate_factors=LEARNING_RATE_FACTORS,
            show_progress=show_progress,
        )
    arrays = training_loop.get_weights(streams)
    for name in streams:
        arrays[f"{name}.share"] = np.array([_compute_ensemble_weight(name, dataset, settings)], np.float32)
    return arrays, history


def build_stream(name: str, au_count: int) -> nn.Sequential:
    layers: dict[str, nn.Module]
    if name == "picture":
        layers, input_channels, map_size = {"planes": nn.Unflatten(1, (1, IMAGE_SIZE))}, 1, IMAGE_SIZE
        for index, (channels, kernel_size, stride) in enumerate(CONVOLUTIONS):
            padding = kernel_size // 2
            layers[f"conv{index}"] = nn.Conv2d(
                input_channels, channels, kernel_size, stride, padding, bias=False
            )
            layers[f"norm{index}"] = nn.BatchNorm2d(channels, BATCH_NORM_EPSILON)
            layers[f"relu{index}"] = nn.ReLU()
            input_channels, map_size = channels, map_size // stride
        layers |= {"flatten": nn.Flatten(), "dropout": nn.Dropout(0.2)}
        feature_count = input_channels * map_size**2
    else:
        input_count, feature_count = STREAMS[name].compute_inputs(Faces.create_blank(1)).size, HIDDEN_SIZE
        layers = {
            "norm": nn.BatchNorm1d(input_count, BATCH_NORM_EPSILON, momentum=None),
            "hidden": nn.Linear(input_count, feature_count),
            "relu": nn.ReLU(),
            "dropout": nn.Dropout(0.3),
        }
    return nn.Sequential(OrderedDict(layers | {"output": nn.Linear(feature_count, au_count)}))


def compute_augmented_inputs(
    faces: Faces, settings: MultiStreamSettings, rng: np.random.Generator
) -> list[Floats]:
    """The training input of each stream in `settings.towers`. About half of `faces` are mirrored in place."""
    augmentation.mirror_random_faces(faces, rng)
    return [
        np.stack([_augment_image(image, settings.roughness, rng) for image in faces.images])
        if name == "picture"
        else STREAMS[name].compute_inputs(faces)
        for name in settings.towers
    ]


def _augment_image(image: Image, noise_deviation: float, rng: np.random.Generator) -> Floats:
    grey_image = downsample_to_grey(image, augmentation.draw_affine_jitter(rng, IMAGE_SIZE, 0.04))
    if noise_deviation:
        grey_image = augmentation.add_blur_and_noise(grey_image, noise_deviation, rng)
    normalised_image = normalise_local_contrast(grey_image)
    augmentation.erase_random_square(normalised_image, rng)
    return normalised_image


def _compute_ensemble_weight(name: str, dataset: FaceDataset, settings: MultiStreamSettings) -> float:
    """1, except for `picture`: 2 with `settings.from_starter`, or else min(subject count / 20, 2).

    That stream learns its features, so it improves with the number of subjects.
    """
    if name != "picture":
        return 1
    return 2 if settings.from_starter else min(len(np.unique(dataset.subject_ids)) / 20, 2)


def _copy_starter_weights(streams: nn.ModuleDict, aus: Sequence[int]) -> None:
    """Initialise the `picture` stream from the starter, with the output rows of the AUs that both have."""
    starter = Detector.load(STARTER)
    _, target_rows, source_rows = np.intersect1d(aus, starter.card.aus, return_indices=True)
    for name, target in streams.state_dict().items():
        if name in starter.arrays:
            source = torch.from_numpy(starter.arrays[name])
            if ".output." in name:
                target[target_rows] = source[source_rows]
            else:
                target.copy_(source)
