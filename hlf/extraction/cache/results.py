"""Costly results that are not per keyframe, such as a thesaurus."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from hlf.extraction.cache.claims import wait_for_one
from hlf.extraction.cache.shards import KEY, Shards, Slots


def computed_once(cache: Path, kind: str, key: str, compute: Callable[[], bytes]) -> bytes:
    """The stored result for ``key``, which one of the jobs that ask for it computes."""
    stored = Shards(cache / kind / key, np.array([key], KEY))

    def make(slot: Slots) -> None:
        with wait_for_one([cache / "claims" / key])[1]:
            if stored.missing(slot)[0]:
                stored.write(slot, np.frombuffer(compute(), np.uint8)[None])

    return stored.read_or_make(np.array([0]), make).tobytes()
