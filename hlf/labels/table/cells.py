"""What the text in a table's cells means: labels, times and splits."""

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

from hlf.collection import ABSENT, PRESENT, UNJUDGED, number_distinct
from hlf.errors import InputError
from hlf.text import caseless

# States that exist only while reading. Of two labels that don't conflict, the greater one holds.
BLANK, _MINUS_ONE, _AMBIGUOUS, _UNKNOWN = -2, -3, -4, -5

SPLITS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_TICKS = ("✓", "✔", "☑")
_YES_WITH_S = ("sí", "si", "sì", "sim")
_NO_WITH_N = ("n", "no", "non", "não", "nao", "nein", "nee", "nej", "nei", "nie")
_LABELS = {
    "": BLANK,
    "-": _AMBIGUOUS,
    **dict.fromkeys(("yes", "y", "x", "true", "t", "p", "pos", "positive", "present"), PRESENT),
    **dict.fromkeys(("false", "f", "neg", "negative", "absent"), ABSENT),
    **dict.fromkeys(("s", "skip", "skipped", "?", "unjudged", "na", "n/a", "nan"), UNJUDGED),
    **dict.fromkeys(_TICKS, PRESENT),
    # Spreadsheets save TRUE and FALSE in their own language.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), PRESENT),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), ABSENT),
    **dict.fromkeys((*_YES_WITH_S, "ja", "oui", "tak", "да"), PRESENT),
    **dict.fromkeys((*_NO_WITH_N, "нет"), ABSENT),
}
# Initials that mean yes only beside their opposite: elsewhere, O is a mistyped 0, and J a person.
_INITIALS = {"o": _NO_WITH_N, "j": _NO_WITH_N, "v": ("f",), "w": ("f",)}
_NUMBERS = {"1": PRESENT, "+1": PRESENT, "0": ABSENT, "-1": _MINUS_ONE}
_WHOLE = re.compile(r"([+-]?\d)(?:[.,]0*)?(?:e[+-]?0+)?")  # 1, 1.0 or 1.000e+00
_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?(\d{1,9}(?:[.,]\d*)?) ?s?")
_INVISIBLE = re.compile("[\0\xad\u200b\u200e\u200f\u2060\ufe0f\ufeff]")
_THOUSANDS = re.compile(r"\d{1,3}([,.\s'])\d{3}(?!\1)[.,]\d+")  # 1,234.5 or 1.234,5


def plain(text: str) -> str:
    """Folded, and without the invisible and the full-width characters that typing leaves."""
    if text.isascii() and text.isprintable():
        return text.strip().lower()
    return caseless(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))


def heading(name: str) -> str:
    """A column's folded name, in which ``Start (s)`` is ``start_s``."""
    return re.sub(r"^(start|end)[ (\[]+s[)\]]?$", r"\1_s", caseless(name))


def number_concepts(names: Sequence[str] | NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    """Like :func:`number_distinct`, in any letter case. The first spelling is kept."""
    codes, spellings = number_distinct(names)
    merged, _ = number_distinct([caseless(name) for name in spellings])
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

    @cached_property
    def _distinct(self) -> tuple[NDArray[np.intp], NDArray[Any]]:
        return pd.factorize(self.values)

    def where(self, position: int) -> str:
        return f"{self.table}, row {self.cells.index[position]}"

    def refuse(self, wrong: NDArray[Any] | list[int], problem: str) -> None:
        """Raise an error that names the first cell that a mask or positions select, if any."""
        if len(positions := np.unique(np.arange(len(self.values))[wrong])):
            first, others = positions[0], len(positions) - 1
            cell = f'"{self.values[first][:80]}"' if self.values[first] else "a blank cell"
            more = f" Other rows with this fault: {others:,}." if others else ""
            raise InputError(f'{self.where(first)}, column "{self.name}": {cell} {problem}{more}')

    def map(self, meaning: Callable[[str], Any], dtype: Any) -> NDArray[Any]:
        """Apply a function once to each distinct cell."""
        codes, distinct = self._distinct
        return np.array([meaning(cell) for cell in distinct], dtype=dtype)[codes]

    @cached_property
    def words(self) -> dict[str, int]:
        """The state that each distinct cell stands for, by its plain text."""
        words = {word: _label(word) for word in map(plain, self._distinct[1])}
        for initial, opposites in _INITIALS.items():
            if initial in words and not words.keys().isdisjoint(opposites):
                says_yes = (word for word, state in words.items() if state == PRESENT)
                if all(word.startswith(initial) for word in says_yes):
                    words[initial] = PRESENT
        return words

    @cached_property
    def states(self) -> NDArray[np.int8]:
        return self.map(lambda cell: self.words[plain(cell)], np.int8)

    def holding(self, word: str) -> NDArray[np.bool_]:
        return self.map(lambda cell: plain(cell) == word, bool)

    def count_labels(self) -> tuple[int, int]:
        """How many cells say present or absent, and how many are no label at all."""
        judged = (self.states >= ABSENT) | (self.states == _MINUS_ONE)
        return int(judged.sum()), int((self.states == _UNKNOWN).sum())

    def splits(self) -> NDArray[Any]:
        splits = self.map(lambda cell: SPLITS.get(plain(cell), ""), object)
        self.refuse((splits == "") & (self.values != ""), "is no split. Write train, val or test.")
        return splits

    def seconds(self, skip: NDArray[np.bool_] | np.bool_ = np.False_) -> NDArray[np.float64]:
        """NaN for blank cells, and for those to ``skip``."""
        seconds = self.map(self._seconds, float)
        self.refuse(
            ~((seconds >= 0) & (seconds < np.inf)) & (self.values != "") & ~skip,
            "is no clear time. Write seconds, such as 83.5, or h:mm:ss, such as 0:01:23.5.",
        )
        return seconds

    def _seconds(self, cell: str) -> float:
        try:
            return float(cell)
        except ValueError:
            cell = plain(cell)
            grouped = _THOUSANDS.fullmatch(cell)
            match = _TIME.fullmatch(cell.replace(grouped[1], "") if grouped else cell)
        # Only where semicolons part the cells is the comma of 1,234 surely a decimal one.
        if not match or (self.delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell)):
            return np.nan
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return 3600 * hours + 60 * minutes + seconds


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
        if not column.words.keys().isdisjoint(_TICKS):
            column.refuse(
                column.holding("x"), "could mean present or, beside ticks, absent. Write 1 or 0."
            )
        if "s" in column.words and _s_may_be_yes(column, columns):
            column.refuse(
                column.holding("s"),
                "could mean yes (sí, sim) or skipped. Write 1 for present, or ? for not judged.",
            )
    if (minus_one := labels == _MINUS_ONE).any():
        labels[minus_one] = ABSENT
        notes.append(f"{columns[0].table}: -1 is read as absent, since no other label says so.")
    return labels


def _s_may_be_yes(column: Column, columns: Sequence[Column]) -> bool:
    """S is for "skipped" in TRECVID's P, N and S, and wherever yes has another spelling."""
    if not column.words.keys().isdisjoint(_YES_WITH_S):
        return True
    words = {word: state for other in columns for word, state in other.words.items()}
    if not words.keys().isdisjoint(("p", "y", "yes", "pos", "positive", "present")):
        return False
    return not column.words.keys().isdisjoint(_NO_WITH_N) or max(words.values()) < ABSENT


def _label(word: str) -> int:
    number = _WHOLE.fullmatch(word)
    return _NUMBERS.get(number[1], _UNKNOWN) if number else _LABELS.get(word, _UNKNOWN)
