"""Encoders turn a descriptor's values into a detector's input."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor
from hlf.errors import InputError
from hlf.models.task import Learner
from hlf.observer import SILENT, Observer

ScalingMode = Literal["none", "part", "value"]


@dataclass(frozen=True)
class Context:
    """What an encoder may know of ``N`` training keyframes besides their values.

    Attributes:
        relevant: ``(N,)`` bool, whether any concept of the whole table is present.
        parts: Those of the descriptor's parts that the values hold, if not all.
    """

    descriptor: Descriptor
    relevant: Tensor
    device: torch.device
    seed: int = 0
    observer: Observer = SILENT
    parts: tuple[str, ...] | None = None

    def part_lengths(self, values: Tensor) -> list[int]:
        known = self.descriptor.parts
        return [known[name] for name in self.parts or known] or [values.shape[-1]]


@dataclass(kw_only=True, eq=False)
class Encoder(Learner, ABC):
    """Values arrive on the CPU in the descriptor's dtype, and go to the device in chunks."""

    @abstractmethod
    def fit(self, values: Tensor, context: Context) -> None:
        """Learn from ``(N, D)`` vectors or ``(N, S, D)`` sets."""

    @abstractmethod
    def forward(self, values: Tensor) -> Tensor:
        """``(N, E)`` float32 on the device of ``state``."""


@dataclass(kw_only=True, eq=False)
class Scaling(Encoder, name="scaling", version=1):
    """Centres vectors and evens out their spread, so that distances weigh all values.

    Attributes:
        mode: ``value`` gives each value unit variance, ``part`` each of the descriptor's parts.
            ``auto`` is ``value``, except that histograms (compared by L1) stay as they are.
    """

    mode: Literal["auto", "none", "part", "value"] = "auto"

    def fit(self, values: Tensor, context: Context) -> None:
        if values.ndim != 2:
            raise InputError(
                f"{type(context.descriptor).__name__} gives a set of vectors for each keyframe. "
                "Pool them with a thesaurus: give its channel encoder: ${thesaurus}."
            )
        by_distance: ScalingMode = "none" if context.descriptor.distance == "l1" else "value"
        mode = by_distance if self.mode == "auto" else self.mode
        vectors = values[values.isfinite().all(1)].to(context.device).float()
        self.state = fit_scaling(vectors, mode, context.part_lengths(values))

    def forward(self, values: Tensor) -> Tensor:
        return scaled(values, self.state)


def fit_scaling(vectors: Tensor, mode: ScalingMode, parts: list[int]) -> dict[str, Tensor]:
    """The ``center`` and ``scale``, each ``(D,)``, of ``(N, D)`` float vectors."""
    variance, center = torch.var_mean(vectors, dim=0, correction=0)
    if mode == "none":
        return {"center": center, "scale": torch.ones_like(center)}
    runs = variance.split(parts)
    if mode == "part":
        variance = torch.cat([run.sum().expand_as(run) for run in runs])
    # A value that is constant but for rounding must not be blown up.
    varies = variance > 1e-10 * center.square() + 1e-20
    return {"center": center, "scale": variance.rsqrt().where(varies, 0.0)}


def scaled(values: Tensor, state: dict[str, Tensor]) -> Tensor:
    center = state["center"]
    return (values.to(center.device) - center).float().mul_(state["scale"])
