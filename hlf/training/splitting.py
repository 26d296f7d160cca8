"""The split of a training run: what its settings ask for, with near-copies on one side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hlf.collection import Collection
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.results import computed_once
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Miniature
from hlf.launch.config import Settings
from hlf.launch.overrides import key_of
from hlf.splits.duplicates import FEW, Groups, crowded, linked_groups, shared_frames
from hlf.splits.near_copies import find_copies, is_blank
from hlf.splits.splitter import VERSION, Split, Splitter, require_learnable

_IDENTS_PER_VIDEO = 2  # a picture that videos show more often is a scene, such as a studio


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
    """Split described keyframes, and raise unless each concept of ``columns`` can be learned."""
    alike, pictures = same_pictures(features, by_video=splitter.by == "video")
    split = splitter(features.collection, features.keys, pictures)
    require_learnable(features.collection, columns, split)
    rows = pd.DataFrame({"alike": alike, "picture": pictures, "place": "none"})
    rows.loc[split.train, "place"], rows.loc[split.test, "place"] = split.folds.astype(str), "test"
    parted = rows.drop(split.shared).groupby("alike").transform("nunique") > 1
    if not (count := parted.all(axis=1).sum()):
        return split
    leak = (
        f"{count:,} keyframes look alike, as those of a fixed camera do, and are too many to "
        "keep on one side. Only the closest copies were, so scores may not hold for other scenes."
    )
    return replace(split, leaks=(*split.leaks, leak))


def same_pictures(features: FeatureSet, *, by_video: bool = True) -> tuple[Groups, Groups]:
    """Two numbers for each row: one that look-alikes share, and one that a picture's copies do.

    They differ in a crowd of look-alikes, which falls into closer copies. No setting of the split
    has a say, so that all seeds, outer folds and choices of concepts deal the same groups.
    """
    miniatures, collection = features[Miniature()].numpy(), features.collection
    blank, videos = is_blank(miniatures), collection.keyframes["video"].to_numpy()

    def copies() -> bytes:
        return np.array(find_copies(miniatures), np.int64).tobytes()

    found = computed_once(features.store.cache, "copies", digest(miniatures, VERSION), copies)
    levels = np.where(blank, -1, np.frombuffer(found, np.int64).reshape(-1, len(blank)))
    alike, *closer = (linked_groups([level]) for level in (*levels, features.keys))
    closer = [level + n * len(alike) for n, level in enumerate(closer, 1)]  # higher if closer
    pictures, (closest, files) = alike, closer[-2:]
    if by_video:  # only a close match is an ident
        showing = pd.Series(videos).groupby(closest).transform("nunique").to_numpy()
        ident = np.bincount(closest)[closest] <= _IDENTS_PER_VIDEO * showing
        recurring = shared_frames(videos, alike)[1] & (np.bincount(alike)[alike] > FEW) & ~blank
        pictures = np.where(recurring, np.where(ident, closest, files), alike)
    leader = blank & (videos != "") & by_video
    for level in closer:
        crowds = crowded(pictures, collection.labels) & ~leader
        pictures = np.where(crowds, np.maximum(pictures, level), pictures)
    return alike, pictures


def shared_note(collection: Collection, rows: Sequence[int] | np.ndarray) -> list[str]:
    if not len(rows):
        return []
    return [
        f"{len(rows):,} keyframe(s) are not scored, since their picture is in several videos, as "
        f"an ident or a black leader is. One is {collection.keyframes['path'][rows[0]]}."
    ]
