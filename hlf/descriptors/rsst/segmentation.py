"""Colour segmentation by region merging (RSST), for a whole batch at once.

Sequential RSST joins the cheapest pair of adjacent regions again and again. Here, in each round,
every region finds its cheapest neighbour, and the cheapest of those links all close together.

Sums are integers, costs use only exactly rounded operations and ties go by position, so an image's
labels depend on neither its batch mates nor the order in which a GPU works.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
import torch
from annotated_types import Interval
from torch import Tensor

from hlf.component import Count, checked
from hlf.descriptors.base import Descriptor, Frames, check_images
from hlf.descriptors.look_up import look_up
from hlf.descriptors.rsst.graph import (
    NEVER,
    RegionGraph,
    break_pairs,
    is_inlier,
    number_trees,
    positions,
    region_ids,
)
from hlf.errors import InputError

MAX_COUNT = 255
MAX_PIXELS = 2**26
_CPU_CHUNK_PIXELS = 2**19
_GPU_CHUNK_PIXELS = 2**24

_XYZ_OVER_WHITE = (  # of linear sRGB under D65; each row sums to 2**14
    (7110, 6164, 3110),
    (3484, 11717, 1183),
    (291, 1794, 14299),
)
_BORUVKA_PIXELS = 64  # per final region, from which the first two rounds close links unranked
_SHRINKAGE = 1.5  # divides the surplus of regions each round; above 2, links could run short


@dataclass(frozen=True)
class Rsst(Descriptor, name="rsst", version=1):
    """``(B, H, W)`` labels of ``count`` connected regions of similar colour, largest first."""

    config_key = "regions"
    count: Annotated[int, Interval(ge=1, le=MAX_COUNT)] = 19

    def __call__(self, frames: Frames) -> Tensor:
        return segment(frames.images, self.count)


def segment(images: Tensor, regions: int = 19) -> Tensor:
    """Split each image into 4-connected regions of similar CIELAB colour.

    Joining regions of areas ``n`` and mean colours ``m`` has Ward's cost, the squared error that
    it adds: ``n_a * n_b / (n_a + n_b) * |m_a - m_b| ** 2``.

    Args:
        images: ``(B, 3, H, W)`` uint8 sRGB, on any device.
        regions: Regions per image. An image with fewer pixels gets one per pixel.

    Returns:
        ``(B, H, W)`` int64 labels from 0, the largest region first.
    """
    check_images(images)
    checked("regions", int(regions) if isinstance(regions, np.integer) else regions, Count)
    count, _, height, width = images.shape
    if not 0 < height * width <= MAX_PIXELS:
        raise InputError(
            f"Images of {width}x{height} cannot be segmented: they need at least one pixel and at "
            f"most {MAX_PIXELS:,}. Resize them first."
        )
    labels = images.new_empty((count, height, width), dtype=torch.int64)
    step = max(1, (_CPU_CHUNK_PIXELS if images.is_cpu else _GPU_CHUNK_PIXELS) // (height * width))
    for start in range(0, count, step):
        chunk = slice(start, start + step)
        labels[chunk] = _segment(images[chunk], min(int(regions), height * width))
    return labels


@torch.inference_mode()  # which shortens each of many small operations
def _segment(images: Tensor, regions: int) -> Tensor:
    count, _, height, width = images.shape
    lab, size = _lab(images), height * width
    ids = region_ids(count, size, images.device)
    if boruvka := size >= _BORUVKA_PIXELS * regions:
        ids, size = number_trees(_link_pixels(lab, ids, regions), ids)
    grid = ids.view(count, height, width)
    graph = RegionGraph(_sums(lab, grid, size), _edges(grid))
    merges = [grid, graph.merge_most(regions)] if boruvka else [grid]
    merges += [graph.merge_down_to(size) for size in _schedule(graph.size, regions)]
    labels = graph.sums[0].argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    for new_ids in reversed(merges):
        labels = look_up(labels, new_ids)
    return labels


def _schedule(start: int, regions: int) -> list[int]:
    """The regions left after each round.

    It is counted back from the end, so that the extra rounds which a batch mate needs come first,
    and drop only empty ids from the other images.
    """
    sizes, surplus = [], 0
    while regions + surplus < start:
        sizes.append(regions + surplus)
        surplus = int(surplus * _SHRINKAGE) + 1
    return sizes[::-1]


@cache
def _lab_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """In 16-bit fixed point: linear light by sRGB level, and CIELAB's cube root of it."""
    level = torch.arange(256, dtype=torch.float64, device="cpu") / 255
    linear = torch.where(level > 0.04045, ((level + 0.055) / 1.055) ** 2.4, level / 12.92)
    ratio = torch.arange(2**16, dtype=torch.float64, device="cpu") / 65535
    root = torch.where(ratio > (6 / 29) ** 3, ratio ** (1 / 3), ratio * 841 / 108 + 4 / 29)
    return (linear * 65535).round().int().to(device), (root * 65536).round().int().to(device)


