"""Finding pictures that are the same but for noise, resizing, compression or a small shift.

All of it works on ``(N, 1024)`` uint8 miniatures, which are 32x32 grey levels. Only local detail
counts, so pictures that merely share a layout, such as sky over grass, are not alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from hlf.splits.duplicates import Groups, components

SIDE = 32
_FINE, _COARSE = 0.8, 2.0  # the blurs, in cells, between which detail lies
_NOISE = 2.0  # grey levels of detail that are not worth magnifying
_REACH = 2  # cells by which a copy may be shifted, each way
# The least likeness of copies, which about one Corel photo in 200 has with another photo there.
# The higher ones tell copies apart within a crowd of pictures that are all alike.
_LIKENESSES = (0.8, 0.9, 0.96, 0.99)
_WORTH_COMPARING, _SAME_FINGERPRINT = 0.6, 0.94  # cosines
_NEIGHBOURS, _TREES, _LEAF = 3, 8, 1024
_AT_ONCE = 2048


@dataclass(frozen=True)
class Copies:
    """Pairs among distinct miniatures. ``distinct`` gives each picture's number among those."""

    distinct: Groups
    pairs: NDArray[np.intp]
    likeness: NDArray[np.float32]

    def groups(self, largest: float = np.inf) -> Groups:
        """Number the pictures so that copies share a number.

        A group of more than ``largest`` is a scene that was shot again and again. It falls into
        groups of closer copies and, at worst, into identical pictures.
        """
        count = int(self.distinct.max(initial=-1)) + 1
        groups = np.arange(count)
        for level, least in reversed(list(enumerate(_LIKENESSES, 1))):
            joined = components(self.pairs[:, self.likeness >= least], count)
            fits = np.bincount(joined[self.distinct])[joined] <= largest
            groups[fits] = level * count + joined[fits]
        return groups[self.distinct]


def find_copies(miniatures: NDArray[np.uint8]) -> Copies:
    rows = np.ascontiguousarray(miniatures).view(f"V{SIDE * SIDE}")[:, 0]
    _, first, distinct = np.unique(rows, return_index=True, return_inverse=True)
    pictures = torch.from_numpy(miniatures[first])
    points = _points(fingerprints(pictures))
    pairs, likeness = np.zeros((2, 0), np.intp), np.zeros(0, np.float32)
    standing = np.arange(len(first))
    while len(standing):
        near = standing[_near_pairs(points[standing])]
        alike = torch.cat([_likeness(*pictures[p]) for p in torch.tensor(near).split(_AT_ONCE, 1)])
        pairs, likeness = np.hstack([pairs, near]), np.concatenate([likeness, alike.numpy()])
        # The members of a large group hide its other neighbours, so one then stands for all.
        joined = components(pairs[:, likeness >= _LIKENESSES[0]], len(first))[standing]
        _, leaders, sizes = np.unique(joined, return_index=True, return_counts=True)
        standing = standing[leaders] if sizes.max() > _NEIGHBOURS else standing[:0]
    return Copies(distinct, pairs, likeness)


