import numpy as np
import pytest
import torch

from kinrepro.core.settings import TrainingSettings
from kinrepro.ml.training_loop import train_network


def train_single_weight(settings, validation_losses):
    """Train one weight whose gradient is always 1 on 10 examples. Return the weight and the batches."""
    network, batches = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.zeros_(network.weight)

    def compute_loss(batch):
        batches.append(batch)
        return network.weight.sum()

    train_network(
        network, 10, compute_loss, settings, np.random.default_rng(0), iter(validation_losses).__next__
    )
    return network.weight.item(), batches


def test_train_network_decays_learning_rate_and_restores_best_epoch():
    sgd_options = {"optimiser": "sgd", "momentum": 0, "weight_decay": 0, "learning_rate": 1, "batch_size": 5}
    settings = TrainingSettings(**sgd_options, schedule="step", step_epochs=2, epochs=4)
    weight, batches = train_single_weight(settings, [3, 2, 1, 5])
    assert weight == pytest.approx(-(4 * 1 + 2 * 0.1))
    assert sorted(np.concatenate(batches[:2])) == list(range(10))


def test_train_network_stops_at_max_samples():
    _, batches = train_single_weight(TrainingSettings(batch_size=5, max_samples=25), [3, 2, 1])
    assert len(batches) == 5
