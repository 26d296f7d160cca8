"""The label table of ``hlf shots``, which grows with the videos and never loses a label."""

from __future__ import annotations

import codecs
import csv
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hlf.data.collection import Collection
from hlf.data.sheets import read_sheet
from hlf.data.videos import export_names, export_picture, is_exported
from hlf.errors import InputError
from hlf.files import guard_cell, replacing

TABLE_NAME = "labels.csv"

_OWN_COLUMNS = ("path", "video", "shot", "start_s", "end_s")
# An exported keyframe's name holds its video's content and its time, which say what it shows.
_EXPORTED = re.compile(r"[^/]+-([0-9a-f]{8})(?:\.\w{8})?/[^/]+_(\d{8,})(?:\.\w{8})?\.jpg")


@dataclass
class _Table:
    """The file's cells, and how a spreadsheet last wrote them."""

    header: list[str] = field(default_factory=lambda: list(_OWN_COLUMNS))
    rows: list[list[str]] = field(default_factory=list)
    title: list[list[str]] = field(default_factory=list)
    delimiter: str = ","
    decimal_mark: str = "."
    encoding: str = "utf-8"

    def column(self, name: str) -> int:
        """A column's position. A new one is added at the right."""
        names = [known.casefold() for known in self.header]
        if name.casefold() in names:
            return names.index(name.casefold())
        self.header.append(name)
        for row in self.rows:
            row.append("")
        return len(names)

    def lines(self) -> list[list[str]]:
        return [list(row) for row in (*self.title, self.header, *self.rows)]


def update_shot_table(
    collection: Collection, folder: Path, concepts: Sequence[str]
) -> tuple[Path, int]:
    """Export the keyframes that ``read_videos`` gave, and list the new ones in the table.

    Rows are never removed or pointed at another picture. Those of a video that was renamed or
    moved follow it. Returns the table's path and the number of rows added.
    """
    path, home = folder / TABLE_NAME, folder.resolve()
    if reserved := [name for name in concepts if name.strip().casefold() in _OWN_COLUMNS]:
        raise InputError(f'"{reserved[0]}" is a column of {TABLE_NAME}. Rename that concept.')
    table = _read(path) if path.exists() else _Table()
    before = table.lines()
    picture_at, video_at, shot_at, start_at, end_at = map(table.column, _OWN_COLUMNS)
    for concept in concepts:
        table.column(concept.strip())

    showing: dict[tuple[str, ...] | None, list[list[str]]] = defaultdict(list)
    for row in table.rows:
        showing[_what_it_shows(row[picture_at])].append(row)
    keyframes = list(collection.keyframes.itertuples())
    names = export_names(collection)
    videos = {
        source: os.path.relpath(source, home) for source in {k.source for k in keyframes} if source
    }
    current = {(_what_it_shows(name), videos[keyframes[at].source]) for at, name in names.items()}
    listed, added = {_slashed(row[picture_at]) for row in table.rows}, 0
    for at, name in names.items():
        keyframe, shows = keyframes[at], _what_it_shows(name)
        video, cached = videos[keyframe.source], Path(keyframe.file)
        rows = [row for row in showing[shows] if _slashed(row[video_at]) == video] or [
            row for row in showing[shows] if (shows, _slashed(row[video_at])) not in current
        ]
        if rows and not is_exported(picture := home / _slashed(rows[0][picture_at])):
            export_picture(cached, picture)
        if not rows:
            name = export_picture(cached, home / name).relative_to(home).as_posix()
            if name in listed:
                continue
            rows = [[""] * len(table.header)]
            rows[0][picture_at] = name
            table.rows += rows
            listed.add(name)
            added += 1
        for row in rows:
            if (_slashed(row[video_at]), row[shot_at]) != (video, keyframe.shot):
                row[video_at], row[shot_at] = video, keyframe.shot
                for column, time_s in ((start_at, keyframe.start_s), (end_at, keyframe.end_s)):
                    row[column] = str(round(time_s, 3)).replace(".", table.decimal_mark)
    if table.lines() != before or not path.exists():
        _write(path, table)
    return path, added


def _slashed(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def _what_it_shows(path: str) -> tuple[str, ...] | None:
    match = _EXPORTED.fullmatch(_slashed(path))
    return match.groups() if match else None


def _read(path: Path) -> _Table:
    advice = "It was left as it is: choose another output folder, or move the file away."
    try:
        sheet = read_sheet(path)
    except InputError as error:
        raise InputError(f"{error} {advice}") from error
    header = list(sheet.cells.columns)
    names = [name.casefold() for name in header]
    if unclear := [name for name in _OWN_COLUMNS[:3] if names.count(name) != 1]:
        raise InputError(
            f'{path} is not a table from hlf shots, which has one column "{unclear[0]}". {advice}'
        )
    rows = sheet.cells.to_numpy().tolist()
    times = [at for at, name in enumerate(names) if name in _OWN_COLUMNS[3:]]
    decimal_mark = "," if any("," in row[at] for row in rows for at in times) else "."
    with path.open("rb") as file:  # Excel needs the mark to read accents
        encoding = "utf-8-sig" if file.read(3) == codecs.BOM_UTF8 else "utf-8"
    return _Table(header, rows, sheet.title, sheet.delimiter, decimal_mark, encoding)


def _write(path: Path, table: _Table) -> None:
    with (
        replacing(path.resolve()) as partial,
        partial.open("w", encoding=table.encoding, errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, delimiter=table.delimiter)
        for line in table.lines():
            writer.writerow(c if re.fullmatch(r"[-+][\d.,]*", c) else guard_cell(c) for c in line)