def is_black(miniatures: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """As a tape's leader is, with its noise."""
    brightest = miniatures.max(1, initial=0)
    return (brightest <= 32) & (brightest - miniatures.min(1, initial=255) <= 8)


def fingerprints(miniatures: Tensor) -> Tensor:
    """``(N, 122)`` int8: how strong the detail is at each low frequency.

    Without the phases, a shift changes little, and the picture cannot be made out.
    """
    down, across = torch.fft.fftfreq(SIDE, 1 / SIDE)[:, None], torch.arange(SIDE // 2 + 1)
    radius = (down**2 + across**2).sqrt()
    kept = (radius > 1.5) & (radius <= 9) & ((across > 0) | (down > 0))
    fine, coarse = (torch.exp(-2 * (torch.pi * radius / SIDE * s) ** 2) for s in (_FINE, _COARSE))
    flattening = (radius / (fine - coarse))[kept]  # photos' amplitudes fall as 1 / frequency
    taper = torch.hann_window(SIDE + 2, periodic=False)[1:-1].sqrt()

    def of(some: Tensor) -> Tensor:
        spectra = torch.fft.rfft2(_detail(some) * taper * taper[:, None])
        strengths = (spectra[:, kept].abs() * flattening).sqrt()
        strengths -= strengths.mean(1, keepdim=True)
        return (127 * normalize(strengths, p=torch.inf, eps=0.1)).round().char()

    return torch.cat([of(some) for some in miniatures.split(_AT_ONCE)])


def resembles_any(wanted: Tensor, known: Tensor) -> NDArray[np.bool_]:
    """Which of the ``wanted`` fingerprints are those of a picture among the ``known``."""
    points, found = _points(torch.cat([wanted, known])), torch.zeros(len(wanted), dtype=torch.bool)
    for leaf in _leaves(points):
        ours, theirs = leaf[leaf < len(wanted)], leaf[leaf >= len(wanted)]
        found[ours] |= (points[ours] @ points[theirs].T >= _SAME_FINGERPRINT).any(1)
    return found.numpy()


def _points(prints: Tensor) -> Tensor:
    return normalize(prints.float())


def _blurred(planes: Tensor, deviation: float) -> Tensor:
    cells = torch.arange(SIDE)
    weights = torch.softmax(-((cells[:, None] - cells) ** 2) / (2 * deviation**2), dim=1)
    weights = torch.threshold(weights, 1e-6, 0)  # tiny values slow a CPU
    return weights @ planes @ weights.T


def _detail(miniatures: Tensor) -> Tensor:
    """``(N, 32, 32)``: a difference of Gaussians, divided by its local strength."""
    planes = miniatures.view(-1, SIDE, SIDE).float()
    planes -= planes.mean((1, 2), keepdim=True)
    detail = _blurred(planes, _FINE) - _blurred(planes, _COARSE)
    return detail * (_blurred(detail.square(), _COARSE) + _NOISE**2).rsqrt()


def _likeness(first: Tensor, second: Tensor) -> Tensor:
    """``(N,)``: the correlation of two pictures' detail at the best shift, borders aside."""
    inner, starts = SIDE - 2 * _REACH - 2, range(1, 2 * _REACH + 2)
    middle = _detail(first)[:, _REACH + 1 : -_REACH - 1, _REACH + 1 : -_REACH - 1]
    middle, other = normalize(middle.flatten(1)), _detail(second)
    windows = (other[:, y : y + inner, x : x + inner].flatten(1) for y in starts for x in starts)
    return torch.stack([(middle * normalize(window)).sum(1) for window in windows]).amax(0)


def _near_pairs(points: Tensor) -> NDArray[np.intp]:
    """``(2, P)``: each point with those of its nearest few that are worth comparing."""
    pairs = [torch.zeros(0, dtype=torch.int64)]
    for leaf in _leaves(points):
        cosines = (points[leaf] @ points[leaf].T).fill_diagonal_(-1)
        nearest = cosines.topk(min(_NEIGHBOURS, len(leaf)))
        row, rank = (nearest.values >= _WORTH_COMPARING).nonzero(as_tuple=True)
        one, other = leaf[row], leaf[nearest.indices[row, rank]]
        pairs.append(one.minimum(other) * len(points) + one.maximum(other))
    return np.stack(np.divmod(torch.cat(pairs).unique().numpy(), len(points)))


def _leaves(points: Tensor) -> Iterator[Tensor]:
    """Sets of rows, in one of which two near points all but surely meet: random projection trees.

    Comparing all pairs would take a time that grows with the square of the collection.
    """
    generator, everything = torch.Generator().manual_seed(0), torch.arange(len(points))
    if len(points) <= _TREES * _LEAF // 2:
        yield everything
        return
    waiting = [everything] * _TREES
    while waiting:
        if len(rows := waiting.pop()) <= _LEAF:
            yield rows
            continue
        one, other = points[rows[torch.randint(len(rows), (2,), generator=generator)]]
        waiting += rows[(points[rows] @ (one - other)).argsort(stable=True)].chunk(2)
