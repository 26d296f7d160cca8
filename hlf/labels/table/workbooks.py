"""The cells of an .xlsx workbook as text, with times as the spreadsheet shows them."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from hlf.errors import InputError
from hlf.text import LABEL_LIMIT

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']\s*(?:/>|></)""")


@contextmanager
def open_workbook(path: Path) -> Iterator[list[Any]]:
    """Yield the visible worksheets."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            LABEL_LIMIT.check(path, sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            yield [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the zip and XML layers raise errors of every kind
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx or CSV UTF-8."
        ) from error


def rows_of(worksheet: Any) -> Iterator[list[str]]:
    worksheet.reset_dimensions()  # some programs state them wrongly
    return (list(map(_as_text, row)) for row in worksheet.iter_rows())


def merged_cells(worksheet: Any) -> Iterator[tuple[int, int, int, int]]:
    """The left, top, right and bottom of each, counted from 1."""
    from openpyxl.utils import range_boundaries

    # openpyxl lists these only if it keeps an object for every cell, which takes gigabytes.
    with worksheet._get_source() as xml:
        yield from (range_boundaries(area.decode()) for area in _MERGED.findall(xml.read()))


def _as_text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return _time_as_shown(value, _codes(cell.number_format))
    if type(value) is int and cell.has_style:
        return _digits_as_shown(value, _codes(cell.number_format))
    return str(value)


@cache
def _codes(number_format: str) -> str:
    """A format for positive numbers, without its colour, language, quotes and escapes."""
    first = re.match(r'(?:"[^"]*"|\\.|[^;])*', number_format.lower())
    return re.sub(r'\[(?![hms]+\])[^]]*\]|"[^":;]*"|["\\]', "", first[0] if first else "")


def _time_as_shown(time: datetime.timedelta, codes: str) -> str:
    """A spreadsheet stores a typed 0:12 as 12 minutes, but shows and exports it as 0:12."""
    minutes, milliseconds = divmod(round(time.total_seconds() * 1000), 60_000)
    hours, minutes = divmod(minutes, 60)
    whole = f"{hours:02}:{minutes:02}:{milliseconds / 1000:06.3f}".removesuffix(".000")
    if "s" in codes or not re.search(r"h\]?:m", codes):
        return whole
    if "am/pm" in codes:
        return f"{(hours - 1) % 12 + 1}:{minutes:02} {'AM' if hours < 12 else 'PM'}"
    return f"{hours}:{minutes:02}" + (f" (shown for {whole})" if milliseconds else "")


def _digits_as_shown(number: int, codes: str) -> str:
    """Logs are typed as plain digits into cells with a format such as 00:00:00:00."""
    if number < 0 or not re.fullmatch(r"[0#]+(?:[:;][0#]{2})+", codes):
        return str(number)
    text = ""
    for separator in reversed(re.findall("[:;]", codes)):
        number, pair = divmod(number, 100)
        text = f"{separator}{pair:02}{text}"
    return f"{number:02}{text}"
