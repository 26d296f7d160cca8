"""Applying a system to any number of keyframes, whose values are read batch by batch."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hlf.extraction.dataset import FeatureSet
from hlf.models.system import System
from hlf.observer import SILENT, Observer

_KEYFRAMES_PER_BATCH = 4096
_EXPLAINED_PER_BATCH = 32


class Scores(NamedTuple):
    """``(N, C)`` confidences, and if asked for the ``(N, F, C)`` channel scores behind them."""

    confidences: NDArray[np.float64]
    channels: NDArray[np.float32] | None = None


def score(
    system: System, features: FeatureSet, observer: Observer = SILENT, *, by_channel: bool = False
) -> Scores:
    shape = (len(features), len(system.channels), len(system.concepts))
    confidences = np.empty(shape[::2])
    channels = np.empty(shape, np.float32) if by_channel else None
    with observer.progress("Scoring", len(features)) as advance:
        for rows, batch in features.batches(_KEYFRAMES_PER_BATCH):
            scores = system.channel_scores(batch.__getitem__)
            confidences[rows] = system.fusion(scores).cpu().numpy()
            if channels is not None:
                channels[rows] = scores.cpu().numpy()
            advance(len(rows))
    return Scores(confidences, channels)


def region_gains(system: System, features: FeatureSet) -> NDArray[np.float64]:
    """``(N, R, C)``: how far each confidence falls when one region is left out."""
    starts = range(0, len(features), _EXPLAINED_PER_BATCH)
    rows = np.split(np.arange(len(features)), starts[1:])
    return np.concatenate([_gains(system, features.take(batch)) for batch in rows])


def _gains(system: System, features: FeatureSet) -> NDArray[Any]:
    regional = [d for d in system.descriptors if d.regions() == system.segmentation]
    count = features[regional[0]].shape[1]
    # Copy r of a keyframe lacks region r, and the last copy is whole.
    left_out = torch.eye(count + 1, count, dtype=torch.bool)[..., None] & (count > 1)

    def copies(descriptor: Any) -> Tensor:
        values = features[descriptor]
        if descriptor in regional:
            return values.float()[:, None].where(~left_out, torch.nan).flatten(0, 1)
        return values.repeat_interleave(count + 1, dim=0)

    fused = system(copies).unflatten(0, (-1, count + 1))
    return (fused[:, -1:] - fused[:, :-1]).cpu().numpy()
