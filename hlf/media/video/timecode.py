"""SMPTE timecode: the labels ``hh:mm:ss:ff`` by which logs and editors name a video's frames."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Self

from hlf.media.video.containers import kind_of, open_video

_LABEL = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)[:;](\d{1,3})")


@dataclass(frozen=True)
class Timecode:
    """A frame's label. Drop-frame counting is written with ``;`` before the frames."""

    hours: int = 0
    minutes: int = 0
    seconds: int = 0
    frames: int = 0
    drop_frame: bool = False

    @classmethod
    def parse(cls, text: str) -> Self | None:
        if not (match := _LABEL.fullmatch(text.strip())):
            return None
        hours, minutes, seconds, frames = map(int, match.groups())
        return cls(hours, minutes, seconds, frames, drop_frame=";" in text)

    def __str__(self) -> str:
        separator = ";" if self.drop_frame else ":"
        return f"{self.hours:02}:{self.minutes:02}:{self.seconds:02}{separator}{self.frames:02}"


@dataclass(frozen=True)
class Clock:
    """A video's frames a second, and the label of its first frame if the file states one.

    A labelled second has a whole number of frames, so at 29.97 a second the labels fall behind the
    clock. Drop-frame catches up: it skips two labels a minute (four at 59.94), except each tenth.
    """

    rate: Fraction
    start: Timecode | None = None

    def time_s(self, label: Timecode) -> Fraction:
        """Seconds from the first frame to this one, which may come after midnight.

        The file says how its frames are counted, since people type ``:`` for either counting.
        Raises ``ValueError`` for a label that this counting does not have.
        """
        start = self.start or Timecode(drop_frame=label.drop_frame)
        if self._skipped(label) > (skipped := self._skipped(start)):
            raise ValueError('";" means drop-frame, but the video counts every frame, with ":"')
        per_day = 24 * (3600 * self._per_second - 54 * skipped)
        return (self._number(label, skipped) - self._number(start, skipped)) % per_day / self.rate

    @property
    def _per_second(self) -> int:
        return max(round(self.rate), 1)

    def _skipped(self, label: Timecode) -> int:
        """Labels skipped at the start of a minute. Only multiples of 29.97 have any."""
        return self._per_second // 15 if label.drop_frame and self._per_second % 30 == 0 else 0

    def _number(self, label: Timecode, skipped: int) -> int:
        """The frame's number, from 00:00:00:00."""
        if label.hours > 23:
            raise ValueError("hours end at 23")
        if label.frames >= self._per_second:
            raise ValueError(f"a second has the frames 0 to {self._per_second - 1}")
        if label.minutes % 10 and not label.seconds and label.frames < skipped:
            raise ValueError("drop-frame counting skips this label")
        minutes = 60 * label.hours + label.minutes
        labels = (60 * minutes + label.seconds) * self._per_second + label.frames
        return labels - skipped * (minutes - minutes // 10)

    def __str__(self) -> str:
        start = f"starts at timecode {self.start}" if self.start else "states no start timecode"
        return f"{start} and has {float(self.rate):.5g} frames a second"


def read_clock(path: Path) -> Clock:
    """Raises ``UnreadableVideoError`` for a file that is no video."""
    from av import FFmpegError

    with open_video(path, threads=1, deblock=False) as (container, stream):
        tags = [stream.metadata, container.metadata, *(s.metadata for s in container.streams.data)]
        if kind_of(container).startswith("mpeg"):  # MPEG-2 keeps it with each group of pictures
            with suppress(FFmpegError, StopIteration):
                tags.append(next(container.decode(stream)).metadata)
        stated = (value for tag in tags for key, value in tag.items() if key.lower() == "timecode")
        start = next(filter(None, map(Timecode.parse, stated)), None)
        rate = stream.guessed_rate or 25  # the average rate is wrong for DV and some cameras
        return Clock(Fraction(rate.numerator, rate.denominator), start)
