"""Running one job of a sweep, wherever the launcher has put it, and noting how it ended.

Hydra's launchers leave it to the program to share out a node, and to end with the sweep.
"""

import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from traceback import format_exc
from typing import Any, TextIO

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from hlf.devices import usable_gpus
from hlf.digests import digest
from hlf.extraction.cache.claims import wait_for_one
from hlf.files import write_json, write_text
from hlf.launch.commands import COMMANDS, describe_failure
from hlf.launch.config import resolve
from hlf.launch.job import Job
from hlf.launch.overrides import key_of, readable
from hlf.launch.sweep.checks import SEARCH_PATH
from hlf.processes import cores, end_with
from hlf.report.terminal import Terminal

_KILLED = "It was killed, perhaps for lack of memory or time."
_WORST_AP = 0.0
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_last_gpu = 0


@dataclass(frozen=True)
class Jobs:
    """What the jobs of one launch have in common. Launchers pickle it.

    Attributes:
        ledger: A folder with an entry for each job that has started. A job reports a failure
            there, since an exception would make Hydra's sweepers drop the jobs still to come.
    """

    command: str
    fixed_keys: set[str]
    ledger: Path
    visible_gpus: str | None = field(default_factory=lambda: os.environ.get(VISIBLE_GPUS))
    sweep: int = field(default_factory=os.getpid)  # the process that launched the jobs

    def run(self, config: DictConfig) -> Any:
        """Gives the command's figure, which is what a sweeper maximises."""
        hydra = HydraConfig.get()
        overrides = list(hydra.overrides.task)
        swept = [override for override in overrides if key_of(override) not in self.fixed_keys]
        overrides += [o for o in hydra.overrides.hydra if key_of(o) == SEARCH_PATH]  # for from=
        title = " ".join(map(readable, swept)) or self.command
        file = self.ledger / f"{digest(swept)}.json"
        entry: dict[str, Any] = {"title": title, "deaths": 0}
        entry |= json.loads(file.read_bytes()) if file.exists() else {}
        if entry["deaths"] > 1 or entry.get("state") == "ended":
            return entry.get("figure", _WORST_AP)
        # Jobs that were running when a worker was killed take turns, which shows whose fault it is.
        turn = wait_for_one([self.ledger / "turn"])[1] if entry["deaths"] else nullcontext()
        with turn, self._placed(hydra.launcher._target_, title, config.device) as device:
            terminal = Terminal()
            terminal.note(f"Job {hydra.job.num + 1}: {title}")
            write_json(file, {**entry, "state": "running", "failure": _KILLED})
            try:
                settings = {**resolve(config, []), "device": device}
                with Job(self.command, settings, overrides, terminal, swept=swept) as job:
                    entry.update(figure=COMMANDS[self.command].load().run(job), failure=None)
            except Exception as error:
                if (failure := describe_failure(error)) is None:
                    write_text(log := self.ledger.with_name(f"{file.stem}.txt"), format_exc())
                    failure = f"{type(error).__name__}: {error} (details are in {log})"
                entry.update(failure=failure)
                terminal.note(f"This job failed, and the others go on. {entry['failure']}")
            write_json(file, {**entry, "state": "ended"})
        return entry.get("figure", _WORST_AP)

    def blame_running(self) -> bool:
        """Count a worker's death against the jobs that were running. Tells whether any was."""
        running = {f: entry for f, entry in self._entries().items() if entry["state"] == "running"}
        for file, entry in running.items():
            write_json(file, {**entry, "state": "killed", "deaths": entry["deaths"] + 1})
        return bool(running)

    def outcome(self) -> tuple[int, dict[str, str]]:
        """How many jobs started, and the reason of each that failed, by its title."""
        entries = self._entries().values()
        return len(entries), {e["title"]: e["failure"] for e in entries if e["failure"]}

    @contextmanager
    def _placed(self, launcher: str, title: str, device: str) -> Iterator[str]:
        """Give a job its device, and its turn, where the launcher runs several on one node."""
        with ExitStack() as stack:
            if launcher.endswith("LocalLauncher"):
                end_with(self.sweep)
                # It starts every job at once, and shows them all either no GPU or the same one.
                os.environ.pop(VISIBLE_GPUS, None)
                if self.visible_gpus is not None:
                    os.environ[VISIBLE_GPUS] = self.visible_gpus
                os.environ.setdefault("OMP_NUM_THREADS", "1")
                slots = [self.ledger / f"core{i}" for i in range(cores())]
                stack.enter_context(wait_for_one(slots)[1])
            elif launcher.endswith("JoblibLauncher"):
                stack.enter_context(redirect_stdout(_Titled(sys.stdout, title)))
                stack.enter_context(redirect_stderr(_Titled(sys.stderr, title)))
            else:
                yield device
                return
            yield stack.enter_context(gpu_slot(device, self.ledger))

    def _entries(self) -> dict[Path, dict[str, Any]]:
        return {file: json.loads(file.read_bytes()) for file in self.ledger.glob("*.json")}


def jobs_at_once(device: str) -> int:
    """One for each GPU that jobs may use or, with none, for each core."""
    return len(usable_gpus(device)) or cores()


@contextmanager
def gpu_slot(device: str, folder: Path) -> Iterator[str]:
    """Hold a GPU that no other job is using, waiting for one if need be.

    A job's number would not do: jobs take different times, so two would meet on one GPU.
    """
    global _last_gpu
    if ":" in device or not (gpus := usable_gpus(device)):
        yield device
        return
    # A worker keeps to its GPU if it can, since each that it has touched holds memory for it.
    order = sorted(gpus, key=lambda index: index != _last_gpu)
    at, claim = wait_for_one([folder / f"gpu{index}" for index in order])
    _last_gpu = order[at]
    with claim:
        try:
            yield f"cuda:{order[at]}"
        finally:
            import torch

            torch.cuda.empty_cache()


class _Titled(io.TextIOBase):
    """Writes whole lines, each led by a job's title. Being no terminal, it is sent no bars."""

    def __init__(self, stream: TextIO, title: str) -> None:
        self._stream, self._title, self._begun = stream, title, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        self._stream.write("".join(f"[{self._title}] {line}\n" for line in lines if line.strip()))
        self._stream.flush()
        return len(text)
