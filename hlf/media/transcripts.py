"""The words of a video's subtitles, each once and with its time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from hlf.media.subtitles import WORD_TIME, Cue

_LONGEST_PAUSE_MS = 250  # between the cues of captions that roll
_ROLLING_SHARE = 0.25  # of the cues, that keep old lines and add new words


class Transcript:
    """Words in time. Those without a time of their own are spread evenly over their cue."""

    def __init__(self, cues: Iterable[Cue]) -> None:
        shown = sorted((cue for cue in cues if _words(cue.text)), key=lambda cue: cue.start_ms)
        timed = [
            pair
            for cue, repeated in zip(shown, _repeats(shown), strict=True)
            for pair in _timed(cue, repeated)
        ]
        timed.sort(key=lambda pair: pair[0])
        self._times = [time_ms / 1000 for time_ms, _ in timed]
        self._words = [word for _, word in timed]

    def __len__(self) -> int:
        return len(self._words)

    def between(self, start_s: float, end_s: float) -> str:
        first, stop = bisect_left(self._times, start_s), bisect_left(self._times, end_s)
        return " ".join(self._words[first:stop])


def _words(text: str) -> list[str]:
    return WORD_TIME.sub("", text).split()


def _repeats(cues: list[Cue]) -> list[int]:
    """How many first words of each cue were on screen already, if these captions roll.

    In other captions, a line that comes twice was said twice.
    """
    counts = [0, *(_carried_over(*pair) for pair in pairwise(cues))][: len(cues)]
    rolling = sum(
        0 < count < len(_words(cue.text)) for cue, count in zip(cues, counts, strict=True)
    )
    return counts if rolling >= max(2, _ROLLING_SHARE * len(cues)) else [0] * len(cues)


def _carried_over(old: Cue, new: Cue) -> int:
    """The number of words in the last lines of one cue with which the next begins."""
    if new.start_ms - old.end_ms > _LONGEST_PAUSE_MS:
        return 0
    lines, words = old.text.splitlines(), _words(new.text)
    tails = (_words(" ".join(lines[first:])) for first in range(len(lines)))
    return next((len(tail) for tail in tails if words[: len(tail)] == tail), 0)


def _timed(cue: Cue, repeated: int) -> Iterator[tuple[float, str]]:
    """The cue's new words, with their times in ms."""
    words: list[str] = []
    stated = {}  # by the word's position
    for token in cue.text.split():
        for time in WORD_TIME.finditer(token):
            stated[len(words) + bool(time.start())] = int(time[1])
        words += _words(token)
    known = {repeated: cue.start_ms, len(words): cue.end_ms} | stated
    positions, times = zip(*sorted(known.items()), strict=True)
    middles = np.interp(np.arange(len(words)) + 0.5, positions, times).tolist()
    for position in range(repeated, len(words)):
        yield stated.get(position, middles[position]), words[position]
