"""Videos as a collection of keyframes, decoded once and then cached."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd

from hlf.collection import Collection, Skipped
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.claims import Claim, share_out
from hlf.extraction.cache.content import PassingTrouble, content_keys, file_stamp, hash_file
from hlf.extraction.videos.entries import (
    Entry,
    content_tag,
    entry_folder,
    is_entry,
    load_entry,
    make_entry,
)
from hlf.extraction.videos.spoken import add_transcripts
from hlf.files import replacing, safe_name
from hlf.media.shots.reference import GivenShot, ShotReference
from hlf.observer import SILENT, Observer
from hlf.processes import cores

_COLUMNS = ["path", "video", "source", "file", "shot", "start_s", "end_s", "time_s"]
_MOST_WORKERS = 8  # beyond this, threads mostly wait for the interpreter


@dataclass(frozen=True)
class _Input:
    path: str  # as the user gave it
    source: Path
    stamp: str
    given: list[GivenShot] | None
    entry: Path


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
    paths = {source: path for source, (path, _) in named.items()}
    inputs, skipped = _inputs(paths, given, cache, observer)
    entries, rows = _entries(inputs, observer), []
    if not all(folder.exists() for folder in entries):  # after passing trouble, try once more
        inputs, skipped = _inputs(paths, given, cache, observer)
        entries = _entries(inputs, observer)
    names = _distinct_names({video.source: video.entry for video in inputs})
    for video in inputs:
        entry, known = entries[video.entry], (video.path, str(video.source), str(video.source))
        if entry.problem:
            skipped.append(Skipped(video.path, entry.problem))
        for keyframe in entry.keyframes:
            detected = f"shot{names[video.source]}_{keyframe.shot + 1}"
            shot = video.given[keyframe.shot].id if video.given else detected
            times = keyframe.start_s, keyframe.end_s, keyframe.time_s
            rows.append((*known, f"{video.entry}/{keyframe.name}", shot, *times))
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object)
    collection = Collection.of(dict(table), skipped=skipped, notes=notes)
    return add_transcripts(collection, files) if transcripts else collection


def _inputs(
    paths: Mapping[Path, str],
    given: Mapping[Path, list[GivenShot]],
    cache: Path,
    observer: Observer,
) -> tuple[list[_Input], list[Skipped]]:
    """The sources that can be opened, each with the place of its cache entry, and the others."""
    stamps = [file_stamp(str(source)) for source in paths]
    keys = content_keys([*map(str, paths)], cache, observer)
    inputs, skipped = [], []
    for (source, path), stamp, key in zip(paths.items(), stamps, keys, strict=True):
        if key:
            entry = entry_folder(cache, key.decode(), shots := given.get(source))
            inputs.append(_Input(path, source, stamp, shots, entry))
        else:
            skipped.append(
                Skipped(path, "it cannot be opened" if stamp else "there is no such file")
            )
    return inputs, skipped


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
    if not absent:
        return given, []
    return given, [
        f"{reference} lacks {len(absent)} of the videos, such as {absent[0]}: their shots were "
        "detected, and have ids of hlf's own."
    ]


def _entries(inputs: Sequence[_Input], observer: Observer) -> dict[Path, Entry]:
    """Load each video's cache entry, making those that no other job makes."""
    entries: dict[Path, Entry] = {}

    def is_done(video: _Input) -> bool:
        if video.entry not in entries and (entry := load_entry(video.entry)):
            entries[video.entry] = entry
        return video.entry in entries

    missing = list({video.entry: video for video in inputs if not is_done(video)}.values())
    if not missing:
        return entries
    # Longest first, so that the workers finish together.
    missing.sort(key=lambda video: -_status(video.source, "st_size"))
    workers, stop = min(len(missing), cores(), _MOST_WORKERS), Event()
    threads = min(cores() // workers, 16)

    def make(video: _Input, claim: Claim) -> None:
        with claim:
            try:
                made = make_entry(
                    video.entry, video.source, video.stamp, video.given, threads, stop
                )
            except PassingTrouble as trouble:
                made = Entry([], trouble.reason)
            entries[video.entry] = made
        advance(1)

    running: set[Future[None]] = set()

    def wait_until_fewer_than(count: int) -> None:
        while len(running) >= count:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                future.result()

    with (
        observer.progress("Finding shots", len(missing)) as advance,
        ThreadPoolExecutor(workers) as pool,
    ):
        try:
            for work in share_out(missing, lambda v: v.entry.with_suffix(".claim"), is_done):
                running.add(pool.submit(make, *work))
                wait_until_fewer_than(workers)  # claim no more than can start at once
            wait_until_fewer_than(1)
        finally:
            stop.set()
    return entries


def _distinct_names(entries: Mapping[Path, Path]) -> dict[Path, str]:
    """Name each source by its stem and content, which no other video can change.

    Among copies that share both, the oldest keeps that name and the others add their place.
    """
    alike = defaultdict(list)
    for source, entry in entries.items():
        alike[f"{safe_name(source.stem)}-{content_tag(entry)}"].append(source)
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
    return replace(
        collection, keyframes=collection.keyframes.assign(file=pd.Series(files, dtype=object))
    )


def export_names(collection: Collection) -> dict[int, str]:
    """``news-1f3a9c0e/news_00012480.jpg``, with the time in ms, for each row from the cache."""
    columns = collection.keyframes[["source", "file", "time_s"]].itertuples(index=False)
    cached = {
        row: (Path(source), Path(file).parent, time_s)
        for row, (source, file, time_s) in enumerate(columns)
        if source and not np.isnan(time_s) and is_entry(Path(file).parent)
    }
    names = _distinct_names({source: entry for source, entry, _ in cached.values()})
    return {
        row: f"{names[source]}/{safe_name(source.stem)}_{round(time_s * 1000):08d}.jpg"
        for row, (source, _, time_s) in cached.items()
    }


def export_picture(picture: Path, target: Path) -> Path:
    """Copy to ``target``, or beside it if that is another picture, which may have a label."""
    if is_exported(target) and not filecmp.cmp(picture, target):
        target = target.with_stem(f"{target.stem}.{hash_file(str(picture)).decode()[:8]}")
    if not (target.exists() and filecmp.cmp(picture, target)):
        with replacing(target, durable=False) as partial:
            shutil.copyfile(picture, partial)
    return target


def is_exported(target: Path) -> bool:
    """Pictures are not flushed to disk one by one, so a power cut may leave some empty."""
    return target.exists() and target.stat().st_size > 0
