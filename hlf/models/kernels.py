"""What the kernel detectors share: distances, the support set, the grid search and scoring.

The kernel is ``exp(-gamma * distance)``, where the distance has a training mean of 1.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from numbers import Real
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hlf.data.collection import ABSENT, PRESENT, UNJUDGED
from hlf.errors import InputError
from hlf.evaluation.ranking import average_precision
from hlf.models.base import NEVER_HELD_OUT, Block, Detector, Task

LARGEST_SUPPORT = 32_768  # a kernel matrix then takes 4 GiB, and a solver holds about five
_NEGATIVES_KEPT_PER_POSITIVE = 3  # when the support is capped
_BAND = 20  # the ratio within which costs or penalties count as alike
_RANKED_AT_ONCE = 2**23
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
    def fit(cls, blocks: Sequence[Block]) -> Space:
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
        return cls(centre, torch.cat(scales), _l2_width(blocks))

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


def _l2_width(blocks: Sequence[Block]) -> int:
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


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep products in float32 even if the caller allows TF32, in which kernels are indefinite."""
    try:
        before = torch.get_float32_matmul_precision()
    except RuntimeError:  # torch refuses to answer once TF32 was allowed for one backend alone
        before = "high"
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


@dataclass(kw_only=True)
class KernelDetector(Detector, ABC):
    """Scores by a weighted sum of kernels. Each concept has its own gamma and regularisation.

    Attributes:
        gammas: The gammas to try, in units of 1 / mean training distance.
        max_support: The most rows that are fitted, for all concepts together.
    """

    gammas: tuple[float, ...] = (0.5, 1.0, 2.0)
    max_support: int = 8192

    def __post_init__(self) -> None:
        self.gammas = grid("gammas", self.gammas, 1e-3, 100)
        if type(self.max_support) is not int or not 2 <= self.max_support <= LARGEST_SUPPORT:
            raise InputError(
                f"The detector's max_support is {self.max_support!r}. "
                f"Give a whole number from 2 to {LARGEST_SUPPORT}."
            )

    @full_precision()
    def score(self, blocks: Sequence[Block]) -> Tensor:
        device = blocks[0].values.device
        state = {name: value.to(device) for name, value in self.state.items()}
        space = Space(state["centre"], state["scale"], _l2_width(blocks))
        expansion = _Expansion(state["weights"], state["bias"], state["gamma"].tolist())
        rows = torch.arange(len(blocks[0].values), device=device)
        scores = state["bias"].new_empty(len(rows), len(state["bias"]))
        for some, distances in space.chunks(blocks, rows, state["support"]):
            scores[some] = expansion(distances)
        return scores

    @abstractmethod
    def _solve(
        self, distances: Tensor, signs: Tensor, settings: Sequence[tuple[float, float]], task: Task
    ) -> tuple[Tensor, Tensor]:
        """Fit ``P`` problems in each of ``F`` folds, and give ``(F, P, S)`` weights and biases.

        Args:
            distances: ``(S, S)``.
            signs: ``(F, P, S)`` float, 1 for positives, -1 for negatives and 0 for rows left out.
            settings: Each problem's gamma and regularisation.
        """

    @full_precision()
    def _search(
        self,
        blocks: Sequence[Block],
        task: Task,
        strengths: Sequence[float],
        *,
        negatives_per_positive: float | None = None,
        caution: float = 0.0,
    ) -> tuple[Tensor, Tensor]:
        """Choose each concept's setting by held-out AP, and refit it on all rows into ``state``.

        Args:
            strengths: The values of the subclass's regularisation to try with each gamma.
            caution: See :func:`choose`.

        Returns:
            The ``(N, C)`` held-out scores at the chosen settings, and their ``(C,)`` strengths.
        """
        space = Space.fit(blocks)
        rows, signs = _training_signs(task, negatives_per_positive, self.max_support)
        points = space.points(blocks, rows)
        distances = space.among(points)

        settings = [(gamma, strength) for gamma in self.gammas for strength in strengths]
        problems = [setting for setting in settings for _ in task.concepts]
        fold_signs = signs[:-1].repeat(1, len(settings), 1)
        weights, biases = self._solve(distances, fold_signs, problems, task)
        scores = points.new_full((len(task.labels), len(problems)), torch.nan)
        outside = torch.ones_like(task.folds, dtype=torch.bool).index_fill_(0, rows, False)
        for fold in range(len(weights)):
            held, used = task.folds == fold, weights[fold].any(0)
            expansion = _Expansion(weights[fold][:, used], biases[fold], [g for g, _ in problems])
            scores[rows[held[rows]]] = expansion(distances[held[rows]][:, used])
            for some, far in space.chunks(blocks, (held & outside).nonzero()[:, 0], points[used]):
                scores[some] = expansion(far)

        scores = scores.unflatten(1, (len(self.gammas), len(strengths), -1))
        best = choose(scores, task, caution)
        chosen = [settings[index] for index in best.tolist()]
        (weight,), (bias,) = self._solve(distances, signs[-1:], chosen, task)
        gamma, strength = points.new_tensor(chosen, dtype=torch.float64).T
        used = weight.any(0)
        self.state = {
            "centre": space.centre,
            "scale": space.scale,
            "support": points[used],
            "weights": weight[:, used].contiguous(),
            "bias": bias,
            "gamma": gamma.clone(memory_format=torch.contiguous_format),
        }
        held_out = scores.flatten(1, 2).take_along_dim(best[None, None], dim=1)[:, 0]
        return held_out, strength.clone(memory_format=torch.contiguous_format)


