"""Running batches side by side, so that decoding and computing overlap and all cores are busy.

A DataLoader would not serve: its workers are always processes, where a GPU and users' own
descriptors need threads, and it cannot retry a batch that ran out of memory.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import psutil
import torch

from hlf.component import registered
from hlf.descriptors.base import Descriptor, Size
from hlf.errors import is_out_of_memory
from hlf.extraction.loading import Described, describe_files
from hlf.processes import cores, end_with

_WORKING_BYTES_PER_PIXEL = 600
_CPU_BATCH_PIXELS = 420_000  # larger batches fall out of the processor's caches
_GPU_WORKERS = 3  # one computes while the others decode and copy
_MOST_DECODERS = 16  # more only queue for the interpreter
_BATCHES_WORTH_A_PROCESS = 8


class Workers:
    """On a CPU every core runs a batch of its own, which scales better than splitting each op.

    Threads would queue for the interpreter between the many short ops, so long jobs fork.
    """

    def __init__(
        self, descriptors: Sequence[Descriptor], size: Size, device: torch.device, keyframes: int
    ) -> None:
        self._cores, on_gpu = torch.get_num_threads(), device.type == "cuda"
        self.count = count = _GPU_WORKERS if on_gpu else min(self._cores, keyframes)
        free = torch.cuda.mem_get_info(device)[0] if on_gpu else psutil.virtual_memory().available
        pixels = free // (2 * count * _WORKING_BYTES_PER_PIXEL)
        fitting = (pixels if on_gpu else min(pixels, _CPU_BATCH_PIXELS)) // (size[0] * size[1])
        self.batch_size = max(1, min(fitting, -(-keyframes // count)))
        is_long = keyframes >= _BATCHES_WORTH_A_PROCESS * count * self.batch_size
        self._pool: Executor
        if is_long and count > 1 and not on_gpu and _can_fork(descriptors):
            context = multiprocessing.get_context("fork")
            self._pool = ProcessPoolExecutor(count, context, _start_process, (os.getpid(),))
            self._pool.submit(int)  # forks now, before any claim is held or thread is at work
        else:
            threads = max(1, self._cores // count)
            self._pool = ThreadPoolExecutor(count, "", torch.set_num_threads, (threads,))
        # Launchers limit PyTorch's threads, which says nothing of the cores that can feed a GPU.
        self._decoders = ThreadPoolExecutor(min(cores(), _MOST_DECODERS) if on_gpu else 1)
        each = self._decoders.map if on_gpu else map
        self._describe = partial(describe_files, size=size, device=device, each=each)
        if on_gpu:  # PyTorch loads its solvers at their first use, which fails if two threads do
            torch.linalg.cholesky_ex(torch.ones(1, 1, device=device))

    def describe(
        self, files: Sequence[tuple[str, bytes]], descriptors: Sequence[Descriptor]
    ) -> Iterator[Described]:
        """Batch by batch, in order. Once one runs out of memory, all are half as long."""
        task = partial(self._describe, descriptors=descriptors)
        while files:
            length = min(self.batch_size, len(files))
            batches = [files[start : start + length] for start in range(0, len(files), length)]
            try:
                for described in self._pool.map(task, batches):
                    files = files[length:]
                    yield described
            except (RuntimeError, MemoryError) as error:
                if length == 1 or not is_out_of_memory(error):
                    raise
                self.batch_size = min(self.batch_size, length // 2)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._decoders.shutdown()
        torch.set_num_threads(self._cores)


def _can_fork(descriptors: Sequence[Descriptor]) -> bool:
    """Others' code may not survive a fork, and each process would load its own weights."""
    parts = [part for descriptor in descriptors for part in descriptor.chain()]
    plain = all(registered(type(part)) and not part.resources() for part in parts)
    return plain and sys.platform == "linux" and not multiprocessing.current_process().daemon


def _start_process(parent: int) -> None:
    torch.set_num_threads(1)  # the parent's OpenMP threads are not here
    # Ctrl-C and Slurm's warnings are for the parent to act on.
    for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    end_with(parent)
