"""Composing a command's config, and refusing overrides that are mistyped or change nothing."""

import copy
import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import hydra
from annotated_types import Ge, Interval, MinLen
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hlf.component import Count, Positive, checked
from hlf.errors import InputError, first_line, suggest
from hlf.launch.overrides import key_of, readable

_PACKAGE = Path(__file__).resolve().parents[1]
CONFIGS = next(p for p in (_PACKAGE / "configs", _PACKAGE.parent / "configs") if p.is_dir())

# Keys that act only through the channels and the fusion rule that refer to them.
_PARTS = (
    *("regions", "mpeg7", "thesaurus", "backbone", "features"),
    *("detector", "trainer", "sampling"),
)
# Below these, keys may be added and removed: each is read, or refused when its part is built.
_OPEN = ("channels", "fusion", "embedding", "logger", "ranking.numbers", "data.scenes", *_PARTS)
_CHANNEL_KEYS = ("features", "detector")
_COMBINING = ("learned", "correlation")  # fusion rules that act on one channel too

_RATIOS = Annotated[tuple[Positive, ...], MinLen(1)]
# The types of the keys that belong to no part. A part's settings are checked when it is built.
_TYPES: dict[str, Any] = {
    "seed": Annotated[int, Interval(ge=0, le=2**32)],
    **dict.fromkeys(("split.seed", "split.fold", "shard"), Annotated[int, Ge(0)]),
    **dict.fromkeys(("shards", "protocol.draws", "ranking.run_length"), Count),
    **dict.fromkeys(("protocol.train_ratios", "protocol.test_ratios"), _RATIOS),
    **dict.fromkeys(("prune.idle_days", "prune.max_gb"), Annotated[float, Ge(0)] | None),
    **dict.fromkeys(("trust_code", "ranking.prior_cut"), bool),
    "split.test_share": Annotated[float, Interval(ge=0, le=0.99)],
    "split.folds": Annotated[int, Interval(ge=2, le=100)] | None,
    "split.by": Literal["video", "shot"],
    "validation.folds": Annotated[int, Interval(ge=2, le=20)],
    "data.source": Literal["files", "places365"],
    "data.blank": Literal["unjudged", "absent"],
}

Settings = dict[str, Any]


def compose(command: str, overrides: Sequence[str]) -> DictConfig:
    try:
        _refuse_unread_keys(command, overrides)
        return _compose(command, overrides)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_explain(command, overrides, error)) from error


def resolve(config: DictConfig, overrides: Sequence[str]) -> Settings:
    """The config as plain, checked values, without the parts that only serve to be referred to.

    A system's ``keys`` are all its settings in their dotted form, as overrides name them.
    """
    for key in sorted(OmegaConf.missing_keys(config)):
        raise InputError(f"{key}= is required. --help shows an example.")
    try:
        settings: Any = OmegaConf.to_container(config, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"Cannot resolve {error.full_key}: {first_line(error)}") from error
    for key in _TYPES.keys() & set(_keys(config)):
        checked(key, functools.reduce(dict.__getitem__, key.split("."), settings), _TYPES[key])
    if "features" not in settings:
        return settings
    if not isinstance(settings.get("channels"), dict):
        raise InputError("The experiment has no channels. Does it start with # @package _global_?")
    settings["channels"] = _channels(settings)
    settings["feature_names"] = [
        next((name for name, known in settings["features"].items() if _is(feature, known)), own)
        for own, channel in settings["channels"].items()
        for feature in channel["features"]
    ]
    settings["keys"] = dict(_leaves(OmegaConf.to_container(config)))
    for override in overrides:
        if reason := why_idle(config, override):
            raise InputError(f"{readable(override)} would change nothing: {reason}")
    return {key: value for key, value in settings.items() if key not in _PARTS}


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


def _groups(overrides: Sequence[str]) -> list[str]:
    chosen = [o for o in overrides if (CONFIGS / key_of(o)).is_dir() and o[0] not in "+~"]
    return chosen + [o for o in overrides if key_of(o) == "hydra.searchpath"]


