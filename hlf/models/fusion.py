"""The rules that join channels' scores into confidences (Ekenel, Gao and Stiefelhagen, 2008).

In every rule, a channel with no input for a row drops out of that row.
"""

from abc import abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from annotated_types import Ge
from torch import Tensor, nn

from hlf.collection import ABSENT, PRESENT, UNJUDGED
from hlf.evaluation.ranking import average_precision
from hlf.models.task import Block, Detector, Fusion, Task
from hlf.splits.splitter import deal

KNEE = 20.0
SCORES_AT_ONCE = 1 << 22
LEAST_WEIGHT = 1e-12  # a channel with no AP still decides the rows that no other channel scores
REFOLDS = 3


def sigmoid(scores: Tensor) -> Tensor:
    """The logistic function in float64, within 3e-9, with tails that keep large scores apart.

    The exact function rounds to 1 from 37 on, so beyond ``KNEE`` scores grow logarithmically.
    """
    scores = scores.double()
    within = scores.clamp(-KNEE, KNEE)
    return (scores - within).abs_().log1p_().copysign_(scores).add_(within).sigmoid_()


@dataclass(kw_only=True, eq=False)
class Rule(Fusion):
    """A fusion that treats each row alone."""

    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        return self(held_out).masked_fill(_no_input(held_out), torch.nan)

    def forward(self, scores: Tensor) -> Tensor:
        rows = max(1, SCORES_AT_ONCE // scores.shape[1:].numel())
        joined = torch.cat([self.join(part) for part in scores.split(rows)])
        return joined.masked_fill_(_no_input(scores), 0).clamp_(0, 1)

    @abstractmethod
    def join(self, scores: Tensor) -> Tensor:
        """As ``forward``, with any value for rows that have no input."""


@dataclass(kw_only=True, eq=False)
class Sum(Rule, name="sum", version=1):
    """The mean of the channels' sigmoids.

    Attributes:
        min_margin: Scores nearer to 0 than this are left out, unless all of a row's are.
    """

    min_margin: Annotated[float, Ge(0)] = 0.0

    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        importance = self.importance(held_out, task).nan_to_num(0).clamp(min=LEAST_WEIGHT)
        self.state["weights"] = (importance / importance.sum(0)).contiguous()
        return super().fit(held_out, task)

    def importance(self, held_out: Tensor, task: Task) -> Tensor:
        """``(F, C)`` float64 weights, in any unit."""
        return held_out.new_ones(held_out.shape[1:], dtype=torch.float64)

    def shares(self) -> Tensor:
        return self.state["weights"]

    def join(self, scores: Tensor) -> Tensor:
        confident = scores.abs() >= self.min_margin
        weights = self.shares() * confident.where(confident.any(1, keepdim=True), ~scores.isnan())
        return sigmoid(scores).mul_(weights).nansum(1) / weights.sum(1)


@dataclass(kw_only=True, eq=False)
class WeightedSum(Sum, name="weighted_sum", version=1):
    """The 2008 rule: each channel's weight for a concept is its held-out AP there."""

    def importance(self, held_out: Tensor, task: Task) -> Tensor:
        return torch.stack([average_precision(one, task.labels) for one in held_out.unbind(1)])


@dataclass(kw_only=True, eq=False)
class GlobalSum(WeightedSum, name="global_sum", version=1):
    """Each channel has one weight for all concepts: its held-out mean AP."""

    def importance(self, held_out: Tensor, task: Task) -> Tensor:
        by_concept = super().importance(held_out, task)
        return by_concept.nanmean(1, keepdim=True).expand_as(by_concept)


@dataclass(kw_only=True, eq=False)
class Min(Rule, name="min", version=1):
    """The sigmoid of the lowest score."""

    def join(self, scores: Tensor) -> Tensor:
        return sigmoid(scores.nan_to_num(torch.inf).amin(1))


@dataclass(kw_only=True, eq=False)
class Max(Rule, name="max", version=1):
    """The sigmoid of the highest score."""

    def join(self, scores: Tensor) -> Tensor:
        return sigmoid(scores.nan_to_num(-torch.inf).amax(1))


@dataclass(kw_only=True, eq=False)
class Vote(Rule, name="vote", version=1):
    """The share of scores above 0. The mean sigmoid is one more voter, so it only breaks ties."""

    def join(self, scores: Tensor) -> Tensor:
        votes, voters = (scores > 0).sum(1), (~scores.isnan()).sum(1)
        return (votes + sigmoid(scores).nanmean(1)) / (voters + 1)


@dataclass(kw_only=True, eq=False)
class Correlation(Rule, name="correlation", version=1):
    """Another rule's confidences, each moved by those of the concepts that it correlates with.

    Concept ``c`` gains ``strength * corr(c, k) * s_k`` from every other ``k``. The result is
    mapped linearly from its possible range onto [0, 1], since clipping would make ties.
    """

    rule: Fusion
    strength: Annotated[float, Ge(0)] = 0.1

    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        self.state["correlation"] = _label_correlation(task.labels)
        return self._correct(self.rule.fit(held_out, task), _no_input(held_out))

    def join(self, scores: Tensor) -> Tensor:
        return self._correct(self.rule(scores), _no_input(scores))

    def shares(self) -> Tensor | None:
        return self.rule.shares()

    def _correct(self, confidences: Tensor, missing: Tensor) -> Tensor:
        mix = (self.strength * self.state["correlation"]).fill_diagonal_(1)
        known = (~missing).double()
        lowest, span = known @ mix.clamp(max=0), known @ mix.abs()
        corrected = (confidences.masked_fill(missing, 0) @ mix - lowest) / span
        return corrected.clamp(0, 1).masked_fill(missing, torch.nan)


@dataclass(kw_only=True, eq=False)
class Learned(Rule, name="learned", version=1):
    """A copy of ``detector`` per concept, fitted on that concept's standardised held-out scores.

    A missing score is replaced by the mean of the row's others. A concept whose held-out rows
    of either label are all of one group has nothing to validate on, and takes the plain sum.
    """

    detector: Detector

    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        mean = held_out.nanmean(0)
        spread = (held_out - mean).square().nanmean(0).sqrt()
        self.state = {"mean": mean, "spread": spread.masked_fill(spread == 0, 1)}
        inputs, confidences = self._standardise(held_out), sigmoid(held_out).nanmean(1)
        scored, fitted, self.copies = ~_no_input(held_out), [], nn.ModuleDict()
        alone = torch.arange(len(scored), device=scored.device)
        groups = alone if task.groups is None else task.groups
        with task.observer.progress("Learning the fusion", len(task.concepts)) as advance:
            for column, concept in enumerate(task.concepts):
                rows = scored[:, column]
                labels = task.labels[rows, column]
                folds = _usable_folds(labels, task.folds[rows], groups[rows])
                fitted.append(folds is not None)
                if folds is not None:
                    self.copies[str(column)] = detector = deepcopy(self.detector)
                    own = Task((concept,), labels[:, None], folds, task.seed, task.observer)
                    scores = detector.fit([Block(inputs[rows, :, column])], own)
                    confidences[rows, column] = sigmoid(scores[:, 0])
                advance(1)
        self.state["fitted"] = torch.tensor(fitted, device=held_out.device)
        return confidences

    def join(self, scores: Tensor) -> Tensor:
        inputs, confidences = self._standardise(scores), sigmoid(scores).nanmean(1)
        for column, detector in self.copies.items():
            block = Block(inputs[:, :, int(column)].contiguous())
            confidences[:, int(column)] = sigmoid(detector([block])[:, 0])
        return confidences

    def _standardise(self, scores: Tensor) -> Tensor:
        standard = (scores - self.state["mean"]) / self.state["spread"]
        filled = standard.where(~standard.isnan(), standard.nanmean(1, keepdim=True))
        return filled.nan_to_num(0).float()

    def restored(self) -> None:
        columns = self.state["fitted"].nonzero()[:, 0].tolist()
        self.copies = nn.ModuleDict({str(column): deepcopy(self.detector) for column in columns})


def _usable_folds(labels: Tensor, folds: Tensor, groups: Tensor) -> Tensor | None:
    """Folds, numbered from 0, that leave both of the ``(N,)`` labels to fit whichever is held out.

    Where the given ones do not, as with marked ``val`` rows, the groups are dealt anew.
    """

    def serve(folds: Tensor) -> bool:
        return all(len(folds[labels == side].unique()) > 1 for side in (PRESENT, ABSENT))

    if not serve(folds):
        arrays = labels[:, None].cpu().numpy(), groups.cpu().numpy()
        dealt = deal(*arrays, [1 / REFOLDS] * REFOLDS, np.random.default_rng(0))
        folds = torch.from_numpy(dealt).to(folds.device)
    return folds.unique(return_inverse=True)[1] if serve(folds) else None


def _label_correlation(labels: Tensor) -> Tensor:
    """``(C, C)`` Pearson correlation over the rows judged for both concepts; 0 if undefined."""
    present, judged = (labels == PRESENT).double(), (labels != UNJUDGED).double()
    rows, positives, both = judged.T @ judged, present.T @ judged, present.T @ present
    variance = positives * (rows - positives)
    correlation = (rows * both - positives * positives.T) / (variance * variance.T).sqrt()
    return correlation.nan_to_num(0).contiguous()


def _no_input(scores: Tensor) -> Tensor:
    return scores.isnan().all(1)
