"""The HSV colour histogram (Swain and Ballard, 1991)."""

from dataclasses import dataclass

from torch import Tensor

from hlf.descriptors.base import Descriptor, Frames
from hlf.descriptors.frame.cells import cell_histograms, root_shares
from hlf.descriptors.frame.palette import HSV_BINS, HsvBins

BANDS = 3


def colour_histogram(colors: Tensor) -> Tensor:
    """The root of each colour's share of the top, middle and bottom of the frame.

    Args:
        colors: ``(B, H, W)`` HSV bins.

    Returns:
        ``(B, 498)`` float32, ordered band, bin.
    """
    return root_shares(cell_histograms(colors, HSV_BINS, (BANDS, 1)))


@dataclass(frozen=True)
class ColourHistogram(Descriptor, name="colour_histogram", version=1):
    """``(B, 498)``: see :func:`colour_histogram`."""

    distance = "l1"

    def __call__(self, frames: Frames) -> Tensor:
        return colour_histogram(frames[HsvBins()])
