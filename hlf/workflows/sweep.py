"""Sweeps, through Hydra's sweepers and launchers."""

import itertools
import logging
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from hlf.cache.versions import digest
from hlf.component import build
from hlf.errors import InputError
from hlf.report.terminal import Terminal
from hlf.workflows.commands import COMMANDS, describe_failure
from hlf.workflows.config import CONFIGS, compose, resolve
from hlf.workflows.job import Job, output_folder
from hlf.workflows.overrides import defines_run, key_of, literal, readable
from hlf.workflows.run_folder import RunFolder

_LAUNCHER_FAILURES = ("TerminatedWorkerError", "UncompletedJobError", "FailedJobError")


def run_sweep(command: str, overrides: Sequence[str]) -> None:
    try:
        parsed = OverridesParser.create().parse_overrides(list(overrides))
    except HydraException as error:
        raise InputError(f"Cannot read the overrides: {str(error).splitlines()[0]}") from error
    pairs = list(zip(overrides, parsed, strict=True))
    fixed = [text for text, override in pairs if not override.is_sweep_override()]
    first = _check_before_queueing(command, fixed, [o for o in parsed if o.is_sweep_override()])
    output = output_folder(command, first.output, overrides).absolute()
    fixed_keys = {key_of(override) for override in fixed} | {"output"}
    identity = {
        "fixed": sorted(readable(override) for override in fixed if defines_run(override)),
        "swept": sorted({key_of(override) for override in overrides} - fixed_keys),
    }

    def job(config: DictConfig) -> Any:
        return _run_job(command, config, fixed_keys)

    arguments = [o for o in overrides if key_of(o) != "output"] + [f"output={literal(output)}"]
    with RunFolder(output, f"{command} sweep", identity).opened():
        try:
            _launch(command, job, arguments, output)
        finally:
            if command in ("train", "eval"):
                from hlf.workflows.summary import summarize_sweep

                summarize_sweep(output)


def _launch(command: str, job: Any, arguments: Sequence[str], output: Path) -> None:
    OmegaConf.register_new_resolver("hlf.slots", _slots, replace=True)
    # Sweepers and launchers say through logging where their files are and what they found.
    for name in ("hydra_plugins.hydra_submitit_launcher", "hydra_plugins.hydra_optuna_sweeper"):
        logging.getLogger(name).setLevel(logging.INFO)
    logging.basicConfig(format="%(message)s")
    # Hydra reads its arguments from sys.argv, and only this variable lets errors reach the caller.
    with (
        mock.patch.object(sys, "argv", [f"hlf {command}", "-m", *arguments]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
    ):
        try:
            hydra.main(str(CONFIGS), command, version_base="1.3")(job)()
        except HydraException as error:
            raise InputError(str(error).strip().splitlines()[0]) from error
        except Exception as error:
            died = type(error).__name__ in _LAUNCHER_FAILURES
            cause = str(error).strip().splitlines()[0] if died else describe_failure(error)
            if "Could not detect" in str(error):
                raise InputError("Slurm's srun is not here. Use hydra/launcher=local.") from error
            if cause is None:
                raise
            raise InputError(
                f"Not every job finished. The first failure: {cause}\nThe finished jobs are kept "
                f"in {output}, and running the sweep again does only the rest."
            ) from error


def _run_job(command: str, config: DictConfig, fixed_keys: set[str]) -> Any:
    hydra_config, terminal = HydraConfig.get(), Terminal()
    overrides = list(hydra_config.overrides.task)
    swept = [override for override in overrides if key_of(override) not in fixed_keys]
    title = " ".join(map(readable, swept))
    terminal.note(f"Job {hydra_config.job.num + 1}: {title}")
    try:
        settings = resolve(config, overrides)
        shares_node = "joblib" in hydra_config.launcher._target_
        with gpu_slot(settings["device"]) if shares_node else nullcontext() as device:
            settings["device"] = device or settings["device"]
            return COMMANDS[command].load()(
                Job(command, settings, overrides, terminal, swept=swept)
            )
    except Exception as error:
        terminal.note(f"Job {title} failed: {describe_failure(error) or repr(error)}")
        raise


@contextmanager
def gpu_slot(device: str) -> Iterator[str]:
    """Hold a GPU that no other job of this sweep is using, waiting for one if need be.

    A job's number would not do: jobs take different times, so two would meet on one GPU.
    """
    import filelock
    import torch

    count = torch.cuda.device_count()
    if device not in ("auto", "cuda") or not count:
        yield device
        return
    sweep = digest(os.getppid(), os.environ.get("CUDA_VISIBLE_DEVICES"))
    for index in itertools.cycle(range(count)):
        lock = filelock.FileLock(Path(tempfile.gettempdir(), f"hlf-{sweep}-gpu{index}.lock"))
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            time.sleep(0.05)
            continue
        try:
            yield f"cuda:{index}"
        finally:
            torch.cuda.empty_cache()  # this process's next job may get another GPU
            lock.release()
        return


def _slots() -> int:
    import joblib
    import torch

    return torch.cuda.device_count() or joblib.cpu_count()


def _check_before_queueing(command: str, fixed: list[str], swept: list[Override]) -> DictConfig:
    """Catch mistyped keys and fetch pretrained weights. Gives the first job's config."""
    choices = [_choices(override) for override in swept]
    firsts = [values[0] for values in choices]
    own = [override for override in fixed if not key_of(override).startswith("hydra")]
    configs = [compose(command, own + firsts)]
    for at, values in enumerate(choices):
        if key_of(values[0]) == "experiment" or key_of(values[0]).endswith("weights"):
            others = firsts[:at] + firsts[at + 1 :]
            configs += [compose(command, [*own, *others, value]) for value in values[1:]]
    for config in configs:
        for spec in _pretrained(resolve(config, [])):
            build(spec).resources()
    return configs[0]


def _choices(override: Override) -> list[str]:
    key, sweep = override.get_key_element(), override.value()
    if isinstance(sweep, IntervalSweep):
        return [f"{key}={sweep.start}"]
    values = [f"{key}={value}" for value in override.sweep_string_iterator()]
    if not values:
        raise InputError(f"{override.input_line} sweeps over no values.")
    return values


def _pretrained(spec: Any) -> Iterator[dict[str, Any]]:
    if isinstance(spec, dict) and spec.keys() >= {"_target_", "weights"}:
        yield spec
    elif isinstance(spec, dict | list):
        for item in spec.values() if isinstance(spec, dict) else spec:
            yield from _pretrained(item)
