"""A video's subtitles, in files beside it or in a track of its own, and their words in time."""

import html
import re
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from hlf.errors import InputError
from hlf.media.endings import VIDEO_SUFFIXES
from hlf.media.video.containers import open_video
from hlf.text import SizeLimit, caseless, read_text

_LIMIT = SizeLimit(64 * 2**20, "64 MiB for subtitles.")
_WORD_TIME = re.compile("\ue000(\\d+)\ue001")  # in ms, between characters of private use
_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
# A language, or one of the flags that players know.
_TAG = re.compile(r"\.([a-z]{2,3}([-_][\w-]+)?|english|forced|foreign|default|auto)$")
_ENGLISH = re.compile(r"\b(en|eng|english)(\b|_)")
_SPOKEN_NUMBER = re.compile(r"(?<=.\n) *\d+ *$(?!\n.*-->)", re.MULTILINE)
_VTT_WORD_TIME = re.compile(r"<(?:(\d+):)?(\d\d):(\d\d)[.,](\d{3})>")
_LONGEST_PAUSE_MS = 250  # between the cues of captions that roll
_ROLLING_SHARE = 0.25  # of the cues, that keep old lines and add new words


@dataclass(frozen=True)
class Cue:
    """Lines of plain text, in which :data:`_WORD_TIME` may say when the next word is spoken."""

    start_ms: float
    end_ms: float
    text: str


def find_subtitles(videos: Iterable[Path]) -> dict[Path, list[Path]]:
    """For each ``name.ext``: ``name.srt``, ``name.en.sdh.srt`` and the like, the best first."""
    videos = list(videos)
    by_name = defaultdict(list)
    for folder in filter(Path.is_dir, {video.parent for video in videos}):
        files = sorted(folder.iterdir())
        clips = {caseless(file.stem) for file in files if file.suffix.lower() in VIDEO_SUFFIXES}
        for file in (file for file in files if file.suffix.lower() in _SUFFIXES):
            stem = name = caseless(file.stem)
            by_name[folder, name].append((_preference(""), file))
            while name not in clips and (tag := _TAG.search(name)):
                name = name[: tag.start()].rstrip()
                by_name[folder, name].append((_preference(stem.removeprefix(name)), file))

    def best_first(video: Path) -> list[Path]:
        names = caseless(video.stem), caseless(video.name)
        found = [pair for name in names for pair in by_name[video.parent, name]]
        return list(dict.fromkeys(file for _, file in sorted(found)))

    return {video: best_first(video) for video in videos}


def _preference(tags: str) -> tuple[bool, ...]:
    """Forced subtitles come last, since they hold only the lines in a foreign language."""
    return "forced" in tags or "foreign" in tags, bool(tags), not _ENGLISH.search(tags)


def read_cues(path: Path, notes: list[str]) -> list[Cue]:
    """The cues of a file. An encoding other than UTF-8 is named in ``notes``."""
    import pysubs2

    text = re.sub(r"\r*\n|\r", "\n", read_text(path, notes, _LIMIT))
    if not text.strip():
        return []
    # The parser takes a line with two words' times for a new cue, and a last number for its name.
    text = _SPOKEN_NUMBER.sub(r"\g<0><c>", _VTT_WORD_TIME.sub(_word_time, text))
    try:
        with warnings.catch_warnings(action="ignore"):  # about times that are spoken of
            events = pysubs2.SSAFile.from_string(text)
    except (pysubs2.Pysubs2Error, ValueError, LookupError) as error:
        raise InputError(f"{path} holds no subtitles in SRT, WebVTT or ASS.") from error
    # The parser lets WebVTT's notes and the next cue's name run on after a blank line.
    return [
        Cue(event.start, event.end, _plain(event.plaintext.partition("\n\n")[0]))
        for event in events
        if event.is_text
    ]


def _word_time(found: re.Match[str]) -> str:
    hours, minutes, seconds, ms = (int(part or 0) for part in found.groups())
    return f"\ue000{((hours * 60 + minutes) * 60 + seconds) * 1000 + ms}\ue001"


def _plain(text: str) -> str:
    return html.unescape(re.sub(r"<[^<>]*>", "", text))


def embedded_cues(video: Path) -> list[Cue]:
    """The cues of the video's best track of text, if it has one."""
    from av import FFmpegError
    from av.stream import Disposition
    from av.subtitles.stream import SubtitleStream
    from av.subtitles.subtitle import AssSubtitle

    def preference(track: SubtitleStream) -> tuple[bool, ...]:
        is_forced = bool(track.disposition & Disposition.forced)
        is_english = _ENGLISH.match(track.language or "")
        return is_forced, not is_english, not track.disposition & Disposition.default

    with open_video(video, threads=1, deblock=False) as (container, stream):
        tracks = [track for track in container.streams.subtitles if track.codec_context]
        if not (tracks := [track for track in tracks if track.codec_context.codec.text_sub]):
            return []
        origin_ms, cues = 1000 * (stream.start_time or 0) * float(stream.time_base or 0), []
        try:
            for packet in container.demux(min(tracks, key=preference)):
                if packet.pts is None or not packet.size:
                    continue
                tick_ms = 1000 * float(packet.time_base)
                start_ms = packet.pts * tick_ms - origin_ms
                parts = (part for part in packet.decode() if isinstance(part, AssSubtitle))
                text = b"\n".join(part.dialogue for part in parts).decode(errors="replace")
                end_ms = start_ms + (packet.duration or 0) * tick_ms
                cues.append(Cue(start_ms, end_ms, _plain(text)))
        except FFmpegError as error:
            raise InputError(f"The subtitle track of {video} is damaged.") from error
    return cues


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
    return _WORD_TIME.sub("", text).split()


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
        for time in _WORD_TIME.finditer(token):
            stated[len(words) + bool(time.start())] = int(time[1])
        words += _words(token)
    known = {repeated: cue.start_ms, len(words): cue.end_ms} | stated
    positions, times = zip(*sorted(known.items()), strict=True)
    middles = np.interp(np.arange(len(words)) + 0.5, positions, times).tolist()
    for position in range(repeated, len(words)):
        yield stated.get(position, middles[position]), words[position]
