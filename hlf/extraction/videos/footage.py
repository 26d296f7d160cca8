"""Which video each keyframe is from, where its table does not say so or spells it in two ways."""

import functools
import io
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from hlf.collection import Collection, number_distinct
from hlf.digests import digest
from hlf.extraction.cache.shards import Keys, Shards, Slots, bytes_to_rows, rows_to_bytes
from hlf.splits.duplicates import crowded, linked_groups
from hlf.text import caseless

VERSION = 2  # raise it when a file gives another origin
_TAG_IN_PICTURE = re.compile(rb"\xff\xfe..hlf keyframe of video ([0-9a-f]{8})", re.DOTALL)
_TAG_IN_NAME = re.compile(r"(?:^shot.*-|^video )([0-9a-f]{8})(?:\.[0-9a-f]{8})?(?:_\d+)?$")
_TIMED_NAME = re.compile(r"(.+)_(\d{8})(?:\.[0-9a-f]{8})?\.jpg")
# Every card of a camera has these folders, so they tell no two clips apart.
_CARD_FOLDER = re.compile(
    r"private|avchd|bdmv|stream|dcim|\d{3}\D\w{4}|(m4|xd)root|clip|contents|video|\.*"
)
_SHORTEST_SHOT_MS = 200
_UNTAGGED, _FOREIGN = b"?", b"-"


def keyframe_comment(tag: str) -> str:
    """Kept in a keyframe's JPEG, by which its video is known under any name and in any folder."""
    return f"hlf keyframe of video {tag}"


def with_videos(collection: Collection, keys: Keys, cache: Path) -> Collection:
    """Name the video of each of hlf's own keyframes, and give every video one spelling."""
    table = collection.keyframes
    videos = table["video"].to_numpy(copy=True)
    files = table["file"].to_numpy()
    rows = np.flatnonzero((videos == "") & (keys != b""))
    rows = rows[[file.lower().endswith((".jpg", ".jpeg")) for file in files[rows]]]
    timed: dict[str, dict[int, int]] = defaultdict(dict)
    for row, origin in zip(rows.tolist(), _origins(files[rows], keys[rows], cache), strict=True):
        if origin not in (_UNTAGGED, _FOREIGN):
            videos[row] = f"video {origin.decode()}"
        elif origin == _UNTAGGED and (parts := _TIMED_NAME.fullmatch(Path(files[row]).name)):
            timed[parts[1]][row] = int(parts[2])
    guesses = np.full_like(videos, "")
    for stem, times in timed.items():  # serial numbers follow each other more closely than shots
        gaps = np.diff(np.unique(list(times.values())))
        if len(gaps) and np.median(gaps) >= _SHORTEST_SHOT_MS:
            guesses[list(times)] = stem
    if timed:  # a mere guess must not stand in the way of training
        videos += np.where(crowded(linked_groups([guesses]), collection.labels), "", guesses)
    codes, names = number_distinct(videos)
    real = set(table["source"])  # two files may differ in letter case alone
    spelling: dict[str, str] = {}
    for name in sorted(set(names) - real):
        spelling.setdefault(_plain(name), name)
    names = [name if name in real else spelling[_plain(name)] for name in names]
    column = pd.Series(np.array(names, dtype=object)[codes], dtype=object)
    return replace(collection, keyframes=table.assign(video=column))


def identities(collection: Collection) -> list[tuple[str, str, str]]:
    """For each keyframe, its video's content tag, folder and name. Each may be ""."""
    table = collection.keyframes
    videos, shots = table["video"].tolist(), table["shot"].tolist()
    names = {video: _folder_and_name(video) for video in set(videos)}
    tags = map(_TAG_IN_NAME.match, (s or v for s, v in zip(shots, videos, strict=True)))
    return [(tag[1] if tag else "", *names[v]) for tag, v in zip(tags, videos, strict=True)]


def _folder_and_name(video: str) -> tuple[str, str]:
    *folders, name = re.split(r"[/\\]", _plain(video))
    return next((f for f in reversed(folders) if not _CARD_FOLDER.fullmatch(f)), ""), name


def _plain(name: str) -> str:
    return " ".join(caseless(name).split())


def _origins(files: np.ndarray, keys: Keys, cache: Path) -> list[bytes]:
    """What each JPEG's header says, remembered so that a warm run opens none of them."""
    if not len(keys):
        return []
    distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    known = Shards(cache / "origins" / digest(VERSION), distinct)

    def read_headers(new: Slots) -> None:
        known.write(new, bytes_to_rows([_origin(file) for file in files[first[new]]]))

    return rows_to_bytes(known.read_or_make(np.arange(len(distinct)), read_headers)[inverse])


def _origin(file: str) -> bytes:
    with Path(file).open("rb") as stream:
        head = stream.read(256)
    if tag := _TAG_IN_PICTURE.search(head):
        return tag[1]
    return _UNTAGGED if _format(head) == _untagged_format() else _FOREIGN


def _format(jpeg: bytes) -> tuple[bytes, bytes]:
    """A JPEG's header up to the picture's size, and the sampling of its colours after that."""
    tables, _, frame = jpeg.partition(b"\xff\xc0")
    return tables, frame[7:17]


@functools.cache
def _untagged_format() -> tuple[bytes, bytes]:
    """That of hlf 0.1's keyframes: no metadata, quality 95 and, unlike most, full colour."""
    Image.new("RGB", (8, 8)).save(encoded := io.BytesIO(), "JPEG", quality=95, subsampling="4:4:4")
    return _format(encoded.getvalue())
