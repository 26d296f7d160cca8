"""The label table of ``hlf shots``, which grows with the videos and never loses a label."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from hlf.collection import Collection
from hlf.errors import InputError
from hlf.extraction.cache.claims import wait_for_one
from hlf.extraction.videos.reading import export_names, export_picture, is_exported
from hlf.files import write_text
from hlf.labels.table.cells import heading
from hlf.labels.table.editable import ChangedError, EditableTable
from hlf.observer import SILENT, Observer

TABLE_NAME = "labels.csv"
LISTED_NAME = ".listed"  # every picture that has had a row, so that a deleted row stays deleted

_OWN_COLUMNS = ("path", "video", "shot", "start_s", "end_s")
# An exported keyframe's name holds its video's content and its time, which say what it shows.
_EXPORTED = re.compile(r"[^/]+-([0-9a-f]{8})(?:\.\w{8})?/[^/]+_(\d{8,})(?:\.\w{8})?\.jpg")


def update_shot_table(
    collection: Collection, folder: Path, concepts: Sequence[str], observer: Observer = SILENT
) -> tuple[Path, int]:
    """Export the keyframes that ``read_videos`` gave, and list the new ones in the table.

    Rows are never removed or pointed at another picture. Those of a video that was renamed or
    moved follow it. Returns the table's path and the number of rows added.
    """
    path = folder / TABLE_NAME
    if reserved := [name for name in concepts if heading(name) in _OWN_COLUMNS]:
        raise InputError(f'"{reserved[0]}" is a column of {TABLE_NAME}. Rename that concept.')
    _, claim = wait_for_one([folder / f".{TABLE_NAME}.claim"])
    with claim:
        while True:
            try:
                with suppress(ChangedError):  # start again from what the user has just saved
                    return path, _update(collection, path, concepts, observer)
            except InputError as error:
                raise InputError(f"{error} The file was left as it is.") from error


def _update(collection: Collection, path: Path, concepts: Sequence[str], observer: Observer) -> int:
    table, home = _read(path), path.parent.resolve()
    picture_at, *_ = map(table.column, [*_OWN_COLUMNS, *map(str.strip, concepts)])
    old_rows, record = len(table.rows), path.with_name(LISTED_NAME)
    present = {_slashed(row[picture_at]) for row in table.rows}
    ever = _ever_listed(record, table)
    pictures, left_out = _list_keyframes(table, collection, home, ever - present)
    table.save()

    for cached, picture in pictures:
        if not is_exported(picture):
            export_picture(cached, picture)
    # A spreadsheet that has the table open will save it without the new rows.
    is_open = any(path.with_name(f).exists() for f in (f".~lock.{path.name}#", f"~${path.name}"))
    rows = table.rows[:old_rows] if is_open else table.rows
    _write_listed(record, ever | {_slashed(row[picture_at]) for row in rows})
    for note in table.notes:
        observer.note(note)
    if left_out:
        observer.note(
            f"{left_out:,} keyframe(s) stay out of {path}, since their rows were deleted. To list "
            f"them again, empty the file {record}."
        )
    return len(table.rows) - old_rows


def _list_keyframes(
    table: EditableTable, collection: Collection, home: Path, gone: set[str]
) -> tuple[list[tuple[Path, Path]], int]:
    """Give each keyframe a row, unless it had one among the pictures that are ``gone``.

    Returns the cached and the exported picture of the old rows, and how many are left out.
    """
    picture_at, video_at, shot_at, start_at, end_at = map(table.column, _OWN_COLUMNS)
    cells = table.rows
    decimal_mark = "," if any("," in row[start_at] + row[end_at] for row in cells) else "."
    showing: dict[tuple[str, ...] | None, list[int]] = defaultdict(list)
    for row, own in enumerate(cells):
        showing[_what_it_shows(own[picture_at])].append(row)
    keyframes = list(collection.keyframes.itertuples())
    names = export_names(collection)
    videos = {
        source: os.path.relpath(source, home) for source in {k.source for k in keyframes} if source
    }
    current = {(_what_it_shows(name), videos[keyframes[at].source]) for at, name in names.items()}
    listed, deleted = {_slashed(row[picture_at]) for row in cells}, set(map(_what_it_shows, gone))
    pictures, left_out = [], 0
    for at, name in names.items():
        keyframe, shows = keyframes[at], _what_it_shows(name)
        video, cached = videos[keyframe.source], Path(keyframe.file)
        video_of = {row: _slashed(cells[row][video_at]) for row in showing[shows]}
        rows = [row for row in video_of if video_of[row] == video] or [
            row for row in video_of if (shows, video_of[row]) not in current
        ]
        if rows:
            pictures.append((cached, home / _slashed(cells[rows[0]][picture_at])))
        elif shows in deleted:
            left_out += 1
        elif (
            name := export_picture(cached, home / name).relative_to(home).as_posix()
        ) not in listed:
            rows = [table.add_row()]
            table.set(rows[0], picture_at, name)
            listed.add(name)
        for row in rows:
            if (_slashed(cells[row][video_at]), cells[row][shot_at]) != (video, keyframe.shot):
                table.set(row, video_at, video)
                table.set(row, shot_at, keyframe.shot)
                for column, time_s in ((start_at, keyframe.start_s), (end_at, keyframe.end_s)):
                    table.set(row, column, str(round(time_s, 3)).replace(".", decimal_mark))
    return pictures, left_out


def _slashed(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def _what_it_shows(path: str) -> tuple[str, ...] | None:
    match = _EXPORTED.fullmatch(_slashed(path))
    return match.groups() if match else None


def _read(path: Path) -> EditableTable:
    advice = "Or choose another output folder, or move the file away."
    try:
        table = EditableTable(path, list(_OWN_COLUMNS))
    except InputError as error:
        raise InputError(f"{error} {advice}") from error
    names = [heading(name) for name in table.header]
    if unclear := [name for name in _OWN_COLUMNS[:3] if names.count(name) != 1]:
        raise InputError(
            f'{path} is not a table from hlf shots. Give it one column "{unclear[0]}". {advice}'
        )
    return table


def _ever_listed(record: Path, table: EditableTable) -> set[str]:
    """For a table without a record, the pictures beside it are the record."""
    if not record.exists():
        folder = record.parent
        pictures = () if table.is_new else folder.glob("*/*.jpg")
        # Written at once: the pictures of a run that is then killed must not count as listed.
        _write_listed(record, (picture.relative_to(folder).as_posix() for picture in pictures))
    if table.is_new:
        return set()
    return set(record.read_text(encoding="utf-8", errors="replace").splitlines())


def _write_listed(record: Path, names: Iterable[str]) -> None:
    write_text(record, "".join(f"{name}\n" for name in sorted(names) if _what_it_shows(name)))
