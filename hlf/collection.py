"""Keyframes with their labels: what every reader returns and every workflow takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.errors import InputError

PLACE_COLUMNS = ["path", "shot", "start_s", "end_s"]
PRESENT, ABSENT, UNJUDGED = 1, 0, -1

# The columns of `Collection.keyframes`, each with the value that means "not known".
COLUMNS: Mapping[str, Any] = {
    "path": "",  # as the user gave it: the image, or the video in which hlf found the keyframe
    "file": "",  # absolute path of the image to read
    "video": "",  # keyframes that share this value stay on one side of every split
    "source": "",  # absolute path of the video file, for playing
    "shot": "",  # the shot's id; keyframes that share a video and a shot rank as one
    "start_s": np.nan,  # of the shot
    "end_s": np.nan,
    "time_s": np.nan,  # of the keyframe itself
    "split": "",  # train, val or test
    "text": "",  # the words spoken during the shot
    "picked": False,  # labelled from a ranking, so no fair sample of the archive
}


@dataclass(frozen=True)
class Skipped:
    """An input that was unreadable, damaged and read only in part, or left out ``by_design``."""

    path: str
    reason: str
    by_design: bool = False


@dataclass(frozen=True)
class Collection:
    """``N`` keyframes judged for ``C`` concepts.

    Attributes:
        keyframes: A row per keyframe, numbered from 0, with all of :data:`COLUMNS`.
        concepts: The names, in the user's spelling.
        labels: ``(N, C)`` of ``PRESENT``, ``ABSENT`` and ``UNJUDGED``.
        skipped: Inputs that gave no keyframes, or fewer than they should.
        notes: What the user should know about how the data was read.
    """

    keyframes: pd.DataFrame
    concepts: tuple[str, ...]
    labels: NDArray[np.int8]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        columns: Mapping[str, Any],
        concepts: Sequence[str] = (),
        labels: Any = None,
        *,
        skipped: Iterable[Skipped] = (),
        notes: Iterable[str] = (),
    ) -> Collection:
        """Make a collection from the columns that are known; ``path`` and ``file`` must be."""
        index = pd.RangeIndex(len(columns["file"]))
        # Object columns, because file names need not be valid Unicode.
        keyframes = pd.DataFrame(
            {
                name: pd.Series(
                    np.asarray(columns[name], dtype=object) if name in columns else unknown,
                    index=index,
                    dtype=object if isinstance(unknown, str) else type(unknown),
                )
                for name, unknown in COLUMNS.items()
            }
        )
        shape = (len(index), len(concepts))
        judged = np.full(shape, UNJUDGED) if labels is None else np.reshape(labels, shape)
        return cls(keyframes, tuple(concepts), judged.astype(np.int8), (*skipped,), (*notes,))

    def __len__(self) -> int:
        return len(self.keyframes)

    def take(self, rows: NDArray[Any]) -> Collection:
        """The keyframes that a mask or an array of row numbers selects."""
        keyframes = self.keyframes.iloc[rows].reset_index(drop=True)
        return replace(self, keyframes=keyframes, labels=self.labels[rows])

    def with_concepts(self, columns: Sequence[int]) -> Collection:
        concepts = tuple(self.concepts[column] for column in columns)
        return replace(self, concepts=concepts, labels=self.labels[:, list(columns)])

    def unjudged(self, concepts: Sequence[str]) -> Collection:
        """The same keyframes with these concepts, and nothing known of them."""
        labels = np.full((len(self), len(concepts)), UNJUDGED, np.int8)
        return replace(self, concepts=tuple(concepts), labels=labels)


def number_distinct(values: Sequence[str] | NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Each value's number among the distinct values, and those in order of appearance."""
    numbers: dict[str, int] = dict.fromkeys(values, 0)  # pandas mishandles undecodable file names
    numbers.update(zip(list(numbers), range(len(numbers)), strict=True))
    return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values)), list(numbers)


def require_mostly_readable(collection: Collection) -> None:
    """A few bad files are normal in an archive. When most are bad, something else is wrong."""
    readable = set(collection.keyframes["path"]) if collection.skipped else set()
    lost = [skip for skip in collection.skipped if not (skip.by_design or skip.path in readable)]
    if len(lost) > len(readable):
        examples = "".join(f"\n  {skip.path}: {skip.reason}" for skip in lost[:5])
        raise InputError(
            f"{len(lost)} of {len(lost) + len(readable)} files are unreadable:{examples}\n"
            "Check that they were copied whole and that they are images or videos."
        )
    if not len(collection):
        raise InputError("There are no keyframes to work on.")
