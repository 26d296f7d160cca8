"""What Hydra's launchers leave to the program: sharing out a node, and minding queued jobs."""

import io
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO
from unittest import mock

from hlf.cache.claims import wait_for_one
from hlf.devices import cores, usable_gpus
from hlf.errors import InputError
from hlf.report.terminal import Terminal

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_POLL_S = 0.5
_last_gpu = 0


def jobs_at_once(device: str) -> int:
    """One for each GPU that jobs may use or, with none, for each core."""
    return len(usable_gpus(device)) or cores()


@contextmanager
def place_on_node(
    launcher: str, title: str, device: str, folder: Path, visible_gpus: str | None
) -> Iterator[str]:
    """Give a job its device, and its turn, where the launcher runs several on one node.

    Args:
        folder: Where the jobs keep their claims.
        visible_gpus: ``CUDA_VISIBLE_DEVICES`` as the sweep was given it.
    """
    with ExitStack() as stack:
        if launcher.endswith("submitit_launcher.LocalLauncher"):
            # It starts every job at once, and shows them all either no GPU or the same one.
            os.environ.pop(VISIBLE_GPUS, None)
            os.environ.update({} if visible_gpus is None else {VISIBLE_GPUS: visible_gpus})
            os.environ.setdefault("OMP_NUM_THREADS", "1")
            stack.enter_context(wait_for_one([folder / f"core{i}" for i in range(cores())])[1])
        elif launcher.endswith("JoblibLauncher"):
            stack.enter_context(redirect_stdout(_Titled(sys.stdout, title)))
            stack.enter_context(redirect_stderr(_Titled(sys.stderr, title)))
        else:
            yield device
            return
        yield stack.enter_context(gpu_slot(device, folder))


@contextmanager
def gpu_slot(device: str, folder: Path) -> Iterator[str]:
    """Hold a GPU that no other job is using, waiting for one if need be.

    A job's number would not do: jobs take different times, so two would meet on one GPU.
    """
    global _last_gpu
    if ":" in device or not (gpus := usable_gpus(device)):
        yield device
        return
    # A worker keeps to its GPU if it can, since each that it has touched holds memory for it.
    order = sorted(gpus, key=lambda index: index != _last_gpu)
    at, claim = wait_for_one([folder / f"gpu{index}" for index in order])
    _last_gpu = order[at]
    with claim:
        try:
            yield f"cuda:{order[at]}"
        finally:
            import torch

            torch.cuda.empty_cache()


@contextmanager
def supervising_submitit() -> Iterator[None]:
    """Wait for all the jobs that are queued in this context, and cancel them on Ctrl-C.

    Hydra's launcher keeps its jobs to itself, and stops waiting at the first that is lost.
    """
    from submitit import AutoExecutor
    from submitit.core.utils import FailedJobError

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
    terminal = Terminal()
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


class _Titled(io.TextIOBase):
    """Writes whole lines, each led by a job's title. Being no terminal, it is sent no bars."""

    def __init__(self, stream: TextIO, title: str) -> None:
        self._stream, self._title, self._begun = stream, title, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        self._stream.write("".join(f"[{self._title}] {line}\n" for line in lines if line.strip()))
        self._stream.flush()
        return len(text)
