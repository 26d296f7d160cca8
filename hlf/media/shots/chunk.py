"""A run of frames as thumbnails, with cheap measures of each and what was found so far."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hlf.media.shots.similarity import Floats, Thumbnails, chroma, has_faded, luma, similarity

Frames = int | slice


@dataclass(frozen=True)
class Transition:
    """A change of shot. A cut starts and ends at the new shot's first frame."""

    start_s: float
    end_s: float
    from_blank: bool
    to_blank: bool

    @property
    def is_cut(self) -> bool:
        return self.start_s == self.end_s

    @property
    def fades_in(self) -> bool:
        return self.from_blank and not self.is_cut

    @property
    def fades_out(self) -> bool:
        return self.to_blank and not self.is_cut

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


class Chunk:
    """``N`` consecutive frames.

    Attributes:
        half: ``(N, 24, 32)`` luma, each value the sum of four pixels.
        coarse: ``(N, 3 * 12 * 16)`` YUV about 0, so coarse that movement changes it little.
        contrast: ``(N,)`` standard deviation of the coarse luma.
        explained: ``(N,)`` whether the step from the frame before is accounted for.
        transitions: In no particular order. A fade out and in is still two of them.
        flashes: The times of the first and last frame of each.
    """

    def __init__(self, thumbnails: Thumbnails, times: NDArray[np.float64]) -> None:
        self.thumbnails, self.times = thumbnails, times
        self.half = _halved(luma(thumbnails))
        grey, colour = _halved(self.half) / np.float32(4), _halved(chroma(thumbnails))
        planes = np.concatenate([grey[:, None], colour], axis=1, dtype=np.float32)
        planes = (planes / np.float32(4) - np.float32(128)).reshape(len(times), 3, -1)
        self.coarse = planes.reshape(len(times), -1)
        self.contrast = planes[:, 0].std(axis=1)
        run = planes.shape[-1] // 16
        self._quantiles = np.sort(planes)[..., run // 2 :: run].reshape(len(times), -1)
        self.explained = np.zeros(len(times), bool)
        self.transitions: list[Transition] = []
        self.flashes: list[tuple[float, float]] = []

    def __len__(self) -> int:
        return len(self.times)

    def distance(self, first: Frames, second: Frames) -> Floats:
        """The mean over pixels of the summed differences in Y, U and V."""
        return 3 * np.abs(self.coarse[first] - self.coarse[second]).mean(axis=-1)

    def colour_distance(self, first: Frames, second: Frames) -> Floats:
        """The same between sorted values, so that it ignores where things are."""
        return 3 * np.abs(self._quantiles[first] - self._quantiles[second]).mean(axis=-1)

    def keeps_colours(self, first: int, second: int) -> bool:
        """Whether two frames differ mostly in where things are, as after a movement."""
        return bool(self.colour_distance(first, second) < 0.3 * self.distance(first, second))

    def noticeable(self, first: Frames, second: Frames) -> Floats:
        """The least distance between two shots: more than coding noise, and less in the dark."""
        return 1.5 + 0.1 * np.maximum(self.contrast[first], self.contrast[second])

    def similarity(self, first: int, second: int, *, in_place: bool = False) -> float:
        return similarity(self.thumbnails[first], self.thumbnails[second], in_place=in_place)

    def blank_ends(self, first: int, last: int) -> tuple[bool, bool]:
        old, new = self.thumbnails[[first, last]]
        return has_faded(old, new), has_faded(new, old)

    def add_transition(self, old: int, new: int) -> None:
        """``old`` is the last untouched frame of one shot, and ``new`` the first of the next."""
        self.explained[old + 1 : new + 1] = True
        start_s, end_s = float(self.times[old + 1]), float(self.times[new])
        self.transitions.append(Transition(start_s, end_s, *self.blank_ends(old, new)))

    def add_flash(self, before: int, after: int) -> None:
        self.explained[before + 1 : after + 1] = True
        self.flashes.append((float(self.times[before + 1]), float(self.times[after - 1])))


def _halved(planes: NDArray[np.uint8] | NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Sums over 2 by 2 pixels."""
    rows = np.add(planes[..., ::2, :], planes[..., 1::2, :], dtype=np.uint16)
    return rows[..., ::2] + rows[..., 1::2]
