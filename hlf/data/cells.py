"""What the text in a table's cells means: labels, tags, times and splits."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlf.data.collection import ABSENT, PRESENT, UNJUDGED
from hlf.errors import InputError

# States that exist only while reading. Of two labels that don't conflict, the greater one holds.
BLANK, _MINUS_ONE, _AMBIGUOUS, _UNKNOWN = -2, -3, -4, -5

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_TICKS = ("✓", "✔", "☑")
_LABELS = {
    "": BLANK,
    "-": _AMBIGUOUS,
    **dict.fromkeys(("yes", "y", "x", "true", "t", "p", "pos", "positive", "present"), PRESENT),
    **dict.fromkeys(("no", "n", "false", "f", "neg", "negative", "absent"), ABSENT),
    **dict.fromkeys(("s", "skip", "skipped", "?", "unjudged", "na", "n/a", "nan"), UNJUDGED),
    **dict.fromkeys(_TICKS, PRESENT),
    # Spreadsheets save TRUE and FALSE in their own language.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), PRESENT),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), ABSENT),
}
_NUMBERS = {"1": PRESENT, "+1": PRESENT, "0": ABSENT, "-1": _MINUS_ONE}
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?(\d{1,9}(?:[.,]\d*)?) ?s?")
_THOUSANDS = re.compile(r"\d{1,3}([,.\s'])\d{3}(?!\1)[.,]\d+")  # 1,234.5 or 1.234,5


def fold(name: str) -> str:
    """What is left of a name once letter case and the encoding of accents are set aside."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def number_distinct(values: Sequence[str] | NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Each value's number among the distinct values, and those in order of appearance."""
    numbers: dict[str, int] = dict.fromkeys(values, 0)  # pandas mishandles undecodable file names
    numbers.update(zip(list(numbers), range(len(numbers)), strict=True))
    return np.fromiter(map(numbers.__getitem__, values), np.intp, len(values)), list(numbers)


def number_concepts(names: Sequence[str] | NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Like :func:`number_distinct`, in any letter case. The first spelling is kept."""
    codes, spellings = number_distinct(names)
    merged, _ = number_distinct([fold(name) for name in spellings])
    return merged[codes], [spellings[i] for i in np.unique(merged, return_index=True)[1]]


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table, which can say where each of its cells is."""

    table: Path
    name: str
    cells: pd.Series
    delimiter: str

    @cached_property
    def values(self) -> NDArray[Any]:
        return self.cells.to_numpy()

    def where(self, position: int) -> str:
        return f"{self.table}, row {self.cells.index[position]}"

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        """Raise an error that names the first wrong cell, if there is any."""
        if wrong.any():
            first, others = int(wrong.argmax()), int(wrong.sum()) - 1
            cell = f'"{self.values[first][:80]}"' if self.values[first] else "a blank cell"
            more = f" Other rows with this fault: {others:,}." if others else ""
            raise InputError(f'{self.where(first)}, column "{self.name}": {cell} {problem}{more}')

    def map(self, meaning: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """Apply a function once to each distinct cell."""
        codes, distinct = pd.factorize(self.values)
        return np.array([meaning(cell) for cell in distinct], dtype=dtype)[codes]

    @cached_property
    def states(self) -> NDArray[np.int8]:
        return self.map(_label, np.int8)

    def count_labels(self) -> tuple[int, int]:
        """How many cells say present or absent, and how many are no label at all."""
        judged = (self.states >= ABSENT) | (self.states == _MINUS_ONE)
        return int(judged.sum()), int((self.states == _UNKNOWN).sum())

    def splits(self) -> NDArray[Any]:
        splits = self.map(lambda cell: SPLITS.get(fold(cell), ""), object)
        self.refuse((splits == "") & (self.values != ""), "is no split. Write train, val or test.")
        return splits

    def seconds(self) -> NDArray[np.float64]:
        """NaN for blank cells."""
        seconds = self.map(self._seconds, float)
        self.refuse(
            ~((seconds >= 0) & (seconds < np.inf)) & (self.values != ""),
            "is no clear time. Write seconds, such as 83.5, or h:mm:ss, such as 0:01:23.5.",
        )
        return seconds

    def _seconds(self, cell: str) -> float:
        try:
            return float(cell)
        except ValueError:
            grouped = _THOUSANDS.fullmatch(cell)
            match = _TIME.fullmatch(cell.replace(grouped[1], "") if grouped else cell)
        # Only where semicolons part the cells is the comma of 1,234 surely a decimal one.
        if not match or (self.delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell)):
            return np.nan
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return 3600 * hours + 60 * minutes + seconds

    def tags(self) -> tuple[NDArray[np.intp], list[str]]:
        """Every tag, after the position of the cell that holds it."""
        codes, distinct = number_distinct(self.values)
        one_name = fold(self.name) in ("concept", "tag", "label", "class", "category")
        parted = one_name or any(";" in cell or "|" in cell for cell in distinct)
        separator = re.compile(r"[;|\n]" if parted else r"[,\n]")
        tags = [[*filter(None, map(str.strip, separator.split(cell)))] for cell in distinct]
        known = {fold(name) for names in tags for name in names}
        lists = {name for name in known if "," in name and known & {*map(fold, name.split(","))}}
        self.refuse(
            np.array([not lists.isdisjoint(map(fold, names)) for names in tags])[codes],
            'could name one concept or several. Put ";" between concepts.',
        )
        counts = np.array([len(names) for names in tags], dtype=np.intp)[codes]
        positions = np.repeat(np.arange(len(codes)), counts)
        return positions, [name for code in codes.tolist() for name in tags[code]]


def read_labels(columns: Sequence[Column], notes: list[str]) -> NDArray[np.int8]:
    """``(rows, columns)`` of ``PRESENT``, ``ABSENT``, ``UNJUDGED`` and ``BLANK``."""
    labels = np.stack([column.states for column in columns], axis=1)
    absent_is_spelled = bool((labels == ABSENT).any())
    for column in columns:
        column.refuse(
            column.states == _UNKNOWN,
            "is no label. Write 1 for present, 0 for absent, or nothing for not judged. "
            "If the column holds no labels, name it in data.ignore.",
        )
        column.refuse(
            (column.states == _AMBIGUOUS) | ((column.states == _MINUS_ONE) & absent_is_spelled),
            "could mean absent or not judged. Write 0 for absent, or nothing for not judged.",
        )
        if not set(column.values[column.states == PRESENT]).isdisjoint(_TICKS):
            column.refuse(
                column.map(lambda cell: fold(cell) == "x", bool),
                "could mean present or, beside ticks, absent. Write 1 or 0.",
            )
    if (minus_one := labels == _MINUS_ONE).any():
        labels[minus_one] = ABSENT
        notes.append(f"{columns[0].table}: -1 is read as absent, since no other label says so.")
    return labels


def _label(cell: str) -> int:
    word = cell.casefold()
    return _LABELS.get(word, _NUMBERS.get(re.sub(r"(?<=\d)[.,]0*$", "", word), _UNKNOWN))
