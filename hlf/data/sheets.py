"""The cells of a label table, from CSV, TSV or .xlsx as spreadsheets save them."""

import csv
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hlf.data.text_files import check_size, read_text
from hlf.errors import InputError
from hlf.files import unguard_cell

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
MAX_ROWS, MAX_CELLS = 20_000_000, 200_000_000
_HEADER_WITHIN_ROWS = 100


@dataclass(frozen=True)
class Sheet:
    """A table's text.

    Attributes:
        cells: Stripped strings, indexed by the row numbers that a spreadsheet shows. Empty rows
            are left out. Columns are named as in the file, so a name may be blank or repeated.
        title: The rows above the header.
        delimiter: Between the cells of a text file; a comma for a workbook.
    """

    cells: pd.DataFrame
    title: list[list[str]]
    delimiter: str


def read_sheet(path: Path) -> Sheet:
    """Read the table whose header names ``path``, or ``video`` and ``start``."""
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: hlf does not read {path.suffix}. Save it as .xlsx or CSV UTF-8.")
    sheet = _read_workbook(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _read_csv(path)
    if sheet is None:
        raise InputError(
            f'{path} has no header row that names "path" and labels. Start the table with a row '
            'such as "path,sky,snow", or "video,start,end,concept" for time ranges.'
        )
    return sheet


def _header_position(top: list[list[str]]) -> int | None:
    for position, row in enumerate(top):
        names = {cell.strip().casefold() for cell in row} - {""}
        ranges = "video" in names and not names.isdisjoint(("start", "start_s"))
        if ranges or ("path" in names and len(names) > 1):
            return position
    return None


def _read_csv(path: Path) -> Sheet | None:
    text = read_text(path)
    rows = max(text.count("\n"), text.count("\r"))
    if rows > MAX_ROWS or max(map(text.count, ",;\t")) > MAX_CELLS:
        raise _too_large(path)
    lines = re.findall(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text)  # splitlines ends more lines
    for delimiter in ",;\t|":
        with suppress(csv.Error):
            top = csv.reader(
                lines[:_HEADER_WITHIN_ROWS], delimiter=delimiter, skipinitialspace=True
            )
            if _header_position(list(top)) is not None:
                return _tabulate(path, _csv_rows(path, lines, delimiter), delimiter, ragged=False)
    return None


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


def _read_workbook(path: Path) -> Sheet | None:
    import openpyxl

    tables = {}
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            for page in workbook.worksheets:
                page.reset_dimensions()  # some programs state them wrongly
                rows = (list(map(_as_text, row)) for row in page.iter_rows(values_only=True))
                if page.sheet_state == "visible" and (
                    sheet := _tabulate(path, rows, ",", ragged=True)
                ):
                    tables[page.title] = sheet
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the zip and XML layers raise errors of every kind
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx or CSV UTF-8."
        ) from error
    if len(tables) > 1:
        raise InputError(
            f"{path} has label tables on several sheets: {', '.join(tables)}. "
            "Hide all but one, or save each as a file and list those in data.path."
        )
    return next(iter(tables.values()), None)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return "" if value is None else str(value)


def _tabulate(
    path: Path, rows: Iterator[list[str]], delimiter: str, *, ragged: bool
) -> Sheet | None:
    """``ragged`` allows cells beyond the header, which in text mean an unquoted delimiter."""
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
        if len(row) > width and not ragged:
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
    header += [""] * (width - len(header))
    names = pd.Index(header, dtype=object)
    cells = pd.DataFrame(values, index=np.array(numbers, int), columns=names, dtype=object)
    used = [i for i, name in enumerate(header) if name or values[:, i].any()]
    title = [[unguard_cell(cell) for cell in row] for row in top[:position]]
    return Sheet(cells if len(used) == width else cells.iloc[:, used], title, delimiter)


def _too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
        "Split it, and list the parts: data.path=[a.csv,b.csv]."
    )
