"""The training loop that every network uses, and helpers for devices, precision and weights."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn, optim

from kinrepro.core import progress
from kinrepro.core.errors import UserError
from kinrepro.core.memory import retain_freed_memory
from kinrepro.ml.model_file import Arrays
from kinrepro.ml.schedule import count_training_samples

if TYPE_CHECKING:
    from kinrepro.core.settings import TrainingSettings

Batch = NDArray[np.int64]  # example indices
History = list[dict[str, float]]  # per epoch: `epoch`, and the mean `train` and `validation` losses


def get_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def use_torch_threads(threads: int) -> Iterator[None]:
    """Set torch's thread count for the block. It affects rounding, so take `threads` from the settings."""
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous_threads)


@contextmanager
def seed_torch(rng: np.random.Generator, threads: int) -> Iterator[None]:
    """Seed torch from `rng` and set its thread count. Both are restored after the block."""
    with torch.random.fork_rng(), use_torch_threads(threads):
        torch.manual_seed(int(rng.integers(2**63)))
        yield


def move_to_device[Network: nn.Module](network: Network) -> Network:
    """Move to the GPU if there is one, in the channels-last layout, in which convolutions are fastest."""
    return network.to(get_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def get_training_dtype(mixed_precision: bool) -> torch.dtype:
    """bfloat16 only with hardware support: its emulation is ten times slower than float32."""
    return torch.bfloat16 if mixed_precision and _has_bfloat16() else torch.float32


def use_mixed_precision(mixed_precision: bool) -> torch.autocast:
    enabled = mixed_precision and _has_bfloat16()
    return torch.autocast(get_device().type, torch.bfloat16 if enabled else None, enabled=enabled)


@cache
def _has_bfloat16() -> bool:
    if get_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    from llvmlite.binding import get_host_cpu_features

    # ATEN_CPU_CAPABILITY can restrict torch to emulate another processor, so the CPU flag is not enough.
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and get_host_cpu_features().get("avx512bf16", False)


def get_weights(network: nn.Module) -> Arrays:
    """The `state_dict` of `network`, as NumPy arrays."""
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_network[Network: nn.Module](build_network: Callable[[], Network], arrays: Arrays) -> Network:
    """`build_network()` with the `arrays` of `get_weights`, on the device and in evaluation mode."""
    with torch.device("meta"):  # skips the random initialisation
        network = build_network()
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()}, assign=True)
    return network.to(get_device()).eval()


def train_network(
    network: nn.Module,
    example_count: int,
    compute_loss: Callable[[Batch], torch.Tensor],
    settings: TrainingSettings,
    rng: np.random.Generator,
    compute_validation_loss: Callable[[], float] | None = None,
    learning_rate_factors: Mapping[str, float] | None = None,
    show_progress: bool = False,
) -> History:
    """Minimise `compute_loss` over shuffled batches of `range(example_count)`, updating `network` in place.

    With `compute_validation_loss`, the weights of the epoch with the lowest value are kept.
    `learning_rate_factors` maps names of child modules of `network` to multipliers of the learning rate.
    """
    retain_freed_memory()
    steps_per_epoch = math.ceil(example_count / settings.batch_size)
    step_count = math.ceil(count_training_samples(settings, example_count) * steps_per_epoch / example_count)
    optimiser = _create_optimiser(network, settings, learning_rate_factors or {})
    scheduler = _create_scheduler(optimiser, settings, step_count, steps_per_epoch)
    batches = _iter_shuffled_batches(example_count, steps_per_epoch, step_count, rng)
    if show_progress:
        batches = iter(progress.show_progress(batches, "Training", step_count))
    history: History = []
    network.train()
    epoch_loss, best_weights = torch.zeros((), dtype=torch.float64), None
    for step, batch in enumerate(batches, 1):
        optimiser.zero_grad()
        loss = compute_loss(batch)
        loss.backward()
        optimiser.step()
        scheduler.step()
        epoch_loss = epoch_loss + loss.detach()  # converting to float here would synchronise with the GPU
        if step % steps_per_epoch == 0 or step == step_count:
            mean_loss = float(epoch_loss) / ((step - 1) % steps_per_epoch + 1)
            if not math.isfinite(mean_loss):
                raise UserError(f"Training diverged: lower the learning rate from {settings.learning_rate:g}")
            record = {"epoch": step / steps_per_epoch, "train": mean_loss}
            if compute_validation_loss:
                network.eval()
                with torch.no_grad():
                    record["validation"] = compute_validation_loss()
                network.train()
                if all(record["validation"] < previous["validation"] for previous in history):
                    best_weights = copy.deepcopy(network.state_dict())
            history.append(record)
            epoch_loss.zero_()
    if best_weights:
        network.load_state_dict(best_weights)
    return history


def _iter_shuffled_batches(
    example_count: int, steps_per_epoch: int, step_count: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """The batches of an epoch have nearly equal sizes, so that the last never has a single example."""
    for first_step in range(0, step_count, steps_per_epoch):
        yield from np.array_split(rng.permutation(example_count), steps_per_epoch)[: step_count - first_step]


def _create_optimiser(
    network: nn.Module, settings: TrainingSettings, learning_rate_factors: Mapping[str, float]
) -> optim.Optimizer:
    parameters_by_rate = defaultdict(list)
    for name, parameter in network.named_parameters():
        factor = learning_rate_factors.get(name.partition(".")[0], 1)
        parameters_by_rate[settings.learning_rate * factor].append(parameter)
    parameter_groups = [
        {"params": parameters, "lr": learning_rate, "weight_decay": settings.weight_decay}
        for learning_rate, parameters in parameters_by_rate.items()
    ]
    if settings.optimiser == "sgd":
        return optim.SGD(parameter_groups, momentum=settings.momentum)
    return optim.AdamW(parameter_groups, betas=(settings.momentum, 0.99), fused=True)


def _create_scheduler(
    optimiser: optim.Optimizer, settings: TrainingSettings, step_count: int, steps_per_epoch: int
) -> optim.lr_scheduler.LRScheduler:
    if settings.schedule == "one-cycle":
        max_learning_rates = [group["lr"] for group in optimiser.param_groups]
        # The 10 extra steps give even the shortest run both a warm-up and an annealing phase.
        return optim.lr_scheduler.OneCycleLR(
            optimiser, max_learning_rates, step_count + 10, pct_start=0.15, cycle_momentum=False
        )
    decay_factor = settings.step_factor if settings.schedule == "step" else 1
    return optim.lr_scheduler.StepLR(optimiser, settings.step_epochs * steps_per_epoch, decay_factor)