def _refuse_unread_keys(command: str, overrides: Sequence[str]) -> None:
    """Hydra lets ``+`` add any key and ``~`` remove any, whether or not hlf reads or needs it."""
    changes = [o for o in overrides if o[:1] in "+~" and not key_of(o).startswith("hydra")]
    known = list(_keys(_compose(command, _groups(overrides)))) if changes else []
    for override in changes:
        key = key_of(override)
        is_open = any(f"{key}.".startswith(f"{part}.") for part in _OPEN if part in known)
        if is_open or (CONFIGS / key).is_dir() or any(f"${{{key}" in o for o in overrides):
            continue
        if key not in known:
            raise InputError(
                f'{readable(override)} would change nothing: `hlf {command}` has no key "{key}". '
                + suggest(key, known)
            )
        if override[0] == "~":
            raise InputError(f"{key} cannot be removed. Leave out {override}, or give it a value.")


def _explain(command: str, overrides: Sequence[str], error: Exception) -> str:
    groups = _groups(overrides)
    for override in groups:
        value, options = override.partition("=")[2], group_options(key_of(override))
        if options and value not in options and "/" not in key_of(override) and "," not in value:
            hint = " For your own labels, use data.path=." * (key_of(override) == "data")
            return f"{override} is unknown. {suggest(value, options)}{hint}"
    if there := re.search(r"An item is already at '([^']+)'", str(error)):
        return f"{there[1]} is a key already. Leave out the + before it."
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


def _leaves(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values, without those that only refer to others."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif "${" not in str(value):
            yield f"{prefix}{key}", value


def why_idle(config: DictConfig, override: str) -> str | None:
    """Why an override changes nothing in a system, if it doesn't."""
    key = key_of(override)
    root = key.partition(".")[0]
    if root == "fusion" and len(config.channels) == 1 and config.fusion._target_ not in _COMBINING:
        return "this system has one channel, so nothing to fuse. Try experiment=karlsruhe."
    if root not in ("channels", *_PARTS) or override[0] == "~" or _is_used(config, key):
        return None
    if key.endswith(".weight"):
        return (
            "a weight above 0 counts only in a channel of several features with detector=ridge or "
            f"svm, as in experiment=handcrafted. Or no channel of this system uses {key}."
        )
    return (
        f"no channel of this system uses {key}. Leave it out, or choose an experiment or detector "
        "that does; --help shows the config."
    )


def _is_used(config: DictConfig, key: str) -> bool:
    changed = copy.deepcopy(config)
    is_part = isinstance(OmegaConf.select(config, key), DictConfig)
    OmegaConf.update(changed, key, {"changed": True} if is_part else "changed", merge=False)
    try:
        return _system(changed) != _system(config)
    except (OmegaConfBaseException, InputError):  # something needs a key below it
        return True


def _system(config: DictConfig) -> Any:
    plain: Any = OmegaConf.to_container(config, resolve=True)
    channels = list(_channels(plain).values())
    for channel in channels:
        if len(channel["features"]) <= 1 or channel["detector"].get("_target_") == "mlp":
            for feature in channel["features"]:
                feature.pop("weight", None)
    return channels, plain["fusion"]


def _is(feature: Settings, known: Any) -> bool:
    return isinstance(known, dict) and feature == {"_target_": "feature", **known}


def _channels(settings: Settings) -> dict[str, Settings]:
    """Those with a feature that has any weight."""
    full = {k: _full_channel(v, settings["detector"]) for k, v in settings["channels"].items()}
    return {name: channel for name, channel in full.items() if channel["features"]}


def _full_channel(channel: Any, detector: Any) -> Settings:
    """Spell out a channel, which may name one ``descriptor`` directly.

    Its detector is the system's, unless it has a ``_target_`` or settings of its own.
    """
    if not isinstance(channel, dict) or not channel.keys() & {"features", "descriptor"}:
        raise InputError(f"A channel needs a descriptor or a list of features, not {channel}.")
    rest = {key: value for key, value in channel.items() if key != "detector"}
    features = rest.pop("features") if "features" in rest else [rest]
    for key in rest if "features" in channel else ():
        hint = " A feature's own are set as in features.edges.weight=0 or thesaurus.k=50."
        raise InputError(f'A channel has no setting "{key}". {suggest(key, _CHANNEL_KEYS)}{hint}')
    if not isinstance(features, list) or not all(isinstance(item, dict) for item in features):
        raise InputError("A channel's features are a list such as [${features.edges}].")
    own = channel.get("detector", {})
    if not isinstance(own, dict):
        raise InputError("A channel's detector takes settings, as in detector.costs=5, not a name.")
    return {
        "_target_": "channel",
        "features": [{"_target_": "feature", **f} for f in features if f.get("weight") != 0],
        "detector": own if "_target_" in own else detector | own,
    }
