"""From a command's arguments to one job, or to a sweep of them."""

import argparse
import itertools
from collections.abc import Sequence

from omegaconf import OmegaConf

from hlf.errors import InputError
from hlf.files import user_path
from hlf.launch.commands import COMMANDS
from hlf.launch.config import CONFIGS, compose, group_options, own_hydra, resolve
from hlf.launch.job import Job
from hlf.launch.overrides import for_hydra, literal
from hlf.launch.replay import with_earlier_run

_GROUPS = ("experiment", "detector", "fusion", "data", "logger")
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def run(command: str, arguments: Sequence[str]) -> None:
    flags, overrides = _parsed(arguments)
    if flags.cfg or flags.info:
        if not flags.multirun:
            compose(command, overrides)  # for its clear errors
        with own_hydra(command) as hydra:
            if flags.info:
                hydra.show_info(flags.info, command, overrides)
            else:
                hydra.show_cfg(command, overrides, flags.cfg, flags.package, flags.resolve)
        return
    if flags.multirun:
        from hlf.launch.sweep.launching import run_sweep

        run_sweep(command, overrides)
        return
    settings = resolve(compose(command, overrides), overrides)

    from hlf.report.terminal import Terminal

    with Job(command, settings, overrides, Terminal()) as job:
        COMMANDS[command].load().run(job)


def help_text(command: str, arguments: Sequence[str]) -> str:
    """A command's examples, which head its config file, and its keys with their values."""
    config = compose(command, _parsed(arguments)[1])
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
        "Hydra's flags: -m, --cfg job, --resolve, --package KEY, --info, --config-dir FOLDER",
        "Keys, each set as key=value or group.key=value (??? is required):",
        OmegaConf.to_yaml(config).rstrip(),
    ]
    return "\n\n".join(filter(None, sections))


def _parsed(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Hydra's own flags, and the overrides."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in (["--multirun", "-m"], ["--run", "-r"], ["--resolve"], ["--help", "-h"]):
        parser.add_argument(*names, action="store_true")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=_INFO)
    parser.add_argument("--package", "-p")
    parser.add_argument("--config-dir", "-cd", type=user_path)
    try:
        flags, words = parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise InputError(f"Cannot read {error}.") from error
    for word in (word for word in words if word.startswith("-")):
        raise InputError(
            f"{word} is not an option. Settings are written key=value; --help lists them."
        )
    if (flags.resolve or flags.package) and not flags.cfg:
        raise InputError("--resolve and --package go with --cfg job.")
    overrides = [for_hydra(word, sweep=flags.multirun) for word in words]
    if folder := flags.config_dir:
        if not folder.is_dir():
            raise InputError(f"--config-dir {folder} is not a folder.")
        overrides.append(f"hydra.searchpath={literal([f'file://{folder.absolute()}'])}")
    return flags, with_earlier_run(overrides)
