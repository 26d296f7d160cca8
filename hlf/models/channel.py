"""A channel: descriptors, through their encoders, into one detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from safetensors.torch import load, save
from torch import Tensor

from hlf.cache.results import computed_once
from hlf.cache.versions import code_version, digest
from hlf.component import Component
from hlf.data.collection import UNJUDGED
from hlf.descriptors.base import Descriptor
from hlf.descriptors.features import Features
from hlf.descriptors.store import descriptor_key
from hlf.descriptors.words import Words
from hlf.errors import InputError
from hlf.models.base import Block, Detector, Task
from hlf.models.encoders import Context, Encoder, Scaling

Reader = Callable[[Descriptor | Words], Tensor]

_GREATEST_WEIGHT = 1000


@dataclass(kw_only=True)
class Feature(Component):
    """A descriptor, and how its values become a detector's input.

    Attributes:
        weight: How much it counts beside the channel's other features in a kernel detector.
    """

    descriptor: Descriptor | Words
    encoder: Encoder = field(default_factory=Scaling)
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.weight <= _GREATEST_WEIGHT:
            raise InputError(
                f"A feature's weight={self.weight} must be above 0 and at most {_GREATEST_WEIGHT}."
            )

    def fit(self, features: Features, relevant: Tensor, task: Task) -> Block:
        """Fit the encoder, or take it from a job that had the same data and settings."""
        descriptor, store = self.descriptor, features.store
        values = features[descriptor]
        if isinstance(descriptor, Descriptor):
            context = Context(descriptor, relevant, store.device, task.seed, task.observer)

            def fitted() -> bytes:
                self.encoder.fit(values, context)
                return save({k: v.cpu().contiguous() for k, v in self.encoder.state.items()})

            data = descriptor_key(descriptor, store.size), features.keys, relevant.numpy()
            method = self.encoder.spec(), code_version(type(self.encoder))
            key = digest(data, method, task.seed, store.device.type)
            state = load(computed_once(store.cache, "encoders", key, fitted))
            self.encoder.state = {name: value.to(store.device) for name, value in state.items()}
        return self.block(values, store.device)

    def block(self, values: Tensor, device: torch.device) -> Block:
        if isinstance(self.descriptor, Words):
            return Block(values.to(device), weight=self.weight)
        distance = self.descriptor.distance if values.ndim == 2 else "l2"
        return Block(self.encoder.encode(values), distance, self.weight)


@dataclass(kw_only=True)
class Channel(Component):
    """Gives ``(N, C)`` scores, NaN for keyframes of which a descriptor has nothing to say."""

    features: Sequence[Feature]
    detector: Detector

    def fit(self, features: Features, relevant: Tensor, task: Task) -> Tensor:
        """Learn, and give the held-out scores of the training keyframes."""
        blocks, lacking = _finite([part.fit(features, relevant, task) for part in self.features])
        task = replace(task, labels=task.labels.masked_fill(lacking, UNJUDGED))
        return self.detector.fit(blocks, task).masked_fill(lacking, torch.nan)

    def score(self, read: Reader, device: torch.device) -> Tensor:
        blocks, lacking = _finite([f.block(read(f.descriptor), device) for f in self.features])
        return self.detector.score(blocks).masked_fill(lacking, torch.nan)


def _finite(blocks: list[Block]) -> tuple[list[Block], Tensor]:
    """The blocks with their gaps zeroed, and an ``(N, 1)`` mask of the rows that had any."""
    lacking = torch.stack([~block.values.sum(1).isfinite() for block in blocks]).any(0)[:, None]
    if not lacking.any():
        return blocks, lacking
    return [replace(b, values=b.values.masked_fill(lacking, 0)) for b in blocks], lacking
