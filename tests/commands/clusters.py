"""What tests of several jobs share."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.scenes import SMALL, read_metrics, start

PATIENCE_S = 300
RIDGE = [*SMALL, "detector=ridge"]
ONLY_MINE = [
    "frames.size=64x48",
    "detector=ridge",
    "~channels.regions",
    "+channels.mine.descriptor._target_=mine.Mine",
]
FAULT = "+channels.mine.descriptor.fault"


class Package:
    """The module ``mine``, outside hlf, and its log."""

    def __init__(self, folder):
        self.folder, self.source = folder, folder / "mine.py"
        folder.mkdir()
        # The last line makes it new code, of which a cache that tests share knows nothing.
        self.source.write_text(Path(__file__).with_name("outside.py").read_text() + f"# {folder}")

    def batches(self):
        return [json.loads(file.read_bytes()) for file in self.folder.glob("*.batch")]

    def described(self):
        """How often each picture has been described."""
        return Counter(picture for batch in self.batches() for picture in batch["pictures"])


def write_noise(folder, count):
    """Distinct tiny pictures, some of them a little redder, and their label table."""
    folder.mkdir()
    generator = np.random.default_rng(0)
    red = np.arange(count) % 3 == 0
    for at in range(count):
        pixels = generator.integers(0, 200, (6, 8, 3)) + np.array([15, 0, 0]) * red[at]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{at}.png")
    table = pd.DataFrame({"path": [f"{at}.png" for at in range(count)], "Red": red.astype(int)})
    table.to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


@contextmanager
def running(*arguments, **options):
    """``hlf`` in a process group of its own, of which nothing outlives the test."""
    with start(*arguments, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process, status=0):
    output = process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def wait_until(condition, *processes):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        for process in processes:
            assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def read_summary(folder):
    return pd.read_csv(folder / "summary.csv")


def assert_same_results(folder, expected):
    """To within rounding, since processes may differ in their number of threads."""
    scores, wanted = (pd.read_csv(run / "scores.csv") for run in (folder, expected))
    pd.testing.assert_frame_equal(scores, wanted, atol=1e-4)
    for name in ("mean_ap", "mean_val_ap"):
        assert read_metrics(folder)[name] == pytest.approx(read_metrics(expected)[name])
