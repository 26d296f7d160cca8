"""One batch, from image files to frames and on to descriptors' values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from PIL.Image import Resampling
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.errors import InputError
from hlf.extraction.cache.content import PassingTrouble, hash_file
from hlf.extraction.pictures import Preview, encoded
from hlf.media.images import UnreadableImage, load_image

VERSION = 1  # raise it when a file gives other pixels, or an unreadable one becomes readable
_PREVIEW_SIDE = 320
# Large photos are decoded at a reduced scale. One floor for all common sizes means that a
# descriptor's pixels do not depend on which other sizes are loaded with it.
_DECODED_AT_LEAST = 576
# For each file the reason why it is unreadable or "", and the values of the readable ones.
Described = tuple[list[str], dict[Descriptor, NDArray[Any]]]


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
    picture = cache(lambda side: load_image(file, at_least=(side, side)))
    sides = {at: max(*at, _DECODED_AT_LEAST) for at in sizes}
    pixels = {at: np.asarray(picture(sides[at]).resize(at, Resampling.BICUBIC)) for at in sizes}
    return Loaded(pixels, _preview(picture(_DECODED_AT_LEAST)) if preview else b"")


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


@torch.no_grad()
def describe_files(
    files: Sequence[tuple[str, bytes]],
    descriptors: Sequence[Descriptor],
    size: Size,
    device: torch.device,
    each: Callable[..., Iterator[Any]],
) -> Described:
    """``files`` come with their content hashes, and ``each`` maps the decoding over them."""
    read = partial(_read, sizes=sizes_for(descriptors, size), preview=Preview() in descriptors)
    outcomes = list(each(read, *zip(*files, strict=True)))
    reasons = [outcome if isinstance(outcome, str) else "" for outcome in outcomes]
    if not (readable := [outcome for outcome in outcomes if isinstance(outcome, Loaded)]):
        return reasons, {}
    # Libraries' kernels expect the job's GPU to be this thread's current one.
    with torch.cuda.device(device if device.type == "cuda" else -1):
        frames = stack(readable, size, device)
        values = {descriptor: frames[descriptor] for descriptor in descriptors}
    for descriptor, rows in values.items():
        if rows.ndim not in (2, 3) or len(rows) != len(readable):
            raise InputError(
                f"{type(descriptor).__name__} gave the shape {tuple(rows.shape)} for a batch of "
                f"B = {len(readable)} keyframes. A descriptor gives (B, D) or (B, S, D)."
            )
    # Copies wait for the device, so they come after all the work is queued. NumPy has no bfloat16.
    return reasons, {
        descriptor: (rows.float() if rows.dtype == torch.bfloat16 else rows).cpu().numpy()
        for descriptor, rows in values.items()
    }


def _read(file: str, key: bytes, sizes: Sequence[Size], preview: bool) -> Loaded | str:
    """The keyframe, or why it is unreadable. That is cached, so it must recur on a second try."""
    outcome: Loaded | str = ""
    for is_last in (False, True):
        try:
            outcome = load(file, sizes, preview=preview)
            break
        except UnreadableImage as error:
            if is_last and not (error.is_of_content and error.reason == outcome):
                raise PassingTrouble(file, error.reason) from None
            outcome = error.reason
    if hash_file(file) != key:  # or the old content's key would get the new one's values
        raise PassingTrouble(file)
    return outcome
