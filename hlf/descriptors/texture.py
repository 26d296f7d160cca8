"""Colour and texture on a dense grid, pooled over the frame and over its regions.

The frame is pooled to second order, by the known method of log-covariance descriptors.
The gains that balance colour, edges, spots and place were chosen on validation data.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.pooling import pool_regions
from hlf.descriptors.rsst.segmentation import Rsst

PARTS = {"colour": 3, "fine": 14, "medium": 14, "coarse": 14, "place": 3}
_CELL = 4  # pixels, which is one pixel of the coarsest scale
_FEWEST_CELLS, _MOST_CELLS = 32, 96  # along the frame's shorter and longer sides
_ROWS_APART = 2  # between a cell and the one above it with which it is paired
_CONSTANT = 0.3  # its products with the other values are their means
_FLOOR = 1e-3  # added to eigenvalues, so that the logarithm does not magnify noise


def texture_cells(images: Tensor) -> Tensor:
    """Describe each cell of frames that are resized to a shorter side of 32 cells.

    Args:
        images: ``(B, 3, H, W)`` uint8 sRGB.

    Returns:
        ``(B, rows, columns, 48)`` float32, in the order of ``PARTS``: the mean opponent colour, the
        roots of the mean :func:`responses` at three scales, and y, y squared and x squared.
    """
    shorter = min(images.shape[2:])
    rows, columns = (min(round(_FEWEST_CELLS * n / shorter), _MOST_CELLS) for n in images.shape[2:])
    size = rows * _CELL, columns * _CELL
    red, green, blue = interpolate(images / 255, size, mode="bilinear", antialias=True).unbind(1)
    light = 0.6 * red + 1.2 * green + 0.2 * blue
    colour = torch.stack([light, 1.5 * (red - green), 0.6 * (red + green - 2 * blue)], dim=1)
    texture = []
    for cell in (_CELL, _CELL // 2):
        texture.append(avg_pool2d(responses(colour), cell))
        colour = avg_pool2d(colour, 2)
    texture.append(responses(colour))
    place = _places(rows, columns, images.device).expand(len(images), -1, -1, -1)
    return torch.cat([colour, torch.cat(texture, dim=1).sqrt_(), place], dim=1).permute(0, 2, 3, 1)


def responses(colour: Tensor) -> Tensor:
    """``(B, 3, H, W)`` opponent colours to ``(B, 14, H, W)`` strengths, none negative.

    Eight are edges in lightness, by direction. Six are spots: how far each channel lies above and
    below the mean of its 3x3 surroundings.
    """
    padded = pad(colour, (1, 1, 1, 1), mode="replicate")
    across = padded[:, 0, 1:-1, 2:] - padded[:, 0, 1:-1, :-2]
    down = padded[:, 0, 2:, 1:-1] - padded[:, 0, :-2, 1:-1]
    diagonals = (across + down) * math.sqrt(0.5), (across - down) * math.sqrt(0.5)
    slopes = torch.stack([across, down, *diagonals], dim=1)
    # A direction answers to gradients within about 45 degrees of it.
    threshold = 0.7 * (across * across + down * down).sqrt_()[:, None]
    edges = torch.cat([slopes, -slopes], dim=1).sub_(threshold).mul_(3)
    stripes = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    spots = 2 * (colour - (stripes[..., :-2] + stripes[..., 1:-1] + stripes[..., 2:]) / 9)
    return torch.cat([edges, spots, -spots], dim=1).relu_()


def log_moments(vectors: Tensor) -> Tensor:
    """The matrix logarithm of the mean outer product of ``(B, S, D)`` vectors.

    Returns:
        ``(B, D * (D + 1) / 2)`` float64: the upper triangle, scaled so that Euclidean distances
        equal those between the whole matrices.
    """
    vectors, width = vectors.double(), vectors.shape[2]
    values, axes = torch.linalg.eigh(vectors.mT @ vectors / vectors.shape[1])
    logarithm = axes * (values + _FLOOR).log()[:, None] @ axes.mT
    row, column = torch.triu_indices(width, width, device=vectors.device)
    upper = logarithm[:, row, column]
    return upper.where(row == column, upper * math.sqrt(2))


def _places(rows: int, columns: int, device: torch.device) -> Tensor:
    """``(3, rows, columns)``. Left and right are not told apart, as concepts seldom have a side."""
    centres = ((2 * torch.arange(n, device=device) + 1) / n - 1 for n in (rows, columns))
    y, x = torch.meshgrid(*centres, indexing="ij")
    return torch.stack([y, y * y, x * x]) / 2


@dataclass(frozen=True)
class TextureMoments(Descriptor, name="texture_moments", version=1):
    """``(B, 2211)`` float16: which colours, textures and places go together in the frame.

    Each cell is joined with the colour and fine texture of a cell above it, and with a constant.
    """

    def __call__(self, frames: Frames) -> Tensor:
        cells = frames.through(texture_cells)
        above = cells[:, :-_ROWS_APART, :, : PARTS["colour"] + PARTS["fine"]]
        pairs = torch.cat([cells[:, _ROWS_APART:], above], dim=3).flatten(1, 2)
        return log_moments(pad(pairs, (0, 1), value=_CONSTANT)).half()


@dataclass(frozen=True)
class RegionTexture(Descriptor, name="region_texture", version=1):
    """``(B, regions, 48)`` float16: the mean cell of each region."""

    parts: ClassVar[Mapping[str, int]] = PARTS

    segmentation: Rsst = field(default_factory=Rsst)

    def regions(self) -> Descriptor:
        return self.segmentation

    def __call__(self, frames: Frames) -> Tensor:
        labels = frames[self.segmentation]
        return pool_regions(frames.through(texture_cells), labels, self.segmentation.count).half()
