"""Inference of the `best` detector's streams without torch, which is slow to import.

Each stream maps one kind of input to a logit per AU: `picture` is a CNN on a grey image, `hog` has one hidden
layer on HOG features, and `shape`, which only the starter has, is linear in the frontal mesh.
`stream_training` builds the same layers in torch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinrepro.au.convolution_chain import Convolution, compile_convolution_chain
from kinrepro.core.arrays import Floats
from kinrepro.face.landmarks import get_mirror_indices, load_reference_mesh
from kinrepro.face.registration import REGISTERED_SIZE, Faces
from kinrepro.io.image import Affine, Image, warp_affine
from kinrepro.ml.model_file import Arrays

IMAGE_SIZE = 96  # the width and height of the `picture` stream's input
# Its convolutions: channel count, kernel size, stride.
CONVOLUTIONS = (16, 5, 2), (32, 3, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (64, 3, 2)
BATCH_NORM_EPSILON = 1e-5
SCALE = REGISTERED_SIZE / IMAGE_SIZE
RESIZE_TRANSFORM = np.array([[SCALE, 0, (SCALE - 1) / 2], [0, SCALE, (SCALE - 1) / 2]])


@dataclass(frozen=True)
class Stream:
    compute_inputs: Callable[[Faces], Floats]
    load_hidden_layers: Callable[[Arrays], list[Convolution]]
    input_size: int = 1  # the width and height of the input, which is 1 for a vector


def load_stream(name: str, arrays: Arrays) -> Callable[[Faces], Floats]:
    """The function from faces to logits (faces, AUs), from the `arrays` whose keys start with `name.`."""
    stream = STREAMS[name]
    weights = {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}
    hidden_layers, output_weight = stream.load_hidden_layers(weights), weights["output.weight"]
    au_count, feature_count = output_weight.shape
    channel_count = len(hidden_layers[-1].bias) if hidden_layers else feature_count
    kernel = output_weight.reshape(au_count, channel_count, math.isqrt(feature_count // channel_count), -1)
    output_layer = Convolution(kernel.transpose(0, 2, 3, 1), weights["output.bias"])
    run_network = compile_convolution_chain([*hidden_layers, output_layer], stream.input_size)
    return lambda faces: np.stack([run_network(inputs) for inputs in stream.compute_inputs(faces)])


def downsample_to_grey(image: Image, transform: Affine = RESIZE_TRANSFORM) -> Floats:
    """Shape (96, 96). `transform` maps its pixels to those of the registered face `image`."""
    grey_image = cv2.blur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (2, 2))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return warp_affine(grey_image, transform, (IMAGE_SIZE, IMAGE_SIZE), flags).astype(np.float32)


def normalise_local_contrast(grey_image: Floats) -> Floats:
    """High-pass filter the log intensity, which removes most of skin tone and lighting and keeps wrinkles."""
    log_intensity = cv2.log(grey_image + 8)
    high_pass = log_intensity - cv2.blur(log_intensity, (9, 9))
    return np.asarray(high_pass / (cv2.meanStdDev(high_pass[12:-12, 12:-12])[1].item() + 0.01), np.float32)


def _compute_image_inputs(faces: Faces) -> Floats:
    return np.stack([normalise_local_contrast(downsample_to_grey(image)) for image in faces.images])


def _compute_hog_inputs(faces: Faces) -> Floats:
    from kinrepro.au.hog import compute_hog_features  # imports Numba, which the starter does not need

    return compute_hog_features(faces)


def _compute_shape_inputs(faces: Faces) -> Floats:
    """The flattened mean of the mesh's left half and its mirrored right half."""
    left_indices = _get_left_vertex_indices()
    left_vertices = faces.shapes[:, left_indices].astype(np.float32)
    right_vertices = faces.shapes[:, get_mirror_indices()[left_indices]].astype(np.float32)
    right_vertices[..., 0] *= -1
    return (left_vertices + right_vertices).reshape(len(faces), -1) / 2


@cache
def _get_left_vertex_indices() -> NDArray[np.int64]:
    return np.flatnonzero(load_reference_mesh()[:, 0] > -1e-3)


def _load_convolutions(weights: Arrays) -> list[Convolution]:
    layers = []
    for index, (_, kernel_size, stride) in enumerate(CONVOLUTIONS):
        scale, shift = _fold_batch_norm(weights, f"norm{index}")
        kernel = weights[f"conv{index}.weight"].transpose(0, 2, 3, 1) * scale[:, None, None, None]
        layers.append(Convolution(kernel, shift, stride, kernel_size // 2))
    return layers


def _load_dense_layer(weights: Arrays) -> list[Convolution]:
    scale, shift = _fold_batch_norm(weights, "norm")
    weight, bias = weights["hidden.weight"], weights["hidden.bias"]
    return [Convolution((weight * scale)[:, None, None], bias + (weight * shift).sum(axis=1))]


def _fold_batch_norm(weights: Arrays, layer_name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The scale and shift that equal the batch normalisation `layer_name` at inference."""
    scale = weights[f"{layer_name}.weight"] / np.sqrt(
        weights[f"{layer_name}.running_var"] + BATCH_NORM_EPSILON
    )
    return scale, weights[f"{layer_name}.bias"] - scale * weights[f"{layer_name}.running_mean"]


STREAMS = {
    "picture": Stream(_compute_image_inputs, _load_convolutions, IMAGE_SIZE),
    "hog": Stream(_compute_hog_inputs, _load_dense_layer),
    "shape": Stream(_compute_shape_inputs, lambda weights: []),
}
