"""The figures of ``metrics.json``."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hlf.collection import PRESENT, UNJUDGED
from hlf.evaluation.ranking import average_precision, precision_recall


def summarize(
    concepts: Sequence[str], scores: NDArray[Any], labels: NDArray[Any], thresholds: ArrayLike
) -> dict[str, Any]:
    """Score ``(N, C)`` confidences against their labels, as plain JSON values.

    Precision and recall are at the ``(C,)`` thresholds, and ``chance`` is the share of positives.
    What is undefined is ``None``: a concept without positives has no AP and is not in the mean.
    """
    score, label = torch.from_numpy(scores.copy()), torch.from_numpy(labels.copy())
    threshold = torch.as_tensor(thresholds, dtype=torch.float64, device="cpu")
    label.masked_fill_(score.isnan(), UNJUDGED)
    positives, judged = (label == PRESENT).sum(0), (label != UNJUDGED).sum(0)
    ap = average_precision(score, label)
    precision, recall = precision_recall(score, label, threshold)
    figures = {
        "ap": ap,
        "chance": positives.double() / judged,
        "precision": precision.where(judged > 0, torch.nan),
        "recall": recall,
        "threshold": threshold,
        "positives": positives,
        "judged": judged,
    }
    return {
        "mean_ap": plain(ap.nanmean()),
        "concepts": {
            concept: {name: plain(values[column]) for name, values in figures.items()}
            for column, concept in enumerate(concepts)
        },
    }


def plain(figure: Tensor) -> float | None:
    """A figure as JSON holds it: ``None`` where it is undefined."""
    value = figure.item()
    return value if math.isfinite(value) else None
