"""The regions of a batch of frames: their pixels, their boxes and their colours."""

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up
from hlf.descriptors.mpeg7.ops import histogram


class Regions:
    """All ``R`` regions of a batch, numbered by frame and then by label.

    Args:
        images: ``(B, 3, H, W)`` uint8.
        labels: ``(B, H, W)`` integers from 0 and under ``label_limit``.

    Attributes:
        rgb: ``(3, B, H, W)`` int32.
        index: ``(B, H, W)`` int64, each pixel's region.
        area, top, left, height, width: ``(R,)`` int64, its pixel count and its box.
        numbers, frame: ``(R,)`` int64, its own number and its frame's.
        box_y, box_x: ``(R, H)`` and ``(R, W)``, the frame's lines counted from the corner of each
            box, and kept inside it.
    """

    def __init__(self, images: Tensor, labels: Tensor, label_limit: int) -> None:
        frames, _, rows, columns = images.shape
        self.device = device = images.device
        rgb = images.transpose(0, 1).contiguous()
        red, green, blue = self.rgb = rgb.int()
        self._hue_keys = (blue + 255 * 512).add_(red, alpha=511).sub_(green, alpha=512)
        self._tone_keys = rgb.amin(0).int().add_(rgb.amax(0).int(), alpha=256)

        first_slots = label_limit * torch.arange(frames, device=device)
        slots = labels.long() + first_slots[:, None, None]
        used = histogram(slots, frames * label_limit) > 0
        self.frame = used.nonzero()[:, 0] // label_limit
        self.count = len(self.frame)
        self.numbers = torch.arange(self.count, device=device)
        self.index = look_up(used.cumsum(0) - 1, slots)

        ys, xs = torch.arange(rows, device=device), torch.arange(columns, device=device)
        self._row_keys = torch.add(ys[:, None], self.index, alpha=rows)
        self._column_keys = torch.add(xs, self.index, alpha=columns)
        # Summing by column keeps neighbouring pixels from queueing for one counter.
        in_column = histogram(self._column_keys, self.count * columns).view(-1, columns)
        in_row = histogram(self._row_keys, self.count * rows).view(-1, rows)
        self.area = in_column.sum(1)
        (self.top, self.height), (self.left, self.width) = _extent(in_row), _extent(in_column)
        self.box_y = (ys - self.top[:, None]).clamp_(min=0).minimum(self.height[:, None] - 1)
        self.box_x = (xs - self.left[:, None]).clamp_(min=0).minimum(self.width[:, None] - 1)

    def place(self, by_row: Tensor, by_column: Tensor) -> Tensor:
        """``(B, H, W)``: ``by_row[region, y] + by_column[region, x]`` for each pixel.

        This is how a pixel finds its cell in a grid laid over its own region's box.
        """
        return look_up(by_row, self._row_keys).add_(look_up(by_column, self._column_keys))

    def largest(self, values: Tensor) -> Tensor:
        """``(R,)``, each region's largest of the pixels' values, none of which is negative."""
        by_column = values.new_zeros(self.box_x.shape)
        by_column.view(-1).scatter_reduce_(0, self._column_keys.view(-1), values.flatten(), "amax")
        return by_column.amax(1)

    def colour_bins(self, by_hue: Tensor, by_tone: Tensor) -> Tensor:
        """``(B, H, W)``: the sum of tables laid out as :func:`hues` and :func:`tones` are."""
        return look_up(by_hue, self._hue_keys).add_(look_up(by_tone, self._tone_keys))


def hues(device: torch.device) -> tuple[Tensor, Tensor]:
    """The hue's numerator ``n`` and the spread ``D`` for each R - G and B - G from -255 to 255.

    Both are ``(511, 511)``. The hue is ``60 * n / D`` degrees.
    """
    steps = torch.arange(-255, 256, dtype=torch.int32, device=device)
    red, blue = steps[:, None], steps
    most = torch.maximum(red, blue).clamp(min=0)
    spread = most - torch.minimum(red, blue).clamp(max=0)
    others = torch.where(most == 0, 2 * spread + blue - red, 4 * spread + red)
    return torch.where(red == most, 6 * spread * (blue > 0) - blue, others), spread


def tones(device: torch.device) -> tuple[Tensor, Tensor]:
    """The largest and the smallest channel for each pair of them, both ``(256, 256)``."""
    levels = torch.arange(256, dtype=torch.int32, device=device)
    return torch.maximum(levels[:, None], levels), torch.minimum(levels[:, None], levels)


def _extent(counts: Tensor) -> tuple[Tensor, Tensor]:
    """The first occupied place in each row, and the length from there to the last."""
    flags = (counts > 0).view(torch.uint8)
    first = flags.argmax(1)
    return first, flags.shape[1] - flags.flip(1).argmax(1) - first
