import json
import os
import shutil
import struct
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest
import yaml
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import hlf as package
from hlf.commands import train
from hlf.observer import SILENT
from hlf.report import loggers
from tests.report.samples import ODD_NAMES
from tests.report.test_tensorboard import points, read
from tests.scenes import CONCEPTS, QUICK, ROOT, SMALL, read_metrics

RIDGE = [*SMALL, "thesaurus.k=8", "detector=ridge"]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("WANDB_", "MLFLOW_"))]:
        monkeypatch.delenv(name)
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def from_tensorboard(output):
    """As each reader: the hyper-parameters, and each name's steps and values."""
    tags = read(output / "tensorboard")
    content = tags.pop("_hparams_/session_start_info")[0].metadata.plugin_data.content
    stored = parse_session_start_info_plugin_data(content).hparams
    hparams = {key: getattr(value, value.WhichOneof("kind")) for key, value in stored.items()}
    return hparams, {tag: points(values) for tag, values in tags.items()}


def from_csv(output):
    table = pd.read_csv(output / "logger" / "metrics.csv", index_col="step")
    hparams = yaml.safe_load((output / "logger" / "hparams.yaml").read_text())
    return hparams, {name: list(column.dropna().items()) for name, column in table.items()}


def wandb_records(output):
    """The file is a LevelDB log: blocks of 32 KiB, in which pieces have 7-byte headers."""
    from wandb.proto.wandb_internal_pb2 import Record

    (file,) = output.glob("logger/wandb/offline-run-*/*.wandb")
    content, at, pieces = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pieces, at = pieces + content[at + 7 : at + 7 + length], at + 7 + length
        at += -at % 32768 if -at % 32768 < 7 else 0
        if kind in (1, 4):  # whole, or last
            yield Record.FromString(pieces)
            pieces = b""


def from_wandb(output):
    hparams, curves = {}, defaultdict(list)
    for record in wandb_records(output):
        hparams |= {item.key: json.loads(item.value_json) for item in record.config.update}
        row = {i.key or i.nested_key[0]: json.loads(i.value_json) for i in record.history.item}
        for name, value in row.items():
            curves[name].append((row["trainer/global_step"], value))
    return hparams, curves


def mlflow_run(store, experiment="hlf"):
    from mlflow import MlflowClient

    client = MlflowClient(store.absolute().as_uri())
    (run,) = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return client, run


def from_mlflow(output):
    client, run = mlflow_run(output / "logger")
    assert run.info.status == "FINISHED"
    history = {name: client.get_metric_history(run.info.run_id, name) for name in run.data.metrics}
    return run.data.params, {name: [(m.step, m.value) for m in history[name]] for name in history}


READERS = {
    "tensorboard": from_tensorboard,
    "csv": from_csv,
    "wandb": from_wandb,
    "mlflow": from_mlflow,
}


@pytest.mark.parametrize("kind", READERS)
def test_a_resumed_run_logs_settings_curves_and_figures_once(hlf, table, monkeypatch, kind):
    pytest.importorskip(kind)
    command = ["train", f"data.path={table}", *QUICK, f"logger={kind}", "output=my 100% run"]

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(train, "save_system", interrupt)
        hlf(*command, status=130)
    hlf(*command)
    output = Path("my 100% run")
    (hparams, curves), metrics = READERS[kind](output), read_metrics(output)
    assert (float(hparams["thesaurus.k"]), float(hparams["detector.dropout"])) == (12, 0.3)
    assert curves["Mean AP"] == [(0, pytest.approx(metrics["mean_ap"]))]
    for name in CONCEPTS:
        assert [step for step, _ in curves[f"loss/{name}"]] == [*range(6)]
        assert [step for step, _ in curves[f"val_ap/{name}"]] == [*range(7)]
        own = metrics["concepts"][name]
        assert curves[f"val_ap/{name}"][-1][1] == pytest.approx(own["val_ap"])
        assert curves[f"ap/{name}"] == [(0, pytest.approx(own["ap"]))]
    assert "finished already" in hlf(*command).err
    assert {path.name for path in Path().iterdir()} <= {output.name, "home"}


