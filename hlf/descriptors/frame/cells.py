"""Exact statistics over a grid of cells. Integer sums are the same in any order, on any device."""

import functools

import torch
from torch import Tensor


def cell_histograms(codes: Tensor, bins: int, grid: tuple[int, int]) -> Tensor:
    """Count each code in each cell. Row ``y`` of ``H`` lies in cell row ``y * rows // H``.

    Args:
        codes: ``(B, H, W)`` integers below ``bins``.
        grid: Rows and columns of cells.

    Returns:
        ``(B, rows * columns, bins)`` int64.
    """
    batch, height, width = codes.shape
    size = grid[0] * grid[1] * bins
    slots = codes.to(torch.int32, copy=True)
    slots += _first_slots(height, width, bins, grid, codes.device)
    slots += torch.arange(0, batch * size, size, dtype=torch.int32, device=codes.device).view(
        -1, 1, 1
    )
    return slots.flatten().bincount(minlength=batch * size).view(batch, -1, bins)


def root_shares(counts: Tensor) -> Tensor:
    """``(B, cells, bins)`` counts to ``(B, cells * bins)`` float32 roots of each cell's shares.

    The root keeps one large, even area from deciding the distance between two frames.
    """
    return (counts / counts.sum(2, keepdim=True)).sqrt().flatten(1)


def equal_cells(planes: Tensor, grid: int) -> Tensor:
    """``(B, H, W)`` as ``(B, grid * grid, pixels)``, less the last rows and columns left over."""
    height, width = planes.shape[1] // grid, planes.shape[2] // grid
    return (
        planes.unfold(1, height, height)
        .unfold(2, width, width)[:, :grid, :grid]
        .reshape(len(planes), grid * grid, height * width)
    )


@functools.lru_cache(maxsize=32)
def _first_slots(
    height: int, width: int, bins: int, grid: tuple[int, int], device: torch.device
) -> Tensor:
    rows, columns = torch.arange(height) * grid[0] // height, torch.arange(width) * grid[1] // width
    return ((rows[:, None] * grid[1] + columns) * bins).to(device, torch.int32)
