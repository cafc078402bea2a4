"""The 8-layer multi-label network and its loss (Hammal et al. 2017, section 2.4.2)."""

import math
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from kinrepro.face.registration import REGISTERED_SIZE

# AlexNet's convolutions: kernel size, stride, padding, and whether max pooling follows.
CONVOLUTIONS = (11, 4, 0, True), (5, 1, 2, True), (3, 1, 1, False), (3, 1, 1, False), (3, 1, 1, True)
FINAL_MAP_SIZE = 6  # the width of the last feature map, for a 200-pixel face


class L2Norm(nn.Module):
    """L2 normalisation times sqrt(features), which keeps the entries near 1 so that the last layer trains."""

    def forward(self, features: Tensor) -> Tensor:
        return functional.normalize(features) * math.sqrt(features.shape[1])


def build_multilabel_cnn(
    au_count: int, widths: Sequence[int], hidden_size: int, normalisation: str, dropout: float = 0
) -> nn.Sequential:
    """Section 2.4.2: from standardised faces (n, 3, 200, 200) to logits (n, au_count).

    `widths` are the channel counts of the five convolutions, and `hidden_size` is that of fc1 and fc2.
    `normalisation` is `local-response`, as in the paper, or `batch`.
    """
    layers: dict[str, nn.Module] = {}
    for index, (kernel_size, stride, padding, has_pooling) in enumerate(CONVOLUTIONS, 1):
        width = widths[index - 1]
        layers[f"conv{index}"] = nn.Conv2d((3, *widths)[index - 1], width, kernel_size, stride, padding)
        if has_pooling:
            layers[f"pool{index}"] = nn.MaxPool2d(3, 2, ceil_mode=True)
        if normalisation == "batch":
            layers[f"norm{index}"] = nn.BatchNorm2d(width)
        layers[f"relu{index}"] = nn.ReLU()  # commutes with max pooling, and is cheaper after it
        if normalisation == "local-response" and index <= 2:
            layers[f"norm{index}"] = nn.LocalResponseNorm(5)
    layers["flatten"] = nn.Flatten()
    for index, input_size in enumerate((widths[-1] * FINAL_MAP_SIZE**2, hidden_size), 1):
        layers[f"fc{index}"] = nn.Linear(input_size, hidden_size)
        layers[f"relu_fc{index}"] = nn.ReLU()
        layers[f"dropout{index}"] = nn.Dropout(dropout)
    layers["l2"] = L2Norm()
    layers["output"] = nn.Linear(hidden_size, au_count)
    return nn.Sequential(OrderedDict(layers))


def compute_masked_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The multi-label loss of section 2.4.2, averaged over all entries of `logits`, of shape (n, AUs).

    `labels` has the same shape: +1 is present, -1 is absent, and 0 is missing and contributes no loss.
    """
    return functional.binary_cross_entropy_with_logits(logits, (labels > 0).float(), (labels != 0).float())


@torch.no_grad()
def describe_layers(network: nn.Sequential) -> list[dict[str, object]]:
    """Each layer's name, output shape, kernel size and parameter count, from one forward pass."""
    rows = []
    activations = torch.zeros(
        1, 3, REGISTERED_SIZE, REGISTERED_SIZE, device=next(network.parameters()).device
    )
    for name, layer in network.eval().named_children():
        activations = layer(activations)
        rows.append(
            {
                "layer": name,
                "shape": list(activations.shape[1:]),
                "kernel": int(np.ravel(getattr(layer, "kernel_size", 0))[0]),
                "weights": sum(parameter.numel() for parameter in layer.parameters()),
            }
        )
    return rows
