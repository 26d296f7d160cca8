"""``from=RUN``: the overrides that give an earlier run's settings again."""

import os
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser

from hlf.errors import InputError
from hlf.files import user_path
from hlf.launch.config import CONFIGS, compose, listed, resolve, why_idle
from hlf.launch.overrides import PATHS, defines_run, key_of, literal
from hlf.launch.run_folder import read_record


def with_earlier_run(overrides: Iterable[str]) -> list[str]:
    overrides = list(overrides)
    given = {key_of(override): override for override in overrides}
    if "from" not in given:
        return overrides
    folder = user_path(_value(given.pop("from"))[0])
    record = read_record(folder)
    if "overrides" not in record:
        raise InputError(f"from={folder} is not a training run's folder: it has no such run.json.")
    typed = record["overrides"]
    earlier = {key_of(o): o for o in typed if defines_run(o) or key_of(o) == "hydra.searchpath"}
    # Defaults and config files may have changed since.
    today = resolve(compose("train", [*earlier.values()]), ())["keys"]
    for key, value in record.get("keys", {}).items():
        if defines_run(key) and today.get(key, value) != value:
            earlier[key] = f"{key}={literal(value)}"
    started_in = folder.resolve() / record.get("started_in", ".")
    for key in earlier.keys() & PATHS if "started_in" in record else ():
        paths = _value(earlier[key])
        moved = [os.path.relpath(started_in / p) if (started_in / p).exists() else p for p in paths]
        if list(map(os.path.abspath, moved)) != list(map(os.path.abspath, paths)):
            earlier[key] = f"{key}={literal(moved if len(moved) > 1 else moved[0])}"
    # Another choice for a group, such as detector=svm, comes with its own settings.
    groups = tuple(f"{k}." for k in given if (CONFIGS / k).is_dir() and given[k] != earlier.get(k))
    kept = {k: o for k, o in earlier.items() if k not in given and not k.startswith(groups)}
    chosen = [o for k, o in given.items() if o[0] == "~" or (f"{k}." in groups and "," not in o)]
    config = compose("train", [*kept.values(), *chosen])
    return [*(o for o in kept.values() if not why_idle(config, o)), *given.values()]


def _value(override: str) -> list[str]:
    return listed(OverridesParser.create().parse_override(override).value())
