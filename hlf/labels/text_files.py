"""Reading a label file's text, within the size limit."""

from pathlib import Path

from hlf.errors import InputError
from hlf.text import decode

MAX_BYTES = 10**9


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 1e6:,.0f} MB, over the limit of {MAX_BYTES / 1e6:,.0f} MB for "
            "a label file. Split it, and list the parts: data.path=[a.csv,b.csv]."
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, notes: list[str]) -> str:
    """An encoding other than UTF-8 is named in ``notes``."""
    return decode(read_bytes(path), path, notes)[0]
