"""A system: named channels and a fusion rule, fitted and applied as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hlf.collection import PRESENT
from hlf.descriptors.base import Descriptor, Size
from hlf.descriptors.words import Words
from hlf.evaluation.ranking import average_precision, balanced_threshold
from hlf.models.channel import Channel, Feature, Memo, Reader
from hlf.models.learner import Learner
from hlf.models.task import Fusion, Task
from hlf.observer import SILENT
from hlf.text import caseless


@dataclass(frozen=True)
class RegionCutout:
    """A region type: region ``label`` of the training keyframe ``path``.

    ``picture`` is a JPEG of that region alone, and ``mask`` a PNG that is 1 on it.
    """

    name: str
    path: str
    label: int
    picture: bytes
    mask: bytes


@dataclass(kw_only=True, eq=False)
class System(Learner, name="system", version=1):
    """Its own ``state`` holds the thresholds, the validation APs and a memory of the data."""

    channels: dict[str, Channel]
    fusion: Fusion
    concepts: tuple[str, ...] = ()
    size: Size = (352, 288)
    region_types: list[RegionCutout] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.channel = torch.nn.ModuleList(self.channels.values())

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
        known = [caseless(name) for name in self.concepts]
        return [known.index(caseless(name)) for name in concepts]

    @torch.no_grad()
    def fit(
        self, read: Reader, task: Task, relevant: Tensor | None = None, memo: Memo | None = None
    ) -> Tensor:
        """Learn the task's concepts, and give the ``(N, C)`` held-out confidences.

        Args:
            relevant: ``(N,)`` bool, the keyframes from which a thesaurus samples first.
        """
        self.concepts = task.concepts
        relevant = (task.labels == PRESENT).any(1).cpu() if relevant is None else relevant
        several, scores = len(self.channels) > 1, []
        with (task.observer if several else SILENT).progress(
            "Channels", len(self.channels)
        ) as step:
            for name, channel in self.channels.items():
                own = replace(task, observer=task.observer.within(name)) if several else task
                scores.append(channel.fit(read, relevant, own, memo))
                step(1)
        held_out = torch.stack(scores, dim=1)
        fused = self.fusion.fit(held_out, replace(task, observer=task.observer.within("fusion")))
        judged = (task.labels >= 0).sum(0)
        self.state = {
            "thresholds": balanced_threshold(fused, task.labels),
            "val_ap": average_precision(fused, task.labels),
            "channel_val_ap": average_precision(held_out, task.labels[:, None]),
            "priors": (task.labels == PRESENT).sum(0).double() / judged,
        }
        return fused

    def forward(self, read: Reader) -> Tensor:
        """``(N, C)`` float64 confidences."""
        return self.fusion(self.channel_scores(read))

    @torch.no_grad()
    def channel_scores(self, read: Reader) -> Tensor:
        """``(N, F, C)``"""
        return torch.stack([channel(read, self.device) for channel in self.channel], dim=1)
