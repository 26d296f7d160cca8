"""The largest square with a centre pixel that fits in each region."""

import torch
from torch import Tensor

from hlf.descriptors.mpeg7.regions import Regions


def inscribed_squares(regions: Regions) -> tuple[Tensor, Tensor]:
    """Each square's top left pixel, as a place in the flattened batch, and its odd side.

    Of equal squares, the first in row order is taken.
    """
    _, rows, columns = regions.index.shape
    reach = _clear_cells(regions.index) >> 1
    # The larger square ranks higher, and then the earlier one.
    pixels = rows * columns
    ranks = reach.long().view(-1, pixels).mul_(pixels)
    ranks += torch.arange(pixels - 1, -1, -1, device=regions.device)
    best = regions.largest(ranks)
    return (regions.frame + 1) * pixels - 1 - best % pixels, best // pixels * 2 + 1


def _clear_cells(index: Tensor) -> Tensor:
    """``(B * H * W,)``: one less than the side of the largest square of one region at each corner.

    A cell of 2x2 pixels is clear if they share a region. With ``size`` doubling, three lengths are
    kept for each cell, all capped at ``size``: the side of the clear ``square`` that starts there,
    and how far a clear band of that thickness runs ``across`` and ``down``.
    """
    _, rows, columns = index.shape
    index = index.int()
    clear = torch.zeros_like(index, dtype=torch.bool)
    corner = index[:, :-1, :-1]
    differs = (corner ^ index[:, :-1, 1:]) | (corner ^ index[:, 1:, :-1])
    clear[:, :-1, :-1] = differs.bitwise_or_(corner ^ index[:, 1:, 1:]).bool().logical_not_()

    # The last row and column are never clear, so nothing runs on into the next row or frame.
    square = clear.flatten().view(torch.uint8)
    across, down = square.clone(), square.clone()
    for level in range(max(min(rows, columns) - 2, 0).bit_length()):
        if level in (7, 14):
            wider = torch.int16 if level == 7 else torch.int32
            square, across, down = square.to(wider), across.to(wider), down.to(wider)
        right, below = 1 << level, columns << level
        end = len(square) - right - below
        growth = across[right:-below].minimum(down[below:-right])
        torch.minimum(growth, square[-end:], out=growth)
        square[:end].addcmul_(square[:end] >> level, growth)
        across, down = _double(across, level, right, below), _double(down, level, below, right)
    return square


def _double(band: Tensor, level: int, along: int, beside: int) -> Tensor:
    """The lengths of bands twice as thick, with twice the cap."""
    band[:-along] += (band[:-along] >> level).mul_(band[along:])
    thick = torch.empty_like(band)
    torch.minimum(band[:-beside], band[beside:], out=thick[:-beside])
    thick[-beside:] = 0
    return thick
