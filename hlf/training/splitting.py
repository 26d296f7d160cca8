"""The split of a training run: what its settings ask for, with near-copies on one side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Miniature
from hlf.launch.config import Settings
from hlf.launch.overrides import key_of
from hlf.splits.near_copies import find_copies, is_black
from hlf.splits.splitter import Split, Splitter, require_learnable

_NEVER_PARTED = 8  # near-copies


def splitter(settings: Settings) -> Splitter:
    split = settings["split"]
    if split["fold"] >= (split["folds"] or 1):
        raise InputError(f"split.fold={split['fold']} counts from 0, and needs more split.folds=.")
    return Splitter(**split, validation_folds=settings["validation"]["folds"])


def require_room(overrides: Sequence[str], wanted: Splitter, collection: Collection) -> None:
    """Refuse overrides of what the table's own split has settled."""
    marked = set(collection.keyframes["split"])
    settled = {}
    if "test" in marked:
        keys = ("split.seed", "split.test_share", "split.folds")
        settled = dict.fromkeys(keys, "marks its own test rows")
    elif "" not in marked:
        if wanted.test_share:
            settled["split.test_share"] = settled["split.folds"] = "leaves no row's split open"
        if "val" in marked:
            settled["split.seed"] = "leaves no row's split open"
    if "val" in marked:
        settled["validation.folds"] = "marks its own val rows"
    if wanted.folds and "split.test_share" in map(key_of, overrides):
        raise InputError("split.folds= decides the test share. Leave out split.test_share=.")
    for override in overrides:
        if reason := settled.get(key := key_of(override)):
            other = " To vary the learning alone, use seed=." * (key == "split.seed")
            raise InputError(
                f"{key}= cannot take effect: the data {reason}. Leave it out, or let hlf split "
                f"the rows: for a table, with data.ignore=[split].{other}"
            )


def split_apart(splitter: Splitter, features: FeatureSet, columns: Sequence[int]) -> Split:
    """Split described keyframes so that each concept of ``columns`` can be learned.

    Near-copies stay together, unless a crowd of them leaves nothing to split.
    """
    collection, miniatures = features.collection, features[Miniature()].numpy()
    copies, black = find_copies(miniatures), is_black(miniatures)
    largest, crowded = len(features), 0
    while True:
        pictures = np.where(black, -1, copies.groups(largest))
        split = splitter(collection, features.keys, pictures)
        sizes = np.bincount(pictures + 1)[pictures + 1]
        crowd = min(largest, sizes.max())
        try:
            require_learnable(collection, columns, split)
            lopsided = np.delete(sizes, split.shared).max() > len(features) / 2
            if not lopsided or crowd <= _NEVER_PARTED:
                break
        except InputError:
            if crowd <= _NEVER_PARTED:
                raise
        largest, crowded = max(crowd // 2, _NEVER_PARTED), crowded or crowd
    if not crowded:
        return split
    leak = (
        f"{crowded:,} keyframes look alike, as those of a fixed camera do, and are too many to "
        "keep on one side. Only the closest copies were, so scores may not hold for other scenes."
    )
    return replace(split, leaks=(*split.leaks, leak))


def shared_note(collection: Collection, rows: Sequence[int] | np.ndarray) -> list[str]:
    if not len(rows):
        return []
    return [
        f"{len(rows):,} keyframe(s) are not scored, since their picture is in several videos, as "
        f"an ident or a black leader is. One is {collection.keyframes['path'][rows[0]]}."
    ]
