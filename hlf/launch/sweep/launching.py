"""Sweeps, through Hydra's sweepers and launchers."""

import functools
import logging
import re
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf

from hlf.digests import digest
from hlf.errors import InputError
from hlf.launch.config import own_hydra
from hlf.launch.job import output_folder
from hlf.launch.overrides import defines_run, key_of, literal, readable
from hlf.launch.run_folder import RunFolder, read_record
from hlf.launch.sweep.checks import check_sweep, outdated_job
from hlf.launch.sweep.jobs import Jobs, jobs_at_once
from hlf.launch.sweep.slurm import slurm_default

_SUMMARIZED = ("train", "eval")
_MAX_LISTED = 5
_LAUNCHERS = "hydra_plugins.hlf_launchers"  # has a subclass of each of these, by the same name
_REPLACED = re.compile(r"hydra_plugins\.hydra_(?:joblib|submitit)_launcher\.\w+\.(\w+)")


def run_sweep(command: str, overrides: Sequence[str]) -> None:
    swept, first = check_sweep(command, overrides)
    output = output_folder(command, first.output, overrides).absolute()
    given = {key_of(override) for override in overrides}
    # One further value of a key that this folder sweeps extends the sweep too.
    swept |= given & set(read_record(output).get("config", {}).get("swept", ()))
    fixed = [override for override in overrides if key_of(override) not in swept]
    identity = {
        "fixed": sorted(readable(override) for override in fixed if defines_run(override)),
        "swept": sorted(swept),
    }
    outdated = functools.partial(outdated_job, command, fixed)
    folder = RunFolder(output, f"{command} sweep", identity, first.output is None, outdated)
    with folder.opened():
        output, files = folder.folder, _launcher_folder(folder.folder)
        jobs = Jobs(command, given - swept | {"output"}, files / uuid.uuid4().hex)
        arguments = [
            f"hydra.sweep.dir={literal(files)}",
            *["hydra.sweeper.direction=maximize"] * ("hydra/sweeper=optuna" in overrides),
            *(override for override in overrides if key_of(override) != "output"),
            f"output={literal(output)}",
        ]
        try:
            trouble = _launch(jobs, arguments, files)
            count, failures = jobs.outcome()
        finally:
            shutil.rmtree(jobs.ledger, ignore_errors=True)
        if command in _SUMMARIZED and count > len(failures):
            from hlf.launch.sweep.summary import summarize_sweep

            summarize_sweep(output)
        if failures or trouble:
            raise InputError(_report(count, failures, trouble, output))


def _launcher_folder(output: Path) -> Path:
    """Inside the sweep's folder, unless Slurm would take its name for a pattern such as %3A."""
    plain = next(p for p in (output, *output.parents) if not {"%", "\\"} & set(str(p)))
    return plain / ".launcher" / ("" if plain == output else digest(str(output)))


def _launch(jobs: Jobs, arguments: Sequence[str], files: Path) -> str | None:
    """Run all the jobs. Gives what the launcher had to complain of, if anything."""
    from joblib.externals.loky.process_executor import TerminatedWorkerError
    from submitit.core.utils import UncompletedJobError

    while True:
        try:
            _run_hydra(jobs, arguments)
            return None
        except HydraException as error:
            raise InputError(" ".join(str(error).strip().splitlines()[:2])) from error
        except UncompletedJobError:
            return f"The launcher lost a job. Its logs are in {files / '.submitit'}."
        except TerminatedWorkerError:  # joblib gives up all of its workers when one is killed
            if not jobs.blame_running():
                return "A worker process was killed between jobs."


def _run_hydra(jobs: Jobs, arguments: Sequence[str]) -> None:
    OmegaConf.register_new_resolver("hlf.jobs_at_once", jobs_at_once, replace=True)
    OmegaConf.register_new_resolver("hlf.slurm_default", slurm_default, replace=True)
    # Sweepers say through logging what they try and find.
    logging.getLogger("hydra_plugins.hydra_optuna_sweeper").setLevel(logging.INFO)
    logging.basicConfig(format="%(message)s")
    # Not through hydra.main, whose argument parser fails on Python 3.14.
    with own_hydra(jobs.command) as hydra:
        launcher = hydra.compose_config(jobs.command, arguments, RunMode.MULTIRUN).hydra.launcher
        if own := _REPLACED.fullmatch(launcher._target_):
            arguments = [*arguments, f"hydra.launcher._target_={_LAUNCHERS}.{own[1]}"]
        hydra.multirun(jobs.command, jobs.run, [*arguments, "hydra.mode=MULTIRUN"])


def _report(count: int, failures: dict[str, str], trouble: str | None, output: Path) -> str:
    by_reason: dict[str, list[str]] = {}
    for title, reason in sorted(failures.items()):
        by_reason.setdefault(reason, []).append(title)
    lines = [f"{len(failures)} of {count} jobs failed."] * bool(failures)
    for reason, (title, *others) in list(by_reason.items())[:_MAX_LISTED]:
        lines.append(f"  {title}{f' and {len(others)} more' * bool(others)}: {reason}")
    lines += [trouble] if trouble else []
    if count > len(failures):
        lines.append(f"The finished jobs are kept in {output}. The same command does the rest.")
    return "\n".join(lines)
