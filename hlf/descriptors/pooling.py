"""Pooling a grid of vectors over a keyframe's regions."""

from torch import Tensor

from hlf.descriptors.frame.cells import cell_histograms


def pool_regions(cells: Tensor, labels: Tensor, count: int) -> Tensor:
    """Average, over each region's pixels, the cell in which the pixel lies.

    Args:
        cells: ``(B, rows, columns, D)``, a grid that covers the frame.
        labels: ``(B, H, W)`` integers below ``count``.

    Returns:
        ``(B, count, D)`` float64, NaN for a label with no pixels.
    """
    overlap = cell_histograms(labels, count, (cells.shape[1], cells.shape[2])).mT.double()
    return overlap @ cells.flatten(1, 2).double() / overlap.sum(2, keepdim=True)
