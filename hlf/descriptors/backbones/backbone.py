"""A frozen pretrained network, pooled over the frame and over its regions."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import torch
from annotated_types import Interval, MinLen
from torch import Tensor

from hlf.descriptors.backbones import weights as store
from hlf.descriptors.backbones.networks import load_network, timm_width
from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.descriptors.pooling import pool_regions
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.errors import InputError

MIN_SIDE, MAX_SIDE = 16, 2048


@dataclass(frozen=True)
class Backbone(Descriptor, name="backbone", version=1):
    """``(B, 1 + G * G, D)`` float32: a summary of the frame, then its patches row by row.

    The summary is the network's pooled output, or else its class token.

    Attributes:
        weights: A transformers or timm model: a name on the Hugging Face hub, or a folder.
        side: The whole frame is resized to a square of this side, with no crop.
    """

    weights: Annotated[str, MinLen(1)] = "facebook/dinov2-small"
    side: Annotated[int, Interval(ge=MIN_SIDE, le=MAX_SIDE)] = 224

    def own_size(self) -> Size:
        return self.side, self.side

    def resources(self) -> str:
        settings = store.vision_settings(self.weights)
        patch = settings.get("patch_size")
        if named := re.search(r"_patch(\d+)_", settings.get("architecture", "")):  # timm's way
            patch = settings.get("model_args", {}).get("patch_size", int(named[1]))
        # A network may have been trained at such a side, leaving out the last few pixels.
        if isinstance(patch, int) and self.side % patch and self.side != settings.get("image_size"):
            raise InputError(
                f'"{self.weights}" has patches of {patch} pixels, which do not fill a side of '
                f"{self.side}. Use side={math.ceil(self.side / patch) * patch}."
            )
        return store.version(self.weights)

    @property
    def width(self) -> int:
        """``D``, from the config where that can be trusted."""
        settings = store.vision_settings(self.weights)
        if store.is_timm(settings):
            return timm_width(self.weights, self.side)
        if "hidden_sizes" in settings:
            return settings["hidden_sizes"][-1]
        return settings.get("hidden_size", 768)  # the default of transformers' ViT-like configs

    def __call__(self, frames: Frames) -> Tensor:
        images = frames.at[self.own_size()]
        tokens = load_network(self.weights, self.side, images.device)(images)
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
