"""Indexing a table with a tensor of keys."""

from torch import Tensor


def look_up(table: Tensor, keys: Tensor) -> Tensor:
    """``table.flatten()[keys]``, by a kernel that is several times quicker on a CPU."""
    return table.flatten().index_select(0, keys.flatten()).view(keys.shape)
