"""Tiny pretrained-style models with random weights, saved as the hub would give them."""

import json

import pytest
import torch

WIDTH = 32
LAYERS = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
IMAGE_TOWER = {**LAYERS, "intermediate_size": 64, "image_size": 32, "patch_size": 8}
WORDS = "a at blue green is night of photo red road sea sky snow snowy the this"


def save_tiny(folder, model_class, seed=0, **settings):
    """Save the named class of transformers with the given config. Returns the ``weights`` value."""
    kind = getattr(pytest.importorskip("transformers"), model_class)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = kind(kind.config_class(**settings))
        for parameter in model.parameters():  # some start at zero, which would hide their use
            parameter.data += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    preprocessor = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return str(folder)


def tiny_dinov2(folder, seed=0):
    """Patches of 14 pixels, so it takes the default side of 224, or 28, 42, 56 ..."""
    return save_tiny(folder, "Dinov2Model", seed, **LAYERS, image_size=70, patch_size=14)


def save_timm(folder, architecture, **arguments):
    """Returns the ``weights`` value. The mean and deviation are no library's default."""
    timm = pytest.importorskip("timm")
    scaling = {"mean": (0.3, 0.5, 0.6), "std": (0.2, 0.3, 0.4)}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = timm.create_model(architecture, pretrained_cfg_overlay=scaling, **arguments)
        for parameter in model.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
    timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return str(folder)


def tiny_timm_vit(folder):
    """It has a class token and two registers, and was made for a side of 32."""
    size = {"img_size": 32, "patch_size": 8, "embed_dim": WIDTH, "depth": 2, "num_heads": 2}
    return save_timm(folder, "vit_tiny_patch16_224", **size, reg_tokens=2, num_classes=3)


def tiny_siglip(folder, seed=0, **image_tower):
    """It reads 32x32 images, and knows ``WORDS``; all other words are one unknown token."""
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    tokens = ["<pad>", "<eos>", "<unk>", *WORDS.split()]
    tokenizer = Tokenizer(models.WordLevel({token: i for i, token in enumerate(tokens)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A <eos>", special_tokens=[("<eos>", 1)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="<eos>", unk_token="<unk>"
    ).save_pretrained(folder)
    text = {**LAYERS, "intermediate_size": 64, "vocab_size": len(tokens)}
    text |= {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    vision = IMAGE_TOWER | image_tower
    return save_tiny(folder, "SiglipModel", seed, text_config=text, vision_config=vision)
