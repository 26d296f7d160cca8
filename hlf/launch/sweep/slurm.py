"""What to ask of Slurm, and minding the jobs that submitit has queued."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from omegaconf import DictConfig
from submitit import AutoExecutor, SlurmJob
from submitit.core.utils import FailedJobError
from submitit.slurm.slurm import SlurmInfoWatcher

from hlf.errors import InputError
from hlf.report.terminal import Terminal

_POLL_S, _SACCT_EVERY_S = 0.5, 60
# Each default of hlf's, and the options of sbatch that ask for the same thing.
_REPLACED_BY = {
    "gpus_per_node": ("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket"),
    "mem_gb": ("mem", "mem_per_cpu", "mem_per_gpu"),
    "cpus_per_task": ("cpus_per_task", "cpus_per_gpu"),
}
_FINAL_STATES = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "REVOKED", "TIMEOUT"),
)


def slurm_default(key: str, value: int, *, _parent_: DictConfig, _root_: DictConfig) -> int | None:
    """A resolver: ``value``, unless the job has no use for it or asks for it in another way."""
    given = {name: _parent_[name] for name in _parent_ if name not in _REPLACED_BY}
    given |= {name.replace("-", "_"): it for name, it in _parent_.additional_parameters.items()}
    if key == "gpus_per_node" and (_root_.device == "cpu" or "gpu" in str(given["gres"])):
        return None
    return None if any(given.get(name) is not None for name in _REPLACED_BY[key]) else value


class _PatientWatcher(SlurmInfoWatcher):
    """submitit's own takes any state that it does not know, such as SUSPENDED, for the end."""

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode).upper().startswith(_FINAL_STATES)


@contextmanager
def supervising_submitit() -> Iterator[None]:
    """Wait for all the jobs that are queued in this context, and cancel them on Ctrl-C.

    Hydra's launcher keeps its jobs to itself, and stops waiting at the first that is lost.
    """
    logging.getLogger("submitit").setLevel(logging.ERROR)  # its warnings repeat Slurm's own
    submit = AutoExecutor.map_array

    def submit_and_wait(executor: Any, *arguments: Any) -> list[Any]:
        try:
            jobs = submit(executor, *arguments)
        except FailedJobError as error:
            raise InputError(
                f"Slurm refused the jobs: {str(error).strip()}\n"
                "Check the hydra.launcher keys, such as partition, gpus_per_node and mem_gb."
            ) from error
        _wait_for(jobs, executor.folder.parent)
        return jobs

    try:
        with mock.patch.object(AutoExecutor, "map_array", submit_and_wait):
            yield
    except RuntimeError as error:
        if 'Could not detect "srun"' not in str(error):
            raise
        raise InputError(
            "Slurm's srun is not on the PATH. Start the sweep on a cluster's login node, "
            "or use hydra/launcher=local."
        ) from error


def _wait_for(jobs: list[Any], logs: Path) -> None:
    terminal, watcher = Terminal(), _PatientWatcher(_SACCT_EVERY_S)
    for job in jobs:
        if isinstance(job, SlurmJob):
            job.watcher = watcher
            watcher.register_job(job.job_id)
    try:
        terminal.note(f"Queued {len(jobs):,} job(s). Their logs are in {logs}")
        with terminal.progress("Jobs", len(jobs)) as advance:
            while jobs:
                time.sleep(_POLL_S)
                unfinished = [job for job in jobs if not job.done()]
                advance(len(jobs) - len(unfinished))
                jobs = unfinished
    except KeyboardInterrupt:
        for job in reversed(jobs):  # or each cancelled job would make room for the next to start
            job.cancel(check=False)
        raise
