"""TRECVID's collaborative annotation: ``<Concept>.ann`` files and a folder of keyframes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hlf.collection import ABSENT, PRESENT, UNJUDGED, Collection, number_distinct
from hlf.errors import InputError
from hlf.labels.locating import locate_stems, require_found
from hlf.labels.pooling import Judgments, Traced, first_rows
from hlf.labels.table.cells import number_concepts
from hlf.labels.text_files import read_text

_LABELS = {"P": PRESENT, "N": ABSENT, "S": UNJUDGED}
_SHOT = re.compile(r"shot(\d+)_\d+")


def read_ann(files: Sequence[Path], images: Path, notes: list[str]) -> Traced:
    """Lines are ``tool annotator concept video folder/keyframe P|N|S``."""
    keyframes: dict[str, int] = {}
    spellings: dict[str, int] = {}
    entries: list[int] = []
    for index, file in enumerate(files):
        for number, line in enumerate(read_text(file, notes).splitlines(), 1):
            if not (fields := line.split()):
                continue
            if len(fields) < 6 or fields[-1].upper() not in _LABELS:
                raise InputError(
                    f"{file}, line {number}: expected tool, annotator, concept, video, keyframe "
                    f'and P, N or S, but found "{line[:200]}". Correct or remove the line.'
                )
            keyframe = keyframes.setdefault(fields[-2], len(keyframes))
            concept = spellings.setdefault(fields[2], len(spellings))
            entries += (index, number, keyframe, concept, _LABELS[fields[-1].upper()])
    if not entries:
        raise InputError(f"{files[0]} holds no labels. Check the path.")
    indices, numbers, named, spelled, said = np.array(entries).reshape(-1, 5).T

    def where(entry: int) -> str:
        return f"{files[indices[entry]]}, line {numbers[entry]}"

    written = np.array(list(keyframes), dtype=object)
    found = locate_stems(list(keyframes), images)
    require_found(
        found,
        written,
        lambda keyframe: where(int((named == keyframe).argmax())),
        f"They are not below {images}. Set data.images to the folder of keyframes.",
    )
    groups, distinct = number_distinct(found)
    paths = written[first_rows(groups)]
    codes, concepts = number_concepts(list(spellings))
    judgments = Judgments(groups[named], codes[spelled], said.astype(np.int8), where)
    labels = np.maximum(judgments.table(paths, concepts), UNJUDGED)
    videos, shots = zip(*map(_video_and_shot, distinct), strict=True)
    columns = {"path": paths, "file": distinct, "video": videos, "shot": shots}
    return Traced(Collection.of(columns, concepts, labels), judgments.origin)


def _video_and_shot(file: str) -> tuple[str, str]:
    """``TRECVID2007_93/shot93_28_RKF.jpg`` is of the video TRECVID2007_93 and of shot93_28."""
    path = Path(file)
    if not (match := _SHOT.match(path.name)):
        return path.parent.name, path.stem
    has_own_folder = re.search(rf"(?<!\d)0*{int(match[1])}$", path.parent.name)
    return path.parent.name if has_own_folder else match[1], match[0]
