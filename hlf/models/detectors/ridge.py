"""Kernel ridge regression on all judged rows, with scores calibrated to logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Annotated

import torch
from annotated_types import Interval
from torch import Tensor
from torch.nn.functional import softplus

from hlf.collection import ABSENT, PRESENT
from hlf.models.detectors.kernels import Grid, KernelDetector, same_rows, submatrices, to_kernel
from hlf.models.task import Block, Task

_MARGIN = 0.05  # see kernels.choose
_CALIBRATED_AT_ONCE = 32  # concepts
_TOLERANCE = 1e-4  # of the residual, relative to the targets
_MAX_STEPS = 500
_LEAST_SHIFT = 0.02  # keeps a kernel with duplicate rows definite in float32
_LEAST_SLOPE = 0.05  # logits per standard deviation of the scores


@dataclass(kw_only=True, eq=False)
class KernelRidge(KernelDetector, name="ridge", version=1):
    """Scores are logits. ``state["penalty"]`` and ``state["gamma"]`` hold each concept's choice.

    Attributes:
        penalties: The values to try of what is added to the kernel's diagonal.
    """

    penalties: Grid[Annotated[float, Interval(ge=1e-3, le=1e4)]] = (0.1, 0.3, 1.0)

    def fit(self, blocks: Sequence[Block], task: Task) -> Tensor:
        held_out = self._search(blocks, task, "penalty", self.penalties, margin=_MARGIN)
        parts = (whole.split(_CALIBRATED_AT_ONCE, 1) for whole in (held_out, task.labels))
        slope, intercept = torch.cat(list(map(platt, *parts)), dim=1)
        self.state["weights"] *= slope[:, None]
        self.state["bias"] = self.state["bias"] * slope + intercept
        return held_out * slope + intercept

    def _solve(
        self, distances: Tensor, signs: Tensor, settings: Sequence[tuple[float, ...]], task: Task
    ) -> tuple[Tensor, Tensor]:
        fitted = signs != 0
        prevalence = (signs > 0).sum(2) / fitted.sum(2).clamp(min=1)
        targets = (signs.clamp(min=0) - prevalence[..., None]) * fitted
        weights = torch.zeros_like(signs)
        kinds = [(gamma, rough) for gamma, _, rough in settings]
        for fold in range(len(signs)):
            for members in _sharing(fitted[fold]):
                rows = fitted[fold, members].any(0).nonzero()[:, 0]
                is_whole = len(rows) == len(distances)
                among = distances if is_whole else submatrices(distances, rows[None])[0]
                kernel = torch.empty_like(among)
                for gamma, band in {kinds[p] for p in members}:
                    problems = [p for p in members if kinds[p] == (gamma, band)]
                    places = fold, rows.new_tensor(problems)[:, None], rows
                    weights[places] = regress(
                        to_kernel(among, gamma, out=kernel),
                        targets[places],
                        fitted[places],
                        [settings[p][1] for p in problems],
                    )
        return weights, prevalence


def _sharing(fitted: Tensor) -> Iterator[list[int]]:
    """Split the problems with ``(P, S)`` masks into groups that share factorisations.

    Problems on few of the rows are cheaper on a small matrix of their own.
    """
    sizes, everyone = fitted.sum(1).tolist(), int(fitted.any(0).sum())
    shared = []
    for group in same_rows(fitted):
        if sizes[group[0]] > everyone / 3:
            shared += group
        elif sizes[group[0]]:
            yield group
    if shared:
        yield shared


def regress(kernel: Tensor, targets: Tensor, fitted: Tensor, penalties: Sequence[float]) -> Tensor:
    """Solve ``(K + penalty I) w = targets`` for ``P`` problems, each on its own rows.

    One Cholesky factor, for all rows and a middle penalty, preconditions conjugate gradients.
    A problem that matches it takes one step, and the others take about ten.

    Args:
        kernel: ``(S, S)`` with a unit diagonal.
        targets: ``(P, S)``, zero outside ``fitted``.
        fitted: ``(P, S)`` mask of each problem's rows.
    """
    kernel.fill_diagonal_(1 + max(geometric_mean(set(penalties)), _LEAST_SHIFT))
    factor = torch.linalg.cholesky(kernel.T)  # column-major input saves a transposing copy
    kernel.fill_diagonal_(1)
    penalty = targets.new_tensor(penalties)[:, None]

    weights, direction = torch.zeros_like(targets), torch.zeros_like(targets)
    residual, previous = targets.clone(), torch.ones_like(penalty)
    goal = _TOLERANCE * targets.norm(dim=1, keepdim=True)
    for _ in range(_MAX_STEPS):
        active = residual.norm(dim=1, keepdim=True) > goal
        if not active.any():
            break
        halfway = torch.linalg.solve_triangular(factor, residual.T, upper=False)
        guess = torch.linalg.solve_triangular(factor.T, halfway, upper=True).T * fitted
        progress = (guess * residual).sum(1, keepdim=True)
        direction = (guess + progress / previous * direction).where(active, 0)
        image = torch.addmm(penalty * direction, direction, kernel) * fitted
        length = (progress / (direction * image).sum(1, keepdim=True)).where(active, 0)
        weights += length * direction
        residual -= length * image
        previous = progress
    return weights


def platt(scores: Tensor, labels: Tensor) -> Tensor:
    """``(2, C)`` positive slopes and intercepts that turn ``(N, C)`` scores into logits.

    This is logistic regression on Platt's softened labels, with a weak prior that keeps it finite
    when a class is missing. NaN scores and unjudged rows are left out.
    """
    positive, negative = ((labels == state) & ~scores.isnan() for state in (PRESENT, ABSENT))
    counted, positives, negatives = positive | negative, positive.sum(0), negative.sum(0)
    count = counted.sum(0).clamp(min=1)
    scores = scores.double().where(counted, 0)
    mean = scores.sum(0) / count
    centred = (scores - mean) * counted
    spread = (centred.square().sum(0) / count).sqrt().clamp(min=1e-3).where(count > 1, 0.25)
    x = centred / spread
    target = torch.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    base_rate = ((positives + 1) / (positives + negatives + 2)).double().logit()
    prior, firmness = torch.stack([torch.ones_like(mean), base_rate]), 0.1

    best, step = prior, torch.zeros_like(prior)
    least = torch.full_like(mean, torch.inf)
    for _ in range(40):  # Newton's method; a step that raises the loss is halved
        trial = best - step
        logits = trial[0] * x + trial[1]
        loss = ((softplus(logits) - target * logits) * counted).sum(0)
        loss += firmness / 2 * (trial - prior).square().sum(0)
        chance = logits.sigmoid()
        error, curvature = (chance - target) * counted, chance * (1 - chance) * counted
        gradient = torch.stack([(error * x).sum(0), error.sum(0)]) + firmness * (trial - prior)
        a, b = (curvature * x * x).sum(0) + firmness, (curvature * x).sum(0)
        c = curvature.sum(0) + firmness
        newton = (torch.stack([c, a]) * gradient - b * gradient.flip(0)) / (a * c - b * b)
        better = loss <= least
        best, least = trial.where(better, best), loss.minimum(least)
        step = newton.where(better, step / 2)
        if step.abs().max() < 1e-6:
            break
    slope = best[0].clamp(min=_LEAST_SLOPE) / spread
    intercept = best[1].where(best[0] > _LEAST_SLOPE, base_rate) - slope * mean
    return torch.stack([slope, intercept]).float()
