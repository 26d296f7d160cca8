"""Whole commands on a GPU, each in a fresh process and from a cold cache, beside the CPU's."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from tests.commands.clusters import RIDGE, finish, read_summary, running
from tests.cuda.stub import CARDS, DRIVER, FOLDER
from tests.descriptors.tiny_models import tiny_dinov2, tiny_siglip
from tests.media.videos import slide_show
from tests.scenes import CONCEPTS, QUICK, SMALL, read_metrics

pytestmark = pytest.mark.cuda
# Runs hlf, and then says which GPUs the stub saw it open.
WATCHED = f"""
import os, sys
from hlf.cli import main
status = main(sys.argv[1:])
if {FOLDER!r} in os.environ:
    from tests.cuda.stub.runtime import opened_gpus
    print("opened", opened_gpus())
sys.exit(status)
"""


def fresh(*arguments, status=0, code=WATCHED, **settings):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def on_the_last_gpu(*arguments):
    last = torch.cuda.device_count() - 1
    done = fresh(*arguments, f"device=cuda:{last}", "cache=cold", "output=gpu")
    assert f"keyframes on cuda:{last}." in done.stderr
    assert FOLDER not in os.environ or f"opened [{last}]" in done.stdout


def assert_same_scores(columns):
    there, here = (pd.read_csv(f"{run}/scores.csv") for run in ("gpu", "cpu"))
    assert there["path"].tolist() == here["path"].tolist()
    assert ((there[columns] - here[columns]).abs().mean() < 0.1 * here[columns].std()).all()


@pytest.mark.parametrize("experiment", ["spyrou", "karlsruhe", "handcrafted", "pretrained"])
def test_an_experiment_gives_the_cpus_results(hlf, table, tmp_path, experiment):
    settings = {"spyrou": QUICK, "karlsruhe": [SMALL[0], "thesaurus.k=12"]}
    arguments = settings.get(experiment, [*SMALL, "thesaurus.k=12"])
    if experiment == "pretrained":
        arguments += [f"backbone.weights={tiny_dinov2(tmp_path / 'tiny')}", "backbone.side=56"]
    arguments = ["train", f"data.path={table}", f"experiment={experiment}", *arguments]
    on_the_last_gpu(*arguments)
    hlf(*arguments, "device=cpu", "output=cpu")
    assert_same_scores(CONCEPTS)
    there, here = (read_metrics(Path(run))["mean_ap"] for run in ("gpu", "cpu"))
    assert there == pytest.approx(here, abs=0.05)


@pytest.fixture
def footage(table, tmp_path):
    stills = sorted((table.parent / "images").iterdir())[:8]
    return slide_show(tmp_path / "film.mp4", stills, size=(96, 64))


def test_detect_gives_the_cpus_scores(hlf, trained, footage):
    arguments = ["detect", f"model={trained}", f"input={footage}"]
    on_the_last_gpu(*arguments)
    hlf(*arguments, "device=cpu", "output=cpu")
    assert_same_scores(CONCEPTS)


def test_search_gives_the_cpus_scores(hlf, footage, tmp_path):
    weights = f"embedding.weights={tiny_siglip(tmp_path / 'tiny')}"
    arguments = ["search", "query=snowy road", f"input={footage}", weights]
    on_the_last_gpu(*arguments)
    hlf(*arguments, "device=cpu", "output=cpu")
    assert_same_scores(["score"])


@pytest.mark.parametrize("setting", ["fusion=mlp", "trainer.batch_size=1"])
def test_outer_products_need_no_compiler(hlf, table, setting):
    arguments = ["train", f"data.path={table}", "concept=sky", "device=cuda", "output=out", *QUICK]
    fresh(*arguments, setting, CC="false", TRITON_CACHE_DIR="triton")
    assert read_metrics(Path("out"))["mean_ap"] > 0


def sweep(table, *more, status=0):
    arguments = ["train", "-m", f"data.path={table}", *RIDGE, "thesaurus.k=8,10,12,14", *more]
    with running(*arguments, "hydra/launcher=local", "cache=cold", "output=out") as process:
        output = finish(process, status)
    records = Path("out").glob("*/run.json")
    return output, [json.loads(record.read_bytes())["device"] for record in records]


def test_a_sweep_shares_its_jobs_among_two_gpus(hlf, table):
    if torch.cuda.device_count() != 2:
        pytest.skip("needs two GPUs")
    assert set(sweep(table)[1]) == {"cuda:0", "cuda:1"}
    hlf("train", f"data.path={table}", *RIDGE, "thesaurus.k=14", "device=cpu", "output=cpu")
    expected = [own["ap"] for own in read_metrics(Path("cpu"))["concepts"].values()]
    np.testing.assert_allclose(read_summary(Path("out"))["ap"][-3:], expected, atol=0.05)


@pytest.mark.stub
@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [(DRIVER, "12020", "driver on your system is too old"), (CARDS, "70 70", "no kernels for the")],
)
def test_unusable_gpus_give_the_cpu_or_one_error(hlf, table, monkeypatch, setting, value, cause):
    monkeypatch.setenv(setting, value)
    single = fresh("train", f"data.path={table}", "device=cuda", status=1).stderr
    for output in (single, sweep(table, "device=cuda", status=1)[0]):
        (line,) = output.splitlines()
        assert line.startswith("error: device=cuda cannot be used") and cause in line
    output, devices = sweep(table)
    assert devices == ["cpu"] * 4
    assert "Using the CPU" in output and cause in output and "Warning" not in output


@pytest.mark.stub
def test_a_card_without_kernels_is_passed_over(hlf, table, monkeypatch):
    monkeypatch.setenv(CARDS, "70 90")
    assert sweep(table)[1] == ["cuda:1"] * 4


def test_pytorchs_solvers_are_loaded_before_threads_can_race_to_them(hlf, table):
    code = """
import dataclasses, sys, torch, hlf
from pathlib import Path
from hlf.extraction.dataset import FeatureSet
from hlf.training.sources import image_keyframes

def solvers_are_loaded():
    return "libtorch_cuda_linalg" in Path("/proc/self/maps").read_text()

@dataclasses.dataclass(frozen=True)
class Spread(hlf.Descriptor):
    def __call__(self, frames):
        assert solvers_are_loaded()
        pixels = frames.images.flatten(2).double()
        return torch.linalg.eigh(pixels @ pixels.mT).eigenvalues

assert not solvers_are_loaded()
keyframes = image_keyframes([(name, Path(name)) for name in sys.argv[1:]])
features = FeatureSet.of(keyframes, (32, 32), Path("cold"), torch.device("cuda", 0))
print(features.described([Spread()])[0][Spread()].shape)
"""
    assert "[2, 3]" in fresh(*sorted(table.parent.glob("images/*"))[:2], code=code).stdout
