"""The MPEG-7 descriptors beside the reference software, whose time is derived from Higra's."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks.harness import SIZES, Row, Setup, Timing, timed
from benchmarks.stages.rsst import higra_seconds
from hlf.descriptors.base import Frames
from hlf.descriptors.mpeg7 import Mpeg7, mpeg7
from hlf.descriptors.mpeg7.descriptor import EXTRACTORS, batches
from hlf.descriptors.mpeg7.palette import fused_summing
from hlf.descriptors.mpeg7.regions import Regions
from hlf.descriptors.rsst.segmentation import Rsst, segment

# The reference software (XM) can't be installed with the project. At 352x288 in 19 regions it was
# measured at this share of Higra's time, and at these milliseconds for each descriptor.
_SOFTWARE_SHARE = 0.29
_SOFTWARE_MS = {"CL": 6, "DC": 73, "CS": 41, "SC": 17, "HT": 206, "EH": 7}
_MEASURED_SIZE = (352, 288)
_CAVEAT = "the share is from 352x288 and flatters the peer: HT and EH shrink little with the frame"

# The least arithmetic of the methods used, as operations for each pixel and for each region.
_OPERATIONS = {
    "CL": (22, 2e3),
    "DC": (0.5 * 30 * (5 * 7 + 7), 0),  # half the colours are distinct; 30 passes over 5 centres
    "CS": (12, 256),
    "SC": (8, 1e3),
    "HT": (10, 2 * 384 * 30 * (384 + 30)),  # the transform of a square with a typical side
    "EH": (4, 8000 * 10),  # a typical enlarged box
}
_PIXEL_BYTES, _LABEL_BYTES, _VALUE_BYTES = 3, 8, 2


def measure(setup: Setup) -> list[Row]:
    return [row for size in SIZES for row in _rows(setup, size)]


def _rows(setup: Setup, size: tuple[int, int]) -> Iterator[Row]:
    frames = setup.frames(max(4, *setup.counts), size).to(setup.device)
    higra, labels = higra_seconds(frames), segment(frames)
    mpeg7(frames[:4], labels[:4])  # builds most of the tables
    pixels = size[0] * size[1]
    caveat = "" if size == _MEASURED_SIZE else _CAVEAT

    def row(stage: str, parts: list[str], count: int, call: Callable, merging: bool = False) -> Row:
        milliseconds = sum(_SOFTWARE_MS[part] for part in parts)
        share = _SOFTWARE_SHARE * milliseconds / sum(_SOFTWARE_MS.values()) + merging
        values = Rsst.count * sum(Mpeg7.parts[part] for part in parts)
        read = pixels * (_PIXEL_BYTES + (0 if merging else _LABEL_BYTES))
        work = [_OPERATIONS[part] for part in parts]
        remarks = [caveat, "with the boxes, which all six share" if len(parts) == 1 else ""]
        if parts == ["DC"] and frames.is_cuda:
            remarks.append(f"large batches run {fused_summing(frames.device).__name__}")
        return Row(
            stage=stage,
            input=f"{count:,} x {size[0]}x{size[1]}",
            ours=timed(call),
            peer_name=f"reference {'parts' if merging else 'software'}, as {share:.3g} x Higra",
            peer=Timing(higra * share).scaled(count),
            remark="; ".join(filter(None, remarks)),
            bytes_moved=count * (read + values * _VALUE_BYTES),
            operations=count * sum(a * pixels + b * Rsst.count for a, b in work),
        )

    everything = list(EXTRACTORS)
    for count in setup.counts:
        some = frames[:count], labels[:count]
        for part in everything:
            yield row(f"MPEG-7 {part}", [part], count, partial(_describe_one, part, *some))
        yield row("MPEG-7, all six", everything, count, partial(mpeg7, *some))
        both = partial(_segment_and_describe, frames[:count])
        yield row("RSST + MPEG-7", everything, count, both, merging=True)


@torch.inference_mode()
def _describe_one(part: str, images: Tensor, labels: Tensor) -> None:
    for batch in batches(images, labels, Rsst.count):
        EXTRACTORS[part](Regions(*batch, Rsst.count))


def _segment_and_describe(images: Tensor) -> Tensor:
    return Frames(images)[Mpeg7()]
