"""The three colour features."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.palette import HSV_BINS, LAB_STEPS, hsv_bins, lab_table, palette_index
from hlf.descriptors.look_up import look_up
from hlf.descriptors.pooling import cell_histograms, equal_cells, root_shares

BANDS = 3  # of the histogram
GRID = 5  # of the moments
DISTANCES = (1, 3, 5, 7)  # of the correlogram
RARE_SHARE = 0.001  # of the frame


@dataclass(frozen=True)
class ColourHistogram(Descriptor, name="colour_histogram", version=1):
    """The root of each HSV bin's share of the top, middle and bottom (Swain and Ballard, 1991).

    ``(B, 498)`` float32, ordered band, bin.
    """

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        bins = frames.through(palette_index, hsv_bins)
        return root_shares(cell_histograms(bins, HSV_BINS, (BANDS, 1)))


@dataclass(frozen=True)
class ColourMoments(Descriptor, name="colour_moments", version=1):
    """Each cell's mean, standard deviation and cube root of the third central moment, in CIELAB.

    After Stricker and Orengo (1995). ``(B, 225)`` float32, ordered channel, row, column, moment.
    """

    def __call__(self, frames: Frames) -> Tensor:
        cells = equal_cells(frames.through(palette_index), GRID)
        moments = [_moments(look_up(table, cells).double()) for table in lab_table(cells.device)]
        return (torch.stack(moments, dim=1) / LAB_STEPS).flatten(1).float()


def _moments(values: Tensor) -> Tensor:
    """``(B, cells, 3)`` from ``(B, cells, pixels)`` whole numbers."""
    # Sums about the nearest whole mean are exact, and zero for an even cell, so they leave no
    # rounding error for the cube root to magnify.
    origin = values.mean(2).round()
    centred = values - origin[..., None]
    squares = centred * centred
    first, second, third = (p.sum(2) / p.shape[2] for p in (centred, squares, squares * centred))
    variance = second - first * first
    skew = third - first * (3 * second - 2 * first * first)
    return torch.stack([origin + first, variance.sqrt(), skew.sign() * skew.abs().pow(1 / 3)], 2)


@dataclass(frozen=True)
class Correlogram(Descriptor, name="correlogram", version=1):
    """The root of the chance that a pixel's neighbour shares its HSV bin (Huang et al., 1997).

    Neighbours lie at each distance along the rows, columns and diagonals; those outside the frame
    differ. ``RARE_SHARE`` is added to every colour's area, so that a speck counts for little.
    ``(B, 166)`` float32.
    """

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        bins, reach = frames.through(palette_index, hsv_bins), max(DISTANCES)
        height, width = bins.shape[1:]
        padded = torch.nn.functional.pad(bins, (reach, reach, 0, reach), value=HSV_BINS)
        # A matching pair is the same from either end, so half of the directions find them all.
        offsets = [step for d in DISTANCES for step in ((0, d), (d, d), (d, 0), (d, -d))]
        matches, same = torch.zeros_like(bins), torch.empty_like(bins)
        for down, right in offsets:
            neighbours = padded[:, down : down + height, reach + right : reach + right + width]
            matches += torch.eq(bins, neighbours, out=same)
        outcomes = len(offsets) + 1
        codes = matches.short().add_(bins.short(), alpha=outcomes)
        counts = cell_histograms(codes, HSV_BINS * outcomes, (1, 1)).view(-1, HSV_BINS, outcomes)
        pairs = (counts * torch.arange(outcomes, device=bins.device)).sum(2)
        area = counts.sum(2) + RARE_SHARE * height * width
        return (pairs / (area * len(offsets))).sqrt()
