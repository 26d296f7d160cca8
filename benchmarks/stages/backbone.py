"""The default backbone, from pixels to pooled vectors, beside transformers' own recipe."""

import functools
from collections.abc import Iterator
from typing import Any

import torch

from benchmarks.harness import Row, Setup, timed
from hlf.descriptors.backbones import weights as store
from hlf.descriptors.backbones.backbone import Backbone, FramePooling
from hlf.descriptors.base import Frames

BATCH = {"cpu": 8, "cuda": 128}
MOST_FRAMES = {"cpu": 32, "cuda": 5000}


def describe(images: torch.Tensor, pooling: FramePooling, device: torch.device) -> None:
    for batch in images.split(BATCH[device.type]):
        pixels = batch.to(device)
        Frames(pixels, {pooling.backbone.own_size(): pixels})[pooling].cpu()


@torch.inference_mode()
def peer_describe(images: torch.Tensor, processor: Any, model: Any) -> None:
    for batch in images.split(BATCH[model.device.type]):
        inputs = processor(list(batch), do_resize=False, do_center_crop=False, return_tensors="pt")
        tokens = model(**inputs.to(model.device)).last_hidden_state
        torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1).cpu()


def measure(setup: Setup) -> Iterator[Row]:
    backbone = Backbone()
    folder = store.locate(backbone.weights)
    with store.loading(backbone.weights) as transformers:
        processor = transformers.AutoImageProcessor.from_pretrained(folder)
        model = transformers.AutoModel.from_pretrained(folder).to(setup.device)
    ours = functools.partial(describe, pooling=FramePooling(backbone), device=setup.device)
    peer = functools.partial(peer_describe, processor=processor, model=model)
    counts = sorted({min(count, MOST_FRAMES[setup.device.type]) for count in setup.counts})
    images = setup.frames(counts[-1], backbone.own_size())
    ours(images[:1])
    peer(images[:1])

    # Per token and layer: 12 D^2 multiply-adds in the linear maps, and 2 D a token in attention.
    config = model.config
    tokens, width = 1 + (backbone.side // config.patch_size) ** 2, config.hidden_size
    operations = 2 * config.num_hidden_layers * tokens * width * (12 * width + 2 * tokens)
    for count in counts:
        yield Row(
            "backbone",
            f"{count} x {backbone.side}x{backbone.side}",
            timed(functools.partial(ours, images[:count])),
            "transformers, float32",
            timed(functools.partial(peer, images[:count])),
            remark=backbone.weights,
            bytes_moved=images[:count].numel(),
            operations=count * operations,
        )
