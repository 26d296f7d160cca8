"""Whole commands from files to results, each in a fresh process, with a cold and a warm cache."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import SIZES, Row, Setup, Timing, timed, timed_process

PAPER_KEYFRAMES = 18_113
FEWEST_FRAMES = 100
# The shares of the paper's nine concepts, with a floor for small collections.
PREVALENCES = np.array([5185, 2146, 1939, 1419, 923, 112, 97, 52, 29]) / PAPER_KEYFRAMES
FEWEST_POSITIVES = 10


def write_labels(table: Path, paths: list[Path], signal: np.ndarray) -> Path:
    """Label the rows on which a random projection of ``signal``, plus noise, is highest."""
    random = np.random.default_rng(0)
    scores = (signal - signal.mean(0)) @ random.normal(size=(signal.shape[1], len(PREVALENCES)))
    ranks = (scores / scores.std(0) + random.normal(size=scores.shape)).argsort(0).argsort(0)
    labels = ranks < np.maximum(PREVALENCES * len(paths), FEWEST_POSITIVES)
    pd.DataFrame(labels.astype(int), index=pd.Index(paths, name="path")).add_prefix("c").to_csv(
        table
    )
    return table


def hlf(setup: Setup, *arguments: object, cache: str = "cache") -> Timing:
    output = setup.scratch / f"run{len(list(setup.scratch.glob('run*')))}"
    keys = f"cache={setup.scratch / cache}", f"device={setup.device}", f"output={output}"
    return timed_process("-m", "hlf", *arguments, *keys)


def best_of_three(*arguments: object, status: int = 0) -> Timing:
    return min(
        (timed_process(*arguments, status=status) for _ in range(3)), key=lambda t: t.seconds
    )


def measure(setup: Setup) -> Iterator[Row]:
    import hlf as api

    yield Row("hlf train --help", "", best_of_three("-m", "hlf", "train", "--help"))
    yield Row("a mistyped key", "", best_of_three("-m", "hlf", "train", "thesaurus.kk=1", status=1))
    yield Row("hlf train, the demo, cold", "360 x 192x128", hlf(setup, "train", "concept=sky"))
    cases = [(max(n, FEWEST_FRAMES), size) for size in SIZES for n in setup.counts]
    if setup.device.type == "cuda":
        cases = [(PAPER_KEYFRAMES, SIZES[-1])]
    for count, size in dict.fromkeys(cases):
        files = setup.write_photos(count, size)
        colours = np.array([np.ravel(setup.picture(i, (2, 2))) for i in range(count)], float)
        table = write_labels(files[0].parent / "labels.csv", files, colours)
        what, data = f"{count:,} x {size[0]}x{size[1]}", f"data.path={table}"
        model = setup.scratch / f"run{len(list(setup.scratch.glob('run*')))}" / "model"
        cache = files[0].parent.name + "-cache"
        yield Row("hlf train, 9 concepts, cold", what, hlf(setup, "train", data, cache=cache))
        warm = hlf(setup, "train", data, "thesaurus.k=101", cache=cache)
        yield Row("hlf train, another k, warm", what, warm)
        found = hlf(setup, "detect", f"model={model}", f"input={files[0].parent}", cache=cache)
        yield Row("hlf detect, warm", what, found)
    ones = [hlf(setup, "detect", f"model={model}", f"input={file}") for file in files[:3]]
    ours, floor = min(ones, key=lambda t: t.seconds), best_of_three("-c", "import torch")
    extra = f"{ours.seconds - floor.seconds:.2f} s more"
    yield Row("hlf detect, cold", "1 x 352x288", ours, "import torch", floor, extra)
    loaded = api.load(model, device=str(setup.device))
    for count in (1, FEWEST_FRAMES):
        predicting = timed(lambda count=count: loaded.predict(files[:count]))
        yield Row("Model.predict, no cache", f"{count} x 352x288", predicting)
