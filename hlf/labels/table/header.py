"""Telling what each column of a label table is for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hlf.collection import PRESENT
from hlf.errors import InputError
from hlf.labels.table.cells import BLANK, Column, heading, read_labels
from hlf.labels.table.sheets import PATH_HEADINGS, has_own_headings, read_sheet
from hlf.labels.table.tags import read_tags
from hlf.text import caseless

_KEYFRAME_COLUMNS = ("path", "split", "video", "shot", "start_s", "end_s", "picked")
_RANGE_COLUMNS = ("video", "start", "end", "split")
_TAGS = ("concept", "concepts", "tags", "tag")
_PERHAPS_TAGS = ("label", "labels", "keywords", "class", "classes", "category", "categories")
_LABEL = ("label", "labels", "judgment", "judgement", "value", "present")
_BOX = ("xmin", "ymin", "xmax", "ymax")
_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks", "description", "annotator")


@dataclass
class Table:
    """A label table's columns, by what they are for.

    Attributes:
        reserved: The columns that describe a keyframe or a range, by their standard names.
        concepts: The columns that are each named after a concept.
        names: A column whose cells name concepts.
        label: The column that judges the concept in ``names``.
    """

    path: Path
    notes: list[str]
    reserved: dict[str, Column] = field(default_factory=dict)
    concepts: list[Column] = field(default_factory=list)
    names: Column | None = None
    label: Column | None = None

    def drop_rows_without(self, subject: Column) -> None:
        """Leave out the rows that name no file. They may hold no labels."""
        if not (blank := subject.values == "").any():
            return
        filled = [(column, "labels") for column in (*self.concepts, self.names)]
        for column, what in [*filled, (self.reserved.get("start"), "times")]:
            if column:
                wrong = blank & (column.values != "")
                subject.refuse(wrong, f"names no file, but the row has {what}. Fill it in.")
        if blank.all():
            raise InputError(f'{self.path} names no file. Fill in its column "{subject.name}".')

        def kept(column: Column) -> Column:
            return replace(column, cells=column.cells[~blank])

        self.reserved = {name: kept(column) for name, column in self.reserved.items()}
        self.concepts = [kept(column) for column in self.concepts]
        self.names, self.label = self.names and kept(self.names), self.label and kept(self.label)

    def named_labels(self) -> tuple[NDArray[np.intp], list[str], NDArray[np.int8]]:
        """The position, concept and label of each mention in the column of names."""
        if self.names is None:
            raise InputError(f'{self.path} has no column "concept". Add one.')
        positions, names = read_tags(self.names, log="path" not in self.reserved)
        if self.label is None:
            return positions, names, np.full(len(names), PRESENT, dtype=np.int8)
        labels = read_labels([self.label], self.notes)[:, 0]
        blank = np.bincount(positions, minlength=len(labels)) == 0
        self.names.refuse(blank & (labels != BLANK), "names no concept, but the row has a label.")
        return positions, names, labels[positions]


def read_columns(path: Path, ignore: Sequence[str], notes: list[str]) -> Table:
    sheet = read_sheet(path, notes)
    if sheet.cells.empty:
        raise InputError(f"{path} has no rows below its header. Add a row for each image.")
    ignored = {caseless(str(name)) for name in ignore}
    columns = [
        Column(path, str(name), cells, sheet.delimiter)
        for name, cells in sheet.cells.items()
        if caseless(str(name)) not in ignored
    ]
    table = Table(path, notes)
    if not has_own_headings(sheet.cells.columns) and (paths := _take(columns, PATH_HEADINGS)):
        table.reserved["path"] = paths
    headings = {caseless(column.name) for column in columns}
    of_images = "path" in {*headings, *table.reserved}
    if not of_images and "video" not in headings:
        raise InputError(f"data.ignore names the column of files in {path}. Take it off the list.")
    if headings >= {*_BOX}:  # boxes that touch the edge would pass for labels of 0 and 1
        columns = [c for c in columns if caseless(c.name) not in (*_BOX, "width", "height")]
    others: list[Column] = []
    for column in columns:
        key = heading(column.name) if of_images else heading(column.name).removesuffix("_s")
        if key not in (_KEYFRAME_COLUMNS if of_images else _RANGE_COLUMNS):
            others.append(column)
        elif table.reserved.setdefault(key, column) is not column:
            raise _repeated(column)

    table.names = _take(others, _TAGS)
    labels, unknown = table.names.count_labels() if of_images and table.names else (0, 0)
    if labels and not unknown:  # a concept that is called "tag"
        others, table.names = [c for c in columns if c in others or c is table.names], None
    one_per_row = not of_images or (
        table.names and caseless(table.names.name) in ("concept", "tag")
    )
    if table.names and one_per_row:
        table.label = _take(others, _LABEL)
    if not one_per_row:
        table.concepts = [column for column in others if _holds_labels(column)]
    others = [column for column in others if column not in table.concepts]
    if not table.names and not any(column.count_labels()[0] for column in table.concepts):
        table.names = _take(others, _PERHAPS_TAGS)

    seen: dict[str, Column] = {}
    for column in table.concepts:
        if seen.setdefault(caseless(column.name), column) is not column:
            raise _repeated(column)
    if one_per_row and not table.label:
        _refuse_unread_labels(others)
    left_out = ", ".join(f'"{column.name}"' if column.name else "one unnamed" for column in others)
    if of_images and not table.concepts and not table.names:
        raise InputError(
            f"{path} has no labels{f' in its other columns ({left_out})' if others else ''}. Add a "
            'column of 1 and 0 for each concept, or a column "tags" with cells like "sky; road".'
        )
    if others:
        notes.append(f"{path}: columns left out, as they hold notes, not labels: {left_out}.")
    table.drop_rows_without(table.reserved["path" if of_images else "video"])
    return table


def _take(columns: list[Column], names: Sequence[str]) -> Column | None:
    """Remove and return the column with the first of these names."""
    for name in names:
        if named := [column for column in columns if caseless(column.name) == name]:
            if len(named) > 1:
                raise _repeated(named[1])
            columns.remove(named[0])
            return named[0]
    return None


def _holds_labels(column: Column) -> bool:
    """Labels with a few typos are still labels, and the typos will be reported."""
    labels, unknown = column.count_labels()
    if caseless(column.name) in _NOTES:
        return labels == len(column.values)
    if not column.name:
        if labels > 2 and not unknown:
            column.refuse(column.values != "", "stands under no heading. Name the concept.")
        return False
    return labels >= unknown


def _refuse_unread_labels(columns: Sequence[Column]) -> None:
    """Rows whose yes and no stand under another heading must not all be read as present."""
    for column in columns:
        if _holds_labels(column) and column.count_labels()[0]:
            raise InputError(
                f'{column.table}: the column "{column.name}" seems to hold labels. If it judges '
                'the concept that each row names in a column "concept", rename it "label". '
                "If not, name it in data.ignore."
            )


def _repeated(column: Column) -> InputError:
    return InputError(f'{column.table} has two columns named "{column.name}". Rename or join them.')
