import json
import os
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from hydra.core.utils import JobReturn
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hlf import devices
from hlf.launch.sweep import summary
from hlf.launch.sweep.jobs import gpu_slot, jobs_at_once
from hlf.processes import is_alive
from tests.commands.clusters import (
    FAULT,
    ONLY_MINE,
    RIDGE,
    assert_same_results,
    finish,
    read_summary,
    running,
    wait_until,
)
from tests.scenes import QUICK, SMALL, contents, read_metrics


def test_sweep_equals_single_runs_and_is_summarized(hlf, table, tmp_path, monkeypatch):
    returned = []  # what Hydra's sweeper reads of each job
    monkeypatch.setattr(JobReturn, "return_value", JobReturn.return_value.getter(returned.append))
    common = [f"data.path={table}", *RIDGE]
    out = hlf("train", "-m", *common, "concept=sky,snow", "thesaurus.k=12,8").out
    (folder,) = (tmp_path / "runs").iterdir()
    rows = read_summary(folder)
    assert rows[["thesaurus.k", "concept"]].to_numpy().tolist() == [
        [8, "Sky"], [8, "Snow"], [12, "Sky"], [12, "Snow"],
    ]  # fmt: skip
    hlf("train", *common, "concept=snow", "thesaurus.k=12", "output=single")
    assert_same_results(folder / "concept=snow,thesaurus.k=12", tmp_path / "single")
    single = read_metrics(tmp_path / "single")
    assert rows["ap"].iloc[3] == pytest.approx(single["mean_ap"])
    assert returned[2]._return_value == single["mean_val_ap"] != single["mean_ap"]
    assert f"thesaurus.k={rows.groupby('thesaurus.k')['val_ap'].mean().idxmax()} (valid" in out
    assert [plot.name for plot in (folder / "plots").iterdir()] == ["thesaurus.k.png"]
    curve = EventAccumulator(str(folder / "tensorboard")).Reload()
    points = curve.Scalars("ap_against_thesaurus.k/Snow")
    assert {p.step: p.value for p in points} == pytest.approx({8: rows.ap[1], 12: rows.ap[3]})


@pytest.mark.parametrize("launcher", ["local", "submitit_local"])
def test_parallel_launchers_equal_single_runs(hlf, mine, table, tmp_path, monkeypatch, launcher):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    common = [f"data.path={table}", *ONLY_MINE, "device=cpu"]
    swept = ["split.seed=0,1", f"hydra/launcher={launcher}"]
    with running("train", "-m", *common, *swept, "cache=cold", "output=my sweep") as sweep:
        finish(sweep)
    assert list(mine.described().values()) == [1] * 72
    assert {batch["gpus"] for batch in mine.batches()} == {"2,3"}  # submitit_local hides them
    assert len(read_summary(tmp_path / "my sweep")) == 2 * 3
    for seed in (0, 1):
        hlf("train", *common, f"split.seed={seed}", f"output=single{seed}")
        assert_same_results(tmp_path / f"my sweep/split.seed={seed}", tmp_path / f"single{seed}")


def test_a_killed_worker_costs_only_its_own_job(hlf, mine, table, tmp_path):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    swept = [f"data.path={table}", *ONLY_MINE, f"{FAULT}=none,die,also_none", "cache=cold"]
    with running("train", "-m", *swept, *launcher, "output=out") as sweep:
        output = finish(sweep, status=1)
    assert f"error: 1 of 3 jobs failed.\n  {FAULT}=die: It was killed" in output
    assert set(read_summary(tmp_path / "out")[FAULT[1:]]) == {"none", "also_none"}


def test_ctrl_c_ends_all_jobs_and_the_sweep_resumes(hlf, mine, table, tmp_path):
    arguments = ["train", "-m", f"data.path={table}", *ONLY_MINE, "seed=0,1", "cache=cold"]
    (mine.folder / "stall").touch()
    with running(*arguments, "hydra/launcher=joblib", "hydra.launcher.n_jobs=3") as sweep:
        wait_until(mine.batches, sweep)
        os.killpg(sweep.pid, signal.SIGINT)
        # The output ends only when the workers, which share it, have ended too.
        assert "The same command resumes" in finish(sweep, status=130)
    (mine.folder / "stall").unlink()
    hlf(*arguments)
    assert len(read_summary(*tmp_path.glob("runs/*"))) == 2 * 3


def test_each_gpu_has_one_job_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "_faults", lambda: [""] * 3)
    assert jobs_at_once("auto") == 3
    assert jobs_at_once("cuda:1") == 1
    all_busy, busy = threading.Barrier(3, timeout=60), []

    def job(number):
        with gpu_slot("auto", tmp_path) as device:
            busy.append(device)
            if number < 3:
                all_busy.wait()
            time.sleep(0.1 if number == 0 else 0.005)  # so jobs do not end in their order
            holders = busy.count(device)
            busy.remove(device)
        return device, holders

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(job, range(12))) == {("cuda:0", 1), ("cuda:1", 1), ("cuda:2", 1)}
    with gpu_slot("cpu", tmp_path) as device:
        assert device == "cpu"


