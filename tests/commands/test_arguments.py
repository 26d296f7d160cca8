import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hlf as api
from hlf.errors import InputError
from hlf.extraction import loading
from hlf.launch.commands import COMMANDS
from hlf.launch.config import compose, resolve
from hlf.launch.overrides import for_hydra, literal
from hlf.training.preparation import build_system
from tests.scenes import QUICK, ROOT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["concept=snwo"], 'Did you mean "Snow"'),
        (["thesaurus.k=5000"], "more region types than the"),
        (["thesaurus.k=0"], "thesaurus.k=0 must be greater than 0"),
        (["thesaurus.k=many"], "must be a whole number"),
        (["thesaurus.reach=far"], "must be a number"),
        (["thesaurus.kk=5"], 'Did you mean "thesaurus.k"'),
        (["k=5"], "thesaurus.k"),
        (["thesaurus.k=5,6"], "Add -m"),
        (["thesaurus.scaling=unit"], "none"),
        (["experiment=karlsruh"], 'Did you mean "karlsruhe"'),
        (["data=labels.csv"], "data.path="),
        (["data.path=nowhere.csv"], "nowhere.csv"),
        (["data.blank=zero"], "absent"),
        (["device=tpu"], "Choose auto, cpu, cuda"),
        ([f"device=cuda:{torch.cuda.device_count()}"], "PyTorch finds"),
        (["seed=x"], "whole number"),
        (["validation.folds=1"], "or equal to 2"),
        (["ranking.run_length=0"], "ranking.run_length"),
        (["sky"], "key=value"),
        (["--concept", "sky"], "key=value"),
        (["fusion=vote"], "nothing to fuse"),
        (["backbone.side=112"], "would change nothing"),
        (["detector=svm", "trainer.max_epochs=3"], "would change nothing"),
        (["detector=ridge", "sampling.negatives_per_positive=2"], "would change nothing"),
        (["experiment=karlsruhe", "~channels.geometric_blur", "thesaurus.k=9"], "change nothing"),
        (["~channels.regions"], "every channel"),
        (["~channels.edges"], "channels.edges"),
        (["+thesaurus.kk=5"], 'no setting "kk"'),
        (["+extra=5"], "would change nothing"),
        (["++split.sead=5"], 'Did you mean "split.seed"'),
        (["+data.blanks=absent"], 'Did you mean "data.blank"'),
        (["+ranking.length=5"], "ranking.run_length"),
        (["~seed"], "cannot be removed"),
        (["experiment=karlsruhe", "+channels.edges.weight=4"], 'no setting "weight"'),
        (["experiment=karlsruhe", "+channels.edges.detecter.costs=5"], 'Did you mean "detector"'),
        (["experiment=karlsruhe", "+channels.edges.detector.cost=5"], 'Did you mean "costs"'),
        (["experiment=karlsruhe", "features.edges.weight=4"], "a channel of several"),
        (["experiment=handcrafted", "detector=mlp", "features.edges.weight=4"], "detector=ridge"),
        (["+features.regions.encoder.size=5"], "with its _target_"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input_gets_one_message_before_any_keyframe_is_described(
    hlf, table, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.setattr(loading, "load", None)
    outcome = hlf("train", f"data.path={table}", "cache=cold", "output=out", *arguments, status=1)
    assert outcome.err.startswith("error: ")
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["detect", "input=."], "model= is required"),
        (["detect", "model=."], "input= is required"),
        (["detect", "model=.", "input=."], "no model in"),
        (["eval"], "Give either"),
        (["eval", "run=a.txt", "qrels=b.txt"], "a.txt"),
        (["eval", "run=a.txt", "qrels=b.txt", "concept=sky"], "would change nothing"),
        (["detect", "model=~no-one", "input=."], "no model in ~no-one"),
        (["shots", "input=~no-one"], '"~no-one" does not exist'),
        (["compare", "a=.", "b=."], "Cannot compare"),
        (["shots", "input=.", "+concepts=sky"], 'Did you mean "concept"'),
        (["search", "input=.", "query=[snow,aircraft]"], "is a list"),
        (["search", "input=.", "query=tapes/alps.MP4"], "one frame of a video"),
        (["search", "input=.", "query=./"], "no picture"),
        (["paper", "sampling.negatives_per_positive=2"], "protocol.train_ratios"),
        (["paper", "protocol.train_ratios=[0]"], "greater than 0"),
        (["trian"], 'Did you mean "train"'),
    ],
)
def test_other_commands_say_what_they_lack(hlf, arguments, message):
    assert message in hlf(*arguments, status=1).err


