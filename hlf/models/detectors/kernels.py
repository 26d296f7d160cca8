"""What the kernel detectors share: the grid search, the refit and scoring.

The kernel is ``exp(-gamma * distance)``, where the distance has a training mean of 1.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import geometric_mean
from typing import Annotated, TypeAlias, TypeVar

import numpy as np
import torch
from annotated_types import Interval, MinLen
from pydantic import AfterValidator
from torch import Tensor

from hlf.collection import ABSENT, PRESENT, UNJUDGED
from hlf.evaluation.ranking import average_precision
from hlf.models.detectors.distances import Space, l2_width
from hlf.models.task import NEVER_HELD_OUT, Block, Detector, Task

LARGEST_SUPPORT = 32_768  # a kernel matrix then takes 4 GiB, and a solver holds about five
_BAND = 20  # the ratio within which costs or penalties count as alike
_RANKED_AT_ONCE = 2**23
_NEGATIVES_KEPT_PER_POSITIVE = 3  # when the support is capped

T = TypeVar("T")
Grid: TypeAlias = Annotated[tuple[T, ...], MinLen(1), AfterValidator(lambda v: (*sorted({*v}),))]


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


@dataclass(kw_only=True, eq=False)
class KernelDetector(Detector):
    """Scores by a weighted sum of kernels. Each concept has its own gamma and regularisation.

    Attributes:
        gammas: The gammas to try, in units of 1 / mean training distance.
        max_support: The most rows that are fitted, for all concepts together.
    """

    gammas: Grid[Annotated[float, Interval(ge=1e-3, le=100)]] = (0.5, 1.0, 2.0)
    max_support: Annotated[int, Interval(ge=2, le=LARGEST_SUPPORT)] = 8192

    @full_precision()
    def forward(self, blocks: Sequence[Block]) -> Tensor:
        state, values = self.state, blocks[0].values
        space = Space(state["centre"], state["scale"], l2_width(blocks))
        gammas, rows = state["gamma"].tolist(), torch.arange(len(values), device=values.device)
        scores = state["bias"].new_empty(len(rows), len(state["bias"]))
        for some, distances in space.chunks(blocks, rows, state["support"]):
            scores[some] = _kernel_sums(distances, state["weights"], state["bias"], gammas)
        return scores

    @abstractmethod
    def _solve(
        self, distances: Tensor, signs: Tensor, settings: Sequence[tuple[float, ...]], task: Task
    ) -> tuple[Tensor, Tensor]:
        """Fit ``P`` problems in each of ``F`` folds, and give ``(F, P, S)`` weights and biases.

        Args:
            distances: ``(S, S)``.
            signs: ``(F, P, S)`` float, 1 for positives, -1 for negatives and 0 for rows left out.
            settings: Each problem's gamma, regularisation, and the :func:`_rough` value of that.
        """

    @full_precision()
    def _search(
        self,
        blocks: Sequence[Block],
        task: Task,
        name: str,
        strengths: Sequence[float],
        negatives_per_positive: float | None = None,
        margin: float = 0.0,
    ) -> Tensor:
        """Choose each concept's setting by held-out AP, refit it, and give its held-out scores.

        Each gamma is tried with each of the ``strengths`` of regularisation, and ``state[name]``
        gets the ``(C,)`` chosen ones. For ``margin``, see :func:`choose`.
        """
        space = Space.fit(blocks)
        rows, signs = _training_signs(task, negatives_per_positive, self.max_support)
        points = space.points(blocks, rows)
        distances = space.among(points)

        settings = [(gamma, *strength) for gamma in self.gammas for strength in _rough(strengths)]
        problems = [setting for setting in settings for _ in task.concepts]
        fold_signs = signs[:-1].repeat(1, len(settings), 1)
        weights, biases = self._solve(distances, fold_signs, problems, task)
        scores = points.new_full((len(task.labels), len(problems)), torch.nan)
        outside = torch.ones_like(task.folds, dtype=torch.bool).index_fill_(0, rows, False)
        for fold in range(len(weights)):
            held, used = task.folds == fold, weights[fold].any(0)
            fitted = weights[fold][:, used], biases[fold], [gamma for gamma, *_ in problems]
            scores[rows[held[rows]]] = _kernel_sums(distances[held[rows]][:, used], *fitted)
            for some, far in space.chunks(blocks, (held & outside).nonzero()[:, 0], points[used]):
                scores[some] = _kernel_sums(far, *fitted)

        scores = scores.unflatten(1, (len(self.gammas), len(strengths), -1))
        best = choose(scores, task, margin)
        chosen = [settings[index] for index in best.tolist()]
        (weight,), (bias,) = self._solve(distances, signs[-1:], chosen, task)
        gamma, strength, _ = points.new_tensor(chosen, dtype=torch.float64).T
        used = weight.any(0)
        self.state = {
            "centre": space.centre,
            "scale": space.scale,
            "support": points[used],
            "weights": weight[:, used].contiguous(),
            "bias": bias,
            "gamma": gamma.clone(memory_format=torch.contiguous_format),
            name: strength.clone(memory_format=torch.contiguous_format),
        }
        return scores.flatten(1, 2).take_along_dim(best[None, None], dim=1)[:, 0]


def _rough(values: Sequence[float]) -> list[tuple[float, float]]:
    """Pair an ascending grid's values with stand-ins near enough to share a factorisation."""
    bands = [list(b) for _, b in groupby(values, lambda v: int(math.log(v / values[0], _BAND)))]
    return [(value, geometric_mean(band)) for band in bands for value in band]


