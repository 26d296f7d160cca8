"""Reading the models of format 1, which name their parts by module paths."""

import re
from typing import Any

from torch import Tensor

from hlf.component import Spec, rewritten

# The others' names are their classes', in snake case.
_RENAMED = {
    "ColorHistogram": "colour_histogram",
    "ColorMoments": "colour_moments",
    "WaveletTexture": "wavelet",
    "ImageTextEmbedding": "image_text",
    "KernelRidge": "ridge",
    "RelativeTermFrequency": "term_frequency",
}
_SHARED_STEPS = ("grey", "gradient", "palette", "colors", "cells")  # these have no settings
_KEYS = {
    r"^fusion\.((?:rule\.)*)state/(\d+)/0/": r"fusion.\1copies.\2.state/",
    r"\.features\.(\d+)\.": r".feature.\1.",
    r"state/first$": "perceptrons.weights.0",
    r"state/first_bias$": "perceptrons.biases.0",
    r"state/second$": "perceptrons.weights.1",
    r"state/second_bias$": "perceptrons.biases.1",
    r"state/": "",
}


def migrated(system: Spec, tensors: dict[str, Tensor]) -> tuple[Spec, dict[str, Tensor]]:
    renamed, channels = {}, list(system["channels"])
    for key, value in tensors.items():
        if own := re.match(r"channels\.(.+)\.(?=detector\.|features\.\d)", key):
            key = f"channel.{channels.index(own[1])}.{key[own.end() :]}"
        for old, new in _KEYS.items():
            key = re.sub(old, new, key)
        renamed[key] = value
        if key.endswith("perceptrons.weights.0"):
            networks = value.new_tensor(value.shape[:2]).long()
            renamed[key.replace("perceptrons.weights.0", "networks")] = networks
    return rewritten(system, _named), renamed


def _named(part: Spec) -> Any:
    if not part["_target_"].startswith("hlf."):
        return part
    kind = part["_target_"].rpartition(".")[2]
    settings = {key: v for key, v in part.items() if key not in ("_target_", *_SHARED_STEPS)}
    name = _RENAMED.get(kind) or re.sub(r"\B(?=[A-Z])", "_", kind).lower()
    return settings if kind == "Schedule" else {"_target_": name, **settings}
