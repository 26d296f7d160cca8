"""Homogeneous Texture: Gabor energies of a 128x128 patch tiled from the region's largest square.

The definition samples a 384x384 DFT bilinearly on a polar grid. Here only those samples are made.
The patch is split into its even and odd parts along each axis, whose transforms are real and give
the angles on both sides of 90 degrees. One product transforms the rows. A second transforms the
columns at just the wanted frequencies, with the interpolation's weights built in.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.mpeg7.ops import look_up, product_dtype
from hlf.descriptors.mpeg7.regions import Regions
from hlf.descriptors.mpeg7.squares import inscribed_squares
from hlf.descriptors.mpeg7.tables import constant

_SIDE, _PADDED, _ANGLES, _RADII = 128, 384, 180, 64
_FOLDED = _SIDE // 2 + 1
_DEVIATION_RANGE = 1.309462, 109.476530
_SCALES = (1.5, 4.5, 10.5, 22.5, 46.5), (2, 4, 8, 16, 32)  # centres and widths
# Runs of horizontal frequencies that have about as many samples each, and so share a product.
_BANDS = (0, 1, 4, 16, 40, 72, 112, 152, 176, 190)
_PATCHES = {"cpu": 32, "gpu": 1024}  # always this many at a time, so that rounding never varies


@dataclass(frozen=True)
class _Bank:
    """The fixed matrices. Pairs are for the even part (cosines) and the odd part (sines).

    Attributes:
        rows: ``(2, 191, 65)``, the transform along x.
        columns: For each band, ``(2, frequencies, samples, 130)``, which takes two neighbouring
            columns of that transform to the samples between them, times ``r / 4``.
        polar: ``(180 * 63,)``, where each angle and radius is among the samples of both sides.
        directions, scales: ``(6, 180)`` and ``(5, 63)``, the filters' weights, then their squares.
    """

    rows: Tensor
    columns: list[Tensor]
    polar: Tensor
    directions: Tensor
    scales: Tensor


def homogeneous_texture(regions: Regions) -> Tensor:
    """``(R, 62)``: mean, deviation, 30 energies and 30 energy deviations, from 0 to 255."""
    red, green, blue = regions.rgb32
    grey = (9798 * red).add_(green, alpha=19235).add_(blue, alpha=3735).add_(16384) >> 15
    corner, side = inscribed_squares(regions)
    return tiled_texture(grey, corner, side) * (side > 1)[:, None]


def tiled_texture(grey: Tensor, corner: Tensor, side: Tensor) -> Tensor:
    """``(N, 62)`` for squares of ``(B, H, W)`` int32 ``grey``, given by flat place and side."""
    device, count = grey.device, len(corner)
    group = _PATCHES["cpu" if device.type == "cpu" else "gpu"]
    filled = torch.arange(count + -count % group, device=device).clamp(max=count - 1)
    steps = torch.arange(_SIDE, device=device)[:, None] % side[filled]
    rows = corner[filled] + steps * grey.shape[2]

    sums = []
    for y, x in zip(rows.split(group, 1), steps.split(group, 1), strict=True):
        patches = look_up(grey, y[:, None] + x)
        energies = _energies(patches.to(product_dtype(device)))
        plain = patches.flatten(0, 1).sum(0, dtype=torch.int32)
        squared = patches.square_().flatten(0, 1).sum(0, dtype=torch.int32)
        sums.append(torch.cat([plain[None].double(), squared[None].double(), energies.double()]))
    grey_sums, filter_sums = torch.cat(sums, 1).T[:count].split([2, 60], 1)

    mean, deviation = _mean_and_deviation(grey_sums / _SIDE**2)
    energy, spread = _mean_and_deviation(filter_sums / (_ANGLES * _RADII))
    limits = {
        name: [constant(f"ht.{name}_{end}", device).flatten() for end in ("min", "max")]
        for name in ("energy", "deviation")
    }
    parts = [
        mean.long(),
        _quantise(deviation, *_DEVIATION_RANGE),
        _quantise(energy.log1p(), *limits["energy"]),
        _quantise(spread.log1p(), *limits["deviation"]),
    ]
    return torch.cat(parts, 1)


def _mean_and_deviation(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, mean_square = moments.chunk(2, 1)
    return mean, (mean_square - mean.square()).clamp(min=0).sqrt()


def _quantise(values: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return (255 * (values - low) / (high - low)).clamp(0, 255).long()


def _energies(patches: Tensor) -> Tensor:
    """``(60, G)``: each filter's summed response to ``(128, 128, G)`` patches, then its square's."""
    bank, group = _bank(patches.device), patches.shape[2]
    even_y, odd_y = _fold(patches.transpose(0, 1), 1)
    (cc, cs), (sc, ss) = (
        [_sample(part, bank, in_y, in_x) for in_x, part in enumerate(_fold(half, 0))]
        for in_y, half in enumerate((even_y, odd_y))
    )
    power = cc.new_empty(2, *cc.shape)
    for out, sign in zip(power, (1, -1), strict=True):
        imaginary = torch.add(cs, sc, alpha=sign)
        torch.sub(cc, ss, alpha=sign, out=out).square_().addcmul_(imaginary, imaginary)
    power = power.view(-1, group).index_select(0, bank.polar).view(_ANGLES, -1)
    by_direction = torch.stack([bank.directions[0] @ power, bank.directions[1] @ power.square_()])
    sums = bank.scales[:, None] @ by_direction.view(2, 6, -1, group).double()
    return sums.transpose(1, 2).reshape(60, group)


def _fold(values: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The even and odd parts about line 64, by distance from it: 128 lines become 65."""
    before = values.narrow(dim, 0, _FOLDED).flip(dim).contiguous()
    after = values.narrow(dim, _FOLDED, _FOLDED - 2)
    even, odd = before, before.neg()
    even.narrow(dim, 1, _FOLDED - 2).add_(after)
    odd.narrow(dim, 1, _FOLDED - 2).add_(after)
    return even, odd


