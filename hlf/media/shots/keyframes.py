"""Choosing and saving the keyframes of one video."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hlf.media.shots.finding import Shot, scan_shots
from hlf.media.shots.reference import GivenShot
from hlf.media.video.decoding import Video
from hlf.media.video.pictures import displayed, save_jpeg, without_bars

VERSION = 1  # raise it when a video gives other shots or keyframes
LONGEST_SIDE = 960
SECONDS_PER_KEYFRAME = 10.0


@dataclass(frozen=True)
class Keyframe:
    """A saved picture of the shot at position ``shot``, from 0, in its video or reference."""

    name: str
    shot: int
    start_s: float
    end_s: float
    time_s: float


def save_keyframes(
    video: Video, folder: Path, given: Sequence[GivenShot] | None = None, comment: str = ""
) -> list[Keyframe]:
    """Save JPEGs of each detected shot, or of each given shot that starts within the video."""
    detected, flashes = scan_shots(video)
    shots = detected if given is None else [_placed(shot, video) for shot in given]
    chosen = [
        (position, shot, number)
        for position, shot in enumerate(shots)
        if shot
        for number in _frames_to_show(shot, video, flashes)
    ]
    numbers = sorted({number for _, _, number in chosen})
    for number, frame in zip(numbers, video.fetch(numbers), strict=True):
        aspect, margins = video.framing.pixel_aspect(number), video.framing.margins
        picture = without_bars(displayed(frame, aspect, LONGEST_SIDE, margins))
        save_jpeg(
            picture, folder / f"{number}.jpg", quality=95, subsampling="4:4:4", comment=comment
        )
    return [
        Keyframe(f"{number}.jpg", position, shot.start_s, shot.end_s, video.times[number])
        for position, shot, number in chosen
    ]


def _placed(given: GivenShot, video: Video) -> Shot | None:
    """A given shot in seconds, at least a frame long and within the video."""

    def start_of(number: int) -> float:
        return video.times[number] if number < len(video.times) else video.end_s

    start_s, end_s = given.start, given.end
    if given.in_frames:
        start_s, end_s = start_of(int(given.start)), start_of(int(given.end))
    if start_s >= video.end_s:
        return None
    if end_s <= start_s:
        end_s = start_of(video.frame_at(start_s) + 1)
    return Shot(start_s, min(end_s, video.end_s))


def _frames_to_show(shot: Shot, video: Video, flashes: Sequence[tuple[float, float]]) -> list[int]:
    """The middles of an odd number of equal parts, so that one is the shot's own middle."""
    length_s = shot.end_s - shot.start_s
    parts = 2 * max(math.ceil((length_s / SECONDS_PER_KEYFRAME - 1) / 2), 0) + 1
    numbers = set()
    for part in range(parts):
        number = video.frame_at(shot.start_s + (part + 0.5) * length_s / parts)
        at = bisect_left(flashes, video.times[number], key=lambda flash: flash[1])
        if at < len(flashes) and shot.start_s < flashes[at][0] <= video.times[number]:
            number = video.frame_at(flashes[at][0]) - 1
        numbers.add(number)
    return sorted(numbers)
