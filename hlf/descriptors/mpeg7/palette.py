"""Each region's distinct colours in LUV, laid out so that clustering them is batched products."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import (
    at_a_time,
    constant,
    is_cpu,
    product,
    product_dtype,
    ragged_range,
    sort_by_frame,
    starts,
)
from hlf.descriptors.mpeg7.regions import Regions
from hlf.errors import first_line

_WHITE_U, _WHITE_V = 3.928 / 19.531, 9 / 19.531
_CHUNK = 256  # colours, all of one region
_UNIT = 2.0**14  # moments are whole multiples of its inverse, so any order of summing is exact
_WORTH_FUSING = 1 << 13  # chunks; a smaller batch is bound by launches, and needs no compiling

_Summing = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Palette:
    """The colours of ``R`` regions in ``C`` chunks, padded with colours of no weight.

    Attributes:
        owner: ``(C,)``, each chunk's region.
        moments: ``(C, 7, 256)``: a colour's pixel count times 1, L, u, v and their squares.
        pixels: ``(C,)``, each chunk's pixel count.
    """

    owner: Tensor
    moments: Tensor
    pixels: Tensor

    def keep(self, wanted: Tensor) -> "Palette":
        """The palette of the regions that ``(R,)`` bool ``wanted`` marks, numbered afresh."""
        chunks = wanted[self.owner].nonzero()[:, 0]
        owner = (wanted.cumsum(0) - 1)[self.owner[chunks]]
        return Palette(owner, self.moments.index_select(0, chunks), self.pixels[chunks])

    def whole(self, count: int) -> Tensor:
        """``(R, 7, 1)`` float64, each region's summed moments."""
        return self._by_region(self.moments.sum(2, keepdim=True), count)

    def assign(self, centres: Tensor, absent: Tensor) -> Tensor:
        """Give each colour to the nearest of ``(R, 3, K)`` centres, or the first of the nearest.

        Returns ``(R, 7, K)`` float64, each cluster's summed moments. ``absent`` is ``(R, 1, K)``.
        """
        lengths = centres.square().sum(1, keepdim=True).masked_fill_(absent, 1e20)
        # Times the first four moments, these give the squared distances, less what all centres
        # have in common, and scaled by the colour's count. Neither changes which is nearest.
        planes = torch.cat([lengths, -2 * centres], 1).to(self.moments.dtype)
        planes = planes.index_select(0, self.owner).mT
        quick = is_cpu(planes.device)
        summing: _Summing = _sum_by_minimum if quick else _sum_by_index
        if not quick and len(planes) >= _WORTH_FUSING:
            summing = fused_summing(planes.device)
        step = _chunks_at_a_time(planes.device)
        pieces = zip(planes.split(step), self.moments.split(step), strict=True)
        sums = torch.cat([summing(some, moments) for some, moments in pieces])
        if quick and not torch.equal(counted := sums[:, 0].sum(1), self.pixels):
            tied = (counted != self.pixels).nonzero()[:, 0]
            sums[tied] = _sum_by_index(planes[tied], self.moments[tied])
        return self._by_region(sums, len(centres))

    def _by_region(self, sums: Tensor, count: int) -> Tensor:
        values = sums.flatten(1).double()
        totals = values.new_zeros(count, values.shape[1])
        totals.scatter_add_(0, self.owner[:, None].expand_as(values), values)
        return totals.view(count, 7, -1)


def _chunks_at_a_time(device: torch.device) -> int:
    return at_a_time(device, cpu=128, gpu=1 << 15)


@functools.cache
def fused_summing(device: torch.device) -> _Summing:
    """The Triton kernel, if it builds here and agrees with the plain operations on a sample."""
    random = torch.Generator().manual_seed(0)
    planes, moments = (
        torch.randint(9, shape, generator=random).to(device, torch.float64)
        for shape in ((16, 8, 4), (16, 7, _CHUNK))
    )
    expected = _sum_by_index(planes, moments)
    try:
        from hlf.descriptors.mpeg7.fused import sum_by_nearest

        if torch.equal(sum_by_nearest(planes, moments), expected):
            return sum_by_nearest
        trouble = "it gave wrong sums."
    except Exception as error:  # Triton or its C compiler is missing, or the GPU is too old for it
        trouble = first_line(error)
    logging.getLogger(__name__).warning(
        "Dominant Colour runs without its Triton kernel, more slowly but with the same values: %s",
        trouble,
    )
    return _sum_by_index


def _sum_by_index(planes: Tensor, moments: Tensor) -> Tensor:
    """``(C, 7, K)``, the moments of each chunk's colours summed by nearest centre."""
    distances = product(planes, moments[:, :4])
    clusters = torch.arange(planes.shape[1], device=planes.device)[:, None]
    members = torch.eq(distances.argmin(1, keepdim=True), clusters, out=distances)
    return product(moments, members.mT)


def _sum_by_minimum(planes: Tensor, moments: Tensor) -> Tensor:
    """The same without ``argmin``, which a CPU does not vectorise, but a tie counts twice."""
    distances = product(planes, moments[:, :4])
    return product(moments, distances.eq_(distances.amin(1, keepdim=True)).mT)


def read_palette(regions: Regions) -> tuple[Palette, Tensor]:
    """The palette, and the ``(R, 3, 1)`` LUV colours from which each region's are measured.

    Measuring from nearby keeps the moments small, and so precise in float32.
    """
    device = regions.device
    red, green, blue = regions.rgb
    keys = blue.add(green, alpha=1 << 8).add_(red, alpha=1 << 16).long()
    keys = sort_by_frame(keys.add_(regions.index, alpha=1 << 24))
    colours, pixels = keys.unique_consecutive(return_counts=True)

    ends = torch.searchsorted(colours, regions.numbers + 1 << 24)
    sizes = ends.diff(prepend=ends.new_zeros(1))
    first, chunks = starts(sizes), (sizes + _CHUNK - 1) // _CHUNK
    origins = _to_luv(colours[first + sizes // 2][:, None])
    owner, chunk = ragged_range(chunks, int(chunks.sum()))

    moments = origins.new_empty(len(owner), 7, _CHUNK, dtype=product_dtype(device))
    steps = torch.arange(_CHUNK, device=device)
    by_chunk = moments, (first[owner] + _CHUNK * chunk)[:, None], ends[owner, None], origins[owner]
    pieces = (part.split(_chunks_at_a_time(device)) for part in by_chunk)
    for out, start, end, origin in zip(*pieces, strict=True):
        place = start + steps
        real = place < end
        place = place.minimum(end - 1)
        luv = _to_luv(look_up(colours, place)).sub_(origin).to(out.dtype)
        weights = out[:, :1].copy_(look_up(pixels, place).mul_(real)[:, None])
        torch.mul(luv, weights, out=out[:, 1:4])
        torch.mul(_on_grid(luv.square_()), weights, out=out[:, 4:])
    return Palette(owner, moments, moments[:, 0].sum(1)), origins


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
