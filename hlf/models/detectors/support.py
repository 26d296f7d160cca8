"""The rows that a kernel detector fits, capped so that its memory stays bounded."""

from dataclasses import replace

import torch
from torch import Tensor

from hlf.collection import ABSENT, PRESENT, UNJUDGED
from hlf.models.task import Task

_NEGATIVES_KEPT_PER_POSITIVE = 3  # when the support is capped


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


def training_signs(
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
