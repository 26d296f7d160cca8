"""From what ``data.path`` names to one collection, whatever the format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from hlf.collection import ABSENT, UNJUDGED, Collection
from hlf.errors import InputError, suggest
from hlf.files import user_path
from hlf.labels.benchmarks import VOC_LISTS, read_ann, read_voc
from hlf.labels.coco import read_coco
from hlf.labels.folders import label_files, read_concept_folders
from hlf.labels.pooling import Traced, pool
from hlf.labels.ranges import read_range_table
from hlf.labels.table.header import read_columns
from hlf.labels.table.images import read_image_table
from hlf.media.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_hidden
from hlf.observer import SILENT, Observer
from hlf.text import caseless, guesses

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

    unlisted = ABSENT if blank == "absent" else UNJUDGED
    notes: list[str] = []

    def read_file(path: Path) -> list[Traced]:
        if path.suffix.lower() == ".ann":
            return [read_ann([path], images or path.parent, notes)]
        if path.suffix.lower() == ".json":
            return [read_coco(path, images, notes)]
        table = read_columns(path, [ignore] if isinstance(ignore, str) else ignore, notes)
        if "path" in table.reserved:
            return read_image_table(table, unlisted, images)
        return [read_range_table(table, unlisted, cache, reference, observer)]

    def read(path: Path) -> list[Traced]:
        if not path.is_dir():
            return read_file(path)
        if benchmark := _read_benchmark(path, images, notes):
            return [benchmark]
        if files := label_files(path, notes):
            return [_in_split(part, split) for f, split in files for part in read_file(f)]
        return [read_concept_folders(path, cache, notes)]

    parts: list[Traced] = []
    for given in paths:
        earlier = len(notes)
        try:
            parts += read(_labels_at(given))
        except PermissionError as error:
            raise InputError(f"Cannot open {error.filename}: {error.strerror}.") from error
        except InputError as error:
            if guessed := guesses(notes[earlier:]):
                raise InputError(f"{error}\n{guessed[-1]}") from error
            raise
    collection = pool(parts)
    return replace(collection, notes=(*dict.fromkeys(notes), *collection.notes))


def select_concepts(collection: Collection, wanted: str | Sequence[str]) -> list[int]:
    """The columns of the named concepts, in the order asked for. ``all`` names every one."""
    columns = {caseless(name): column for column, name in enumerate(collection.concepts)}
    if isinstance(wanted, str) and caseless(wanted) == "all":
        return list(range(len(collection.concepts)))
    names = [wanted] if isinstance(wanted, str) else [str(name) for name in wanted]
    if not names:
        raise InputError("concept is an empty list. Name a concept, or set concept=all.")
    selected: list[int] = []
    for name in _rejoined(names, collection.concepts):
        if caseless(name) in columns:
            selected.append(columns[caseless(name)])
        elif caseless(name) == "all":
            selected += columns.values()
        else:
            left_out = [
                note for note in collection.notes if f'"{caseless(name)}"' in caseless(note)
            ]
            causes = dict.fromkeys([*left_out, *guesses(collection.notes)])
            advice = " ".join([*causes, suggest(name, collection.concepts)])
            raise InputError(f'The labels have no concept "{name}". {advice}')
    return list(dict.fromkeys(selected))


def _rejoined(names: list[str], concepts: Sequence[str]) -> list[str]:
    """Put together the names that hold commas, at which a command line's list was cut."""
    whole = {tuple(map(caseless, name.split(","))): name for name in concepts if "," in name}
    if not whole or set(map(caseless, names)) <= set(map(caseless, concepts)):
        return names
    joined = []
    while names:
        runs = (
            end for end in range(len(names), 1, -1) if tuple(map(caseless, names[:end])) in whole
        )
        end = next(runs, 1)
        joined.append(whole.get(tuple(map(caseless, names[:end])), names[0]))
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


def _read_benchmark(folder: Path, images: Path | None, notes: list[str]) -> Traced | None:
    """The labels of a folder that is laid out as VOC's or TRECVID's."""
    if (folder / VOC_LISTS).is_dir():
        return read_voc(folder, images, notes)
    near = (*folder.glob("*.[aA][nN][nN]"), *folder.glob("*/*.[aA][nN][nN]"))
    if files := sorted(f for f in near if not any(map(is_hidden, f.relative_to(folder).parts))):
        return read_ann(files, images or folder, notes)
    years = sorted(lists.parents[1] for lists in folder.glob(f"*/{VOC_LISTS}"))
    if len(years) == 1:
        return read_voc(years[0], images, notes)
    if inner := years or sorted(folder.glob("annotations/*.json")):
        raise InputError(
            f"{folder} holds sets of labels. Name one or more in data.path: "
            + ", ".join(map(str, inner[:10]))
        )
    return None


def _in_split(part: Traced, split: str) -> Traced:
    """With this split for the keyframes that have none of their own."""
    splits = part.collection.keyframes["split"]
    return part.assign(split=splits.mask(splits == "", split)) if split else part
