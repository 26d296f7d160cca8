"""The contract between channels, detectors and fusion rules."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
import xxhash
from torch import Tensor, nn

from hlf.collection import ABSENT, PRESENT
from hlf.component import Component
from hlf.descriptors.base import Distance
from hlf.observer import SILENT, Observer

NEVER_HELD_OUT = -1


class Learner(Component, nn.Module):
    """A module whose dataclass fields are its settings, and whose buffers are what it learned."""

    def __new__(cls, *_: Any, **__: Any) -> Self:
        learner = super().__new__(cls)
        nn.Module.__init__(learner)  # before the dataclass assigns any submodule
        return learner

    @property
    def state(self) -> dict[str, Tensor]:
        return self._buffers  # type: ignore[return-value]

    @state.setter
    def state(self, tensors: dict[str, Tensor]) -> None:
        self._buffers = dict(tensors)

    def restored(self) -> None:
        """Make the submodules that ``state`` calls for, so that they can be loaded too."""

    def _load_from_state_dict(self, tensors: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
        # The shapes depend on the training data, so there is nothing to copy into.
        own = {key[len(prefix) :]: v for key, v in tensors.items() if key.startswith(prefix)}
        self.state = {name: value for name, value in own.items() if "." not in name}
        self.restored()


@dataclass(frozen=True)
class Block:
    """One input of a detector: ``(N, D)`` finite, scaled float32 values and their distance.

    ``weight`` is how much that distance counts beside the other blocks' in a kernel.
    """

    values: Tensor
    distance: Distance = "l2"
    weight: float = 1.0


@dataclass(frozen=True)
class Task:
    """What to learn from ``N`` training keyframes. The tensors are on the job's device.

    Attributes:
        concepts: The ``C`` names.
        labels: ``(N, C)`` int8 of ``PRESENT``, ``ABSENT`` and ``UNJUDGED``.
        folds: ``(N,)`` int64, the fold that holds each row out. Where the user marked ``val``
            rows, those are the only fold and the rest is ``NEVER_HELD_OUT``.
        groups: ``(N,)`` int64, equal for rows that no fold may part, such as a video's. With
            ``None`` every row stands alone.
    """

    concepts: tuple[str, ...]
    labels: Tensor
    folds: Tensor
    seed: int = 0
    observer: Observer = SILENT
    groups: Tensor | None = None

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def generator(self, *purpose: object) -> torch.Generator:
        """A CPU generator that depends on the seed and the purpose alone.

        Naming the concept in the purpose keeps its result the same beside any other concepts.
        """
        name = repr((self.seed, *purpose)).encode()
        return torch.Generator().manual_seed(xxhash.xxh32_intdigest(name))

    def fitted_rows(self, negatives_per_positive: float | None, fold: int | None = None) -> Tensor:
        """``(N, C)`` mask of the rows to fit while ``fold`` is held out (``None``: no fold is).

        It has all positives, and at most the given number of negatives for each (``None``: all).
        Every fold takes negatives from the front of one shuffle, so their samples overlap.
        """
        usable = torch.ones_like(self.labels, dtype=torch.bool)
        if fold is not None:
            usable &= (self.folds != fold)[:, None]
        positive, negative = usable & (self.labels == PRESENT), usable & (self.labels == ABSENT)
        if negatives_per_positive is None:
            return positive | negative
        shuffles = [
            torch.randperm(len(usable), generator=self.generator("negatives", concept))
            for concept in self.concepts
        ]
        order = torch.stack(shuffles, dim=1).to(usable.device)
        drawn = negative.gather(0, order).cumsum(0)
        within = drawn <= (negatives_per_positive * positive.sum(0)).ceil()
        return positive | (negative & torch.empty_like(within).scatter_(0, order, within))


@dataclass(kw_only=True, eq=False)
class Detector(Learner, ABC):
    """Learns all concepts at once. Scores are logits or margins: above 0 leans to present."""

    config_key = "detector"

    @abstractmethod
    def fit(self, blocks: Sequence[Block], task: Task) -> Tensor:
        """Learn, and give ``(N, C)`` held-out scores: NaN for rows that no fold holds out."""

    @abstractmethod
    def forward(self, blocks: Sequence[Block]) -> Tensor:
        """``(N, C)`` float32 scores, from ``state`` and the settings alone."""


@dataclass(kw_only=True, eq=False)
class Fusion(Learner, ABC):
    """Joins the scores of ``F`` channels, which are NaN where a channel has no input."""

    config_key = "fusion"

    @abstractmethod
    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        """Learn from ``(N, F, C)`` held-out scores, and give their ``(N, C)`` confidences."""

    @abstractmethod
    def forward(self, scores: Tensor) -> Tensor:
        """``(N, F, C)`` scores to ``(N, C)`` float64 confidences in [0, 1]."""

    def shares(self) -> Tensor | None:
        """``(F, C)`` share of each channel, for rules that have one."""
        return None
