"""What the page and TensorBoard are made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hlf.collection import Collection


@dataclass(frozen=True)
class Highlight:
    """Why a keyframe got its score.

    Attributes:
        region_map: A small 8-bit grey PNG of region labels that stretches over the whole keyframe.
        gains: ``(R,)``, how much the confidence falls when each region is left out.
    """

    region_map: bytes
    gains: NDArray[Any]


class RegionType(Protocol):
    """A thesaurus entry: a JPEG ``picture`` cut out of ``path``, with a PNG ``mask`` of 0 and 1."""

    name: str
    path: str
    picture: bytes
    mask: bytes


@dataclass(frozen=True)
class Results:
    """``S`` shots or images, scored for ``C`` concepts.

    Attributes:
        title: The heading; for a search, the query.
        shots: A row per shot, with the concepts and their labels.
        scores: ``(S, C)`` confidences in [0, 1].
        best: ``(S, C)``, the row in ``keyframes`` of each shot's best keyframe.
        keyframes: The keyframes of all the shots.
        previews: Gives small JPEGs of rows of ``keyframes``.
        thresholds: ``(C,)``, the confidence from which a concept counts as detected.
        metrics: The contents of ``metrics.json``.
        explain: Gives the highlights of a concept's index and rows of ``keyframes``. It is costly.
        region_types: The thesaurus.
        notes: What a reader should know before trusting the figures.
        mark_as: Per concept, the column in which marks are saved, if not the concept's name.
    """

    title: str
    shots: Collection
    scores: NDArray[Any]
    best: NDArray[np.integer[Any]]
    keyframes: Collection
    previews: Callable[[Sequence[int]], list[bytes]]
    thresholds: NDArray[Any] | None = None
    metrics: Mapping[str, Any] | None = None
    explain: Callable[[int, Sequence[int]], list[Highlight]] | None = None
    region_types: Sequence[RegionType] = ()
    notes: Sequence[str] = ()
    mark_as: Sequence[str] | None = None
