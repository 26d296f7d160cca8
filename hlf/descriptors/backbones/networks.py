"""Image networks of transformers and of timm, from pixels to a summary and patches."""

import inspect
import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from hlf.descriptors.backbones import weights as store
from hlf.errors import InputError

GPU_PASS = 32  # frames in each forward pass
_KNOWN_REPEATABLE = ("dinov2", "siglip_vision", "clip_vision", "resnet")


def product_dtype(device: torch.device) -> torch.dtype:
    """The narrowest type in which the device multiplies matrices natively."""
    if device.type == "cuda":
        return torch.float16
    has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


class Network(ABC):
    """A model on one device, which takes ``(scale * pixels - mean) / std``."""

    repeatable = False  # until a second pass has given the same values

    def __init__(
        self, weights: str, model: Any, device: torch.device, scale: float, mean: Any, std: Any
    ) -> None:
        self.weights, self.dtype = weights, product_dtype(device)
        # Only the products are narrow; norms and the sum along the layers keep float32.
        for layer in model.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(self.dtype)
        self.model = model.to(device)
        mean, std = (torch.tensor(values).view(-1, 1, 1).to(device) for values in (mean, std))
        self.gain, self.offset = scale / std, -mean / std

    @abstractmethod
    def forward(self, pixels: Tensor) -> tuple[Tensor | None, Tensor, int]:
        """Any pooled output, ``(B, N, D)`` tokens, and the least number that are not patches."""

    def __call__(self, images: Tensor) -> Tensor:
        """``(B, 3, S, S)`` uint8 to ``(B, 1 + G * G, D)`` float32."""
        # Libraries choose kernels, and so their rounding, by shape. With one shape for every
        # pass, a frame's tokens do not depend on the size of its batch.
        size = GPU_PASS if images.is_cuda else 1
        parts = nn.functional.pad(images, (0, 0, 0, 0, 0, 0, 0, -len(images) % size)).split(size)
        tokens = [self._tokens(part) for part in parts]
        if not self.repeatable:
            if not (self._tokens(parts[0]) - tokens[0]).abs().max() <= 0.01 * tokens[0].abs().max():
                raise InputError(
                    f'"{self.weights}" gives other values each time for the same picture. Use a '
                    "network like DINOv2, ViT, SigLIP or ResNet."
                )
            self.repeatable = True
        return torch.cat(tokens)[: len(images)]

    @torch.no_grad()
    def _tokens(self, images: Tensor) -> Tensor:
        pixels = images.contiguous() * self.gain + self.offset
        with torch.autocast(images.device.type, self.dtype, enabled=self.dtype != torch.float32):
            summary, tokens, registers = self.forward(pixels)
        tokens = tokens.float()
        # A class token and registers, where there are any, come before the square of patches.
        first_patch = tokens.shape[1] - math.isqrt(tokens.shape[1] - registers) ** 2
        if summary is None:
            summary = tokens[:, 0] if first_patch else tokens.mean(1)
        return torch.cat([summary.float().flatten(1)[:, None], tokens[:, first_patch:]], dim=1)


class _Transformers(Network):
    def __init__(self, weights: str, device: torch.device) -> None:
        settings = store.image_settings(weights)
        scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
        mean, std = settings.get("image_mean", 0.5), settings.get("image_std", 0.5)
        if not settings.get("do_normalize", True):
            mean, std = 0.0, 1.0
        super().__init__(weights, store.load_tower(weights, "vision"), device, scale, mean, std)
        self.repeatable = self.model.config.model_type.startswith(_KNOWN_REPEATABLE)

    def forward(self, pixels: Tensor) -> tuple[Tensor | None, Tensor, int]:
        config, accepted = self.model.config, inspect.signature(self.model.forward).parameters
        options: dict[str, Any] = dict.fromkeys({"interpolate_pos_encoding"} & {*accepted}, True)
        if "noise" in accepted:  # a masked autoencoder orders its patches by it, or else at random
            patches = (pixels.shape[2] // config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=pixels.device).expand(len(pixels), -1)
        output = self.model(pixel_values=pixels, **options)
        tokens = output.last_hidden_state
        tokens = tokens.flatten(2).mT if tokens.ndim == 4 else tokens
        registers = getattr(config, "num_register_tokens", 0)
        return getattr(output, "pooler_output", None), tokens, registers


class _Timm(Network):
    def __init__(self, weights: str, side: int, device: torch.device) -> None:
        model = store.load_timm(weights, side)
        mean, std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
        super().__init__(weights, model, device, 1 / 255, mean, std)

    def forward(self, pixels: Tensor) -> tuple[Tensor | None, Tensor, int]:
        tokens = self.model.forward_features(pixels)
        pooled = self.model.forward_head(tokens, pre_logits=True)
        if tokens.ndim == 4:
            channels_last = getattr(self.model, "output_fmt", "") == "NHWC"
            tokens = tokens.flatten(1, 2) if channels_last else tokens.flatten(2).mT
        # Some heads, such as MobileNet's, widen what they pool.
        summary = pooled if pooled.shape[1:] == tokens.shape[2:] else None
        return summary, tokens, getattr(self.model, "num_prefix_tokens", 0)


@store.once
def load_network(weights: str, side: int, device: torch.device) -> Network:
    if store.is_timm(store.vision_settings(weights)):
        return _Timm(weights, side, device)
    return _Transformers(weights, device)


@store.once
def timm_width(weights: str, side: int) -> int:
    """The values in a patch. Older configs give the width of the head as ``num_features``."""
    return store.load_timm(weights, side).num_features
