"""Hashes of files' content, remembered so that a warm run opens none of them."""

import errno
import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import xxhash

from hlf.errors import InputError
from hlf.extraction.cache.shards import KEY, Keys, LostRows, Shards
from hlf.extraction.cache.use import mark_in_use
from hlf.observer import SILENT, Observer

_FILES_PER_SHARD = 16_384
_READERS = 4
CHANGED = "it was changed, moved or out of reach while it was read; run the command again"


class PassingTrouble(InputError):
    """A file failed for a reason that may say nothing of its content, and so is never cached."""

    def __init__(self, file: str | Path, reason: str = CHANGED) -> None:
        super().__init__(str(file), reason)
        self.file, self.reason = str(file), reason

    def __str__(self) -> str:
        return f'Cannot read "{self.file}": {self.reason}.'


def hash_file(file: str | Path) -> bytes:
    """32 hex digits, or ``b""`` if the file cannot be read."""
    try:
        with Path(file).open("rb", buffering=0) as stream:
            if os.fstat(stream.fileno()).st_size < 1 << 22:  # spares small files a large buffer
                return xxhash.xxh3_128_hexdigest(stream.read()).encode()
            return hashlib.file_digest(stream, cast(Any, xxhash.xxh3_128)).hexdigest().encode()
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):  # no fault of this file
            raise
        return b""


def content_keys(files: Sequence[str], cache: Path, observer: Observer = SILENT) -> Keys:
    """Each file's :func:`hash_file`, looked up by its path, size and times where it is known."""
    mark_in_use(cache)  # whatever uses the cache begins with keys
    stamps, first, inverse = np.unique(
        np.fromiter(map(file_stamp, files), KEY, len(files)), return_index=True, return_inverse=True
    )
    memory, keys = Shards(cache / "hashes", stamps), np.zeros(len(stamps), KEY)
    slots = np.flatnonzero(stamps != b"")
    if len(known := slots[~memory.missing(slots)]):
        with suppress(LostRows):
            keys[known] = memory.read(known).view(KEY)[:, 0]
    new = slots[keys[slots] == b""]
    new = new[np.argsort(first[new])]  # in the given order, which suits a disk
    steady = np.zeros(len(stamps), bool)  # whether the hash is of what was stamped
    with observer.progress("Hashing files", len(new)) as advance:

        def hash_all(group: np.ndarray) -> None:
            for slot in group.tolist():
                keys[slot] = hash_file(file := files[int(first[slot])])
                steady[slot] = file_stamp(file).encode() == stamps[slot]
                advance(1)

        with ThreadPoolExecutor(_READERS) as pool:
            for start in range(0, len(new), _FILES_PER_SHARD):
                batch = new[start : start + _FILES_PER_SHARD]
                list(pool.map(hash_all, np.array_split(batch, 256)[: len(batch)]))
                if len(read := batch[(keys[batch] != b"") & steady[batch]]):
                    memory.write(read, keys[read, None].view(np.uint8))
    return keys[inverse]


def file_stamp(file: str) -> str:
    """Digits that change whenever the file does, or "" if it is not there."""
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path for each of a million files is slow)
    except OSError:
        return ""
    # The change time catches an edit after which the modification time was put back.
    facts = f"{file}\0{status.st_size}\0{status.st_mtime_ns}\0{status.st_ctime_ns}"
    return xxhash.xxh3_128_hexdigest(os.fsencode(facts))