def test_a_channel_may_have_detector_settings_of_its_own():
    overrides = ["experiment=karlsruhe", "detector.gammas=2", "+channels.edges.detector.costs=5"]
    channels = build_system(resolve(compose("train", overrides), overrides)).channels
    assert (channels["edges"].detector.costs, channels["edges"].detector.gammas) == ((5,), (2,))
    assert channels["moments"].detector.costs == (0.3, 1, 3)


@pytest.mark.parametrize(
    ("sides", "override"),
    [
        (["train", "train", "test"], "split.seed=1"),
        (["", "", "test"], "split.test_share=0.5"),
        (["train"] * 3, "split.test_share=0.5"),
        (["train", "val", ""], "validation.folds=4"),
    ],
)
def test_what_the_tables_split_settles_cannot_be_overridden(hlf, own_table, sides, override):
    pd.read_csv(own_table).assign(split=sides * 24).to_csv(own_table, index=False)
    arguments = ["train", f"data.path={own_table}", "concept=sky", *QUICK, override]
    assert "data.ignore=[split]" in hlf(*arguments, status=1).err
    hlf(*arguments, "data.ignore=[split]")


def test_a_list_of_queries_is_refused_in_python_and_swept_with_m(table):
    with pytest.raises(InputError, match="is a list"):
        api.search(["snow", "aircraft"], table.parent)
    assert for_hydra('query=snow,"sea, at night"', sweep=True) == "query='snow','sea, at night'"


@given(st.text("ab ,'\"[]{}()$\\é=:#*", min_size=1, max_size=8))
def test_any_text_survives_hydras_grammar(text):
    assert compose("shots", [f"input={literal(text)}"]).input == text


@pytest.mark.parametrize("query", ["snow, at night", "[rock] 'n' roll", "café ${x}", "1e3", "null"])
def test_a_query_needs_no_inner_quotes(query):
    assert compose("search", [for_hydra(f"query={query}", sweep=False)]).query == query


def test_paths_need_no_inner_quotes_alone_or_in_a_list(hlf, table, tmp_path):
    folder = shutil.copytree(table.parent, tmp_path / "[2020] été, l'an (1)")
    odd = f"{folder.name}/labels.csv"
    hlf("train", f"data.path={odd}", "output=a, [b]", "concept=[sky, snow]", *QUICK)
    assert (tmp_path / "a, [b]" / "model").is_dir()
    listed = for_hydra(f"data.path=[{odd},{table}]", sweep=False)
    assert compose("train", [listed]).data.path == [odd, str(table)]


def test_a_name_may_start_with_a_tilde(hlf, trained, table, tmp_path):
    shutil.copy(table.parent / "images" / "000.png", "~old.png")
    hlf("detect", f"model={trained}", "input=~old.png", "output=~found", "cache=~kept")
    assert {path.name for path in tmp_path.iterdir()} == {"~old.png", "~found", "~kept"}


def test_a_backbone_is_refused_for_a_model_without_one(hlf, trained):
    outcome = hlf("detect", f"model={trained}", "input=.", "backbone=weights", status=1)
    assert "would change nothing" in outcome.err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example_and_the_keys(hlf, command):
    text = hlf(command, "--help").out
    assert "Examples:\n  " in text
    assert "device: auto" in text


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True
    )
    names = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    return done.returncode, names


@pytest.mark.parametrize(("argument", "status"), [("--help", 0), ("thesaurus.kk=1", 1)])
def test_help_and_mistyped_keys_import_nothing_heavy(argument, status):
    code, modules = imported(ROOT / "train.py", argument)
    assert code == status
    assert "hydra" in modules
    assert not modules & {"torch", "pandas", "numpy"}


def test_detecting_in_an_image_imports_no_training_or_video_library(trained, table, tmp_path):
    paths = [f"model={trained}", f"input={table.parent}/images/000.png", f"output={tmp_path}/out"]
    code, modules = imported("-m", "hlf", "detect", *paths, f"cache={tmp_path}/cache")
    assert code == 0
    assert "torch" in modules
    assert not modules & {"lightning", "faiss", "av", "torchvision", "matplotlib", "scipy"}
