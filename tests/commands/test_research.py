"""Ablations, the trainer's settings, from=, and Hydra's own flags."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from hlf import load
from tests.scenes import QUICK, SMALL, read_metrics, start


def test_parts_are_chosen_without_describing_again(hlf, table, trained):
    result = hlf("train", f"data.path={table}", *QUICK, "mpeg7.parts=[CL,DC,CS,SC]", "output=o")
    assert "Described 0 of" in result.out + result.err
    assert load("o").system.features[0].encoder.state["types"].shape == (12, 12 + 4 + 64 + 64)
    assert "Choose from: CL" in hlf("train", "mpeg7.parts=[colour]", status=1).err


def test_a_feature_with_no_weight_is_as_good_as_absent(hlf, table):
    common = ["train", f"data.path={table}", *SMALL, "experiment=handcrafted", "thesaurus.k=8"]
    hlf(*common, "output=whole")
    result = hlf(*common, "features.texture_regions.weight=0", "output=o", status=1)
    assert "no channel of this system uses" in result.err
    result = hlf(
        *common, "features.texture_moments.weight=0", "features.edges.weight=0", "output=o"
    )
    assert "Described 0 of" in result.out + result.err
    two = "channels.joint.features=[${features.texture_regions},${features.histogram}]"
    hlf(*common, two, "output=two")
    assert read_metrics(Path("o")) == read_metrics(Path("two")) != read_metrics(Path("whole"))


def test_layers_and_lightnings_settings_take_effect(hlf, table, monkeypatch):
    from hlf import ConceptMLP

    seen = []
    watch = lambda self: seen.append((self.trainer.precision, self.trainer.min_steps))  # noqa: E731
    monkeypatch.setattr(ConceptMLP, "on_fit_start", watch)
    settings = ["trainer.precision=bf16-mixed", "+trainer.min_steps=3", "detector.hidden=[16,8]"]
    hlf("train", f"data.path={table}", *QUICK, *settings, "trainer.gradient_clip_val=1", "output=o")
    assert seen == [("bf16-mixed", 3)]
    weights = load("o").system.channels["regions"].detector.perceptrons.weights
    assert [tuple(layer.shape[2:]) for layer in weights] == [(12, 16), (16, 8), (8, 1)]
    assert read_metrics(Path("o"))["mean_ap"] > 0.6


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("+trainer.min_step=3", '"min_steps"'),
        ("+trainer.devices=2", "Use device="),
        ("trainer.precision=half", "Lightning refuses"),
        ("+trainer.val_check_interval=500", "Lightning refuses"),
        ("trainer.batch_size=0", "trainer.batch_size=0 must be greater than 0"),
        ("detector.hidden=[8,0]", "detector.hidden=0"),
        ("split.fold=2", "split.folds="),
        ("from=nowhere", "not a training run"),
        ("+trainer.patience=3", "Leave out the +"),
        ("logger.tracking_uri=http://me:secret@localhost", "MLFLOW_TRACKING_URI"),
        ("--resolve", "--cfg job"),
    ],
)
def test_mistakes_are_named(hlf, table, setting, message):
    assert message in hlf("train", f"data.path={table}", *QUICK, setting, status=1).err


def test_from_repeats_a_run_in_another_folder_and_takes_overrides(hlf, own_table, monkeypatch):
    hlf("train", "data.path=photos/labels.csv", *QUICK, "detector.hidden=9", "output=runs/a")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    hlf("train", "from=../runs/a", "output=b")
    assert Path("b/scores.csv").read_text() == Path("../runs/a/scores.csv").read_text()
    hlf("train", "from=b", "thesaurus.k=7", "detector=ridge", "output=c")
    system = load("c").system
    assert (system.features[0].encoder.k, system.size) == (7, (64, 48))
    assert system.channels["regions"].detector.spec()["_target_"] == "ridge"


def test_from_keeps_a_setting_whose_default_has_changed(hlf, trained):
    record = json.loads((shutil.copytree(trained, Path("a")) / "run.json").read_text())
    record["keys"]["detector.dropout"] = 0.125
    Path("a/run.json").write_text(json.dumps(record))
    assert "dropout: 0.125" in hlf("train", "from=a", "--cfg", "job").out


def test_hydras_flags_show_the_config_and_run_nothing(hlf, tmp_path):
    assert yaml.safe_load(hlf("train", "thesaurus.k=7", "--cfg", "job").out)["thesaurus"]["k"] == 7
    shown = hlf("train", "--cfg=job", "--resolve", "-p", "detector").out
    assert yaml.safe_load(shown)["negatives_per_positive"] == 20
    # Hydra prints this through the root logger, which it keeps.
    assert "experiment/spyrou" in start("train", "--info", "defaults").communicate()[0]
    assert not list(tmp_path.iterdir())


def test_an_experiment_of_ones_own(hlf, table, tmp_path):
    (tmp_path / "mine" / "experiment").mkdir(parents=True)
    own = "# @package _global_\nchannels: {one: {features: ['${features.edges}']}}\n"
    (tmp_path / "mine" / "experiment" / "edgy.yaml").write_text(own)
    settings = [f"data.path={table}", "experiment=edgy", "detector=ridge"]
    hlf("train", "--config-dir", "mine", *settings, "output=a")
    shutil.rmtree("a/model")
    hlf("train", "from=a", "output=b")
    assert list(load("b").system.channels) == ["one"]
