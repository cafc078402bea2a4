import numpy as np
import pytest
import torch
from synthetic_clips import create_clip

from kinrepro.core.settings import AppearanceSettings
from kinrepro.kinship.appearance import (
    EncoderDecoder,
    fit_appearance_network,
    load_appearance_network,
    predict_child_faces,
)
from kinrepro.kinship.frame_matching import MatchedClips
from kinrepro.ml.training_loop import get_weights


def create_uniform_images(intensities, channel):
    images = np.zeros((len(intensities), 16, 16, 3), np.uint8)
    images[..., channel] = np.reshape(intensities, (-1, 1, 1))
    return images


def test_appearance_network_learns_from_matched_frames():
    intensities = np.linspace(40, 220, 20)
    parent_clip = create_clip("parent", faces=create_uniform_images(intensities, 0))
    child_clip = create_clip("child", faces=create_uniform_images(intensities[::-1], 2))
    matches = [MatchedClips(parent_clip, child_clip, np.arange(20)[::-1])]
    settings = AppearanceSettings(augment=False, dense_rate=1, epochs=100)
    network = fit_appearance_network(matches, np.s_[0:16, 0:16], settings, np.random.default_rng(0))
    loaded_network = load_appearance_network(get_weights(network))
    mean_colours = predict_child_faces(loaded_network, create_uniform_images([60, 200], 0)).mean(axis=(1, 2))
    assert mean_colours == pytest.approx(np.array([[0, 0, 60], [0, 0, 200]]), abs=15)


def test_encoder_decoder_unpooling_bypasses_bottleneck():
    torch.manual_seed(0)
    network = EncoderDecoder(16, (4, 4, 4), 8)
    torch.nn.init.zeros_(network.dense.weight)
    first_output, second_output = network(torch.rand(2, 3, 16, 16))
    assert first_output.shape == (3, 16, 16) and not torch.allclose(first_output, second_output, atol=1e-4)
