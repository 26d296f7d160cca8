"""Videos as a collection of keyframes, decoded once and then cached."""

import filecmp
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd

from hlf.collection import Collection, Skipped
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.claims import share_out
from hlf.extraction.cache.content import content_keys, file_stamp, hash_file
from hlf.extraction.videos import entries
from hlf.extraction.videos.entries import Entry, Source
from hlf.extraction.videos.spoken import add_transcripts
from hlf.files import replacing, safe_name
from hlf.media.shots.reference import GivenShot, ShotReference
from hlf.observer import SILENT, Observer
from hlf.processes import cores

_COLUMNS = ["path", "video", "source", "file", "shot", "start_s", "end_s", "time_s"]
_MOST_WORKERS = 8  # beyond this, threads mostly wait for the interpreter


def read_videos(
    videos: Sequence[tuple[str, Path]],
    cache: Path,
    *,
    reference: Path | None = None,
    transcripts: bool = False,
    observer: Observer = SILENT,
) -> Collection:
    """A row for each keyframe of each video, without labels.

    Args:
        videos: Each video's path as the user gave it, and its file.
        reference: Master shot references, to take the place of detection.
        transcripts: Fill ``text`` from the videos' subtitles.
    """
    named: dict[Path, tuple[str, Path]] = {}
    for path, file in videos:
        named.setdefault(Path(os.path.realpath(file)), (path, file))
    files = {source: file for source, (_, file) in named.items()}
    given, notes = _given_shots(files, reference) if reference and files else ({}, [])
    for _ in range(2):  # after passing trouble, try once more
        sources, unopened = _sources(list(files), given, cache, observer)
        made = _entries(sources, observer)
        if all(folder.exists() for folder in made):
            break
    skipped, rows = [Skipped(named[file][0], reason) for file, reason in unopened.items()], []
    names = _distinct_names({video.file: video.folder for video in sources})
    for video in sources:
        entry, path = made[video.folder], named[video.file][0]
        if entry.problem:
            skipped.append(Skipped(path, entry.problem))
        for keyframe in entry.keyframes:
            detected = f"shot{names[video.file]}_{keyframe.shot + 1}"
            shot = video.given[keyframe.shot].id if video.given else detected
            places = path, str(video.file), str(video.file), f"{video.folder}/{keyframe.name}"
            rows.append((*places, shot, keyframe.start_s, keyframe.end_s, keyframe.time_s))
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
    collection = Collection.of(dict(table), skipped=skipped, notes=notes)
    return add_transcripts(collection, files) if transcripts else collection


def _sources(
    files: Sequence[Path], given: Mapping[Path, list[GivenShot]], cache: Path, observer: Observer
) -> tuple[list[Source], dict[Path, str]]:
    """The videos that can be opened, and why each of the others cannot."""
    stamps = [file_stamp(str(file)) for file in files]
    keys = content_keys([*map(str, files)], cache, observer)
    sources, unopened = [], {}
    for file, stamp, key in zip(files, stamps, keys, strict=True):
        if key:
            folder = entries.entry_folder(cache, key.decode(), shots := given.get(file))
            sources.append(Source(file, stamp, shots, folder))
        else:
            unopened[file] = "it cannot be opened" if stamp else "there is no such file"
    return sources, unopened


def _given_shots(
    files: Mapping[Path, Path], reference: Path
) -> tuple[dict[Path, list[GivenShot]], list[str]]:
    """The reference's shots for each source that it has, and a note about the others."""
    shots_of = ShotReference(reference).shots_of
    given = {source: shots for source, file in files.items() if (shots := shots_of(file))}
    absent = [file.name for source, file in files.items() if source not in given]
    if not given:
        raise InputError(
            f"{reference} has shots for none of the videos, such as {absent[0]}. Name each "
            "reference file after its video, or add the collection.xml that maps them."
        )
    owners: dict[str, Path] = {}
    for source, shots in given.items():
        for shot in shots:
            if owners.setdefault(shot.id, source) != source:
                raise InputError(
                    f"{reference} gives both {owners[shot.id]} and {source} a shot called "
                    f"{shot.id}. Leave out or rename one of these videos."
                )
    return given, [
        f"{reference} lacks {len(absent)} of the videos, such as {name}: their shots were "
        "detected, and have ids of hlf's own."
        for name in absent[:1]
    ]


