"""One clustering step as a Triton kernel, which keeps distances and memberships out of memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def sum_by_nearest(planes: Tensor, moments: Tensor) -> Tensor:
    """``(C, 7, K)``: ``(C, 7, N)`` moments summed by the lowest of ``(C, K, 4)`` planes."""
    chunks, rows, colours = moments.shape
    clusters = planes.shape[1]
    sums = moments.new_empty(chunks, rows, clusters)
    inputs = planes.mT.contiguous(), moments.contiguous()
    with torch.cuda.device_of(moments):
        _sum_chunk[(chunks,)](*inputs, sums, clusters, rows, colours, num_warps=1)
    return sums


@triton.jit
def _sum_chunk(
    planes: tl.tensor,
    moments: tl.tensor,
    sums: tl.tensor,
    clusters: tl.int32,
    rows: tl.constexpr,
    colours: tl.constexpr,
) -> None:
    chunk = tl.program_id(0).to(tl.int64)
    planes += chunk * 4 * clusters
    sums += chunk * rows * clusters
    first_row = moments + chunk * rows * colours + tl.arange(0, colours)
    count, lightness = tl.load(first_row), tl.load(first_row + colours)
    u, v = tl.load(first_row + 2 * colours), tl.load(first_row + 3 * colours)

    least = tl.full((colours,), float("inf"), count.dtype)
    nearest = tl.zeros((colours,), tl.int32)
    for cluster in range(clusters):
        plane = planes + cluster
        distance = tl.load(plane) * count + tl.load(plane + clusters) * lightness
        distance += tl.load(plane + 2 * clusters) * u + tl.load(plane + 3 * clusters) * v
        nearest = tl.where(distance < least, cluster, nearest)
        least = tl.minimum(distance, least)

    for row in range(rows):
        values = tl.load(first_row + row * colours)
        for cluster in range(clusters):
            total = tl.sum(tl.where(nearest == cluster, values, 0.0))
            tl.store(sums + row * clusters + cluster, total)
