"""Kornia's colour spaces, tabulated at 64 levels a primary so that a conversion is one look-up."""

import functools
import math

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up

HUES, SATURATIONS, VALUES, GREYS = 18, 3, 3, 4
HSV_BINS = HUES * SATURATIONS * VALUES + GREYS
LAB_STEPS = 16  # to a CIELAB unit; sums of their cubes stay exact in float64


def palette_index(images: Tensor) -> Tensor:
    """``(B, 3, H, W)`` uint8 to ``(B, H, W)`` int32: the top six bits of red, green and blue."""
    red, green, blue = (images >> 2).int().unbind(1)
    return blue.add(green, alpha=64).add_(red, alpha=4096)


def hsv_bins(index: Tensor) -> Tensor:
    """The uint8 bin of each palette index: 162 by hue, saturation and value, then 4 greys."""
    return look_up(_hsv_table(index.device), index)


@functools.cache
def lab_table(device: torch.device) -> Tensor:
    """``(3, 64**3)`` int16 CIELAB of the palette, in steps of ``1 / LAB_STEPS``."""
    from kornia.color import rgb_to_lab

    return (rgb_to_lab(_palette()).flatten(1) * LAB_STEPS).round().to(device, torch.int16)


@functools.cache
def _hsv_table(device: torch.device) -> Tensor:
    from kornia.color import rgb_to_hsv

    # Many colours lie exactly on a boundary; the nudge keeps rounding from choosing their side.
    hue, saturation, value = rgb_to_hsv(_palette()).flatten(1) + 1e-6

    def level(share: Tensor, count: int) -> Tensor:
        return (share * count).floor().clamp(max=count - 1)

    colour = level(hue / math.tau, HUES) * SATURATIONS + level(saturation, SATURATIONS)
    colour = colour * VALUES + level(value, VALUES)
    grey = HSV_BINS - GREYS + level(value, GREYS)
    has_no_hue = (saturation < 0.1) | (value < 0.1)
    return torch.where(has_no_hue, grey, colour).to(device, torch.uint8)


def _palette() -> Tensor:
    """``(3, 64**3, 1)`` sRGB in [0, 1], in the order of :func:`palette_index`."""
    levels = torch.arange(64, dtype=torch.float64) / 63
    return torch.stack(torch.meshgrid(levels, levels, levels, indexing="ij")).view(3, -1, 1)
