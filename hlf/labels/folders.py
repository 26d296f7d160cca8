"""Labels given by folders: ``sky/a.jpg``, or ``train/sky/a.jpg``."""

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
from hlf.labels.table.cells import BLANK, SPLITS, number_concepts
from hlf.media.folders import is_hidden, is_media, made_by_hlf, sort_media, walk_media
from hlf.text import caseless

_VIDEO = "a video in a concept's folder is not read; `hlf shots` makes keyframes to sort instead"
_LOOSE = "it is in no concept's folder"


def read_concept_folders(root: Path, cache: Path) -> Traced:
    """An image is present for each folder that holds it, a link to it or a copy of it."""
    tops = _subfolders(root)
    parts = {top: SPLITS[caseless(top.name)] for top in tops if caseless(top.name) in SPLITS}
    if len(parts) == 1 and len(tops) > 1:  # "train" is a concept too
        parts = {}
    notes = [
        f"{top} is left out: it is not named train, val or test."
        for top in tops
        if parts and top not in parts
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
        loose = sorted(str(path) for path in _inputs(folder) if not path.is_dir())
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
    labels = judgments.table(paths[firsts], concepts)
    labels[labels == BLANK] = ABSENT
    columns = {"path": paths[firsts], "file": files[firsts], "split": splits[firsts]}
    return Traced(
        Collection.of(columns, concepts, labels, skipped=passed_over(unread), notes=notes),
        lambda keyframe, concept: f"the folder of {judgments.origin(keyframe, concept)}",
    )


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in _inputs(folder) if path.is_dir())


def _inputs(folder: Path) -> list[Path]:
    results = made_by_hlf(folder)
    return [p for p in folder.iterdir() if not is_hidden(p.name) and p.name not in results]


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
