"""Grey-level co-occurrence texture (Haralick et al., 1973)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.cells import cell_histograms
from hlf.descriptors.frame.grey import Grey

GRID = 3
LEVELS = 16
OFFSETS = ((0, 1), (1, 0), (0, 4), (4, 0))  # down, right
CONTRAST_FLOOR = 0.01


def cooccurrence(grey: Tensor) -> Tensor:
    """Entropy, energy, log contrast and homogeneity of the pairs of levels at each offset.

    The grid divides the pixels that have a partner at that offset.

    Args:
        grey: ``(B, H, W)`` int16 in [0, 255].

    Returns:
        ``(B, 144)`` float32, ordered offset, row, column, statistic.
    """
    height, width = grey.shape[1:]
    second = grey >> 4
    first = second * LEVELS
    pairs = (first[:, : height - y, : width - x] + second[:, y:, x:] for y, x in OFFSETS)
    counts = torch.cat([cell_histograms(p, LEVELS**2, (GRID, GRID)) for p in pairs], 1).double()
    shares = counts / counts.sum(2, keepdim=True)
    level = torch.arange(LEVELS, dtype=torch.float64, device=grey.device)
    squared_gap = (level[:, None] - level).square().flatten()
    entropy = -(shares * shares.clamp(min=1e-30).log()).sum(2)
    energy = shares.square().sum(2).sqrt()
    contrast = (shares @ squared_gap + CONTRAST_FLOOR).log()
    homogeneity = shares @ (1 / (1 + squared_gap))
    return torch.stack([entropy, energy, contrast, homogeneity], dim=2).flatten(1).float()


@dataclass(frozen=True)
class Cooccurrence(Descriptor, name="cooccurrence", version=1):
    """``(B, 144)``: see :func:`cooccurrence`."""

    def __call__(self, frames: Frames) -> Tensor:
        return cooccurrence(frames[Grey()])
