"""Colour segmentation by region merging (RSST), for a whole batch at once.

Sequential RSST joins the cheapest pair of adjacent regions again and again. Here, in each round,
every region finds its cheapest neighbour, and the cheapest of those links all close together.

Sums are integers, costs use only exactly rounded operations and ties go by position, so an image's
labels depend on neither its batch mates nor the order in which a GPU works.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from numbers import Integral

import torch
from torch import Tensor
from torch.nn.functional import pad

from hlf.descriptors.base import Descriptor, Frames
from hlf.errors import InputError

MAX_COUNT = 255
_CPU_CHUNK_PIXELS = 2**19
_GPU_CHUNK_PIXELS = 2**24

_LAB_STEPS = 32  # per CIELAB unit; four times a squared distance still fits in int32
_XYZ_OVER_WHITE = (  # of linear sRGB under D65; each row sums to 2**14
    (7110, 6164, 3110),
    (3484, 11717, 1183),
    (291, 1794, 14299),
)
_NEVER = torch.iinfo(torch.int32).max
_OUTLIER = 8  # times the mean cost of a link; dearer links stay open in the first two rounds
_COARSE = 64  # pixels per final region below which the first two rounds would be too rash
_SCHEDULE = ((2, 1.1), (8, 1.2), (40, 1.4), (1e99, 1.7))


@dataclass(frozen=True)
class Rsst(Descriptor):
    """``(B, H, W)`` labels of ``count`` connected regions of similar colour, largest first."""

    count: int = 19

    def __post_init__(self) -> None:
        if not _is_positive_integer(self.count) or self.count > MAX_COUNT:
            raise InputError(
                f"regions.count must be a whole number from 1 to {MAX_COUNT}; got {self.count!r}."
            )

    def __call__(self, frames: Frames) -> Tensor:
        return segment(frames.images, self.count)


def segment(images: Tensor, regions: int = 19) -> Tensor:
    """Split each image into 4-connected regions of similar CIELAB colour.

    Joining regions of areas ``n`` and mean colours ``m`` costs the squared error that it adds,
    ``n_a * n_b / (n_a + n_b) * |m_a - m_b| ** 2``.

    Args:
        images: ``(B, 3, H, W)`` uint8 sRGB, on any device.
        regions: Regions per image. An image with fewer pixels gets one per pixel.

    Returns:
        ``(B, H, W)`` int64 labels from 0, the largest region first.
    """
    _check(images, regions)
    count, _, height, width = images.shape
    labels = images.new_empty((count, height, width), dtype=torch.int64)
    pixels = _CPU_CHUNK_PIXELS if images.is_cpu else _GPU_CHUNK_PIXELS
    step = max(1, pixels // (height * width))
    for start in range(0, count, step):
        chunk = slice(start, start + step)
        labels[chunk] = _segment(images[chunk], min(int(regions), height * width))
    return labels


def _is_positive_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def _check(images: object, regions: object) -> None:
    if not isinstance(images, Tensor):
        raise InputError(
            f"images must be a (B, 3, H, W) uint8 tensor; got {type(images).__name__}."
        )
    if images.ndim != 4 or images.shape[1] != 3 or 0 in images.shape[2:]:
        raise InputError(
            f"images must have the shape (B, 3, H, W) and at least one pixel; got "
            f"{tuple(images.shape)}. For one (3, H, W) image, pass image[None]."
        )
    if images.dtype != torch.uint8:
        raise InputError(f"images must be uint8, from 0 to 255; got {images.dtype}.")
    if not _is_positive_integer(regions):
        raise InputError(f"regions must be a whole number, 1 or more; got {regions!r}.")


def _segment(images: Tensor, regions: int) -> Tensor:
    count, _, height, width = images.shape
    lab = _lab(images)
    rash = height * width >= _COARSE * regions
    ids = _ids(count, height * width, lab.device)
    parent = _link_pixels(lab, ids, regions) if rash else ids
    grid, size = _number_trees(parent, ids)
    grid = grid.view(count, height, width)
    graph = _Graph.of_pixels(lab, grid, size)
    steps = []
    if rash:
        steps.append(graph.merge_most(regions))
    for size in _sizes(graph.size, regions):
        steps.append(graph.merge_down_to(size))
    by_area = graph.sums[0].view(count, regions).argsort(dim=1, descending=True, stable=True)
    labels = by_area.argsort(dim=1)
    for step in [*reversed(steps), grid]:
        labels = _take(labels, step)
    return labels


def _sizes(start: int, regions: int) -> list[int]:
    sizes, size = [], regions
    while size < start:
        sizes.append(size)
        growth = next(growth for limit, growth in _SCHEDULE if size < limit * regions)
        size = max(size + 1, int(size * growth))
    return sizes[::-1]


@cache
def _lab_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    level = torch.arange(256, dtype=torch.float64) / 255
    linear = torch.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92)
    ratio = torch.arange(2**16, dtype=torch.float64) / 65535
    root = torch.where(ratio > (6 / 29) ** 3, ratio ** (1 / 3), ratio * 841 / 108 + 4 / 29)
    return (linear * 65535).round().int().to(device), (root * 65536).round().int().to(device)


def _lab(images: Tensor) -> Tensor:
    """``(3, B, H, W)`` int32 CIELAB in fixed point, with L raised by 16."""
    to_linear, to_root = _lab_tables(images.device)
    levels = images.transpose(0, 1).to(torch.int32, memory_format=torch.contiguous_format)
    red, green, blue = _take(to_linear, levels)
    x, y, z = (
        _take(to_root, (red * r).add_(green, alpha=g).add_(blue, alpha=b) >> 14)
        for r, g, b in _XYZ_OVER_WHITE
    )
    return torch.stack([y * 116, (x - y) * 500, (y - z) * 200]) >> 11


def _take(values: Tensor, index: Tensor) -> Tensor:
    return values.view(-1).index_select(0, index.reshape(-1)).view(index.shape)


def _ids(count: int, size: int, device: torch.device) -> Tensor:
    return torch.arange(count * size, dtype=torch.int32, device=device).view(count, size)


def _link_pixels(lab: Tensor, ids: Tensor, regions: int) -> Tensor:
    _, count, height, width = lab.shape
    column = torch.arange(width, dtype=torch.int32, device=lab.device) & 1
    row = torch.arange(height, dtype=torch.int32, device=lab.device)[:, None] & 1

    def cheaper_side(dim: int, kind: Tensor, padding: tuple[int, ...]) -> Tensor:
        first, second, third = lab.diff(dim=dim).square_()
        keys = pad(torch.add(kind, first.add_(second).add_(third), alpha=4), padding, value=_NEVER)
        length = lab.shape[dim]
        return torch.minimum(keys.narrow(dim, 0, length), keys.narrow(dim, 1, length))

    best = torch.minimum(
        cheaper_side(-1, 2 * column[:-1], (1, 1)), cheaper_side(-2, 2 * row[:-1] + 1, (0, 0, 1, 1))
    )
    across, down = 1 - 2 * column, (1 - 2 * row) * width
    offset = ((best & 1) * (down - across) + across) * (1 - (best & 2))
    cost = (best >> 2).view(count, -1)
    closes = cost <= (cost.sum(1, keepdim=True) * _OUTLIER // (height * width)).int()
    closes[:, :regions] = False
    return _root_pairs(ids + offset.view(count, -1) * closes, ids)


def _root_pairs(parent: Tensor, ids: Tensor) -> Tensor:
    return torch.where((_take(parent, parent) == ids) & (ids < parent), ids, parent)


def _number_trees(parent: Tensor, ids: Tensor, size: int | None = None) -> tuple[Tensor, int]:
    count, nodes = parent.shape
    number = (parent == ids).cumsum(1, dtype=torch.int32)
    if size is None:
        size = int(number[:, -1].max())
    number += torch.arange(-1, count * size - 1, size, device=ids.device, dtype=torch.int32)[
        :, None
    ]
    for _ in range((nodes - 1).bit_length()):
        parent, before = _take(parent, parent), parent
        if parent.is_cpu and torch.equal(parent, before):
            break
    return _take(number, parent), size


@dataclass
class _Graph:
    sums: Tensor
    ends: Tensor
    count: int
    size: int
    pruned_at: int

    @classmethod
    def of_pixels(cls, lab: Tensor, grid: Tensor, size: int) -> _Graph:
        count, _, width = grid.shape
        sums = lab.new_zeros((4, count * size), dtype=torch.int64)
        flat = grid.view(-1)
        for total, values in zip(sums, [torch.ones_like(flat), *lab], strict=True):
            total.index_add_(0, flat, values.view(-1).long())
        across = pad(grid[..., 1:] != grid[..., :-1], (0, 1)).view(-1).nonzero()[:, 0]
        down = pad(grid[:, 1:] != grid[:, :-1], (0, 0, 0, 1)).view(-1).nonzero()[:, 0]
        ends = _take(flat, torch.cat([across, down, across + 1, down + width])).view(2, -1)
        return cls(sums, ends, count, size, size)

    def cheapest(self) -> tuple[Tensor, Tensor, Tensor]:
        ids = _ids(self.count, self.size, self.sums.device)
        inverse = self.sums[0].float().reciprocal_()
        means = self.sums[1:].float() * inverse
        first, second = self.ends
        cost = sum(torch.sub(*_take(mean, self.ends)).square_() for mean in means)
        cost /= torch.add(*_take(inverse, self.ends))
        bits = cost.view(torch.int32).masked_fill_(first == second, _NEVER).long() << 32
        first, second = self.ends.long()
        best = ids.view(-1).long() | (_NEVER << 32)
        best.scatter_reduce_(0, first, bits | second, "amin")
        best.scatter_reduce_(0, second, bits | first, "amin")
        best = best.view_as(ids)
        return ids, best.int(), (best >> 32).int()

    def merge_most(self, regions: int) -> Tensor:
        ids, parent, bits = self.cheapest()
        linked = parent != ids
        cost = bits.masked_fill(~linked, 0).view(torch.float32).long()
        closes = cost * linked.sum(1, keepdim=True) <= cost.sum(1, keepdim=True) * _OUTLIER
        closes[:, :regions] = False
        parent = torch.where(closes, _root_pairs(parent, ids), ids)
        parent = torch.where(linked | (ids == ids[:, :1]), parent, ids[:, :1])
        return self.contract(*_number_trees(parent, ids))

    def merge_down_to(self, size: int) -> Tensor:
        ids, parent, bits = self.cheapest()
        empty = parent == ids
        area = self.sums[0].float().view_as(ids)
        wary = bits.view(torch.float32) * (area / _take(area, parent) + 1).square()
        bits = torch.where(_take(parent, parent) == ids, bits, wary.view(torch.int32))
        parent = torch.where(empty, ids[:, :1], _root_pairs(parent, ids))
        bits = bits.masked_fill_(empty, -1).masked_fill_(parent == ids, _NEVER)
        stay = ((bits.long() << 32) | ids).topk(size, sorted=False).indices
        parent.scatter_(1, stay, ids.gather(1, stay))
        return self.contract(*_number_trees(parent, ids, size))

    def contract(self, number: Tensor, size: int) -> Tensor:
        index = number.view(1, -1).long().expand(4, -1)
        self.sums = self.sums.new_zeros((4, self.count * size)).scatter_add_(1, index, self.sums)
        self.ends = _take(number, self.ends)
        self.size = size
        if size * 1.6 <= self.pruned_at:
            self.prune()
        return number

    def prune(self) -> None:
        first, second = self.ends
        low, high = torch.minimum(first, second).long(), torch.maximum(first, second).long()
        pairs = ((low << 32) | high)[low != high].unique()
        self.ends = torch.stack([pairs >> 32, pairs]).int()
        self.pruned_at = self.size
