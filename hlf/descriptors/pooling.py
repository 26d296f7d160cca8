"""Pooling over a grid and over regions. Integer sums are the same in any order, on any device."""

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
    frame, y, x = (torch.arange(n, dtype=torch.int32, device=codes.device) for n in codes.shape)
    row = frame[:, None] * grid[0] + y * grid[0] // height
    slots = codes.to(torch.int32, copy=True).add_(row[..., None] * (grid[1] * bins))
    slots += x * grid[1] // width * bins
    counts = slots.flatten().bincount(minlength=batch * grid[0] * grid[1] * bins)
    return counts.view(batch, -1, bins)


def root_shares(counts: Tensor) -> Tensor:
    """``(B, cells, bins)`` counts to ``(B, cells * bins)`` float32 roots of each cell's shares.

    The root keeps one large, even area from deciding the distance between two frames.
    """
    return (counts / counts.sum(2, keepdim=True)).sqrt().flatten(1)


def equal_cells(planes: Tensor, grid: int) -> Tensor:
    """``(B, H, W)`` as ``(B, grid * grid, pixels)``, less the last rows and columns left over."""
    height, width = planes.shape[1] // grid, planes.shape[2] // grid
    cells = planes.unfold(1, height, height).unfold(2, width, width)[:, :grid, :grid]
    return cells.reshape(len(planes), grid * grid, height * width)


def pool_regions(cells: Tensor, labels: Tensor, count: int) -> Tensor:
    """Average, over each region's pixels, the cell in which the pixel lies.

    Args:
        cells: ``(B, rows, columns, D)``, a grid that covers the frame.
        labels: ``(B, H, W)`` integers below ``count``.

    Returns:
        ``(B, count, D)`` float64, NaN for a label with no pixels.
    """
    overlap = cell_histograms(labels, count, (cells.shape[1], cells.shape[2])).mT.double()
    return overlap @ cells.flatten(1, 2).double() / overlap.sum(2, keepdim=True)