def test_failures_reruns_extensions_and_strangers(hlf, mine, table, tmp_path):
    sweep = ["train", "-m", f"data.path={table}", *ONLY_MINE, "concept=sky", "output=out"]
    # Hydra would drop the batches after one with a failure.
    err = hlf(*sweep, f"{FAULT}=raise,none", "hydra.sweeper.max_batch_size=1", status=1).err
    assert err.count("error:") == 1
    assert f"1 of 2 jobs failed.\n  {FAULT}=raise: ZeroDivisionError: a slip" in err
    assert "Traceback" not in err
    assert "mine.py" in Path(err.rpartition("details are in ")[2].partition(")")[0]).read_text()
    (finished,) = read_summary(tmp_path / "out")["job"].str.lstrip("'")
    before = contents(tmp_path / "out" / finished)
    assert before

    err = hlf(*sweep, f"{FAULT}=none,second").err
    assert err.count("finished already") == 1
    assert contents(tmp_path / "out" / finished) == before
    hlf(*sweep, f"{FAULT}=third")
    assert read_summary(tmp_path / "out")[FAULT[1:]].tolist() == ["none", "second", "third"]

    before = contents(tmp_path / "out")
    for other in (["seed=0,1"], [f"{FAULT}=none,second", "seed=1"]):
        assert "holds a different run" in hlf(*sweep, *other, status=1).err
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("swept", "column", "values"),
    [
        ([], "concept", ["Sky", "Vegetation", "Snow"]),
        (["concept=[sky,snow],vegetation"], "concept", ["Sky", "Snow", "Vegetation"]),
        (["concept=sky", "seed=range(9,11)"], "seed", [9, 10]),
        (["concept=sky", "detector.max_support=100,40"], "detector.max_support", [40, 100]),
    ],
    ids=["nothing", "lists", "range", "numbers"],
)
def test_kinds_of_swept_values(hlf, mine, table, tmp_path, swept, column, values):
    hlf("train", "-m", f"data.path={table}", *ONLY_MINE, *swept, "output=out")
    assert read_summary(tmp_path / "out")[column].tolist() == values


def test_groups_with_an_override_that_only_some_jobs_use(hlf, table, tmp_path):
    groups = ["experiment=spyrou,karlsruhe", "fusion=sum,max", "detector=ridge"]
    hlf("train", "-m", f"data.path={table}", *SMALL, "thesaurus.k=8", *groups, "output=out")
    rows = read_summary(tmp_path / "out").set_index(["experiment", "fusion", "concept"])["val_ap"]
    assert rows["spyrou", "sum"].tolist() == rows["spyrou", "max"].tolist()
    assert rows["karlsruhe", "sum"].tolist() != rows["karlsruhe", "max"].tolist()


def test_a_sweep_of_evaluations(hlf, tmp_path):
    Path("qrels.txt").write_text("1 0 a 1\n1 0 b 0\n")
    Path("good.txt").write_text("1 Q0 a 1 0.9 x\n1 Q0 b 2 0.1 x\n")
    Path("bad.txt").write_text("1 Q0 b 1 0.9 x\n1 Q0 a 2 0.1 x\n")
    assert "Best" not in hlf("eval", "-m", "run=good.txt,bad.txt", "qrels=qrels.txt").out
    rows = read_summary(*tmp_path.glob("runs/*"))
    assert dict(zip(rows["run"], rows["ap"], strict=True)) == {"bad.txt": 0.5, "good.txt": 1.0}


def test_relative_paths_with_spaces_commas_and_quotes(hlf, mine, table, tmp_path):
    paths = ["Jo's café/labels.csv", "a, b/labels.csv"]
    for path in paths:
        shutil.copytree(table.parent, Path(path).parent)
    hlf("train", "-m", f'data.path="{paths[0]}","{paths[1]}"', *ONLY_MINE, "output=x, [y] ${z}")
    assert read_summary(tmp_path / "x, [y] ${z}")["data.path"].unique().tolist() == paths


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["thesaurus.kk=1,2"], 'Did you mean "thesaurus.k"'),
        (["detector=svm,rigde"], 'Did you mean "ridge"'),
        (["detector=svm,ridge", "trainer.patience=1,2"], "would change nothing"),
        (["seed=range(0)"], "no values"),
        (["seed=range(1"], "Cannot read"),
        (["detector.dropout=interval(0,1)"], "does not support"),
        (["device=cpu,cuda"], "one value"),
        (["hydra/launcher=slrum"], "slrum"),
        (["hydra/launcher=slurm"], "use hydra/launcher=local"),
    ],
)
def test_mistakes_are_refused_before_any_job(hlf, tmp_path, monkeypatch, arguments, message):
    monkeypatch.setenv("PATH", "")
    err = hlf("train", "-m", *arguments, "output=out", status=1).err
    assert err.startswith("error:")
    assert message in err
    assert not (tmp_path / "out" / "run.json").exists()


