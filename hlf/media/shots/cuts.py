"""Cuts and flashes: steps from one frame to the next that stand out from those around them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hlf.media.shots.likeness import SAME_SCENE, Floats
from hlf.media.shots.stretch import Frames, Stretch

LONGEST_FLASH_S = 0.35

_NEIGHBOURHOOD_S = 0.3


def find_cuts(stretch: Stretch, skipped: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Add the cuts and flashes to a stretch.

    Args:
        skipped: ``(N,)`` the frames that were not decoded, and repeat an earlier thumbnail.

    Returns:
        ``(N,)`` those of them without which a cut cannot be told or placed.
    """
    before, after, times = slice(None, -1), slice(1, None), stretch.times
    steps, colour_steps = stretch.distance(before, after), stretch.colour_distance(before, after)
    rise = steps / (_background(steps, times[after]) + 0.05)
    colour_rise = colour_steps / (_background(colour_steps, times[after]) + 0.5)
    # In fast movement every step is large, and a cut's is hardly larger.
    large = steps > np.minimum(stretch.contrast[before], stretch.contrast[after])
    stands_out = (rise > np.where(large, 1.05, 1.3)) | (colour_rise > 2)

    in_doubt = np.zeros(len(stretch), bool)
    for last in np.flatnonzero(stands_out & (steps > stretch.noticeable(before, after))).tolist():
        if stretch.explained[last + 1]:
            continue
        if back := _way_back(stretch, last, stretch.distance, slack=1):
            stretch.add_flash(last, back)
            continue
        likeness, limit = _likeness_and_limit(stretch, last, rise[last])
        if likeness >= limit:
            continue
        # Water, fire and blur match badly from any frame to the next.
        is_sudden = max(rise[last], colour_rise[last]) > 3
        is_sudden = is_sudden or likeness < _usual_likeness(stretch, last, steps) - 0.2
        if skipped[last] or not is_sudden:
            in_doubt |= np.abs(times - times[last + 1]) < LONGEST_FLASH_S
        if is_sudden and (back := _way_back(stretch, last, stretch.colour_distance, slack=3)):
            stretch.add_flash(last, back)
        elif is_sudden:
            stretch.add_transition(last, last + 1)
    return in_doubt & skipped


def _background(steps: Floats, times: NDArray[np.float64]) -> Floats:
    """The second largest of the steps around each step.

    Not the largest, which may be a flash's other edge, nor the median, which is zero in
    animation that holds each drawing for several frames.
    """
    largest, second = np.zeros_like(steps), np.zeros_like(steps)
    for lag in range(1, min(len(steps), 20)):
        near = times[lag:] - times[:-lag] <= _NEIGHBOURHOOD_S
        early, late = slice(None, -lag), slice(lag, None)
        for here, there in ((early, late), (late, early)):
            other = steps[there] * near
            second[here] = np.maximum(second[here], np.minimum(largest[here], other))
            largest[here] = np.maximum(largest[here], other)
    return second


def _likeness_and_limit(stretch: Stretch, last: int, rise: float) -> tuple[float, float]:
    """The likeness across a step, and the likeness below which the step is a cut."""
    interval_s = stretch.times[last + 1] - stretch.times[last]
    # Where frames were dropped, a larger step is to be expected.
    jolt = rise * np.diff(stretch.times[max(last - 1, 0) : last + 3]).min() / interval_s
    # Between pictures at rest, movement explains nothing.
    at_rest = jolt > 20 and interval_s < _NEIGHBOURHOOD_S / 2
    likeness = stretch.likeness(last, last + 1, in_place=at_rest)
    changes = np.abs(stretch.coarse[last + 1] - stretch.coarse[last]).reshape(3, -1).sum(axis=0)
    if np.median(changes) < 0.25 * changes.mean():  # to a part of the picture, like a caption
        return likeness, SAME_SCENE - 0.08
    if jolt > 10:
        return likeness, SAME_SCENE + 0.15
    return likeness, SAME_SCENE - (0.1 if stretch.keeps_colours(last, last + 1) else 0)


def _usual_likeness(stretch: Stretch, last: int, steps: Floats) -> float:
    """The lower likeness of the steps on either side of one, passing over repeated frames."""
    likenesses = [1.0]
    for side in (range(last - 1, last - 5, -1), range(last + 1, last + 5)):
        moved = [at for at in side if 0 <= at < len(steps) and steps[at] > 0.1 * steps[last]]
        likenesses += [stretch.likeness(at, at + 1) for at in moved[:1]]
    return min(likenesses)


def _way_back(
    stretch: Stretch, last: int, distance: Callable[[Frames, Frames], Floats], slack: float
) -> int | None:
    """The frame that soon undoes most of the step from ``last``, and so ends a flash."""
    stop = np.searchsorted(stretch.times, stretch.times[last + 1] + LONGEST_FLASH_S, "right")
    distances = distance(last, slice(last + 2, stop))
    if not len(distances) or distances.min() > 0.45 * distance(last, last + 1):
        return None
    back = last + 2 + int(np.argmax(distances <= 1.5 * distances.min() + slack))
    return back if _goes_on(stretch, last, back) else None


def _goes_on(stretch: Stretch, last: int, back: int) -> bool:
    """Whether ``back`` continues the shot of ``last``."""
    distance = stretch.distance(last, back)
    if distance < stretch.noticeable(last, back) or stretch.likeness(last, back) >= SAME_SCENE:
        return True
    # Too fast to match: does it move on both sides, and change colour no more than there?
    sides = (2 * last - back, last), (back, 2 * back - last)
    if sides[0][0] < 0 or sides[1][1] >= len(stretch):
        return False
    if min(float(stretch.distance(*side)) for side in sides) < 0.3 * distance:
        return False
    usual = max(float(stretch.colour_distance(*side)) for side in sides)
    colour_change = stretch.colour_distance(last, back)
    return bool(colour_change < 2 * usual) or stretch.keeps_colours(last, back)