def _entries(sources: Sequence[Source], observer: Observer) -> dict[Path, Entry]:
    """Load each video's cache entry, making those that no other job makes."""
    made: dict[Path, Entry] = {}

    def is_done(video: Source) -> bool:
        if video.folder not in made and (entry := entries.load_entry(video.folder)):
            made[video.folder] = entry
        return video.folder in made

    def make(video: Source) -> None:
        made[video.folder] = entries.make_entry(video, min(cores() // jobs, 16), stop)
        advance(1)

    if missing := list({video.folder: video for video in sources if not is_done(video)}.values()):
        # Longest first, so that the workers finish together.
        missing.sort(key=lambda video: -_status(video.file, "st_size"))
        jobs, stop = min(len(missing), cores(), _MOST_WORKERS), Event()
        with observer.progress("Finding shots", len(missing)) as advance:
            share_out(missing, lambda v: Path(f"{v.folder}.claim"), is_done, make, jobs, stop.set)
    return made


def _distinct_names(folders: Mapping[Path, Path]) -> dict[Path, str]:
    """Name each source by its stem and content, which no other video can change.

    Among copies that share both, the oldest keeps that name and the others add their place.
    """
    alike = defaultdict(list)
    for source, entry in folders.items():
        alike[f"{safe_name(source.stem)}-{entries.content_tag(entry)}"].append(source)
    names = {}
    for name, sources in alike.items():
        if len(sources) > 1:
            sources.sort(key=lambda source: (_status(source, "st_ctime_ns"), source))
        names[sources[0]] = name
        names |= {source: f"{name}.{digest(str(source))[:8]}" for source in sources[1:]}
    return names


def _status(source: Path, field: str) -> int:
    """A field of ``stat``, or 0 for a file that has gone."""
    try:
        return getattr(source.stat(), field)
    except OSError:
        return 0


def export_keyframes(collection: Collection, folder: Path) -> Collection:
    """Copy the cached keyframes of videos under ``folder``, and point ``file`` at the copies."""
    files = collection.keyframes["file"].tolist()
    for row, name in export_names(collection).items():
        files[row] = str(export_picture(Path(files[row]), folder.absolute() / name))
    table = collection.keyframes.assign(file=pd.Series(files, dtype=object))
    return replace(collection, keyframes=table)


def export_names(collection: Collection) -> dict[int, str]:
    """``news-1f3a9c0e/news_00012480.jpg``, with the time in ms, for each row from the cache."""
    columns = collection.keyframes[["source", "file", "time_s"]].itertuples(index=False)
    cached = {
        row: (Path(source), Path(file).parent, time_s)
        for row, (source, file, time_s) in enumerate(columns)
        if source and not np.isnan(time_s) and entries.is_entry(Path(file).parent)
    }
    names = _distinct_names({source: entry for source, entry, _ in cached.values()})
    return {
        row: f"{names[source]}/{safe_name(source.stem)}_{round(time_s * 1000):08d}.jpg"
        for row, (source, _, time_s) in cached.items()
    }


def export_picture(picture: Path, target: Path) -> Path:
    """Copy to ``target``, or beside it if that is another picture, which may have a label."""
    if is_exported(target) and not filecmp.cmp(picture, target):
        target = target.with_stem(f"{target.stem}.{hash_file(picture).decode()[:8]}")
    if not (target.exists() and filecmp.cmp(picture, target)):
        with replacing(target, durable=False) as partial:
            shutil.copyfile(picture, partial)
    return target


def is_exported(target: Path) -> bool:
    """Pictures are not flushed to disk one by one, so a power cut may leave some empty."""
    return target.exists() and target.stat().st_size > 0
