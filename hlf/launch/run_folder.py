"""An output folder knows its run: the same one resumes there, and a different one is refused."""

import itertools
import json
import os
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hlf.errors import InputError
from hlf.extraction.cache.claims import wait_for_one
from hlf.files import PARTIAL_SUFFIX, user_path, write_json
from hlf.launch.config import listed
from hlf.launch.overrides import PATHS
from hlf.media.folders import RUN_RECORD

_RESULTS = (
    *("model", "metrics.json", "scores.csv", "truth.csv", "split.csv", "skipped.csv"),
    *("report.html", "ranked", "run.txt", "run.xml", "qrels.txt", "topics.csv", "summary.csv"),
    *("recall_precision.png", "by_concept.png", "plots", "tables", "comparison.json"),
)
_BY_PRODUCTS = ("tensorboard", "logger")
_INCIDENTAL = {"output", "cache", "device", "logger", "trust_code", "backbone"}
_INCIDENTAL |= {"keys", "feature_names"}  # which follow from the rest


class _Refusal(InputError):
    """The folder is another run's."""


class RunFolder:
    """Making one checks the folder, so that a refusal comes before any slow work.

    Args:
        movable: Nobody chose the folder, so a different run there sends this one to ``NAME_v2``.
        outdated: Says how the runs below a folder no longer match their data, if they don't.
    """

    def __init__(
        self,
        folder: Path,
        command: str,
        settings: Mapping[str, Any],
        movable: bool = False,
        outdated: Callable[[Path], str | None] = lambda _: None,
    ) -> None:
        self.folder, self._movable, self._outdated = folder, movable, outdated
        config = {key: value for key, value in settings.items() if key not in _INCIDENTAL}
        self._identity = json.loads(json.dumps({"command": command, "config": config}))
        if not movable:
            self._require_same(self._identity)

    @contextmanager
    def opened(self, inputs: Mapping[str, Any] | None = None, **remarks: Any) -> Iterator[bool]:
        """Hold the folder, and yield whether the run is finished already.

        Args:
            inputs: Digests of the data and code, which also tell runs apart. A run without them
                is never finished: it brings its results up to date.
            remarks: Kept in the record.
        """
        identity = {**self._identity, "inputs": inputs}
        with self._held(identity) as earlier:
            files = earlier.get("files") if inputs and earlier.get("inputs") == inputs else None
            if files and set(files) <= set(self._present(_RESULTS)):
                yield True
                return
            versions = {"python": platform.python_version()}
            versions |= {name: version(name) for name in ("hlf", "torch", "numpy", "pillow")}
            record = {**identity, **remarks, "versions": versions, "files": None}
            write_json(self.folder / RUN_RECORD, record)
            for leftover in self.folder.glob(f".*{PARTIAL_SUFFIX}"):
                leftover.unlink()
            try:
                yield False
            except InputError:
                if not self._present(_RESULTS) and not any(self.folder.glob(f"*/{RUN_RECORD}")):
                    for name in self._present(_BY_PRODUCTS):
                        shutil.rmtree(self.folder / name)
                    (self.folder / RUN_RECORD).unlink()  # so that the mended command may run here
                raise
            write_json(self.folder / RUN_RECORD, {**record, "files": self._present(_RESULTS)})

    @contextmanager
    def _held(self, identity: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """Claim the first folder that will do, and yield its record."""
        first = self.folder
        for number in itertools.count(2):
            with wait_for_one([self.folder / ".claim"])[1]:
                try:
                    earlier = self._require_same(identity)
                    if difference := self._outdated(self.folder):
                        raise self._refusal(f"holds a different run ({difference})")
                except _Refusal:
                    if not self._movable:
                        raise
                else:
                    yield earlier
                    return
            self.folder = first.with_name(f"{first.name}_v{number}")

    def _require_same(self, identity: Mapping[str, Any]) -> dict[str, Any]:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"output={self.folder} is a file. Name a folder.")
        if not (self.folder / RUN_RECORD).exists():
            if clashes := self._present(_RESULTS + _BY_PRODUCTS):
                raise self._refusal(f"already has a {clashes[0]} that no hlf run recorded")
            return {}
        earlier = read_record(self.folder)
        if "command" not in earlier:
            raise self._refusal(f"already has a {RUN_RECORD} that is not hlf's")
        # Data or code may change under a run that has left no results yet.
        compared = [key for key in identity if key != "inputs" or self._present(_RESULTS)]
        for key in compared:
            if (difference := difference_of(earlier.get(key), identity[key], key)) is not None:
                raise self._refusal(f"holds a different run ({difference})")
        return earlier

    def _present(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if (self.folder / name).exists()]

    def _refusal(self, reason: str) -> InputError:
        return _Refusal(
            f"{self.folder} {reason}, and hlf does not overwrite it. "
            "Choose another folder with output=, or remove this one."
        )


def read_record(folder: Path) -> dict[str, Any]:
    """A folder's ``run.json``, or nothing if it is missing or no such record."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        if isinstance(record := json.loads((folder / RUN_RECORD).read_bytes()), dict):
            return record
    return {}


def difference_of(old: Any, new: Any, key: str) -> str | None:
    if isinstance(old, dict) and isinstance(new, dict):
        found = (difference_of(old.get(k), new.get(k), f"{key}.{k}") for k in {**old, **new})
        return next(filter(None, found), None)
    name = key.removeprefix("config.")
    if old == new or (None not in (old, new) and _meaning(name, old) == _meaning(name, new)):
        return None
    if key.startswith("inputs."):
        return f"its {key.removeprefix('inputs.')} changed"
    brief = max(len(str(old)), len(str(new))) <= 60
    return f"{name} was {old}, and is now {new}" if brief else f"{name} differs"


def _meaning(key: str, value: Any) -> Any:
    """A setting without its spelling: ``videos/`` is ``./videos``, and ``Sky`` is ``[sky]``."""
    if key in PATHS:
        return [os.path.realpath(user_path(path)) for path in listed(value)]
    return [name.casefold() for name in listed(value)] if key == "concept" else value
