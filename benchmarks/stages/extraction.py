"""From JPEG files to cached region descriptors, as a job does it: on one core and on all."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.harness import SIZES, Row, Setup, Timing, cores, timed
from benchmarks.stages.rsst import higra_seconds
from hlf.descriptors.mpeg7 import Mpeg7
from hlf.extraction.dataset import FeatureSet
from hlf.training.sources import image_keyframes

MOST_FRAMES = {"cpu": 1500, "cuda": 5000}
REFERENCE_PARTS = 1.29  # times Higra's time


def extract(setup: Setup, files: list[Path]) -> None:
    with tempfile.TemporaryDirectory(dir=setup.scratch) as cache:
        keyframes = image_keyframes([(file.name, file) for file in files])
        FeatureSet.of(keyframes, SIZES[-1], Path(cache), setup.device).described([Mpeg7()])


def measure(setup: Setup) -> Iterator[Row]:
    count, threads = min(max(setup.counts), MOST_FRAMES[setup.device.type]), torch.get_num_threads()
    files = setup.write_photos(count, SIZES[-1])
    reference = Timing(REFERENCE_PARTS * higra_seconds(setup.frames(4, SIZES[-1])) * count)
    extract(setup, files[:16])
    first = None
    for used in sorted({1, threads}) if setup.device.type == "cpu" else [threads]:
        with cores(used):
            ours = timed(functools.partial(extract, setup, files))
        first = first or ours
        scaling = f"; {first.seconds / ours.seconds:.2f} times one core" if first != ours else ""
        yield Row(
            f"files to cached RSST + MPEG-7, {used} core(s)",
            f"{count:,} x 352x288",
            ours,
            "reference parts on one core, as 1.29 x Higra",
            reference,
            remark=f"{count / ours.seconds:,.0f} frames/s{scaling}",
        )
