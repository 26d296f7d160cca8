"""Cuts and flashes: steps from one frame to the next that stand out from those around them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hlf.media.shots.chunk import Chunk, Frames
from hlf.media.shots.similarity import SAME_SCENE, Floats

LONGEST_FLASH_S = 0.35

_NEIGHBOURHOOD_S = 0.3


def find_cuts(chunk: Chunk, skipped: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Add the cuts and flashes to a chunk.

    Args:
        skipped: ``(N,)`` the frames that were not decoded, and repeat an earlier thumbnail.

    Returns:
        ``(N,)`` those of them without which a cut cannot be told or placed.
    """
    before, after, times = slice(None, -1), slice(1, None), chunk.times
    steps, colour_steps = chunk.distance(before, after), chunk.colour_distance(before, after)
    rise = steps / (_background(steps, times[after]) + 0.05)
    colour_rise = colour_steps / (_background(colour_steps, times[after]) + 0.5)
    # In fast movement every step is large, and a cut's is hardly larger.
    large = steps > np.minimum(chunk.contrast[before], chunk.contrast[after])
    stands_out = (rise > np.where(large, 1.05, 1.3)) | (colour_rise > 2)

    in_doubt = np.zeros(len(chunk), bool)
    for last in np.flatnonzero(stands_out & (steps > chunk.noticeable(before, after))).tolist():
        if chunk.explained[last + 1]:
            continue
        if back := _flash_end(chunk, last, chunk.distance, slack=1):
            chunk.add_flash(last, back)
            continue
        similarity, limit = _similarity_and_limit(chunk, last, rise[last])
        if similarity >= limit:
            continue
        # Water, fire and blur match badly from any frame to the next.
        is_sudden = max(rise[last], colour_rise[last]) > 3
        is_sudden = is_sudden or similarity < _usual_similarity(chunk, last, steps) - 0.2
        if skipped[last] or not is_sudden:
            in_doubt |= np.abs(times - times[last + 1]) < LONGEST_FLASH_S
        if is_sudden and (back := _flash_end(chunk, last, chunk.colour_distance, slack=3)):
            chunk.add_flash(last, back)
        elif is_sudden:
            chunk.add_transition(last, last + 1)
    return in_doubt & skipped


def _background(steps: Floats, times: NDArray[np.float64]) -> Floats:
    """The second largest of the steps around each step.

    Not the largest, which may be a flash's other edge, nor the median, which is zero in
    animation that holds each drawing for several frames.
    """
    around = np.arange(len(steps))[:, None] + np.r_[-19:0, 1:20]
    near = np.abs(times.take(around, mode="clip") - times[:, None]) <= _NEIGHBOURHOOD_S
    near &= (around >= 0) & (around < len(steps))
    return np.sort(steps.take(around, mode="clip") * near)[:, -2]


def _similarity_and_limit(chunk: Chunk, last: int, rise: float) -> tuple[float, float]:
    """The similarity across a step, and the similarity below which the step is a cut."""
    interval_s = chunk.times[last + 1] - chunk.times[last]
    # Where frames were dropped, a larger step is to be expected.
    rise_per_frame = rise * np.diff(chunk.times[max(last - 1, 0) : last + 3]).min() / interval_s
    # Between pictures at rest, movement explains nothing.
    at_rest = rise_per_frame > 20 and interval_s < _NEIGHBOURHOOD_S / 2
    similarity = chunk.similarity(last, last + 1, in_place=at_rest)
    changes = np.abs(chunk.coarse[last + 1] - chunk.coarse[last]).reshape(3, -1).sum(axis=0)
    if np.median(changes) < 0.25 * changes.mean():  # to a part of the picture, like a caption
        return similarity, SAME_SCENE - 0.08
    if rise_per_frame > 10:
        return similarity, SAME_SCENE + 0.15
    return similarity, SAME_SCENE - (0.1 if chunk.keeps_colours(last, last + 1) else 0)


def _usual_similarity(chunk: Chunk, last: int, steps: Floats) -> float:
    """The lower similarity of the steps on either side of one, passing over repeated frames."""
    similarities = [1.0]
    for side in (range(last - 1, last - 5, -1), range(last + 1, last + 5)):
        moved = [at for at in side if 0 <= at < len(steps) and steps[at] > 0.1 * steps[last]]
        similarities += [chunk.similarity(at, at + 1) for at in moved[:1]]
    return min(similarities)


def _flash_end(
    chunk: Chunk, last: int, distance: Callable[[Frames, Frames], Floats], slack: float
) -> int | None:
    """The frame that soon undoes most of the step from ``last``, and so ends a flash."""
    stop = np.searchsorted(chunk.times, chunk.times[last + 1] + LONGEST_FLASH_S, "right")
    distances = distance(last, slice(last + 2, stop))
    if not len(distances) or distances.min() > 0.45 * distance(last, last + 1):
        return None
    back = last + 2 + int(np.argmax(distances <= 1.5 * distances.min() + slack))
    return back if _goes_on(chunk, last, back) else None


def _goes_on(chunk: Chunk, last: int, back: int) -> bool:
    """Whether ``back`` continues the shot of ``last``."""
    distance = chunk.distance(last, back)
    if distance < chunk.noticeable(last, back) or chunk.similarity(last, back) >= SAME_SCENE:
        return True
    # Too fast to match: does it move on both sides, and change colour no more than there?
    sides = (2 * last - back, last), (back, 2 * back - last)
    if sides[0][0] < 0 or sides[1][1] >= len(chunk):
        return False
    if min(float(chunk.distance(*side)) for side in sides) < 0.3 * distance:
        return False
    usual = max(float(chunk.colour_distance(*side)) for side in sides)
    colour_change = chunk.colour_distance(last, back)
    return bool(colour_change < 2 * usual) or chunk.keeps_colours(last, back)
