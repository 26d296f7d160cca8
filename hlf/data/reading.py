"""From what ``data.path`` names to one collection, whatever the format."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from hlf.data import voc
from hlf.data.ann import read_ann
from hlf.data.cells import fold
from hlf.data.coco import read_coco
from hlf.data.collection import Collection
from hlf.data.concept_folders import read_concept_folders
from hlf.data.header import read_columns
from hlf.data.pooling import Traced, pool
from hlf.data.ranges import read_range_table
from hlf.data.tables import read_image_table
from hlf.errors import InputError, suggest
from hlf.files import user_path
from hlf.media.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_hidden
from hlf.observer import SILENT, Observer

_TABLE_NAMES = ("labels.csv", "labels.tsv", "labels.xlsx")


def read_collection(
    paths: Sequence[str | Path],
    *,
    cache: Path,
    blank: Literal["unjudged", "absent"] = "unjudged",
    images: Path | None = None,
    ignore: Sequence[str] = (),
    reference: Path | None = None,
    observer: Observer = SILENT,
) -> Collection:
    """Read labels in any of the formats of docs/data.md, and pool them. No image is decoded.

    Args:
        cache: Keeps files' hashes, and the keyframes of videos that are labelled by time ranges.
        blank: What a table means by saying nothing about an image and one of its concepts.
        images: The folder of keyframes, where the format does not say.
        ignore: Columns of tables that hold no concept.
        reference: A master shot reference for those videos.
    """
    if blank not in ("unjudged", "absent"):
        raise InputError(f'data.blank is "{blank}". Set it to unjudged or absent.')
    if not paths:
        raise InputError("data.path is an empty list. Name a label table or a folder.")
    if images and not (images := user_path(images)).is_dir():
        raise InputError(f'data.images: "{images}" is not a folder. Check the path.')

    def read_table(path: Path) -> list[Traced]:
        table = read_columns(path, [ignore] if isinstance(ignore, str) else ignore)
        absent = blank == "absent"
        if "path" in table.reserved:
            return read_image_table(table, blank_is_absent=absent, images=images)
        return [
            read_range_table(
                table, blank_is_absent=absent, cache=cache, reference=reference, observer=observer
            )
        ]

    parts: list[Traced] = []
    for given in paths:
        try:
            path = _labels_at(given)
            if path.is_dir():
                parts.append(_read_folder(path, images, cache))
            elif path.suffix.lower() == ".ann":
                parts.append(read_ann([path], images or path.parent))
            elif path.suffix.lower() == ".json":
                parts.append(read_coco(path, images))
            else:
                parts += read_table(path)
        except PermissionError as error:
            raise InputError(f"Cannot open {error.filename}: {error.strerror}.") from error
    return pool(parts)


def select_concepts(collection: Collection, wanted: str | Sequence[str]) -> list[int]:
    """The columns of the named concepts, in the order asked for. ``all`` names every one."""
    columns = {fold(name): column for column, name in enumerate(collection.concepts)}
    if isinstance(wanted, str) and fold(wanted) == "all":
        return list(range(len(collection.concepts)))
    names = [wanted] if isinstance(wanted, str) else [str(name) for name in wanted]
    if not names:
        raise InputError("concept is an empty list. Name a concept, or set concept=all.")
    selected: list[int] = []
    for name in _rejoined(names, collection.concepts):
        if fold(name) in columns:
            selected.append(columns[fold(name)])
        elif fold(name) == "all":
            selected += columns.values()
        else:
            left_out = [note for note in collection.notes if f'"{fold(name)}"' in fold(note)]
            advice = " ".join([*left_out, suggest(name, collection.concepts)])
            raise InputError(f'The labels have no concept "{name}". {advice}')
    return list(dict.fromkeys(selected))


def _rejoined(names: list[str], concepts: Sequence[str]) -> list[str]:
    """Put together the names that hold commas, at which a command line's list was cut."""
    whole = {tuple(map(fold, name.split(","))): name for name in concepts if "," in name}
    if not whole or set(map(fold, names)) <= set(map(fold, concepts)):
        return names
    joined = []
    while names:
        runs = (end for end in range(len(names), 1, -1) if tuple(map(fold, names[:end])) in whole)
        end = next(runs, 1)
        joined.append(whole.get(tuple(map(fold, names[:end])), names[0]))
        names = names[end:]
    return joined


def _labels_at(given: str | Path) -> Path:
    """The path itself or, for a folder that holds a label table, that table."""
    path = user_path(given)
    if not str(given) or not os.path.exists(path):  # noqa: PTH110 - Path's raises for long names
        raise InputError(f'data.path: "{given}" does not exist. Name a label table or a folder.')
    if not path.is_dir():
        if path.name.lower().endswith(IMAGE_SUFFIXES + VIDEO_SUFFIXES):
            raise InputError(f'data.path: "{given}" holds no labels. Name a table or a folder.')
        return path
    tables = sorted(file for file in path.iterdir() if file.name.lower() in _TABLE_NAMES)
    if len(tables) > 1:
        names = " and ".join(table.name for table in tables)
        raise InputError(f"{path} holds {names}. Name the one to read in data.path.")
    return tables[0] if tables else path


def _read_folder(folder: Path, images: Path | None, cache: Path) -> Traced:
    if (folder / voc.LISTS).is_dir():
        return voc.read_voc(folder, images)
    near = (*folder.glob("*.[aA][nN][nN]"), *folder.glob("*/*.[aA][nN][nN]"))
    if files := sorted(f for f in near if not any(map(is_hidden, f.relative_to(folder).parts))):
        return read_ann(files, images or folder)
    years = sorted(lists.parents[1] for lists in folder.glob(f"*/{voc.LISTS}"))
    if len(years) == 1:
        return voc.read_voc(years[0], images)
    if inner := years or sorted(folder.glob("annotations/*.json")):
        raise InputError(
            f"{folder} holds sets of labels. Name one or more in data.path: "
            + ", ".join(map(str, inner[:10]))
        )
    return read_concept_folders(folder, cache)