def test_a_split_that_the_table_settles_is_refused_once(hlf, mine, table, tmp_path):
    rows = pd.read_csv(table).assign(split=["train", "train", "test"] * 24)
    rows.assign(path=f"{table.parent}/" + rows["path"]).to_csv("marked.csv", index=False)
    sweep = ["train", "-m", *ONLY_MINE, "split.seed=0,1", "output=out"]
    err = hlf(*sweep, "data.path=marked.csv", status=1).err
    assert err.startswith("error: split.seed= cannot take effect")
    assert not (tmp_path / "out").exists()
    assert "2 of 4 jobs failed" in hlf(*sweep, f"data.path=marked.csv,{table}", status=1).err


@pytest.mark.parametrize("launcher", ["basic", "local"])
def test_own_configs_and_earlier_runs_can_be_swept(hlf, table, tmp_path, launcher):
    Path("my configs/experiment").mkdir(parents=True)
    small = "# @package _global_\ndefaults: [spyrou, _self_]\nthesaurus: {k: 7}\n"
    Path("my configs/experiment/small.yaml").write_text(small)
    own = ["--config-dir", "my configs", "experiment=small", f"data.path={table}"]
    own += ["frames.size=64x48", "detector=ridge", "concept=[sky,snow]", "output=a"]
    with running("train", "-m", *own, "seed=0,1", f"hydra/launcher={launcher}") as sweep:
        finish(sweep)
    hlf("train", "-m", "from=a/seed=1", "seed=1,2", "output=b")
    assert json.loads(Path("b/seed=2/run.json").read_text())["keys"]["thesaurus.k"] == 7
    assert_same_results(tmp_path / "b/seed=1", tmp_path / "a/seed=1")


def test_missing_weights_are_reported_before_anything_is_queued(hlf, tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    offline.pop("HF_HUB_CACHE", None)
    swept = ["experiment=spyrou,pretrained", "hydra/launcher=submitit_local"]
    with running("train", "-m", *swept, "output=out", env=offline) as sweep:
        assert "hf download facebook/dinov2-small" in finish(sweep, status=1)
    assert not (tmp_path / "out").exists()


def test_training_obeys_the_signal_handlers_of_submitit(hlf, table, monkeypatch):
    from hlf.training.network import ConceptMLP

    def preempt(networks):
        signal.raise_signal(
            (signal.SIGTERM, signal.SIGCONT, signal.SIGUSR2)[networks.current_epoch]
        )

    monkeypatch.setattr(ConceptMLP, "on_train_epoch_start", preempt)
    handlers = {signal.SIGTERM: lambda *_: None, signal.SIGUSR2: lambda *_: sys.exit(77)}
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        with pytest.raises(SystemExit, match="77"):
            hlf("train", "-m", f"data.path={table}", *QUICK)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def write_job(folder, swept, val_ap, ap):
    job = folder / ",".join(swept)
    job.mkdir()
    (job / "run.json").write_text(json.dumps({"swept": swept, "files": ["metrics.json"]}))
    concepts = {"Sky": {"ap": ap, "val_ap": val_ap}}
    (job / "metrics.json").write_text(json.dumps({"concepts": concepts}))


def test_summary_averages_over_seeds_and_chooses_on_validation_data(tmp_path, capsys, monkeypatch):
    for seed, shift in enumerate((-0.1, 0.0, 0.1)):
        write_job(tmp_path, ["ratio=10", f"seed={seed}"], 0.5, 0.8 + shift)
        write_job(tmp_path, ["ratio=2", f"seed={seed}"], 0.6, 0.4 + 2 * shift)
    write_job(tmp_path, ["ratio=null", "seed=0"], 0.9, 0.9)  # its other seeds have not finished
    plots = []
    monkeypatch.setattr(summary, "plot_lines", lambda *a, **options: plots.append((*a, options)))
    monkeypatch.setattr(summary.Board, "against", lambda *_: None)
    summary.summarize_sweep(tmp_path)
    out = capsys.readouterr().out
    assert [line.split() for line in out.splitlines()[3:6]] == [
        ["2", "3", "0.600", "0.400", "0.200"],
        ["10", "3", "0.500", "0.800", "0.100"],
        ["null", "1", "0.900", "0.900", "-"],
    ]
    assert "Best on validation data: ratio=2 " in out
    ((_, x, lines, options),) = plots
    assert x == [2, 10, "null"]
    assert lines["Sky"] == pytest.approx([0.4, 0.8, 0.9])
    assert options["spread"]["Sky"] == pytest.approx([0.2, 0.1, 0])


@pytest.mark.parametrize("launcher", [["joblib", "hydra.launcher.n_jobs=3"], ["submitit_local"]])
def test_no_worker_outlives_a_killed_sweep(hlf, mine, table, launcher):
    arguments = ["train", "-m", f"data.path={table}", *ONLY_MINE, "seed=0,1", "cache=cold"]
    (mine.folder / "stall").touch()
    with running(*arguments, f"hydra/launcher={launcher[0]}", *launcher[1:]) as sweep:
        wait_until(mine.batches, sweep)
        workers = psutil.Process(sweep.pid).children(recursive=True)
        assert len(workers) >= 3
        sweep.kill()
        wait_until(lambda: not any(is_alive(worker.pid) for worker in workers))
