"""Colour Layout: the lowest DCT coefficients of an 8x8 grid of mean colours over the box."""

import functools
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import histogram, literal, scatter_sum
from hlf.descriptors.mpeg7.regions import Regions

_WHITE = 255_000
_ZIGZAG = (1, 8, 16, 9, 2)  # places in the 8x8 transform, after the mean
# Each piece of the means' quantisers is (where it starts, its first level, its step).
_LUMA_PIECES = ((0, 0, 4), (64, 16, 2), (96, 32, 1), (160, 96, 2), (192, 112, 4))
_CHROMA_PIECES = (
    *((0, 0, 64), (64, 0, 4), (96, 8, 2), (112, 16, 1)),
    *((144, 48, 2), (160, 56, 4), (192, 63, 64)),
)


def colour_layout(regions: Regions) -> Tensor:
    """``(R, 12)``: six Y, three Cb and three Cr coefficients."""
    cosines, mean_levels = _transform(regions.device), _mean_levels(regions.device)
    cells = _cell_colours(regions)
    means = (cells.sum(2).long() + 4) >> 6
    means = mean_levels.gather(1, means)

    waves = (cells @ cosines + 0.499999).floor()
    waves[0] = (waves[0] / 2).trunc()
    waves = waves.long().clamp(-256, 239)
    size = waves.abs()
    size = size.minimum(32 + (size >> 1)).minimum(64 + (size >> 2))
    levels = torch.cat([means[..., None], (132 + waves.sign() * size) >> 3], 2)
    return torch.cat([levels[0], levels[1, :, :3], levels[2, :, :3]], 1)


def _cell_colours(regions: Regions) -> Tensor:
    """``(3, R, 64)`` float64: each cell's mean Y, Cb and Cr, rounded down."""
    height, width = regions.height[:, None], regions.width[:, None]
    row = 8 * regions.box_y // height.clamp(min=8)
    column = 8 * regions.box_x // width.clamp(min=8)
    cell = regions.place(64 * regions.numbers[:, None] + 8 * row, column).flatten()
    size = 64 * regions.count
    sums = torch.stack(
        [*(scatter_sum(cell, part, size) for part in _ycbcr(regions)), histogram(cell, size)]
    )

    stretch = _stretches(regions.device)
    down, across = stretch[regions.height.clamp(max=8) - 1], stretch[regions.width.clamp(max=8) - 1]
    sums = (down @ sums.double().view(4, -1, 8, 8) @ across.mT).flatten(2)
    filled = sums[3] > 0
    means = (sums[:3] / sums[3].clamp(min=1)).floor()
    overall = (means.sum(2, keepdim=True) / filled.sum(1, keepdim=True)).floor()
    return torch.where(filled, means, overall)


def _ycbcr(regions: Regions) -> Iterator[Tensor]:
    """Y, Cb and Cr in turn, each ``(B * H * W,)`` int32."""
    red, green, blue = regions.rgb.flatten(1)
    y, cb, cr = _channel_tables(regions.device)
    luma = (299 * red).add_(green, alpha=587).add_(blue, alpha=114)
    yield look_up(y, luma).int()
    darkness = luma.neg_().add_(_WHITE)
    yield look_up(cb, darkness.add(blue, alpha=1000)).int()
    yield look_up(cr, darkness.add_(red, alpha=1000)).int()


@functools.cache
def _channel_tables(device: torch.device) -> tuple[Tensor, ...]:
    """Y for each luma in thousandths, and Cb and Cr for each difference from it, plus white."""
    y = (219 * torch.arange(_WHITE + 1, device=device) + 4_224_000) // 256_000
    differences = torch.arange(-_WHITE, _WHITE + 1, device=device)
    chroma = ((gain * differences + 32_896_000_000) // 256_000_000 for gain in (126_336, 159_712))
    return y.byte(), *(table.byte() for table in chroma)


@functools.cache
def _stretches(device: torch.device) -> Tensor:
    """``[side - 1, cell, line]``: how many of a line's eight repeats fall in the cell."""
    counts = torch.zeros(8, 8, 8, dtype=torch.float64)
    for side in range(1, 9):
        repeat = torch.arange(8 * side)
        counts[side - 1] = histogram(repeat // side * 8 + repeat // 8, 64).view(8, 8)
    return counts.to(device)


@functools.cache
def _transform(device: torch.device) -> Tensor:
    """``(64, 5)``, the orthonormal DCT-II's basis for the coefficients that are kept."""
    steps = torch.arange(8, dtype=torch.float64, device=device)
    basis = torch.cos(math.pi / 8 * steps[:, None] * (steps + 0.5)) / 2
    basis[0] = math.sqrt(1 / 8)
    return torch.kron(basis, basis)[literal(_ZIGZAG, device, torch.int64)].T


@functools.cache
def _mean_levels(device: torch.device) -> Tensor:
    """``(3, 256)``, the output for each mean of Y, Cb and Cr."""

    def levels(pieces: tuple[tuple[int, int, int], ...]) -> Tensor:
        table = torch.empty(256, dtype=torch.int64)
        for start, first, step in pieces:
            table[start:] = first + torch.arange(256 - start) // step
        return table

    chroma = levels(_CHROMA_PIECES)
    return torch.stack([levels(_LUMA_PIECES) // 2, chroma, chroma]).to(device)
