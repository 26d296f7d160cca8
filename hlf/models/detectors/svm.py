"""A support vector machine for each concept (Ekenel et al., 2008, section III)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from annotated_types import Interval
from torch import Tensor

from hlf.component import Positive
from hlf.models.detectors.kernels import Grid, KernelDetector, rough
from hlf.models.detectors.svm_solver import MAX_STEPS, solve
from hlf.models.task import Block, Task


@dataclass(kw_only=True, eq=False)
class Svm(KernelDetector, name="svm", version=1):
    """Scores are margins. ``state["cost"]`` and ``state["gamma"]`` hold each concept's choice.

    Attributes:
        costs: The values of C to try.
        negatives_per_positive: The most negatives fitted for each positive; ``None`` fits all.
        class_weighted: Multiply a positive's cost by the fitted negatives per positive.
    """

    costs: Grid[Annotated[float, Interval(ge=1e-4, le=1e4)]] = (0.3, 1.0, 3.0)
    gammas: Grid[Annotated[float, Interval(ge=1e-3, le=100)]] = (1.0, 2.0, 4.0)
    negatives_per_positive: Positive | None = 5
    class_weighted: bool = False

    def fit(self, blocks: Sequence[Block], task: Task) -> Tensor:
        held_out, costs = self._search(
            blocks, task, self.costs, negatives_per_positive=self.negatives_per_positive
        )
        self.state["cost"] = costs
        return held_out

    def _solve(
        self, distances: Tensor, signs: Tensor, settings: Sequence[tuple[float, float]], task: Task
    ) -> tuple[Tensor, Tensor]:
        bounds = signs * signs.new_tensor([cost for _, cost in settings])[:, None]
        if self.class_weighted:
            positives, negatives = (signs > 0).sum(2, True), (signs < 0).sum(2, True)
            bounds *= torch.where(signs > 0, negatives.clamp(min=1) / positives, 1)
        stand_in = rough(self.costs)
        kinds = [(gamma, stand_in[cost]) for gamma, cost in settings]
        weights, biases, converged = solve(distances, bounds.flatten(0, 1), kinds * len(signs))
        if unfinished := int((~converged).sum()):
            task.observer.note(
                f"{unfinished} of {len(converged)} SVMs stopped short of their tolerance after "
                f"{MAX_STEPS} steps, so their scores are approximate. Lower costs converge sooner."
            )
        return weights.view_as(signs), biases.view(signs.shape[:2])
