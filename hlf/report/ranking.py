"""One concept's shots in order of confidence, and what their labels say of that order."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT
from hlf.report.results import Results


@dataclass(frozen=True)
class Ranking:
    """``(S,)`` arrays, best shot first and unscored ones last. A *place* is an index into them."""

    scores: NDArray[Any]
    labels: NDArray[np.int8]
    keyframes: NDArray[Any]
    threshold: float | None

    @classmethod
    def of(cls, results: Results, concept: int) -> Ranking:
        scores = results.scores[:, concept]
        order = np.argsort(-scores, kind="stable")
        threshold = np.nan if results.thresholds is None else results.thresholds[concept]
        return cls(
            scores[order],
            results.shots.labels[order, concept],
            results.best[order, concept],
            None if np.isnan(threshold) else float(threshold),
        )

    @property
    def detected(self) -> int:
        """How many shots reach the threshold; with none, those down to precision = recall."""
        if self.threshold is not None:
            return int(self.reaching(np.array([self.threshold]))[0])
        judged = np.flatnonzero((self.labels == PRESENT) | (self.labels == ABSENT))
        positives = np.count_nonzero(self.labels == PRESENT)
        return int(judged[positives - 1]) + 1 if positives else 0

    def reaching(self, thresholds: NDArray[Any]) -> NDArray[np.intp]:
        """How many shots score at least each threshold."""
        return np.searchsorted(-self.scores, -thresholds, side="right")

    def counts(self, depths: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The numbers of present and of absent labels among the first ``depths`` shots."""
        return (
            np.searchsorted(np.flatnonzero(self.labels == PRESENT), depths),
            np.searchsorted(np.flatnonzero(self.labels == ABSENT), depths),
        )

    def outcomes(self) -> dict[str, NDArray[np.intp]]:
        """The places of true positives, false positives and misses, the starkest first."""
        present, absent = (np.flatnonzero(self.labels == label) for label in (PRESENT, ABSENT))
        detected = self.detected
        return {
            "hits": present[present < detected],
            "alarms": absent[absent < detected],
            "misses": present[present >= detected][::-1],
        }

    def curve(self, points: int) -> NDArray[np.float64]:
        """``(<= points, 3)``: recall, precision and confidence at evenly spread positives."""
        present = np.flatnonzero((self.labels == PRESENT) & ~np.isnan(self.scores))
        spread = np.linspace(0, len(present) - 1, min(points, len(present))).round().astype(int)
        thresholds = np.unique(self.scores[present[spread]])[::-1]
        hits, alarms = self.counts(self.reaching(thresholds))
        recall = hits / np.count_nonzero(self.labels == PRESENT)
        return np.column_stack([recall, hits / (hits + alarms), thresholds])
