"""Joining labels from several rows and files, so that each image has one row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.table.cells import BLANK, number_concepts

MAX_LABELS = 2_000_000_000


@dataclass(frozen=True)
class Traced:
    """A collection that can say which file and row gave the label of a keyframe and concept."""

    collection: Collection
    where: Callable[[int, int], str]

    def assign(self, **columns: Any) -> "Traced":
        """With other text in these keyframe columns."""
        texts = {name: pd.Series(values, dtype=object) for name, values in columns.items()}
        keyframes = self.collection.keyframes.assign(**texts)
        return Traced(replace(self.collection, keyframes=keyframes), self.where)


@dataclass(frozen=True)
class Judgments:
    """Labels listed one by one: label ``i`` is for ``keyframes[i]`` and ``concepts[i]``."""

    keyframes: NDArray[np.intp]
    concepts: NDArray[np.intp]
    labels: NDArray[np.int8]
    where: Callable[[int], str]

    def table(
        self, paths: Sequence[str] | NDArray[Any], names: Sequence[str], unlisted: int
    ) -> NDArray[np.int8]:
        """``(paths, names)``, ``unlisted`` where nothing is said. A conflict is an error."""
        if len(paths) * len(names) > MAX_LABELS:
            raise InputError(
                f"{self.where(0)} and on: {len(paths):,} keyframes times {len(names):,} concepts "
                f"is over the limit of {MAX_LABELS:,} labels. Are these names really concepts?"
            )
        table = np.full((len(paths), len(names)), BLANK, dtype=np.int8)
        np.maximum.at(table, (self.keyframes, self.concepts), self.labels)
        denied = (self.labels == ABSENT) & (table[self.keyframes, self.concepts] == PRESENT)
        if denied.any():
            denial = int(denied.argmax())
            keyframe, concept = self.keyframes[denial], self.concepts[denial]
            raise conflict(
                paths[keyframe], names[concept], self.origin(keyframe, concept), self.where(denial)
            )
        table[table == BLANK] = unlisted
        return table

    def origin(self, keyframe: int, concept: int) -> str:
        """Where the label that holds was given or, for an implied one, the keyframe named."""
        listed = np.flatnonzero(self.keyframes == keyframe)
        labels = np.where(self.concepts[listed] == concept, self.labels[listed], BLANK)
        return self.where(int(listed[labels.argmax()]))


def conflict(subject: str, concept: str, present_at: str, absent_at: str) -> InputError:
    return InputError(
        f'Labels conflict for "{subject}": "{concept}" is present in {present_at}, '
        f"but absent in {absent_at}. Correct or remove one of the two."
    )


def first_rows(groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """The first row of each group, for groups numbered from 0."""
    return np.unique(groups, return_index=True)[1]


def agreed_splits(
    splits: NDArray[Any], groups: NDArray[np.intp], where: Callable[[int], str]
) -> NDArray[Any]:
    """Each group's one split, or "" if all its rows are blank. Two splits are an error."""
    firsts = _first_known(splits, groups)
    if (differs := (splits != "") & (splits != splits[firsts][groups])).any():
        first = firsts[groups[second := int(differs.argmax())]]
        raise InputError(
            f'One file is listed with split "{splits[first]}" in {where(first)}, but with '
            f'"{splits[second]}" in {where(second)}. Correct or remove one of the two.'
        )
    return splits[firsts]


def merge_details(
    columns: Mapping[str, NDArray[Any]], groups: NDArray[np.intp], where: Callable[[int], str]
) -> dict[str, NDArray[Any]]:
    """One value of each keyframe column per group: the first that is known."""
    if groups.max(initial=-1) + 1 == len(groups):
        return dict(columns)
    if "split" in columns:
        agreed_splits(columns["split"], groups, where)
    return {name: values[_first_known(values, groups)] for name, values in columns.items()}


