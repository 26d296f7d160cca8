"""A frozen pretrained network, pooled over the frame and over its regions."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import torch
from annotated_types import Interval, MinLen
from torch import Tensor, nn

from hlf.descriptors.backbones import weights as store
from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.descriptors.pooling import pool_regions
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.errors import InputError

MIN_SIDE, MAX_SIDE = 16, 2048
_TESTED = ("dinov2", "siglip_vision", "clip_vision", "resnet")
GPU_PASS = 32  # frames in each forward pass


@dataclass(frozen=True)
class Backbone(Descriptor, name="backbone", version=1):
    """``(B, 1 + G * G, D)`` float32: a summary of the frame, then its patches row by row.

    The summary is the network's pooled output, or else its class token.

    Attributes:
        weights: A name on the Hugging Face hub, or a folder.
        side: The whole frame is resized to a square of this side, with no crop.
    """

    weights: Annotated[str, MinLen(1)] = "facebook/dinov2-small"
    side: Annotated[int, Interval(ge=MIN_SIDE, le=MAX_SIDE)] = 224

    def own_size(self) -> Size:
        return self.side, self.side

    def resources(self) -> str:
        settings = store.vision_settings(self.weights)
        patch = settings.get("patch_size")
        # A network may have been trained at such a side, leaving out the last few pixels.
        if isinstance(patch, int) and self.side % patch and self.side != settings.get("image_size"):
            raise InputError(
                f'"{self.weights}" has patches of {patch} pixels, which do not fill a side of '
                f"{self.side}. Use side={math.ceil(self.side / patch) * patch}."
            )
        return store.version(self.weights)

    @property
    def width(self) -> int:
        """``D``, known without loading the network."""
        settings = store.vision_settings(self.weights)
        if "hidden_sizes" in settings:
            return settings["hidden_sizes"][-1]
        return settings.get("hidden_size", 768)  # the default of transformers' ViT-like configs

    def __call__(self, frames: Frames) -> Tensor:
        images = frames.at[self.own_size()]
        network = _network(self.weights, images.device)
        # Libraries choose kernels, and so their rounding, by shape. With one shape for every
        # pass, a frame's tokens do not depend on the size of its batch.
        size = GPU_PASS if images.is_cuda else 1
        padded = nn.functional.pad(images, (0, 0, 0, 0, 0, 0, 0, -len(images) % size))
        tokens = torch.cat([network(part) for part in padded.split(size)])[: len(images)]
        if not network.is_repeatable(padded[:size]):
            raise InputError(
                f'"{self.weights}" gives other values each time for the same picture. Use a '
                "network like DINOv2, ViT, SigLIP or ResNet."
            )
        if tokens.shape[2] != self.width:
            raise InputError(
                f'"{self.weights}" gives {tokens.shape[2]} values a patch, which its config does '
                "not state as hidden_size. Use a network like DINOv2, ViT, SigLIP or ResNet."
            )
        return tokens


@dataclass(frozen=True)
class FramePooling(Descriptor, name="frame_pooling", version=1):
    """``(B, 2 * D)`` float16: the backbone's summary of the frame, then its mean patch."""

    backbone: Backbone = field(default_factory=Backbone)

    @property
    def parts(self) -> Mapping[str, int]:  # type: ignore[override]
        return dict.fromkeys(("summary", "mean_patch"), self.backbone.width)

    def __call__(self, frames: Frames) -> Tensor:
        tokens = frames[self.backbone]
        return torch.cat([tokens[:, 0].half(), tokens[:, 1:].double().mean(1).half()], dim=1)


@dataclass(frozen=True)
class RegionPooling(Descriptor, name="region_pooling", version=1):
    """``(B, regions, D)`` float16: the mean patch of each region, weighted by their overlap."""

    backbone: Backbone = field(default_factory=Backbone)
    segmentation: Rsst = field(default_factory=Rsst)

    def regions(self) -> Descriptor:
        return self.segmentation

    def __call__(self, frames: Frames) -> Tensor:
        patches = frames[self.backbone][:, 1:]
        grid = patches.unflatten(1, (math.isqrt(patches.shape[1]), -1))
        return pool_regions(grid, frames[self.segmentation], self.segmentation.count).half()


def product_dtype(device: torch.device) -> torch.dtype:
    """The narrowest type in which the device multiplies matrices natively."""
    if device.type == "cuda":
        return torch.float16
    has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


class _Network:
    """An image tower on one device, from ``(B, 3, S, S)`` uint8 to tokens."""

    def __init__(self, weights: str, device: torch.device) -> None:
        self.model = store.load_tower(weights, "vision")
        accepted = inspect.signature(self.model.forward).parameters.keys()
        self.options = dict.fromkeys(accepted & {"interpolate_pos_encoding"}, True)
        self.shuffles = "noise" in accepted
        self.repeatable = self.model.config.model_type.startswith(_TESTED) or None
        self.dtype = product_dtype(device)
        # Only the products are narrow; norms and the sum along the layers keep float32.
        for layer in self.model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(self.dtype)
        self.model.to(device)

        settings = store.image_settings(weights)
        scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        normalises = settings.get("do_normalize", True)
        mean, std = (
            torch.tensor(settings.get(key, 0.5) if normalises else unit).view(-1, 1, 1).to(device)
            for key, unit in (("image_mean", 0.0), ("image_std", 1.0))
        )
        self.gain, self.offset = scale / std, -mean / std

    def is_repeatable(self, images: Tensor) -> bool:
        """Tried once, and only on kinds of network that hlf's tests do not cover."""
        if self.repeatable is None:
            first, second = self(images), self(images)
            self.repeatable = bool((first - second).abs().max() <= 0.01 * first.abs().max())
        return self.repeatable

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        pixels = images.contiguous() * self.gain + self.offset
        options: dict[str, Any] = dict(self.options)
        if self.shuffles:  # a masked autoencoder orders its patches by this, or else at random
            patches = (images.shape[2] // self.model.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=images.device).expand(len(images), -1)
        with torch.autocast(images.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.model(pixel_values=pixels, **options)
        tokens = output.last_hidden_state.float()
        if tokens.ndim == 4:
            tokens = tokens.flatten(2).mT
        # A class token and registers, where there are any, come before the square of patches.
        registers = getattr(self.model.config, "num_register_tokens", 0)
        first_patch = tokens.shape[1] - math.isqrt(tokens.shape[1] - registers) ** 2
        summary = getattr(output, "pooler_output", None)
        if summary is None:
            summary = tokens[:, 0] if first_patch else tokens.mean(1)
        return torch.cat([summary.float().flatten(1)[:, None], tokens[:, first_patch:]], dim=1)


_network = store.once(_Network)
