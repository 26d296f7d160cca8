"""Composing a command's config, and refusing overrides that are mistyped or change nothing."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hlf.errors import InputError, first_line, suggest
from hlf.workflows.overrides import key_of, readable

_PACKAGE = Path(__file__).resolve().parents[1]
CONFIGS = next(p for p in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if p.is_dir())

# Keys that act only through the channels and the fusion rule that refer to them.
_PARTS = ("regions", "thesaurus", "backbone", "features", "detector", "trainer", "sampling")
_COMBINING_RULES = ("Learned", "Correlation")

Settings = dict[str, Any]


def compose(command: str, overrides: Sequence[str]) -> DictConfig:
    try:
        return _compose(command, overrides)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_explain(command, overrides, error)) from error


def resolve(config: DictConfig, overrides: Sequence[str]) -> Settings:
    """The config as plain values, without the parts that only serve to be referred to."""
    for key in sorted(OmegaConf.missing_keys(config)):
        raise InputError(f"{key}= is required. --help shows an example.")
    try:
        settings: Any = OmegaConf.to_container(config, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {error.full_key}: {first_line(error)}") from error
    if "channels" not in settings:
        return settings
    for override in overrides:
        _require_effect(config, override)
    for name, channel in settings["channels"].items():
        settings["channels"][name] = _full_channel(channel, settings["detector"])
    return {key: value for key, value in settings.items() if key not in _PARTS}


def number(settings: Settings, key: str, least: float, most: float = float("inf")) -> Any:
    """A checked number. It must be whole if ``least`` is an int."""
    value: Any = settings
    for name in key.split("."):
        value = value[name]
    whole = isinstance(least, int)
    if type(value) not in ((int,) if whole else (int, float)) or not least <= value <= most:
        span = f"of at least {least}" if most == float("inf") else f"from {least} to {most}"
        raise InputError(f"{key}={value} must be a {'whole ' * whole}number {span}.")
    return value


def choice(key: str, value: Any, options: Sequence[Any]) -> Any:
    if value not in options:
        raise InputError(f"{key}={value} is unknown. {suggest(str(value), map(str, options))}")
    return value


def listed(value: Any) -> list[str]:
    """A setting that holds one text or a list of them."""
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def group_options(group: str) -> list[str]:
    return sorted(file.stem for file in (CONFIGS / group).glob("*.yaml"))


@contextmanager
def own_hydra(name: str) -> Iterator[Any]:
    """Hydra, set up for hlf's configs."""
    callers = GlobalHydra.instance().hydra  # hlf.train may be called from another Hydra program
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_dir(str(CONFIGS), name, version_base="1.3"):
            yield GlobalHydra.instance().hydra
    finally:
        GlobalHydra.instance().hydra = callers


def _compose(command: str, overrides: Sequence[str]) -> DictConfig:
    with own_hydra(command):
        return hydra.compose(command, list(overrides))


def _explain(command: str, overrides: Sequence[str], error: Exception) -> str:
    groups = [o for o in overrides if (CONFIGS / key_of(o)).is_dir() and o[0] not in "+~"]
    for override in groups:
        value, options = override.partition("=")[2], group_options(key_of(override))
        if value not in options and "/" not in key_of(override) and "," not in value:
            hint = " For your own labels, use data.path=." * (key_of(override) == "data")
            return f"{override} is unknown. {suggest(value, options)}{hint}"
    if "Ambiguous value" in str(error):
        return f"{first_line(error)} Add -m to sweep over the values, or write a list as [a,b]."
    if wrong := re.search(r"Could not (?:override|delete from config\.) '([^']+)'", str(error)):
        known = list(_keys(_compose(command, [o for o in groups if key_of(o) != wrong[1]])))
        same_leaf = [key for key in known if key.endswith(f".{wrong[1]}")]
        advice = suggest(wrong[1], same_leaf or known)
        return f'`hlf {command}` has no key "{wrong[1]}". {advice}'
    return f"Cannot read the overrides {' '.join(map(readable, overrides))}: {first_line(error)}"


def _keys(config: DictConfig, prefix: str = "") -> Iterator[str]:
    for key, value in config.items_ex(resolve=False):
        if key != "_target_":
            yield f"{prefix}{key!s}"
        if isinstance(value, DictConfig):
            yield from _keys(value, f"{prefix}{key!s}.")


def _require_effect(config: DictConfig, override: str) -> None:
    key = key_of(override)
    root = key.partition(".")[0]
    if root == "fusion" and len(config.channels) == 1:
        if not config.fusion._target_.endswith(_COMBINING_RULES):
            raise InputError(
                f"{override} would change nothing: this system has one channel, so there is "
                "nothing to fuse. Leave it out, or try experiment=karlsruhe."
            )
    elif _acts_through_channels(override) and not _is_used(config, key):
        raise InputError(
            f"{readable(override)} would change nothing: no channel of this system uses {key}. "
            "Leave it out, or choose an experiment or detector that does; --help shows the config."
        )


def _acts_through_channels(override: str) -> bool:
    root = key_of(override).partition(".")[0]
    added = override.startswith("+") and not override.startswith("++")
    if added and not (CONFIGS / root).is_dir():  # hlf reads no new key unless a channel does
        return root not in ("channels", "ranking") and not root.startswith("hydra")
    return root in _PARTS and not override.startswith("~")


def _is_used(config: DictConfig, key: str) -> bool:
    changed = copy.deepcopy(config)
    OmegaConf.update(changed, key, "changed", merge=False)
    try:
        return _system(changed) != _system(config)
    except OmegaConfBaseException:  # something refers to a key below it
        return True


def _system(config: DictConfig) -> Any:
    plain: Any = OmegaConf.to_container(config, resolve=True)
    channels = [_full_channel(channel, plain["detector"]) for channel in plain["channels"].values()]
    return channels, plain["fusion"]


def _full_channel(channel: Any, detector: Any) -> Settings:
    """Spell out a channel, which may name one ``descriptor`` directly and omit its detector."""
    if not isinstance(channel, dict) or not channel.keys() & {"features", "descriptor"}:
        raise InputError(f"A channel needs a descriptor or a list of features, not {channel}.")
    rest = {key: value for key, value in channel.items() if key != "detector"}
    return {
        "_target_": "hlf.models.channel.Channel",
        "features": [
            {"_target_": "hlf.models.channel.Feature", **feature}
            for feature in rest.get("features", [rest])
        ],
        "detector": channel.get("detector", detector),
    }
