"""From a command's arguments to one job, or to a sweep of them."""

import itertools
from collections.abc import Sequence

from omegaconf import OmegaConf

from hlf.errors import InputError
from hlf.workflows.commands import COMMANDS
from hlf.workflows.config import CONFIGS, compose, group_options, resolve
from hlf.workflows.job import Job
from hlf.workflows.overrides import for_hydra

_SWEEP_FLAGS = {"-m", "--multirun"}
_GROUPS = ("experiment", "detector", "fusion", "data")


def run(command: str, arguments: Sequence[str]) -> None:
    flags = {argument for argument in arguments if argument.startswith("-")}
    if unknown := sorted(flags - _SWEEP_FLAGS):
        raise InputError(
            f"{unknown[0]} is not an option. Settings are written key=value; --help lists them."
        )
    overrides = [for_hydra(a, sweep=bool(flags)) for a in arguments if a not in flags]
    if flags:
        from hlf.workflows.sweep import run_sweep

        run_sweep(command, overrides)
        return
    settings = resolve(compose(command, overrides), overrides)

    from hlf.report.terminal import Terminal

    with Job(command, settings, overrides, Terminal()) as job:
        COMMANDS[command].load().run(job)


def help_text(command: str, arguments: Sequence[str]) -> str:
    """A command's examples, which head its config file, and its keys with their values."""
    overrides = [for_hydra(a, sweep=False) for a in arguments if not a.startswith("-")]
    config = compose(command, overrides)
    lines = (CONFIGS / f"{command}.yaml").read_text().splitlines()
    examples = [f" {line[1:]}" for line in itertools.takewhile(lambda s: s[:1] == "#", lines)]
    groups = [
        f"  {group}={'|'.join(group_options(group))}"
        for group in _GROUPS
        if ("channels" if group == "experiment" else group) in config
    ]
    sections = [
        f"hlf {command}: {COMMANDS[command].summary}",
        "\n".join(["Examples:", *examples]),
        "\n".join(["Choices:", *groups]) if groups else "",
        "Keys, each set as key=value or group.key=value (??? is required):",
        OmegaConf.to_yaml(config).rstrip(),
    ]
    return "\n\n".join(filter(None, sections))
