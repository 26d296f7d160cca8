"""Dividing a video into shots."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from hlf.media.likeness import HEIGHT, THUMBNAIL_BYTES, WIDTH
from hlf.media.transitions import LONGEST_DISSOLVE_S, Stretch, Transition
from hlf.media.video import Video

_STRETCH = 1400  # frames in memory at once
_SHORTEST_SHOT_S = 0.2
_LONGEST_BLANK_S = 2.0  # within a fade; a longer blank is a shot of its own


@dataclass(frozen=True)
class Shot:
    """Seconds from the video's first displayed frame. A shot ends where the next starts."""

    start_s: float
    end_s: float


def find_shots(path: str | os.PathLike[str]) -> list[Shot]:
    """Divide a video at its cuts, and at the middle of its fades and dissolves.

    A damaged video gives the shots of its readable part.

    Raises:
        InputError: No frame can be read.
    """
    return scan_shots(Video(Path(path)))[0]


def scan_shots(video: Video) -> tuple[list[Shot], list[tuple[float, float]]]:
    """Scan a video. Return its shots, and the times of each flash's first and last frame."""
    transitions: list[Transition] = []
    flashes: list[tuple[float, float]] = []
    for stretch, from_s, to_s in _stretches(video):
        # Two stretches may place a dissolve at their seam differently. Joining mends that.
        transitions += [t for t in stretch.transitions if t.end_s >= from_s and t.start_s < to_s]
        flashes += [flash for flash in stretch.flashes if from_s <= flash[0] < to_s]
    middles = [t.middle_s for t in _joined(transitions) if not _opens_or_closes(t, video.end_s)]
    starts = sorted({0.0, *(video.times[video.frame_at(middle_s)] for middle_s in middles)})
    return [Shot(*span) for span in pairwise([*starts, video.end_s])], flashes


def _stretches(video: Video) -> Iterator[tuple[Stretch, float, float]]:
    """Yield overlapping stretches, each with the span of time for which it has full context."""
    from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

    shrink = VideoReformatter().reformat
    thumbnails = np.empty((_STRETCH, THUMBNAIL_BYTES), np.uint8)
    count, from_s = 0, 0.0
    for frame in video.scan():
        small = shrink(
            frame,
            WIDTH,
            HEIGHT,
            "yuv420p",
            interpolation=Interpolation.AREA,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        thumbnails[count] = small.to_ndarray().reshape(-1)
        count += 1
        if count == _STRETCH:
            times = np.array(video.times[-count:])
            margin = min(int((times >= times[-1] - LONGEST_DISSOLVE_S).sum()), _STRETCH // 4)
            yield Stretch(thumbnails, times), from_s, times[-margin]
            count, from_s = 2 * margin, times[-margin]
            thumbnails[:count] = thumbnails[-count:]
    yield Stretch(thumbnails[:count], np.array(video.times[-count:])), from_s, np.inf


def _joined(transitions: list[Transition]) -> list[Transition]:
    """Make one transition of a fade out and in, and of any with no real shot between them."""
    joined: list[Transition] = []
    for new in sorted(transitions, key=lambda transition: transition.start_s):
        old = joined[-1] if joined else None
        fade = old and old.to_blank and new.from_blank
        if old and new.start_s - old.end_s < (_LONGEST_BLANK_S if fade else _SHORTEST_SHOT_S):
            joined[-1] = replace(old, end_s=max(old.end_s, new.end_s), to_blank=new.to_blank)
        else:
            joined.append(new)
    return joined


def _opens_or_closes(fade: Transition, end_s: float) -> bool:
    """A fade that opens or closes the video has a shot on one side only."""
    opens = fade.from_blank and fade.start_s < _LONGEST_BLANK_S
    return opens or (fade.to_blank and end_s - fade.end_s < _LONGEST_BLANK_S)
