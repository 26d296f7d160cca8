"""Label tables that name images: a column per concept, a column of tags, or the long form."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate, locate_moved, require_found
from hlf.labels.pooling import Judgments, Traced, merge_details, merge_labels, merge_picked
from hlf.labels.table.cells import BLANK, Column, number_concepts, read_labels
from hlf.labels.table.header import Table
from hlf.media.folders import VIDEO_SUFFIXES


@dataclass(frozen=True)
class _Rows:
    """The table's rows, with the number of the keyframe that each names."""

    table: Table
    paths: Column
    picked: NDArray[np.bool_]
    groups: NDArray[np.intp]
    keyframes: dict[str, NDArray[Any]]
    blank_is_absent: bool

    def any_of_keyframe(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        return np.bincount(self.groups[rows], minlength=len(self.keyframes["file"])) > 0

    def collect(
        self, concepts: list[str], labels: NDArray[np.int8], picked: NDArray[np.bool_]
    ) -> Collection:
        if self.blank_is_absent:  # but among marks, a blank is what nobody looked at
            labels[(labels == BLANK) & self.any_of_keyframe(~self.picked)[:, None]] = ABSENT
        columns = {**self.keyframes, "picked": picked}
        return Collection.of(
            columns, concepts, np.maximum(labels, UNJUDGED), notes=self.table.notes
        )


def read_image_table(table: Table, *, blank_is_absent: bool, images: Path | None) -> list[Traced]:
    """A collection for the table's concept columns and one for the concepts that cells name."""
    table = table.without_blank("path")
    paths = table.reserved["path"]
    details = _details(table)
    files = locate(paths.values, [table.path.parent, *filter(None, [images])])
    files = locate_moved(files, paths.values, [*filter(None, [images])])
    advice = "Paths are relative to the table. Correct them, or set data.images to their folder."
    require_found(files, paths.values, paths.where, advice)
    groups, _ = number_distinct(files)
    keyframes = merge_details({**details, "file": files}, groups, paths.where)

    picked = np.zeros(len(files), dtype=bool)
    if "picked" in table.reserved:
        picked = read_labels([table.reserved["picked"]], [])[:, 0] == PRESENT
    rows = _Rows(table, paths, picked, groups, keyframes, blank_is_absent)
    parts = [_concept_columns(rows)] if table.concepts else []
    if table.names and any(cell.strip(";|,\n ") for cell in table.names.values):
        parts.append(_named_concepts(rows))
    if not parts:
        raise InputError(f"{table.path} names no concept. Fill in its labels first.")
    return parts


def _details(table: Table) -> dict[str, NDArray[Any]]:
    """The keyframe columns that the table has, a value per row."""
    reserved = table.reserved
    paths = reserved["path"]
    paths.refuse(
        np.array([path.lower().endswith(VIDEO_SUFFIXES) for path in paths.values]),
        "is a video, not an image. Label its keyframes (hlf shots), or label time ranges in a "
        "table with the columns video,start,end,concept.",
    )
    details = {"path": paths.values}
    if "shot" in reserved:
        details["shot"] = reserved["shot"].values
    for name in sorted({"start_s", "end_s"} & reserved.keys()):
        details[name] = reserved[name].seconds()
    if "split" in reserved:
        details["split"] = reserved["split"].splits()
    if "video" in reserved:
        codes, videos = number_distinct(reserved["video"].values)
        found = locate(videos, [table.path.parent])
        sources = [
            os.path.realpath(file) if file and Path(file).is_file() else "" for file in found
        ]
        details["source"] = np.array(sources, dtype=object)[codes]
        details["video"] = np.where(
            details["source"] != "", details["source"], reserved["video"].values
        )
    return details


def _concept_columns(rows: _Rows) -> Traced:
    concepts = [column.name for column in rows.table.concepts]
    by_row = read_labels(rows.table.concepts, rows.table.notes)
    paths, groups = rows.paths, rows.groups
    labels = merge_labels(by_row, groups, paths.values, concepts, lambda row, _: paths.where(row))
    picked = merge_picked(rows.picked, by_row, groups, labels)

    def origin(keyframe: int, concept: int) -> str:
        own = np.flatnonzero(groups == keyframe)
        return paths.where(own[by_row[own, concept].argmax()])

    return Traced(rows.collect(concepts, labels, picked), origin)


def _named_concepts(rows: _Rows) -> Traced:
    positions, names, said = rows.table.named_labels()
    codes, concepts = number_concepts(names)
    judgments = Judgments(
        rows.groups[positions], codes, said, lambda i: rows.paths.where(positions[i])
    )
    labels = judgments.table(rows.keyframes["path"], concepts)
    if not rows.table.label:
        labels[rows.any_of_keyframe(positions)[:, None] & (labels == BLANK)] = ABSENT

    def origin(keyframe: int, concept: int) -> str:
        if keyframe in judgments.keyframes:
            return judgments.origin(keyframe, concept)
        return rows.paths.where(int((rows.groups == keyframe).argmax()))

    return Traced(rows.collect(concepts, labels, rows.any_of_keyframe(rows.picked)), origin)
