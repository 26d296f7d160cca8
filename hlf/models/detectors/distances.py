"""Distances between keyframes over all of a channel's blocks, scaled to a training mean of 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from hlf.models.task import Block

_L1_SAMPLE = 1024  # rows from which the mean L1 distance is estimated
_L1_TILE = 384
_CPU_CHUNK, _GPU_CHUNK = 2**23, 2**26  # distances held at a time


@dataclass(frozen=True)
class Space:
    """Joins blocks into points of ``D`` values, whose distance is the blocks' weighted mean.

    Attributes:
        centre: ``(D,)``. Centring keeps squared distances accurate when a product computes them.
        scale: ``(D,)``, zero for a block that was constant.
        l2_width: The values before this one add squared differences, and the rest absolute ones.
    """

    centre: Tensor
    scale: Tensor
    l2_width: int

    @classmethod
    def fit(cls, blocks: Sequence[Block]) -> Self:
        blocks = _l2_first(blocks)
        means = torch.stack([_mean_distance(block) for block in blocks])
        varies = means > torch.finfo(means.dtype).tiny
        shares = means.new_tensor([block.weight for block in blocks]) * varies
        weights = (shares / (means * shares.sum())).where(varies, 0)
        scales = [
            (weight.sqrt() if block.distance == "l2" else weight).expand(block.values.shape[1])
            for block, weight in zip(blocks, weights, strict=True)
        ]
        centre = torch.cat([block.values.mean(0) for block in blocks])
        return cls(centre, torch.cat(scales), l2_width(blocks))

    def points(self, blocks: Sequence[Block], rows: Tensor) -> Tensor:
        """``(len(rows), D)``."""
        joined = torch.cat([block.values[rows] for block in _l2_first(blocks)], dim=1)
        return joined.sub_(self.centre).mul_(self.scale)

    def among(self, points: Tensor) -> Tensor:
        """``(S, S)`` distances, with a diagonal of exact zeros."""
        l2, l1 = self._split(points)
        distances = _squared(l2, l2, l2.square().sum(1))
        if l1.numel():
            above = torch.ones_like(distances, dtype=torch.bool).triu_(1)
            upper = torch.zeros_like(distances).masked_scatter_(above, torch.pdist(l1, p=1))
            distances.add_(upper).add_(upper.T)
        return distances.fill_diagonal_(0)

    def chunks(
        self, blocks: Sequence[Block], rows: Tensor, support: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield a few of the ``rows`` at a time, with their distances to the ``support`` points."""
        support_l2, support_l1 = self._split(support)
        norms = support_l2.square().sum(1)
        step = (_GPU_CHUNK if rows.is_cuda else _CPU_CHUNK) // max(support.shape)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            l2, l1 = self._split(self.points(blocks, some))
            distances = _squared(l2, support_l2, norms)
            if support_l1.numel():
                _add_l1(distances, l1, support_l1)
            yield some, distances

    def _split(self, points: Tensor) -> tuple[Tensor, Tensor]:
        return points[:, : self.l2_width], points[:, self.l2_width :].contiguous()


def l2_width(blocks: Sequence[Block]) -> int:
    return sum(block.values.shape[1] for block in blocks if block.distance == "l2")


def _l2_first(blocks: Sequence[Block]) -> list[Block]:
    return sorted(blocks, key=lambda block: block.distance != "l2")


def _mean_distance(block: Block) -> Tensor:
    values = block.values
    if len(values) < 2:
        return values.new_zeros(())
    if block.distance == "l2":
        return 2 * values.var(0).sum()
    stride = -(-len(values) // _L1_SAMPLE)
    return torch.pdist(values[::stride].contiguous(), p=1).mean()


def _squared(a: Tensor, b: Tensor, b_norms: Tensor) -> Tensor:
    return torch.addmm(b_norms, a, b.T, alpha=-2).add_(a.square().sum(1, True)).clamp_(min=0)


def _add_l1(distances: Tensor, a: Tensor, b: Tensor) -> None:
    if a.is_cuda or len(a) < _L1_TILE // 16:
        distances += torch.cdist(a, b, p=1)
        return
    # On a CPU pdist is vectorised and cdist is not, so it wins even with half its pairs unwanted.
    for top in range(0, len(a), _L1_TILE):
        upper = a[top : top + _L1_TILE]
        row, places = torch.arange(len(upper))[:, None], torch.empty(0, 0)
        for left in range(0, len(b), _L1_TILE):
            lower = b[left : left + _L1_TILE]
            if places.shape[1] != len(lower):
                size = len(upper) + len(lower)
                places = row * (2 * size - row - 3) // 2 + torch.arange(len(upper), size) - 1
            pairs = torch.pdist(torch.cat([upper, lower]), p=1)
            wanted = pairs.index_select(0, places.flatten()).view_as(places)
            distances[top : top + _L1_TILE, left : left + _L1_TILE] += wanted
