"""Finding the images and videos in folders."""

# Paths are strings here: with a million files, pathlib would take most of the time.
# ruff: noqa: PTH118

import json
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from hlf.errors import InputError
from hlf.files import user_path

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".mpe", ".m1v", ".m2v", ".vob", ".mod", ".ts", ".mts", ".m2ts", ".m2t"),
    *(".f4v", ".3gp", ".3g2", ".ogv", ".mxf", ".dv", ".rm", ".rmvb", ".y4m"),
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
RUN_RECORD = "run.json"
_RUN_PICTURES = ("keyframes", "plots", "recall_precision.png", "by_concept.png")


@dataclass(frozen=True)
class Media:
    """Sorted pairs of a path as the user gave it and the absolute path."""

    images: list[tuple[str, Path]]
    videos: list[tuple[str, Path]]


def find_media(inputs: Sequence[str | Path], exclude: Sequence[Path] = ()) -> Media:
    """Every image and video among the inputs or anywhere below them, each once.

    Args:
        exclude: Folders not to enter, such as a cache that lies inside an input.
    """
    suffixes = IMAGE_SUFFIXES + VIDEO_SUFFIXES
    found: dict[str, tuple[str, str]] = {}  # by the file that a name leads to
    for given in map(str, inputs):
        path = user_path(given)
        if not given or not os.path.exists(path):  # noqa: PTH110 - Path.exists can raise
            raise InputError(f'The input "{given}" does not exist. Name a file or a folder.')
        if path.is_dir():
            prefix = os.path.join(given, "")
            for below, file, target in walk(path, suffixes, exclude):
                found.setdefault(target, (prefix + below, file))
        elif path.name.lower().endswith(suffixes):
            found.setdefault(str(path.resolve()), (given, str(path.parent.resolve() / path.name)))
        else:
            raise InputError(
                f'The input "{given}" is not named as an image or a video. '
                f"The known endings are {' '.join(suffixes)}"
            )
    if not found:
        places = ", ".join(f'"{given}"' for given in inputs) or "an empty list of inputs"
        raise InputError(f"There are no images or videos in {places}. Check the path.")
    media = Media([], [])
    for given, file in sorted(found.values()):
        kind = media.images if given.lower().endswith(IMAGE_SUFFIXES) else media.videos
        kind.append((given, Path(file)))
    return media


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def walk(
    root: Path, suffixes: tuple[str, ...], exclude: Sequence[Path] = ()
) -> Iterator[tuple[str, str, str]]:
    """Yield each visible file's path below ``root``, its absolute path, and what it links to.

    The absolute path has its folders resolved but keeps the file's own name. Links come after
    what is really there, and each folder is entered once. A broken link counts as a file, so
    that it gets reported as unreadable.
    """
    entered = {os.path.realpath(folder) for folder in exclude} - {os.path.realpath(root)}
    folders = deque([("", os.path.realpath(root))])
    links = []
    while folders:
        below, folder = folders.popleft()
        if folder in entered:
            continue
        entered.add(folder)
        for entry in _entries(folder):
            name = entry.name
            if is_hidden(name):
                continue
            if entry.is_symlink():
                target = os.path.realpath(entry)
                if os.path.isdir(target):  # noqa: PTH112 - Path.is_dir can raise
                    folders.append((below + name + os.sep, target))
                elif name.lower().endswith(suffixes):
                    links.append((below + name, entry.path, target))
            elif entry.is_dir():
                folders.appendleft((below + name + os.sep, entry.path))
            elif name.lower().endswith(suffixes) and entry.is_file():
                yield below + name, entry.path, entry.path
    yield from links


def made_by_hlf(folder: str | Path) -> tuple[str, ...]:
    """The names under which a run's folder has pictures that are results, and no one's input."""
    with suppress(OSError, ValueError, TypeError):
        if {"command", "config", "versions"} <= {
            *json.loads(Path(folder, RUN_RECORD).read_bytes())
        }:
            return _RUN_PICTURES
    return ()


def _entries(folder: str) -> list[os.DirEntry[str]]:
    results = made_by_hlf(folder)
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name not in results), key=attrgetter("name"))
    except OSError as error:
        raise InputError(
            f'Cannot list the folder "{folder}": {error.strerror}. Make it readable or move it.'
        ) from error
