"""A channel: descriptors, through their encoders, into one detector."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import torch
from annotated_types import Interval, MinLen
from torch import Tensor

from hlf.collection import UNJUDGED
from hlf.descriptors.base import Descriptor
from hlf.descriptors.words import Words
from hlf.errors import InputError, suggest
from hlf.models.encoders.scaling import Context, Encoder, Scaling
from hlf.models.learner import Learner
from hlf.models.task import Block, Detector, Task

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
        if isinstance(self.descriptor, Descriptor):
            device = task.labels.device
            context = Context(
                self.descriptor, relevant, device, task.seed, task.observer, self.parts
            )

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
