"""A table from keys to arrays, stored as immutable shard files in one folder."""

import os
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hlf.files import replacing

KEY = np.dtype("S32")
_SUFFIX = ".safetensors"
_DAMAGE = (SafetensorError, FileNotFoundError, ValueError, IndexError, TypeError)

Keys = NDArray[np.bytes_]
Slots = NDArray[np.intp]


class LostRows(Exception):
    """A shard was damaged or has gone. Its rows count as missing again."""


class Shards:
    """The rows of a folder's table that belong to ``keys``, which are sorted and distinct.

    Rows are addressed by slot, the position of their key. Each is stored with a checksum, so
    that a few can be read and trusted without reading their whole shard.
    """

    def __init__(self, folder: Path, keys: Keys) -> None:
        self.folder, self.keys = folder, keys
        self._names: list[str] = []
        self._seen: set[str] = set()
        self._shard = np.full(len(keys), -1, np.int32)
        self._row = np.zeros(len(keys), np.int32)
        self._lock = threading.Lock()
        with suppress(OSError):
            os.utime(folder)  # pruning goes by the time of last use

    def missing(self, slots: Slots) -> NDArray[np.bool_]:
        """Which slots have no row, after a look for shards that other jobs have added."""
        with self._lock:
            if (self._shard[slots] < 0).any():
                with suppress(FileNotFoundError):
                    for name in sorted(set(os.listdir(self.folder)) - self._seen):  # noqa: PTH208
                        self._index(name)
            return self._shard[slots] < 0

    def write(self, slots: Slots, values: NDArray[Any]) -> None:
        keys, values = self.keys[slots], np.ascontiguousarray(values)
        checks = _checks(keys, values)
        name = uuid.uuid4().hex + _SUFFIX
        with replacing(self.folder / name, durable=False) as partial:
            partial.write_bytes(
                save({"keys": keys.view(np.uint8), "checks": checks, "values": values})
            )
        with self._lock:
            self._add(name, slots, np.arange(len(slots)))

    def read(self, slots: Slots) -> NDArray[Any]:
        """The rows of at least one slot. Raises :class:`LostRows` if any has to be made again."""
        shards = self._shard[slots]
        if (shards < 0).any():
            raise LostRows
        order = np.argsort(shards, kind="stable")
        table, whole = None, True
        for group in np.split(order, np.flatnonzero(np.diff(shards[order])) + 1):
            try:
                rows = self._read_shard(shards[group[0]], slots[group])
            except _DAMAGE:
                self._drop(shards[group[0]])
                whole = False
                continue
            if table is None:
                table = np.empty((len(slots), *rows.shape[1:]), rows.dtype)
            table = _widen(table, rows.shape[1])
            table[group] = _widen(rows, table.shape[1])
        if table is None or not whole:
            raise LostRows
        return table

    def read_or_make(self, slots: Slots, make: Callable[[Slots], object]) -> NDArray[Any]:
        """As :meth:`read`, after ``make`` has written the rows that are missing or get lost."""
        for _ in range(3):
            if len(new := slots[self.missing(slots)]):
                make(new)
            with suppress(LostRows):
                return self.read(slots)
        raise OSError(f"the cache in {self.folder} keeps losing what is written to it")

    def _read_shard(self, shard: int, slots: Slots) -> NDArray[Any]:
        rows = self._row[slots]
        with safe_open(self.folder / self._names[shard], "np") as file:
            checks = file.get_tensor("checks")
            if 8 * len(rows) > len(checks):
                values = file.get_tensor("values")[rows]
            else:
                stored = file.get_slice("values")
                values = np.concatenate([stored[row : row + 1] for row in rows.tolist()])
        if not np.array_equal(checks[rows], _checks(self.keys[slots], values)):
            raise ValueError("checksum mismatch")
        return values

    def _index(self, name: str) -> None:
        self._seen.add(name)
        if not name.endswith(_SUFFIX):
            return
        try:
            with safe_open(self.folder / name, "np") as file:
                stored = file.get_tensor("keys").view(KEY)
        except _DAMAGE:
            (self.folder / name).unlink(missing_ok=True)
            return
        slots = np.searchsorted(self.keys, stored).clip(max=len(self.keys) - 1)
        rows = np.flatnonzero((self.keys[slots] == stored) & (self._shard[slots] < 0))
        self._add(name, slots[rows], rows)

    def _add(self, name: str, slots: Slots, rows: Slots) -> None:
        self._shard[slots], self._row[slots] = len(self._names), rows
        self._names.append(name)
        self._seen.add(name)

    def _drop(self, shard: int) -> None:
        with self._lock:
            (self.folder / self._names[shard]).unlink(missing_ok=True)
            self._shard[self._shard == shard] = -1
            self._seen.clear()  # another shard may hold the same rows


def join_rows(tables: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate tables, padding the second axis to the widest."""
    width = max(table.shape[1] for table in tables)
    return np.concatenate([_widen(table, width) for table in tables])


def bytes_to_rows(blobs: Sequence[bytes]) -> NDArray[np.uint8]:
    """``(N, L)``, padded with zeros."""
    return np.array(blobs, dtype=np.bytes_).view(np.uint8).reshape(len(blobs), -1)


def rows_to_bytes(rows: NDArray[np.uint8]) -> list[bytes]:
    """Undo :func:`bytes_to_rows`, for blobs that do not end in a zero: text, JPEG and PNG."""
    return [row.tobytes().rstrip(b"\0") for row in rows]


def _widen(table: NDArray[Any], width: int) -> NDArray[Any]:
    if table.shape[1] >= width:
        return table
    padding = [(0, 0), (0, width - table.shape[1])] + [(0, 0)] * (table.ndim - 2)
    return np.pad(table, padding, constant_values=np.nan if table.dtype.kind == "f" else 0)


def _checks(keys: Keys, values: NDArray[Any]) -> NDArray[np.uint64]:
    digest = xxhash.xxh3_64_intdigest
    sums = [digest(row, digest(key)) for key, row in zip(keys.tolist(), values, strict=True)]
    return np.array(sums, np.uint64)
