"""The words spoken in a video, from an SRT or WebVTT file beside it."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

from hlf.errors import InputError

MAX_TRANSCRIPT_BYTES = 64 * 2**20

_SUFFIXES = (".srt", ".vtt")
_LANGUAGE = re.compile(r"\.[a-z]{2,3}([-_]\w+)?$")


def find_transcripts(videos: Iterable[Path]) -> dict[Path, Path]:
    """For each ``name.ext`` that has one: ``name.srt``, ``name.en.srt`` or the like."""
    videos = list(videos)
    by_name: dict[tuple[Path, str], Path] = {}
    for folder in filter(Path.is_dir, {video.parent for video in videos}):
        files = sorted(file for file in folder.iterdir() if file.suffix.lower() in _SUFFIXES)
        english_first = sorted(files, key=lambda file: not re.search(r"\.eng?\b", file.stem))
        for file in files:
            by_name.setdefault((folder, file.stem.casefold()), file)
        for file in english_first:
            by_name.setdefault((folder, _LANGUAGE.sub("", file.stem.casefold())), file)
    return {
        video: by_name[key]
        for video in videos
        for name in (video.stem, video.name)
        if (key := (video.parent, name.casefold())) in by_name
    }


class Transcript:
    """Words in time. A cue's words are spread evenly over it, as it may span several shots."""

    def __init__(self, path: Path) -> None:
        import pysubs2

        try:
            if path.stat().st_size > MAX_TRANSCRIPT_BYTES:
                raise InputError(
                    f"{path} is over {MAX_TRANSCRIPT_BYTES >> 20} MiB, the limit for a transcript."
                )
            cues = pysubs2.load(str(path), encoding="utf-8-sig", format_=path.suffix[1:].lower())
        except UnicodeDecodeError as error:
            raise InputError(f"The transcript {path} is not UTF-8. Save it as UTF-8.") from error
        except (OSError, pysubs2.Pysubs2Error) as error:
            raise InputError(f"Cannot read the transcript {path}: {error}") from error
        timed = []
        for cue in cues:
            # The parser lets WebVTT's notes and the next cue's name run on after a blank line.
            spoken = cue.plaintext.partition("\n\n")[0]
            words = html.unescape(re.sub(r"<[^<>]*>", "", spoken)).split()
            for position, word in enumerate(words):
                timed.append((cue.start + cue.duration * (position + 0.5) / len(words), word))
        timed.sort(key=lambda pair: pair[0])
        self._times = [time_ms / 1000 for time_ms, _ in timed]
        self._words = [word for _, word in timed]

    def __len__(self) -> int:
        return len(self._words)

    def between(self, start_s: float, end_s: float) -> str:
        first, stop = bisect_left(self._times, start_s), bisect_left(self._times, end_s)
        return " ".join(self._words[first:stop])
