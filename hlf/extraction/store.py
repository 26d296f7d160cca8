"""The feature cache: descriptors' values by content, filled by all the jobs that need them."""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hlf.descriptors.base import Descriptor, Size
from hlf.digests import digest
from hlf.extraction import loading
from hlf.extraction.agreement import require_agreement
from hlf.extraction.batches import Described
from hlf.extraction.cache.claims import Claim, share_out
from hlf.extraction.cache.folder import ABOUT
from hlf.extraction.cache.shards import (
    Keys,
    LostRows,
    Shards,
    Slots,
    bytes_to_rows,
    join_rows,
    rows_to_bytes,
)
from hlf.extraction.workers import Workers
from hlf.files import write_json
from hlf.observer import Observer


def descriptor_key(descriptor: Descriptor, size: Size) -> str:
    """A digest of all that changes a descriptor's values, besides the picture."""
    resources = [part.resources() for part in descriptor.chain()]
    return digest(descriptor.identity(), resources, size, loading.VERSION)


class FeatureStore:
    """The cached values of some distinct pictures, at one working size.

    Args:
        keys: The pictures' content hashes, sorted. A slot is a position in them.
        files: A file with each key's content.
    """

    def __init__(
        self,
        keys: Keys,
        files: Sequence[str],
        size: Size,
        cache: Path,
        device: torch.device,
        observer: Observer,
    ) -> None:
        self.keys, self.size, self.cache, self.device = keys, size, cache, device
        self._files, self._observer = files, observer
        self._tables: dict[Descriptor, Shards] = {}
        self._unreadable = Shards(cache / "unreadable" / digest(loading.VERSION), keys)
        # Jobs with the same pictures cut the same chunks, whatever their devices.
        length = 2 ** int(np.clip(np.log2(max(len(keys), 1) / 32), 5, 10))
        self.chunks = np.split(np.arange(len(keys)), range(length, len(keys), length))

    def fill(self, descriptors: Sequence[Descriptor], chunks: Sequence[Slots]) -> int:
        """Describe what the cache lacks of these chunks, and count the pictures this job did."""

        def lacking(chunk: Slots) -> Slots:
            slots = chunk[np.any([self.table(d).missing(chunk) for d in descriptors], axis=0)]
            return slots[self._unreadable.missing(slots)]

        remaining = {i: count for i, chunk in enumerate(chunks) if (count := len(lacking(chunk)))}
        if not remaining:
            return 0
        if self.device.type == "cuda":
            key_of = functools.partial(descriptor_key, size=self.size)
            require_agreement(descriptors, key_of, self.size, self.device, self.cache)
        total, done_here = sum(remaining.values()), 0
        with ExitStack() as stack:
            advance = stack.enter_context(self._observer.progress("Describing keyframes", total))
            writer = stack.enter_context(ThreadPoolExecutor(1))
            workers = Workers(descriptors, self.size, self.device, total)
            stack.callback(workers.close)
            writes: deque[Future[None]] = deque()

            def is_done(index: int) -> bool:
                while writes and writes[0].done():
                    writes.popleft().result()
                left = len(lacking(chunks[index]))
                advance(remaining[index] - left)  # the other jobs' share
                remaining[index] = left
                return not left

            def claim_path(index: int) -> Path:
                return self.cache / "claims" / digest(self.keys[chunks[index]])

            for index, claim in share_out(list(remaining), claim_path, is_done):
                try:
                    slots = lacking(chunks[index])
                    needed = [d for d in descriptors if self.table(d).missing(slots).any()]
                    batches = self._start(workers, slots, needed, advance)
                    writes.append(writer.submit(self._save, slots, batches, claim))
                except BaseException:
                    claim.release()
                    raise
                done_here += len(slots)
            for write in writes:
                write.result()
        return done_here

    def read(self, descriptor: Descriptor, slots: Slots) -> NDArray[Any]:
        """The values of readable pictures, described again if their shard was lost."""
        table = self.table(descriptor)
        for _ in range(3):
            if len(lost := slots[table.missing(slots)]):
                touched = [np.intersect1d(chunk, lost) for chunk in self.chunks]
                self.fill([descriptor], touched)
            with suppress(LostRows):
                return table.read(slots)
        raise OSError(f"the cache in {self.cache} keeps losing what is written to it")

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

    def _start(
        self,
        workers: Workers,
        slots: Slots,
        descriptors: Sequence[Descriptor],
        advance: Callable[[int], None],
    ) -> list[Future[Described]]:
        batches: list[Future[Described]] = []
        while len(slots):
            batch, slots = np.split(slots, [workers.batch_size])
            files = [self._files[slot] for slot in batch]
            batches.append(workers.submit(files, self.keys[batch].tolist(), descriptors))
            advance(len(batch))
        return batches

    def _save(self, slots: Slots, batches: Sequence[Future[Described]], claim: Claim) -> None:
        with claim:
            results = [batch.result() for batch in batches]
            reasons = [reason for result in results for reason in result.reasons]
            bad = np.array([bool(reason) for reason in reasons])
            if bad.any():
                texts = [reason.encode(errors="backslashreplace") for reason in reasons if reason]
                self._unreadable.write(slots[bad], bytes_to_rows(texts))
            described = [result.values for result in results if result.values]
            for descriptor in described[0] if described else ():
                table = self.table(descriptor)
                if not (table.folder / ABOUT).exists():
                    summary = f"{_name(descriptor)} at {self.size[0]}x{self.size[1]}"
                    write_json(table.folder / ABOUT, {"summary": summary, **descriptor.spec()})
                table.write(slots[~bad], join_rows([values[descriptor] for values in described]))


def _name(descriptor: Descriptor) -> str:
    return descriptor.spec()["_target_"].rpartition(".")[2]
