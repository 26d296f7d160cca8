"""``skipped.csv``: the inputs that a run could not read."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hlf.collection import Skipped
from hlf.errors import InputError
from hlf.files import write_csv
from hlf.observer import Observer

_NAME = "skipped.csv"
_COLUMNS = ["path", "reason"]


def write_skipped(folder: Path, skipped: Sequence[Skipped], observer: Observer) -> None:
    rows = [(skip.path, skip.reason) for skip in skipped]
    write_csv(folder / _NAME, pd.DataFrame(rows, columns=_COLUMNS, dtype=object))
    if skipped:
        observer.note(
            f"Skipped {len(skipped):,} file(s) in whole or part, such as {skipped[0].path} "
            f"({skipped[0].reason}). See {folder / _NAME}."
        )


def require_own_skipped(folder: Path) -> None:
    """For a folder with no run record: refuse to replace a file that only has the same name."""
    path = folder / _NAME
    if path.exists() and not path.read_bytes().startswith(",".join(_COLUMNS).encode()):
        raise InputError(f"{path} is not hlf's, and would be overwritten. Choose another output=.")
