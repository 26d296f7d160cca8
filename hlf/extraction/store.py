"""The feature cache: descriptors' values by content, filled by all the jobs that need them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hlf.descriptors.base import Descriptor, Size
from hlf.digests import digest
from hlf.extraction import loading
from hlf.extraction.agreement import require_agreement
from hlf.extraction.cache.claims import share_out
from hlf.extraction.cache.folder import ABOUT
from hlf.extraction.cache.shards import Keys, Shards, Slots, bytes_to_rows, join_rows, rows_to_bytes
from hlf.extraction.loading import Described
from hlf.extraction.workers import Workers
from hlf.files import write_json
from hlf.observer import Observer


def descriptor_key(descriptor: Descriptor, size: Size) -> str:
    """A digest of all that changes a descriptor's values, besides the picture."""
    resources = [part.resources() for part in descriptor.chain()]
    return digest(descriptor.identity(), resources, size, loading.VERSION)


@dataclass(eq=False)
class FeatureStore:
    """The cached values of some distinct pictures, at one working size.

    Attributes:
        keys: The pictures' content hashes, sorted. A slot is a position in them.
        files: A file with each key's content.
    """

    keys: Keys
    files: Sequence[str]
    size: Size
    cache: Path
    device: torch.device
    observer: Observer

    def __post_init__(self) -> None:
        self._tables: dict[Descriptor, Shards] = {}
        self._unreadable = Shards(self.cache / "unreadable" / digest(loading.VERSION), self.keys)
        # Jobs with the same pictures cut the same chunks, whatever their devices.
        length = 2 ** int(np.clip(np.log2(max(len(self.keys), 1) / 32), 5, 10))
        self.chunks = np.split(np.arange(len(self.keys)), range(length, len(self.keys), length))

    def fill(self, descriptors: Sequence[Descriptor], chunks: Sequence[Slots]) -> int:
        """Describe what the cache lacks of these chunks, and count the pictures this job did."""

        def lacking(chunk: Slots) -> Slots:
            slots = chunk[np.any([self.table(d).missing(chunk) for d in descriptors], axis=0)]
            return slots[self._unreadable.missing(slots)]

        def claim_path(index: int) -> Path:
            return self.cache / "claims" / digest(self.keys[chunks[index]])

        def is_done(index: int) -> bool:
            left = len(lacking(chunks[index]))
            advance(remaining[index] - left)  # the other jobs' share
            remaining[index] = left
            return not left

        def describe(index: int) -> None:
            slots, batches = lacking(chunks[index]), []
            needed = [d for d in descriptors if self.table(d).missing(slots).any()]
            for batch in workers.describe([(self.files[s], self.keys[s]) for s in slots], needed):
                batches.append(batch)
                advance(len(batch[0]))
            self._save(slots, batches)
            done_here.append(len(slots))

        remaining = {i: count for i, chunk in enumerate(chunks) if (count := len(lacking(chunk)))}
        if not (total := sum(remaining.values())):
            return 0
        if self.device.type == "cuda":
            key_of = partial(descriptor_key, size=self.size)
            require_agreement(descriptors, key_of, self.size, self.device, self.cache)
        done_here: list[int] = []
        workers = Workers(descriptors, self.size, self.device, total)
        # Enough chunks at once for every worker to have its next batch waiting.
        batches_each = math.ceil(total / len(remaining) / workers.batch_size)
        threads = max(2, math.ceil(2 * workers.count / batches_each))
        with self.observer.progress("Describing keyframes", total) as advance:
            share_out([*remaining], claim_path, is_done, describe, threads, workers.close)
        return sum(done_here)

    def read(self, descriptor: Descriptor, slots: Slots) -> NDArray[Any]:
        """The values of readable pictures, described again if their shard was lost."""

        def refill(lost: Slots) -> None:
            self.fill([descriptor], [np.intersect1d(chunk, lost) for chunk in self.chunks])

        return self.table(descriptor).read_or_make(slots, refill)

    def unreadable(self) -> dict[int, str]:
        """The reason for each slot whose picture was found to be unreadable."""
        slots = np.flatnonzero(~self._unreadable.missing(np.arange(len(self.keys))))
        reasons = rows_to_bytes(self._unreadable.read(slots)) if len(slots) else []
        return {int(slot): reason.decode() for slot, reason in zip(slots, reasons, strict=True)}

    def table(self, descriptor: Descriptor) -> Shards:
        if descriptor not in self._tables:
            name = f"{_name(descriptor)}-{descriptor_key(descriptor, self.size)}"
            self._tables[descriptor] = Shards(self.cache / "features" / name, self.keys)
        return self._tables[descriptor]

    def _save(self, slots: Slots, batches: Sequence[Described]) -> None:
        reasons = [reason for own, _ in batches for reason in own]
        bad = np.array([bool(reason) for reason in reasons])
        if texts := [reason.encode(errors="backslashreplace") for reason in reasons if reason]:
            self._unreadable.write(slots[bad], bytes_to_rows(texts))
        described = [values for _, values in batches if values]
        for descriptor in described[0] if described else ():
            table = self.table(descriptor)
            if not (table.folder / ABOUT).exists():
                summary = f"{_name(descriptor)} at {self.size[0]}x{self.size[1]}"
                write_json(table.folder / ABOUT, {"summary": summary, **descriptor.spec()})
            table.write(slots[~bad], join_rows([values[descriptor] for values in described]))


def _name(descriptor: Descriptor) -> str:
    return descriptor.spec()["_target_"].rpartition(".")[2]
