"""The neural detector: a small perceptron for each concept, all trained at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from hlf.component import Component
from hlf.errors import InputError, require_positive
from hlf.models.base import Block, Detector, Task
from hlf.models.encoders import fit_scaling, scaled

_HIDDEN_VALUES_PER_CHUNK = 1 << 22


@dataclass(frozen=True)
class Schedule(Component):
    """How gradient descent runs."""

    max_epochs: int = 60
    patience: int = 10
    batch_size: int = 128
    learning_rate: float = 1e-2
    weight_decay: float = 0.3

    def __post_init__(self) -> None:
        require_positive("trainer", self, "max_epochs", "patience", "batch_size", "learning_rate")


@dataclass(kw_only=True)
class Mlp(Detector):
    """One hidden layer. A concept has a network for each fold, and takes their mean logit.

    Each network is stopped on its own fold, so every positive serves both to fit and to validate.
    """

    hidden: int = 64
    dropout: float = 0.3
    negatives_per_positive: float | None = 5
    trainer: Schedule = field(default_factory=Schedule)

    def __post_init__(self) -> None:
        require_positive("detector", self, "hidden")
        require_positive("sampling", self, "negatives_per_positive")
        if not 0 <= self.dropout < 1:
            raise InputError(f"detector.dropout={self.dropout} must be at least 0 and below 1.")

    def fit(self, blocks: Sequence[Block], task: Task) -> Tensor:
        from hlf.models.training import train_networks

        values = _joined(blocks)
        self.state = fit_scaling(values, "value", [values.shape[1]])
        weights, held_out = train_networks(
            self._initial_weights(values.shape[1], task), scaled(values, self.state), task, self
        )
        self.state |= weights
        return held_out

    def score(self, blocks: Sequence[Block]) -> Tensor:
        values = scaled(_joined(blocks), self.state)
        folds = range(len(self.state["first"]))
        return torch.stack([fold_logits(self.state, f, values) for f in folds]).mean(0)

    def _initial_weights(self, inputs: int, task: Task) -> dict[str, Tensor]:
        def uniform(name: str, *shape: int) -> Tensor:
            """``(F, C, *shape)``, drawn by concept name so that companions change nothing."""
            draws = [
                torch.rand(task.fold_count, *shape, generator=task.generator(name, concept))
                for concept in task.concepts
            ]
            return (2 * torch.stack(draws, dim=1) - 1) / shape[0] ** 0.5

        networks = (task.fold_count, len(task.concepts))
        return {
            "first": uniform("first", inputs, self.hidden),
            "first_bias": torch.zeros(*networks, 1, self.hidden),
            "second": uniform("second", self.hidden, 1),
            "second_bias": torch.zeros(*networks, 1, 1),
        }


def logits(weights: Mapping[str, Tensor], inputs: Tensor, keep: Tensor | None = None) -> Tensor:
    """``(..., B, D)`` inputs to ``(..., B)`` logits; ``keep`` is a ``(B, H)`` dropout mask."""
    hidden = (inputs @ weights["first"] + weights["first_bias"]).relu()
    if keep is not None:
        hidden = hidden * keep
    return (hidden * weights["second"].mT).sum(-1) + weights["second_bias"][..., 0]


def fold_logits(weights: Mapping[str, Tensor], fold: int, inputs: Tensor) -> Tensor:
    """``(N, D)`` inputs to the ``(N, C)`` logits of one fold's networks."""
    own = {name: weights[name][fold] for name in ("first", "first_bias", "second", "second_bias")}
    rows = max(1, _HIDDEN_VALUES_PER_CHUNK // own["first_bias"].numel())
    return torch.cat([logits(own, chunk[None]).T for chunk in inputs.split(rows)])


def _joined(blocks: Sequence[Block]) -> Tensor:
    return torch.cat([block.values for block in blocks], dim=1)
