"""How a saved model names its pretrained weights, and how they are found again.

A hub's model is named with its revision. A path that leaves the working folder would tell strangers
of this machine, so it is kept in the user's own state folder instead.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hlf.descriptors.backbones import weights as store
from hlf.descriptors.backbones.backbone import Backbone
from hlf.descriptors.backbones.image_text import ImageTextEmbedding
from hlf.errors import InputError
from hlf.files import replacing, user_path

_DEFAULTS = (Backbone.weights, ImageTextEmbedding.weights)
_IN_A_FOLDER = ".../"


def portable(weights: str) -> str:
    folder = store.locate(weights)
    if not user_path(weights).is_dir():
        return f"{weights.partition('@')[0]}@{folder.name}"  # a snapshot is named by its commit
    _remember(weights)
    path = Path(weights)
    is_below = not (path.is_absolute() or weights.startswith("~") or ".." in path.parts)
    return weights if is_below else _IN_A_FOLDER + folder.name


def found_again(weights: str, versions: Sequence[str], given: str | None) -> str:
    """Where a model's weights are here. Only hlf's defaults and the ``given`` ones may be fetched.

    Args:
        versions: Digests of the weights that the model was trained with.
    """
    name = weights.partition("@")[0]
    if given and (given != name or user_path(given).is_dir()):
        if user_path(given).is_dir() and store.version(given) in versions:
            _remember(given)
        return given
    here = [w for w in (weights, name, *map(_remembered, versions)) if w and store.is_here(w)]
    for candidate in here:
        if store.version(candidate) in versions:
            return candidate
    if given or name in _DEFAULTS or weights in here:
        return weights
    if name.count("/") != 1 or name.startswith((".", "/", "~")):
        raise InputError(
            f'The model was trained with the pretrained weights of a folder, "{weights}". '
            "Say where it is on this machine, with backbone=FOLDER."
        )
    raise InputError(
        f'The model needs the pretrained weights "{name}", which are not on this machine. To '
        f"download them from the Hugging Face hub, add backbone={name}. Or give their folder."
    )


def _place(version: str) -> Path:
    state = user_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return state / "hlf" / "weights" / Path(version).name


def _remember(folder: str) -> None:
    with suppress(OSError), replacing(_place(store.version(folder))) as partial:
        partial.write_bytes(os.fsencode(store.locate(folder)))


def _remembered(version: str) -> str:
    with suppress(OSError, ValueError):
        return os.fsdecode(_place(version).read_bytes())
    return ""
