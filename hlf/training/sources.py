"""The keyframes that a job's settings name."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hlf.collection import Collection
from hlf.extraction.cache.use import mark_in_use
from hlf.extraction.videos.found import read_found_videos
from hlf.launch.config import listed
from hlf.launch.job import Job
from hlf.media.folders import find_media
from hlf.observer import Observer

DEMO_NOTE = (
    "These are the built-in demo's synthetic landscapes, not photos. "
    "To learn from your own, add data.path=photos/labels.csv."
)


def labelled_keyframes(job: Job, *, text: bool) -> Collection:
    """The collection that ``data`` names; ``text`` adds the words spoken in each shot."""
    from hlf.labels.reading import read_collection

    mark_in_use(job.cache)
    data = dict(job.settings["data"])
    if data.pop("source") == "places365":
        from hlf.data.places365 import read_places365

        return read_places365(**data, observer=job.observer)
    if is_demo := data["path"] is None:
        from hlf.data.demo import demo_table

        data["path"] = table = demo_table(job.cache)
        with suppress(OSError):  # pruning goes by the time of last use
            os.utime(table.parent)
    collection = read_collection(
        listed(data["path"]),
        cache=job.cache,
        blank=data["blank"],
        images=job.path("data.images"),
        ignore=listed(data["ignore"]),
        reference=job.path("data.reference"),
        observer=job.observer,
    )
    if text:
        from hlf.extraction.videos.spoken import add_transcripts

        collection = add_transcripts(collection)
    return replace(collection, notes=(DEMO_NOTE,) * is_demo + collection.notes)


def media_keyframes(
    inputs: Sequence[str | Path],
    cache: Path,
    observer: Observer,
    *,
    reference: Path | None = None,
    text: bool = False,
) -> Collection:
    """The images among the inputs, followed by the keyframes of the videos."""
    media = find_media(inputs, exclude=[cache])
    images = image_keyframes(media.images)
    shots = read_found_videos(
        media, cache, reference=reference, transcripts=text, observer=observer
    )
    both = pd.concat([images.keyframes, shots.keyframes], ignore_index=True)
    return Collection.of(dict(both.items()), skipped=shots.skipped, notes=shots.notes)


def image_keyframes(images: Sequence[tuple[str, Path]]) -> Collection:
    """A keyframe for each pair of a path as the user gave it and its absolute form."""
    return Collection.of({"path": [p for p, _ in images], "file": [str(f) for _, f in images]})
