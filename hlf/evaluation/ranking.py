"""Average precision and its relatives, for many rankings at once.

Rows that are not judged, and rows whose score is NaN, are left out everywhere. Rows with equal
scores are retrieved together, as in scikit-learn, so no result depends on the order of the rows.
Labels are int8, and results float64.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from hlf.collection import PRESENT, UNJUDGED

DEFAULT_THRESHOLD = 0.5


def average_precision(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean of the precisions at which the positives are retrieved, or NaN without any.

    ``(N, ...)`` scores, and labels that broadcast to them, give ``(...)``.
    """
    _, hits, retrieved, cuts = _rank(scores, labels)
    hits_at_last_cut = pad(hits * cuts, (1, 0)).cummax(-1).values
    gained = hits_at_last_cut.diff()
    precision = hits.double() / retrieved.clamp(min=1)
    return (precision * gained).sum(-1) / hits_at_last_cut[..., -1]


def balanced_threshold(scores: Tensor, labels: Tensor) -> Tensor:
    """``(C,)`` thresholds at which precision equals recall, or comes nearest where scores tie.

    They are equal when as many of the ``(N, C)`` scores reach the threshold as there are positives.
    It lies midway between the last of those and the next. Without positives it is the default.
    """
    if not len(scores):
        return scores.new_full(scores.shape[1:], DEFAULT_THRESHOLD, dtype=torch.float64)
    ranked, hits, retrieved, cuts = _rank(scores, labels)
    positives, last = hits[..., -1:], len(scores) - 1
    miss = (retrieved - positives).abs().masked_fill(~cuts, len(scores))
    cut = miss.argmin(-1, keepdim=True)
    above, below = (ranked.gather(-1, at).double() for at in (cut, (cut + 1).clamp(max=last)))
    midway = (above + below) / 2
    threshold = midway.where(midway > below, above)
    return threshold.where(positives > 0, DEFAULT_THRESHOLD).squeeze(-1)


def precision_recall(scores: Tensor, labels: Tensor, thresholds: Tensor) -> tuple[Tensor, Tensor]:
    """Precision and recall of the ``(N, C)`` scores that reach their ``(C,)`` thresholds.

    Both are ``(C,)``. Precision is 0 if no row does, and recall NaN without positives.
    """
    counted = _counted(scores, labels)
    predicted, positive = counted & (scores >= thresholds), counted & (labels == PRESENT)
    hits = (predicted & positive).sum(0).double()
    return hits / predicted.sum(0).clamp(min=1), hits / positive.sum(0)


def pr_curve(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Recall and precision at each distinct one of the ``(N,)`` scores, from the highest down.

    Both are empty without positives.
    """
    _, hits, retrieved, cuts = _rank(scores, labels)
    cuts &= hits[-1:] > 0
    found = hits[cuts].double()
    return found / hits[-1:], found / retrieved[cuts]


def interpolated_precision(recall: Tensor, precision: Tensor, levels: int = 11) -> Tensor:
    """``(levels,)`` best precision at or beyond evenly spaced recalls from 0 to 1."""
    steps = torch.arange(levels, dtype=torch.float64, device=recall.device) / (levels - 1)
    best_from_here = pad(precision, (0, 1)).flip(0).cummax(0).values.flip(0)
    # CUDA divides through a reciprocal, which may put a level one bit above an equal recall.
    return best_from_here[torch.searchsorted(recall.double(), steps - 1e-12)]


def _counted(scores: Tensor, labels: Tensor) -> Tensor:
    return (labels != UNJUDGED) & ~scores.isnan()


def _rank(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Sort ``(N, ...)`` scores from the highest down, with the rows that do not count last.

    Returns:
        Four ``(..., N)``: the scores, the positives and the counted rows up to each place, and
        whether a threshold can cut the ranking after that place.
    """
    scores, labels = torch.broadcast_tensors(scores, labels)
    counted = _counted(scores, labels)
    lowest = -torch.inf
    keys = scores.clamp(min=torch.finfo(scores.dtype).min).where(counted, lowest)
    ranked, order = keys.movedim(0, -1).contiguous().sort(descending=True)
    positive = (counted & (labels == PRESENT)).movedim(0, -1).gather(-1, order)
    hits = positive.cumsum(-1, dtype=torch.int32)
    retrieved = (ranked > lowest).cumsum(-1, dtype=torch.int32)
    return ranked, hits, retrieved, ranked > pad(ranked, (0, 1), value=lowest)[..., 1:]
