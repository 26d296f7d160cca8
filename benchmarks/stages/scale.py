"""Time and memory on collections far larger than the papers', whose features are generated."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import SIZES, Row, Setup
from benchmarks.stages.commands import hlf, write_labels
from benchmarks.stages.thesaurus import DESCRIBED, region_sets
from hlf.descriptors.base import Frames
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.loading import load, stack
from hlf.extraction.pictures import Miniature
from hlf.launch.config import compose, resolve
from hlf.training.preparation import build_system, for_training
from hlf.training.sources import image_keyframes

TRAINED, SCORED = (20_000, 200_000), 1_000_000
FILES_PER_FOLDER = 10_000
SIZE = SIZES[0]


def generate(setup: Setup, first: int, end: int) -> tuple[list[Path], np.ndarray]:
    """Write stand-in files, and cache for each a real frame's regions with noise.

    Gives the files and a few of each one's values. A warm run never decodes them.
    """
    files = [
        setup.scratch / "files" / f"{n // FILES_PER_FOLDER}/{n}.jpg" for n in range(first, end)
    ]
    for folder in {file.parent for file in files}:
        folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.write_text(file.stem)
    keyframes = image_keyframes([(file.name, file) for file in files])
    features = FeatureSet.of(keyframes, SIZE, setup.scratch / "cache", torch.device("cpu"))
    regions, *pictures = for_training(build_system(resolve(compose("train", []), [])))
    tiny = setup.write_photos(1, (32, 32))[0]  # spares the disk a million real previews
    sample: Frames = stack(
        [load(str(tiny), [(32, 32)], preview=True)], (32, 32), torch.device("cpu")
    )
    real, random = region_sets(setup, DESCRIBED).numpy(), np.random.default_rng(first)
    noise, signal = random.integers(-2, 3, real.shape, np.int16), np.empty((len(files), 8))
    for slots in features.store.chunks:
        base, jitter = random.integers(DESCRIBED, size=(2, len(slots)))
        values = real[base] + noise[jitter]
        signal[slots] = values[:, 0, :8]
        features.store.table(regions).write(slots, values)
        for picture in pictures:
            rows = sample[picture].numpy().repeat(len(slots), axis=0)
            if isinstance(picture, Miniature):
                rows = random.integers(256, size=rows.shape, dtype=np.uint8)
            features.store.table(picture).write(slots, rows)
    return files, signal[features.slots]


def measure(setup: Setup) -> Iterator[Row]:
    files, signal = generate(setup, 0, max(TRAINED))
    timings = []
    for count in TRAINED:
        table = write_labels(setup.scratch / f"{count}.csv", files[:count], signal[:count])
        timings.append(
            hlf(setup, "train", f"data.path={table}", f"frames.size={SIZE[0]}x{SIZE[1]}")
        )
        growth = f"{timings[-1].seconds / timings[0].seconds:.1f} times the time for {TRAINED[0]:,}"
        yield Row(
            "hlf train, warm",
            f"{count:,} keyframes",
            timings[-1],
            remark=growth * (count > TRAINED[0]),
        )
    generate(setup, max(TRAINED), SCORED)
    scoring = hlf(
        setup, "detect", f"model={setup.scratch / 'run0'}", f"input={setup.scratch / 'files'}"
    )
    yield Row("hlf detect, warm", f"{SCORED:,} keyframes", scoring, remark="needs 15 GB of disk")
