"""A page or a model that is handed on gives away no more than it must, and fetches nothing."""

import json
import shutil
from base64 import b64encode
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import hlf as api
from hlf.descriptors.backbones import weights as store
from hlf.models.storage.pretrained import portable
from tests.descriptors.tiny_models import save_timm, tiny_dinov2
from tests.scenes import SMALL, contents, read_metrics, write_scenes

hub = pytest.importorskip("huggingface_hub")
COMMIT = "ab" * 20


def test_only_the_training_runs_page_shows_training_pictures(hlf, trained, tmp_path):
    other = write_scenes(tmp_path / "other", count=8, first=500)
    hlf("detect", f"model={trained}", "input=other/images", "output=found")
    hlf("eval", f"model={trained}", f"data.path={other}", "output=scored")
    types = api.load(trained).system.region_types
    for run, shown in ((trained, True), ("found", False), ("scored", False)):
        page = Path(run, "report.html").read_text()
        assert {b64encode(entry.picture).decode() in page for entry in types} == {shown}
        assert shown or not any(entry.path in page for entry in types)


def train(hlf, table, weights):
    backbone = [f"backbone.weights={weights}", "backbone.side=28", "thesaurus.k=8"]
    hlf("train", f"data.path={table}", "experiment=pretrained", "output=out", *SMALL, *backbone)


def test_a_model_holds_no_absolute_path_and_finds_its_weights(hlf, table, tmp_path, monkeypatch):
    labels = pd.read_csv(table)
    labels.assign(path=f"{table.parent}/" + labels["path"]).to_csv("absolute.csv", index=False)
    train(hlf, "absolute.csv", tiny_dinov2(tmp_path / "tiny"))
    assert not any(bytes(tmp_path.parent) in file for file in contents(Path("out/model")).values())
    detect = ["detect", "model=out", f"input={table.parent}/images/000.png", "output=found"]
    assert "Described 0 of 1" in hlf(*detect).err

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "someone else"))
    assert "backbone=FOLDER" in hlf(*detect, status=1).err
    hlf(*detect, "backbone=tiny")
    hlf(*detect)


@pytest.mark.parametrize(
    ("weights", "stored"),
    [("nets/tiny", "nets/tiny"), ("../{here}/nets/tiny", ".../tiny"), ("~/tiny", ".../tiny")],
)
def test_only_a_path_below_the_working_folder_is_stored(tmp_path, monkeypatch, weights, stored):
    tiny_dinov2(tmp_path / "nets" / "tiny")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "nets"))
    store.forget()

    assert portable(weights.format(here=tmp_path.name)) == stored
    store.forget()


def test_a_model_on_a_timm_folder_scores_alike_when_loaded(hlf, table, tmp_path):
    weights, labels = save_timm(tmp_path / "convnet", "test_resnet"), pd.read_csv(table)
    labels["split"] = ["train", "train", "test"] * (len(labels) // 3)
    labels.assign(path=f"{table.parent}/" + labels["path"]).to_csv("split.csv", index=False)
    options = [f"backbone.weights={weights}", "backbone.side=64", "thesaurus.k=8", *SMALL]
    hlf("train", "data.path=split.csv", "experiment=pretrained", "output=out", *options)
    store.forget()

    hlf("eval", "model=out", "data.path=split.csv", "output=again", "cache=other")

    trained, loaded = (read_metrics(Path(run))["mean_ap"] for run in ("out", "again"))
    assert loaded == pytest.approx(trained)


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """A hub that has a tiny model under any name. Lists what was fetched."""
    fetched, source = [], tiny_dinov2(tmp_path / "source", seed=5)

    def download(name, revision, **_):
        fetched.append((name, revision))
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        return shutil.copytree(source, repository / "snapshots" / COMMIT, dirs_exist_ok=True)

    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename="model.safetensors")])
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "snapshot_download", download)
    monkeypatch.setattr(hub, "model_info", lambda *_, **__: listing)
    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda _: SimpleNamespace(size=1_234_000_000))
    yield fetched
    store.forget()


@pytest.mark.parametrize("name", ["someone/tiny", "facebook/dinov2-small"])
def test_a_model_fetches_its_revision_of_a_default_or_of_what_is_asked_for(
    hlf, table, tmp_path, downloads, caplog, name
):
    train(hlf, table, name)
    assert f"Downloading {name} from the Hugging Face hub: 1,234 MB" in caplog.text
    assert f"{name}@{COMMIT}" in json.dumps(json.loads(Path("out/model/model.json").read_bytes()))
    shutil.rmtree(tmp_path / "hub")
    downloads.clear()
    store.forget()

    detect = ["detect", "model=out", f"input={table.parent}/images/000.png", "output=found"]
    if name == "someone/tiny":
        assert f"add backbone={name}" in hlf(*detect, status=1).err
        assert not downloads
        detect.append(f"backbone={name}")
    hlf(*detect)
    assert downloads == [(name, COMMIT)]