def choose(scores: Tensor, task: Task, margin: float) -> Tensor:
    """``(C,)`` flat index of the best setting, from ``(N, G, K, C)`` held-out scores.

    Each step from the grid's middle must gain ``margin / sqrt(positives)`` in AP, since the
    noise in AP shrinks at that rate. Ties, and concepts with no AP, go to the middle.
    """
    at_once = max(1, _RANKED_AT_ONCE // scores[..., 0].numel())
    parts = zip(scores.split(at_once, -1), task.labels.split(at_once, -1), strict=True)
    ap = torch.cat([average_precision(s, labels[:, None, None]) for s, labels in parts], dim=-1)
    down, across = ((torch.arange(n, device=ap.device) - (n - 1) / 2).abs() for n in ap.shape[:2])
    positives = (task.labels[task.folds != NEVER_HELD_OUT] == PRESENT).sum(0)
    handicap = (down[:, None] + across)[..., None] * (margin / positives.clamp(min=1).sqrt() + 1e-9)
    return (ap.nan_to_num() - handicap).flatten(0, 1).argmax(0)


def same_rows(masks: Tensor) -> list[list[int]]:
    """Group the indices of the equal ones among ``(P, S)`` masks."""
    groups: dict[bytes, list[int]] = {}
    for index, bits in enumerate(np.packbits(masks.cpu().numpy(), axis=1)):
        groups.setdefault(bits.tobytes(), []).append(index)
    return list(groups.values())


def submatrices(matrix: Tensor, rows: Tensor) -> Tensor:
    """``(B, n, n)`` parts of a square matrix, from ``(B, n)`` indices."""
    parts = matrix.new_empty(*rows.shape, rows.shape[1])
    if matrix.is_cuda:  # in few launches, but not one: an entry's index is twice its size
        for strip, some in zip(parts.chunk(16, 1), rows.chunk(16, 1), strict=True):
            strip.copy_(matrix.take(rows[:, None].add(some[:, :, None], alpha=len(matrix))))
        return parts
    for part, index in zip(parts, rows, strict=True):  # in strips that stay in the cache
        for strip, some in zip(part.split(64), index.split(64), strict=True):
            torch.gather(matrix.index_select(0, some), 1, index.expand_as(strip), out=strip)
    return parts


def _kernel_sums(distances: Tensor, weights: Tensor, biases: Tensor, gammas: list[float]) -> Tensor:
    """``(N, P)`` scores from ``(N, S)`` distances and ``(P, S)`` weights, a gamma at a time."""
    scores, kernel = distances.new_empty(len(distances), len(biases)), torch.empty_like(distances)
    for gamma in set(gammas):
        columns = [index for index, other in enumerate(gammas) if other == gamma]
        scores[:, columns] = to_kernel(distances, gamma, out=kernel) @ weights[columns].T
    return scores.add_(biases)


def to_kernel(distances: Tensor, gamma: float | Tensor, *, out: Tensor) -> Tensor:
    """``exp(-gamma * distances)``, kept above the tiny values on which a CPU is slow."""
    return torch.mul(distances, -gamma, out=out).clamp_(min=-20).exp_()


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
