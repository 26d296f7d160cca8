"""What to ask of Slurm, and minding the jobs that submitit has queued."""

import logging
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.singleton import Singleton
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
_GPU_RESOURCE = re.compile(r"\b(gpu|shard|mps)\b")  # the last two are shares of a GPU
_FINAL_STATES = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "REVOKED", "TIMEOUT"),
)


def slurm_default(key: str, value: int, *, _parent_: DictConfig, _root_: DictConfig) -> int | None:
    """A resolver: ``value``, unless the job has no use for it or asks for it in another way."""
    given = {str(name): _parent_[name] for name in _parent_ if name not in _REPLACED_BY}
    given |= {name.replace("-", "_"): it for name, it in _parent_.additional_parameters.items()}
    resources = " ".join(str(it) for name, it in given.items() if re.match("gres$|tres_per", name))
    if key == "gpus_per_node" and (_root_.device == "cpu" or _GPU_RESOURCE.search(resources)):
        return None
    return None if any(given.get(name) is not None for name in _REPLACED_BY[key]) else value


class _PatientWatcher(SlurmInfoWatcher):
    """submitit's own takes any state that it does not know, such as SUSPENDED, for the end."""

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return self.get_state(job_id, mode).upper().startswith(_FINAL_STATES)


def launch(launcher: Any, cluster: str, overrides: Sequence[Sequence[str]], first: int) -> Any:
    """Hydra's own launcher keeps its jobs to itself, and gives up at the first that is lost."""
    logging.getLogger("submitit").setLevel(logging.ERROR)  # its warnings repeat Slurm's own
    if cluster == "slurm" and not shutil.which("srun"):
        raise InputError(
            "Slurm's srun is not on the PATH. Start the sweep on a cluster's login node, "
            "or use hydra/launcher=local."
        )
    keys, state = dict(launcher.params), Singleton.get_state()
    folder, requeues = keys.pop("submitit_folder"), keys.pop("max_num_timeout", 0)
    executor = AutoExecutor(folder, cluster, slurm_max_num_timeout=requeues)
    executor.update_parameters(**{f"{cluster}_{key}": value for key, value in keys.items()})
    calls = [(list(o), "hydra.sweep.dir", n, str(n), state) for n, o in enumerate(overrides, first)]
    try:
        jobs = executor.map_array(launcher, *zip(*calls, strict=True))
    except FailedJobError as error:
        raise InputError(
            f"Slurm refused the jobs: {str(error).strip()}\n"
            "Check the hydra.launcher keys, such as partition, gpus_per_node and mem_gb."
        ) from error
    _wait_for(jobs, executor.folder.parent)
    return [job.results()[0] for job in jobs]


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
