"""Pascal VOC's class labels: ``ImageSets/Main/<class>_<part>.txt`` and ``JPEGImages``."""

from pathlib import Path

import numpy as np

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate_stems, require_found
from hlf.labels.pooling import Judgments, Traced, agreed, first_rows
from hlf.labels.table.cells import number_concepts
from hlf.labels.text_files import read_text
from hlf.media.folders import is_hidden

LISTS = Path("ImageSets", "Main")
_LABELS = {"1": PRESENT, "-1": ABSENT, "0": UNJUDGED}  # 0: only objects marked "difficult"
_PARTS = ("train", "val", "test", "trainval")


def read_voc(root: Path, images: Path | None, notes: list[str]) -> Traced:
    lists = [
        (file, file.stem.removesuffix(f"_{part}"), part)
        for part in _PARTS
        for file in sorted((root / LISTS).glob(f"?*_{part}.txt"))
        if not is_hidden(file.name)
    ]
    ids: dict[str, int] = {}
    entries: list[int] = []
    for index, (file, _, part) in enumerate(lists):
        listed = _read_list(file, notes)
        withheld = part == "test" and all(label == UNJUDGED for _, _, label in listed)
        if not withheld:
            for number, name, label in listed:
                entries += (index, number, ids.setdefault(name, len(ids)), label)
    if not entries:
        raise InputError(f"{root / LISTS} holds no labels. Add files such as car_train.txt.")
    indices, numbers, keyframes, said = np.array(entries).reshape(-1, 4).T

    def where(entry: int) -> str:
        return f"{lists[indices[entry]][0]}, line {numbers[entry]}"

    folder = root / "JPEGImages"
    folder = folder if folder.is_dir() or not images else images
    names, firsts = list(ids), first_rows(keyframes)
    files = locate_stems(names, folder)
    require_found(files, names, lambda i: where(firsts[i]), f"They are not in {folder}.")
    groups, distinct = number_distinct(files)
    keyframes = groups[keyframes]
    paths = [f"{folder.name}/{Path(file).name}" for file in distinct]

    codes, concepts = number_concepts([name for _, name, _ in lists])
    judgments = Judgments(keyframes, codes[indices], said.astype(np.int8), where)
    labels = np.maximum(judgments.table(paths, concepts), UNJUDGED)
    parts = np.array([part.replace("trainval", "") for _, _, part in lists], dtype=object)
    splits = agreed("split", parts[indices], keyframes, where)
    splits[splits == ""] = "train"
    if len(set(splits)) == 1:
        splits[:] = ""
    elif "test" not in splits:
        splits[splits == "val"] = "test"
        notes.append(f"{root} has no test labels, so its val images are the test set.")
    columns = {"path": paths, "file": distinct, "split": splits}
    return Traced(Collection.of(columns, concepts, labels), judgments.origin)


def _read_list(file: Path, notes: list[str]) -> list[tuple[int, str, int]]:
    listed = []
    for number, line in enumerate(read_text(file, notes).splitlines(), 1):
        if not (fields := line.strip().rsplit(maxsplit=1)):
            continue
        if len(fields) != 2 or fields[1] not in _LABELS:
            raise InputError(
                f"{file}, line {number}: expected an image's id and then 1 (present), -1 (absent) "
                f'or 0 (not judged), but found "{line[:200]}". Correct or remove the line.'
            )
        listed.append((number, fields[0], _LABELS[fields[1]]))
    return listed
