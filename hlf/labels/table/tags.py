"""The concepts that a column's cells name, as people type them."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hlf.collection import number_distinct
from hlf.labels.table.cells import Column, plain
from hlf.text import caseless

_ONE_NAME = ("concept", "tag", "label", "class", "category")


def read_tags(column: Column, *, log: bool) -> tuple[NDArray[np.intp], list[str]]:
    """Every tag, after the position of the cell that holds it.

    Args:
        log: The cells were typed while watching, where a comma or full stop is hardly ever part
            of a name. Classes of images do have names such as "tench, Tinca tinca".
    """
    codes, cells = number_distinct(column.values)
    parted = caseless(column.name) in _ONE_NAME or any(";" in cell or "|" in cell for cell in cells)
    separator = re.compile(r"[;|\n]" if parted else r"[,\n]")
    typed = [[*filter(None, map(str.strip, separator.split(cell)))] for cell in cells]
    spellings = dict.fromkeys(name for names in typed for name in names)
    known = set(map(caseless, spellings))
    meant = {name: _meant(name, known, log=log) for name in spellings}
    known = set(map(caseless, meant.values()))
    tags = [[*filter(None, map(meant.get, names))] for names in typed]

    def refuse(is_wrong: Callable[[str, str], bool], problem: str) -> None:
        wrong = [any(is_wrong(n, c) for n in names) for c, names in zip(cells, tags, strict=True)]
        column.refuse(np.array(wrong, dtype=bool)[codes], problem)

    refuse(
        lambda name, _: "," in name and not known.isdisjoint(map(caseless, name.split(","))),
        'could name one concept or several. Put ";" between concepts.',
    )
    refuse(
        lambda name, cell: log and "," in name and not re.search("[;|]", cell),
        'could name one concept or several. Put ";" between concepts, or after a single name '
        "that holds a comma.",
    )
    refuse(
        lambda name, _: name.endswith("?") and caseless(name.rstrip("? ")) in known,
        'could mean present or not judged. Remove the "?", or the row.',
    )
    counts = np.array([len(names) for names in tags], dtype=np.intp)[codes]
    positions = np.repeat(np.arange(len(codes)), counts)
    return positions, [name for code in codes.tolist() for name in tags[code]]


def _meant(name: str, known: set[str], *, log: bool) -> str:
    """A name without the stray spaces and closing marks that would make it another concept."""
    if log and all(unicodedata.category(letter)[0] in "PZ" for letter in name):
        return ""  # a dash or a ditto mark
    tidy = " ".join(name.split()).rstrip(".,:!… ")
    if caseless(tidy) != plain(tidy) and plain(tidy) in known:
        return plain(tidy)
    is_abbreviation = "." in tidy
    return tidy if caseless(tidy) in known or (log and not is_abbreviation) else name
