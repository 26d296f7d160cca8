"""Training and test sets and folds, made so that no video or picture is on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection
from hlf.errors import InputError
from hlf.splits.duplicates import FEW, Groups, examples_of, linked_groups, shared_frames

VERSION = 2  # raise it when the same data gives another split
_FEWEST_EXAMPLES = 3
_LARGE_SHARE = 0.25  # of a concept's positives or negatives


@dataclass(frozen=True)
class Split:
    """Row numbers of a collection.

    Attributes:
        train: In an order that the table's own order does not affect.
        test: In the table's order.
        folds: The fold of each training row, or -1 if it is never held out.
        groups: Equal for training rows that no fold may part.
        has_val: Whether the user marked ``val`` rows, which are then the only fold.
        shared: Rows that are not scored, because several videos show their picture.
        leaks: What makes the scores too high, or not representative.
    """

    train: NDArray[np.intp]
    test: NDArray[np.intp]
    folds: NDArray[np.intp]
    groups: Groups
    has_val: bool
    shared: NDArray[np.intp]
    leaks: tuple[str, ...]


@dataclass(frozen=True)
class Splitter:
    """Makes the split that a table leaves open, from all of its concepts.

    With ``folds``, the test set is the ``fold``-th of so many parts, in place of a share.
    """

    test_share: float = 0.3
    validation_folds: int = 3
    seed: int = 0
    by: str = "video"
    folds: int | None = None
    fold: int = 0

    def __call__(self, collection: Collection, keys: NDArray[Any], copies: NDArray[Any]) -> Split:
        """Split rows that have these content ``keys``; equal ``copies`` are the same picture."""
        table = collection.keyframes
        path_ranks = np.unique(table["path"].to_numpy(), return_inverse=True)[1]
        order = np.lexsort((*collection.labels.T, path_ranks, keys))
        paths, videos, shots, given = table[["path", "video", "shot", "split"]].to_numpy()[order].T
        pictures = linked_groups([copies[order]])
        footage, shared = shared_frames(videos, pictures)
        if self.by != "video":
            shared[:] = False
        units = np.where(shots == "", "", videos + "\n" + shots)
        apart = np.where(shared, len(order) + np.arange(len(order)), pictures)
        groups = linked_groups([apart, units, *([footage] if self.by == "video" else [])])
        unscored = shared & np.isin(given, ("", "train"))  # a set that the user marked stays whole
        labels = np.where(unscored[:, None], np.int8(UNJUDGED), collection.labels[order])
        rng = np.random.default_rng(self.seed)

        side = given.copy()
        for name in ("train", "val", "test"):  # open rows follow their group, at best to the test
            side[(given == "") & np.isin(groups, groups[given == name])] = name
        undecided = side == ""
        side[undecided] = "train"
        if self.test_share and not (given == "test").any():
            shares = _even(self.folds) if self.folds else [1 - self.test_share, self.test_share]
            parts = deal(labels[undecided], groups[undecided], shares, rng)
            side[undecided] = np.where(parts == (self.fold if self.folds else 1), "test", "train")
        side[unscored & (side != "train")] = ""

        train = np.isin(side, ("train", "val")) & (collection.labels[order] != UNJUDGED).any(1)
        if has_val := bool((side[train] == "val").any()):
            folds = np.where(side[train] == "val", 0, -1)
        else:
            folds = deal(labels[train], groups[train], _even(self.validation_folds), rng)
            folds[unscored[train]] = -1
        leaks = _leaks(side, pictures, paths, "picture")
        leaks += _leaks(side, linked_groups([videos]), videos, "video")
        leaks += losses(collection, order[unscored])
        test, left_out = np.sort(order[side == "test"]), np.sort(order[unscored])
        return Split(order[train], test, folds, groups[train], has_val, left_out, leaks)


def deal(
    labels: NDArray[np.int8], groups: Groups, shares: Sequence[float], rng: np.random.Generator
) -> NDArray[np.intp]:
    """Give each row a part, keeping groups whole and each concept near the parts' shares.

    Groups that hold most of a rare concept go first, each to the part that is furthest behind
    on what the group holds (the Sainte-Laguë rule). Large groups are seldom tied, so chance
    moves them in that order: otherwise every ``rng`` would give the same parts.
    """
    if not len(labels):
        return np.zeros(0, np.intp)
    _, group_of = np.unique(groups, return_inverse=True)
    counts = np.zeros((group_of.max() + 1, 2 * labels.shape[1]))
    np.add.at(counts, group_of, examples_of(labels))
    weights = counts / counts.sum(0).clip(min=1)
    shuffled = rng.permutation(len(weights))
    urgency, large = weights.max(1), np.bincount(group_of) > np.clip(len(labels) / 50, 1, FEW)
    urgency[large] *= rng.uniform(0.4, 1.6, large.sum())
    filled, part_of = np.zeros((len(shares), weights.shape[1])), np.zeros(len(weights), np.intp)
    halves, per_share = np.square(weights).sum(1) / 2, 1 / np.asarray(shares)
    for group in shuffled[np.argsort(-urgency[shuffled], kind="stable")].tolist():
        weight = weights[group]
        part_of[group] = part = ((filled @ weight + halves[group]) * per_share).argmin()
        filled[part] += weight
    return part_of[group_of]


def losses(collection: Collection, unscored: NDArray[np.intp]) -> tuple[str, ...]:
    """A caveat if these rows hold a large share of a concept's positives or negatives."""
    examples = examples_of(collection.labels)
    lost, total = examples[unscored].sum(0), examples.sum(0)
    shares = lost / total.clip(min=1)
    if not (shares > _LARGE_SHARE).any():
        return ()
    worst = shares.argmax()
    negative, column = divmod(worst, len(collection.concepts))
    return (
        f"{lost[worst]:,} of the {total[worst]:,} {'negatives' if negative else 'positives'} of "
        f'"{collection.concepts[column]}" are not scored, since their picture is in several '
        "videos, so the figures hold only for the rest.",
    )


