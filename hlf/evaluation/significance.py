"""Whether one system ranks better than another on the same test set."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray
from scipy import sparse, stats

from hlf.collection import PRESENT, UNJUDGED
from hlf.component import checked
from hlf.errors import InputError

CONFIDENCE = 0.95
# SciPy's permutation test loops over its units in Python. Groups beyond this many are dealt at
# random into units that are resampled whole, which leaves both methods valid.
MAX_UNITS = 1000
RESAMPLES_AT_ONCE = 1000
COUNTS_AT_ONCE = 1 << 18

Array: TypeAlias = NDArray[Any]


def compare(
    scores_a: Array,
    scores_b: Array,
    labels: Array,
    concepts: Sequence[str],
    groups: Array,
    *,
    resamples: int,
    seed: int,
) -> dict[str, Any]:
    """Compare two systems' APs on the ``(N, C)`` rows that are judged and that both score.

    Rows that share one of the ``(N,)`` groups, such as a video, are exchanged and drawn together.
    The test exchanges ranks, because two systems' confidences are on different scales.

    Returns:
        ``mean`` and, by name, ``concepts``. Each has ``ap_a``, ``ap_b``, ``difference`` (a less b),
        the two-sided ``p_value``, and the percentile bootstrap's ``[low, high]`` in ``interval``
        (of the difference), ``interval_a`` and ``interval_b``; all ``None`` without positives.
        Beside them are ``groups`` (how many), ``resamples`` and ``confidence``.
    """
    checked("resamples", resamples, Annotated[int, Interval(ge=2, le=1_000_000)])
    counted = (labels != UNJUDGED) & ~np.isnan(scores_a) & ~np.isnan(scores_b)
    positive, used = counted & (labels == PRESENT), counted.any(1)
    columns = np.flatnonzero(positive.any(0))
    if not len(columns):
        raise InputError("No test keyframe is labelled present, so there is no AP to compare.")
    names, group = np.unique(np.asarray(groups)[used], return_inverse=True)
    if len(names) < 2:
        raise InputError(
            "All judged keyframes come from one video, and videos are resampled whole. "
            "Compare on a test set with more videos."
        )
    rng, units = np.random.default_rng(seed), min(len(names), MAX_UNITS)
    unit = np.zeros(len(labels), dtype=np.intp)
    unit[used] = rng.permutation(len(names))[group] % units
    pairs = [
        _Pair(scores_a[rows, c], scores_b[rows, c], positive[rows, c], unit[rows], units)
        for c, rows in zip(columns, counted.T[columns], strict=True)
    ]
    observed = np.array([pair.drawn(np.ones((1, units))) for pair in pairs])  # (C, 2, 1)

    def difference(signs: Array, axis: int) -> Array:
        aps = np.array([pair.exchanged(np.atleast_2d(signs) < 0) for pair in pairs])
        return _figures(aps)[:, 2].T.reshape(*signs.shape[:-1], -1)

    def figures(drawn: Array, axis: int) -> Array:
        times = np.array([np.bincount(one, minlength=units) for one in drawn])
        aps = np.array([pair.drawn(times) for pair in pairs])
        return _figures(np.where(np.isnan(aps), observed, aps))  # a draw may have no positives

    options = {"n_resamples": resamples, "batch": RESAMPLES_AT_ONCE, "vectorized": True, "rng": rng}
    test = stats.permutation_test(
        (np.ones(units),), difference, permutation_type="samples", **options
    )
    intervals = stats.bootstrap(
        (np.arange(units),), figures, method="percentile", confidence_level=CONFIDENCE, **options
    ).confidence_interval
    keys = ("ap_a", "ap_b", "difference", "interval_a", "interval_b", "interval", "p_value")
    *results, mean = (
        dict(zip(keys, (*values.tolist(), *bounds.tolist(), float(p_value)), strict=True))
        for values, bounds, p_value in zip(
            _figures(observed)[..., 0], np.stack(intervals, axis=-1), test.pvalue, strict=True
        )
    )
    by_column = dict(zip(columns.tolist(), results, strict=True))
    return {
        "mean": mean,
        "concepts": {n: by_column.get(c, dict.fromkeys(keys)) for c, n in enumerate(concepts)},
        "groups": len(names),
        "resamples": resamples,
        "confidence": CONFIDENCE,
    }


def _figures(aps: Array) -> Array:
    """``(C, 2, R)`` APs to ``(C + 1, 3, R)``: with their mean last, and their difference last."""
    aps = np.concatenate([aps, aps.mean(0, keepdims=True)])
    return np.concatenate([aps, aps[:, :1] - aps[:, 1:]], axis=1)


class _Pair:
    """Two rankings of one concept, merged and sorted once so that no resample needs a sort.

    AP depends only on the rows and the positives down to each rank that holds a positive. Both are
    linear in the number of times that each unit of each system is taken: one sparse product.
    """

    def __init__(self, a: Array, b: Array, positive: Array, unit: Array, units: int) -> None:
        ranks = np.concatenate([stats.rankdata(-a), stats.rankdata(-b)])
        source, positive = np.concatenate([unit, unit + units]), np.tile(positive, 2)
        steps = np.unique(ranks[positive])
        step = np.searchsorted(steps, ranks)
        self.rows, self.hits = (
            sparse.csr_array(
                (np.ones(kept.sum(), dtype=np.float32), (step[kept], source[kept])),
                shape=(len(steps), 2 * units),
            )
            for kept in (step < len(steps), positive)
        )

    def drawn(self, times: Array) -> Array:
        """``(2, R)`` APs when each unit is taken ``(R, U)`` times."""
        never = np.zeros_like(times)
        return np.array([self._ap(times, never), self._ap(never, times)])

    def exchanged(self, swapped: Array) -> Array:
        """``(2, R)`` APs when the systems swap the ``(R, U)`` marked units."""
        return np.array([self._ap(~swapped, swapped), self._ap(swapped, ~swapped)])

    def _ap(self, from_a: Array, from_b: Array) -> Array:
        taken = np.concatenate([from_a, from_b], axis=1, dtype=np.float32)  # counts stay exact
        size, aps = max(8, COUNTS_AT_ONCE // self.rows.shape[0]), []
        for start in range(0, len(taken), size):
            part = np.ascontiguousarray(taken[start : start + size].T)
            gained = self.hits @ part
            hits, rows = gained.cumsum(0), (self.rows @ part).cumsum(0)
            precision = np.divide(hits, np.maximum(rows, 1), dtype=np.float64)
            with np.errstate(invalid="ignore"):
                aps.append((precision * gained).sum(0) / hits[-1])
        return np.concatenate(aps)
