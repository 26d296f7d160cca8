"""Folders of labels: a labelling tool's export, or ``sky/a.jpg`` and ``train/sky/a.jpg``."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from hlf.collection import ABSENT, PRESENT, Collection, number_distinct
from hlf.errors import InputError
from hlf.extraction.cache.content import content_keys
from hlf.extraction.videos.found import note_on, passed_over
from hlf.labels.pooling import Judgments, Traced, first_rows
from hlf.labels.table.cells import SPLITS, number_concepts
from hlf.labels.table.sheets import WORKBOOK_SUFFIXES
from hlf.media.folders import is_media, sort_media, visible_entries, walk_media
from hlf.text import caseless

_SUFFIXES = (".csv", ".tsv", ".json", *WORKBOOK_SUFFIXES)
_VIDEO = "a video in a concept's folder is not read; `hlf shots` makes keyframes to sort instead"
_LOOSE = "it is in no concept's folder"


def label_files(folder: Path, notes: list[str]) -> list[tuple[Path, str]]:
    """The folder's one label file, or that of each of its parts, with the split that it gives.

    There is none in a folder whose own folders could be the concepts.
    """
    if not _may_hold_concepts(folder):
        return [(file, "") for file in _only_label_file(folder)]
    if any(map(_may_hold_concepts, parts := _parts(folder))):
        return []
    files = [file for part in parts for file in _only_label_file(part)]
    notes += [
        f"{other} is left out: it is not a train, val or test folder with a label file."
        for other in _subfolders(folder)
        if files and all(file.parent != other for file in files)
    ]
    return [(file, parts[file.parent] if len(files) > 1 else "") for file in files]


def read_concept_folders(root: Path, cache: Path, notes: list[str]) -> Traced:
    """An image is present for each folder that holds it, a link to it or a copy of it."""
    parts = _parts(root)
    notes += [
        f"{other} is left out: it is not named train, val or test."
        for other in _subfolders(root)
        if parts and other not in parts
    ]
    found: list[tuple[str, ...]] = []
    unread: list[tuple[str, str]] = []
    proxies: list[str] = []
    for part, split in (parts or {root: ""}).items():
        for folder in _subfolders(part):
            prefix = f"{folder}{os.sep}"
            inside = {prefix + below: rest for below, *rest in sorted(walk_media(folder))}
            media = sort_media([(path, file) for path, (file, _) in inside.items()])
            found += [(path, *inside[path], split, folder.name) for path, _ in media.images]
            unread += media.unread + [(path, _VIDEO) for path, _ in media.videos]
            proxies += media.proxies
    for folder in (root, *parts):
        loose = (str(path) for path in _inputs(folder) if not path.is_dir())
        unread += [(path, _LOOSE) for path in loose if is_media(path)]
    notes += note_on(proxies, "proxies and thumbnails")

    paths, files, targets, splits, names = np.array(found, dtype=object).reshape(-1, 5).T
    codes, concepts = number_concepts(names)
    if len(concepts) < 2:
        raise InputError(
            f"Found no labels in {root}. Name a label table in data.path, or a folder that holds "
            "labels.csv or two or more folders of images, each named after a concept."
        )
    originals = _originals(targets.tolist(), cache)
    groups, _ = number_distinct(splits + np.array(originals, dtype=object))
    firsts = first_rows(groups)
    judgments = Judgments(groups, codes, np.full(len(codes), PRESENT, np.int8), paths.__getitem__)
    labels = judgments.table(paths[firsts], concepts, unlisted=ABSENT)
    columns = {"path": paths[firsts], "file": files[firsts], "split": splits[firsts]}
    return Traced(
        Collection.of(columns, concepts, labels, skipped=passed_over(unread)),
        lambda keyframe, concept: f"the folder of {judgments.origin(keyframe, concept)}",
    )


def _only_label_file(folder: Path) -> list[Path]:
    named = (path for path in _inputs(folder) if path.suffix.lower() in _SUFFIXES)
    files = [path for path in named if path.is_file() and path.stat().st_size]
    if len(files) > 1:
        raise InputError(
            f"Found no labels.csv in {folder}, and several files that could hold labels. Name one "
            f"or more in data.path: {', '.join(map(str, files[:10]))}"
        )
    return files


def _parts(root: Path) -> dict[Path, str]:
    """The folders that are named after a split, each with that split."""
    tops = _subfolders(root)
    parts = {top: SPLITS[caseless(top.name)] for top in tops if caseless(top.name) in SPLITS}
    return {} if len(parts) == 1 and len(tops) > 1 else parts  # "train" is a concept too


def _may_hold_concepts(folder: Path) -> bool:
    return len(_subfolders(folder)) > 1 or bool(_parts(folder))


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _inputs(folder) if path.is_dir()]


def _inputs(folder: Path) -> list[Path]:
    """Excel keeps a file ``~$name`` beside a workbook that is open."""
    return [Path(entry) for entry in visible_entries(folder) if entry.name[:2] != "~$"]


def _originals(files: list[str], cache: Path) -> list[str]:
    """For each file, the first with its name and bytes. Only files alike in size are read."""
    by_name, by_size = defaultdict(list), defaultdict(list)
    for file in dict.fromkeys(files):
        by_name[file.rpartition(os.sep)[2]].append(file)
    for name, namesakes in by_name.items():
        for file in namesakes if len(namesakes) > 1 else ():
            with suppress(OSError):  # it will be reported as unreadable
                by_size[name, Path(file).stat().st_size].append(file)
    suspects = [
        file for (_, size), alike in by_size.items() if size and len(alike) > 1 for file in alike
    ]
    keys = content_keys(suspects, cache).tolist() if suspects else []
    first: dict[tuple[str, bytes], str] = {}
    original = {
        file: first.setdefault((Path(file).name, key), file)
        for file, key in zip(suspects, keys, strict=True)
        if key
    }
    return [original.get(file, file) for file in files]
