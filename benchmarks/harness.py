"""What every stage's benchmark shares: its inputs, its clock and its rows."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import torch
from PIL import Image

SIZES = ((128, 128), (352, 288))


@dataclass(frozen=True)
class Setup:
    """One benchmark run.

    Attributes:
        photos: Real photos, used again mirrored and cropped if there are too few.
        counts: The numbers of frames to time.
        scratch: An empty folder.
    """

    photos: list[Path]
    counts: tuple[int, ...]
    device: torch.device
    scratch: Path

    def picture(self, index: int, size: tuple[int, int]) -> Image.Image:
        """A distinct picture for every index."""
        lap, position = divmod(index, len(self.photos))
        photo = Image.open(self.photos[position]).convert("RGB")
        if lap % 2:
            photo = photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        margin = 0.3 * (lap // 2 * 0.618034 % 1)
        box = (margin * photo.width, margin * photo.height, photo.width, photo.height)
        return photo.resize(size, Image.Resampling.BICUBIC, box=box)

    def write_photos(self, count: int, size: tuple[int, int]) -> list[Path]:
        """Distinct JPEG files, in a folder that holds nothing else."""
        folder = self.scratch / f"{count}-{size[0]}x{size[1]}"
        files = [folder / f"{index:06}.jpg" for index in range(count)]
        if not folder.exists():
            folder.mkdir()
            with ThreadPoolExecutor() as pool:
                list(
                    pool.map(
                        lambda i: self.picture(i, size).save(files[i], quality=90), range(count)
                    )
                )
        return files

    def frames(self, count: int, size: tuple[int, int]) -> torch.Tensor:
        """``(count, 3, H, W)`` uint8 on the CPU."""
        pixels = np.stack([np.asarray(self.picture(i, size)) for i in range(count)])
        return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()


@dataclass(frozen=True)
class Timing:
    """Median seconds of a call, and the most memory that it added, on the GPU if it used one."""

    seconds: float
    peak_mb: float = 0.0

    def scaled(self, factor: float) -> "Timing":
        """For a slow peer that was timed on a sample of the input."""
        return Timing(self.seconds * factor, self.peak_mb)


@dataclass(frozen=True)
class Row:
    """One stage on one input. ``bytes_moved`` and ``operations`` set a GPU's floor."""

    stage: str
    input: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None
    remark: str = ""
    bytes_moved: float = 0.0
    operations: float = 0.0


def timed(call: Callable[[], object], *, budget_s: float = 0.5) -> Timing:
    """Time a call, repeating it while the budget lasts. A repeated call's first run is dropped."""
    process, stop, cuda = psutil.Process(), threading.Event(), torch.cuda.is_initialized()
    before = peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not stop.wait(0.02):
            peak = max(peak, process.memory_info().rss)

    if cuda:
        torch.cuda.reset_peak_memory_stats()
    before_gpu = torch.cuda.memory_allocated() if cuda else 0
    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds: list[float] = []
    try:
        while not seconds or (sum(seconds) < budget_s and len(seconds) < 21):
            start = time.perf_counter()
            call()
            if cuda:
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
    finally:
        stop.set()
        watcher.join()
    on_gpu = torch.cuda.max_memory_allocated() - before_gpu if cuda else 0
    return Timing(statistics.median(seconds[1:] or seconds), (on_gpu or peak - before) / 1e6)


def timed_process(*arguments: object, status: int = 0) -> Timing:
    """Wall time and peak resident memory of ``python ARGUMENTS``."""
    command = [sys.executable, *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(command, stdout=output, stderr=output)
        # The kernel's own peak would start from this process's memory, which the child inherits.
        watched = psutil.Process(child.pid)
        while child.poll() is None:
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.01)
        if child.returncode != status:
            output.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{output.read()}")
    return Timing(time.perf_counter() - start, peak / 1e6)


@contextmanager
def cores(count: int | None) -> Iterator[None]:
    """Give torch this many threads, or leave it all that it has."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def hardware(device: torch.device) -> str:
    gpu = f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ", no GPU"
    cpu = f"{os.cpu_count()} cores of {platform.machine()}"
    return f"{cpu}{gpu}; Python {platform.python_version()}, torch {torch.__version__}"
