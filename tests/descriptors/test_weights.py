import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from hlf.descriptors.backbones import weights as store
from hlf.errors import InputError
from tests.descriptors.tiny_models import tiny_dinov2

hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return tiny_dinov2(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "my model")


@pytest.fixture(autouse=True)
def hub_cache(tmp_path, monkeypatch):
    """An empty hub cache, and no network."""
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def put_in_cache(folder, hub_cache, name):
    repository = hub_cache / f"models--{name.replace('/', '--')}"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("0" * 40)
    return shutil.copytree(folder, repository / "snapshots" / ("0" * 40))


def test_a_copy_and_the_hub_cache_have_the_same_version(original, copy, hub_cache, monkeypatch):
    put_in_cache(original, hub_cache, "someone/cached")
    monkeypatch.setattr(hub, "snapshot_download", lambda *_, **__: pytest.fail("went to the hub"))

    assert store.version(original) == store.version(str(copy)) == store.version("someone/cached")


def test_one_changed_number_changes_the_version(original, copy):
    tensors = {k: v.clone() for k, v in load_file(copy / "model.safetensors").items()}
    tensors["layernorm.bias"][5] += 1
    save_file(tensors, copy / "model.safetensors", metadata={"format": "pt"})

    assert store.version(str(copy)) != store.version(original)


def test_a_partly_cached_model_is_downloaded(original, copy, hub_cache, monkeypatch):
    (put_in_cache(original, hub_cache, "someone/partial") / "model.safetensors").unlink()
    monkeypatch.setattr("hlf.descriptors.backbones.hub.download", lambda _: copy)

    assert store.locate("someone/partial") == copy.resolve()


def test_sharded_weights_load_like_one_file(original, copy):
    whole = store.load_tower(original, "vision")
    (copy / "model.safetensors").unlink()
    whole.save_pretrained(copy, max_shard_size="50KB")

    assert len(store.tensor_files(copy)) > 1
    sharded = store.load_tower(str(copy), "vision")
    torch.testing.assert_close(sharded.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_offline_the_message_says_how_to_fetch():
    with pytest.raises(InputError, match="hf download someone/absent --local-dir FOLDER"):
        store.version("someone/absent")


def test_a_mistyped_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere.*neither a folder"):
        store.version(str(tmp_path / "nowhere"))


def test_without_transformers_the_message_names_the_extra(copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)

    with pytest.raises(InputError, match=r'pip install "\.\[pretrained\]"'):
        store.version(str(copy))


def test_pickled_weights_are_not_read(copy):
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")

    with pytest.raises(InputError, match=r"lacks model\.safetensors"):
        store.version(str(copy))


def test_code_that_comes_with_a_model_is_not_run(copy):
    (copy / "custom.py").write_text(f"open({str(copy / 'ran')!r}, 'w').close()")
    config = '{"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}'
    (copy / "config.json").write_text(config)

    with pytest.raises(InputError, match="custom code"):
        store.load_tower(str(copy), "vision")
    assert not (copy / "ran").exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_kernel_that_a_config_names_is_not_fetched(copy, key):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {key: "kernels-community/flash-attn"}))

    assert store.load_tower(str(copy), "vision").config._attn_implementation == "sdpa"


def test_a_quantised_model_is_refused(copy):
    config = json.loads((copy / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "mxfp4"}
    (copy / "config.json").write_text(json.dumps(config))

    with pytest.raises(InputError, match="quantised"):
        store.load_tower(str(copy), "vision")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_a_file_cut_short_is_an_input_error(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-50])

    with pytest.raises(InputError, match="Cannot load"):
        store.load_tower(str(copy), "vision")


def test_missing_tensors_are_never_filled_at_random(copy):
    tensors = {k: v.clone() for k, v in load_file(copy / "model.safetensors").items()}
    del tensors["layernorm.bias"]
    save_file(tensors, copy / "model.safetensors", metadata={"format": "pt"})

    with pytest.raises(InputError, match=r"layernorm\.bias"):
        store.load_tower(str(copy), "vision")


def test_a_warm_run_does_not_import_transformers(original):
    script = (
        "import sys; from hlf.descriptors.backbones.backbone import Backbone, FramePooling\n"
        "backbone = Backbone(sys.argv[1]); backbone.resources(); FramePooling(backbone).parts\n"
        "sys.exit('transformers' in sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", script, original], check=False).returncode == 0
