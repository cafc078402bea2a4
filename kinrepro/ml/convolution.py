"""A 3x3 convolution with max-unpooling before it, or max-pooling after it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, max_unpool2d, pad

from kinrepro.core.arrays import Floats
from kinrepro.ml import bands, pooling
from kinrepro.ml.vectors import LANES

NOTHING, NOWHERE = torch.empty(0, 0, 0, 0), torch.empty(0, 0, 0, dtype=torch.uint8)


def convolved(
    layer: Any, x: Tensor, places: Tensor = NOWHERE, relu: bool = False, pool: bool = False
) -> tuple[Tensor, Tensor]:
    """The result, and with `pool` the places of its maxima.

    `x` is first rectified if `relu`, and unpooled to any `places`. On a CPU, torch is slow at narrow layers.
    """
    if not x.is_cpu:
        return plainly_convolved(layer, x, places, relu, pool)
    side, floor = x.shape[2], 0.0 if relu else -np.inf
    # The kernels check no bound.
    assert x.shape[1:] == (layer.in_channels, side, side) and not (pool and side % 2)
    if pool:
        y, places = _Pooling.apply(x, _filled(layer.weight, 0), _filled(layer.bias, 0), floor)
        return y if y.shape[1] == len(layer.bias) else y[:, : len(layer.bias)], places
    if places.numel():
        x = _filled(x.relu() if relu else x, 1)
        return _Unpooling.apply(x, _filled(_turned(layer.weight), 0), layer.bias, places), NOWHERE
    return _InBands.apply(x, layer.weight, layer.bias, floor), NOWHERE


def plainly_convolved(
    layer: Any, x: Tensor, places: Tensor = NOWHERE, relu: bool = False, pool: bool = False
) -> tuple[Tensor, Tensor]:
    x = x.relu() if relu else x
    y = layer(max_unpool2d(x, places, (2, 2)) if places.numel() else x)
    return max_pool2d(y, 2, return_indices=True) if pool else (y, NOWHERE)


class _InBands(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, floor: float) -> Tensor:
        x, y = x.contiguous(), torch.empty(len(x), len(weight), *x.shape[2:])
        _call(bands.convolve, x, weight, bias, y, NOTHING, floor)
        ctx.floor = floor
        ctx.save_for_backward(x, weight)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        """The same convolution, with the weights turned about and the two ends exchanged."""
        x, weight = ctx.saved_tensors
        dx, no_bias = torch.empty_like(x if ctx.needs_input_grad[0] else NOTHING), torch.zeros(x.shape[1])
        turned = _call(bands.convolve, dy, _turned(weight), no_bias, dx, x, ctx.floor)
        return dx if dx.numel() else None, _turned(torch.from_numpy(turned)), dy.sum((0, 2, 3)), None


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, floor: float) -> tuple[Tensor, Tensor]:
        x, y = x if x.is_contiguous() else _by_pixel(x), _empty(len(x), len(weight), x.shape[2] // 2, True)
        places, weight = torch.empty_like(_pooled(y), dtype=torch.uint8), _grouped(weight)
        _call(pooling.pool, _full(x), floor, weight, bias, _pooled(y), places)
        ctx.floor = floor
        ctx.save_for_backward(x, weight, places)
        ctx.mark_non_differentiable(places)
        ctx.set_materialize_grads(False)
        return y, places

    @staticmethod
    def backward(ctx: Any, dy: Tensor, _: None) -> Any:
        x, weight, places = ctx.saved_tensors
        dx, no_bias, dy = torch.empty_like(x), torch.zeros(x.shape[1]), _by_pixel(dy)
        _call(pooling.unpool, _pooled(dy), places, weight, no_bias, _full(dx), _full(x), ctx.floor)
        gradient = _call(pooling.at_places, _full(x), ctx.floor, weight, _pooled(dy), places, NOWHERE.float())
        return dx, _ungrouped(gradient), _channel_sums(dy), None


class _Unpooling(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, places: Tensor) -> Tensor:
        # The decoder's narrower layers go on to the bands, which take planes.
        y = _empty(len(x), len(bias), 2 * x.shape[2], by_pixel=len(bias) >= len(weight))
        x, weight = _by_pixel(x), _grouped(weight)
        assert places.shape == _pooled(x).shape
        _call(pooling.unpool, _pooled(x), places, weight, bias, _full(y), NOTHING, 0.0)
        ctx.save_for_backward(x, weight, places)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        x, weight, places = ctx.saved_tensors
        dx = torch.zeros_like(x)
        gradient = _call(pooling.at_places, _full(dy), -np.inf, weight, _pooled(x), places, _pooled(dx))
        return dx, _ungrouped(gradient), _channel_sums(dy), None


def _call(kernel: Callable[..., Any], *arguments: Tensor | float) -> Any:
    return kernel(*(np.ascontiguousarray(a.detach()) if isinstance(a, Tensor) else a for a in arguments))


def _turned(weight: Tensor) -> Tensor:
    return weight.transpose(0, 1).flip(2, 3).contiguous()


def _filled(x: Any, axis: int) -> Tensor:
    """With zeros along an axis, up to whole vectors."""
    missing = -x.shape[axis] % LANES
    return pad(x, [0, 0] * (x.ndim - axis - 1) + [0, missing]) if missing else x


def _grouped(weight: Tensor) -> Tensor:
    return weight.reshape(-1, LANES, weight.shape[1], 9).permute(0, 2, 3, 1).contiguous()


def _ungrouped(gradient: Floats) -> Tensor:
    return torch.from_numpy(gradient).permute(0, 3, 1, 2).reshape(-1, gradient.shape[1], 3, 3)


def _empty(images: int, channels: int, side: int, by_pixel: bool) -> Tensor:
    layout = torch.channels_last if by_pixel else torch.contiguous_format
    return torch.empty(images, channels, side, side, memory_format=layout)


def _by_pixel(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _pooled(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(2)


def _full(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else _pooled(x)[:, None]


def _channel_sums(x: Tensor) -> Tensor:
    """torch is slow to sum over pixels whose channels lie together, unless it goes down the rows first."""
    return x.sum((0, 2, 3)) if x.is_contiguous() else _pooled(x).sum((0, 1)).view(-1, x.shape[1]).sum(0)
