"""Scoring a TREC run as NIST's trec_eval 10 and sample_eval.pl do."""

import math
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, UNJUDGED
from hlf.errors import InputError

RUN_LENGTH = 2000  # TRECVID's limit
UNPOOLED = -2
EPSILON = 1e-5  # NIST's smoothing
RECALL_LEVELS = np.arange(11) / 10

_RUN_FIELDS = "6 fields (topic, 0, shot, rank, score, run name)"
_QRELS_FIELDS = "4 fields (topic, 0, shot, judgment) or 5 (with a stratum before the judgment)"


class Judgment(NamedTuple):
    """A line of qrels. ``UNJUDGED`` means in the pool, but not sampled."""

    label: int
    stratum: bytes = b""


class RunScores(NamedTuple):
    metrics: dict[str, Any]  # as metrics.json holds them, with topics for concepts
    curves: dict[str, list[float]]  # interpolated precision at RECALL_LEVELS, from the sample
    notes: tuple[str, ...]  # about topics that only one file has


def score_run(run: Path, qrels: Path, limit: int = RUN_LENGTH) -> RunScores:
    """Give AP and infAP for four-column qrels, and AP and xinfAP for five-column ones.

    Only xinfAP stops at ``limit`` shots. A topic that the run lacks scores 0, except that it has
    no xinfAP and stays out of that mean.
    """
    rankings, (pools, stratified) = read_run(run), read_qrels(qrels)
    if rankings.keys().isdisjoint(pools):
        raise InputError(
            f"{run} has topics {_some(list(rankings))}, but {qrels} judges {_some(list(pools))}. "
            "Use the qrels of the same task; TRECVID's topic is the feature number plus 1000."
        )
    inferred = "xinf_ap" if stratified else "inf_ap"
    topics: dict[str, dict[str, Any]] = {}
    curves = {}
    for name in sorted(pools, key=lambda name: (len(name), name)):
        topic = _Topic(rankings.get(name, []), pools[name])
        topics[name] = {
            "ap": topic.ap(),
            inferred: topic.xinf_ap(limit) if stratified else topic.inf_ap(),
            "positives": topic.positives,
            "judged": topic.judged,
            "retrieved": len(topic.labels),
        }
        curves[name] = topic.curve(limit if stratified else None)
    means = {
        f"mean_{measure}": fmean(t[measure] for t in topics.values() if t[measure] is not None)
        for measure in ("ap", inferred)
    }
    notes = []
    if missing := [name for name in topics if name not in rankings]:
        effect = "AP 0 and no xinfAP" if stratified else "a score of 0"
        notes.append(f"Topics that {run} lacks have {effect}: {_some(missing)}.")
    if extra := [name for name in rankings if name not in pools]:
        notes.append(f"Topics that {qrels} does not judge are ignored: {_some(extra)}.")
    return RunScores({**means, "concepts": topics}, curves, tuple(notes))


def read_run(path: Path) -> dict[str, list[bytes]]:
    """Each topic's shots in NIST's order: by falling score, and then by falling id as bytes."""
    topics: dict[str, dict[bytes, float]] = defaultdict(dict)
    for line, (topic, _, shot, _, field, _) in _lines(path, (6,), _RUN_FIELDS):
        scores = topics[_text(topic)]
        try:
            score = float(field)
        except ValueError:
            score = math.nan
        if math.isnan(score):
            raise _malformed(path, line, f'the score "{_text(field)}" is not a number')
        if shot in scores:
            raise _malformed(path, line, f"topic {_text(topic)} ranks {_text(shot)} a second time")
        scores[shot] = score
    return {
        topic: sorted(scores, key=lambda shot: (scores[shot], shot), reverse=True)
        for topic, scores in topics.items()
    }


def read_qrels(path: Path) -> tuple[dict[str, dict[bytes, Judgment]], bool]:
    """Each topic's pool of shots, and whether the file has strata."""
    pools: dict[str, dict[bytes, Judgment]] = defaultdict(dict)
    for line, (topic, _, shot, *stratum, field) in _lines(path, (4, 5), _QRELS_FIELDS):
        try:
            grade = int(field)
        except ValueError:
            problem = f'the judgment "{_text(field)}" is not a whole number such as 1, 0 or -1'
            raise _malformed(path, line, problem) from None
        judgment = Judgment(max(UNJUDGED, min(grade, PRESENT)), *stratum)
        if pools[_text(topic)].setdefault(shot, judgment) != judgment:
            problem = f"an earlier line judges {_text(shot)} otherwise for topic {_text(topic)}"
            raise _malformed(path, line, problem)
    return dict(pools), bool(stratum)


