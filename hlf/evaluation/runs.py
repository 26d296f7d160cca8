"""Writing rankings as a trec_eval run and as NIST's submission XML."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.collection import UNJUDGED
from hlf.errors import InputError, suggest
from hlf.evaluation.trec import RUN_LENGTH
from hlf.files import replacing, safe_name, write_csv, write_text

TOPIC_OFFSET = 1000
_PROLOGUE = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE videoFeatureExtractionResults SYSTEM "videoFeatureExtractionResults.dtd">\n'
)


def write_runs(
    folder: Path,
    ids: Sequence[str],
    concepts: Sequence[str],
    scores: NDArray[Any],
    *,
    labels: NDArray[Any] | None = None,
    length: int = RUN_LENGTH,
    priors: Sequence[float] | None = None,
    numbers: Mapping[str, int] | None = None,
    name: str = "hlf",
) -> None:
    """Write ``run.txt``, ``run.xml``, ``topics.csv`` and, given labels, ``qrels.txt``.

    Args:
        ids: ``N`` unique shot ids without white space.
        scores: ``(N, C)``. A shot whose score is NaN is not listed.
        labels: ``(N, C)``.
        length: The most shots to list for a concept.
        priors: Each concept's share of positives in training. Its list stops at that share of
            the shots, as in the Karlsruhe 2007 system.
        numbers: See :func:`feature_numbers`.
    """
    features, name = feature_numbers(concepts, numbers), safe_name(name)
    topics = [TOPIC_OFFSET + feature for feature in features]
    shares = [1.0] * len(concepts) if priors is None else priors
    rankings = [
        _best(ids, column, min(length, max(1, math.ceil(share * len(ids) - 1e-9))))
        for column, share in zip(scores.T, shares, strict=True)
    ]
    # Scores are whole numbers that fall with rank, as trec_eval 9 rounds real ones into ties.
    run = (
        f"{topic} 0 {shot} {rank} {len(shots) + 1 - rank} {name}\n"
        for topic, shots in zip(topics, rankings, strict=True)
        for rank, shot in enumerate(shots, 1)
    )
    _write_lines(folder / "run.txt", run)
    write_text(folder / "run.xml", _submission(dict(zip(features, rankings, strict=True)), name))
    write_csv(folder / "topics.csv", pd.DataFrame({"topic": topics, "concept": list(concepts)}))
    if labels is not None:
        qrels = (
            f"{topic} 0 {shot} {label}\n"  # hlf's three labels have the values of NIST's
            for topic, column in zip(topics, labels.T, strict=True)
            if (column != UNJUDGED).any()
            for shot, label in zip(ids, column.tolist(), strict=True)
        )
        _write_lines(folder / "qrels.txt", qrels)


def feature_numbers(concepts: Sequence[str], numbers: Mapping[str, int] | None) -> list[int]:
    """Each concept's number in ``numbers``, in any letter case, or else its position from 1."""
    given = {str(name).casefold(): number for name, number in (numbers or {}).items()}
    known = {concept.casefold() for concept in concepts}
    # A whole year's list may name other concepts too; beside a gap, a stray name is a misspelling.
    if known - given.keys() and (stray := sorted(given.keys() - known)):
        unnumbered = [concept for concept in concepts if concept.casefold() not in given]
        raise InputError(
            f'ranking.numbers names "{stray[0]}", which is no concept here, and gives '
            f'"{unnumbered[0]}" no number. {suggest(stray[0], unnumbered)}'
        )
    owners: dict[int, str] = {}
    for position, concept in enumerate(concepts, 1):
        number = given.get(concept.casefold(), position)
        if type(number) is not int or not (number == position or 0 < number < TOPIC_OFFSET):
            raise InputError(
                f'ranking.numbers gives "{concept}" the number {number!r}. Use its feature '
                f"number, from 1 to {TOPIC_OFFSET - 1}; the topic is that plus {TOPIC_OFFSET}."
            )
        if number in owners:
            raise InputError(
                f'"{owners[number]}" and "{concept}" would both be feature {number}. '
                "Give each a number of its own in ranking.numbers."
            )
        owners[number] = concept
    return list(owners)


def _best(ids: Sequence[str], scores: NDArray[Any], count: int) -> list[str]:
    """The ``count`` best shots. Ties go by falling id, as with NIST, whatever the rows' order."""
    rows = np.flatnonzero(~np.isnan(scores))
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    ranked = sorted(zip(scores[rows].tolist(), (ids[row] for row in rows.tolist()), strict=True))
    return [shot for _, shot in ranked[::-1][:count]]


def _submission(rankings: Mapping[int, list[str]], name: str) -> str:
    root = ElementTree.Element("videoFeatureExtractionResults")
    attributes = {"trType": "A", "sysId": name, "priority": "1", "desc": "Ranked by hlf"}
    run = ElementTree.SubElement(root, "videoFeatureExtractionRunResult", attributes)
    for feature, shots in sorted(rankings.items()):
        if shots:  # the DTD allows no empty list
            result = ElementTree.SubElement(
                run, "videoFeatureExtractionFeatureResult", fNum=str(feature)
            )
            for rank, shot in enumerate(shots, 1):
                ElementTree.SubElement(result, "item", seqNum=str(rank), shotId=shot)
    ElementTree.indent(root)
    return _PROLOGUE + ElementTree.tostring(root, encoding="unicode") + "\n"


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(lines)