def grid(name: str, values: Any, lowest: float, highest: float) -> tuple[float, ...]:
    """Check a setting that is one number or several, and give its distinct values in order."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(values) if several else [values]
    if not listed or not all(is_number(v) and lowest <= v <= highest for v in listed):
        raise InputError(
            f"The detector's {name} is {values!r}. "
            f"Give a number from {lowest:g} to {highest:g}, or a list of them such as [0.5,1,2]."
        )
    return tuple(sorted({float(value) for value in listed}))


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def rough(values: Sequence[float]) -> dict[float, float]:
    """Map an ascending grid's values to stand-ins near enough to share a factorisation."""
    bands = [list(b) for _, b in groupby(values, lambda v: int(math.log(v / values[0], _BAND)))]
    return {value: geometric_mean(band) for band in bands for value in band}


def choose(scores: Tensor, task: Task, caution: float) -> Tensor:
    """``(C,)`` flat index of the best setting, from ``(N, G, K, C)`` held-out scores.

    Each step from the grid's middle must gain ``caution / sqrt(positives)`` in AP, since the
    noise in AP shrinks at that rate. Ties, and concepts with no AP, go to the middle.
    """
    at_once = max(1, _RANKED_AT_ONCE // scores[..., 0].numel())
    parts = zip(scores.split(at_once, -1), task.labels.split(at_once, -1), strict=True)
    ap = torch.cat([average_precision(s, labels[:, None, None]) for s, labels in parts], dim=-1)
    down, across = ((torch.arange(n, device=ap.device) - (n - 1) / 2).abs() for n in ap.shape[:2])
    positives = (task.labels[task.folds != NEVER_HELD_OUT] == PRESENT).sum(0)
    toll = (down[:, None] + across)[..., None] * (caution / positives.clamp(min=1).sqrt() + 1e-9)
    return (ap.nan_to_num() - toll).flatten(0, 1).argmax(0)


def same_rows(masks: Tensor) -> list[list[int]]:
    """Group the indices of the equal ones among ``(P, S)`` masks."""
    groups: dict[bytes, list[int]] = {}
    for index, bits in enumerate(np.packbits(masks.cpu().numpy(), axis=1)):
        groups.setdefault(bits.tobytes(), []).append(index)
    return list(groups.values())


def submatrices(matrix: Tensor, rows: Tensor) -> Tensor:
    """``(B, n, n)`` parts of a square matrix, from ``(B, n)`` indices."""
    if matrix.is_cuda:
        return matrix[rows[:, :, None], rows[:, None]]
    parts = matrix.new_empty(*rows.shape, rows.shape[1])
    for part, index in zip(parts, rows, strict=True):  # in strips that stay in the cache
        for strip, some in zip(part.split(64), index.split(64), strict=True):
            torch.gather(matrix.index_select(0, some), 1, index.expand_as(strip), out=strip)
    return parts


def capped_rows(task: Task, limit: int) -> Tensor:
    """At most ``limit`` judged rows, in order.

    The concepts take turns to add a positive and a few negatives, so rare ones keep all their
    positives. They draw from one shuffle, which lets them share the negatives.
    """
    order = torch.randperm(len(task.labels), generator=task.generator("support"))
    order = order.to(task.labels.device)
    turn = torch.full(order.shape, torch.inf, device=order.device)
    for labels in task.labels[order].T:
        for state, pace in (PRESENT, 1), (ABSENT, _NEGATIVES_KEPT_PER_POSITIVE):
            member = labels == state
            turn = turn.minimum(((member.cumsum(0) - 1) / pace).where(member, torch.inf))
    first = turn.argsort(stable=True)[:limit]
    return order[first[turn[first].isfinite()]].sort().values


def _training_signs(
    task: Task, negatives_per_positive: float | None, limit: int
) -> tuple[Tensor, Tensor]:
    """The ``(S,)`` rows to fit, and ``(F + 1, C, S)`` signs: for each fold, then for the refit."""

    def fitted(part: Task) -> Tensor:
        folds = (*range(task.fold_count), None)
        return torch.stack([part.fitted_rows(negatives_per_positive, fold) for fold in folds])

    masks = fitted(task)
    rows = masks.any(0).any(1).nonzero()[:, 0]
    if len(rows) <= limit:
        masks = masks[:, rows]
    else:
        rows = capped_rows(task, limit)
        masks = fitted(replace(task, labels=task.labels[rows], folds=task.folds[rows]))
        judged = int((task.labels != UNJUDGED).any(1).sum())
        task.observer.note(
            f"The kernel detector's support is capped at {limit:,} of the {judged:,} labelled "
            "keyframes, with the positives of rare concepts first; validation still uses all. "
            "Raise detector.max_support to fit more, at a cost in time and memory."
        )
    signs = torch.where(task.labels[rows] == PRESENT, 1.0, -1.0) * masks
    return rows, signs.mT.contiguous()


class _Expansion:
    """``P`` weighted sums of kernels on the same ``S`` points. Each gamma's is computed once."""

    def __init__(self, weights: Tensor, biases: Tensor, gammas: Sequence[float]) -> None:
        self.biases = biases
        self.parts = []
        for gamma in set(gammas):
            columns = [index for index, other in enumerate(gammas) if other == gamma]
            index = torch.tensor(columns, device=weights.device)
            self.parts.append((gamma, index, weights[index].T))

    def __call__(self, distances: Tensor) -> Tensor:
        """``(N, S)`` distances to ``(N, P)`` scores."""
        scores = distances.new_empty(len(distances), len(self.biases))
        kernel = torch.empty_like(distances)
        for gamma, columns, weights in self.parts:
            scores[:, columns] = to_kernel(distances, gamma, out=kernel) @ weights
        return scores.add_(self.biases)


def to_kernel(distances: Tensor, gamma: float | Tensor, *, out: Tensor) -> Tensor:
    """``exp(-gamma * distances)``, kept above the tiny values on which a CPU is slow."""
    return torch.mul(distances, -gamma, out=out).clamp_(min=-20).exp_()
