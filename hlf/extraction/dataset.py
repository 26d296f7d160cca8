"""A collection together with its descriptors' values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hlf.collection import Collection, Skipped
from hlf.descriptors.base import Descriptor, Size
from hlf.descriptors.words import Words
from hlf.errors import InputError
from hlf.extraction.cache.content import CHANGED, PassingTrouble, content_keys
from hlf.extraction.cache.shards import Keys, LostRows, Slots, rows_to_bytes
from hlf.extraction.store import FeatureStore
from hlf.observer import SILENT, Observer

_CANNOT_OPEN = "the file cannot be opened; check that it exists and that you may read it"


@dataclass(frozen=True)
class FeatureSet:
    """Keyframes whose values are read from the cache on demand, so they need not fit in memory."""

    collection: Collection
    store: FeatureStore
    slots: Slots

    @classmethod
    def of(
        cls,
        collection: Collection,
        size: Size,
        cache: Path,
        device: torch.device,
        observer: Observer = SILENT,
        keys: Keys | None = None,
    ) -> Self:
        """Nothing is described yet. Files that cannot be opened move to ``skipped``."""
        files = collection.keyframes["file"].to_numpy()
        if keys is None:
            keys = content_keys(files.tolist(), cache, observer)
        opened = keys != b""
        if any(Path(file).is_relative_to(cache.absolute() / "videos") for file in files[~opened]):
            raise InputError(f"The cache {cache} was emptied during this job. Run it again.")
        distinct, first, slots = np.unique(keys[opened], return_index=True, return_inverse=True)
        store = FeatureStore(distinct, files[opened][first], size, cache, device, observer)
        reasons = dict.fromkeys(np.flatnonzero(~opened).tolist(), _CANNOT_OPEN)
        return cls(_without(collection, reasons), store, slots)

    def described(
        self, descriptors: Sequence[Descriptor], chunks: slice = slice(None)
    ) -> tuple[Self, int]:
        """Fill the cache. Gives the readable keyframes, and how many this job had to describe."""
        features = self
        while True:
            try:
                count = features.store.fill(descriptors, features.store.chunks[chunks])
                return features._readable(), count
            except LostRows:
                continue
            except PassingTrouble as trouble:
                features = features._after(trouble)

    def _after(self, trouble: PassingTrouble) -> Self:
        """Without that file, and without all others that have changed or gone meanwhile."""
        store, files = self.store, self.collection.keyframes["file"].to_numpy()
        keys = content_keys(files.tolist(), store.cache)
        changed = (keys != self.keys) & (keys != b"")
        reasons = dict.fromkeys(np.flatnonzero(changed).tolist(), CHANGED)
        failed = (files == trouble.file) & (keys == self.keys)
        reasons |= dict.fromkeys(np.flatnonzero(failed).tolist(), trouble.reason)
        kept = keys[~(changed | failed)]
        if len(kept) == len(keys) and (kept != b"").all():  # it is no file of this selection
            raise trouble
        collection = _without(self.collection, reasons)
        return self.of(collection, store.size, store.cache, store.device, store.observer, kept)

    def _readable(self) -> Self:
        """Without the keyframes that have been found unreadable."""
        unreadable = self.store.unreadable()
        bad = np.isin(self.slots, list(unreadable))
        reasons = {row: unreadable[self.slots[row]] for row in np.flatnonzero(bad).tolist()}
        return replace(self, collection=_without(self.collection, reasons), slots=self.slots[~bad])

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, descriptor: Descriptor | Words) -> Tensor:
        """``(N, D)`` or ``(N, S, D)`` on the CPU, in the descriptor's own dtype."""
        if isinstance(descriptor, Words):
            return descriptor(self.collection.keyframes["text"].tolist())
        return torch.from_numpy(self.store.read(descriptor, self.slots))

    @property
    def keys(self) -> Keys:
        return self.store.keys[self.slots]

    def files(self, picture: Descriptor) -> list[bytes]:
        """The values of a descriptor that gives a picture file for each keyframe."""
        return rows_to_bytes(self[picture].numpy()) if len(self) else []

    def take(self, rows: Sequence[int] | NDArray[Any]) -> Self:
        rows = np.asarray(rows, dtype=None if len(rows) else np.intp)
        return replace(self, collection=self.collection.take(rows), slots=self.slots[rows])

    def batches(self, size: int) -> Iterator[tuple[Slots, Self]]:
        """Row numbers and their keyframes, in the order in which the cache reads fastest."""
        order = np.argsort(self.slots, kind="stable")
        for start in range(0, len(order), size):
            yield order[start : start + size], self.take(order[start : start + size])


def _without(collection: Collection, reasons: dict[int, str]) -> Collection:
    if not reasons:
        return collection
    paths = collection.keyframes["path"].to_numpy()
    skipped = (*collection.skipped, *(Skipped(paths[row], why) for row, why in reasons.items()))
    kept = np.delete(np.arange(len(collection)), list(reasons))
    return replace(collection.take(kept), skipped=skipped)
