"""The cells of a label table, from CSV, TSV or .xlsx as spreadsheets save them."""

import csv
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from hlf.errors import InputError
from hlf.files import unguard_cell
from hlf.labels.table.cells import heading
from hlf.labels.table.workbooks import merged_cells, open_workbook, rows_of
from hlf.text import read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_ROWS, MAX_CELLS = 20_000_000, 200_000_000
_HEADER_WITHIN_ROWS = 100
# What other programs call the column "path", the likeliest first.
PATH_HEADINGS = (
    *("filepath", "file_path", "file path", "image_path", "image path"),
    *("filename", "file_name", "file name", "file", "image"),
)


@dataclass(frozen=True)
class Sheet:
    """A table's text.

    Attributes:
        cells: Stripped strings, indexed by the row numbers that a spreadsheet shows. Empty rows
            are left out. Columns are named as in the file, so a name may be blank or repeated.
        header_at: The number of rows above the header.
        delimiter: Between the cells of a text file; a comma for a workbook.
        columns_at: Each column's position in the file. Empty ones without a name are left out.
    """

    cells: pd.DataFrame
    header_at: int
    delimiter: str
    columns_at: list[int]


def read_sheet(path: Path, notes: list[str]) -> Sheet:
    """Read the table whose header names ``path``, or ``video`` and ``start``."""
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: hlf does not read {path.suffix}. Save it as .xlsx or CSV UTF-8.")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path)
    return parse_csv(path, read_text(path, notes))


def parse_csv(path: Path, text: str) -> Sheet:
    rows = max(text.count("\n"), text.count("\r"))
    if rows > MAX_ROWS or max(map(text.count, ",;\t")) > MAX_CELLS:
        raise _too_large(path)
    lines = re.findall(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text)  # splitlines ends more lines
    for delimiter in ",;\t|":
        with suppress(csv.Error):
            top = csv.reader(
                lines[:_HEADER_WITHIN_ROWS], delimiter=delimiter, skipinitialspace=True
            )
            if _header_position(list(top)) is not None and (
                sheet := _tabulate(path, _csv_rows(path, lines, delimiter), delimiter)
            ):
                return sheet
    raise _no_header(path)


def has_own_headings(row: Iterable[str]) -> bool:
    """Whether this is a header in hlf's words, beside which "file" or "image" is just a column."""
    names = set(map(heading, row)) - {""}
    ranges = "video" in names and not names.isdisjoint(("start", "start_s"))
    return ranges or ("path" in names and len(names) > 1)


def _header_position(top: list[list[str]]) -> int | None:
    for at, row in enumerate(top):
        if has_own_headings(row):
            return at
    rows = [set(map(heading, row)) - {""} for row in top]
    named = (at for name in PATH_HEADINGS for at, row in enumerate(rows) if {name} < row)
    return next(named, None)


def _csv_rows(path: Path, lines: list[str], delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if reader.line_num > start + 1:  # a stray quote would swallow the rows below it
                spanned = lines[start : reader.line_num]
                list(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            start = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(
            f'{path}, line {start + 1}: a cell does not end ({error}). Close or remove its ".'
        ) from None


def _read_workbook(path: Path) -> Sheet:
    with open_workbook(path) as worksheets:
        read = {w.title: _tabulate(path, rows_of(w), ",", merged_cells(w)) for w in worksheets}
    tables = {name: sheet for name, sheet in read.items() if sheet}
    own = {name: sheet for name, sheet in tables.items() if has_own_headings(sheet.cells.columns)}
    tables = own or tables
    if not tables:
        raise _no_header(path)
    if len(tables) > 1:
        raise InputError(
            f"{path} has label tables on several sheets: {', '.join(tables)}. "
            "Hide all but one, or save each as a file and list those in data.path."
        )
    return next(iter(tables.values()))


def _tabulate(
    path: Path,
    rows: Iterator[list[str]],
    delimiter: str,
    merged: Iterable[tuple[int, int, int, int]] | None = None,
) -> Sheet | None:
    """Only a workbook has ``merged``. In text, cells beyond the header mean a missing quote."""
    top = list(islice(rows, _HEADER_WITHIN_ROWS))
    position = _header_position(top)
    if position is None:
        return None
    header = [unguard_cell(cell.strip()) for cell in top[position]]
    width, numbers, blocks, block = len(header), list[int](), [], list[str]()
    for number, row in enumerate(chain(top[position + 1 :], rows), position + 2):
        if number > MAX_ROWS or (len(numbers) + 1) * max(width, len(row)) > MAX_CELLS:
            raise _too_large(path)
        text = "".join(row)
        if not text or text.isspace() or row == top[position]:  # joined files repeat the header
            continue
        while len(row) > width and not row[-1].strip():
            row.pop()
        if len(row) > width and merged is None:
            raise InputError(
                f"{path}, row {number} has {len(row)} cells, but the header has {width}. Name "
                f'every column, and put quotes around a cell that holds "{delimiter}".'
            )
        if len(row) > width:
            blocks.append(np.array(block, dtype=object).reshape(-1, width))
            width, block = len(row), []
        numbers.append(number)
        cleaned = map(str.strip, row)
        block += map(unguard_cell, cleaned) if "'" in text else cleaned
        block += [""] * (width - len(row))

    values = np.array(block, dtype=object).reshape(-1, width)
    if blocks:
        widened = [np.pad(b, ((0, 0), (0, width - b.shape[1])), constant_values="") for b in blocks]
        values = np.concatenate([*widened, values])
    for left, first, right, last in merged or ():  # only the first of their cells holds the value
        low, high = bisect_left(numbers, first), bisect_right(numbers, last)
        if low < high and numbers[low] == first and left <= width:
            values[low:high, left - 1 : right] = values[low, left - 1]
    header += [""] * (width - len(header))
    names = pd.Index(header, dtype=object)
    cells = pd.DataFrame(values, index=np.array(numbers, int), columns=names, dtype=object)
    used = [i for i, name in enumerate(header) if name or values[:, i].any()]
    return Sheet(cells if len(used) == width else cells.iloc[:, used], position, delimiter, used)


def _no_header(path: Path) -> InputError:
    return InputError(
        f'{path} has no header row that names "path" and labels. Start the table with a row '
        'such as "path,sky,snow", or "video,start,end,concept" for time ranges.'
    )


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
        "Split it, and list the parts: data.path=[a.csv,b.csv]."
    )
