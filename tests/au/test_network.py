import numpy as np
import pytest
import torch

from kinrepro import load_settings
from kinrepro.au.cnn_architecture import build_multilabel_cnn, compute_masked_cross_entropy, describe_layers


def test_published_network_has_alexnet_shapes():
    cnn_settings = load_settings("paper").cnn
    with torch.device("meta"):
        network = build_multilabel_cnn(
            9, cnn_settings.widths, cnn_settings.hidden, cnn_settings.normalisation, cnn_settings.dropout
        )
    layers = {layer["layer"]: layer for layer in describe_layers(network)}
    assert sum(layer["weights"] > 0 for layer in layers.values()) == 8
    shapes = [layers[name]["shape"] for name in ("conv1", "conv2", "pool5", "fc2", "output")]
    assert shapes == [[96, 48, 48], [256, 24, 24], [256, 6, 6], [4096], [9]]


def test_network_features_have_constant_norm():
    network = build_multilabel_cnn(2, [4] * 5, 16, "batch")
    features = torch.randn(3, 3, 200, 200) * torch.tensor([1, 10, 100]).view(3, 1, 1, 1)
    for layer in list(network)[:-1]:
        features = layer(features)
    assert features.norm(dim=1).tolist() == pytest.approx([4, 4, 4])


def test_masked_cross_entropy_matches_paper_and_ignores_missing_labels():
    logits = torch.tensor([[2.0, -1.0, 0.5], [0.3, 4.0, -2.0]], requires_grad=True)
    labels = np.array([[1, -1, 0], [0, -1, 1]])
    probabilities = logits.detach().sigmoid().numpy()
    log_likelihoods = (labels > 0) * np.log(probabilities) + (labels < 0) * np.log(1 - probabilities)
    loss = compute_masked_cross_entropy(logits, torch.from_numpy(labels))
    loss.backward()
    assert loss.item() == pytest.approx(-log_likelihoods.mean(), rel=1e-5)
    assert (logits.grad == 0).tolist() == (labels == 0).tolist()
