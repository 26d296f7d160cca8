"""The three features of grey-level texture, each on a grid of 3x3 cells."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.grey import grey_levels, sobel
from hlf.descriptors.look_up import look_up
from hlf.descriptors.pooling import cell_histograms, root_shares

GRID = (3, 3)
GREYS, CONTRAST_FLOOR = 16, 0.01
OFFSETS = ((0, 1), (1, 0), (0, 4), (4, 0))  # down, right
HAAR_LEVELS = 4
DETAIL_FLOOR = 0.5  # grey levels; below this, detail is mostly noise and compression
DIRECTIONS = 8
STRENGTHS = (2, 6, 18, 54)  # the least step, in grey levels, of each class of edge


@dataclass(frozen=True)
class Cooccurrence(Descriptor, name="cooccurrence", version=1):
    """Entropy, energy, log contrast and homogeneity of pairs of greys (Haralick et al., 1973).

    The grid divides the pixels that have a partner at an offset. ``(B, 144)`` float32, ordered
    offset, row, column, statistic.
    """

    def __call__(self, frames: Frames) -> Tensor:
        grey = frames.through(grey_levels) >> 4
        first, (height, width) = grey * GREYS, grey.shape[1:]
        pairs = (first[:, : height - y, : width - x] + grey[:, y:, x:] for y, x in OFFSETS)
        counts = torch.cat([cell_histograms(p, GREYS**2, GRID) for p in pairs], 1).double()
        shares = counts / counts.sum(2, keepdim=True)
        level = torch.arange(GREYS, dtype=torch.float64, device=grey.device)
        squared_gap = (level[:, None] - level).square().flatten()
        entropy = -(shares * shares.clamp(min=1e-30).log()).sum(2)
        energy = shares.square().sum(2).sqrt()
        contrast = (shares @ squared_gap + CONTRAST_FLOOR).log()
        homogeneity = shares @ (1 / (1 + squared_gap))
        return torch.stack([entropy, energy, contrast, homogeneity], dim=2).flatten(1).float()


@dataclass(frozen=True)
class WaveletTexture(Descriptor, name="wavelet", version=1):
    """The log of the mean magnitude of each Haar detail band in each cell, in grey levels.

    An odd last row or column is dropped at each level. A coefficient that straddles two cells
    counts in both. ``(B, 108)`` float32, ordered level (finest first), band (change across, down,
    both), row, column.
    """

    def __call__(self, frames: Frames) -> Tensor:
        smooth, means = frames.through(grey_levels).int(), []
        for level in range(1, HAAR_LEVELS + 1):
            height, width = smooth.shape[1] // 2, smooth.shape[2] // 2
            upper, lower = (smooth[:, start : 2 * height : 2, : 2 * width] for start in (0, 1))
            halves = torch.stack([upper + lower, upper - lower], dim=1)
            left, right = halves[..., ::2], halves[..., 1::2]
            sums, differences = left + right, left - right
            smooth = sums[:, 0]
            bands = torch.stack([differences[:, 0], sums[:, 1], differences[:, 1]], dim=1)
            means.append(adaptive_avg_pool2d(bands.abs_().double(), GRID) / 4**level)
        return (torch.cat(means, dim=1) + DETAIL_FLOOR).log().flatten(1).float()


@dataclass(frozen=True)
class EdgeHistogram(Descriptor, name="edge_histogram", version=1):
    """The root of the share of each cell's pixels in each class of Sobel gradient.

    ``(B, 297)`` float32, ordered row, column, bin. Bin 0 is "no edge"; the rest are ordered
    strength, direction (clockwise from "brighter to the right").
    """

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        gradient = frames.through(grey_levels, sobel)
        # Sobel's response is four times the step. Rounded steps, -255 to 255, index a table.
        across, down = (gradient + (4 * 255 + 2)).bitwise_right_shift_(2).int().unbind(1)
        bins = look_up(_edge_bins(gradient.device), across.add(down, alpha=511))
        return root_shares(cell_histograms(bins, 1 + len(STRENGTHS) * DIRECTIONS, GRID))


@functools.cache
def _edge_bins(device: torch.device) -> Tensor:
    across = torch.arange(-255.0, 256.0, dtype=torch.float64)
    down = across[:, None]
    direction = (torch.atan2(down, across) / math.tau * DIRECTIONS).round() % DIRECTIONS
    strength = torch.bucketize(across**2 + down**2, torch.tensor(STRENGTHS) ** 2, right=True)
    bins = torch.where(strength == 0, 0, 1 + (strength - 1) * DIRECTIONS + direction)
    return bins.to(device, torch.uint8)