def _sample(part: Tensor, bank: _Bank, in_y: int, in_x: int) -> Tensor:
    """``(samples, G)``: the interpolated transform of one ``(65 x, 65 y, G)`` part."""
    group = part.shape[2]
    spectra = bank.rows[in_x] @ part.flatten(1)
    pairs = spectra.as_strided((len(spectra) - 1, 2 * _FOLDED, group), (_FOLDED * group, group, 1))
    sizes = [band.shape[1] * band.shape[2] for band in bank.columns]
    samples = part.new_empty(sum(sizes), group)
    for band, out, first in zip(bank.columns, samples.split(sizes), _BANDS, strict=False):
        count = band.shape[1]
        torch.bmm(band[in_y], pairs[first : first + count], out=out.view(count, -1, group))
    return samples


@functools.cache
def _bank(device: torch.device) -> _Bank:
    dtype = product_dtype(device)
    radii = torch.arange(1, _RADII, dtype=torch.float64)  # radius 0 has no weight
    phases = torch.outer(torch.arange(_BANDS[-1] + 1), torch.arange(_FOLDED)).double()
    phases *= 2 * math.pi / _PADDED
    waves = torch.stack([phases.cos(), phases.sin()]).to(dtype)

    angles = torch.arange(91, dtype=torch.float64).deg2rad()[:, None]
    u, v = (3 * radii * angles.sin()).flatten(), (3 * radii * angles.cos()).flatten()
    vertical = waves[:, v.long()].lerp(waves[:, v.long() + 1], v.frac()[:, None].to(dtype))
    weights = torch.stack([1 - u.frac(), u.frac()], 1) * radii.repeat(91)[:, None] / 4
    taps = (vertical[:, :, None] * weights[..., None].to(dtype)).flatten(2)

    columns, place, used = [], torch.empty_like(u, dtype=torch.int64), 0
    for first, stop in itertools.pairwise(_BANDS):
        member = u.long() == torch.arange(first, stop)[:, None]
        frequency, sample = member.nonzero().T
        rank = member.cumsum(1)[frequency, sample] - 1
        band = taps.new_zeros(2, stop - first, int(rank.max()) + 1, 2 * _FOLDED)
        band[:, frequency, rank] = taps[:, sample]
        place[sample] = used + frequency * band.shape[2] + rank
        used += band.shape[1] * band.shape[2]
        columns.append(band.to(device))
    place = place.view(91, -1)
    polar = torch.cat([place, used + place[1:90].flip(0)]).flatten()

    turn = torch.arange(_ANGLES, dtype=torch.float64) + 0.5 - 30 * torch.arange(6)[:, None]
    centres, widths = torch.tensor(_SCALES, dtype=torch.float64)[..., None]
    directions = _gaussians(((turn + 90) % 180 - 90) / 30).to(device, dtype)
    scales = _gaussians((radii - centres) / widths).to(device)
    return _Bank(waves.to(device), columns, polar.to(device), directions, scales)


def _gaussians(offsets: Tensor) -> Tensor:
    """Weights and their squares. Those too small to count are 0, as subnormal numbers are slow."""
    weights = torch.exp2(-8 * offsets.square())
    return torch.threshold(torch.stack([weights, weights.square()]), 1e-30, 0)