def _first_known(values: NDArray[Any], groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each group's first row that is neither "" nor NaN, or else its first."""
    unknown = values == "" if values.dtype == object else np.isnan(values)
    order = np.argsort(unknown, kind="stable")
    return order[first_rows(groups[order])]


def pool(parts: Sequence[Traced]) -> Collection:
    """Join collections. A concept that one of them lacks is not judged there."""
    collections = [part.collection for part in parts]
    if len(parts) == 1:
        return collections[0]
    codes, concepts = number_concepts([name for part in collections for name in part.concepts])
    columns = np.split(codes, np.cumsum([len(part.concepts) for part in collections]))
    starts = np.cumsum([0, *map(len, collections)])
    keyframes = pd.concat([part.keyframes for part in collections])
    details = {str(name): column.to_numpy() for name, column in keyframes.items()}
    groups, _ = number_distinct(details["file"])

    def where(row: int, concept: int = 0) -> str:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return parts[part].where(row - starts[part], int((columns[part] == concept).argmax()))

    stacked = np.full((len(groups), len(concepts)), UNJUDGED, dtype=np.int8)
    for start, own, part in zip(starts, columns, collections, strict=False):
        stacked[start : start + len(part), own] = part.labels
    labels = merge_labels(stacked, groups, details["path"], concepts, where)
    merged = merge_details(details, groups, where)
    merged["picked"] = merge_picked(details["picked"], stacked, groups, labels)
    _join_videos(merged["video"], details["video"], groups)
    skipped = dict.fromkeys(item for part in collections for item in part.skipped)
    notes = dict.fromkeys(note for part in collections for note in part.notes)
    return Collection.of(merged, concepts, labels, skipped=skipped, notes=notes)


def merge_labels(
    labels: NDArray[np.int8],
    groups: NDArray[np.intp],
    paths: NDArray[Any],
    concepts: Sequence[str],
    where: Callable[[int, int], str],
) -> NDArray[np.int8]:
    """``(rows, C)`` to ``(groups, C)``. A conflict is an error."""
    merged = _greatest(labels, groups)
    if len(merged) < len(labels) and (denied := (labels == ABSENT) & (merged[groups] > 0)).any():
        denial, concept = divmod(int(denied.argmax()), len(concepts))
        claim = int(((groups == groups[denial]) & (labels[:, concept] == PRESENT)).argmax())
        raise conflict(
            paths[claim], concepts[concept], where(claim, concept), where(denial, concept)
        )
    return merged


def merge_picked(
    picked: NDArray[np.bool_],
    labels: NDArray[np.int8],
    groups: NDArray[np.intp],
    merged: NDArray[np.int8],
) -> NDArray[np.bool_]:
    """A keyframe stays a fair sample if its picked rows only repeat what the others say."""
    fair = _greatest(np.where(picked[:, None], np.int8(BLANK), labels), groups)
    only_picked = np.bincount(groups[~picked], minlength=len(merged)) == 0
    return only_picked | ((merged >= ABSENT) & (fair < ABSENT)).any(axis=1)


def _greatest(labels: NDArray[np.int8], groups: NDArray[np.intp]) -> NDArray[np.int8]:
    firsts = first_rows(groups)
    repeats = np.delete(np.arange(len(groups)), firsts)
    merged = labels[firsts]
    np.maximum.at(merged, groups[repeats], labels[repeats])
    return merged


def _join_videos(kept: NDArray[Any], videos: NDArray[Any], groups: NDArray[np.intp]) -> None:
    """Two names for the video of one keyframe name one video, which a split must not part."""
    differing = (videos != "") & (videos != kept[groups])
    same: dict[str, str] = {}

    def final(name: str) -> str:
        while name in same:
            name = same[name]
        return name

    for alias, name in sorted(set(zip(videos[differing], kept[groups[differing]], strict=True))):
        if final(alias) != final(name):
            same[final(alias)] = final(name)
    if same:
        kept[:] = [final(name) for name in kept]
