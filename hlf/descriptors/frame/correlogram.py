"""The colour auto-correlogram (Huang et al., 1997)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.cells import cell_histograms
from hlf.descriptors.frame.palette import HSV_BINS, HsvBins

DISTANCES = (1, 3, 5, 7)
RARE_SHARE = 0.001  # of the frame


def correlogram(colors: Tensor) -> Tensor:
    """The root of the chance that a neighbour of a pixel of each colour has that colour too.

    Neighbours lie at each distance along the rows, columns and diagonals; those outside the frame
    differ. ``RARE_SHARE`` is added to every colour's area, so that a speck counts for little.

    Args:
        colors: ``(B, H, W)`` uint8 HSV bins.

    Returns:
        ``(B, 166)`` float32.
    """
    height, width = colors.shape[1:]
    reach = max(DISTANCES)
    padded = torch.nn.functional.pad(colors, (reach, reach, 0, reach), value=HSV_BINS)
    # A matching pair is the same from either end, so half of the directions find them all.
    offsets = [step for d in DISTANCES for step in ((0, d), (d, d), (d, 0), (d, -d))]
    matches, same = torch.zeros_like(colors), torch.empty_like(colors)
    for down, right in offsets:
        neighbours = padded[:, down : down + height, reach + right : reach + right + width]
        matches += torch.eq(colors, neighbours, out=same)
    outcomes = len(offsets) + 1
    codes = matches.short().add_(colors.short(), alpha=outcomes)
    counts = cell_histograms(codes, HSV_BINS * outcomes, (1, 1)).view(-1, HSV_BINS, outcomes)
    pairs = (counts * torch.arange(outcomes, device=colors.device)).sum(2)
    area = counts.sum(2) + RARE_SHARE * height * width
    return (pairs / (area * len(offsets))).sqrt()


@dataclass(frozen=True)
class Correlogram(Descriptor, name="correlogram", version=1):
    """``(B, 166)``: see :func:`correlogram`."""

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        return correlogram(frames[HsvBins()])
