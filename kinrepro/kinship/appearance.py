"""The convolutional encoder-decoder from a parent's face to the child's (section 3.4, Figure 3)."""

from collections.abc import Sequence

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor, nn

from kinrepro.core.settings import AppearanceSettings
from kinrepro.io.image import Image
from kinrepro.kinship.dataset import Indices, Series
from kinrepro.kinship.frame_matching import MatchedClips, compute_mean_faces
from kinrepro.ml.convolution import convolved
from kinrepro.ml.model_file import Arrays
from kinrepro.ml.training_loop import get_device, load_network, seed_torch, train_network, use_torch_threads

BATCH_SIZE = 16  # for inference


class EncoderDecoder(nn.Module):
    """Input and output have shape (n, 3, image_size, image_size), from 0 to 1.

    Unpooling reuses the parent's pooling indices, so some of the parent's structure bypasses the bottleneck.
    Torch's default initialisation is the paper's, with the square root that the paper omits.
    """

    means: Tensor

    def __init__(self, image_size: int, widths: Sequence[int], hidden_size: int) -> None:
        super().__init__()
        channels = list(zip((3, *widths), widths, strict=False))
        self.encoders = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 3, padding=1) for in_channels, out_channels in channels
        )
        self.dense = nn.Linear(widths[-1] * (image_size // 4) ** 2, hidden_size)
        self.undense = nn.Linear(hidden_size, self.dense.in_features)
        self.decoders = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 3, padding=1) for out_channels, in_channels in channels
        )
        self.register_buffer("means", torch.zeros(2, 3, image_size, image_size))

    @torch.no_grad()
    def set_mean_faces(self, means: Tensor) -> None:
        """Predict the residual from the mean child, starting near 0. `means` is the mean parent and child."""
        self.means[:] = means
        self.undense.weight *= 0.1  # its random pattern would otherwise remain visible in the faces
        self.undense.bias.zero_()

    def forward(self, faces: Tensor) -> Tensor:
        x, _ = convolved(self.encoders[0], faces - self.means[0])
        x, fine_indices = convolved(self.encoders[1], x, relu=True, pool=True)
        x, coarse_indices = convolved(self.encoders[2], x, relu=True, pool=True)
        x = x.relu().permute(0, 2, 3, 1)
        x = self.undense(self.dense(x.flatten(1))).view(x.shape).permute(0, 3, 1, 2)
        x, _ = convolved(self.decoders[2], x, coarse_indices)
        x, _ = convolved(self.decoders[1], x, fine_indices, relu=True)
        return convolved(self.decoders[0], x, relu=True)[0].add_(self.means[1])


def compute_appearance_loss(predicted: Tensor, target: Tensor, motion_weight: float) -> Tensor:
    """The paper's mean squared error, plus `motion_weight` times that of the change between two frames.

    Both tensors have shape (frames, n, 3, height, width), with 2 frames if `motion_weight` is not 0.
    """
    errors = predicted - target
    if not motion_weight:
        return errors.square().mean()
    first_errors, second_errors = errors.flatten(1)
    error_change = first_errors - second_errors
    return (
        first_errors @ first_errors
        + second_errors @ second_errors
        + 2 * motion_weight * (error_change @ error_change)
    ) / errors.numel()


def fit_appearance_network(
    matches: Sequence[MatchedClips],
    window: tuple[slice, slice],
    settings: AppearanceSettings,
    rng: np.random.Generator,
) -> EncoderDecoder:
    """Train on every matched frame, cropped to a square `window` of rows and columns."""
    samples = [(match, frame_index) for match in matches for frame_index in range(len(match.parent))]
    image_size = window[0].stop - window[0].start
    # As fractions of a clip. Half a clip away, a neutral frame is paired with the apex.
    offsets = [0, 0.5] if settings.motion_weight else [0]

    def compute_batch_loss(rows: Indices) -> Tensor:
        batch = np.empty((2, len(offsets), len(rows), 3, image_size, image_size), np.float32)
        for index, (match, frame_index) in enumerate(samples[row] for row in rows):
            frame_indices = (frame_index + np.multiply(offsets, len(match.parent)).astype(int)) % len(
                match.parent
            )
            gains, is_mirrored = _draw_augmentation(rng) if settings.augment else (np.ones(3), False)
            faces = match.read_face_pairs(frame_indices)[:, :, *window].swapaxes(0, 1)
            _write_channels_first(faces, gains / 255, is_mirrored, batch[:, :, index])
        parents, children = torch.from_numpy(batch).to(get_device())
        predicted = network(parents.flatten(0, 1)).view(children.shape)
        return compute_appearance_loss(predicted, children, settings.motion_weight)

    with seed_torch(rng, 1):
        network = EncoderDecoder(image_size, settings.widths, settings.hidden).to(get_device())
        if settings.from_mean_face:
            network.set_mean_faces(_convert_to_tensor(compute_mean_faces(matches)[:, *window]))
        learning_rate_factors = {"dense": settings.dense_rate}
        train_network(
            network,
            len(samples),
            compute_batch_loss,
            settings,
            rng,
            learning_rate_factors=learning_rate_factors,
        )
    return network.eval()


def load_appearance_network(arrays: Arrays) -> EncoderDecoder:
    """Load the weights in `arrays`, inferring the layer sizes from their shapes."""
    widths = [len(arrays[f"encoders.{layer}.bias"]) for layer in range(3)]
    return load_network(
        lambda: EncoderDecoder(arrays["means"].shape[-1], widths, len(arrays["dense.bias"])), arrays
    )


@torch.inference_mode()
def predict_child_faces(network: EncoderDecoder, parent_faces: Image) -> Image:
    """Input and output are (n, image_size, image_size, 3) uint8."""
    with use_torch_threads(1):
        children = torch.cat([network(batch) for batch in _convert_to_tensor(parent_faces).split(BATCH_SIZE)])
    return (children.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()


def _convert_to_tensor(faces: Image) -> Tensor:
    output = np.empty((1, len(faces), 3, *faces.shape[1:3]), np.float32)
    _write_channels_first(faces[None], np.full(3, 1 / 255), False, output)
    return torch.from_numpy(output[0]).to(get_device())


def _draw_augmentation(rng: np.random.Generator) -> tuple[Series, bool]:
    """Random RGB gains and a mirror flag, shared by parent and child, to vary the skin colour."""
    return np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, 3)), rng.random() < 0.5


@njit(cache=True, nogil=True)
def _write_channels_first(
    faces: Image, gains: Series, is_mirrored: bool, output: NDArray[np.float32]
) -> None:
    """Write `faces` (a, b, h, w, 3) to `output` (a, b, 3, h, w), times `gains` and clipped to 1."""
    red, green, blue = np.float32(gains[0]), np.float32(gains[1]), np.float32(gains[2])
    for a, b, y in np.ndindex(faces.shape[:3]):
        for x in range(faces.shape[3]):
            column = np.uint64(faces.shape[3] - 1 - x if is_mirrored else x)
            output[a, b, 0, y, column] = min(red * faces[a, b, y, x, 0], np.float32(1))
            output[a, b, 1, y, column] = min(green * faces[a, b, y, x, 1], np.float32(1))
            output[a, b, 2, y, column] = min(blue * faces[a, b, y, x, 2], np.float32(1))
