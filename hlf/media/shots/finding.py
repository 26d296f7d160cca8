"""Dividing a video into shots."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hlf.media.shots.chunk import Chunk, Transition
from hlf.media.shots.cuts import find_cuts
from hlf.media.shots.dissolves import LONGEST_DISSOLVE_S, find_dissolves
from hlf.media.shots.similarity import HEIGHT, THUMBNAIL_BYTES, WIDTH, Thumbnails
from hlf.media.video.colour import SCALER_MATRICES, UNSPECIFIED
from hlf.media.video.decoding import LARGE_FRAME, SkimError, Video

if TYPE_CHECKING:
    from av import VideoFrame

_CHUNK_FRAMES = 1400  # frames in memory at once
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
    try:
        return _scan(video, skim=True)
    except SkimError:
        return _scan(video, skim=False)


def _scan(video: Video, *, skim: bool) -> tuple[list[Shot], list[tuple[float, float]]]:
    transitions: list[Transition] = []
    flashes: list[tuple[float, float]] = []
    for chunk, from_s, to_s in _chunks(video, skim):
        # Two chunks may place a dissolve at their seam differently. Joining mends that.
        transitions += [t for t in chunk.transitions if t.end_s >= from_s and t.start_s < to_s]
        flashes += [flash for flash in chunk.flashes if from_s <= flash[0] < to_s]
        del chunk  # before the next is made
    middles = [t.middle_s for t in _joined(transitions) if not _opens_or_closes(t, video.end_s)]
    starts = sorted({0.0, *(video.times[video.frame_at(middle_s)] for middle_s in middles)})
    return [Shot(*span) for span in pairwise([*starts, video.end_s])], flashes


def _chunks(video: Video, skim: bool) -> Iterator[tuple[Chunk, float, float]]:
    """Yield overlapping chunks, each with the span of time for which it has full context."""
    shrink = _shrinker()
    thumbnails = np.empty((_CHUNK_FRAMES, THUMBNAIL_BYTES), np.uint8)
    skipped = np.zeros(_CHUNK_FRAMES, bool)  # such a frame repeats the thumbnail before it
    count, from_s = 0, 0.0

    def searched() -> Chunk:
        """Search what is in memory, and again after decoding the skipped frames that matter."""
        times = np.array(video.times[-count:])
        chunk = Chunk(thumbnails[:count], times)
        if len(wanted := np.flatnonzero(find_cuts(chunk, skipped[:count]))):
            frames = video.fetch_skimmed((wanted + len(video.times) - count).tolist())
            for at, frame in zip(wanted, frames, strict=True):
                thumbnails[at], skipped[at] = shrink(frame), False
            chunk = Chunk(thumbnails[:count], times)
            find_cuts(chunk, skipped[:count])
        find_dissolves(chunk)
        return chunk

    for frame in video.scan(skim=skim):
        skipped[count] = frame is None
        thumbnails[count] = thumbnails[count - 1] if frame is None else shrink(frame)
        count += 1
        if count == _CHUNK_FRAMES:
            recent = len(video.times) - video.frame_at(video.times[-1] - LONGEST_DISSOLVE_S)
            margin = min(recent, _CHUNK_FRAMES // 4)
            yield searched(), from_s, video.times[-margin]
            count, from_s = 2 * margin, video.times[-margin]
            thumbnails[:count], skipped[:count] = thumbnails[-count:], skipped[-count:]
    yield searched(), from_s, np.inf


def _shrinker() -> Callable[[VideoFrame], Thumbnails]:
    from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

    shared: dict[str, Any] = {"format": "yuv420p", "dst_color_range": ColorRange.MPEG, "threads": 1}
    sample = partial(VideoReformatter().reformat, interpolation=Interpolation.POINT, **shared)
    average = partial(VideoReformatter().reformat, interpolation=Interpolation.AREA, **shared)

    def shrink(frame: VideoFrame) -> Thumbnails:
        if frame.colorspace not in SCALER_MATRICES:  # any matrix serves to compare frames
            frame.colorspace = UNSPECIFIED
        if frame.width * frame.height > LARGE_FRAME:  # 16 samples a pixel are as good as all
            frame = sample(frame=frame, width=4 * WIDTH, height=4 * HEIGHT)
        return (
            average(frame=frame, width=WIDTH, height=HEIGHT).to_ndarray().reshape(-1).view(np.uint8)
        )

    return shrink


def _joined(transitions: list[Transition]) -> list[Transition]:
    """Make one transition of any with no real shot between them, and of a fade out and in."""
    joined = sorted(transitions, key=lambda transition: transition.start_s)
    for belong_together in (_touch, _fade_out_and_in):
        pieces, joined = joined, []
        for piece in pieces:
            if joined and belong_together(joined[-1], piece):
                piece = _union(joined.pop(), piece)
            joined.append(piece)
    return joined


def _touch(old: Transition, new: Transition) -> bool:
    return new.start_s - old.end_s < _SHORTEST_SHOT_S


def _fade_out_and_in(old: Transition, new: Transition) -> bool:
    return old.fades_out and new.fades_in and new.start_s - old.end_s <= _LONGEST_BLANK_S


def _union(old: Transition, new: Transition) -> Transition:
    # A cut is surer than a dissolve beside it, and a fade knows better where it is blank.
    sure = [t for t in (old, new) if t.is_cut or t.from_blank or t.to_blank] or [old, new]
    if len(sure) == 1 and sure[0].is_cut:
        return sure[0]
    return Transition(old.start_s, max(old.end_s, new.end_s), sure[0].from_blank, sure[-1].to_blank)


def _opens_or_closes(fade: Transition, end_s: float) -> bool:
    """A fade that opens or closes the video has a shot on one side only."""
    opens = fade.fades_in and fade.start_s <= _LONGEST_BLANK_S
    return opens or (fade.fades_out and end_s - fade.end_s <= _LONGEST_BLANK_S)
