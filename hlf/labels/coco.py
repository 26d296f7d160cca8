"""COCO's JSON: an image shows each category of which it has an annotation, and no other."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hlf.collection import ABSENT, PRESENT, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate, locate_moved, require_found
from hlf.labels.pooling import Judgments, Traced, first_rows
from hlf.labels.table.cells import number_concepts
from hlf.text import caseless, read_text

_FIELDS = {
    "images": ("id", "file_name"),
    "categories": ("id", "name"),
    "annotations": ("image_id", "category_id"),
}
_KEPT = {"supercategory", *_FIELDS, *(field for fields in _FIELDS.values() for field in fields)}


def read_coco(path: Path, images: Path | None, notes: list[str]) -> Traced:
    text = read_text(path, notes)
    try:
        document = json.loads(text, object_pairs_hook=_without_outlines)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Export it again.") from None
    image_ids, written = _fields(path, document, "images")
    category_ids, names = _fields(path, document, "categories")
    of_image, of_category = _fields(path, document, "annotations")

    part = path.stem.rpartition("_")[2]  # instances_val2017.json is about val2017/
    folder = path.absolute().parent
    usual = [base / sub for base in (folder, folder.parent) for sub in (part, f"images/{part}")]
    usual += [folder, folder / "images", folder / "data", folder.parent / "images"]
    files = locate(written, [base for base in (images, *usual) if base and base.is_dir()])
    files = locate_moved(files, written, [*filter(None, [images]), folder / "images"])
    advice = "Set data.images to the folder that holds them."
    require_found(files, written, lambda i: f"{path}, images[{i}]", advice)
    groups, distinct = number_distinct(files)
    firsts = first_rows(groups)
    paths = [written[i] for i in firsts]

    codes, concepts = number_concepts(names)
    judgments = Judgments(
        groups[_positions(path, "images", image_ids, of_image)],
        codes[_positions(path, "categories", category_ids, of_category)],
        np.full(len(of_image), PRESENT, dtype=np.int8),
        lambda i: f"{path}, annotations[{i}]",
    )
    labels = judgments.table(paths, concepts, unlisted=ABSENT)
    # Roboflow lists the project itself as a category, above the real ones.
    parents = {
        caseless(parent)
        for name, category in zip(names, document["categories"], strict=True)
        if caseless(parent := str(category.get("supercategory") or "")) != caseless(name)
    }
    used = (labels == PRESENT).any(axis=0)
    kept = [at for at, name in enumerate(concepts) if used[at] or caseless(name) not in parents]
    return Traced(
        Collection.of({"path": paths, "file": distinct}, concepts, labels).with_concepts(kept),
        lambda keyframe, _: f"{path}, images[{firsts[keyframe]}]",
    )


def _without_outlines(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in pairs if key in _KEPT}  # they would take gigabytes


def _fields(path: Path, document: Any, section: str) -> tuple[list[str], list[str]]:
    """Both fields of each of a section's items, as text: exporters write ids as 7 or as "7"."""
    items = document.get(section) if isinstance(document, dict) else None
    if not isinstance(items, list) or not items:
        raise InputError(
            f'{path} lists no "{section}". COCO labels have images, categories and annotations, '
            "as in instances_val2017.json."
        )
    columns: tuple[list[str], list[str]] = ([], [])
    for position, item in enumerate(items):
        for field, column in zip(_FIELDS[section], columns, strict=True):
            value = item.get(field) if isinstance(item, dict) else None
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            if not isinstance(value, str | int) or not (text := str(value).strip()):
                raise InputError(f'{path}: {section}[{position}] has no usable "{field}". Add it.')
            column.append(text)
    return columns


def _positions(path: Path, section: str, ids: list[str], wanted: list[str]) -> list[int]:
    position: dict[str, int] = {}
    for i, key in enumerate(ids):
        if position.setdefault(key, i) != i:
            raise InputError(
                f"{path}: {section}[{position[key]}] and {section}[{i}] share the id {key}. "
                "Give each its own."
            )
    for i, key in enumerate(wanted):
        if key not in position:
            raise InputError(
                f"{path}: annotations[{i}] names the id {key}, which is not among the {section}. "
                "Add it there, or remove the annotation."
            )
    return [position[key] for key in wanted]
