"""Cuts, dissolves and flashes in a stretch of thumbnails.

Cheap measures of every frame single out a few candidates, and :func:`likeness` judges those.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hlf.media.likeness import Floats, Thumbnails, chroma, has_faded, likeness, luma

LONGEST_FLASH_S = 0.35
LONGEST_DISSOLVE_S = 6.0

_SAME_SCENE = 0.62  # likeness
_NEIGHBOURHOOD_S = 0.3
_HALF_WINDOWS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135)  # frames


@dataclass(frozen=True)
class Transition:
    """A change of shot. A cut starts and ends at the new shot's first frame."""

    start_s: float
    end_s: float
    from_blank: bool = False
    to_blank: bool = False

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


class Stretch:
    """``N`` consecutive frames, searched on construction.

    Attributes:
        transitions: In no particular order. A fade out and in is still two of them.
        flashes: The times of the first and last frame of each.
    """

    def __init__(self, thumbnails: Thumbnails, times: NDArray[np.float64]) -> None:
        self.transitions: list[Transition] = []
        self.flashes: list[tuple[float, float]] = []
        self._thumbnails, self._times = thumbnails, times
        # Whether the step from the frame before is already accounted for.
        self._explained = np.zeros(len(times), bool)

        half = _halved(luma(thumbnails))
        grey, colour = _halved(half), _halved(chroma(thumbnails))
        # (N, 3, 12, 16) YUV, so coarse that movement changes it little.
        coarse = np.concatenate([grey[:, None] / np.float32(4), colour], axis=1, dtype=np.float32)
        self._coarse = (coarse / np.float32(4) - np.float32(128)).reshape(len(times), -1)
        self._contrast = self._coarse[:, : grey[0].size].std(axis=1)
        self._histograms = _histograms(self._coarse)
        # Diagonal gradients, to which the straight edges of bars add nothing much.
        half = half.view(np.int16)
        edges = (half[:, 1:, 1:] - half[:, :-1, :-1]).reshape(len(times), -1)
        self._edges = edges.astype(np.float32)

        self._find_cuts()
        self._find_dissolves()

    def _likeness(self, first: int, second: int) -> float:
        return likeness(self._thumbnails[first], self._thumbnails[second])

    def _distance(self, first: int | slice, second: int | slice) -> Floats:
        """The mean over pixels of the summed differences in Y, U and V."""
        return 3 * np.abs(self._coarse[first] - self._coarse[second]).mean(axis=-1)

    def _colour_distance(self, first: int | slice, second: int | slice) -> Floats:
        """How far the values of Y, U and V must move to turn one histogram into the other."""
        return np.abs(self._histograms[first] - self._histograms[second]).sum(axis=-1)

    def _noticeable(self, first: int | slice, second: int | slice) -> Floats:
        """The least distance between two shots: more than coding noise, and less in the dark."""
        return 1.5 + 0.1 * np.maximum(self._contrast[first], self._contrast[second])

    def _find_cuts(self) -> None:
        before, after = slice(None, -1), slice(1, None)
        steps, colour_steps = self._distance(before, after), self._colour_distance(before, after)
        rise = steps / (_background(steps, self._times[1:]) + 0.05)
        colour_rise = colour_steps / (_background(colour_steps, self._times[1:]) + 0.5)
        stands_out = (rise > 1.3) | (colour_rise > 2)
        for last in np.flatnonzero(stands_out & (steps > self._noticeable(before, after))):
            last, first = int(last), int(last) + 1
            if self._explained[first]:
                continue
            sharp = max(rise[last], colour_rise[last]) > 3
            if back := self._end_of_flash(last):
                self._add_flash(first, back)
            elif (alike := self._likeness(last, first)) < _SAME_SCENE:
                # Water, fire and blur match badly from any frame to the next.
                if not (sharp or alike < self._usual_likeness(last) - 0.2):
                    continue
                if back := self._return_to_scene(last):
                    self._add_flash(first, back)
                else:
                    self._explained[first] = True
                    self.transitions.append(Transition(self._times[first], self._times[first]))

    def _usual_likeness(self, last: int) -> float:
        """The lower likeness of the steps before and after the step from ``last``."""
        beside = [at for at in (last - 1, last + 1) if 0 <= at < len(self._times) - 1]
        return min((self._likeness(at, at + 1) for at in beside), default=1.0)

    def _soon_after(self, last: int) -> slice:
        """The frames at which a flash that follows ``last`` could be over."""
        stop = np.searchsorted(self._times, self._times[last + 1] + LONGEST_FLASH_S, "right")
        return slice(last + 2, int(stop))

    def _end_of_flash(self, last: int) -> int | None:
        """The frame that soon undoes most of the step from ``last``, if one does."""
        soon = self._soon_after(last)
        distances = self._distance(last, soon)
        if not len(distances) or distances.min() > 0.4 * self._distance(last, last + 1):
            return None
        back = soon.start + int(np.argmax(distances <= 1.5 * distances.min() + 1))
        return back if self._goes_on(last, back) else None

    def _return_to_scene(self, last: int) -> int | None:
        """The frame that soon brings back the colours and the scene of ``last``, if one does."""
        soon = self._soon_after(last)
        distances = self._colour_distance(last, soon)
        if not len(distances) or distances.min() > 0.5 * self._colour_distance(last, last + 1):
            return None
        back = soon.start + int(np.argmax(distances <= 1.5 * distances.min() + 3))
        return back if self._goes_on(last, back) else None

    def _goes_on(self, last: int, back: int) -> bool:
        """Whether ``back`` continues the shot of ``last``, though the frames between do not."""
        if self._distance(last, back) < self._noticeable(last, back):
            return True
        if self._likeness(last, back) >= _SAME_SCENE:
            return True
        # Too fast to match: has it changed no more than it does in as many frames on both sides?
        earlier, later = 2 * last - back, 2 * back - last
        if earlier < 0 or later >= len(self._times):
            return False
        usual = min(self._distance(earlier, last), self._distance(back, later))
        return bool(self._distance(last, back) < 1.5 * usual)

    def _add_flash(self, first: int, back: int) -> None:
        self._explained[first : back + 1] = True
        self.flashes.append((self._times[first], self._times[back - 1]))

    def _find_dissolves(self) -> None:
        """Look for a frame that is the mean of two unlike frames, equally far before and after.

        Such a mean also has less edge energy than its parts, by a quarter of their squared
        difference. Movement, however slow or fast, keeps the energy.
        """
        energy, coarse_energy = _dots(self._edges, 0), _dots(self._coarse, 0)
        for half in _HALF_WINDOWS:
            if 2 * half >= len(self._times):
                break
            a, m, b = slice(None, -2 * half), slice(half, -half), slice(2 * half, None)
            across, along = _dots(self._coarse, 2 * half), _dots(self._coarse, half)
            chord = coarse_energy[a] + coarse_energy[b] - 2 * across
            # The squared distance of m from the mean of a and b.
            bend = coarse_energy[m] - along[:-half] - along[half:] + across + chord / 4
            change = energy[a] + energy[b] - 2 * _dots(self._edges, 2 * half)
            dip = (energy[a] + energy[b]) / 2 - energy[m]
            straight = bend < 0.04 * chord
            blended = (bend < 0.3 * chord) & (dip > 0.15 * change)
            unlike = change > 0.45 * (energy[a] + energy[b])
            noticeable = chord * 9 / self._coarse.shape[1] > (2 * self._noticeable(a, b)) ** 2
            flat = energy[a] + energy[b] < 16 * self._edges.shape[1]
            brief = self._times[b] - self._times[a] <= LONGEST_DISSOLVE_S
            candidates = ((blended & unlike) | (flat & straight)) & noticeable & brief
            self._judge_dissolves(np.flatnonzero(candidates), dip + chord, 2 * half)

    def _judge_dissolves(self, starts: NDArray[np.intp], strength: Floats, length: int) -> None:
        tried = np.zeros(len(self._times), bool)
        for first in starts[np.argsort(-strength[starts], kind="stable")].tolist():
            last = first + length
            if tried[first] or self._explained[first + 1 : last + 1].any():
                continue
            tried[max(first - length // 2, 0) : first + length // 2 + 1] = True
            if self._likeness(first, last) < _SAME_SCENE:
                self._add_dissolve(*self._extent(first, last))

    def _extent(self, first: int, last: int) -> tuple[int, int]:
        """Fit a window to the frames that move along the line from its first to its last."""
        direction = self._coarse[last] - self._coarse[first]
        progress = self._coarse @ direction / (direction @ direction)
        speeds = np.diff(progress)
        # Smoothed, since frames may be doubled.
        reach = max((last - first) // 6, 1)
        least = 0.4 / (last - first)
        while first > 0 and not self._explained[first]:
            if speeds[max(first - reach, 0) : first].mean() < least:
                break
            first -= 1
        while last < len(speeds) and not self._explained[last + 1]:
            if speeds[last : last + reach].mean() < least:
                break
            last += 1
        share = (progress[first : last + 1] - progress[first]) / (progress[last] - progress[first])
        end = int(np.argmax(share > 0.96))
        return first + int(np.flatnonzero(share[:end] < 0.04)[-1]), first + end

    def _add_dissolve(self, first: int, last: int) -> None:
        self._explained[first + 1 : last + 1] = True
        old, new = self._thumbnails[first], self._thumbnails[last]
        start_s, end_s = self._times[first + 1], self._times[last]
        self.transitions.append(
            Transition(start_s, end_s, has_faded(old, new), has_faded(new, old))
        )


def _halved(planes: NDArray[np.uint8] | NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Sums over 2 by 2 pixels."""
    rows = np.add(planes[..., ::2, :], planes[..., 1::2, :], dtype=np.uint16)
    return rows[..., ::2] + rows[..., 1::2]


def _histograms(coarse: Floats) -> Floats:
    """``(N, 3 * pixels)`` -> ``(N, 3 * 16)``: each plane's sorted values, pooled into 16 runs."""
    ordered = np.sort(coarse.reshape(len(coarse), 3, -1), axis=-1)
    run = ordered.shape[-1] // 16
    return ordered[..., run // 2 :: run].reshape(len(coarse), -1) / np.float32(16)


def _dots(vectors: Floats, lag: int) -> Floats:
    """Each row's dot product with the row ``lag`` further on."""
    return np.vecdot(vectors[: len(vectors) - lag], vectors[lag:])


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
