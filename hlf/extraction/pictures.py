"""Small pictures that are cached beside the features, so that a warm run opens no image."""

import io
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.grey import grey_levels
from hlf.extraction.cache.shards import bytes_to_rows
from hlf.splits.near_copies import SIDE

_MAP_SIDE = 192


@dataclass(frozen=True)
class Preview(Descriptor, name="preview", version=1):
    """``(B, L)`` bytes of a JPEG file, in the keyframe's own shape."""

    def __call__(self, frames: Frames) -> Tensor:
        return torch.from_numpy(bytes_to_rows(frames.previews))


@dataclass(frozen=True)
class RegionMap(Descriptor, name="region_map", version=1):
    """``(B, L)`` bytes of a PNG file whose grey levels are region labels."""

    segmentation: Descriptor

    def __call__(self, frames: Frames) -> Tensor:
        labels = frames[self.segmentation]
        step = -(-max(labels.shape[1:]) // _MAP_SIDE)
        maps = labels[:, ::step, ::step].to(torch.uint8).cpu().numpy()
        files = [encoded(Image.fromarray(plane), "PNG", compress_level=1) for plane in maps]
        return torch.from_numpy(bytes_to_rows(files))


@dataclass(frozen=True)
class Miniature(Descriptor, name="miniature", version=1):
    """``(B, 1024)`` uint8 mean grey levels, by which copies of a picture are found."""

    def __call__(self, frames: Frames) -> Tensor:
        means = functional.adaptive_avg_pool2d(grey_levels(frames.images).float(), SIDE)
        return means.round().to(torch.uint8).flatten(1)


def with_pictures(descriptors: list[Descriptor]) -> list[Descriptor]:
    """All that a job keeps for a keyframe: the descriptors, and pictures for its report."""
    regions = dict.fromkeys(filter(None, (descriptor.regions() for descriptor in descriptors)))
    return [*descriptors, Preview(), *map(RegionMap, regions)]


def encoded(picture: Image.Image, file_format: str, **options: int | str) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, file_format, **options)
    return buffer.getvalue()


def decoded(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file))
