"""Homogeneous Texture: Gabor energies of a 128x128 patch tiled from the region's largest square.

The definition samples the patch's 384x384 DFT on a polar grid. The patch is never built here:
tiling is folded into the transform's waves, so two products of the small square give the DFT. They
give one quadrant, as the four real products of sines and cosines, which make the angles on both
sides of 90 degrees.
"""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.frame.grey import grey_levels
from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import at_a_time, constant, product, product_dtype
from hlf.descriptors.mpeg7.regions import Regions

_SIDE, _PADDED, _ANGLES, _RADII = 128, 384, 180, 64
_FREQUENCIES = _PADDED // 2
_DEVIATION_RANGE = 1.309462, 109.476530
_SCALES = (1.5, 4.5, 10.5, 22.5, 46.5), (2, 4, 8, 16, 32)  # centres and widths
_SIZE_STEP = 8  # squares are padded to a multiple of this, and those of one size go together


@dataclass(frozen=True)
class _Bank:
    """The polar grid, ``S = 91 * 64`` samples from 0 to 90 degrees, and the filters on it.

    Attributes:
        corners: ``(4 * 2 * S,)``, the places of each sample's four neighbours in a spectrum of
            pairs, for the vertical cosine and sine.
        weights: ``(4, 1, 2 * S)``, their bilinear weights times ``r / 4``, for both of a pair.
        directions: ``(2, 6, 182)``, weights and squared weights of the angles and their mirrors.
        scales: ``(2, 5, 64)``, likewise for the radii.
    """

    corners: Tensor
    weights: Tensor
    directions: Tensor
    scales: Tensor


def homogeneous_texture(regions: Regions) -> Tensor:
    """``(R, 62)``: mean, deviation, 30 energies and 30 energy deviations, from 0 to 255."""
    corner, side = inscribed_squares(regions)
    grey = grey_levels(regions.rgb.transpose(0, 1))
    return tiled_texture(grey, corner, side) * (side > 1)[:, None]


def inscribed_squares(regions: Regions) -> tuple[Tensor, Tensor]:
    """The largest square of odd side in each region, and of equal ones the first in row order.

    Returns its top left pixel, as a place in the flattened batch, and its side.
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


def tiled_texture(grey: Tensor, corner: Tensor, side: Tensor) -> Tensor:
    """``(N, 62)`` for squares of ``(B, H, W)`` ``grey``, given by flat place and side."""
    side = side.clamp(max=_SIDE)
    sizes, order = (side + -side % _SIZE_STEP).sort(stable=True)
    sizes, counts = sizes.cpu().unique_consecutive(return_counts=True)
    parts = [
        _moments(grey, corner[alike], side[alike], size)
        for size, alike in zip(sizes.tolist(), order.split(counts.tolist()), strict=True)
    ]
    grey_moments, filter_moments = torch.cat(parts)[order.argsort()].split([2, 60], 1)

    mean, deviation = _mean_and_deviation(grey_moments)
    energy, spread = _mean_and_deviation(filter_moments)
    energies = [
        _quantise(
            values.log1p(),
            constant(f"ht.{name}_min", grey.device).flatten(),
            constant(f"ht.{name}_max", grey.device).flatten(),
        )
        for name, values in (("energy", energy), ("deviation", spread))
    ]
    return torch.cat([mean.long(), _quantise(deviation, *_DEVIATION_RANGE), *energies], 1)


def _mean_and_deviation(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, mean_square = moments.chunk(2, 1)
    return mean, (mean_square - mean.square()).clamp(min=0).sqrt()


def _quantise(values: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return (255 * (values - low) / (high - low)).clamp(0, 255).long()


def _moments(grey: Tensor, corner: Tensor, side: Tensor, size: int) -> Tensor:
    """``(N, 62)``: the patch's mean and mean square, then the 30 responses' means and squares."""
    device, bank = grey.device, _bank(grey.device)
    lines = torch.arange(size, device=device).minimum(side[:, None] - 1)
    squares = look_up(grey, (corner[:, None] + lines * grey.shape[2])[..., None] + lines[:, None])
    repeats, waves = _tilings(size, device)
    tiling = size - side

    repeats, exact = repeats[tiling, None], squares.double()
    plain = repeats @ torch.stack([exact, exact.square()]) @ repeats.mT / _SIDE**2

    group = at_a_time(device, cpu=4, gpu=512)
    by_direction = [
        _sum_by_direction(some, waves.index_select(0, their_tiling), bank)
        for some, their_tiling in zip(
            squares.to(waves.dtype).split(group), tiling.split(group), strict=True
        )
    ]
    filtered = bank.scales @ torch.cat(by_direction).double().mT / (_ANGLES * _RADII)
    return torch.cat([plain.view(2, -1).T, filtered.flatten(1)], 1)


def _sum_by_direction(squares: Tensor, waves: Tensor, bank: _Bank) -> Tensor:
    """``(N, 2, 6, 64)``: power and squared power, weighted and summed over each radius's angles."""
    count = len(squares)
    spectra = product(waves.mT, product(squares, waves))
    pairs = torch.view_as_complex(spectra.view(count, -1, 2))  # moves two numbers for each index
    corners = torch.view_as_real(pairs.gather(1, bank.corners.expand(count, -1)))
    a, b, c, d = corners.view(count, 4, 2, -1).mul_(bank.weights).unbind(1)
    samples = a.add_(c) + b.add_(d)
    cosine, sine = torch.view_as_complex(samples.view(count, 2, -1, 2)).unbind(1)
    sides = torch.stack([cosine + 1j * sine, cosine - 1j * sine], 1)
    power = (sides.real.square() + sides.imag.square()).view(count, -1, _RADII)
    plain, squared = bank.directions[:, None].expand(-1, count, -1, -1)
    return torch.stack([product(plain, power), product(squared, power.square_())], 1)


