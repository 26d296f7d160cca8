"""Geometric blur (Berg and Malik, 2001): edges around a point, blurred more with distance."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, normalize

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.grey import grey_levels, sobel
from hlf.descriptors.pooling import equal_cells

GRID = 6
RINGS = ((0.0, 1), (5.6, 8), (11.2, 8), (22.4, 10), (44.8, 12), (70.0, 12))  # radius, samples
NOMINAL_SIDE = 256  # lengths are in pixels of a frame with this shorter side
# Shrinking step by step with a triangle filter and then interpolating is close to a Gaussian
# blur whose deviation is this share of the last step's pixel.
_BLUR_PER_PIXEL = 0.62


@dataclass(frozen=True)
class GeometricBlur(Descriptor, name="geometric_blur", version=1):
    """Rings of samples around the strongest edge point of each cell of a grid.

    A sample at radius ``r`` is the root of an edge channel blurred by ``r / 2 + 1``, and zero
    outside the frame. ``(B, 36, 204)`` float16, ordered ring, sample, channel. Rows have unit
    length, or are zero where there is no edge in reach.
    """

    def __call__(self, frames: Frames) -> Tensor:
        channels = edge_channels(frames.through(grey_levels, sobel))
        points = strongest_points(channels.sum(1, dtype=torch.int16))
        height, width = channels.shape[2:]
        unit = min(height, width) / NOMINAL_SIDE
        blurred, samples = channels.float(), []
        rings = _ring_offsets(height, width, points.device)
        for (radius, _), offsets in zip(RINGS, rings, strict=True):
            pixel = (radius / 2 + 1) * unit / _BLUR_PER_PIXEL
            if pixel > 1:
                size = round(height / pixel), round(width / pixel)
                blurred = interpolate(blurred, size, mode="bilinear", antialias=True)
            samples.append(grid_sample(blurred, points[:, :, None] + offsets, align_corners=False))
        rows = torch.cat(samples, dim=3).permute(0, 2, 3, 1).flatten(2)
        return normalize(rows.double(), p=1, dim=2).sqrt().half()


def edge_channels(gradient: Tensor) -> Tensor:
    """``(B, 4, H // 2, W // 2)`` int16: gradient strength at 0, 45, 90 and 135 degrees.

    Each gradient is split between the two nearest directions, and 2x2 blocks are summed.
    """
    height, width = gradient.shape[2] // 2 * 2, gradient.shape[3] // 2 * 2
    across, down = gradient[:, :, :height, :width].unbind(1)
    falling = torch.minimum(across, down).clamp_(min=0) - torch.maximum(across, down).clamp_(max=0)
    across, down = across.abs(), down.abs()
    diagonal = torch.minimum(across, down)
    # A step along a diagonal is about 3/2 as long as one along an axis.
    parts = (across - diagonal) * 2, falling * 3, (down - diagonal) * 2, (diagonal - falling) * 3
    rows = torch.stack([part[:, ::2] + part[:, 1::2] for part in parts], dim=1)
    return rows[..., ::2] + rows[..., 1::2]


def strongest_points(strength: Tensor) -> Tensor:
    """``(B, 36, 2)`` x and y in [-1, 1] of the first maximum in each cell of ``(B, H, W)``."""
    height, width = strength.shape[1:]
    cell_height, cell_width = height // GRID, width // GRID
    best = equal_cells(strength, GRID).argmax(2)
    cell = torch.arange(GRID * GRID, device=strength.device)
    x = cell % GRID * cell_width + best % cell_width
    y = cell // GRID * cell_height + best // cell_width
    return torch.stack([(2 * x + 1 - width) / width, (2 * y + 1 - height) / height], dim=2)


@functools.lru_cache(maxsize=32)
def _ring_offsets(height: int, width: int, device: torch.device) -> list[Tensor]:
    scale = 2 * min(height, width) / NOMINAL_SIDE / torch.tensor([width, height])
    angles = [torch.arange(count) * (math.tau / count) for _, count in RINGS]
    return [
        (torch.stack([angle.cos(), angle.sin()], dim=1) * radius * scale).to(device)
        for (radius, _), angle in zip(RINGS, angles, strict=True)
    ]
