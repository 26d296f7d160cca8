"""Running batches side by side, so that decoding and computing overlap and all cores are busy."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import psutil
import torch

from hlf.component import registered
from hlf.descriptors.base import Descriptor, Size
from hlf.extraction.batches import Described, describe_files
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
        self._size, self._device = size, device
        self._cores = torch.get_num_threads()
        on_gpu = device.type == "cuda"
        count = _GPU_WORKERS if on_gpu else min(self._cores, keyframes)
        free = torch.cuda.mem_get_info(device)[0] if on_gpu else psutil.virtual_memory().available
        pixels = free // (2 * count * _WORKING_BYTES_PER_PIXEL)
        fitting = (pixels if on_gpu else min(pixels, _CPU_BATCH_PIXELS)) // (size[0] * size[1])
        self.batch_size = max(1, min(fitting, -(-keyframes // count)))
        is_long = keyframes >= _BATCHES_WORTH_A_PROCESS * count * self.batch_size
        self._pool: Executor
        if is_long and count > 1 and not on_gpu and _can_fork(descriptors):
            context = multiprocessing.get_context("fork")
            self._pool = ProcessPoolExecutor(count, context, _start_process, (os.getpid(),))
        else:
            threads = max(1, self._cores // count)
            self._pool = ThreadPoolExecutor(count, "", torch.set_num_threads, (threads,))
        # Launchers limit PyTorch's threads, which says nothing of the cores that can feed a GPU.
        self._decoders = ThreadPoolExecutor(min(cores(), _MOST_DECODERS) if on_gpu else 1)
        if on_gpu:  # PyTorch loads its solvers at their first use, which fails if two threads do
            torch.linalg.cholesky_ex(torch.ones(1, 1, device=device))
        self._room = threading.Semaphore(2 * count)

    def submit(
        self, files: Sequence[str], keys: Sequence[bytes], descriptors: Sequence[Descriptor]
    ) -> Future[Described]:
        """Start a batch, after waiting for room, so that a job claims little ahead of its work."""
        self._room.acquire()
        each = self._decoders.map if self._device.type == "cuda" else map
        arguments = files, keys, descriptors, self._size, self._device, each
        future = self._pool.submit(describe_files, *arguments)
        future.add_done_callback(self._finished)
        return future

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._decoders.shutdown()
        torch.set_num_threads(self._cores)

    def _finished(self, future: Future[Described]) -> None:
        if not future.cancelled() and not future.exception() and future.result().fitting:
            self.batch_size = min(self.batch_size, future.result().fitting or 1)
        self._room.release()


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
