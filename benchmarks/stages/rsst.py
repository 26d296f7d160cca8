"""Region merging beside Higra's exact, sequential Ward merging."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

import higra
import numpy as np
from skimage.color import rgb2lab
from torch import Tensor

from benchmarks.harness import SIZES, Row, Setup, Timing, timed
from hlf.descriptors.rsst.segmentation import Rsst, segment

_SAMPLE = 4
_seconds_by_size: dict[tuple[int, ...], float] = {}


def higra_labels(image: Tensor, regions: int = Rsst.count) -> np.ndarray:
    """``(H, W)`` labels of a ``(3, H, W)`` uint8 image."""
    return _merge(_lab(image), regions)


def colour_error(image: Tensor, labels: np.ndarray) -> float:
    """The summed squared CIELAB distance of the pixels from their regions' means."""
    lab = _lab(image)
    parts = (lab[labels == label] for label in np.unique(labels))
    return sum(float(np.square(part - part.mean(0)).sum()) for part in parts)


def higra_seconds(frames: Tensor) -> float:
    """Higra's CPU seconds per frame, for the tree and its cut, from a few of ``(B, 3, H, W)``."""
    size = tuple(frames.shape[2:])
    if size not in _seconds_by_size:
        labs = [_lab(frame) for frame in frames[:_SAMPLE]]
        start = time.thread_time()
        for lab in labs:
            _merge(lab, Rsst.count)
        _seconds_by_size[size] = (time.thread_time() - start) / len(labs)
    return _seconds_by_size[size]


def measure(setup: Setup) -> list[Row]:
    return [row for size in SIZES for row in _rows(setup, size)]


def _rows(setup: Setup, size: tuple[int, int]) -> Iterator[Row]:
    frames = setup.frames(max(_SAMPLE, *setup.counts), size).to(setup.device)
    sample = frames[:_SAMPLE]
    error_ratio = statistics.mean(
        colour_error(frame, labels) / colour_error(frame, higra_labels(frame))
        for frame, labels in zip(sample, segment(sample).cpu().numpy(), strict=True)
    )
    for count in setup.counts:
        yield Row(
            stage="RSST",
            input=f"{count:,} x {size[0]}x{size[1]}",
            ours=timed(partial(segment, frames[:count])),
            peer_name="Higra, one core",
            peer=Timing(higra_seconds(frames)).scaled(count),
            remark=f"{error_ratio:.3f} times Higra's squared colour error on {_SAMPLE} frames",
            bytes_moved=count * size[0] * size[1] * (3 + 8),  # pixels in, labels out
        )


def _lab(image: Tensor) -> np.ndarray:
    return rgb2lab(image.permute(1, 2, 0).cpu().numpy())


def _merge(lab: np.ndarray, regions: int) -> np.ndarray:
    grid = higra.get_4_adjacency_graph(lab.shape[:2])
    tree, _ = higra.binary_partition_tree_ward_linkage(grid, lab.reshape(-1, 3))
    # Cut by the order of the merges. Costs can tie, and a cut by cost then leaves extra regions.
    pixels = tree.num_leaves()
    turn = np.maximum(np.arange(tree.num_vertices()) - pixels + 1, 0)
    return higra.labelisation_horizontal_cut_from_threshold(tree, turn, pixels - regions)
