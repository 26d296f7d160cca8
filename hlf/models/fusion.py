"""The rules that join channels' scores into confidences (Ekenel, Gao and Stiefelhagen, 2008).

In every rule, a channel with no input for a row drops out of that row.
"""

from abc import abstractmethod
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hlf.component import Learner
from hlf.data.collection import ABSENT, PRESENT, UNJUDGED
from hlf.data.splits import deal
from hlf.errors import InputError
from hlf.evaluation.ranking import average_precision
from hlf.models.base import Block, Detector, Fusion, Task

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


@dataclass(kw_only=True)
class Rule(Fusion):
    """A fusion that treats each row alone."""

    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        self.learn(held_out, task)
        return self.fuse(held_out).masked_fill(_no_input(held_out), torch.nan)

    def fuse(self, scores: Tensor) -> Tensor:
        rows = max(1, SCORES_AT_ONCE // scores.shape[1:].numel())
        joined = torch.cat([self.join(part) for part in scores.split(rows)])
        return joined.masked_fill_(_no_input(scores), 0).clamp_(0, 1)

    def learn(self, held_out: Tensor, task: Task) -> None:
        """Fill ``state``, in rules that have something to learn."""

    @abstractmethod
    def join(self, scores: Tensor) -> Tensor:
        """As ``fuse``, with any value for rows that have no input."""


@dataclass(kw_only=True)
class Sum(Rule):
    """The mean of the channels' sigmoids.

    Attributes:
        min_margin: Scores nearer to 0 than this are left out, unless all of a row's are.
    """

    min_margin: float = 0.0

    def __post_init__(self) -> None:
        _check_not_negative("min_margin", self.min_margin)

    def learn(self, held_out: Tensor, task: Task) -> None:
        merit = self.merit(held_out, task).nan_to_num(0).clamp(min=LEAST_WEIGHT)
        self.state["weights"] = (merit / merit.sum(0)).contiguous()

    def merit(self, held_out: Tensor, task: Task) -> Tensor:
        """``(F, C)`` float64 weights, in any unit."""
        return held_out.new_ones(held_out.shape[1:], dtype=torch.float64)

    def weights(self) -> Tensor:
        return self.state["weights"]

    def join(self, scores: Tensor) -> Tensor:
        confident = scores.abs() >= self.min_margin
        weights = self.weights() * confident.where(confident.any(1, keepdim=True), ~scores.isnan())
        return sigmoid(scores).mul_(weights).nansum(1) / weights.sum(1)


@dataclass(kw_only=True)
class WeightedSum(Sum):
    """The 2008 rule: each channel's weight for a concept is its held-out AP there."""

    def merit(self, held_out: Tensor, task: Task) -> Tensor:
        return torch.stack([average_precision(one, task.labels) for one in held_out.unbind(1)])


@dataclass(kw_only=True)
class GlobalSum(WeightedSum):
    """Each channel has one weight for all concepts: its held-out mean AP."""

    def merit(self, held_out: Tensor, task: Task) -> Tensor:
        by_concept = super().merit(held_out, task)
        return by_concept.nanmean(1, keepdim=True).expand_as(by_concept)


@dataclass(kw_only=True)
class Min(Rule):
    """The sigmoid of the lowest score."""

    def join(self, scores: Tensor) -> Tensor:
        return sigmoid(scores.nan_to_num(torch.inf).amin(1))


@dataclass(kw_only=True)
class Max(Rule):
    """The sigmoid of the highest score."""

    def join(self, scores: Tensor) -> Tensor:
        return sigmoid(scores.nan_to_num(-torch.inf).amax(1))


@dataclass(kw_only=True)
class Vote(Rule):
    """The share of scores above 0. The mean sigmoid is one more voter, so it only breaks ties."""

    def join(self, scores: Tensor) -> Tensor:
        votes, voters = (scores > 0).sum(1), (~scores.isnan()).sum(1)
        return (votes + sigmoid(scores).nanmean(1)) / (voters + 1)


@dataclass(kw_only=True)
class Correlation(Rule):
    """Another rule's confidences, each moved by those of the concepts that it correlates with.

    Concept ``c`` gains ``strength * corr(c, k) * s_k`` from every other ``k``. The result is
    mapped linearly from its possible range onto [0, 1], since clipping would make ties.
    """

    rule: Fusion
    strength: float = 0.1

    def __post_init__(self) -> None:
        _check_not_negative("strength", self.strength)

    def fit(self, held_out: Tensor, task: Task) -> Tensor:
        self.state["correlation"] = _label_correlation(task.labels)
        return self._correct(self.rule.fit(held_out, task), _no_input(held_out))

    def join(self, scores: Tensor) -> Tensor:
        return self._correct(self.rule.fuse(scores), _no_input(scores))

    def weights(self) -> Tensor | None:
        return self.rule.weights()

    def _correct(self, confidences: Tensor, missing: Tensor) -> Tensor:
        mix = (self.strength * self.state["correlation"]).fill_diagonal_(1)
        known = (~missing).double()
        lowest, span = known @ mix.clamp(max=0), known @ mix.abs()
        corrected = (confidences.masked_fill(missing, 0) @ mix - lowest) / span
        return corrected.clamp(0, 1).masked_fill(missing, torch.nan)


@dataclass(kw_only=True)
class Learned(Rule):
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
        scored, fitted = ~_no_input(held_out), []
        alone = torch.arange(len(scored), device=scored.device)
        groups = alone if task.groups is None else task.groups
        with task.observer.progress("Learning the fusion", len(task.concepts)) as advance:
            for column, concept in enumerate(task.concepts):
                rows = scored[:, column]
                labels = task.labels[rows, column]
                folds = _usable_folds(labels, task.folds[rows], groups[rows])
                fitted.append(folds is not None)
                if folds is not None:
                    detector = deepcopy(self.detector)
                    own = Task((concept,), labels[:, None], folds, task.seed, task.observer)
                    scores = detector.fit([Block(inputs[rows, :, column])], own)
                    confidences[rows, column] = sigmoid(scores[:, 0])
                    for prefix, part in _learners(detector, column):
                        self.state |= {prefix + key: value for key, value in part.state.items()}
                advance(1)
        self.state["fitted"] = torch.tensor(fitted, device=held_out.device)
        return confidences

    def join(self, scores: Tensor) -> Tensor:
        inputs, confidences = self._standardise(scores), sigmoid(scores).nanmean(1)
        for column in self.state["fitted"].nonzero()[:, 0].tolist():
            block = Block(inputs[:, :, column].contiguous())
            confidences[:, column] = sigmoid(self._restore(column).score([block])[:, 0])
        return confidences

    def _standardise(self, scores: Tensor) -> Tensor:
        standard = (scores - self.state["mean"]) / self.state["spread"]
        filled = standard.where(~standard.isnan(), standard.nanmean(1, keepdim=True))
        return filled.nan_to_num(0).float()

    def _restore(self, column: int) -> Detector:
        detector = deepcopy(self.detector)
        for prefix, part in _learners(detector, column):
            keys = (key for key in self.state if key.startswith(prefix))
            part.state = {key.removeprefix(prefix): self.state[key] for key in keys}
        return detector


def _learners(detector: Detector, column: int) -> list[tuple[str, Learner]]:
    """The parts of one concept's detector that learn, each with the prefix of its state's keys."""
    parts = (part for _, part in detector.walk() if isinstance(part, Learner))
    return [(f"{column}/{number}/", part) for number, part in enumerate(parts)]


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


def _check_not_negative(setting: str, value: float) -> None:
    if not (isinstance(value, int | float) and 0 <= value < torch.inf):
        raise InputError(f"fusion.{setting} must be a number from 0 up, not {value!r}.")
