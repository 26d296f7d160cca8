"""From keyframes to the shots that are ranked."""

import os
import re
from collections import Counter
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from hlf.collection import UNJUDGED, Collection

_UNSAFE = re.compile(r"[^\w!-$&-~]")  # all but letters and visible ASCII, and "%" itself


def by_shot(
    collection: Collection, scores: NDArray[Any]
) -> tuple[Collection, NDArray[Any], NDArray[np.intp]]:
    """Give each shot the best of its keyframes' ``(N, C)`` scores.

    Keyframes that share a video and a shot id are one shot; any other is a shot of its own.
    A shot is present if any keyframe is, and otherwise absent if any is. Where only some of its
    keyframes are judged for a concept, those alone give its score, so that a keyframe that nobody
    judged never counts as a false alarm.

    Args:
        collection: With the concepts of ``scores``, or with none.

    Returns:
        The ``S`` shots in order of first appearance, each described by its first keyframe; their
        ``(S, C)`` scores; and the ``(S, C)`` rows of the keyframes that gave those.
    """
    first_row: dict[Any, int] = {}
    names = zip(*(collection.keyframes[name].tolist() for name in ("video", "shot")), strict=True)
    firsts = [first_row.setdefault(name, row) if name[1] else row for row, name in enumerate(names)]
    order = np.argsort(np.array(firsts, dtype=np.intp), kind="stable")
    _, starts, sizes = np.unique(np.take(firsts, order), return_index=True, return_counts=True)

    labels, candidates = collection.labels[order], scores[order]
    verdicts = np.maximum.reduceat(labels, starts)  # PRESENT > ABSENT > UNJUDGED
    if collection.concepts:
        candidates[(labels == UNJUDGED) & (verdicts != UNJUDGED).repeat(sizes, axis=0)] = np.nan
    top = np.fmax.reduceat(candidates, starts)
    is_top = (candidates == top.repeat(sizes, axis=0)) | np.isnan(top).repeat(sizes, axis=0)
    best = np.minimum.reduceat(np.where(is_top, order[:, None], len(order)), starts)
    return replace(collection.take(order[starts]), labels=verdicts), top, best


def shot_ids(collection: Collection) -> list[str]:
    """A unique name without white space for each row: its shot id, or else its path.

    Awkward characters are escaped as in a URL. A shot id that recurs is put after its video, and
    a name that still does is numbered.
    """
    paths, videos, shots = (collection.keyframes[key].tolist() for key in ("path", "video", "shot"))
    uses = Counter(shots)
    names = [
        (f"{video}/{shot}" if video and uses[shot] > 1 else shot) if shot else path
        for path, video, shot in zip(paths, videos, shots, strict=True)
    ]
    seen, ids = Counter[str](), []
    for name in names:
        seen[name] = number = seen[name] + 1
        escaped = _UNSAFE.sub(lambda match: quote(os.fsencode(match[0]), safe=""), name)
        # No escape starts with "%~", so a numbered name cannot be another row's.
        ids.append(escaped + (f"%~{number}" if number > 1 or not name else ""))
    return ids
