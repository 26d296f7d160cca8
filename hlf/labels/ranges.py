"""Labels given as time ranges of videos: ``video,start,end,concept``."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, UNJUDGED, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate, require_found
from hlf.labels.pooling import Traced, agreed_splits, conflict, first_rows
from hlf.labels.table.cells import BLANK, Column, number_concepts
from hlf.labels.table.header import Table
from hlf.media.video.containers import UnreadableVideoError
from hlf.media.video.timecode import Clock, Timecode, read_clock
from hlf.observer import Observer

_END_SLACK_S = 1.0  # people round a video's length up to the second
_TOUCH_S = 0.02  # less than a frame: such an overlap is only rounding
_ROUNDING_S = 0.0006  # files round their frames' times, Matroska to the millisecond

_Clocks = Callable[[int], Clock | None]  # by the row's position


@dataclass(frozen=True)
class _Ranges:
    """An entry for each range and concept. ``rows`` are positions in the table."""

    rows: NDArray[np.intp]
    videos: NDArray[np.intp]
    concepts: NDArray[np.intp]
    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    labels: NDArray[np.int8]


def read_range_table(
    table: Table, unlisted: int, cache: Path, reference: Path | None, observer: Observer
) -> Traced:
    """The keyframes of the videos that the table lists, labelled by the ranges they lie in."""
    listed = table.reserved["video"]
    files = locate(listed.values, [table.path.parent])
    require_found(files, listed.values, listed.where, "Videos are named relative to the table.")
    codes, distinct = number_distinct(files)
    videos = number_distinct([os.path.realpath(file) for file in distinct])[0][codes]
    firsts = first_rows(videos)
    clock_of = functools.cache(_clock)  # only the videos of rows with timecode are opened

    def clocks(row: int) -> Clock | None:
        return clock_of(files[row])

    concepts, ranges = _read_ranges(table, videos, clocks)
    _refuse_conflicts(ranges, concepts, listed)
    splits = np.full(len(firsts), "", dtype=object)
    if "split" in table.reserved:
        splits = agreed_splits(table.reserved["split"].splits(), videos, listed.where)

    from hlf.extraction.videos.reading import read_videos

    inputs = [(listed.values[row], Path(files[row])) for row in firsts]
    found = read_videos(inputs, cache, reference=reference, observer=observer)
    number = {given: video for video, (given, _) in enumerate(inputs)}
    video_of = np.array([number[path] for path in found.keyframes["path"]], dtype=np.intp)
    lengths = np.zeros(len(inputs))
    np.maximum.at(lengths, video_of, found.keyframes["end_s"].to_numpy())
    lengths[[number[item.path] for item in found.skipped if item.path in number]] = np.inf
    _refuse_overruns(ranges, lengths, table.reserved["end"], clocks)

    labels = _label_keyframes(ranges, found.keyframes, video_of, len(concepts))
    labels[labels == BLANK] = unlisted if table.label else ABSENT
    if not table.label:
        table.notes.append(
            f"{table.path}: in the videos that it lists, whatever lies outside a concept's ranges "
            'is taken as absent. To judge only some parts, add a column "label" of 1 and 0.'
        )
    times = found.keyframes["time_s"].to_numpy() + _ROUNDING_S

    def origin(keyframe: int, concept: int) -> str:
        video, time = video_of[keyframe], times[keyframe]
        own = (ranges.videos == video) & (ranges.concepts == concept)
        rows = ranges.rows[own & (ranges.starts <= time) & (time < ranges.ends)]
        return listed.where(rows[0]) if len(rows) else f"{table.path} (no range at {time:.1f} s)"

    collection = replace(found, concepts=tuple(concepts), labels=labels)
    return Traced(collection, origin).assign(split=splits[video_of])


def _read_ranges(
    table: Table, videos: NDArray[np.intp], clocks: _Clocks
) -> tuple[list[str], _Ranges]:
    if "start" not in table.reserved or "end" not in table.reserved:
        raise InputError(f"{table.path}: time ranges need the columns video,start,end,concept.")
    rows, names, labels = table.named_labels()
    if not names or not table.names:
        raise InputError(f"{table.path} names no concept. Fill in its labels first.")
    start, end = table.reserved["start"], table.reserved["end"]
    starts, ends = _seconds(start, clocks), _seconds(end, clocks)
    is_range = np.bincount(rows, minlength=len(videos)) > 0
    table.names.refuse(
        ~is_range & ((start.values != "") | (end.values != "")),
        "names no concept, but the row has times. Name the concept in every row, or clear the "
        "times of a video that shows none.",
    )
    for times in (start, end):
        times.refuse(
            is_range & (times.values == ""), "is no time. A range needs a start and an end."
        )
    if (backwards := ends <= starts).any():
        advice = _timecode_advice(start, int(backwards.argmax()), clocks)
        end.refuse(backwards, f"is not after the range's start. {advice or 'Correct the times.'}")
    codes, concepts = number_concepts(names)
    return concepts, _Ranges(rows, videos[rows], codes, starts[rows], ends[rows], labels)


def _clock(file: str) -> Clock | None:
    try:
        return read_clock(Path(file))
    except UnreadableVideoError:
        return None


def _seconds(column: Column, clocks: _Clocks) -> NDArray[np.float64]:
    """NaN for blank cells, and for timecode in an unreadable video, which has no keyframes."""
    timecodes = column.map(Timecode.parse, object)
    seconds = column.seconds(skip=timecodes.astype(bool))
    for row in np.flatnonzero(timecodes).tolist():
        if clock := clocks(row):
            try:
                seconds[row] = clock.time_s(timecodes[row])
            except ValueError as error:
                advice = "Correct it, or write seconds from the first frame."
                column.refuse([row], f"is no frame of a video that {clock}: {error}. {advice}")
    return seconds


def _timecode_advice(column: Column, row: int, clocks: _Clocks) -> str:
    if not Timecode.parse(column.values[row]):
        return ""
    return f"The video {clocks(row)}. Give timecodes within it, or seconds from its first frame."


def _refuse_conflicts(ranges: _Ranges, concepts: list[str], listed: Column) -> None:
    furthest: dict[tuple[Any, ...], int] = {}  # of the ranges so far, the one that ends last
    for i in np.argsort(ranges.starts, kind="stable").tolist():
        subject, label = (ranges.videos[i], ranges.concepts[i]), int(ranges.labels[i])
        if label < ABSENT:
            continue
        other = furthest.get((*subject, PRESENT - label))
        if other is not None and ranges.ends[other] > ranges.starts[i]:
            present, absent = ranges.rows[[i, other] if label == PRESENT else [other, i]]
            moment = f"{listed.values[present]} at {ranges.starts[i]:g} s"
            raise conflict(
                moment, concepts[subject[1]], listed.where(present), listed.where(absent)
            )
        if ranges.ends[i] > ranges.ends[furthest.setdefault((*subject, label), i)]:
            furthest[(*subject, label)] = i


def _refuse_overruns(
    ranges: _Ranges, lengths: NDArray[np.float64], end: Column, clocks: _Clocks
) -> None:
    length = lengths[ranges.videos]
    beyond = (ranges.starts >= length) | (ranges.ends > length + _END_SLACK_S)
    if beyond.any():
        advice = _timecode_advice(end, ranges.rows[beyond][0], clocks) or (
            "Times are seconds or h:mm:ss from the first frame, and a spreadsheet turns 1:30 into "
            "1:30:00. Write a tape's timecode with its frames, as in 10:00:01:00."
        )
        end.refuse(
            ranges.rows[beyond],
            f"lies beyond the video's end at {length[beyond][0]:.1f} s. {advice}",
        )


def _label_keyframes(
    ranges: _Ranges, keyframes: pd.DataFrame, video_of: NDArray[np.intp], concepts: int
) -> NDArray[np.int8]:
    """``(keyframes, concepts)``, ``BLANK`` where no range says anything."""
    order = np.lexsort((keyframes["time_s"], video_of))
    times, starts, ends = keyframes[["time_s", "start_s", "end_s"]].to_numpy()[order].T
    lows = np.searchsorted(video_of[order], ranges.videos)
    highs = np.searchsorted(video_of[order], ranges.videos, side="right")
    labels = np.full((len(order), concepts), BLANK, dtype=np.int8)
    for i, own in enumerate(map(slice, lows, highs)):
        start, end, label = ranges.starts[i], ranges.ends[i], max(ranges.labels[i], UNJUDGED)
        column, shots = labels[own, ranges.concepts[i]], starts[own]
        covered = slice(*np.searchsorted(times[own], [start - _ROUNDING_S, end - _ROUNDING_S]))
        column[covered] = np.maximum(column[covered], label)
        if label != ABSENT:
            touched = slice(
                np.searchsorted(ends[own], start + _TOUCH_S, side="right"),
                np.searchsorted(shots, end - _TOUCH_S),
            )
            missed = ~np.isin(shots[touched], shots[covered])
            column[touched][missed] = np.maximum(column[touched][missed], UNJUDGED)
    return labels[np.argsort(order)]
