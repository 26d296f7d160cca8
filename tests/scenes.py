"""Small labelled collections, and settings under which training on them takes a second."""

import json
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from hlf.data.demo import paint_scene

ROOT = Path(__file__).resolve().parents[1]
CONCEPTS = ["Sky", "Vegetation", "Snow"]
SIZE = (64, 48)
SMALL = ["frames.size=64x48", "regions.count=6"]
QUICK = [*SMALL, "thesaurus.k=12", "trainer.max_epochs=6"]


def write_scenes(folder, count=72, first=0, size=SIZE):
    """Write pictures and their ``labels.csv``, which is returned."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for seed in range(first, first + count):
        scene, path = paint_scene(seed), f"images/{seed:03}.png"
        Image.fromarray(scene.image).resize(size).save(folder / path)
        rows.append({"path": path, **{name: int(name in scene.masks) for name in CONCEPTS}})
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def noisy(picture, deviation, seed):
    noise = np.random.default_rng(seed).normal(0, deviation, (picture.height, picture.width, 3))
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))


def shifted(picture, right, down):
    return Image.fromarray(np.roll(picture, (down, right), (0, 1)))


def read_metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def start(*arguments, **options):
    """``hlf`` in a process of its own."""
    command = [sys.executable, "-m", "hlf", *map(str, arguments)]
    # A shell starts background jobs deaf to Ctrl-C, and their children would be too.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def contents(folder):
    """Every file below a folder, to see whether any has changed."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def files_up_to(size):
    """As on a full disk, a write beyond this size is cut short and the next one fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
