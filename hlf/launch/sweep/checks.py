"""What can be found wrong with a sweep before any of its jobs is queued."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override
from hydra.errors import HydraException
from omegaconf import DictConfig

from hlf.component import build
from hlf.devices import usable_gpus
from hlf.errors import InputError
from hlf.launch.commands import COMMANDS
from hlf.launch.config import CONFIGS, compose, group_options, resolve
from hlf.launch.job import Job
from hlf.launch.overrides import defines_run, key_of, readable
from hlf.launch.run_folder import difference_of, read_record
from hlf.media.folders import RUN_RECORD

SEARCH_PATH = "hydra.searchpath"
_READ = ("data", "model", "run", "qrels")
_SPLITTING, _SPLIT_KEYS = ("train", "paper"), ("split.", "validation.")
_ON_THIS_MACHINE = ("basic", "local", "joblib", "submitit_local")


def check_sweep(command: str, overrides: Sequence[str]) -> tuple[set[str], DictConfig]:
    """Refuse mistyped and idle overrides and an unusable device, and fetch pretrained weights.

    Gives the swept keys and the first job's config.
    """
    parsed = [(text, _parse(text)) for text in overrides]
    swept = {key_of(text) for text, override in parsed if override.is_sweep_override()}
    if idle := sorted(key for key in swept if not defines_run(key)):
        raise InputError(f"{idle[0]}= takes one value for the whole sweep.")
    choices = [_choices(*pair) for pair in parsed if _is_for_jobs(pair[0])]
    # Only groups and weights decide which parts a system has, so other keys keep their first value.
    shaping = {key for key in swept if (CONFIGS / key).is_dir() or key.endswith("weights")}
    systems = itertools.product(*(c if key_of(c[0]) in shaping else c[:1] for c in choices))
    configs = [(compose(command, system), system) for system in systems]
    for config, _ in configs:
        for spec in _pretrained(resolve(config, [])):
            build(spec).resources()
    for at in range(len(choices)):  # in detector=mlp,svm trainer.patience=3, the MLP is enough
        _require_any(partial(resolve, config, [system[at]]) for config, system in configs)
    if command in _SPLITTING and any(key_of(o).startswith(_SPLIT_KEYS) for o in overrides):
        tables = itertools.product(*(c if "data" in key_of(c[0]) else c[:1] for c in choices))
        _require_any(partial(_require_open_split, command, table) for table in tables)
    launchers = (text.partition("=")[2] for text in overrides if key_of(text) == "hydra/launcher")
    if next(launchers, "basic") in _ON_THIS_MACHINE:
        usable_gpus(configs[0][0].device)
    return swept, configs[0][0]


def outdated_job(command: str, fixed: Sequence[str], folder: Path) -> str | None:
    """How a sweep's finished jobs differ from what they would be now. New ones must not join them.

    One job speaks for all that read the same files.
    """
    records = (read_record(file.parent) for file in sorted(folder.glob(f"*/{RUN_RECORD}")))
    finished = [r for r in records if r.get("files") and r.get("inputs") and "swept" in r]
    common = list(filter(_is_for_jobs, fixed))
    for record in {str([r["config"].get(key) for key in _READ]): r for r in finished}.values():
        with suppress(InputError):  # its jobs will say so, if this launch has any
            inputs = _inputs(command, compose(command, [*common, *record["swept"]]))
            if difference := difference_of(record["inputs"], inputs, "inputs"):
                return difference
    return None


def _inputs(command: str, config: DictConfig, overrides: Sequence[str] = ()) -> dict[str, str]:
    """Read a job's labels, and refuse what the job would refuse before it describes anything."""
    job = Job(command, resolve(config, []) | {"device": "cpu"}, overrides)
    return COMMANDS[command].load().inputs(job)


def _is_for_jobs(override: str) -> bool:
    return key_of(override) == SEARCH_PATH or not key_of(override).startswith("hydra")


def _parse(override: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot read the override {readable(override)}: {reason}") from error


def _choices(text: str, override: Override) -> list[str]:
    if not override.is_sweep_override():
        return [text]
    sweep = override.value()
    if isinstance(sweep, IntervalSweep):
        values = [str(sweep.start)]
    elif isinstance(sweep, Glob):
        values = sweep.filter(group_options(key_of(text)))
    else:
        values = list(override.sweep_string_iterator())
    if not values:
        raise InputError(f"{text} sweeps over no values.")
    return [f"{override.get_key_element()}={value}" for value in values]


def _require_any(checks: Iterable[Callable[[], object]]) -> None:
    """Raise the first check's error, unless one of them passes."""
    errors = []
    for check in checks:
        try:
            check()
            return
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _require_open_split(command: str, overrides: Sequence[str]) -> None:
    """Refuse overrides of what the data's own split has settled."""
    config = compose(command, overrides)
    try:
        _inputs(command, config)
    except InputError:  # a fault of this job alone, such as its concept, must not stop the others
        return
    _inputs(command, config, overrides)


def _pretrained(spec: Any) -> Iterator[dict[str, Any]]:
    if isinstance(spec, dict) and spec.keys() >= {"_target_", "weights"}:
        yield spec
    elif isinstance(spec, dict | list):
        for item in spec.values() if isinstance(spec, dict) else spec:
            yield from _pretrained(item)
