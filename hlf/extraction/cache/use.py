"""Marks of the processes that are using a cache, so that pruning spares what they need."""

import atexit
import re
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from hlf.extraction.cache.claims import Claim, is_abandoned

_FOLDER = "jobs"
_MARK = re.compile(r"\d+-[0-9a-f]{32}")  # when the process came, in ns, and a name of its own
_own: dict[Path, tuple[Path, Claim]] = {}  # by cache
_lock = threading.Lock()


def mark_in_use(cache: Path) -> None:
    """From now until this process ends, no entry that is used can be pruned."""
    with _lock, suppress(OSError):  # a read-only cache serves all the same
        for gone in [known for known, (mark, _) in _own.items() if not mark.exists()]:
            _own.pop(gone)[1].release()
        if cache not in _own:
            (folder := cache / _FOLDER).mkdir(parents=True, exist_ok=True)
            folder.touch()  # for the time by the file server's clock, which entries go by
            mark = folder / f"{folder.stat().st_mtime_ns}-{uuid.uuid4().hex}"
            _own[cache] = mark, Claim(mark)


def marks(cache: Path) -> list[Path]:
    """Those of live processes, which keep touching them, and those that killed ones have left."""
    return [mark for mark in (cache / _FOLDER).glob("*") if _MARK.fullmatch(mark.name)]


def is_in_use(cache: Path, entry: Path) -> bool:
    """Whether an entry has been used since the coming of a process that is still there."""
    starts = [int(mark.name.partition("-")[0]) for mark in marks(cache) if not is_abandoned(mark)]
    return any(start <= entry.stat().st_mtime_ns for start in starts)


@atexit.register
def end_use() -> None:
    """Take this process's marks away."""
    with _lock:
        while _own:
            with suppress(OSError):
                _own.popitem()[1][1].release()
