"""A histogram of gradient direction and strength on a grid."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.cells import cell_histograms, root_shares
from hlf.descriptors.frame.grey import Gradient
from hlf.descriptors.look_up import look_up

GRID = 3
DIRECTIONS = 8
STRENGTHS = (2, 6, 18, 54)  # the least step, in grey levels, of each class
BINS = 1 + len(STRENGTHS) * DIRECTIONS


def edge_histogram(gradient: Tensor) -> Tensor:
    """The root of the share of each cell's pixels in each class of edge.

    Args:
        gradient: ``(B, 2, H, W)`` int16 Sobel responses.

    Returns:
        ``(B, 297)`` float32, ordered row, column, bin. Bin 0 is "no edge"; the rest are ordered
        strength, direction (clockwise from "brighter to the right").
    """
    # Sobel's response is four times the step. Rounded steps, -255 to 255, index a table.
    across, down = (gradient + (4 * 255 + 2)).bitwise_right_shift_(2).int().unbind(1)
    bins = look_up(_bin_table(gradient.device), across.add(down, alpha=511))
    return root_shares(cell_histograms(bins, BINS, (GRID, GRID)))


@functools.cache
def _bin_table(device: torch.device) -> Tensor:
    across = torch.arange(-255.0, 256.0, dtype=torch.float64)
    down = across[:, None]
    direction = (torch.atan2(down, across) / math.tau * DIRECTIONS).round() % DIRECTIONS
    strength = torch.bucketize(across**2 + down**2, torch.tensor(STRENGTHS) ** 2, right=True)
    bins = torch.where(strength == 0, 0, 1 + (strength - 1) * DIRECTIONS + direction)
    return bins.flatten().to(device, torch.uint8)


@dataclass(frozen=True)
class EdgeHistogram(Descriptor, name="edge_histogram", version=1):
    """``(B, 297)``: see :func:`edge_histogram`."""

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        return edge_histogram(frames[Gradient()])
