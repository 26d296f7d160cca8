"""A system: named channels and a fusion rule, fitted and applied as one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hlf.component import Learner
from hlf.data.cells import fold
from hlf.data.collection import PRESENT
from hlf.descriptors.base import Descriptor, Size
from hlf.descriptors.features import Features
from hlf.descriptors.pictures import Preview, RegionMap
from hlf.descriptors.words import Words
from hlf.evaluation.ranking import average_precision, balanced_threshold
from hlf.models.base import Fusion, Task
from hlf.models.channel import Channel, Feature, Reader
from hlf.models.exposure import remember
from hlf.models.region_types import RegionCutout, cut_out_types
from hlf.observer import SILENT, Observer

_KEYFRAMES_PER_BATCH = 4096
_EXPLAINED_PER_BATCH = 32


@dataclass(frozen=True)
class Scores:
    """``(N, C)`` confidences, and if asked for the ``(N, F, C)`` channel scores behind them."""

    confidences: NDArray[np.float64]
    channels: NDArray[np.float32] | None = None


@dataclass(kw_only=True)
class System(Learner):
    """Its own ``state`` holds the thresholds, the validation APs and a memory of the data."""

    channels: Mapping[str, Channel]
    fusion: Fusion
    concepts: Sequence[str] = ()
    size: Size = (352, 288)
    region_types: list[RegionCutout] = field(default_factory=list, init=False, repr=False)

    @property
    def features(self) -> list[Feature]:
        return [feature for channel in self.channels.values() for feature in channel.features]

    @property
    def descriptors(self) -> list[Descriptor]:
        """The distinct descriptors of pictures that the channels take."""
        taken = dict.fromkeys(feature.descriptor for feature in self.features)
        return [descriptor for descriptor in taken if isinstance(descriptor, Descriptor)]

    @property
    def segmentation(self) -> Descriptor | None:
        """The regions in terms of which the system can explain a score."""
        return next(filter(None, (descriptor.regions() for descriptor in self.descriptors)), None)

    @property
    def cached(self) -> list[Descriptor]:
        """All that a job keeps for a keyframe: the descriptors, and pictures for its report."""
        regions = dict.fromkeys(filter(None, (d.regions() for d in self.descriptors)))
        return [*self.descriptors, Preview(), *map(RegionMap, regions)]

    @property
    def reads_text(self) -> bool:
        return any(isinstance(feature.descriptor, Words) for feature in self.features)

    @property
    def thresholds(self) -> NDArray[np.float64]:
        """``(C,)`` confidences at which precision equalled recall on held-out training data."""
        return self.state["thresholds"].cpu().numpy()

    @property
    def device(self) -> torch.device:
        return self.state["thresholds"].device

    def columns_of(self, concepts: Sequence[str]) -> list[int]:
        """Where some of the system's concepts, in any letter case, are in its scores."""
        known = [fold(name) for name in self.concepts]
        return [known.index(fold(name)) for name in concepts]

    def to(self, device: torch.device) -> Self:
        for _, part in self.walk():
            if isinstance(part, Learner):
                part.state = {name: value.to(device) for name, value in part.state.items()}
        return self

    @torch.no_grad()
    def fit(self, training: Features, task: Task) -> Scores:
        """Learn the task's concepts, and give the training keyframes' held-out scores."""
        self.concepts, self.size = task.concepts, training.store.size
        relevant = torch.from_numpy((training.collection.labels == PRESENT).any(1))
        several, scores = len(self.channels) > 1, []
        with (task.observer if several else SILENT).progress(
            "Channels", len(self.channels)
        ) as step:
            for name, channel in self.channels.items():
                own = replace(task, observer=task.observer.within(name)) if several else task
                scores.append(channel.fit(training, relevant, own))
                step(1)
        held_out = torch.stack(scores, dim=1)
        fused = self.fusion.fit(held_out, replace(task, observer=task.observer.within("fusion")))
        judged = (task.labels >= 0).sum(0)
        self.state = {
            "thresholds": balanced_threshold(fused, task.labels),
            "val_ap": average_precision(fused, task.labels),
            "channel_val_ap": average_precision(held_out, task.labels[:, None]),
            "priors": (task.labels == PRESENT).sum(0).double() / judged,
            **remember(training),
        }
        pictured = (cut_out_types(feature, training) for feature in self.features)
        self.region_types = next(filter(None, pictured), [])
        return Scores(fused.cpu().numpy(), held_out.cpu().numpy())

    def score(
        self, features: Features, observer: Observer = SILENT, *, by_channel: bool = False
    ) -> Scores:
        """Score any number of keyframes, reading their values from the cache batch by batch."""
        shape = (len(features), len(self.channels), len(self.concepts))
        confidences = np.empty(shape[::2])
        channels = np.empty(shape, np.float32) if by_channel else None
        with observer.progress("Scoring", len(features)) as advance:
            for rows, batch in features.batches(_KEYFRAMES_PER_BATCH):
                scores = self._channel_scores(batch.__getitem__)
                confidences[rows] = self.fusion.fuse(scores).cpu().numpy()
                if channels is not None:
                    channels[rows] = scores.cpu().numpy()
                advance(len(rows))
        return Scores(confidences, channels)

    def region_gains(self, features: Features) -> NDArray[np.float64]:
        """``(N, R, C)``: how far each confidence falls when one region is left out."""
        starts = range(0, len(features), _EXPLAINED_PER_BATCH)
        rows = np.split(np.arange(len(features)), starts[1:])
        return np.concatenate([self._gains(features.take(batch)) for batch in rows])

    def _gains(self, features: Features) -> NDArray[Any]:
        regional = [d for d in self.descriptors if d.regions() == self.segmentation]
        count = features[regional[0]].shape[1]
        # Copy r of a keyframe lacks region r, and the last copy is whole.
        left_out = torch.eye(count + 1, count, dtype=torch.bool)[..., None] & (count > 1)

        def copies(descriptor: Descriptor | Words) -> Tensor:
            values = features[descriptor]
            if descriptor in regional:
                return values.float()[:, None].where(~left_out, torch.nan).flatten(0, 1)
            return values.repeat_interleave(count + 1, dim=0)

        fused = self.fusion.fuse(self._channel_scores(copies)).unflatten(0, (-1, count + 1))
        return (fused[:, -1:] - fused[:, :-1]).cpu().numpy()

    @torch.no_grad()
    def _channel_scores(self, read: Reader) -> Tensor:
        return torch.stack([c.score(read, self.device) for c in self.channels.values()], dim=1)
