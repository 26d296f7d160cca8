"""Colour moments on a grid (Stricker and Orengo, 1995)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.cells import equal_cells
from hlf.descriptors.frame.palette import LAB_STEPS, PaletteIndex, lab_table
from hlf.descriptors.look_up import look_up

GRID = 5


def colour_moments(index: Tensor) -> Tensor:
    """Each cell's mean, standard deviation and cube root of the third central moment, in CIELAB.

    Args:
        index: ``(B, H, W)`` palette indices.

    Returns:
        ``(B, 225)`` float32, ordered channel, row, column, moment.
    """
    cells, sums = equal_cells(index, GRID), []
    for table in lab_table(index.device):
        values = look_up(table, cells).double()  # whole numbers, so the sums are exact
        power = values * values
        sums += [values.sum(2), power.sum(2), power.mul_(values).sum(2)]
    total, squares, cubes = torch.stack(sums, dim=1).unflatten(1, (3, 3)).unbind(2)
    # Moments about the nearest whole mean are exact too, and zero for an even cell. Cancelling
    # raw moments would leave a rounding error for the cube root to magnify.
    pixels = cells.shape[2]
    origin = (total / pixels).round()
    first = (total - pixels * origin) / pixels
    second = (squares - origin * (2 * total - pixels * origin)) / pixels
    third = (cubes - origin * (3 * squares - origin * (3 * total - pixels * origin))) / pixels
    spread = (second - first * first).sqrt()
    skew = third - first * (3 * second - 2 * first * first)
    moments = torch.stack([origin + first, spread, skew.sign() * skew.abs().pow(1 / 3)], dim=3)
    return (moments / LAB_STEPS).flatten(1).float()


@dataclass(frozen=True)
class ColourMoments(Descriptor, name="colour_moments", version=1):
    """``(B, 225)``: see :func:`colour_moments`."""

    def __call__(self, frames: Frames) -> Tensor:
        return colour_moments(frames[PaletteIndex()])