@functools.cache
def _tilings(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """What each line of a square with side ``size - i`` stands for in the patch.

    Returns how often it is repeated, ``(i, line)``, and the summed cosine and sine of each
    frequency over those repeats, ``(i, line, 384)``. Both are 0 for the lines of padding.
    """
    places, sides = torch.arange(_SIDE), size - torch.arange(_SIZE_STEP)
    copies = (places % sides[:, None, None] == torch.arange(size)[:, None]).double()
    phases = torch.outer(places - _SIDE // 2, torch.arange(_FREQUENCIES)).double()
    phases *= 2 * math.pi / _PADDED
    waves = copies @ torch.stack([phases.cos(), phases.sin()], 2).flatten(1)
    # Waves that cancel leave only rounding noise, whose powers would be subnormal, and so slow.
    waves = torch.nn.functional.hardshrink(waves, 1e-9)
    return copies.sum(2).to(device), waves.to(device, product_dtype(device))


@functools.cache
def _bank(device: torch.device) -> _Bank:
    dtype = product_dtype(device)
    radii, degrees = torch.arange(_RADII).double(), torch.arange(91).double()
    u, v = (3 * radii * wave(degrees.deg2rad())[:, None] for wave in (torch.sin, torch.cos))
    corners, weights = [], []
    for row, row_weight in ((v.long(), 1 - v.frac()), (v.long() + 1, v.frac())):
        for column, column_weight in ((u.long(), 1 - u.frac()), (u.long() + 1, u.frac())):
            corners += [(2 * row + sine) * _FREQUENCIES + column for sine in (0, 1)]
            weights.append((row_weight * column_weight * radii / 4).repeat_interleave(2))

    turn = torch.cat([degrees, 180 - degrees]) + 0.5 - 30 * torch.arange(6)[:, None]
    directions = _gaussians(((turn + 90) % 180 - 90) / 30)
    directions[..., [91, 181]] = 0  # 0 and 90 degrees are their own mirror images
    centres, widths = torch.tensor(_SCALES, dtype=torch.float64)[..., None]
    return _Bank(
        corners=torch.stack(corners).flatten().to(device),
        weights=torch.stack(weights)[:, None].to(device, dtype),
        directions=directions.to(device, dtype),
        scales=_gaussians((radii - centres) / widths).to(device),
    )


def _gaussians(offsets: Tensor) -> Tensor:
    """Weights and their squares, with 0 for those too small to count."""
    weights = torch.exp2(-8 * offsets.square())
    return torch.threshold(torch.stack([weights, weights.square()]), 1e-30, 0)
