"""From image files to a batch of frames."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.extraction.pictures import encoded
from hlf.media.images import load_image

VERSION = 1  # raise it when a file gives other pixels, or an unreadable one becomes readable
_PREVIEW_SIDE = 320
# Large photos are decoded at a reduced scale. One floor for all common sizes means that a
# descriptor's pixels do not depend on which other sizes are loaded with it.
_DECODED_AT_LEAST = 576


@dataclass(frozen=True)
class Loaded:
    """One keyframe as ``(H, W, 3)`` pixels at each size, and as a JPEG preview."""

    pixels: dict[Size, NDArray[np.uint8]]
    preview: bytes


def sizes_for(descriptors: Sequence[Descriptor], size: Size) -> list[Size]:
    """The working size, and any that descriptors have of their own."""
    own = [part.own_size() for descriptor in descriptors for part in descriptor.chain()]
    return list(dict.fromkeys([size, *filter(None, own)]))


def load(file: str, sizes: Sequence[Size], *, preview: bool) -> Loaded:
    """Raises ``UnreadableImage``."""
    decoded = functools.cache(lambda side: load_image(file, at_least=(side, side)))

    def picture(side: int) -> Image.Image:
        return decoded(max(side, _DECODED_AT_LEAST))

    pixels = {at: np.asarray(picture(max(at)).resize(at, Resampling.BICUBIC)) for at in sizes}
    return Loaded(pixels, _preview(picture(_PREVIEW_SIDE)) if preview else b"")


def stack(keyframes: Sequence[Loaded], size: Size, device: torch.device) -> Frames:
    def batch(at: Size) -> Tensor:
        shape = (len(keyframes), at[1], at[0], 3)
        host = torch.empty(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
        np.stack([keyframe.pixels[at] for keyframe in keyframes], out=host.numpy())
        return host.to(device, non_blocking=True).permute(0, 3, 1, 2).contiguous()

    images = {at: batch(at) for at in keyframes[0].pixels}
    return Frames(images[size], images, [keyframe.preview for keyframe in keyframes])


def _preview(picture: Image.Image) -> bytes:
    # Shrinking by a whole factor is several times quicker than resampling.
    small = picture.reduce(-(-max(picture.size) // _PREVIEW_SIDE))
    if max(small.size) < min(max(picture.size), 0.75 * _PREVIEW_SIDE):
        scale = _PREVIEW_SIDE / max(picture.size)
        size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
        small = picture.resize(size, Resampling.BILINEAR)
    small.info.clear()  # a photo's comments do not belong in a report
    return encoded(small, "JPEG", quality=80)