class _Topic:
    """One ranking beside its pool. The arrays have a value per rank."""

    def __init__(self, shots: list[bytes], pool: dict[bytes, Judgment]) -> None:
        found = [pool.get(shot, Judgment(UNPOOLED)) for shot in shots]
        lines = Counter(pool.values())
        strata = {name: i for i, name in enumerate(sorted({line.stratum for line in lines}))}
        present, absent, unsampled = (
            np.array([lines[Judgment(label, name)] for name in strata])
            for label in (PRESENT, ABSENT, UNJUDGED)
        )
        stands_for = 1 + unsampled / np.maximum(present + absent, 1)
        self.positives, self.judged = int(present.sum()), int((present + absent).sum())
        self.estimated_positives = float(present @ stands_for)
        self.labels = np.array([judgment.label for judgment in found], dtype=int)
        self.strata = np.array([strata.get(judgment.stratum, 0) for judgment in found], dtype=int)
        self.ranks = np.arange(1, len(shots) + 1)
        self.hits = self.labels == PRESENT
        self.estimated_hits = self.hits * stands_for[self.strata]

    def ap(self) -> float:
        return float((self.hits.cumsum() / self.ranks) @ self.hits) / max(self.positives, 1)

    def inf_ap(self) -> float:
        precision = (1 + _expected_above(self.labels, 2 * EPSILON)) / self.ranks
        return float(precision @ self.hits) / max(self.positives, 1)

    def xinf_ap(self, limit: int) -> float | None:
        if not len(self.labels):
            return None
        labels, strata = self.labels[:limit], self.strata[:limit]
        above = sum(
            _expected_above(np.where(strata == stratum, labels, UNPOOLED), 3 * EPSILON)
            for stratum in np.unique(strata)
        )
        total = ((1 + above) / self.ranks[:limit]) @ self.estimated_hits[:limit]
        return float(total) / max(min(self.estimated_positives, limit), 1)

    def curve(self, limit: int | None) -> list[float]:
        found = self.estimated_hits[:limit].cumsum()
        precision = np.minimum(found / self.ranks[:limit], 1)
        recall = found / max(self.estimated_positives, 1) + 1e-9  # sums of fractions fall short
        return [float(precision[recall >= level].max(initial=0)) for level in RECALL_LEVELS]


def _expected_above(labels: NDArray[Any], smoothing: float) -> NDArray[np.float64]:
    """The relevant shots above each rank, if pooled ones are relevant as often as judged ones."""
    kinds = np.stack([labels != UNPOOLED, labels >= ABSENT, labels == PRESENT])
    pooled, judged, relevant = kinds.cumsum(1) - kinds
    return pooled * (relevant + EPSILON) / (judged + smoothing)


def _lines(path: Path, widths: tuple[int, ...], layout: str) -> Iterator[tuple[int, list[bytes]]]:
    """The number and fields of each line, bar blank ones and comments. There is at least one."""
    try:
        content = path.read_bytes().removeprefix(BOM_UTF8)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if b"\0" in content:
        raise InputError(f"{path} is not plain text. Unpack it, or save it as UTF-8.")
    width = 0
    for line, text in enumerate(content.splitlines(), 1):
        if not (fields := text.split()) or fields[0].startswith(b"#"):
            continue
        if len(fields) not in widths:
            raise _malformed(path, line, f"expected {layout}, found {len(fields)}")
        width = width or len(fields)
        if len(fields) != width:
            raise _malformed(path, line, f"{len(fields)} fields, where earlier lines have {width}")
        yield line, fields
    if not width:
        raise InputError(f"{path} is empty. It needs lines of {layout}.")


def _malformed(path: Path, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}. Correct or remove the line.")


def _text(field: bytes) -> str:
    return field.decode(errors="backslashreplace")


def _some(topics: list[str]) -> str:
    return ", ".join(topics[:10]) + (f" and {len(topics) - 10} more" if len(topics) > 10 else "")
