"""The HSV colour histogram (Swain and Ballard, 1991)."""

from dataclasses import dataclass, field

from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.cells import cell_histograms, root_shares
from hlf.descriptors.frame.palette import HSV_BINS, HsvBins

BANDS = 3


def color_histogram(colors: Tensor) -> Tensor:
    """The root of each colour's share of the top, middle and bottom of the frame.

    Args:
        colors: ``(B, H, W)`` HSV bins.

    Returns:
        ``(B, 498)`` float32, ordered band, bin.
    """
    return root_shares(cell_histograms(colors, HSV_BINS, (BANDS, 1)))


@dataclass(frozen=True)
class ColorHistogram(Descriptor):
    """``(B, 498)``: see :func:`color_histogram`."""

    colors: HsvBins = field(default_factory=HsvBins)

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        return color_histogram(frames[self.colors])
