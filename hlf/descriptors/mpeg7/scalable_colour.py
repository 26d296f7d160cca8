"""Scalable Colour: the first Haar coefficients of a 256-bin HSV histogram."""

import functools

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import constant, histogram
from hlf.descriptors.mpeg7.regions import Regions, hues, tones

_HAAR_STRIDES = (1, 16, 64, 2, 32, 128, 4, 8)


def scalable_colour(regions: Regions) -> Tensor:
    """``(R, 64)``, signed."""
    device = regions.device
    bins = regions.colour_bins(*_bin_tables(device)).long().add_(regions.index, alpha=256)
    counts = histogram(bins, 256 * regions.count).view(-1, 256)
    shares = (2047 * counts.double() / regions.area[:, None] + 0.49999).long()
    coefficients = look_up(_four_bit_levels(device), shares) @ _haar(device)
    limit = 2 ** (constant("sc.bits", device, torch.int64) - 1) - 1
    return (coefficients - constant("sc.offset", device)).long().clamp(-limit, limit)


@functools.cache
def _bin_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    numerator, spread = hues(device)
    hue = 255 * numerator // (6 * spread).clamp(min=1)
    hue = hue.masked_fill((spread > 0) & (numerator == 0), 255)  # pure reds go in the last bin
    most, least = tones(device)
    saturation = 255 * (most - least) // most.clamp(min=1)
    return (hue >> 4).byte(), (64 * (most >> 6) + 16 * (saturation >> 6)).byte()


@functools.cache
def _four_bit_levels(device: torch.device) -> Tensor:
    shares = torch.arange(2048, dtype=torch.float64, device=device)
    return (15 * (shares / 818.8) ** 0.4 + 0.5).floor().clamp(max=15)


@functools.cache
def _haar(device: torch.device) -> Tensor:
    """``(256, 64)``: the transform's stages applied to each bin alone."""
    bins, matrix, done = torch.arange(256), torch.eye(256, dtype=torch.float64), 0
    for stride in _HAAR_STRIDES:
        done |= stride
        low = bins[bins & done == 0]
        first, second = matrix[low], matrix[low + stride]
        matrix[low], matrix[low + stride] = first + second, second - first
    return matrix.to(device)[constant("sc.position", device, torch.int64)].T
