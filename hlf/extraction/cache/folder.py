"""The cache as a whole: where it is, what it holds, and pruning it."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from hlf.extraction.cache.use import end_use, is_in_use, marks
from hlf.files import PARTIAL_SUFFIX, partial_name, user_path

ABOUT = "about.json"
_KINDS = (
    *("features", "videos", "encoders", "sizes", "origins", "copies"),
    *("devices", "unreadable", "demo", "given"),
)
_ENTRY_NAME = re.compile(r"(\w+-)?[0-9a-f]{16,}(-[0-9a-f]+)*")
_DAY_S = 86_400


def cache_folder(chosen: str | Path | None = None) -> Path:
    """The chosen folder, else ``$HLF_CACHE``, else ``hlf`` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hlf"
    folder = chosen or os.environ.get("HLF_CACHE") or default
    return user_path(folder).absolute()


@dataclass(frozen=True)
class Entry:
    """A folder of the cache that can be removed by itself."""

    folder: Path
    kind: str
    about: str
    size_bytes: int
    idle_days: float


def entries(cache: Path) -> list[Entry]:
    """All that hlf has stored, longest unused first. Files of any other origin are not listed."""
    found = []
    for kind, folder in _folders(cache):
        about = ""
        with suppress(OSError, ValueError, KeyError):
            about = json.loads((folder / ABOUT).read_bytes())["summary"]
        with suppress(FileNotFoundError):  # it was being written, or pruned
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            idle_days = (time.time() - folder.stat().st_mtime) / _DAY_S
            found.append(Entry(folder, kind, about, size, idle_days))
    return sorted(found, key=lambda entry: -entry.idle_days)


def prune(cache: Path, *, idle_days: float | None, max_gb: float | None) -> list[Entry]:
    """Remove entries that were idle too long, then the longest idle until the rest fits.

    What other processes may still need is spared.
    """
    end_use()
    stored = entries(cache)
    total = sum(entry.size_bytes for entry in stored)
    removed = []
    for entry in stored:
        too_old = idle_days is not None and entry.idle_days >= idle_days
        if too_old or (max_gb is not None and total > max_gb * 1e9):
            with suppress(FileNotFoundError):  # another job prunes too
                if not is_in_use(cache, entry.folder):
                    shutil.rmtree(entry.folder.rename(partial_name(entry.folder)))
                    total -= entry.size_bytes
                    removed.append(entry)
    partials = ((cache / kind).rglob(f".*{PARTIAL_SUFFIX}") for kind in (*_KINDS, "hashes"))
    for leftover in list(chain(marks(cache), *partials)):
        with suppress(FileNotFoundError):
            if time.time() - leftover.stat().st_mtime > _DAY_S:  # no job is still writing it
                (shutil.rmtree if leftover.is_dir() else os.unlink)(leftover)
    return removed


def _folders(cache: Path) -> Iterator[tuple[str, Path]]:
    hashes = list((cache / "hashes").glob("[!.]*"))
    if hashes and all(_ENTRY_NAME.fullmatch(shard.stem) for shard in hashes):
        yield "hashes", cache / "hashes"
    for kind in _KINDS:
        for folder in (cache / kind).glob("*/"):
            if _ENTRY_NAME.fullmatch(folder.name):
                yield kind, folder
