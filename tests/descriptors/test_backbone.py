import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from hlf.component import build
from hlf.descriptors.backbones import networks
from hlf.descriptors.backbones import weights as store
from hlf.descriptors.backbones.backbone import Backbone, FramePooling, RegionPooling
from hlf.descriptors.base import Frames
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.errors import InputError
from tests.descriptors.frame.pictures import scenes
from tests.descriptors.tiny_models import (
    IMAGE_TOWER,
    LAYERS,
    WIDTH,
    save_tiny,
    tiny_dinov2,
)

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return Backbone(tiny_dinov2(tmp_path_factory.mktemp("dinov2")), side=56)


def frames_of(images, device="cpu"):
    images = images.to(device)
    return Frames(images, {(images.shape[3], images.shape[2]): images})


def plain_forward(model, weights, images, **options):
    processor = transformers.ViTImageProcessor.from_pretrained(weights, do_resize=False)
    with torch.no_grad():
        return model(**processor(list(images), return_tensors="pt"), **options)


def assert_near(values, expected, tolerance=0.02):
    assert values.shape == expected.shape
    assert (
        (values.cpu().float() - expected).norm(dim=-1) / expected.norm(dim=-1)
    ).max() < tolerance


def test_frame_pooling_is_the_class_token_and_the_mean_patch(backbone, device):
    images, pooling = scenes(3, 56, 56), FramePooling(backbone)
    model = transformers.AutoModel.from_pretrained(backbone.weights)
    tokens = plain_forward(model, backbone.weights, images).last_hidden_state

    values = frames_of(images, device)[pooling]

    assert values.dtype == torch.float16
    assert_near(values, torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1))
    assert pooling.parts == {"summary": WIDTH, "mean_patch": WIDTH}


RESNET = {"embedding_size": 8, "hidden_sizes": [8, 24], "depths": [1, 1]}
REGISTERS = {**LAYERS, "image_size": 32, "patch_size": 8, "num_register_tokens": 16}
TWO_TOWERS = {"vision_config": IMAGE_TOWER, "text_config": {**LAYERS, "intermediate_size": 8}}


@pytest.mark.parametrize("narrow", [False, True], ids=["float32", "native"])
@pytest.mark.parametrize(
    ("kind", "settings", "tower", "first_patch"),
    [
        ("Dinov2WithRegistersModel", REGISTERS, "base_model", 17),
        ("ViTForImageClassification", IMAGE_TOWER, "vit", 1),
        ("CLIPModel", TWO_TOWERS, "vision_model", 1),
        ("SiglipModel", TWO_TOWERS, "vision_model", 0),
        ("ResNetForImageClassification", RESNET, "resnet", 0),
    ],
    ids=["registers", "vit", "clip", "siglip", "resnet"],
)
def test_another_network_is_only_another_weights_value(
    kind, settings, tower, first_patch, narrow, tmp_path, monkeypatch, device
):
    if not narrow:
        monkeypatch.setattr(networks, "product_dtype", lambda _: torch.float32)
    weights, images = save_tiny(tmp_path, kind, **settings), scenes(2, 48, 48)
    model = getattr(getattr(transformers, kind).from_pretrained(weights), tower)
    options = {} if settings in (RESNET, REGISTERS) else {"interpolate_pos_encoding": True}
    output = plain_forward(model, weights, images, **options)
    hidden = output.last_hidden_state
    patches = hidden.flatten(2).mT if settings is RESNET else hidden[:, first_patch:]
    summary = hidden[:, 0] if tower == "vit" else output.pooler_output.flatten(1)

    tokens = frames_of(images, device)[Backbone(weights, side=48)]

    assert patches.shape[1] == 36
    tolerance = 0.03 if narrow or device.type == "cuda" else 1e-5
    assert_near(tokens, torch.cat([summary[:, None], patches], dim=1), tolerance)


def test_the_preprocessor_config_can_turn_normalising_off(tmp_path):
    weights, images = tiny_dinov2(tmp_path), scenes(1, 28, 28)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"do_normalize": False}))
    expected = transformers.AutoModel.from_pretrained(weights)(images / 255).last_hidden_state

    assert_near(frames_of(images)[Backbone(weights, side=28)], expected)


def test_values_do_not_depend_on_batch_mates(backbone, device):
    images = scenes(5, 56, 56)

    for pooling in (FramePooling(backbone), RegionPooling(backbone, Rsst(count=4))):
        alone = torch.cat([frames_of(image[None], device)[pooling] for image in images])
        assert torch.equal(frames_of(images, device)[pooling], alone)


def test_regions_that_follow_the_patches_get_their_means(backbone, device):
    images = torch.zeros(1, 3, 56, 56, dtype=torch.uint8)
    images[:, 0, :14] = 255  # the top row of patches; the larger region comes first
    frames, pooling = frames_of(images, device), RegionPooling(backbone, Rsst(count=2))
    patches = frames[backbone][0, 1:]

    expected = torch.stack([patches[4:].mean(0), patches[:4].mean(0)]).half()

    torch.testing.assert_close(frames[pooling][0], expected)
    assert pooling.regions() == Rsst(count=2)
    assert build(pooling.spec()) == pooling


def test_threads_share_one_quiet_load_and_poolings_share_one_pass(tmp_path, monkeypatch, capfd):
    backbone = Backbone(save_tiny(tmp_path, "CLIPModel", **TWO_TOWERS), side=32)
    loaded, passes, load = [], [], store.load_tower

    def watched_load(*arguments):
        loaded.append(load(*arguments))
        loaded[-1].register_forward_hook(lambda *_: passes.append(1))
        return loaded[-1]

    def describe(seed):
        frames = frames_of(scenes(1, 32, 32, seed))
        return frames[FramePooling(backbone)], frames[RegionPooling(backbone)]

    monkeypatch.setattr(store, "load_tower", watched_load)
    capfd.readouterr()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(describe, range(4)))

    assert (len(loaded), len(passes)) == (1, 4)
    assert capfd.readouterr() == ("", "")


def test_a_side_that_patches_do_not_fill_is_refused(backbone):
    with pytest.raises(InputError, match="Use side=70"):
        Backbone(backbone.weights, side=64).resources()


@pytest.mark.parametrize(
    "settings", [{"side": 0}, {"side": 22.4}, {"side": 10**5}, {"weights": ""}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"backbone\.\w+=.* must"):
        Backbone(**settings)


def test_a_masked_autoencoder_gives_every_patch_in_its_place(tmp_path, device):
    weights, images = save_tiny(tmp_path, "ViTMAEModel", **IMAGE_TOWER), scenes(2, 32, 32)
    model = transformers.ViTMAEModel.from_pretrained(weights, mask_ratio=0.0)
    output = plain_forward(model, weights, images)
    tokens = output.last_hidden_state
    patches = tokens[:, 1:].take_along_dim(output.ids_restore[..., None], dim=1)

    found = frames_of(images, device)[Backbone(weights, side=32)]

    assert_near(found, torch.cat([tokens[:, :1], patches], dim=1), 0.03)


def test_a_network_that_draws_random_numbers_is_refused(tmp_path, monkeypatch):
    weights, load = (
        save_tiny(tmp_path, "ViTModel", **IMAGE_TOWER, hidden_dropout_prob=0.5),
        store.load_tower,
    )
    monkeypatch.setattr(store, "load_tower", lambda *arguments: load(*arguments).train())
    with pytest.raises(InputError, match="other values each time"):
        frames_of(scenes(1, 32, 32))[Backbone(weights, side=32)]
