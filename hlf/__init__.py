"""Learn concepts from keyframes that are labelled as a whole, and find them in video."""

import importlib
from typing import TYPE_CHECKING, Any

from hlf.errors import InputError

if TYPE_CHECKING:
    from hlf.descriptors.base import Descriptor, Frames
    from hlf.descriptors.mpeg7 import mpeg7
    from hlf.descriptors.rsst import segment
    from hlf.media.images import read_image
    from hlf.media.shots import find_shots
    from hlf.workflows.api import Model, load, search, train

__all__ = [
    "Descriptor",
    "Frames",
    "InputError",
    "Model",
    "find_shots",
    "load",
    "mpeg7",
    "read_image",
    "search",
    "segment",
    "train",
]

# Imported on first use, so that help and config errors need not wait for torch.
_MODULES = {
    "descriptors.base": ("Descriptor", "Frames"),
    "descriptors.mpeg7": ("mpeg7",),
    "descriptors.rsst": ("segment",),
    "media.images": ("read_image",),
    "media.shots": ("find_shots",),
    "workflows.api": ("Model", "load", "search", "train"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"hlf.{module}"), name)
    raise AttributeError(f"module 'hlf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
