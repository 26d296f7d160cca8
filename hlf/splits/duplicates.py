"""Rows that show the same picture or the same footage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, Collection, number_distinct
from hlf.errors import InputError

Groups = NDArray[np.intp]

FEW = 8  # so many copies of a picture are never parted, nor taken for a crowd
_MOST_EDITIONS = 20  # a picture that more videos show is no sign that they are the same footage


def shared_frames(videos: NDArray[Any], pictures: Groups) -> tuple[Groups, NDArray[np.bool_]]:
    """Tell editions of one video from videos that only share an ident, a leader or a clip.

    Args:
        videos: Each row's video, or "".
        pictures: Equal for copies of one picture.

    Returns:
        A number for each row, equal within a video and its editions, and which rows show a
        picture that is in the videos of several numbers.
    """
    from scipy.sparse import csr_array

    filmed, pictures = videos != "", np.unique(pictures, return_inverse=True)[1]
    if not filmed.any():
        return np.arange(len(videos)), filmed
    video = number_distinct(videos[filmed])[0]

    def showing(rows: Groups) -> Any:
        """``(videos, pictures)`` of 0 and 1."""
        shape = (rows.max() + 1, pictures.max() + 1)
        return csr_array((np.ones(len(rows), bool), (rows, pictures[filmed])), shape).astype(int)

    shows = showing(video)
    shows = shows[:, shows.sum(0) <= np.clip(shows.shape[0] / 3, 2, _MOST_EDITIONS)]
    both, own = (shows @ shows.T).tocoo(), shows.sum(1)
    same = 2 * both.data > np.maximum(own[both.row], own[both.col])
    footage = components(np.stack(both.coords)[:, same], len(own))[video]
    numbers = len(own) + np.arange(len(videos))
    numbers[filmed] = footage
    return numbers, (showing(footage).sum(0) > 1)[pictures]


def crowded(groups: Groups, labels: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Rows whose group holds half of a concept's positives or negatives: too many to keep whole."""
    crowds = np.zeros(groups.max() + 1, bool)
    for examples in examples_of(labels).T:
        held = np.bincount(groups[examples], minlength=len(crowds))
        crowds |= (held > FEW) & (2 * held >= held.sum())
    return crowds[groups]


def examples_of(labels: NDArray[np.int8]) -> NDArray[np.bool_]:
    """``(N, 2C)``: the positives of each concept, then the negatives."""
    return np.hstack([labels == PRESENT, labels == ABSENT])


def merge_marks(collection: Collection, keys: NDArray[Any]) -> tuple[Collection, NDArray[Any]]:
    """Make one row of a keyframe that was marked in a report and is also listed under another name.

    Each output folder has its own copy of a video's keyframes, so only the content ``keys`` tell.
    """
    table = collection.keyframes
    if not table["picked"].any():
        return collection, keys
    labels, kept = collection.labels.copy(), np.ones(len(keys), bool)
    picked, first_rows = table["picked"].to_numpy(), dict[Any, int]()
    names = list(zip(keys.tolist(), table["video"], table["shot"], strict=True))
    for row in np.argsort(picked, kind="stable").tolist():
        first = first_rows.setdefault(names[row], row)
        if first == row or not picked[row] or not keys[row]:
            continue
        for column in np.flatnonzero((labels[row] ^ labels[first]) == (PRESENT ^ ABSENT)):
            raise InputError(
                f"{table['path'][first]} and {table['path'][row]} are the same keyframe, but only "
                f'one is labelled as showing "{collection.concepts[column]}". Mend the wrong one.'
            )
        labels[first], kept[row] = np.maximum(labels[first], labels[row]), False
    return replace(collection, labels=labels).take(kept), keys[kept]


def linked_groups(columns: Sequence[NDArray[Any]]) -> Groups:
    """Number rows so that two which share a value in any column share a number. "" links none."""
    rows = np.arange(len(columns[0]))
    leaders = []
    for column in columns:
        codes = number_distinct(column.tolist())[0]
        first = np.unique(codes, return_index=True)[1][codes]
        leaders.append(np.where(column == "", rows, first) if column.dtype == object else first)
    return components(np.stack([np.tile(rows, len(columns)), np.concatenate(leaders)]), len(rows))


def components(pairs: Groups, count: int) -> Groups:
    """Number ``count`` items so that the two of each of ``(2, P)`` pairs share a number."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)
