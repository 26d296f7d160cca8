"""Users' paths, and writing files so that a crash loses nothing and their text stays text."""

from __future__ import annotations

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import xxhash

if TYPE_CHECKING:
    import pandas as pd

PARTIAL_SUFFIX = ".partial"
_FORMULA = r"(?='*[=+\-@\t\r])"


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path with ``~`` expanded as by a shell, which leaves a name such as ``~old`` as it is."""
    return Path(os.path.expanduser(given))  # noqa: PTH111 - Path's raises for unknown users


def partial_name(path: Path) -> Path:
    """A hidden, unique neighbour of ``path`` in which to build its next version."""
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary file that takes the place of ``path`` once it is written whole.

    ``durable=False`` skips the flush to disk, for files that are checked and can be made again.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        yield partial
        if durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table in which no text can run as a spreadsheet formula."""
    guarded = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            guarded.isetitem(position, table.iloc[:, position].map(guard_cell).to_numpy())
    header = [guard_cell(name) for name in table.columns]
    with replacing(path) as partial:
        guarded.to_csv(partial, index=False, header=header, errors="backslashreplace")


def guard_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return "'" + cell if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def unguard_cell(cell: str) -> str:
    """Undo :func:`guard_cell`."""
    return cell[1:] if re.match("'" + _FORMULA, cell) else cell


def safe_name(name: str) -> str:
    """One recognisable path component, without white space, that no other name maps to."""
    escaped = re.sub(r"[^\w.,=+\-]", lambda m: quote(os.fsencode(m[0]), safe=""), name)
    escaped = re.sub(r"^\.|\.$", "%2E", escaped) or "%"
    if len(escaped.encode()) <= 150:
        return escaped
    start = escaped.encode()[:130].decode(errors="ignore")
    return f"{start}~{xxhash.xxh3_64_hexdigest(os.fsencode(name))}"
