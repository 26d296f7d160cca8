"""The Spyrou paper's measures, which vary the share of negatives in the test set."""

from typing import NamedTuple

import torch
from torch import Tensor

from hlf.collection import ABSENT, PRESENT, UNJUDGED
from hlf.evaluation.ranking import average_precision, precision_recall


class Figures(NamedTuple):
    precision: Tensor
    recall: Tensor
    ap: Tensor


def at_test_ratio(
    scores: Tensor,
    labels: Tensor,
    thresholds: Tensor | float,
    ratio: float | None,
    *,
    draws: int,
    seed: int,
) -> Figures:
    """``(C,)`` means of ``(N, C)`` scores on sets with ``ratio`` random negatives a positive.

    A concept with too few negatives takes them all, as does every concept if ``ratio`` is ``None``.
    """
    generator, results = torch.Generator().manual_seed(seed), []
    most = torch.inf if ratio is None else ratio * (labels == PRESENT).sum(0)
    for _ in range(1 if ratio is None else draws):
        order = torch.randperm(len(labels), generator=generator)
        negative = labels[order] == ABSENT
        drawn = labels[order].masked_fill(negative & (negative.cumsum(0) > most), UNJUDGED)
        at_threshold = precision_recall(scores[order], drawn, torch.as_tensor(thresholds))
        results.append(torch.stack([*at_threshold, average_precision(scores[order], drawn)]))
    return Figures(*torch.stack(results).mean(0))


def threshold_curves(scores: Tensor, labels: Tensor, thresholds: Tensor) -> tuple[Tensor, Tensor]:
    """``(T, C)`` precision and recall of ``(N, C)`` scores at each of ``(T,)`` thresholds."""
    return precision_recall(scores[:, None], labels[:, None], thresholds[:, None])
