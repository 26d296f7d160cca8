"""Dissolves and fades: windows whose middle frame is the mean of two unlike ends."""

from collections.abc import Iterator

import numpy as np

from hlf.media.shots.chunk import Chunk
from hlf.media.shots.similarity import SAME_SCENE, Floats, is_blend, luma

LONGEST_DISSOLVE_S = 6.0

_HALF_WINDOWS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135)  # frames


def find_dissolves(chunk: Chunk) -> None:
    """Add those that lie between the cuts and flashes that a chunk already has."""
    tried = {2 * half: np.zeros(len(chunk), bool) for half in _HALF_WINDOWS}
    for _, first, length in sorted(_blend_windows(chunk), reverse=True):
        last = first + length
        if tried[length][first] or chunk.explained[first + 1 : last + 1].any():
            continue
        tried[length][max(first - length // 4, 0) : first + length // 4 + 1] = True
        if chunk.similarity(first, last) >= SAME_SCENE:
            continue
        if _is_fade(chunk, first, last):
            # Contrast follows a fade even if the picture moves.
            chunk.add_transition(*_extent(chunk, first, last, chunk.contrast))
            continue
        direction = chunk.coarse[last] - chunk.coarse[first]
        ends = _extent(chunk, first, last, np.vecdot(chunk.coarse, direction))
        if _is_fade(chunk, *ends) or _is_dissolve(chunk, *ends):
            chunk.add_transition(*ends)


def _blend_windows(chunk: Chunk) -> Iterator[tuple[float, int, int]]:
    """Strength, start and length of each window whose middle frame m is near (a + b) / 2.

    That mean has less edge energy than a and b have on average, by a quarter of their squared
    difference. Movement, however slow or fast, keeps the energy.
    """
    coarse, grey = chunk.coarse, chunk.half.view(np.int16)
    edges = (grey[:, 1:, 1:] - grey[:, :-1, :-1]).reshape(len(chunk), -1).astype(np.float32)
    norms, energy = _dots(coarse, 0), _dots(edges, 0)
    for half in (half for half in _HALF_WINDOWS if 2 * half < len(chunk)):
        a, m, b = slice(None, -2 * half), slice(half, -half), slice(2 * half, None)
        across, along = _dots(coarse, 2 * half), _dots(coarse, half)
        chord = norms[a] + norms[b] - 2 * across  # |a - b|^2
        bend = norms[m] - along[:-half] - along[half:] + across + chord / 4  # |m - (a + b) / 2|^2
        ends = energy[a] + energy[b]
        change = ends - 2 * _dots(edges, 2 * half)
        strength = (0.3 * chord - bend) / half  # highest for the window that just fits
        blended = (strength > 0) & (ends / 2 - energy[m] > 0.15 * change) & (change > 0.15 * ends)
        blended |= (bend < 0.04 * chord) & (ends < 16 * edges.shape[1])  # plain colours
        blended &= 3 * np.sqrt(np.abs(chord) / coarse.shape[1]) > 2 * chunk.noticeable(a, b)
        blended &= chunk.times[b] - chunk.times[a] <= LONGEST_DISSOLVE_S
        for first in np.flatnonzero(blended).tolist():
            yield float(strength[first]), first, 2 * half


def _dots(vectors: Floats, lag: int) -> Floats:
    """Each row's dot product with the row ``lag`` further on."""
    return np.vecdot(vectors[: len(vectors) - lag], vectors[lag:])


def _extent(chunk: Chunk, first: int, last: int, progress: Floats) -> tuple[int, int]:
    """Fit a window to the frames over which a measure of progress keeps changing."""
    progress = progress / (progress[last] - progress[first])
    speeds = np.diff(progress) * (last - first)
    reach = max((last - first) // 6, 3)  # to smooth over, since frames may be repeated
    start, end = first, last
    while start > 0 and not chunk.explained[start]:
        if speeds[max(start - reach, 0) : start].mean() < 0.4:
            break
        start -= 1
    while end < len(speeds) and not chunk.explained[end + 1]:
        if speeds[end : end + reach].mean() < 0.4:
            break
        end += 1
    start += int(progress[start : first + 1].argmin())
    end = last + int(progress[last : end + 1].argmax())
    share = (progress[start : end + 1] - progress[start]) / (progress[end] - progress[start])
    done = int(np.argmax(share > 0.96))
    return start + int(np.flatnonzero(share[:done] < 0.04)[-1]), start + done


def _is_fade(chunk: Chunk, first: int, last: int) -> bool:
    """To or from black or white. Other blanks may be a clear sky that a camera turns to."""
    from_blank, to_blank = chunk.blank_ends(first, last)
    level = luma(chunk.thumbnails[first if from_blank else last]).mean()
    contrast_step = abs(chunk.contrast[first] - chunk.contrast[last])
    return bool((from_blank or to_blank) and contrast_step > 0.5 and not 45 < level < 210)


def _is_dissolve(chunk: Chunk, first: int, last: int) -> bool:
    frames = chunk.coarse[first : last + 1]
    path = np.linalg.norm(np.diff(frames, axis=0), axis=1).sum()
    # A whip pan also blurs one picture into another, but by a long way round.
    if path > (1 + 0.13 * (last - first)) * np.linalg.norm(frames[-1] - frames[0]):
        return False
    if chunk.distance(first, last) < 2.5 * chunk.noticeable(first, last):
        return False
    if chunk.contrast[[first, last]].max() < 1:  # plain colours have no detail to go by
        return True
    limit = SAME_SCENE - (0.12 if chunk.keeps_colours(first, last) else 0.05)
    return chunk.similarity(first, last) < limit and is_blend(
        *chunk.thumbnails[[first, (first + last) // 2, last]]
    )