def _lab(images: Tensor) -> Tensor:
    """``(3, B, H, W)`` int32 CIELAB in 32nds of a unit, with L raised by 16.

    Four times a squared distance fits in int32 at this scale. Kornia's floats would round otherwise
    on a GPU, and take four times as long.
    """
    to_linear, to_root = _lab_tables(images.device)
    levels = images.transpose(0, 1).to(torch.int32, memory_format=torch.contiguous_format)
    red, green, blue = look_up(to_linear, levels)
    x, y, z = (
        look_up(
            to_root, (red * r).add_(green, alpha=g).add_(blue, alpha=b).bitwise_right_shift_(14)
        )
        for r, g, b in _XYZ_OVER_WHITE
    )
    return torch.stack([116 * y, 500 * (x - y), 200 * (y - z)]).bitwise_right_shift_(11)


def _link_pixels(lab: Tensor, ids: Tensor, keep: int) -> Tensor:
    """The first round, on the grid itself: ``(B, H * W)`` ids of the pixels that the pixels join.

    Between pixels, Ward's cost is in proportion to the squared distance. Two bits below it break
    ties and give the direction: one tells vertical edges from horizontal ones, the other those that
    start at an odd position. A pixel has one edge of each kind.
    """
    count, height, width = lab.shape[1:]
    odd_x = torch.arange(width, dtype=torch.int32, device=lab.device) & 1
    odd_y = torch.arange(height, dtype=torch.int32, device=lab.device)[:, None] & 1
    best = torch.full_like(lab[0], NEVER)
    for dim, kind in ((-1, 2 * odd_x[:-1]), (-2, 2 * odd_y[:-1] + 1)):
        step = lab.diff(dim=dim)
        keys = kind.addcmul(step[0], step[0], value=4)
        keys.addcmul_(step[1], step[1], value=4).addcmul_(step[2], step[2], value=4)
        for side in (0, 1):
            best.narrow(dim, side, keys.shape[dim]).clamp_(max=keys)
    across, down = 1 - 2 * odd_x, (1 - 2 * odd_y) * width  # along an edge that starts even
    offset = (best & 1).mul_(down - across).add_(across).mul_(1 - (best & 2))
    closes = is_inlier((best >> 2).view(count, -1), height * width, keep)
    return break_pairs(ids + offset.view(count, -1) * closes, ids)[0]


def _sums(lab: Tensor, grid: Tensor, size: int) -> Tensor:
    """``(4, B, size)`` int64 area and colour totals of the regions on a ``(B, H, W)`` grid."""
    index = grid.view(-1).long()
    sums = index.new_zeros((4, len(grid), size))
    for total, values in zip(sums, [index.new_ones(1), *lab], strict=True):
        total.view(-1).scatter_add_(0, index, values.view(-1).long().expand_as(index))
    return sums


def _edges(grid: Tensor) -> Tensor:
    """``(2, E)`` int64 neighbours on a ``(B, H, W)`` grid of ids, with few repeats."""
    across, down = torch.zeros((2, *grid.shape), dtype=torch.bool, device=grid.device)
    across[..., :-1] = (grid[..., 1:] - grid[..., :-1]).bool()
    down[:, :-1] = (grid[:, 1:] - grid[:, :-1]).bool()
    # In each square of four pixels, drop a side that joins the same regions as an earlier side.
    top, left = across[:, :-1, :-1], down[:, :-1, :-1]
    right, bottom = down[:, :-1, 1:], across[:, 1:, :-1]
    falling = (grid[:, 1:, 1:] - grid[:, :-1, :-1]).bool()
    rising = (grid[:, 1:, :-1] - grid[:, :-1, 1:]).bool()
    new_right, new_bottom = (top | bottom) & falling, (left | right) & falling & rising
    left &= rising
    right &= new_right
    bottom &= new_bottom
    starts = positions(across), positions(down)
    pixels = torch.cat([*starts, starts[0] + 1, starts[1] + grid.shape[2]])
    return look_up(grid, pixels).view(2, -1).long()
