"""Where each region lies in its keyframe, and how large it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.rsst import Rsst


@dataclass(frozen=True)
class RegionGeometry(Descriptor):
    """``(B, count, 8)`` float32 shares of the frame, measured from its top left corner.

    The values are area, the area's root, the centroid's x and y, and the bounding box's left, top,
    right and bottom. A keyframe with fewer pixels than ``count`` is padded with rows of NaN.
    """

    parts: ClassVar[Mapping[str, int]] = {"area": 2, "centroid": 2, "box": 4}

    segmentation: Rsst = Rsst()  # noqa: RUF009 (it is frozen)

    def __call__(self, frames: Frames) -> Tensor:
        labels, count = frames[self.segmentation], self.segmentation.count
        area, x, left, right = _along_rows(labels.mT, count)
        _, y, top, bottom = _along_rows(labels, count)
        values = torch.stack([area, area.sqrt(), x, y, left, top, right, bottom], dim=2)
        return values.masked_fill(area[..., None] == 0, torch.nan).float()

    def regions(self) -> Descriptor:
        return self.segmentation


def _along_rows(labels: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each region's area, mean row, upper edge and lower edge: ``(B, count)`` float64 shares."""
    batch, height, width = labels.shape
    pixels = labels.new_zeros((batch, height, count))
    pixels.scatter_add_(2, labels, labels.new_ones(()).expand_as(labels))
    row = torch.arange(height, device=labels.device)[:, None]
    area = pixels.sum(1).double()
    centre = (pixels * row).sum(1) / area + 0.5
    start = torch.where(pixels > 0, row, height).amin(1).double()
    stop = torch.where(pixels > 0, row + 1, 0).amax(1).double()
    return area / (height * width), centre / height, start / height, stop / height
