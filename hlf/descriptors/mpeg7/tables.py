"""The reference software's constants, kept on each device that has asked for them."""

import functools
import json
from importlib import resources
from typing import Any

import torch
from torch import Tensor


@functools.cache
def constant(name: str, device: torch.device, dtype: torch.dtype = torch.float64) -> Tensor:
    """An entry of ``tables.json``. It is shared, so never change it in place."""
    return torch.tensor(_entries()[name], dtype=dtype, device=device)


@functools.cache
def literal(values: tuple, device: torch.device, dtype: torch.dtype = torch.float64) -> Tensor:
    """``values`` as a shared tensor, since each copy to a GPU would wait for its queued work."""
    return torch.tensor(values, dtype=dtype, device=device)


@functools.cache
def _entries() -> dict[str, Any]:
    return json.loads(resources.files(__package__).joinpath("tables.json").read_bytes())
