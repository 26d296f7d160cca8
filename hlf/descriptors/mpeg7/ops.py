"""Constants, counting, sorting and ragged indexing that are quick and repeatable on any device."""

import functools
import json
from importlib import resources

import torch
from torch import Tensor

from hlf.descriptors.look_up import look_up


@functools.cache
def constant(name: str, device: torch.device, dtype: torch.dtype = torch.float64) -> Tensor:
    """One of the reference software's tables. It is shared, so never change it in place."""
    tables = json.loads(resources.files(__package__).joinpath("tables.json").read_bytes())
    return torch.tensor(tables[name], dtype=dtype, device=device)


@functools.cache
def literal(values: tuple, device: torch.device, dtype: torch.dtype = torch.float64) -> Tensor:
    """``values`` as a shared tensor, since each copy to a GPU would wait for its queued work."""
    return torch.tensor(values, dtype=dtype, device=device)


def is_cpu(device: torch.device) -> bool:
    """Whether to take the routes that suit a CPU. Those for a GPU run on any device."""
    return device.type == "cpu"


def product_dtype(device: torch.device) -> torch.dtype:
    """The type for large matrix products.

    A CPU rounds alike whenever the shapes are alike, so float32 serves. A GPU picks its kernel by
    the batch's size and may be set to use TF32; in float64 neither reaches the quantised values.
    """
    return torch.float32 if is_cpu(device) else torch.float64


def at_a_time(device: torch.device, *, cpu: int, gpu: int) -> int:
    """The size of a piece of work: what fits a CPU's cache, or what keeps a GPU busy."""
    return cpu if is_cpu(device) else gpu


def product(left: Tensor, right: Tensor) -> Tensor:
    """``torch.bmm``, rounding each item alike however many there are."""
    if len(left) == 1:  # a lone product would be shared among threads, and summed in another order
        return torch.bmm(left.expand(2, -1, -1), right.expand(2, -1, -1))[:1]
    return torch.bmm(left, right)


def scatter_sum(slots: Tensor, values: Tensor, size: int) -> Tensor:
    """Sum ``(..., N)`` values into ``(..., size)`` by their ``(N,)`` slots.

    The values must be whole numbers, for which the order of addition doesn't matter.
    """
    sums = values.new_zeros(*values.shape[:-1], size)
    return sums.scatter_add_(-1, slots.expand_as(values), values)


def histogram(slots: Tensor, size: int) -> Tensor:
    """How often each slot occurs, as int32. Unlike ``bincount`` it doesn't wait for a GPU."""
    slots = slots.flatten()
    return scatter_sum(slots, slots.new_ones(1, dtype=torch.int32).expand_as(slots), size)


def ragged_range(lengths: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """For runs of these lengths, ``size`` in all, each element's run and its place in it."""
    run = torch.repeat_interleave(lengths, output_size=size)
    return run, torch.arange(size, device=run.device) - look_up(starts(lengths), run)


def starts(lengths: Tensor) -> Tensor:
    """Where each run begins when runs of these lengths are laid end to end."""
    return lengths.cumsum(0) - lengths


def sort_by_frame(keys: Tensor) -> Tensor:
    """Sort and flatten ``(B, H, W)`` keys that grow from frame to frame, perhaps in place."""
    if not is_cpu(keys.device):
        return keys.flatten().sort().values
    keys = keys.flatten(1)
    keys.numpy().sort()  # NumPy's vectorised sort is five times as quick as torch's
    return keys.flatten()
