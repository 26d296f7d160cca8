"""What every command is handed."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hlf.devices import choose_device, working_on
from hlf.errors import InputError
from hlf.extraction.cache.folder import cache_folder
from hlf.files import user_path
from hlf.launch.config import Settings
from hlf.launch.overrides import run_name
from hlf.launch.run_folder import RunFolder
from hlf.observer import SILENT, Observer

if TYPE_CHECKING:
    import torch


@dataclass
class Job(AbstractContextManager["Job"]):
    """One run of a command. As a context, it works on its device from when that is first needed.

    Attributes:
        overrides: Those from which ``settings`` were composed.
        swept: Those of them that differ between the jobs of a sweep.
    """

    command: str
    settings: Settings
    overrides: Sequence[str] = ()
    observer: Observer = SILENT
    swept: Sequence[str] | None = field(default=None, kw_only=True)
    folder: RunFolder | None = field(default=None, kw_only=True)
    _scope: ExitStack = field(default_factory=ExitStack, init=False, repr=False)

    def __exit__(self, *error: object) -> None:
        self._scope.close()

    @property
    def output(self) -> Path:
        if self.folder:
            return self.folder.folder
        folder = output_folder(self.command, self.settings["output"], self.overrides)
        return folder if self.swept is None else folder / (run_name(self.swept) or "job")

    @property
    def cache(self) -> Path:
        return cache_folder(self.settings["cache"])

    @property
    def seed(self) -> int:
        return self.settings["seed"]

    @functools.cached_property
    def device(self) -> "torch.device":
        device = choose_device(self.settings["device"], self.observer)
        self._scope.enter_context(working_on(device))
        return device

    def note(self, *messages: str) -> None:
        for message in messages:
            self.observer.note(message)

    def run_folder(self, **known_by: str) -> RunFolder:
        """The job's output folder. ``known_by`` replaces settings in the run's identity."""
        movable = self.settings["output"] is None and self.swept is None
        self.folder = RunFolder(self.output, self.command, self.settings | known_by, movable)
        return self.folder

    def path(self, key: str) -> Path | None:
        """The path that a dotted key holds, if any."""
        value = functools.reduce(dict.__getitem__, key.split("."), self.settings)
        if isinstance(value, list):
            raise InputError(f"{key}= takes one path, not a list.")
        return None if value is None else user_path(str(value))


def output_folder(command: str, chosen: str | None, overrides: Sequence[str]) -> Path:
    if chosen is not None:
        return user_path(str(chosen))
    name = run_name(overrides)
    return Path("runs", name if name and command == "train" else f"{command},{name}".rstrip(","))
