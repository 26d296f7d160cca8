"""What every workflow is handed."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hlf.cache.folder import cache_folder
from hlf.errors import InputError
from hlf.files import user_path
from hlf.observer import SILENT, Observer
from hlf.workflows.config import Settings, number
from hlf.workflows.overrides import run_name

if TYPE_CHECKING:
    import torch


@dataclass
class Job:
    """One run of a command.

    Attributes:
        overrides: Those from which ``settings`` were composed.
        swept: Those of them that differ between the jobs of a sweep.
    """

    command: str
    settings: Settings
    overrides: Sequence[str] = ()
    observer: Observer = SILENT
    swept: Sequence[str] | None = field(default=None, kw_only=True)

    @property
    def output(self) -> Path:
        folder = output_folder(self.command, self.settings["output"], self.overrides)
        return folder if self.swept is None else folder / (run_name(self.swept) or "job")

    @property
    def cache(self) -> Path:
        return cache_folder(self.settings["cache"])

    @property
    def seed(self) -> int:
        return number(self.settings, "seed", 0, 2**32)

    @functools.cached_property
    def device(self) -> torch.device:
        return choose_device(self.settings["device"])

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


def choose_device(setting: object) -> torch.device:
    import torch

    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(setting))
    if not match:
        raise InputError(f"device={setting} is unknown. Choose auto, cpu, cuda or cuda:N.")
    if match[0] == "cpu" or (match[0] == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        found = f"only {count} GPU(s), numbered from 0" if count else "no GPU"
        raise InputError(
            f"device={setting} was asked for, but PyTorch finds {found}. "
            "Use device=auto or device=cpu, or check the driver with nvidia-smi."
        )
    return torch.device("cuda", index)
