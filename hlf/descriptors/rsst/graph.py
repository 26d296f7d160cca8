"""The adjacency graphs of a batch's regions, and one round of merging them.

Each of ``B`` images owns ``S`` consecutive region ids. Where it has fewer regions, the last ids are
empty: they have no pixels and no edges.
"""

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up

NEVER = torch.iinfo(torch.int32).max  # above the bits of every cost
_OUTLIER = 8  # times an image's mean cost
_PRUNE_AFTER = 2.5  # the shrinkage after which spent edges are worth a host synchronisation


def ward_cost(a: Tensor, b: Tensor) -> Tensor:
    """The squared error that joining regions adds: ``n_a * n_b / (n_a + n_b) * |m_a - m_b| ** 2``.

    Each argument is ``(4, E)``: ``1 / n`` for the area ``n``, then the mean colour ``m``.
    """
    lightness, green_red, blue_yellow = (a[1:] - b[1:]).square_()
    return (lightness + green_red).add_(blue_yellow).div_(a[0] + b[0])


def positions(mask: Tensor) -> Tensor:
    """The flat indices at which ``mask`` is true."""
    if mask.is_cpu:  # a quarter of the time of nonzero, which branches on every element
        return mask.view(-1).cumsum(0, dtype=torch.int32).bincount()[:-1].cumsum(0)
    return mask.view(-1).nonzero()[:, 0]


def region_ids(images: int, size: int, device: torch.device) -> Tensor:
    return torch.arange(images * size, dtype=torch.int32, device=device).view(images, size)


def is_inlier(cost: Tensor, regions: Tensor | int, keep: int) -> Tensor:
    """Which of ``(B, S)`` links may close unranked, given integer costs and the count of regions.

    Outliers wait, which saves small, distinct spots. So do the first ``keep``, so that no image
    falls below that many regions.
    """
    inlier = cost <= (cost.sum(1, keepdim=True) * _OUTLIER // regions).to(cost.dtype)
    inlier[:, :keep] = False
    return inlier


def break_pairs(parent: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    """Make a root of the first of two regions that chose each other. Also say which did."""
    mutual = look_up(parent, parent) == ids
    return torch.where(mutual, parent.minimum(ids), parent), mutual


def number_trees(parent: Tensor, ids: Tensor, size: int | None = None) -> tuple[Tensor, int]:
    """Give each tree of a ``(B, S)`` forest a new id, in the order of the roots.

    Returns each region's new id and the new ``S``, which is counted unless ``size`` gives it.
    """
    number = (parent == ids).cumsum(1, dtype=torch.int32)
    depth = parent.shape[1] - (size or 1)  # at most
    size = size or int(number[:, -1].max())
    starts = torch.arange(-1, len(ids) * size - 1, size, dtype=ids.dtype, device=ids.device)
    number += starts[:, None]
    for jump in range(max(depth - 1, 0).bit_length()):  # pointer jumping
        parent, before = look_up(parent, parent), parent
        if jump > 1 and parent.is_cpu and torch.equal(parent, before):  # a GPU would have to wait
            break
    return look_up(number, parent), size


class RegionGraph:
    """Regions with their colours and neighbours. Each merge returns the old regions' new ids.

    Attributes:
        sums: ``(4, B, S)`` int64: the area, and the total of each colour channel.
        edges: ``(2, E)`` int64 ids of neighbours. Repeats and loops cost time but change nothing.
    """

    def __init__(self, sums: Tensor, edges: Tensor) -> None:
        self.sums, self.edges = sums, edges
        self._pruned_at = self.size

    @property
    def size(self) -> int:
        return self.sums.shape[2]

    def merge_most(self, keep: int) -> Tensor:
        """A Boruvka round: inliers join their cheapest neighbours, and ``keep`` or more remain."""
        ids, parent, cost = self._cheapest_links()
        linked = parent != ids
        cost = cost.where(linked, 0).long()
        closes = is_inlier(cost, linked.sum(1, keepdim=True).clamp_(min=1), keep)
        parent = break_pairs(parent, ids)[0].where(closes, ids)
        parent = parent.where(linked, ids[:, :1])  # empty ids vanish into the first region
        return self._contract(*number_trees(parent, ids))

    def merge_down_to(self, size: int) -> Tensor:
        """Close each image's cheapest links so that ``size`` ids remain: half or more of them."""
        ids, parent, cost = self._cheapest_links()
        linked, area = parent != ids, self.sums[0].float()
        # Large regions often share a tiny cheapest neighbour, and must not fuse through it. So a
        # link that is not returned ranks as if the neighbour had grown large already.
        size_ratio = area / look_up(area, parent)
        parent, mutual = break_pairs(parent, ids)
        cost = torch.where(mutual, cost, cost * (1 + size_ratio))
        parent = parent.where(linked, ids[:, :1])
        # Empty ids go first, into the image's first region. A root has no link to close.
        rank = cost.view(torch.int32).where(linked, -1).long().add_(parent == ids, alpha=NEVER)
        waiting = torch.add(ids, rank, alpha=2**31).topk(size, sorted=False).indices
        parent.scatter_(1, waiting, ids.gather(1, waiting))
        return self._contract(*number_trees(parent, ids, size))

    def _cheapest_links(self) -> tuple[Tensor, Tensor, Tensor]:
        """``(B, S)`` int32 ids, cheapest neighbours (itself, if none) and their Ward costs."""
        if self.size * _PRUNE_AFTER <= self._pruned_at:
            self._prune()
        first, second = self.edges
        values = self.sums.float().view(4, -1)
        values[1:].mul_(values[0].reciprocal_())  # 1 / area, then the mean colour
        cost = ward_cost(*(values.gather(1, end.expand(4, -1)) for end in (first, second)))
        bits = cost.view(torch.int32).add_(first == second, alpha=NEVER)  # a loop's cost is 0
        # Costs order as their bits do. Below them, the sum of the ends names the neighbour and
        # gives a tie to the lowest id, which rules out cycles of more than two.
        keys = (first + second).add_(bits, alpha=2**32)
        ids = region_ids(self.sums.shape[1], self.size, keys.device)
        best = ids.view(-1).long().mul_(2).add_(NEVER << 32)
        best.scatter_reduce_(0, first, keys, "amin").scatter_reduce_(0, second, keys, "amin")
        best = best.view_as(ids)
        return ids, best.int().sub_(ids), (best >> 32).int().view(torch.float32)

    def _contract(self, new_ids: Tensor, size: int) -> Tensor:
        new_ids = new_ids.long()
        sums = self.sums.new_zeros((4, len(new_ids), size))
        sums.view(4, -1).scatter_add_(1, new_ids.view(-1).expand(4, -1), self.sums.view(4, -1))
        self.sums, self.edges = sums, look_up(new_ids, self.edges)
        return new_ids

    def _prune(self) -> None:
        """Drop the loops, and most repeats: a hash table is cheaper than ``unique``."""
        first, second = self.edges.int()
        total = first + second
        slot = torch.minimum(first, second).long().mul_(8).add_((total + (total >> 3)) & 7)
        own = torch.arange(len(slot), dtype=torch.int32, device=slot.device)
        # Which edge gets a contested slot varies on a GPU, but each pair keeps one edge or more.
        holder = look_up(own.new_empty(8 * self.sums[0].numel()).scatter_(0, slot, own), slot)
        needed = ((holder == own) | (look_up(total, holder) != total)) & (first != second)
        self.edges = self.edges.gather(1, positions(needed).expand(2, -1))
        self._pruned_at = self.size
