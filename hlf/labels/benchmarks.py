"""Benchmarks' lists with a line for each judgment: Pascal VOC's and TRECVID's."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate_stems, require_found
from hlf.labels.pooling import Judgments, Traced, agreed_splits, first_rows
from hlf.labels.table.cells import number_concepts
from hlf.media.folders import is_hidden
from hlf.text import read_text

VOC_LISTS = Path("ImageSets", "Main")
_VOC_LABELS = {"1": PRESENT, "-1": ABSENT, "0": UNJUDGED}  # 0: only objects marked "difficult"
_VOC_SPLITS = {"train": "train", "val": "val", "test": "test", "trainval": ""}
_ANN_LABELS = {"P": PRESENT, "N": ABSENT, "S": UNJUDGED}
_SHOT = re.compile(r"shot(\d+)_\d+")

_Line = tuple[int, str, str, int]  # its number, image, concept and label


def read_voc(root: Path, images: Path | None, notes: list[str]) -> Traced:
    """``ImageSets/Main/<class>_<part>.txt``, about the images in ``JPEGImages``."""
    lists = {
        file: split
        for part, split in _VOC_SPLITS.items()
        for file in sorted((root / VOC_LISTS).glob(f"?*_{part}.txt"))
        if not is_hidden(file.name)
    }
    folder = root / "JPEGImages"
    folder = folder if folder.is_dir() or not images else images
    if not (read := _read_lists(lists, _voc_lines, folder, f"They are not in {folder}.", notes)):
        raise InputError(f"{root / VOC_LISTS} holds no labels. Add files such as car_train.txt.")
    keyframes = read.collection.keyframes
    splits = keyframes["split"].replace("", "train")
    if splits.nunique() == 1:
        splits[:] = ""
    elif "test" not in set(splits):
        splits = splits.replace("val", "test")
        notes.append(f"{root} has no test labels, so its val images are the test set.")
    paths = [f"{folder.name}/{Path(file).name}" for file in keyframes["file"]]
    return read.assign(path=paths, split=splits)


def read_ann(files: Sequence[Path], images: Path, notes: list[str]) -> Traced:
    """TRECVID's collaborative annotation, ``<Concept>.ann``, about the keyframes in ``images``."""
    advice = f"They are not below {images}. Set data.images to the folder of keyframes."
    if not (read := _read_lists(dict.fromkeys(files, ""), _ann_lines, images, advice, notes)):
        raise InputError(f"{files[0]} holds no labels. Check the path.")
    videos, shots = zip(*map(_video_and_shot, read.collection.keyframes["file"]), strict=True)
    return read.assign(video=videos, shot=shots)


def _voc_lines(file: Path, text: str) -> list[_Line]:
    concept, _, part = file.stem.rpartition("_")
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        if len(fields := line.strip().rsplit(maxsplit=1)) == 2 and fields[1] in _VOC_LABELS:
            lines.append((number, fields[0], concept, _VOC_LABELS[fields[1]]))
        elif fields:
            expected = "an image's id and then 1 (present), -1 (absent) or 0 (not judged)"
            raise _malformed(file, number, line, expected)
    withheld = part == "test" and all(label == UNJUDGED for *_, label in lines)
    return [] if withheld else lines


def _ann_lines(file: Path, text: str) -> Iterator[_Line]:
    for number, line in enumerate(text.splitlines(), 1):
        if len(fields := line.split()) >= 6 and fields[-1].upper() in _ANN_LABELS:
            yield number, fields[-2], fields[2], _ANN_LABELS[fields[-1].upper()]
        elif fields:
            expected = "tool, annotator, concept, video, keyframe and P, N or S"
            raise _malformed(file, number, line, expected)


def _malformed(file: Path, number: int, line: str, expected: str) -> InputError:
    return InputError(
        f'{file}, line {number}: expected {expected}, but found "{line[:200]}". Correct or remove '
        "the line."
    )


def _read_lists(
    splits: Mapping[Path, str],
    parse: Callable[[Path, str], Iterable[_Line]],
    images: Path,
    advice: str,
    notes: list[str],
) -> Traced | None:
    """Join lists, each with the split of its images. None if all are empty."""
    lists, entries = list(splits), list[int]()
    names: dict[str, int] = {}
    spellings: dict[str, int] = {}
    for index, file in enumerate(lists):
        for number, name, concept, label in parse(file, read_text(file, notes)):
            entries += (index, number, label)
            entries.append(names.setdefault(name, len(names)))
            entries.append(spellings.setdefault(concept, len(spellings)))
    if not entries:
        return None
    indices, numbers, said, named, spelled = np.array(entries).reshape(-1, 5).T

    def where(entry: int) -> str:
        return f"{lists[indices[entry]]}, line {numbers[entry]}"

    written = list(names)
    found = locate_stems(written, images)
    require_found(found, written, lambda name: where(int((named == name).argmax())), advice)
    groups, files = number_distinct(found)
    columns: dict[str, Any] = {"path": [written[at] for at in first_rows(groups)], "file": files}
    codes, concepts = number_concepts(list(spellings))
    judgments = Judgments(groups[named], codes[spelled], said.astype(np.int8), where)
    labels = judgments.table(columns["path"], concepts, unlisted=UNJUDGED)
    if any(splits.values()):
        by_line = np.array(list(splits.values()), dtype=object)[indices]
        columns["split"] = agreed_splits(by_line, judgments.keyframes, where)
    return Traced(Collection.of(columns, concepts, labels), judgments.origin)


def _video_and_shot(file: str) -> tuple[str, str]:
    """``TRECVID2007_93/shot93_28_RKF.jpg`` is of the video TRECVID2007_93 and of shot93_28."""
    path = Path(file)
    if not (match := _SHOT.match(path.name)):
        return path.parent.name, path.stem
    has_own_folder = re.search(rf"(?<!\d)0*{int(match[1])}$", path.parent.name)
    return path.parent.name if has_own_folder else match[1], match[0]
