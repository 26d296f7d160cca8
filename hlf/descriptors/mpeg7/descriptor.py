"""The six descriptors joined, as a function of any labels and as a descriptor of keyframes."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames, check_images
from hlf.descriptors.mpeg7.colour_layout import colour_layout
from hlf.descriptors.mpeg7.colour_structure import colour_structure
from hlf.descriptors.mpeg7.dominant_colour import dominant_colour
from hlf.descriptors.mpeg7.edge_histogram import edge_histogram
from hlf.descriptors.mpeg7.homogeneous_texture import homogeneous_texture
from hlf.descriptors.mpeg7.ops import at_a_time
from hlf.descriptors.mpeg7.regions import Regions
from hlf.descriptors.mpeg7.scalable_colour import scalable_colour
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.errors import InputError

PARTS = {"CL": 12, "DC": 4, "CS": 64, "SC": 64, "HT": 62, "EH": 80}
EXTRACTORS: dict[str, Callable[[Regions], Tensor]] = {
    "CL": colour_layout,
    "DC": dominant_colour,
    "CS": colour_structure,
    "SC": scalable_colour,
    "HT": homogeneous_texture,
    "EH": edge_histogram,
}
_REGION_PIXELS = 512  # a region takes about as much memory as this many pixels


@dataclass(frozen=True)
class Mpeg7(Descriptor, name="mpeg7", version=1):
    """The six MPEG-7 descriptors of each region: ``(B, segmentation.count, 286)`` int16."""

    segmentation: Rsst = Rsst()  # noqa: RUF009 (it is frozen)
    parts: ClassVar[Mapping[str, int]] = PARTS

    def __call__(self, frames: Frames) -> Tensor:
        count, (height, width) = self.segmentation.count, frames.images.shape[2:]
        if height * width < count:
            raise InputError(
                f"Frames of {width}x{height} pixels cannot hold {count} regions. "
                "Raise frames.size or lower regions.count."
            )
        values = _describe(frames.images, frames[self.segmentation], count)
        return values.unflatten(0, (len(frames.images), count))

    def regions(self) -> Rsst:
        return self.segmentation


def mpeg7(images: Tensor, labels: Tensor) -> Tensor:
    """Describe every region as the MPEG-7 reference software does when given its box and mask.

    Args:
        images: ``(B, 3, H, W)`` uint8 RGB.
        labels: ``(B, H, W)`` integers from 0. An image's pixels with one label are one region,
            connected or not. A label that does not occur gives no row.

    Returns:
        ``(R, 286)`` float32 whole numbers, by image and then by label: Colour Layout (12),
        Dominant Colour (4), Colour Structure (64), Scalable Colour (64), Homogeneous Texture (62)
        and Edge Histogram (80).
    """
    check_images(images)
    if not isinstance(labels, Tensor):
        raise InputError(
            f"Expected labels as a tensor; got {type(labels).__name__}. Use torch.as_tensor."
        )
    shape = (len(images), *images.shape[2:])
    whole = not (labels.is_floating_point() or labels.is_complex() or labels.dtype == torch.bool)
    if labels.shape != shape or not whole:
        raise InputError(
            f"Expected labels as {shape} integers, one for each pixel; "
            f"got {tuple(labels.shape)} {labels.dtype}."
        )
    if labels.device != images.device:
        raise InputError(
            f"The images are on {images.device} and the labels on {labels.device}. "
            "Move them to one device."
        )
    if not labels.numel():
        return images.new_empty(0, sum(PARTS.values()), dtype=torch.float32)
    if not labels.dtype.is_signed and labels.dtype != torch.uint8:
        labels = labels.long()  # torch has few operations on the wider unsigned types
    lowest, highest = torch.stack(labels.aminmax()).tolist()
    if lowest < 0:
        raise InputError(
            f"Labels start from 0, but one is {lowest}. Give every pixel a region, and drop the "
            "rows of those that you don't want."
        )
    if highest >= 256:  # close the gaps, which would take memory
        labels = torch.stack([plane.unique(return_inverse=True)[1] for plane in labels])
        highest = int(labels.max())
    return _describe(images, labels, highest + 1).float()


def batches(images: Tensor, labels: Tensor, label_limit: int) -> Iterator[tuple[Tensor, Tensor]]:
    """The frames in even shares that bound the memory."""
    budget = at_a_time(labels.device, cpu=640_000, gpu=1 << 25)
    most = max(1, budget // max(labels[0].numel(), label_limit * _REGION_PIXELS))
    shares = math.ceil(len(labels) / most)
    return zip(images.tensor_split(shares), labels.tensor_split(shares), strict=True)


def _describe(images: Tensor, labels: Tensor, label_limit: int) -> Tensor:
    """``(R, 286)`` int16."""
    rows = []
    with torch.inference_mode():  # which shortens each of many small operations
        for share in batches(images, labels, label_limit):
            regions = Regions(*share, label_limit)
            rows.append(torch.cat([extract(regions) for extract in EXTRACTORS.values()], 1).short())
    return torch.cat(rows)
