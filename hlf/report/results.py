"""What the page and TensorBoard are made from: scored shots, and each concept's ranking of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, Collection


class Highlight(NamedTuple):
    """Why a keyframe got its score."""

    region_map: bytes  # a small 8-bit grey PNG of region labels, stretched over the whole keyframe
    gains: NDArray[Any]  # (R,), how much the confidence falls when each region is left out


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


class Ranking:
    """A concept's ``(S,)`` arrays, best shot first and unscored ones last. *Places* index them."""

    def __init__(self, results: Results, concept: int) -> None:
        order = np.argsort(-results.scores[:, concept], kind="stable")
        self.scores, self.keyframes = results.scores[order, concept], results.best[order, concept]
        self.labels = results.shots.labels[order, concept]
        self.present, self.absent = (np.flatnonzero(self.labels == it) for it in (PRESENT, ABSENT))
        threshold = np.nan if results.thresholds is None else results.thresholds[concept]
        self.threshold = None if np.isnan(threshold) else float(threshold)

    @property
    def detected(self) -> int:
        """How many shots reach the threshold; with none, those down to precision = recall."""
        if self.threshold is not None:
            return int(self.reaching(np.array([self.threshold]))[0])
        judged = np.union1d(self.present, self.absent)
        return int(judged[len(self.present) - 1]) + 1 if len(self.present) else 0

    def reaching(self, thresholds: NDArray[Any]) -> NDArray[np.intp]:
        """How many shots score at least each threshold."""
        return np.searchsorted(-self.scores, -thresholds, side="right")

    def counts(self, depths: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The numbers of present and of absent labels among the first ``depths`` shots."""
        return np.searchsorted(self.present, depths), np.searchsorted(self.absent, depths)

    def outcomes(self) -> dict[str, NDArray[np.intp]]:
        """The places of true positives, false positives and misses, the starkest first."""
        present, absent, detected = self.present, self.absent, self.detected
        return {
            "hits": present[present < detected],
            "alarms": absent[absent < detected],
            "misses": present[present >= detected][::-1],
        }

    def curve(self, points: int) -> NDArray[np.float64]:
        """``(<= points, 3)``: recall, precision and confidence at evenly spread positives."""
        present = self.present[~np.isnan(self.scores[self.present])]
        spread = np.linspace(0, len(present) - 1, min(points, len(present))).round().astype(int)
        thresholds = np.unique(self.scores[present[spread]])[::-1]
        hits, alarms = self.counts(self.reaching(thresholds))
        return np.column_stack([hits / len(self.present), hits / (hits + alarms), thresholds])
