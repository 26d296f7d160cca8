"""Regions lit up in their keyframe, as on the page."""

from __future__ import annotations

from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageChops, ImageFilter

from hlf.report.results import RegionType

_VEIL, _VEIL_OPACITY = (8, 10, 20), 0.68
_OUTLINE = (255, 200, 60)
_OUTLINE_SIDE = 400  # on a larger picture the outline is drawn at this size and stretched


def overlay(image: ArrayLike, labels: ArrayLike, gains: ArrayLike) -> Image.Image:
    """Darken a keyframe except where its regions raised the score.

    The region of largest gain keeps its brightness, and those with at least half are outlined.

    Args:
        image: ``(H, W, 3)`` uint8.
        labels: ``(h, w)`` region numbers from 0, stretched over the whole image.
        gains: ``(R,)``, how much the confidence falls when each region is left out.
    """
    picture = Image.fromarray(np.asarray(image))
    raised = np.fmax(np.asarray(gains, dtype=np.float64), 0)
    strength = (raised / (raised.max() or 1))[np.asarray(labels)]

    def stretched(values: ArrayLike, size: tuple[int, int]) -> Image.Image:
        mask = Image.fromarray(np.multiply(values, 255).astype(np.uint8))
        return mask.resize(size, Image.Resampling.BILINEAR)

    picture.paste(_VEIL, mask=stretched(_VEIL_OPACITY * (1 - strength), picture.size))
    scale = min(1, _OUTLINE_SIDE / max(picture.size))
    size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    strong = stretched(strength >= 0.5, size).filter(ImageFilter.BoxBlur(1.5))
    edge = ImageChops.darker(strong, ImageChops.invert(strong)).point(lambda v: 4 * v - 128)
    picture.paste(_OUTLINE, mask=edge.resize(picture.size, Image.Resampling.BILINEAR))
    return picture


def region_picture(region_type: RegionType) -> Image.Image:
    """A thesaurus entry, lit up in the keyframe that it comes from."""
    image = Image.open(BytesIO(region_type.preview)).convert("RGB")
    labels = Image.open(BytesIO(region_type.region_map))
    return overlay(np.asarray(image), np.asarray(labels), np.arange(256) == region_type.label)
