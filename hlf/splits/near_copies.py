"""Finding pictures that are the same but for noise, resizing, compression or framing.

All of it works on ``(N, 1024)`` uint8 miniatures, which are 32x32 grey levels. Only local detail
counts, so pictures that merely share a layout, such as sky over grass, are not alike.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, normalize

from hlf.splits.duplicates import Groups, components

SIDE = 32
_FINE, _COARSE = 0.8, 2.0  # the blurs, in cells, between which detail lies
_NOISE = 2.0  # grey levels of detail that are not worth magnifying
_REACH = 2  # cells by which a copy may be shifted, each way
# The least likeness of copies, which about one Corel photo in 200 has with another photo there.
# The higher ones tell copies apart within a crowd of pictures that are all alike.
_LIKENESSES = (0.8, 0.9, 0.96, 0.99)
_REFRAMED = 0.9  # the least likeness after reframing, which gives chance more tries
_SCALES = ((-1.0, 1.0), (0.9, 0.9), (0.8, 0.8))  # across and down: a mirror and two crops
_BLACK = 32
_WORTH_COMPARING, _WORTH_REFRAMING, _SAME_FINGERPRINT = 0.6, 0.8, 0.94  # cosines
_NEIGHBOURS, _TREES, _LEAF = 3, 8, 1024
_AT_ONCE = 2048


def find_copies(miniatures: NDArray[np.uint8]) -> list[Groups]:
    """For each of the likenesses, a number for each picture that its copies share."""
    rows = np.ascontiguousarray(miniatures).view(f"V{SIDE * SIDE}")[:, 0]
    _, first, distinct = np.unique(rows, return_index=True, return_inverse=True)
    pictures = torch.from_numpy(miniatures[first])
    prints = fingerprints(pictures)
    pairs, likeness = np.zeros((2, 0), np.intp), np.zeros(0, np.float32)
    standing = np.arange(len(first))
    while len(standing):
        near = standing[_near_pairs(prints[standing])]
        pairs = np.hstack([pairs, near])
        likeness = np.concatenate([likeness, _likenesses(pictures, pictures, near)])
        # The members of a large group hide its other neighbours, so one then stands for all.
        joined = components(pairs[:, likeness >= _LIKENESSES[0]], len(first))[standing]
        _, leaders, sizes = np.unique(joined, return_index=True, return_counts=True)
        standing = standing[leaders] if sizes.max() > _NEIGHBOURS else standing[:0]
    for rows, views in _reframings(pictures):
        cosines, nearest = _nearest(fingerprints(views), prints)
        worth = np.flatnonzero((cosines >= _WORTH_REFRAMING) & (nearest != rows))
        alike = _likenesses(views, pictures, np.stack([worth, nearest[worth]]))
        pairs = np.hstack([pairs, np.stack([rows, nearest])[:, worth[alike >= _REFRAMED]]])
        likeness = np.concatenate([likeness, alike[alike >= _REFRAMED]])
    return [components(pairs[:, likeness >= least], len(first))[distinct] for least in _LIKENESSES]


def is_blank(miniatures: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Black but for a tape's noise: without the shapes of a dark scene, and without stars."""
    blank = miniatures.max(1, initial=0) <= _BLACK
    dark = torch.from_numpy(miniatures[blank]).float()
    shapes = _blurred(dark.view(-1, SIDE, SIDE), _COARSE).flatten(1)
    even = (shapes.amax(1) - shapes.amin(1) <= 1) & (dark.amax(1) - dark.mean(1) <= 3)
    blank[blank] = even.numpy()
    return blank


def _reframings(miniatures: Tensor) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
    """Row numbers, and those pictures without their bars, mirrored, or cropped to the middle."""
    yield without_bars(miniatures)
    for scale in torch.tensor(_SCALES):
        yield np.arange(len(miniatures)), _middles(miniatures, scale.expand(len(miniatures), 2))


