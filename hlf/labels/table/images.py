"""Label tables that name images: a column per concept, a column of tags, or the long form."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate, locate_moved, require_found
from hlf.labels.pooling import Judgments, Traced, merge_details, merge_labels, merge_picked
from hlf.labels.table.cells import BLANK, number_concepts, read_labels
from hlf.labels.table.header import Table
from hlf.media.folders import VIDEO_SUFFIXES


def read_image_table(table: Table, unlisted: int, images: Path | None) -> list[Traced]:
    """A collection for the table's concept columns and one for the concepts that cells name."""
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
    parts = [_concept_columns(table, keyframes, groups, picked)] if table.concepts else []
    if table.names and any(cell.strip(";|,\n ") for cell in table.names.values):
        parts.append(_named_concepts(table, keyframes, groups, picked))
    if not parts:
        raise InputError(f"{table.path} names no concept. Fill in its labels first.")
    fair = _any_of_group(groups, ~picked)[:, None]  # among marks, a blank was never looked at
    for labels in (part.collection.labels for part in parts):
        np.copyto(labels, np.where(fair, unlisted, UNJUDGED), where=labels == BLANK)
    return parts


def _any_of_group(groups: NDArray[np.intp], rows: NDArray[Any]) -> NDArray[np.bool_]:
    return np.bincount(groups[rows], minlength=groups.max() + 1) > 0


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


def _concept_columns(
    table: Table, keyframes: dict[str, Any], groups: NDArray[np.intp], picked: NDArray[np.bool_]
) -> Traced:
    paths, concepts = table.reserved["path"], [column.name for column in table.concepts]
    by_row = read_labels(table.concepts, table.notes)
    labels = merge_labels(by_row, groups, paths.values, concepts, lambda row, _: paths.where(row))
    columns = keyframes | {"picked": merge_picked(picked, by_row, groups, labels)}

    def origin(keyframe: int, concept: int) -> str:
        own = np.flatnonzero(groups == keyframe)
        return paths.where(own[by_row[own, concept].argmax()])

    return Traced(Collection.of(columns, concepts, labels), origin)


def _named_concepts(
    table: Table, keyframes: dict[str, Any], groups: NDArray[np.intp], picked: NDArray[np.bool_]
) -> Traced:
    paths, (positions, names, said) = table.reserved["path"], table.named_labels()
    codes, concepts = number_concepts(names)
    judgments = Judgments(groups[positions], codes, said, lambda i: paths.where(positions[i]))
    labels = judgments.table(keyframes["path"], concepts, unlisted=BLANK)
    if not table.label:
        labels[_any_of_group(groups, positions)[:, None] & (labels == BLANK)] = ABSENT
    columns = keyframes | {"picked": _any_of_group(groups, picked)}

    def origin(keyframe: int, concept: int) -> str:
        if keyframe in judgments.keyframes:
            return judgments.origin(keyframe, concept)
        return paths.where(int((groups == keyframe).argmax()))

    return Traced(Collection.of(columns, concepts, labels), origin)
