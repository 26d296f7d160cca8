import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from hlf.descriptors.backbones import networks
from hlf.descriptors.backbones.backbone import Backbone, FramePooling, RegionPooling
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.errors import InputError
from tests.descriptors.frame.pictures import scenes
from tests.descriptors.test_backbone import assert_near, frames_of
from tests.descriptors.tiny_models import save_timm, tiny_timm_vit

timm = pytest.importorskip("timm")
SWIN = {"embed_dim": 8, "depths": (1, 1), "num_heads": (1, 2), "window_size": 4, "img_size": 64}
NETWORKS = {
    "vit": tiny_timm_vit,
    "resnet": lambda folder: save_timm(folder, "test_resnet"),
    "convnext": lambda folder: save_timm(folder, "test_convnext"),
    "swin": lambda folder: save_timm(folder, "swin_tiny_patch4_window7_224", **SWIN),
    "mobilenet": lambda folder: save_timm(folder, "mobilenetv3_small_050", num_classes=2),
}


def by_timm(weights, kind, images):
    """The pooled output and the patches, through timm's own transform and feature maps."""
    size = {"img_size": 64} if kind == "vit" else {}
    model = timm.create_model(f"local-dir:{weights}", pretrained=True, **size).eval()
    transform = timm.data.create_transform(
        64, crop_pct=1, mean=(0.3, 0.5, 0.6), std=(0.2, 0.3, 0.4)
    )
    pixels = transform(images / 255)
    with torch.no_grad():
        features = model.forward_features(pixels)
        model.reset_classifier(0)
        pooled = model(pixels)
    if kind == "vit":
        return pooled, features[:, 3:]
    patches = (features if kind == "swin" else features.permute(0, 2, 3, 1)).flatten(1, 2)
    return patches.mean(1) if kind == "mobilenet" else pooled, patches


@pytest.mark.parametrize("narrow", [False, True], ids=["float32", "native"])
@pytest.mark.parametrize("kind", NETWORKS)
def test_tokens_are_timms_own(kind, narrow, tmp_path, monkeypatch, device):
    if not narrow:
        monkeypatch.setattr(networks, "product_dtype", lambda _: torch.float32)
    backbone, images = Backbone(NETWORKS[kind](tmp_path), side=64), scenes(2, 64, 64)
    summary, patches = by_timm(backbone.weights, kind, images)
    frames = frames_of(images, device)

    tolerance = 0.05 if narrow or device.type == "cuda" else 1e-5
    assert_near(frames[backbone], torch.cat([summary[:, None], patches], dim=1), tolerance)
    assert_near(frames[FramePooling(backbone)], torch.cat([summary, patches.mean(1)], 1), 0.05)
    assert_near(frames[RegionPooling(backbone, Rsst(1))], patches.mean(1, keepdim=True), 0.05)


def test_the_width_is_the_patches_whatever_the_config_says(tmp_path):
    config = Path(NETWORKS["mobilenet"](tmp_path), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_features": 1024}))

    assert Backbone(str(tmp_path)).width == 288


def test_a_side_that_patches_do_not_fill_is_refused(tmp_path):
    with pytest.raises(InputError, match="Use side=40"):
        Backbone(tiny_timm_vit(tmp_path), side=36).resources()


def test_a_side_that_leaves_one_patch_is_refused(tmp_path):
    backbone = Backbone(NETWORKS["resnet"](tmp_path), side=32)

    with pytest.raises(InputError, match=r"no grid of patches.*backbone.side=32"):
        frames_of(scenes(1, 32, 32))[backbone]


def test_missing_tensors_are_never_filled_at_random(tmp_path):
    file = Path(tiny_timm_vit(tmp_path), "model.safetensors")
    save_file({k: v.clone() for k, v in load_file(file).items() if k != "norm.bias"}, file)

    with pytest.raises(InputError, match="Cannot load"):
        frames_of(scenes(1, 32, 32))[Backbone(str(tmp_path), side=32)]


def test_pickled_weights_are_not_read(tmp_path):
    Path(tiny_timm_vit(tmp_path), "model.safetensors").rename(tmp_path / "pytorch_model.bin")

    with pytest.raises(InputError, match=r"lacks model\.safetensors"):
        Backbone(str(tmp_path)).resources()