def without_bars(miniatures: Tensor) -> tuple[NDArray[np.intp], Tensor]:
    """The rows that have black bars on opposite sides, and what lies between those."""
    planes = miniatures.view(-1, SIDE, SIDE)
    scales = torch.stack([_lit_share(planes.mT), _lit_share(planes)], dim=1)
    rows = np.flatnonzero((scales < 1).any(1))
    return rows, _middles(miniatures[rows], scales[rows])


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

    prints = torch.empty(len(miniatures), len(flattening), dtype=torch.int8)
    for at in range(0, len(miniatures), _AT_ONCE):
        spectra = torch.fft.rfft2(_detail(miniatures[at : at + _AT_ONCE]) * taper * taper[:, None])
        strengths = (spectra[:, kept].abs() * flattening).sqrt()
        strengths -= strengths.mean(1, keepdim=True)
        prints[at : at + _AT_ONCE] = (127 * normalize(strengths, p=torch.inf, eps=0.1)).round()
    return prints


def resembles_any(miniatures: Tensor, known: Tensor) -> NDArray[np.bool_]:
    """Which pictures have one of the ``known`` fingerprints, as they are or reframed."""
    found = np.zeros(len(miniatures), bool)
    for rows, views in [(np.arange(len(found)), miniatures), *_reframings(miniatures)]:
        found[rows] |= _nearest(fingerprints(views), known)[0] >= _SAME_FINGERPRINT
    return found


def _lit_share(planes: Tensor) -> Tensor:
    """``(N,)``: how much of the height lies between black bars at the top and the bottom."""
    halves = torch.cat([planes[:, : SIDE // 2], planes.flip(1)[:, : SIDE // 2]], dim=2)
    bar = (halves.amax(2) <= _BLACK).cumprod(1)[:, :-2].sum(1, keepdim=True)
    levels = halves.sum(2)
    edge, inside = ((levels.gather(1, bar + n) - levels[:, :1]).clamp(min=1) for n in (0, 1))
    covered = 1 - (edge / inside).clamp(max=1)  # a bar ends within a cell, which it darkens
    return torch.where(bar > 0, 1 - 2 * (bar + covered) / SIDE, 1)[:, 0]


def _middles(miniatures: Tensor, scales: Tensor) -> Tensor:
    """Miniatures of the middles that take ``(N, 2)`` shares of the width and the height."""
    middles = torch.empty_like(miniatures)
    for at in range(0, len(miniatures), _AT_ONCE):
        rows = slice(at, at + _AT_ONCE)
        planes = miniatures[rows].view(-1, 1, SIDE, SIDE).float()
        grid = affine_grid(scales[rows, :, None] * torch.eye(2, 3), [*planes.shape], False)
        planes = grid_sample(planes, grid, "bicubic", "border", False)
        middles[rows] = planes.flatten(1).round().clamp(0, 255).byte()
    return middles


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


def _likenesses(firsts: Tensor, seconds: Tensor, pairs: NDArray[np.intp]) -> NDArray[np.float32]:
    """``(P,)``: the correlation of each pair's detail at the best shift, borders aside."""
    inner, starts, best = SIDE - 2 * _REACH - 2, range(1, 2 * _REACH + 2), []
    for first, second in torch.tensor(pairs).split(_AT_ONCE, 1):
        middle = _detail(firsts[first])[:, _REACH + 1 : -_REACH - 1, _REACH + 1 : -_REACH - 1]
        middle, other = normalize(middle.flatten(1)), _detail(seconds[second])
        windows = (other[:, y : y + inner, x : x + inner] for y in starts for x in starts)
        best += [torch.stack([(middle * normalize(w.flatten(1))).sum(1) for w in windows]).amax(0)]
    return torch.cat(best).numpy()


def _nearest(wanted: Tensor, known: Tensor) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """For each wanted fingerprint, its cosine with the nearest known one, and that one's row."""
    wanted, known = normalize(wanted.float()), normalize(known.float())
    cosines, nearest = torch.zeros(len(wanted)), torch.zeros(len(wanted), dtype=torch.int64)
    for leaf in _leaves(torch.cat([wanted, known])):
        ours, theirs = leaf[leaf < len(wanted)], leaf[leaf >= len(wanted)] - len(wanted)
        if len(theirs):
            best, at = (wanted[ours] @ known[theirs].T).max(1)
            nearest[ours] = torch.where(best > cosines[ours], theirs[at], nearest[ours])
            cosines[ours] = best.maximum(cosines[ours])
    return cosines.numpy(), nearest.numpy()


def _near_pairs(prints: Tensor) -> NDArray[np.intp]:
    """``(2, P)``: each fingerprint with those of its nearest few that are worth comparing."""
    points, pairs = normalize(prints.float()), [torch.zeros(0, dtype=torch.int64)]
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