def require_learnable(collection: Collection, columns: Sequence[int], split: Split) -> None:
    """Raise unless every fold leaves each of these concepts something to learn from."""
    if not len(split.train):
        raise InputError(
            "Every labelled keyframe is in the test set, so none is left to learn from. Mark some "
            "rows train, or lower split.test_share. `hlf eval` scores a model on test rows alone."
        )
    require_negatives(collection.with_concepts(columns))
    for column in columns:
        name, labels = collection.concepts[column], collection.labels[:, column]
        leave_out = " Or leave it out: concept=[a,b] trains only a and b." * (len(columns) > 1)
        for state, kind in ((PRESENT, "positive"), (ABSENT, "negative")):
            having = labels[split.train] == state
            if having.sum() < _FEWEST_EXAMPLES:
                raise InputError(
                    f'Too few {kind}s for "{name}": {having.sum()} of its '
                    f"{(labels == state).sum()} are for training, which needs at least "
                    f"{_FEWEST_EXAMPLES}. Label more; ten is a good start.{leave_out}"
                )
            validating = having & (split.has_val | (split.folds >= 0))
            if len(set(split.folds[validating])) < 2:
                reason = _why_one_fold(collection.take(split.train[validating]), split, kind)
                raise InputError(f'Cannot validate "{name}": {reason}{leave_out}')


def require_negatives(collection: Collection) -> None:
    """With positives alone there is nothing to learn, and any ranking has an AP of 1."""
    for name, labels in zip(collection.concepts, collection.labels.T, strict=True):
        if (labels == PRESENT).any() and not (labels == ABSENT).any():
            raise InputError(
                f'No keyframe is labelled as lacking "{name}", and a blank cell means "not '
                'judged". Fill in some 0s, or add data.blank=absent if blank means absent.'
            )


def _why_one_fold(examples: Collection, split: Split, kind: str) -> str:
    if split.has_val:
        return f"it needs {kind}s in both the train rows and the val rows. Move some across."
    if not len(examples):
        return (
            f"its training {kind}s are all pictures that recur in several videos, as an ident "
            "does, and those are not scored. Label other pictures of it."
        )
    videos = set(examples.keyframes["video"]) - {""}
    if not videos:
        return f"its {len(examples)} training {kind}s are copies of one picture. Label more."
    return (
        f"its {len(examples)} training {kind}s come from only {len(videos)} video(s), all in one "
        "fold, and folds never split a video. Label it in another video."
    )


def _even(parts: int) -> list[float]:
    return [1 / parts] * parts


def _leaks(side: NDArray[Any], same: Groups, names: NDArray[Any], what: str) -> tuple[str, ...]:
    notes = []
    for held_out in ("val", "test"):
        shared = (side == held_out) & np.isin(same, same[side == "train"])
        if shared.any():
            row = np.flatnonzero(shared)[0]
            twin = np.flatnonzero((same == same[row]) & (side == "train"))[0]
            example = " and ".join(dict.fromkeys([names[row], names[twin]]))
            notes.append(
                f"The split has the same {what} in both train and {held_out}, such as {example}. "
                f"{shared.sum()} {held_out} keyframe(s) are such duplicates, so scores may be "
                "too high."
            )
    return tuple(notes)
