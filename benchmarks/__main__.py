"""Time each stage beside its peer: ``python -m benchmarks --photos FOLDER``."""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.harness import Row, Setup, cores, hardware, timed
from hlf.devices import choose_device, working_on
from hlf.errors import InputError
from hlf.media.folders import find_media

STAGES = (
    *("decoding", "rsst", "mpeg7", "extraction", "frame_features", "thesaurus", "mlp", "svm"),
    *("shots", "backbone", "commands", "scale"),
)
# Their peers use one core, so on a CPU hlf gets one too.
PER_CORE = ("rsst", "mpeg7", "frame_features")
# These take minutes and show nothing of a GPU.
NOT_ON_A_GPU = ("shots", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--photos", help="a folder of real photos (default: scikit-image's few)")
    parser.add_argument("--stages", nargs="+", choices=STAGES)
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 100, 5000], help="of frames")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--check", action="store_true", help="run the device's tests first")
    options = parser.parse_args()
    device = choose_device(options.device)
    if options.check:
        _check(device)
    with working_on(device):  # the clock waits for the current GPU
        _measure(options, device)


def _check(device: torch.device) -> None:
    tests, settings = [sys.executable, "-m", "pytest", "-q", "-n", "4"], dict(os.environ)
    if device.type == "cuda":  # the tests take the first GPU that they can see
        visible = settings.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(device.index + 1))))
        gpus = visible.split(",")
        settings["CUDA_VISIBLE_DEVICES"] = ",".join([gpus.pop(device.index), *gpus])
    chosen = ["-m", "cuda"] if device.type == "cuda" else ["-k", "cpu"]
    subprocess.run([*tests, *chosen], cwd=Path(__file__).parents[1], env=settings, check=True)


def _measure(options: argparse.Namespace, device: torch.device) -> None:
    on_gpu = device.type == "cuda"
    limits = _limits(device) if on_gpu else None
    print(hardware(device), end="\n\n")
    print("| stage | input | hlf | peer | peer's time | ratio | peak MB | GPU floor | remark |")
    print("|---|---|--:|---|--:|--:|--:|--:|---|", flush=True)
    for name in options.stages or [s for s in STAGES if not (on_gpu and s in NOT_ON_A_GPU)]:
        one_core = name in PER_CORE and not on_gpu
        with tempfile.TemporaryDirectory() as scratch, cores(1 if one_core else None):
            setup = Setup(_photos(options.photos), tuple(options.counts), device, Path(scratch))
            try:
                for row in importlib.import_module(f"benchmarks.stages.{name}").measure(setup):
                    print("|", " | ".join(_cells(row, limits)), "|", flush=True)
            except (InputError, ImportError) as error:  # such as weights on an offline machine
                print(f"| {name} | not run: {str(error).splitlines()[0]} |", flush=True)


def _photos(folder: str | None) -> list[Path]:
    if folder:
        return [file for _, file in find_media([folder]).images]
    import skimage

    names = ("astronaut.png", "coffee.png", "chelsea.png", "rocket.jpg", "motorcycle_left.png")
    return [Path(skimage.data_dir, name) for name in names]


def _limits(device: torch.device) -> tuple[float, float]:
    """The GPU's measured bytes and float32 operations a second."""
    square = torch.rand(8192, 8192, device=device)
    copying, multiplying = timed(square.clone), timed(lambda: square @ square)
    return 2 * square.nbytes / copying.seconds, 2 * len(square) ** 3 / multiplying.seconds


def _cells(row: Row, limits: tuple[float, float] | None) -> Iterator[str]:
    yield from (row.stage, row.input, _duration(row.ours.seconds), row.peer_name)
    yield _duration(row.peer.seconds) if row.peer else ""
    yield f"{row.peer.seconds / row.ours.seconds:.1f}" if row.peer else ""
    yield f"{row.ours.peak_mb:,.0f}"
    floor = max(row.bytes_moved / limits[0], row.operations / limits[1]) if limits else 0
    yield _duration(floor) if floor else ""
    yield row.remark


def _duration(seconds: float) -> str:
    return f"{float(f'{seconds:.3g}'):g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


if __name__ == "__main__":
    main()
