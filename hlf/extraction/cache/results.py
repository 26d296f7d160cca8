"""Costly results that are not per keyframe, such as a thesaurus."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from hlf.extraction.cache.claims import share_out
from hlf.extraction.cache.shards import KEY, LostRows, Shards


def computed_once(cache: Path, kind: str, key: str, compute: Callable[[], bytes]) -> bytes:
    """The stored result for ``key``, which one of the jobs that ask for it computes."""
    stored, slot = Shards(cache / kind / key, np.array([key], KEY)), np.array([0])
    while True:
        for _, claim in share_out(
            [key], lambda name: cache / "claims" / name, lambda _: not stored.missing(slot)[0]
        ):
            with claim:
                stored.write(slot, np.frombuffer(compute(), np.uint8)[None])
        with suppress(LostRows):
            return stored.read(slot).tobytes()
