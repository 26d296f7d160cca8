"""Dominant Colour: the largest of up to eight colour clusters, found by splitting and merging."""

import itertools

import torch
from torch import Tensor

from hlf.descriptors.mpeg7.palette import Palette, read_palette, to_rgb
from hlf.descriptors.mpeg7.regions import Regions

_CLUSTERS = 8
_SPLIT_GAIN, _STOP_GAIN = 0.02, 0.01
_MERGE_DISTANCE = 255  # squared
# No region stops before step 14. Finding those that have stopped makes the host wait for a GPU.
_FIRST_CHECK, _CHECK_EVERY = 24, 3


def dominant_colour(regions: Regions) -> Tensor:
    """``(R, 4)``: R, G, B and the share of the region's pixels, from 0 to 31."""
    palette, origins = read_palette(regions)
    black = -origins[:, None]
    centres, absent = _merge(*_cluster(palette, black), black)
    centres, counts = _means(palette.assign(centres, absent), black)
    count, largest = counts.max(1)
    colour = to_rgb(centres[regions.numbers, largest] + origins)
    return torch.cat([colour >> 3, (31.99999 * count / regions.area).long()[:, None]], 1)


def _means(moments: Tensor, black: Tensor) -> tuple[Tensor, Tensor]:
    """Each cluster's centre, which is black if it is empty, and its pixel count."""
    counts = moments[..., :1]
    return torch.where(counts > 0, moments[..., 1:4] / counts, black), counts[..., 0]


def _cluster(palette: Palette, black: Tensor) -> tuple[Tensor, Tensor]:
    """``(R, 8, 3)`` centres and ``(R, 8)`` counts, by the generalised Lloyd algorithm.

    All regions step together, and a step is one assignment. It follows either an update, and then
    the gain decides what comes next, or a split, and then an update comes next.
    """
    count, device = len(black), black.device
    slots = torch.arange(_CLUSTERS, device=device)
    results = black.new_empty(count, _CLUSTERS, 4)
    remaining = torch.arange(count, device=device)

    centres = black.new_zeros(count, 1, 3)
    centres, counts = _means(palette.assign(centres, centres[..., 0] != 0), black)
    size = remaining.new_ones(count, 1)
    updated = torch.ones_like(size, dtype=torch.bool)
    stopped = ~updated
    last_error = black.new_zeros(count, 1)

    for step in itertools.count():
        moments = palette.assign(centres, slots[: centres.shape[1]] >= size)
        # Per cluster and axis, the squared deviations from the centre.
        spread = torch.addcmul(-2 * moments[..., 1:4], moments[..., :1], centres)
        spread = torch.addcmul(moments[..., 4:], spread, centres).clamp_(min=0)
        errors = spread.sum(2)
        error = errors.sum(1, keepdim=True)
        gain = ((last_error - error) / last_error).where(last_error > 0, 0)
        last_error = error.where(updated, last_error)
        full = size == _CLUSTERS
        split = updated & ~full & (gain < _SPLIT_GAIN)
        stopped |= updated & full & (gain <= _STOP_GAIN)
        updated = ~(split | stopped)

        worst = errors.argmax(1, keepdim=True)
        picked = worst[..., None].expand(-1, 1, 3)
        recorded = counts.gather(1, worst).clamp_(min=1)[..., None]
        shift = (spread.gather(1, picked) / recorded).sqrt_().mul_(0.1).mul_(split[..., None])
        parent = centres.gather(1, picked)
        means, new_counts = _means(moments, black)
        centres = means.where(updated[..., None], centres.scatter(1, picked, parent - shift))
        counts = new_counts.where(updated, counts)
        # A region can split at most at every other step. Room is made at that pace whatever the
        # regions need, so that no region's arithmetic depends on the others.
        if step % 2 == 0 and centres.shape[1] < _CLUSTERS:
            centres = torch.cat([centres, black], 1)
            counts = torch.nn.functional.pad(counts, (0, 1))
        born = split & (slots[: centres.shape[1]] == size)
        centres = torch.where(born[..., None], parent + shift, centres)
        size = size + split

        if step >= _FIRST_CHECK and step % _CHECK_EVERY == 0:
            results[remaining] = torch.cat([centres, counts[..., None]], 2)
            going = (~stopped).nonzero()[:, 0]
            if not len(going):
                break
            palette = palette.keep(~stopped[:, 0])
            state = remaining, black, centres, counts, size, updated, stopped, last_error
            remaining, black, centres, counts, size, updated, stopped, last_error = (
                part[going] for part in state
            )
    return results[..., :3], results[..., 3]


def _merge(centres: Tensor, counts: Tensor, black: Tensor) -> tuple[Tensor, Tensor]:
    """Join the nearest centres while they are near. Returns them, and which of them are gone."""
    slots = torch.arange(_CLUSTERS, device=centres.device)
    later, earlier = torch.tril_indices(_CLUSTERS, _CLUSTERS, -1, device=centres.device)
    absent = torch.zeros_like(counts, dtype=torch.bool)
    for _ in range(_CLUSTERS - 1):
        distances = (centres[:, later] - centres[:, earlier]).square_().sum(2)
        distances.masked_fill_(absent[:, later] | absent[:, earlier], torch.inf)
        distance, pair = distances.min(1, keepdim=True)
        near = distance <= _MERGE_DISTANCE
        kept, gone = near & (slots == earlier[pair]), near & (slots == later[pair])
        weights = (counts * (kept | gone))[..., None]
        sums = torch.cat([weights, weights * centres], 2).sum(1, keepdim=True)
        centre, count = _means(sums, black)
        centres, counts = centre.where(kept[..., None], centres), count.where(kept, counts)
        absent |= gone
    return centres, absent
