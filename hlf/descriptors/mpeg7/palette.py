"""Each region's distinct colours in LUV, laid out so that clustering them is batched products."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.mpeg7.ops import look_up, product_dtype, ragged_range, sort_by_frame, starts
from hlf.descriptors.mpeg7.regions import Regions
from hlf.descriptors.mpeg7.tables import constant

_WHITE_U, _WHITE_V = 3.928 / 19.531, 9 / 19.531
_CHUNK = 256  # colours, all of one region
_UNIT = 2.0**14  # moments are whole multiples of its inverse, so any order of summing is exact
_CHUNKS = {"cpu": 64, "gpu": 1 << 16}  # at a time


@dataclass(frozen=True)
class Palette:
    """The colours of ``R`` regions in ``C`` chunks, padded with colours of no weight.

    Attributes:
        owner: ``(C,)``, each chunk's region.
        points: ``(C, 4, 256)``: L, u and v, measured from a colour of the region, and 1.
        moments: ``(C, 7, 256)``: the colour's pixel count, times 1, L, u, v and their squares.
        pixels: ``(C,)``, each chunk's pixel count.
    """

    owner: Tensor
    points: Tensor
    moments: Tensor
    pixels: Tensor

    def keep(self, wanted: Tensor) -> Palette:
        """The palette of the regions that ``(R,)`` bool ``wanted`` marks, numbered afresh."""
        chunks = wanted[self.owner].nonzero()[:, 0]
        parts = (part.index_select(0, chunks) for part in (self.points, self.moments, self.pixels))
        return Palette((wanted.cumsum(0) - 1)[self.owner[chunks]], *parts)

    def assign(self, centres: Tensor, absent: Tensor) -> Tensor:
        """Give each colour to the nearest of ``(R, K, 3)`` centres, or the first of the nearest.

        Returns ``(R, K, 7)`` float64, each cluster's summed moments. ``absent`` is ``(R, K)``.
        """
        lengths = centres.square().sum(2, keepdim=True).masked_fill_(absent[..., None], 1e30)
        # A product with these gives the squared distances, less what all centres have in common.
        planes = torch.cat([-2 * centres, lengths], 2).to(self.points.dtype)
        planes = planes.index_select(0, self.owner)
        if planes.device.type == "cpu":
            sums = self._sum_by_minimum(planes)
        else:
            parts = (part.split(_CHUNKS["gpu"]) for part in (planes, self.points, self.moments))
            sums = torch.cat([_sum_by_index(*part) for part in zip(*parts, strict=True)])
        totals = centres.new_zeros(len(centres), sums[0].numel())
        slots = self.owner[:, None].expand(-1, totals.shape[1])
        return totals.scatter_add_(0, slots, sums.flatten(1).double()).view(len(centres), -1, 7)

    def _sum_by_minimum(self, planes: Tensor) -> Tensor:
        """As :func:`_sum_by_index`, avoiding ``argmin``, which a CPU does not vectorise."""
        sums = planes.new_empty(*planes.shape[:2], 7)
        parts = (
            part.split(_CHUNKS["cpu"]) for part in (planes, self.points, self.moments.mT, sums)
        )
        for some_planes, points, moments, out in zip(*parts, strict=True):
            distances = torch.bmm(some_planes, points)
            torch.bmm(distances.eq_(distances.amin(1, keepdim=True)), moments, out=out)
        tied = (sums[..., 0].sum(1) != self.pixels).nonzero()[:, 0]  # some colour counted twice
        if len(tied):
            sums[tied] = _sum_by_index(planes[tied], self.points[tied], self.moments[tied])
        return sums


def _sum_by_index(planes: Tensor, points: Tensor, moments: Tensor) -> Tensor:
    """``(C, K, 7)``, the moments of each chunk's colours summed by nearest centre."""
    distances = planes @ points
    clusters = torch.arange(planes.shape[1], device=planes.device)[:, None]
    return torch.eq(distances.argmin(1, keepdim=True), clusters, out=distances) @ moments.mT


