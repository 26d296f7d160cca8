"""What was found among a job's inputs, with an account of every file that is not read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hlf.collection import Collection, Skipped
from hlf.media.folders import Media
from hlf.media.video.containers import SOUND_ONLY
from hlf.observer import Observer

_NAMED = 3


def passed_over(files: Sequence[tuple[str, str]]) -> tuple[Skipped, ...]:
    """Rows of ``skipped.csv`` for pairs of a path and the reason why it was never opened."""
    return tuple(Skipped(path, reason, by_design=True) for path, reason in files)


def note_on(paths: Sequence[str], what: str) -> tuple[str, ...]:
    """A note that these files are passed over, if there are any."""
    named = ", ".join(paths[:_NAMED]) + (" ..." if len(paths) > _NAMED else ".")
    return (f"Passed over {len(paths):,} {what}: {named}",) if paths else ()


def read_found_videos(
    media: Media, cache: Path, *, reference: Path | None, transcripts: bool, observer: Observer
) -> Collection:
    """The keyframes of the videos, and the rows and notes for all that is not read."""
    shots = Collection.of({"path": [], "file": []})
    if media.videos:
        from hlf.extraction.videos.reading import read_videos

        shots = read_videos(
            media.videos, cache, reference=reference, transcripts=transcripts, observer=observer
        )
    skipped, sound = shots.skipped, []
    if len(shots) or media.images:  # otherwise the sound files are what is wrong
        sound = [skip.path for skip in skipped if skip.reason == SOUND_ONLY]
        skipped = tuple(skip for skip in skipped if skip.reason != SOUND_ONLY)
    notes = note_on(media.proxies, "proxies and thumbnails") + note_on(sound, "sound file(s)")
    return replace(shots, skipped=skipped + passed_over(media.unread), notes=shots.notes + notes)
