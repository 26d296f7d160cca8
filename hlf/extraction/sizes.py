"""The working size to which a model's keyframes are resized."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hlf.descriptors.base import Size
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.results import computed_once
from hlf.extraction.cache.shards import Keys
from hlf.media.images import UnreadableImage, image_size

WORKING_SIZES: tuple[Size, ...] = ((128, 128), (192, 128), (256, 192), (352, 288))
_SIDES = range(32, 1025)
_SAMPLE = 101


def parse_size(setting: object) -> Size | None:
    """``352x288`` or ``[352,288]`` as width and height, and ``auto`` as ``None``."""
    if setting == "auto":
        return None
    match = re.fullmatch(r"\[?(\d+)\s*[xX,]\s*(\d+)\]?", str(setting))
    if not match or any(int(side) not in _SIDES for side in match.groups()):
        raise InputError(
            f"frames.size={setting} is not a size. Give auto, or a width and height from "
            f"{_SIDES[0]} to {_SIDES[-1]}, such as 352x288."
        )
    return int(match[1]), int(match[2])


def typical_size(files: Sequence[str], keys: Keys, cache: Path) -> Size:
    """The working size nearest to the median size of a sample, whichever way up it lies."""
    sample = np.argsort(keys, kind="stable")[:_SAMPLE]

    def measure(lenient: bool = False) -> bytes:
        sizes = []
        for row in sample:
            try:
                sizes.append(sorted(image_size(files[row]), reverse=True))
            except UnreadableImage as error:  # extraction reports it
                if not (error.is_of_content or lenient):
                    raise
        return np.median(sizes or WORKING_SIZES[-1:], axis=0).tobytes()

    try:
        median = np.frombuffer(computed_once(cache, "sizes", digest(keys[sample]), measure))
    except UnreadableImage:  # it may be readable tomorrow, so nothing is kept
        median = np.frombuffer(measure(lenient=True))
    return min(WORKING_SIZES, key=lambda size: np.square(np.log(median / size)).sum())
