"""Reading a label file's text, within the size limit."""

from pathlib import Path

from hlf.errors import InputError

MAX_BYTES = 10**9


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 1e6:,.0f} MB, over the limit of {MAX_BYTES / 1e6:,.0f} MB for "
            "a label file. Split it, and list the parts: data.path=[a.csv,b.csv]."
        )


def read_text(path: Path) -> str:
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file again as UTF-8 "
            '(in a spreadsheet: "CSV UTF-8", or .xlsx).'
        ) from None
