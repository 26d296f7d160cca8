"""Learn concepts from keyframes that are labelled as a whole, and find them in video."""

import importlib
from typing import TYPE_CHECKING, Any

from hlf.errors import InputError

if TYPE_CHECKING:
    from hlf.api import Model, features, load, search, train
    from hlf.descriptors.base import Descriptor, Frames
    from hlf.descriptors.mpeg7 import mpeg7
    from hlf.descriptors.rsst.segmentation import segment
    from hlf.media.images import read_image
    from hlf.media.shots.finding import find_shots
    from hlf.training.data import ConceptDataModule
    from hlf.training.network import ConceptMLP

# Imported on first use, so that help and config errors need not wait for torch.
_MODULES = {
    **dict.fromkeys(("Model", "features", "load", "search", "train"), "api"),
    **dict.fromkeys(("Descriptor", "Frames"), "descriptors.base"),
    "mpeg7": "descriptors.mpeg7",
    "segment": "descriptors.rsst.segmentation",
    "read_image": "media.images",
    "find_shots": "media.shots.finding",
    "ConceptDataModule": "training.data",
    "ConceptMLP": "training.network",
}
__all__ = ["InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hlf' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hlf.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