def read_palette(regions: Regions) -> tuple[Palette, Tensor]:
    """The palette, and the ``(R, 3)`` LUV colours from which its points are measured.

    Measuring from nearby keeps the moments small, and so precise in float32.
    """
    device = regions.device
    red, green, blue = regions.rgb32
    keys = blue.add(green, alpha=1 << 8).add_(red, alpha=1 << 16).long()
    keys = sort_by_frame(keys.add_(regions.index, alpha=1 << 24))
    colours, pixels = keys.unique_consecutive(return_counts=True)

    ends = torch.searchsorted(colours, regions.numbers + 1 << 24)
    sizes = ends.diff(prepend=ends.new_zeros(1))
    first, chunks = starts(sizes), (sizes + _CHUNK - 1) // _CHUNK
    origins = _to_luv(colours[first + sizes // 2][:, None])[..., 0]
    owner, chunk = ragged_range(chunks, int(chunks.sum()))
    first, last = (first[owner] + _CHUNK * chunk)[:, None], ends[owner, None] - 1

    points = origins.new_ones(len(owner), 4, _CHUNK, dtype=product_dtype(device))
    moments = points.new_empty(len(owner), 7, _CHUNK)
    step = _CHUNKS["cpu" if device.type == "cpu" else "gpu"]
    for start in range(0, len(owner), step):
        some = slice(start, start + step)
        place = first[some] + torch.arange(_CHUNK, device=device)
        real = place <= last[some]
        place = place.minimum(last[some])
        luv = _to_luv(look_up(colours, place)).sub_(origins[owner[some], :, None])
        points[some, :3] = luv
        weights = moments[some, :1].copy_(look_up(pixels, place).mul_(real)[:, None])
        torch.mul(points[some, :3], weights, out=moments[some, 1:4])
        torch.mul(_on_grid(points[some, :3].square()), weights, out=moments[some, 4:])
    return Palette(owner, points, moments, moments[:, 0].sum(1)), origins


def _on_grid(values: Tensor) -> Tensor:
    return values.mul_(_UNIT).round_().mul_(1 / _UNIT)


def _to_luv(colours: Tensor) -> Tensor:
    """``(C, 3, N)`` float64 from ``(C, N)`` colours, whose last three bytes are R, G and B."""
    linear, mixing = _luv_tables(colours.device)
    channels = torch.stack([colours >> 16, colours >> 8, colours]).bitwise_and_(255)
    four_x, y, divisor = (mixing @ look_up(linear, channels).flatten(1)).view(channels.shape)
    luv = y.new_empty(len(colours), 3, colours.shape[1])
    curved = y.clamp(min=0.008856).log_().div_(3).exp_().mul_(116).sub_(16)
    lightness = torch.where(y > 0.008856, curved, 903.3 * y, out=luv[:, 0])
    scale = 13 * lightness
    divisor.clamp_(min=1e-9)  # black has no chromaticity, and needs none
    torch.mul(four_x.div_(divisor).sub_(_WHITE_U), scale, out=luv[:, 1])
    torch.mul(y.mul_(9).div_(divisor).sub_(_WHITE_V), scale, out=luv[:, 2])
    return _on_grid(luv)


@functools.cache
def _luv_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """Each level's linear light, and the matrix from that to 4X, Y and X + 15Y + 3Z."""
    levels = torch.arange(256, dtype=torch.float64, device=device)
    linear = torch.where(levels <= 20, 8.715e-4 * levels, ((levels + 25.245) / 280.245) ** 2.22)
    x, y, z = constant("dc.rgb_to_xyz", device)
    return linear, torch.stack([4 * x, y, x + 15 * y + 3 * z])


def to_rgb(luv: Tensor) -> Tensor:
    """``(R, 3)`` int64 from 0 to 255, from ``(R, 3)`` float64."""
    lightness, u, v = luv.T
    y = torch.where(lightness < 8, lightness / 903.3, ((lightness + 16) / 116) ** 3)
    u, v = u / (13 * lightness) + _WHITE_U, v / (13 * lightness) + _WHITE_V
    xyz = torch.stack([9 * u * y / (4 * v), y, (12 - 3 * u - 20 * v) * y / (4 * v)], 1)
    linear = xyz @ constant("dc.xyz_to_rgb", luv.device).T
    levels = 255 * torch.where(linear <= 0.018, 4.5 * linear, 1.099 * linear**0.45 - 0.099)
    return (levels.where(lightness[:, None] > 0, 0).clamp(0, 255) + 0.5).long()
