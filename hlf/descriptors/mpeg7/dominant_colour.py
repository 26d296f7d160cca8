"""Dominant Colour: the largest of up to eight colour clusters, found by splitting and merging."""

import itertools

import torch
from torch import Tensor
from torch.nn.functional import pad

from hlf.descriptors.mpeg7.palette import Palette, read_palette, to_rgb
from hlf.descriptors.mpeg7.regions import Regions

_CLUSTERS = 8
_SPLIT_GAIN, _STOP_GAIN = 0.02, 0.01
_MERGE_DISTANCE = 255  # squared
_STEPS_PER_CLUSTER = 4  # before one more is allowed
_COMPACT_BELOW = 0.8  # the share of regions still going, below which a copy of them pays
_FIRST_CHECK = _STEPS_PER_CLUSTER * (_CLUSTERS - 1)
_CHECK_EVERY = 2  # steps between looks at which regions have stopped, for which a GPU must catch up


def dominant_colour(regions: Regions) -> Tensor:
    """``(R, 4)``: R, G, B and the share of the region's pixels, from 0 to 31."""
    palette, origins = read_palette(regions)
    black = -origins
    centres, absent = _merge(_cluster(palette, black), black)
    counts, centres = _clusters(palette.assign(centres, absent), black).split([1, 3], 1)
    count, largest = counts.max(2)
    colour = to_rgb(centres[regions.numbers, :, largest[:, 0]] + origins[..., 0])
    return torch.cat([colour >> 3, (31.99999 * count / regions.area[:, None]).long()], 1)


def _clusters(moments: Tensor, black: Tensor) -> Tensor:
    """``(R, 4, K)``: each cluster's pixel count and its centre, which is black if it is empty."""
    counts = moments[:, :1]
    return torch.cat([counts, torch.where(counts > 0, moments[:, 1:4] / counts, black)], 1)


def _cluster(palette: Palette, black: Tensor) -> Tensor:
    """``(R, 4, 8)`` counts and centres, by the generalised Lloyd algorithm.

    All regions step together, and a step is one assignment. It follows either an update, and then
    the gain decides what comes next, or a split, and then an update comes next. Room for clusters
    grows on a fixed timetable, so that early steps are cheap and no region's arithmetic depends on
    the others. A region that has stopped, or that waits for room, repeats its last step.
    """
    count, device = len(black), black.device
    slots = torch.arange(_CLUSTERS, device=device)
    results = black.new_empty(count, 4, _CLUSTERS)
    remaining = torch.arange(count, device=device)
    moments = palette.whole(count)
    clusters = _clusters(moments, black)
    size = remaining.new_ones(count, 1, 1)
    updated = torch.ones_like(size, dtype=torch.bool)
    last_error = black.new_zeros(count, 1, 1)

    for step in itertools.count():
        room = min(2 + step // _STEPS_PER_CLUSTER, _CLUSTERS)
        if room > clusters.shape[2]:
            clusters, moments = pad(clusters, (0, 1)), pad(moments, (0, 1))
        spread = _squared_deviations(moments, clusters[:, 1:])
        errors = spread.sum(1, keepdim=True)
        error = errors.sum(2, keepdim=True)

        gain = ((last_error - error) / last_error).nan_to_num_(0, 0, 0)
        full = size == _CLUSTERS
        settled = updated & torch.where(full, gain <= _STOP_GAIN, gain < _SPLIT_GAIN)
        split = settled & (size < room)
        repeating = settled ^ split
        last_error = error.where(updated & ~repeating, last_error)
        halves = _halves(clusters, spread, errors.argmax(2, keepdim=True), size)
        clusters = torch.where(split, halves, clusters.where(settled, _clusters(moments, black)))
        size, updated = size + split, ~split

        if step >= _FIRST_CHECK and step % _CHECK_EVERY == 0:
            results[remaining] = clusters
            going = ~(settled & full).flatten()
            kept = going.nonzero()[:, 0]
            if not len(kept):
                break
            if len(kept) < _COMPACT_BELOW * len(going):
                palette = palette.keep(going)
                state = remaining, black, clusters, size, updated, last_error
                remaining, black, clusters, size, updated, last_error = (x[kept] for x in state)
        moments = palette.assign(clusters[:, 1:], slots[:room] >= size)
    return results


def _squared_deviations(moments: Tensor, centres: Tensor) -> Tensor:
    """``(R, 3, K)``, summed over each cluster's pixels for each axis."""
    spread = (moments[:, :1] * centres).sub_(moments[:, 1:4], alpha=2)
    return spread.mul_(centres).add_(moments[:, 4:]).clamp_(min=0)


def _halves(clusters: Tensor, spread: Tensor, worst: Tensor, size: Tensor) -> Tensor:
    """The clusters, with the ``worst`` one moved down by its shift and a copy of it moved up."""
    worst = worst.expand(-1, 4, 1)
    parent = clusters.gather(2, worst)
    variance = spread.gather(2, worst[:, 1:]).div_(parent[:, :1].clamp(min=1))
    shift = pad(variance.sqrt_().mul_(0.1), (0, 0, 1, 0))
    child = size.clamp(max=clusters.shape[2] - 1).expand_as(worst)
    return clusters.scatter(2, worst, parent - shift).scatter_(2, child, parent + shift)


def _merge(clusters: Tensor, black: Tensor) -> tuple[Tensor, Tensor]:
    """Join the nearest clusters while they are near. Returns the centres, and which are gone."""
    slots = torch.arange(_CLUSTERS, device=clusters.device)
    later, earlier = torch.tril_indices(_CLUSTERS, _CLUSTERS, -1, device=clusters.device)
    differences = (slots[:, None] == later).double() - (slots[:, None] == earlier).double()
    absent = torch.zeros_like(clusters[:, :1], dtype=torch.bool)
    for _ in range(_CLUSTERS - 1):
        counts, centres = clusters.split([1, 3], 1)
        distances = (centres @ differences).square_().sum(1, keepdim=True)
        distances.masked_fill_(absent[..., later] | absent[..., earlier], torch.inf)
        distance, pair = distances.min(2, keepdim=True)
        near = distance <= _MERGE_DISTANCE
        kept, gone = near & (slots == earlier[pair]), near & (slots == later[pair])
        weights = counts * (kept | gone)
        moments = torch.cat([weights, weights * centres], 1).sum(2, keepdim=True)
        clusters = _clusters(moments, black).where(kept, clusters)
        absent |= gone
    return clusters[:, 1:], absent
