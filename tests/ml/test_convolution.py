from itertools import pairwise

import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from kinrepro.ml.convolution import convolved, plainly_convolved


def compute_output_and_gradients(convolve, layers, inputs, relu):
    """Apply one plain layer, two with pooling and two with unpooling."""
    output, _ = convolve(layers[0], inputs, relu=relu)
    output, fine_indices = convolve(layers[1], output, relu=relu, pool=True)
    output, coarse_indices = convolve(layers[2], output, relu=relu, pool=True)
    output, _ = convolve(layers[3], output, coarse_indices, relu=relu)
    output, _ = convolve(layers[4], output, fine_indices, relu=relu)
    loss_weights = torch.arange(output.numel()).view(output.shape) % 5 - 2.0
    return [output, *torch.autograd.grad((output * loss_weights).sum(), [inputs, *layers.parameters()])]


@given(st.lists(st.integers(1, 19), min_size=5, max_size=5), st.integers(1, 9), st.booleans())
@example([3, 8, 16, 16, 8], 32, True)
@example([3, 32, 64, 64, 32], 2, True)
def test_cpu_kernels_match_torch_outputs_and_gradients(widths, pooled_size, relu):
    """Small integers make every sum exact, and make ties in the pooling common."""
    torch.manual_seed(pooled_size)
    widths, image_size = [*widths[:4], widths[2], widths[4]], 4 * pooled_size
    layers = nn.ModuleList(nn.Conv2d(*channels, 3, padding=1) for channels in pairwise(widths))
    for parameter in layers.parameters():
        parameter.data = torch.randint(-1, 2, parameter.shape) * (torch.rand(parameter.shape) < 0.3).float()
    inputs = torch.randint(-1, 2, (2, widths[0], image_size, image_size)).float().requires_grad_()
    actual = compute_output_and_gradients(convolved, layers, inputs, relu)
    expected = compute_output_and_gradients(plainly_convolved, layers, inputs, relu)
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=0)
