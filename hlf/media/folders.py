"""Finding the images and videos in folders."""

# Paths are strings here: with a million files, pathlib would take most of the time.
# ruff: noqa: PTH118

import json
import os
import re
from collections import deque
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from hlf.errors import InputError
from hlf.files import user_path
from hlf.media.endings import (
    IMAGE_SUFFIXES,
    PROXY_SUFFIXES,
    RAW_SUFFIXES,
    UNREAD_SUFFIXES,
    VIDEO_SUFFIXES,
)

_ANY_DATA = ".dat"  # which a Video CD's films are called too
_MEDIA_SUFFIXES = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *PROXY_SUFFIXES, *UNREAD_SUFFIXES, _ANY_DATA)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
RUN_RECORD = "run.json"
_RUN_PICTURES = ("keyframes", "plots", "recall_precision.png", "by_concept.png")
# A proxy's folder and stem, and the folders beside that one in which its clip may lie.
_PROXY_LAYOUTS = (
    (r"(?:sub|thmbnl)/([^/]+)[st]\d\d", ("clip/",)),  # Sony's M4ROOT and XDROOT
    (r"(?:icon|proxy)/([^/]+)", ("video/", "avclip/")),  # Panasonic P2
    (r"prox(?:y|ies)/([^/]+?)(?:_proxy)?", ("",)),  # Blackmagic, and editing programs
)


@dataclass(frozen=True)
class Media:
    """Files by what is to be done with them, sorted by their paths as the user gave them.

    Attributes:
        images: Pairs of that path and the absolute one; likewise ``videos``.
        unread: Pairs of that path and the reason why the file is not to be opened.
        proxies: Those paths of cameras' small copies of their clips.
    """

    images: list[tuple[str, Path]] = field(default_factory=list)
    videos: list[tuple[str, Path]] = field(default_factory=list)
    unread: list[tuple[str, str]] = field(default_factory=list)
    proxies: list[str] = field(default_factory=list)


def find_media(inputs: Sequence[str | Path], exclude: Sequence[Path] = ()) -> Media:
    """Every image and video among the inputs or anywhere below them, each once.

    Args:
        exclude: Folders not to enter, such as a cache that lies inside an input.
    """
    found: dict[str, tuple[str, str]] = {}  # by the file that a name leads to
    named = set()
    for given in map(str, inputs):
        path = user_path(given)
        if not given or not os.path.exists(path):  # noqa: PTH110 - Path.exists can raise
            raise InputError(f'The input "{given}" does not exist. Name a file or a folder.')
        if path.is_dir():
            prefix = os.path.join(given, "")
            for below, file, target in walk_media(path, exclude):
                found.setdefault(target, (prefix + below, file))
        elif is_media(str(path)):
            file = str(path.parent.resolve() / path.name)
            named.add(found.setdefault(str(path.resolve()), (given, file))[1])
        else:
            raise InputError(
                f'The input "{given}" is not named as an image or a video. Give it the ending of '
                "its format, such as .jpg or .mp4."
            )
    media = sort_media(sorted(found.values()), named)
    if not (media.images or media.videos):
        places = ", ".join(f'"{given}"' for given in inputs) or "an empty list of inputs"
        advice = [f"{path}: {reason}." for path, reason in media.unread[:1]]
        advice += [f"Name a proxy such as {path} itself to read it." for path in media.proxies[:1]]
        raise InputError(
            f"There are no images or videos in {places}{' that hlf reads' * bool(advice)}. "
            + (" ".join(advice) or "Check the path.")
        )
    return media


def sort_media(files: Sequence[tuple[str, str]], named: Container[str] = ()) -> Media:
    """Sort pairs of a given and an absolute path. What the user ``named`` counts as no copy."""
    absolute, media = [file for _, file in files], Media()
    proxies, twins = _proxies(absolute), _raw_twins(absolute)
    for given, file in files:
        ending = file[file.rfind(".") :].lower()
        if file in proxies and file not in named:
            media.proxies.append(given)
        elif file in twins and file not in named:
            media.unread.append((given, "the developed photo of the same name is read instead"))
        elif ending in IMAGE_SUFFIXES or ending == ".thm":
            media.images.append((given, Path(file)))
        elif ending in UNREAD_SUFFIXES:
            reason = f"{ending} files are not read; export it as JPEG, TIFF or MP4"
            media.unread.append((given, reason))
        else:
            media.videos.append((given, Path(file)))
    return media


def _proxies(files: Sequence[str]) -> set[str]:
    """The low-resolution copies and thumbnails of clips. Without its clip, a copy is none."""
    proxies = {file for file in files if file.lower().endswith(PROXY_SUFFIXES)}
    clips = {_stem(file) for file in files if file.lower().endswith(VIDEO_SUFFIXES)}
    for file in files if clips else ():
        root, *last = _stem(file).rsplit("/", 2)
        for layout, homes in _PROXY_LAYOUTS:
            copy = re.fullmatch(layout, "/".join(last))
            if copy and any(f"{root}/{home}{copy[1]}" in clips for home in homes):
                proxies.add(file)
    return proxies


def _raw_twins(files: Sequence[str]) -> set[str]:
    """The raw files of photos that the camera also saved developed, under the same name."""
    raws = {file for file in files if file.lower().endswith(RAW_SUFFIXES)}
    others = (file for file in files if file not in raws and file.lower().endswith(IMAGE_SUFFIXES))
    developed = set(map(_stem, others)) if raws else set()
    return {file for file in raws if _stem(file) in developed}


def _stem(file: str) -> str:
    return file.rpartition(".")[0].lower().replace(os.sep, "/")


def is_media(file: str) -> bool:
    """Whether a file is a picture or a video, read or not. Only a ``.dat`` is looked into."""
    if not file.lower().endswith(_ANY_DATA):
        return file.lower().endswith(_MEDIA_SUFFIXES)
    with suppress(OSError), open(file, "rb") as stream:  # noqa: PTH123
        start = stream.read(12)
        return start.startswith(b"\0\0\1\xba") or start.endswith(b"CDXA")
    return False


def walk_media(root: Path, exclude: Sequence[Path] = ()) -> Iterator[tuple[str, str, str]]:
    """As :func:`walk`, for all pictures and videos, read or not."""
    return (names for names in walk(root, _MEDIA_SUFFIXES, exclude) if is_media(names[1]))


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
        for entry in visible_entries(folder):
            name = entry.name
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


def visible_entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """In order, without hidden ones, and without a run's pictures, which are no one's input."""
    results: tuple[str, ...] = ()
    with suppress(OSError, ValueError, TypeError):
        record = json.loads(Path(folder, RUN_RECORD).read_bytes())
        results = _RUN_PICTURES if {"command", "config", "versions"} <= {*record} else ()
    try:
        with os.scandir(folder) as entries:
            visible = (e for e in entries if not is_hidden(e.name) and e.name not in results)
            return sorted(visible, key=attrgetter("name"))
    except OSError as error:
        raise InputError(
            f'Cannot list the folder "{folder}": {error.strerror}. Make it readable or move it.'
        ) from error
