"""Cutting off letterbox and pillarbox bars, which would otherwise become regions."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_BLACK = 20  # the brightest grey level of a bar, with coding noise
_STEP = 7  # how much brighter than its bar the edge of a picture is, at least
_RINGING = 2  # lines at a picture's edge that belong to neither
_SMALLEST_SHARE = 0.25  # of a frame's width; an upright phone video in 16:9 takes 0.32


def without_bars(picture: Image.Image) -> Image.Image:
    """Crop black margins that lie on opposite sides and end at a straight edge.

    A dark scene stays whole: a night sky is on one side only, and the dark around a lit
    object has no straight edge.
    """
    grey = np.asarray(picture.convert("L"))
    top, bottom = _between_bars(grey)
    left, right = _between_bars(grey[top:bottom].T)
    if (top, bottom) == (0, len(grey)):  # the side bars may have hidden most of the edge
        top, bottom = _between_bars(grey[:, left:right])
    return picture.crop((left, top, right, bottom))


def _between_bars(grey: NDArray[np.uint8]) -> tuple[int, int]:
    """The first row of the picture, and the row after its last."""
    sides = grey, grey[::-1]
    bars = [_bar(side) for side in sides]
    for this, other in ((0, 1), (1, 0)):
        # The opposite bar may hold subtitles or a logo, or border on a dark part of the picture.
        if bars[this] and (sides[other][: bars[this]] <= _BLACK).mean() > 0.85:
            bars[other] = bars[other] or bars[this]
    overscan = max(bars) <= 0.03 * len(grey)  # tapes have thin margins, also on one side only
    if (all(bars) or overscan) and len(grey) - sum(bars) >= _SMALLEST_SHARE * len(grey):
        return bars[0], len(grey) - bars[1]
    return 0, len(grey)


def _bar(grey: NDArray[np.uint8]) -> int:
    """The number of black rows at the top, if they end at a straight edge."""
    if (level := float(np.median(grey[0]))) > _BLACK:
        return 0
    half = grey[: len(grey) * 2 // 5 + _RINGING]
    lit = (half > level + _STEP).mean(axis=1)
    edge = int(np.argmax(lit > 0.5))
    clear = lit[: max(edge - _RINGING, 1)]
    # Ringing reaches a coding block into the bar, but stays faint.
    if not edge or clear.mean() > 0.05 or (half[: len(clear)] > level + 40).mean(1).max() > 0.02:
        return 0
    inside = half[edge : edge + _RINGING + 1].mean(axis=1) - level
    if inside[-1] - (half[len(clear) - 1].mean() - level) < _STEP:  # dusk darkens gradually
        return 0
    return edge + int(np.argmax(inside >= 0.75 * inside[-1]))
