"""Finding the label files in a folder that a labelling tool exported."""

from pathlib import Path

from hlf.errors import InputError
from hlf.labels.table.cells import SPLITS
from hlf.labels.table.sheets import WORKBOOK_SUFFIXES
from hlf.media.folders import is_hidden
from hlf.text import caseless

_SUFFIXES = (".csv", ".tsv", ".json", *WORKBOOK_SUFFIXES)


def label_files(folder: Path, notes: list[str]) -> list[tuple[Path, str]]:
    """The folder's one label file, or that of each of its parts, with the split that it gives.

    There is none in a folder whose own folders could be the concepts.
    """
    if not _may_hold_concepts(folder):
        return [(file, "") for file in _only_label_file(folder)]
    folders = _folders(folder)
    parts = [part for part in folders if caseless(part.name) in SPLITS]
    lone_concept = len(parts) == 1 and len(folders) > 1  # "train" is a concept too
    if lone_concept or any(map(_may_hold_concepts, parts)):
        return []
    files = [file for part in parts for file in _only_label_file(part)]
    if files:
        labelled = {file.parent for file in files}
        notes += [
            f"{other} is left out: it is not a train, val or test folder with a label file."
            for other in folders
            if other not in labelled
        ]
    return [(file, SPLITS[caseless(file.parent.name)] if len(files) > 1 else "") for file in files]


def _only_label_file(folder: Path) -> list[Path]:
    named = (path for path in _visible(folder) if path.suffix.lower() in _SUFFIXES)
    files = [path for path in named if path.is_file() and path.stat().st_size]
    if len(files) > 1:
        raise InputError(
            f"Found no labels.csv in {folder}, and several files that could hold labels. Name one "
            f"or more in data.path: {', '.join(map(str, files[:10]))}"
        )
    return files


def _may_hold_concepts(folder: Path) -> bool:
    folders = _folders(folder)
    return len(folders) > 1 or any(caseless(inner.name) in SPLITS for inner in folders)


def _folders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def _visible(folder: Path) -> list[Path]:
    """Excel keeps a file ``~$name`` beside a workbook that is open."""
    return sorted(p for p in folder.iterdir() if not is_hidden(p.name) and p.name[:2] != "~$")
