"""Running descriptors over image files, with decoding and computing overlapped."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from numpy.typing import NDArray

from hlf.cache.content import hash_file
from hlf.cache.shards import join_rows
from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.descriptors.loading import Loaded, load, stack
from hlf.descriptors.pictures import Preview
from hlf.errors import InputError, is_out_of_memory
from hlf.media.images import UnreadableImage

_WORKING_BYTES_PER_PIXEL = 600
_CPU_BATCH_PIXELS = 420_000  # larger batches fall out of the processor's caches
_GPU_WORKERS = 3  # one computes while the others decode and copy

Values = dict[Descriptor, NDArray[Any]]


@dataclass(frozen=True)
class Described:
    """One batch: for each file the reason why it is unreadable or "", and the rest's values."""

    reasons: list[str]
    values: Values


class Workers:
    """Threads that each take a batch from files to values. Tensor ops release the GIL.

    On a CPU every core runs a batch of its own, which scales better than splitting each op.
    """

    def __init__(self, size: Size, device: torch.device, keyframes: int) -> None:
        self._size, self._device = size, device
        self._cores = torch.get_num_threads()
        on_gpu = device.type == "cuda"
        self.count = _GPU_WORKERS if on_gpu else min(self._cores, keyframes)
        free = torch.cuda.mem_get_info(device)[0] if on_gpu else psutil.virtual_memory().available
        pixels = free // (2 * self.count * _WORKING_BYTES_PER_PIXEL)
        fitting = (pixels if on_gpu else min(pixels, _CPU_BATCH_PIXELS)) // (size[0] * size[1])
        self.batch_size = max(1, min(fitting, -(-keyframes // self.count)))
        self._pool = ThreadPoolExecutor(
            self.count, initializer=torch.set_num_threads, initargs=(self._threads_each(),)
        )
        self._decoders = ThreadPoolExecutor(self._cores)
        self._map: Callable[..., Iterator[Any]] = self._decoders.map if on_gpu else map
        self._room = threading.Semaphore(self.count + 1)

    def _threads_each(self) -> int:
        return max(1, self._cores // self.count)

    def submit(
        self, files: Sequence[str], keys: Sequence[bytes], descriptors: Sequence[Descriptor]
    ) -> Future[Described]:
        """Start a batch, after waiting for room, so that pixels never pile up."""
        self._room.acquire()
        future = self._pool.submit(self._run, files, keys, descriptors)
        future.add_done_callback(lambda _: self._room.release())
        return future

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._decoders.shutdown()
        torch.set_num_threads(self._cores)

    def _run(
        self, files: Sequence[str], keys: Sequence[bytes], descriptors: Sequence[Descriptor]
    ) -> Described:
        own = [part.own_size() for descriptor in descriptors for part in parts_of(descriptor)]
        sizes = list(dict.fromkeys([self._size, *filter(None, own)]))

        def read(file: str, key: bytes) -> Loaded | str:
            outcome: Loaded | str
            try:
                outcome = load(file, sizes, preview=Preview() in descriptors)
            except UnreadableImage as error:
                outcome = error.reason
            if hash_file(file) != key:  # or the old content's key would get the new one's values
                raise InputError(f"{file} changed while it was being read. Run the command again.")
            return outcome

        outcomes = list(self._map(read, files, keys))
        readable = [outcome for outcome in outcomes if isinstance(outcome, Loaded)]
        with self._on_device():
            values = self._describe(readable, descriptors) if readable else {}
        return Described([o if isinstance(o, str) else "" for o in outcomes], values)

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        """Make the job's GPU this thread's current one, as kernels from libraries expect."""
        with torch.cuda.device(self._device if self._device.type == "cuda" else -1):
            yield

    def _describe(self, keyframes: list[Loaded], descriptors: Sequence[Descriptor]) -> Values:
        try:
            return _stored(descriptors, stack(keyframes, self._size, self._device))
        except (RuntimeError, MemoryError) as error:
            if len(keyframes) == 1 or not is_out_of_memory(error):
                raise
        half = len(keyframes) // 2
        self.batch_size = min(self.batch_size, half)
        halves = [
            self._describe(part, descriptors) for part in (keyframes[:half], keyframes[half:])
        ]
        return {d: join_rows([values[d] for values in halves]) for d in descriptors}


def parts_of(descriptor: Descriptor) -> list[Descriptor]:
    """The descriptor and all that it builds on."""
    return [part for _, part in descriptor.walk() if isinstance(part, Descriptor)]


@torch.no_grad()
def _stored(descriptors: Sequence[Descriptor], frames: Frames) -> Values:
    for descriptor in descriptors:
        values = frames[descriptor]
        if values.ndim not in (2, 3) or len(values) != len(frames.images):
            raise InputError(
                f"{type(descriptor).__name__} gave the shape {tuple(values.shape)} for a batch of "
                f"B = {len(frames.images)} keyframes. A descriptor gives (B, D) or (B, S, D)."
            )
    # Copies wait for the device, so they come after all the work is queued. NumPy has no bfloat16.
    return {
        d: (frames[d].float() if frames[d].dtype == torch.bfloat16 else frames[d]).cpu().numpy()
        for d in descriptors
    }