def test_each_job_of_a_sweep_is_a_wandb_run_of_the_chosen_project(hlf, table):
    pytest.importorskip("wandb")
    keys = ["logger=wandb", "logger.project=alps", "+logger.group=g", "seed=0,1", "output=out"]
    hlf("train", "-m", f"data.path={table}", *RIDGE, *keys)
    for name in ("seed=0", "seed=1"):
        run = next(record.run for record in wandb_records(Path("out", name)) if record.run.run_id)
        assert (run.project, run.run_group, run.display_name) == ("alps", "g", name)


def test_each_job_of_a_sweep_has_its_own_mlflow_store(hlf, table):
    pytest.importorskip("mlflow")
    hlf("train", "-m", f"data.path={table}", *RIDGE, "logger=mlflow", "seed=0,1", "output=out")
    for name in ("seed=0", "seed=1"):
        assert mlflow_run(Path("out", name, "logger"))[1].info.run_name == name


def test_mlflow_takes_a_store_and_keeps_odd_names_apart(tmp_path):
    pytest.importorskip("mlflow")
    store, names = tmp_path / "store", [*ODD_NAMES, "a", "ab", "..", "雪", "空"]
    settings = {"_target_": "mlflow", "tracking_uri": store.as_uri(), "experiment_name": "alps"}
    with loggers.RunLog(SILENT, settings).started(tmp_path / "out", {"seed": 0}) as log:
        log.epoch(0, "loss", {name: at for at, name in enumerate(names)})
    assert sorted(mlflow_run(store, "alps")[1].data.metrics.values()) == [*range(len(names))]


def test_only_settings_that_the_system_uses_are_logged(hlf, table, tmp_path):
    hlf("train", f"data.path={table}", *RIDGE, "logger=csv", f"output={tmp_path}/out", "device=cpu")
    hparams = from_csv(tmp_path / "out")[0]
    expected = {"detector": "ridge", "thesaurus.iterations": 15, "data.path": str(table)}
    assert hparams.items() >= expected.items()
    parts = {key.partition(".")[0] for key in hparams}
    assert not parts & {"trainer", "sampling", "backbone", "features", "fusion", "output", "device"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["logger=wandb"], "pip install wandb"),
        (["logger=cvs"], 'Did you mean "csv"'),
        (["logger.project=x"], 'no key "logger.project"'),
        (["logger=csv", "+logger.colour=red"], "logger=csv cannot start"),
    ],
)
def test_a_logger_that_cannot_work_stops_the_run_early(hlf, table, monkeypatch, keys, message):
    monkeypatch.setitem(sys.modules, "wandb", None)
    err = hlf("train", f"data.path={table}", *RIDGE, *keys, "output=out", status=1).err
    assert message in err
    assert "Described" not in err
    assert not Path("out/run.json").exists()


def test_work_that_logs_nothing_says_so(hlf, table, capsys):
    ratios = "protocol.train_ratios=1"
    assert "logger= changes" in hlf("paper", f"data.path={table}", *RIDGE, ratios, "logger=csv").err
    package.train(table, overrides=dict(key.split("=") for key in RIDGE[::3]), logger="csv")
    assert "logger= changes" in capsys.readouterr().err


def test_runs_recorded_without_a_logger_stay_usable(hlf, table):
    sweep = ["train", "-m", f"data.path={table}", *RIDGE, "output=out"]
    hlf(*sweep, "seed=0,1")
    for file in Path("out").glob("*/run.json"):
        record = json.loads(file.read_text())
        del record["keys"]["logger._target_"]
        file.write_text(json.dumps(record))
        shutil.rmtree(file.with_name("tensorboard"))
    assert hlf(*sweep, "seed=0,1,2").err.count("finished already") == 2
    assert set(pd.read_csv("out/tables/means.csv")["seeds"]) == {3}
    hlf("compare", "a=out/seed=0", "b=out/seed=2", "resamples=100")


def test_a_kernel_detector_and_the_default_logger_need_no_lightning(table, cache, tmp_path):
    code = "import sys, hlf.cli; sys.modules['lightning'] = None; sys.exit(hlf.cli.main())"
    keys = [f"data.path={table}", f"cache={cache}", f"output={tmp_path / 'out'}", *RIDGE]
    subprocess.run([sys.executable, "-c", code, "train", *keys], check=True, cwd=ROOT)
