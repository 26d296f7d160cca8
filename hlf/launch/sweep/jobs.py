"""Running one job of a sweep, wherever the launcher has put it, and noting how it ended."""

import json
import os
import traceback
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from hlf.digests import digest
from hlf.extraction.cache.claims import wait_for_one
from hlf.files import write_json, write_text
from hlf.launch.commands import COMMANDS, describe_failure
from hlf.launch.config import resolve
from hlf.launch.job import Job
from hlf.launch.overrides import key_of, readable
from hlf.launch.sweep.checks import SEARCH_PATH
from hlf.launch.sweep.local import VISIBLE_GPUS, place_on_node
from hlf.report.terminal import Terminal

_KILLED = "It was killed, perhaps for lack of memory or time."
_WORST_AP = 0.0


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
    sweep: int = field(default_factory=os.getpid)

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
        node = self.ledger, self.visible_gpus, self.sweep
        with turn, place_on_node(hydra.launcher._target_, title, config.device, *node) as device:
            terminal = Terminal()
            terminal.note(f"Job {hydra.job.num + 1}: {title}")
            write_json(file, {**entry, "state": "running", "failure": _KILLED})
            try:
                settings = {**resolve(config, []), "device": device}
                with Job(self.command, settings, overrides, terminal, swept=swept) as job:
                    entry.update(figure=COMMANDS[self.command].load().run(job), failure=None)
            except Exception as error:
                entry.update(failure=self._describe(error, file.stem))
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

    def _entries(self) -> dict[Path, dict[str, Any]]:
        return {file: json.loads(file.read_bytes()) for file in self.ledger.glob("*.json")}

    def _describe(self, error: Exception, name: str) -> str:
        if (message := describe_failure(error)) is not None:
            return message
        log = self.ledger.with_name(f"{name}.txt")
        write_text(log, traceback.format_exc())
        return f"{type(error).__name__}: {error} (details are in {log})"
