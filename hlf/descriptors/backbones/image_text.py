"""Keyframes and sentences in one space, through SigLIP."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import normalize

from hlf.descriptors.backbones import weights as store
from hlf.descriptors.backbones.backbone import Backbone
from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.errors import InputError

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")


@dataclass(frozen=True)
class ImageTextEmbedding(Descriptor, name="image_text", version=1):
    """``(B, D)`` float16 unit vectors, to multiply with those of :meth:`embed_text`.

    Attributes:
        weights: A SigLIP or fixed-size SigLIP 2 model: a name on the Hugging Face hub, or a folder.
    """

    weights: str = "google/siglip2-base-patch16-224"

    def own_size(self) -> Size:
        return self._image_tower().own_size()

    def resources(self) -> str:
        tower = self._image_tower()
        store.locate(self.weights, *_TOKENIZER_FILES)
        return tower.resources()

    def __call__(self, frames: Frames) -> Tensor:
        return normalize(frames[self._image_tower()][:, 0].double(), dim=1).half()

    @torch.no_grad()
    def embed_text(self, sentences: Sequence[str], device: torch.device | str) -> Tensor:
        """``(Q, D)`` float32 unit vectors on ``device``."""
        self._image_tower()
        tokenizer, model = _text_tower(self.weights)
        # As in training: lower case, padded to the full length, and the padding is not masked.
        length = model.config.max_position_embeddings
        cleaned = [" ".join(sentence.lower().split()) for sentence in sentences]
        if not cleaned or not all(cleaned):
            raise InputError('The query is empty. Describe the shot, as in "snowy road at night".')
        rows = tokenizer(cleaned, padding="max_length", max_length=length)["input_ids"]
        for sentence, row in zip(sentences, rows, strict=True):
            if len(row) > length:
                raise InputError(
                    f'The query "{sentence[:40]}..." has {len(row)} tokens, and the model reads '
                    f"{length}. Shorten it."
                )
        # A few sentences take less time on the CPU than the tower takes to reach a GPU.
        return normalize(model(input_ids=torch.tensor(rows)).pooler_output, dim=1).to(device)

    def confidence(self, similarity: Tensor) -> Tensor:
        """The model's own probability, in float64, that pairs with these cosines match."""
        log_scale, bias = (_scalar(self.weights, name) for name in ("logit_scale", "logit_bias"))
        return torch.sigmoid(similarity.double() * log_scale.exp() + bias)

    def _image_tower(self) -> Backbone:
        kind = store.read_json(store.locate(self.weights) / store.CONFIG).get("model_type")
        if kind != "siglip":
            raise InputError(
                f'Search needs a SigLIP model of fixed image size, and "{self.weights}" is of the '
                f'kind "{kind}". Use one like "{ImageTextEmbedding.weights}".'
            )
        return Backbone(self.weights, store.vision_settings(self.weights).get("image_size", 224))


@store.once
def _text_tower(weights: str) -> tuple[Any, Any]:
    folder = store.locate(weights, *_TOKENIZER_FILES)
    with store.loading(weights) as transformers:
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    return tokenizer, store.load_tower(weights, "text")


def _scalar(weights: str, name: str) -> Tensor:
    folder = store.locate(weights)
    for file in store.tensor_files(folder):
        with safe_open(folder / file, "pt") as tensors:
            if name in set(tensors.keys()):
                return tensors.get_tensor(name).double().reshape(())
    raise InputError(f'The files of "{weights}" lack {name}. Fetch or save the model again.')
