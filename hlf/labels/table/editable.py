"""Changing a few cells of a CSV file that its owner edits too, and leaving every other byte."""

import csv
import io
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from hlf.errors import InputError
from hlf.files import guard_cell, replacing
from hlf.labels.table.cells import heading
from hlf.labels.table.sheets import parse_csv
from hlf.text import SAVE_AS_UTF8, decode, read_bytes

SETTLE_S = 0.5  # a file that changed this recently may be in the middle of being saved


class ChangedError(Exception):
    """The file was saved by someone else since it was read. Read it again."""


class EditableTable:
    """A label table in CSV, which starts with ``header`` if there is no file yet.

    Attributes:
        header: The columns' names, as readers see them.
        rows: The cells of the rows that are not empty, as readers see them.
        notes: Names the encoding, if that is not UTF-8.
    """

    def __init__(self, path: Path, header: list[str]) -> None:
        self.path = path
        self.notes: list[str] = []
        self._content = self._on_disk()
        self._text, encoding = ",".join(header) + "\r\n", "utf-8"
        if self._content is not None:
            self._text, encoding = decode(self._content, path, self.notes)
        self._encoding = "utf-8" if encoding == "ascii" else encoding
        sheet = parse_csv(path, self._text)
        self._delimiter = sheet.delimiter
        self._records, self._ends = _split(self._text, sheet.delimiter)
        self._header_at = sheet.header_at
        self._rows_at = [number - 1 for number in sheet.cells.index]
        self._columns_at = list(sheet.columns_at)
        self.header: list[str] = list(sheet.cells.columns)
        self.rows: list[list[str]] = sheet.cells.to_numpy().tolist()

    @property
    def is_new(self) -> bool:
        return self._content is None

    def column(self, name: str) -> int:
        """A column's position. A new one is added at the right."""
        for position, known in enumerate(self.header):
            if heading(known) == heading(name):
                return position
        top = list(self._records[self._header_at])
        place = len(top)
        for record in self._records[self._header_at :]:
            if record != [""]:
                repeats_header = record == top  # as in joined files
                record += [""] * (place + 1 - len(record))
                record[place] = self._field(name) if repeats_header else record[place]
        self._columns_at.append(place)
        self.header.append(name)
        for row in self.rows:
            row.append("")
        return len(self.header) - 1

    def add_row(self) -> int:
        newline = self._ends[self._header_at] or "\r\n"
        self._ends[-1] = self._ends[-1] or newline
        self._ends.append(newline)
        self._rows_at.append(len(self._records))
        self._records.append([""] * len(self._records[self._header_at]))
        self.rows.append([""] * len(self.header))
        return len(self.rows) - 1

    def set(self, row: int, column: int, text: str) -> None:
        record, place = self._records[self._rows_at[row]], self._columns_at[column]
        record += [""] * (place + 1 - len(record))
        record[place], self.rows[row][column] = self._field(text), text

    def save(self) -> None:
        """Write the changes, if any. Raises :class:`ChangedError` rather than overwrite others'."""
        records = zip(self._records, self._ends, strict=True)
        text = "".join(self._delimiter.join(record) + end for record, end in records)
        if text == self._text and not self.is_new:
            return
        parse_csv(self.path, text)  # a quote left open in the last row would swallow the new ones
        target = self.path.resolve()
        with replacing(target, durable=False) as partial:
            with partial.open("wb") as file:
                file.write(text.encode(self._encoding))
                file.flush()
                os.fsync(file.fileno())  # here, so that the look below is the last thing done
            with suppress(FileNotFoundError):
                _take_permissions(partial, target)
                time.sleep(SETTLE_S if abs(time.time() - target.stat().st_mtime) < SETTLE_S else 0)
            if self._on_disk() != self._content:
                raise ChangedError

    def _on_disk(self) -> bytes | None:
        return read_bytes(self.path) if self.path.exists() else None

    def _field(self, text: str) -> str:
        text = guard_cell(text).encode(errors="backslashreplace").decode()
        try:
            text.encode(self._encoding)
        except UnicodeEncodeError:
            # Changing the encoding would make a wrong guess of it permanent.
            raise InputError(
                f'{self.path} is read as {self._encoding}, which cannot hold "{text}". To add '
                f"that, {SAVE_AS_UTF8}"
            ) from None
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow([text, ""])
        return line.getvalue().removesuffix(f"{self._delimiter}\r\n")


def _split(text: str, delimiter: str) -> tuple[list[list[str]], list[str]]:
    """Each record's fields with their quotes and spaces, which ``csv`` drops, and its line end."""
    field = re.compile(rf'((?: *"(?:[^"]|"")*+")?[^{delimiter}\r\n]*)(\r\n|[{delimiter}\r\n]|\Z)')
    records, ends, record = [], [], []
    for cell, end in field.findall(text):
        record.append(cell)
        if end != delimiter:
            if end or record != [""]:
                records.append(record)
                ends.append(end)
            record = []
    return records, ends


def _take_permissions(partial: Path, old: Path) -> None:
    """Some shares refuse each of these, and only root can give a file away."""
    owner = old.stat()
    for user, group in ((-1, owner.st_gid), (owner.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Windows has no chown
            os.chown(partial, user, group)
    with suppress(OSError):
        shutil.copystat(old, partial)  # the mode and access lists, but also the time
        os.utime(partial)
