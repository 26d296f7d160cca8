"""Finding the same picture under several names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.data.collection import ABSENT, PRESENT, Collection
from hlf.errors import InputError

Groups = NDArray[np.intp]

_MOST_VERSIONS = 8  # more pictures than this that look alike are a style, not copies
_MEAN_TOLERANCE = 3.0  # grey levels by which saving again or resizing moves a large patch's mean
_RELATIVE_TOLERANCE = 0.1  # of the picture's own contrast; small JPEG copies come near this


def find_copies(miniatures: NDArray[np.uint8]) -> Groups:
    """Number pictures so that copies share a number, even if resized or saved again.

    Args:
        miniatures: ``(N, 3 * S * S)`` mean colours, for an even ``S``.
    """
    from scipy.spatial import KDTree

    rows = np.ascontiguousarray(miniatures).view(f"V{miniatures.shape[1]}")[:, 0]
    _, first, exact = np.unique(rows, return_index=True, return_inverse=True)
    count, half = len(first), round((miniatures.shape[1] / 3) ** 0.5) // 2
    planes = miniatures[first].reshape(count, 3, -1)
    quarters = planes.reshape(count, 3, 2, half, 2, half).mean((3, 5)).reshape(count, -1)
    _, neighbours = KDTree(quarters).query(
        quarters, k=_MOST_VERSIONS + 2, p=np.inf, distance_upper_bound=_MEAN_TOLERANCE, workers=-1
    )
    left, rank = np.nonzero((neighbours < count) & (neighbours != np.arange(count)[:, None]))
    right = neighbours[left, rank]
    alike = np.zeros(len(left), bool)
    for start in range(0, len(left), 16_384):
        pairs = slice(start, start + 16_384)
        a, b = planes[left[pairs]].astype(np.float32), planes[right[pairs]]
        alike[pairs] = np.square(a - b).mean((1, 2)) < _RELATIVE_TOLERANCE**2 * a.var(2).mean(1)
    near = _components(left[alike], right[alike], count)
    crowded = np.bincount(near)[near] > _MOST_VERSIONS
    return np.where(crowded, count + np.arange(count), near)[exact]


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
        codes = pd.factorize(column)[0]
        first = np.unique(codes, return_index=True)[1][codes]
        leaders.append(np.where(column == "", rows, first) if column.dtype == object else first)
    return _components(np.tile(rows, len(columns)), np.concatenate(leaders), len(rows))


def _components(left: Groups, right: Groups, count: int) -> Groups:
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)
