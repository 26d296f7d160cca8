"""Haar wavelet texture on a grid."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.grey import Grey

GRID = 3
LEVELS = 4
FLOOR = 0.5  # grey levels; below this, detail is mostly noise and compression


def wavelet_texture(grey: Tensor) -> Tensor:
    """The log of the mean magnitude of each detail band in each cell, in grey levels.

    An odd last row or column is dropped at each level. A coefficient that straddles two cells
    counts in both.

    Args:
        grey: ``(B, H, W)`` integers in [0, 255], at least 16 a side.

    Returns:
        ``(B, 108)`` float32, ordered level (finest first), band (change across, down, both), row,
        column.
    """
    smooth, means = grey.int(), []
    for level in range(1, LEVELS + 1):
        height, width = smooth.shape[1] // 2, smooth.shape[2] // 2
        upper, lower = (smooth[:, start : 2 * height : 2, : 2 * width] for start in (0, 1))
        halves = torch.stack([upper + lower, upper - lower], dim=1)
        left, right = halves[..., ::2], halves[..., 1::2]
        sums, differences = left + right, left - right
        smooth = sums[:, 0]
        bands = torch.stack([differences[:, 0], sums[:, 1], differences[:, 1]], dim=1)
        rows, columns = _membership(height, grey.device), _membership(width, grey.device)
        totals = rows @ bands.abs_().double() @ columns.T  # whole numbers, so exact
        means.append(totals / (rows.sum(1, keepdim=True) * columns.sum(1) * 4**level))
    return (torch.cat(means, dim=1) + FLOOR).log().flatten(1).float()


@functools.lru_cache(maxsize=64)
def _membership(length: int, device: torch.device) -> Tensor:
    """``(GRID, length)``: one where a position overlaps a cell."""
    position, cell = torch.arange(length), torch.arange(GRID)[:, None]
    overlaps = ((position + 1) * GRID > cell * length) & (position * GRID < (cell + 1) * length)
    return overlaps.to(device, torch.float64)


@dataclass(frozen=True)
class WaveletTexture(Descriptor, name="wavelet", version=1):
    """``(B, 108)``: see :func:`wavelet_texture`."""

    def __call__(self, frames: Frames) -> Tensor:
        return wavelet_texture(frames[Grey()])
