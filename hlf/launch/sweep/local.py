"""What Hydra's launchers leave to the program: sharing out a node, and ending with the sweep."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TextIO

from hlf.devices import usable_gpus
from hlf.extraction.cache.claims import wait_for_one
from hlf.processes import cores, end_with

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_last_gpu = 0


def jobs_at_once(device: str) -> int:
    """One for each GPU that jobs may use or, with none, for each core."""
    return len(usable_gpus(device)) or cores()


@contextmanager
def place_on_node(
    launcher: str, title: str, device: str, folder: Path, visible_gpus: str | None, sweep: int
) -> Iterator[str]:
    """Give a job its device, and its turn, where the launcher runs several on one node.

    Args:
        folder: Where the jobs keep their claims.
        visible_gpus: ``CUDA_VISIBLE_DEVICES`` as the sweep was given it.
        sweep: The process that launched the job.
    """
    with ExitStack() as stack:
        if launcher.endswith("LocalLauncher"):
            end_with(sweep)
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


class _Titled(io.TextIOBase):
    """Writes whole lines, each led by a job's title. Being no terminal, it is sent no bars."""

    def __init__(self, stream: TextIO, title: str) -> None:
        self._stream, self._title, self._begun = stream, title, ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        self._stream.write("".join(f"[{self._title}] {line}\n" for line in lines if line.strip()))
        self._stream.flush()
        return len(text)
