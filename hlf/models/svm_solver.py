"""Many hinge-loss SVMs on one distance matrix, solved together by ADMM.

With ``w = y * alpha``, the dual is to minimise ``w K w / 2 - y w`` where ``sum(w) = 0`` and each
``w`` lies between 0 and ``y * cost``. ADMM alternates between the quadratic with its equality,
which is one product with the inverse of ``K + rho I``, and the box, which is a clamp. Problems on
the same rows and gamma share that inverse. The stopping rule is LIBSVM's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from hlf.models.kernels import same_rows, to_kernel

TOLERANCE = 1e-3
MAX_STEPS = 2000
_STEPS_PER_CHECK = 10
_RELAXATION = 1.8
_CPU_BATCH, _GPU_BATCH = 2**21, 2**27  # kernel entries: what fits a cache, and what fills a GPU


class Solution(NamedTuple):
    """``(P, S)`` weights, ``(P,)`` biases, and ``(P,)`` whether each problem met the tolerance."""

    weights: Tensor
    biases: Tensor
    converged: Tensor


@dataclass(frozen=True)
class _Family:
    """Problems with the same kernel matrix."""

    problems: list[int]
    gamma: float
    size: int


def solve(distances: Tensor, bounds: Tensor, gammas: Sequence[float], cost: float) -> Solution:
    """Fit ``P`` SVMs with the kernels ``exp(-gamma * distances)``.

    A problem that lacks a class has no weights, and a bias of 1 if it has positives, or else -1.

    Args:
        distances: ``(S, S)``.
        bounds: ``(P, S)`` cost of each row: negated for negatives, and 0 for rows left out.
        gammas: One for each problem.
        cost: A typical cost. It sets the step size, and so the speed but not the solution.
    """
    has_positives = (bounds > 0).any(1)
    fitted = (bounds != 0) & (has_positives & (bounds < 0).any(1))[:, None]
    solution = Solution(
        torch.zeros_like(bounds), has_positives * 2.0 - 1, torch.ones_like(has_positives)
    )
    for batch in _batches(fitted, gammas):
        problems = torch.tensor([family.problems for family in batch], device=bounds.device)
        # Rows that a family leaves out come last, and pad it to the size of the batch.
        rows = (~fitted[problems[:, 0]]).byte().argsort(stable=True)[:, : batch[0].size]
        places = problems[:, :, None], rows[:, None]
        kernels = _submatrices(distances, rows)
        to_kernel(kernels, kernels.new_tensor([[[f.gamma]] for f in batch]), out=kernels)
        weights, biases, converged = _admm(kernels, bounds[places], cost)
        solution.weights[places] = weights
        solution.biases[problems], solution.converged[problems] = biases, converged
    return solution


def _batches(fitted: Tensor, gammas: Sequence[float]) -> Iterator[list[_Family]]:
    """Families of like shape, the largest first."""
    sizes = fitted.sum(1).tolist()
    families = [
        _Family([p for p in group if gammas[p] == gamma], gamma, sizes[group[0]])
        for group in same_rows(fitted)
        for gamma in sorted({gammas[p] for p in group})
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


def _submatrices(matrix: Tensor, rows: Tensor) -> Tensor:
    """``(B, n, n)`` from ``(B, n)`` indices."""
    if matrix.is_cuda:
        return matrix[rows[:, :, None], rows[:, None]]
    strips = matrix.index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return strips.gather(2, rows[:, None].expand(-1, rows.shape[1], -1))


def _admm(kernels: Tensor, bounds: Tensor, cost: float) -> Solution:
    """Solve ``(B, P)`` problems with ``(B, n, n)`` kernels and ``(B, P, n)`` bounds."""
    signs, low, high = bounds.sign(), bounds.clamp(max=0), bounds.clamp(min=0)
    real = signs[:, :1].abs()
    kernels.mul_(real).mul_(real.mT)
    # The best rho follows the kernel's small eigenvalues, which grow as its mean falls.
    mean = kernels.sum((1, 2), keepdim=True) / real.sum(2, keepdim=True).square()
    rho = (0.8 * (1 - mean) / cost**0.5).clamp(min=0.02)
    step = _constrained_inverse(kernels, rho, real).mul_(_RELAXATION * rho)
    pull = signs / rho

    state, weights = torch.zeros_like(bounds), torch.zeros_like(bounds)
    found, biases = weights.clone(), torch.zeros_like(bounds[..., 0])
    done = torch.zeros_like(biases, dtype=torch.bool)
    for _ in range(MAX_STEPS // _STEPS_PER_CHECK):
        for _ in range(_STEPS_PER_CHECK):
            reflected = torch.add(pull, weights, alpha=2).sub_(state)
            state.sub_(weights, alpha=_RELAXATION).baddbmm_(reflected, step)
            torch.clamp(state, low, high, out=weights)
        # Each row that can still move bounds the bias from one side.
        wanted_bias = torch.baddbmm(signs, weights, kernels, alpha=-1)
        at_least = wanted_bias.where(weights < high, -torch.inf).amax(2)
        at_most = wanted_bias.where(weights > low, torch.inf).amin(2)
        # A finished problem is frozen, so that slower batch mates do not change it.
        found = found.where(done[..., None], weights)
        biases = biases.where(done, ((at_least + at_most) / 2).nan_to_num(0, 0, 0))
        balanced = weights.sum(2).abs() < 10 * TOLERANCE * high.amax(2).clamp(max=1)
        done |= (at_least - at_most < TOLERANCE) & balanced
        if done.all():
            break
    return Solution(found, biases, done)


def _constrained_inverse(kernels: Tensor, rho: Tensor, real: Tensor) -> Tensor:
    """The inverse of ``K + rho I`` among the vectors that sum to 0 over the ``real`` rows."""
    shifted = kernels.clone()
    shifted.diagonal(dim1=1, dim2=2).add_(rho[..., 0])
    inverse = _invert(shifted)
    sums = real @ inverse
    return inverse.baddbmm_(sums.mT, sums / sums.sum(2, keepdim=True), alpha=-1)


def _invert(matrices: Tensor) -> Tensor:
    return torch.cholesky_inverse(torch.linalg.cholesky(matrices.mT)).mT
