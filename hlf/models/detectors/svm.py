"""A hinge-loss SVM for each concept (Ekenel et al., 2008, section III), all solved by ADMM.

With ``w = y * alpha``, the dual is to minimise ``w K w / 2 - y w`` where ``sum(w) = 0`` and each
``w`` lies between 0 and ``y * cost``. ADMM alternates between the quadratic with its equality,
which is a linear solve with ``K + rho I``, and the box, which is a clamp. Problems on the same
rows, with one gamma and like costs, share one factorisation. The stopping rule is LIBSVM's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, NamedTuple

import torch
from annotated_types import Interval
from torch import Tensor

from hlf.component import Positive
from hlf.models.detectors.kernels import Grid, KernelDetector, same_rows, submatrices, to_kernel
from hlf.models.task import Block, Task

TOLERANCE = 1e-3
MAX_STEPS = 2000
_STEPS_PER_CHECK = 10
_RELAXATION = 1.8
_LEAST_RHO = 0.02  # keeps a kernel with duplicate rows definite in float32
_CPU_PANEL = 256
_SMALLEST_HALF = 160
_CPU_BATCH, _GPU_BATCH = 2**21, 2**27  # kernel entries: what fits a cache, and what fills a GPU
# ``(P, S)`` weights, ``(P,)`` biases, and ``(P,)`` whether each problem met the tolerance.
Solution = tuple[Tensor, Tensor, Tensor]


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
        return self._search(blocks, task, "cost", self.costs, self.negatives_per_positive)

    def _solve(
        self, distances: Tensor, signs: Tensor, settings: Sequence[tuple[float, ...]], task: Task
    ) -> tuple[Tensor, Tensor]:
        bounds = signs * signs.new_tensor([cost for _, cost, _ in settings])[:, None]
        if self.class_weighted:
            positives, negatives = (signs > 0).sum(2, True), (signs < 0).sum(2, True)
            bounds *= torch.where(signs > 0, negatives.clamp(min=1) / positives, 1)
        kinds = [(gamma, rough) for gamma, _, rough in settings]
        weights, biases, converged = solve(distances, bounds.flatten(0, 1), kinds * len(signs))
        if unfinished := int((~converged).sum()):
            task.observer.note(
                f"{unfinished} of {len(converged)} SVMs stopped short of their tolerance after "
                f"{MAX_STEPS} steps, so their scores are approximate. Lower costs converge sooner."
            )
        return weights.view_as(signs), biases.view(signs.shape[:2])


class _Family(NamedTuple):
    """Problems with the same kernel matrix."""

    problems: list[int]
    setting: tuple[float, float]
    size: int


def solve(distances: Tensor, bounds: Tensor, settings: Sequence[tuple[float, float]]) -> Solution:
    """Fit ``P`` SVMs with the kernels ``exp(-gamma * distances)``.

    A problem that lacks a class has no weights, and a bias of 1 if it has positives, or else -1.

    Args:
        distances: ``(S, S)``.
        bounds: ``(P, S)`` cost of each row: negated for negatives, and 0 for rows left out.
        settings: Each problem's gamma and rough cost. The latter sets the speed but not the
            solution, and problems share a factorisation only if it is equal.
    """
    has_positives = (bounds > 0).any(1)
    fitted = (bounds != 0) & (has_positives & (bounds < 0).any(1))[:, None]
    weights, biases = torch.zeros_like(bounds), has_positives * 2.0 - 1
    converged = torch.ones_like(has_positives)
    for batch in _batches(fitted, settings):
        problems = torch.tensor([family.problems for family in batch], device=bounds.device)
        # Rows that a family leaves out come last, and pad it to the size of the batch.
        rows = (~fitted[problems[:, 0]]).byte().argsort(stable=True)[:, : batch[0].size]
        places = problems[:, :, None], rows[:, None]
        kernels = submatrices(distances, rows)
        gammas, costs = kernels.new_tensor([family.setting for family in batch]).T[..., None, None]
        to_kernel(kernels, gammas, out=kernels)
        solved = _admm(kernels, bounds[places], costs)
        weights[places], biases[problems], converged[problems] = solved
    return weights, biases, converged


def _batches(fitted: Tensor, settings: Sequence[tuple[float, float]]) -> Iterator[list[_Family]]:
    """Families of like shape, the largest first."""
    sizes = fitted.sum(1).tolist()
    families = [
        _Family([p for p in group if settings[p] == setting], setting, sizes[group[0]])
        for group in same_rows(fitted)
        for setting in sorted({settings[p] for p in group})
        if sizes[group[0]]
    ]
    families.sort(key=lambda family: (len(family.problems), family.size), reverse=True)
    # Padding costs a CPU its full price; a GPU loses more by launching further batches.
    entries, least_share = (_GPU_BATCH, 0.3) if fitted.is_cuda else (_CPU_BATCH, 0.8)
    while families:
        first = families[0]
        batch = [
            family
            for family in families[: max(1, entries // first.size**2)]
            if len(family.problems) == len(first.problems)
            and family.size >= least_share * first.size
        ]
        yield batch
        del families[: len(batch)]


def _admm(kernels: Tensor, bounds: Tensor, costs: Tensor) -> Solution:
    """Solve ``(B, P)`` problems with ``(B, n, n)`` kernels and ``(B, P, n)`` bounds."""
    signs, low, high = bounds.sign(), bounds.clamp(max=0), bounds.clamp(min=0)
    real = signs[:, :1].abs()
    kernels.mul_(real).mul_(real.mT)
    # The best rho follows the kernel's small eigenvalues, which grow as its mean falls.
    mean = kernels.sum((1, 2), keepdim=True) / real.sum(2, keepdim=True).square()
    rho = (0.9 * ((1 - mean).clamp(min=0) / costs).sqrt()).clamp(min=_LEAST_RHO)
    panels = _factorise(kernels, rho)
    kernels -= mean  # only shifts the bias, and keeps large weights from cancelling in float32
    # Adding this vector, whose sum is 1, changes the gradient equally on all rows.
    rebalance = _divide_in_place(real.clone(), panels)
    rebalance /= rebalance.sum(2, True)
    allowed_excess = 10 * TOLERANCE * high.amax(2, True).clamp(max=1)

    states = bounds.new_zeros(_STEPS_PER_CHECK + 1, *bounds.shape)
    weights, found = torch.zeros_like(bounds), torch.zeros_like(bounds)
    biases = torch.zeros_like(bounds[..., :1])
    done, smallest_move = biases != 0, torch.full_like(biases, torch.inf)
    pull, anchor = signs / rho, torch.zeros_like(bounds)
    for _ in range(MAX_STEPS // _STEPS_PER_CHECK):
        for state, following in pairwise(states):
            reflected = torch.add(pull, weights, alpha=2).sub_(state)
            free = torch.addcmul(anchor, rho, _divide_in_place(reflected, panels))
            free.addcmul_(free.sum(2, True), rebalance, value=-1)
            torch.add(state, free.sub_(weights), alpha=_RELAXATION, out=following)
            torch.clamp(following, low, high, out=weights)
        limit, move = _extrapolate(states)
        # Plain steps always converge, so they take over after a jump that did harm.
        states[0] = limit.where((move < smallest_move) & limit.isfinite(), states[-1])
        smallest_move = smallest_move.minimum(move)
        torch.clamp(states[0], low, high, out=weights)

        # Each row that can still move bounds the bias from one side.
        wanted_bias = torch.baddbmm(signs, weights, kernels, alpha=-1)
        at_least = wanted_bias.where(weights < high, -torch.inf).amax(2, True)
        at_most = wanted_bias.where(weights > low, torch.inf).amin(2, True)
        bias, excess = ((at_least + at_most) / 2).nan_to_num(0, 0, 0), weights.sum(2, True)
        # A finished problem is frozen, so that slower batch mates do not change it.
        found, biases = found.where(done, weights), biases.where(done, bias - mean * excess)
        done |= (at_least - at_most < TOLERANCE) & (excess.abs() < allowed_excess)
        if done.all():
            break
        # Stepping from the exact gradient here cancels the rounding error of the factors.
        pull, anchor = (wanted_bias - bias) * real / rho - weights, weights.clone()
    return found, biases[..., 0], done[..., 0]


def _extrapolate(states: Tensor) -> tuple[Tensor, Tensor]:
    """Where ``(steps + 1, B, P, n)`` states are heading, and their last move's squared length.

    This is reduced rank extrapolation: the mix of the states whose moves cancel best.
    """
    moves = states.diff(dim=0).permute(1, 2, 0, 3).double()
    gram = moves @ moves.mT
    last = gram[..., -1, -1:].clone()
    gram.diagonal(dim1=2, dim2=3).add_(1e-6 * last)
    mix = torch.linalg.solve_ex(gram, torch.ones_like(gram[..., :1])).result
    mix = (mix / mix.sum(2, True)).float().permute(2, 0, 1, 3)
    return states[-1] + (mix * (states[1:] - states[-1])).sum(0), last.float()


def _factorise(kernels: Tensor, rho: Tensor) -> list[Tensor]:
    """Factor ``K + rho I`` as ``U.T D U`` in blocks of rows, each kept as ``[D^-1, -U]``.

    A CPU takes many blocks, for a third of an inverse's arithmetic. A GPU takes one, the inverse
    itself, so that a step is a single product.
    """
    size = kernels.shape[1]
    height = size if kernels.is_cuda else _CPU_PANEL
    panels = [kernels[:, top : top + height, top:].clone() for top in range(0, size, height)]
    for index, panel in enumerate(panels):
        pivot, across = panel[..., :height], panel[..., height:]
        pivot.diagonal(dim1=1, dim2=2).add_(rho[..., 0])
        # Updating through the pivot's inverse instead of its root would square the rounding error.
        root = _inverse_root(pivot)
        whitened = root @ across
        for later in panels[index + 1 :]:
            tail = whitened[..., -later.shape[2] :]
            later.baddbmm_(tail[..., :height].mT, tail, alpha=-1)
        pivot.copy_(root.mT @ root)
        torch.neg(root.mT @ whitened, out=across)
    return panels


def _divide_in_place(vectors: Tensor, panels: list[Tensor]) -> Tensor:
    """Multiply ``(B, P, n)`` vectors by the inverse of the matrices that were factorised."""
    for panel in panels[:-1]:
        height, width = panel.shape[1:]
        tail = vectors[..., -width:]
        tail[..., height:].add_(tail[..., :height] @ panel[..., height:])
    for panel in reversed(panels):
        height, width = panel.shape[1:]
        tail = vectors[..., -width:]
        tail[..., :height] = tail @ panel.mT
    return vectors


def _inverse_root(matrices: Tensor) -> Tensor:
    """The inverses of the Cholesky factors, by halves, so that batched products do the work."""
    size = matrices.shape[1]
    if size <= _SMALLEST_HALF:
        identity = torch.eye(size, device=matrices.device).expand_as(matrices)
        factor = torch.linalg.cholesky_ex(matrices).L
        return torch.linalg.solve_triangular(factor, identity, upper=False)
    half = size // 32 * 16
    first = _inverse_root(matrices[:, :half, :half])
    below = matrices[:, half:, :half] @ first.mT
    second = _inverse_root(torch.baddbmm(matrices[:, half:, half:], below, below.mT, alpha=-1))
    root = matrices.new_zeros(matrices.shape)
    root[:, :half, :half], root[:, half:, half:] = first, second
    root[:, half:, :half] -= second @ below @ first
    return root
