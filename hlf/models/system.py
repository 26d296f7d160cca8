"""A system: channels, each of descriptors through encoders into a detector, and a fusion rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import torch
from annotated_types import Interval, MinLen
from numpy.typing import NDArray
from torch import Tensor

from hlf.collection import PRESENT, UNJUDGED
from hlf.descriptors.base import Descriptor, Size
from hlf.descriptors.words import Words
from hlf.errors import InputError, suggest
from hlf.evaluation.ranking import average_precision, balanced_threshold
from hlf.models.encoders.scaling import Context, Encoder, Scaling
from hlf.models.task import Block, Detector, Fusion, Learner, Task
from hlf.observer import SILENT
from hlf.text import caseless

Reader = Callable[[Any], Tensor]  # gives a descriptor's (N, D) or (N, S, D) values
Memo = Callable[["Feature", Callable[[], None]], None]  # may spare a feature its encoder's fitting


@dataclass(kw_only=True, eq=False)
class Feature(Learner, name="feature", version=1):
    """A descriptor, and how its values become a detector's input.

    Attributes:
        weight: How much it counts beside the channel's other features in a kernel detector.
        parts: Those of the descriptor's parts that are used, if not all.
    """

    descriptor: Descriptor | Words
    encoder: Encoder = field(default_factory=Scaling)
    weight: Annotated[float, Interval(gt=0, le=1000)] = 1.0
    parts: Annotated[tuple[str, ...], MinLen(1)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        known = getattr(self.descriptor, "parts", {})
        for part in set(self.parts or ()) - known.keys():
            kind = type(self.descriptor).__name__
            raise InputError(f'{kind} has no part "{part}". {suggest(part, known)}')
        chosen = tuple(name for name in known if name in (self.parts or known))
        self.parts = None if len(chosen) == len(known) else chosen

    def fit(self, values: Tensor, relevant: Tensor, task: Task, memo: Memo | None = None) -> None:
        if isinstance(self.descriptor, Words):
            return
        device = task.labels.device
        context = Context(self.descriptor, relevant, device, task.seed, task.observer, self.parts)

        def fit() -> None:
            self.encoder.fit(self.chosen(values), context)

        memo(self, fit) if memo else fit()

    def forward(self, values: Tensor, device: torch.device) -> Block:
        if isinstance(self.descriptor, Words):
            return Block(values.to(device), weight=self.weight)
        distance = self.descriptor.distance if values.ndim == 2 else "l2"
        return Block(self.encoder(self.chosen(values)), distance, self.weight)

    def chosen(self, values: Tensor) -> Tensor:
        """The values of its parts."""
        if self.parts is None or isinstance(self.descriptor, Words):
            return values
        known = self.descriptor.parts
        runs = dict(zip(known, values.split(list(known.values()), dim=-1), strict=True))
        return torch.cat([runs[name] for name in self.parts], dim=-1)


@dataclass(kw_only=True, eq=False)
class Channel(Learner, name="channel", version=1):
    """Gives ``(N, C)`` scores, NaN for keyframes of which a descriptor has nothing to say."""

    features: tuple[Feature, ...]
    detector: Detector

    def __post_init__(self) -> None:
        super().__post_init__()
        self.feature = torch.nn.ModuleList(self.features)

    def fit(self, read: Reader, relevant: Tensor, task: Task, memo: Memo | None = None) -> Tensor:
        """Learn, and give the held-out scores of the training keyframes."""
        blocks = []
        for feature in self.features:
            feature.fit(values := read(feature.descriptor), relevant, task, memo)
            blocks.append(feature(values, task.labels.device))
        blocks, lacking = _finite(blocks)
        task = replace(task, labels=task.labels.masked_fill(lacking, UNJUDGED))
        return self.detector.fit(blocks, task).masked_fill(lacking, torch.nan)

    def forward(self, read: Reader, device: torch.device) -> Tensor:
        blocks, lacking = _finite([f(read(f.descriptor), device) for f in self.features])
        return self.detector(blocks).masked_fill(lacking, torch.nan)


def _finite(blocks: list[Block]) -> tuple[list[Block], Tensor]:
    """The blocks with their gaps zeroed, and an ``(N, 1)`` mask of the rows that had any."""
    lacking = torch.stack([~block.values.sum(1).isfinite() for block in blocks]).any(0)[:, None]
    if not lacking.any():
        return blocks, lacking
    return [replace(b, values=b.values.masked_fill(lacking, 0)) for b in blocks], lacking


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
    def fit(self, read: Reader, task: Task, relevant: Tensor, memo: Memo | None = None) -> Tensor:
        """Learn, and give ``(N, C)`` held-out confidences. For ``relevant``, see ``Context``."""
        self.concepts = task.concepts
        several, scores = len(self.channels) > 1, []
        observer = task.observer if several else SILENT
        with observer.progress("Channels", len(self.channels)) as step:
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
