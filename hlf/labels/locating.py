"""Finding the files that labels name, though the names were typed on another system."""

# Paths are strings here: with a million rows, pathlib would take most of the time.
# ruff: noqa: PTH111, PTH112, PTH113, PTH118, PTH206, PTH208

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from hlf.collection import number_distinct
from hlf.errors import InputError
from hlf.media.folders import IMAGE_SUFFIXES, walk
from hlf.text import caseless

_ELSEWHERE = re.compile(r"[/\\]|\.\.[/\\]|[A-Za-z][A-Za-z0-9]*:[/\\]")  # /, ../, C:\ or https://


class _Folder:
    """One listing, in place of a system call for every file."""

    def __init__(self, path: str) -> None:
        self.prefix = os.path.join(os.path.realpath(path), "")
        try:
            self._names = set(os.listdir(path))
        except OSError:
            self._names = set()

    @cached_property
    def _by_caseless(self) -> dict[str, str]:
        unique: dict[str, str] = {}
        for name in self._names:
            unique[caseless(name)] = "" if caseless(name) in unique else name
        return unique

    def spelling(self, name: str) -> str:
        """The entry of this name, or else the only one that differs in case or accent encoding."""
        return name if name in self._names else self._by_caseless.get(caseless(name), "")


class _Finder:
    def __init__(self, base: Path) -> None:
        self._base = os.path.realpath(base)
        self._folders: dict[str, _Folder] = {}

    def find(self, written: str) -> str:
        if not written or "\0" in written:
            return ""
        if "\\udc" in written:  # how hlf's own tables spell a byte that is not UTF-8
            written = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda m: chr(int(m[1], 16)), written)
        head, slash, name = written.replace("\\", "/").rpartition("/")
        folder = self._folders.get(head + slash) or self._enter(head + slash)
        if name := folder.spelling(name):
            return folder.prefix + name
        literal = os.path.join(self._base, written)  # the backslash may be part of the name
        return literal if os.path.isfile(literal) else ""

    def _enter(self, written: str) -> _Folder:
        path = os.path.join(self._base, os.path.expanduser(written))
        if not os.path.isdir(path) and written.count("/") < 100:
            path = self.find(written.rstrip("/")) or path
        self._folders[written] = _Folder(path)
        return self._folders[written]


def locate(written: Sequence[str] | NDArray[Any], bases: Sequence[Path]) -> NDArray[Any]:
    """Absolute paths from the first base that has each, and "" for those that none has.

    As in :func:`hlf.media.folders.walk`, folders are resolved and a file keeps its own name.
    """
    codes, distinct = number_distinct(written)
    files = [""] * len(distinct)
    for base in bases:
        find = _Finder(base).find
        files = [file or find(name) for file, name in zip(files, distinct, strict=True)]
    return np.array(files, dtype=object)[codes]


def locate_moved(
    files: NDArray[Any], written: Sequence[str] | NDArray[Any], folders: Sequence[Path]
) -> NDArray[Any]:
    """Fill in the ``files`` not yet found whose paths are another machine's, by name alone.

    A name that several paths share is not looked for: it could be the wrong one's picture.
    """
    missing = [at for at in np.flatnonzero(files == "").tolist() if _ELSEWHERE.match(written[at])]
    if not missing:
        return files
    names = {path: re.split(r"[/\\]|\?d=", path)[-1] for path in set(written)}
    uses = Counter(map(caseless, names.values()))
    wanted = [
        names[written[at]] if uses[caseless(names[written[at]])] == 1 else "" for at in missing
    ]
    found, moved = locate(wanted, folders), files.copy()
    moved[missing] = np.where(found != "", found, locate([*map(unquote, wanted)], folders))
    return moved


def locate_stems(written: Sequence[str], folder: Path) -> NDArray[Any]:
    """Find images anywhere below a folder, by names that may lack the ending or the subfolder."""
    by_name: dict[str, str] = {}
    for below, file, _ in walk(folder, IMAGE_SUFFIXES):
        *parents, stem = caseless(below).rpartition(".")[0].split(os.sep)
        parent = parents[-1] if parents else caseless(folder.name)
        by_name.setdefault(f"{parent}/{stem}", file)
        if not parents:
            by_name.setdefault(f"/{stem}", file)
        # Collections reuse names, so a bare name counts only where a single folder has it.
        first = by_name.setdefault(stem, file)
        if first.rpartition(".")[0] != file.rpartition(".")[0]:
            by_name[stem] = ""

    def find(name: str) -> str:
        name = caseless(name).replace("\\", "/")
        parts = (name.rpartition(".")[0] if name.endswith(IMAGE_SUFFIXES) else name).split("/")
        return by_name.get("/".join(parts[-2:])) or by_name.get(f"/{parts[-1]}", "")

    return np.array([find(name) for name in written], dtype=object)


def require_found(
    files: NDArray[Any],
    written: Sequence[str] | NDArray[Any],
    where: Callable[[int], str],
    advice: str,
) -> None:
    """Raise one error for all the files that were not found."""
    missing = np.flatnonzero(files == "").tolist()
    if missing:
        count = f"{len(missing):,} of the {len(files):,} files named"
        listed = "".join(f'\n  {where(i)}: "{written[i][:300]}"' for i in missing[:5])
        more = "\n  ..." if len(missing) > 5 else ""
        raise InputError(f"Cannot find {count}:{listed}{more}\n{advice}")
