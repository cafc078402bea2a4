"""The `paper-cnn` detector: training and applying the network of Hammal et al. (2017), section 2.4.2."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from kinrepro.au.augmentation import draw_affine_jitter
from kinrepro.au.cnn_architecture import build_multilabel_cnn, compute_masked_cross_entropy, describe_layers
from kinrepro.au.dataset import FaceDataset, Probabilities, Rows
from kinrepro.face.registration import REGISTERED_SIZE, Faces
from kinrepro.io.image import Affine, Image, warp_affine
from kinrepro.ml import training_loop
from kinrepro.ml.model_file import Arrays

if TYPE_CHECKING:
    from kinrepro.core.settings import CnnSettings

CENTRE = slice(40, 160)  # the rows and columns of a registered face that contain no background
IMAGE_SIZE = REGISTERED_SIZE, REGISTERED_SIZE


@dataclass(eq=False)
class CnnDetector:
    """Trains on the training rows, and keeps the epoch with the lowest loss on the validation rows."""

    settings: CnnSettings
    rng: np.random.Generator | int = 0
    threads: int = 1
    show_progress: bool = False

    def fit(self, dataset: FaceDataset) -> Self:
        settings, rng = self.settings, np.random.default_rng(self.rng)
        training_set, validation_set = dataset[~dataset.validation_mask], dataset[dataset.validation_mask]

        def compute_loss(subset: FaceDataset, rows: Rows, augment: bool = False) -> Tensor:
            jitters = [draw_affine_jitter(rng, REGISTERED_SIZE, 0.03, mirror=True) for _ in rows if augment]
            with training_loop.use_mixed_precision(settings.mixed_precision):
                logits = network(self._read_inputs(thread_pool, subset, rows, jitters))
            labels = torch.from_numpy(subset.labels[rows]).to(training_loop.get_device())
            return compute_masked_cross_entropy(logits.float(), labels)

        def compute_validation_loss() -> float:
            batches = validation_set.split_rows()
            total_loss = sum(float(compute_loss(validation_set, rows)) * len(rows) for rows in batches)
            return total_loss / len(validation_set)

        cv2.setNumThreads(1)
        with training_loop.seed_torch(rng, self.threads), ThreadPoolExecutor(self.threads) as thread_pool:
            network = training_loop.move_to_device(self._build_network(len(dataset.aus)))
            history = training_loop.train_network(
                network,
                len(training_set),
                partial(compute_loss, training_set, augment=settings.augment),
                settings,
                rng,
                compute_validation_loss if validation_set else None,
                show_progress=self.show_progress,
            )
            sparsity_set = validation_set or training_set
            batches = (
                self._read_inputs(thread_pool, sparsity_set, rows).float()
                for rows in sparsity_set.split_rows()
            )
            sparsity = _measure_fc2_sparsity(network, batches)
        self.training_summary = {
            "history": history,
            "layers": describe_layers(network),
            "fc2_zeros": sparsity,
        }
        self.network = network.eval()
        return self

    @torch.inference_mode()
    def predict_proba(self, faces: Faces) -> Probabilities:
        inputs = torch.empty(faces.images.shape)
        for image, output in zip(faces.images, inputs, strict=True):
            standardise_image(image, output)
        with training_loop.use_torch_threads(1):
            return self.network(_convert_to_nchw(inputs)).sigmoid().cpu().numpy()

    def state_dict(self) -> Arrays:
        return training_loop.get_weights(self.network)

    def load_state_dict(self, arrays: Arrays) -> None:
        network = training_loop.load_network(partial(self._build_network, len(arrays["output.bias"])), arrays)
        self.network = training_loop.move_to_device(network)

    def _build_network(self, au_count: int) -> nn.Sequential:
        settings = self.settings
        return build_multilabel_cnn(
            au_count, settings.widths, settings.hidden, settings.normalisation, settings.dropout
        )

    def _read_inputs(
        self,
        thread_pool: ThreadPoolExecutor,
        dataset: FaceDataset,
        rows: Rows,
        jitters: Sequence[Affine] = (),
    ) -> Tensor:
        """Shape (rows, 3, 200, 200). Decoding and warping are slow, so they run in `thread_pool`."""

        def fill_inputs(indices: Rows) -> None:
            for index, image in zip(indices, dataset.read_faces(rows[indices]).images, strict=True):
                warped = warp_affine(image, jitters[index], IMAGE_SIZE) if jitters else image
                standardise_image(warped, inputs[index])

        dtype = training_loop.get_training_dtype(self.settings.mixed_precision)
        inputs = torch.empty(len(rows), *IMAGE_SIZE, 3, dtype=dtype)
        list(thread_pool.map(fill_inputs, np.array_split(np.arange(len(rows)), min(self.threads, len(rows)))))
        return _convert_to_nchw(inputs)


def standardise_image(image: Image, output: Tensor) -> None:
    """Write `(image - mean colour) / contrast` to `output`, to depend less on skin tone and lighting."""
    mean, deviation = cv2.meanStdDev(image[CENTRE, CENTRE])
    lookup_table = torch.from_numpy((np.arange(256)[:, None, None] - mean.ravel()) / (deviation.mean() + 2))
    view_dtype = torch.int16 if output.dtype == torch.bfloat16 else output.dtype  # NumPy has no bfloat16
    cv2.LUT(image, lookup_table.to(output.dtype).view(view_dtype).numpy(), output.view(view_dtype).numpy())


def _convert_to_nchw(images: Tensor) -> Tensor:
    return images.to(training_loop.get_device()).permute(0, 3, 1, 2)


@torch.no_grad()
def _measure_fc2_sparsity(network: nn.Sequential, batches: Iterable[Tensor]) -> float:
    """The mean fraction of zeros in fc2's output, without dropout."""
    backbone = nn.Sequential(*list(network)[:-1]).eval()
    fractions = [(backbone(batch) == 0).float().mean(1).tolist() for batch in batches]
    return float(np.concatenate(fractions).mean())
