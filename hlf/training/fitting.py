"""Fitting a system to keyframes whose values are in the cache."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load, save
from torch import Tensor

from hlf.collection import PRESENT
from hlf.descriptors.words import Words
from hlf.digests import digest
from hlf.extraction.cache.results import computed_once
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Preview, RegionMap, decoded, encoded
from hlf.models.encoders.thesaurus import Thesaurus
from hlf.models.system import Feature, Memo, RegionCutout, System
from hlf.models.task import Task
from hlf.training.exposure import remember

_MOST_PICTURES = 200
_SIDE = 128
_BACKDROP = (128, 128, 128)


def fit_system(system: System, training: FeatureSet, task: Task) -> Tensor:
    """As ``System.fit``. The system also gets a memory of the data, and pictures of its types."""
    memo = encoder_cache(training, task)
    held_out = system.fit(training.__getitem__, task, relevant_keyframes(training), memo)
    system.size = training.store.size
    system.state.update(remember(training))
    pictured = (_cut_out_types(feature, training) for feature in system.features)
    system.region_types = next(filter(None, pictured), [])
    return held_out


def relevant_keyframes(training: FeatureSet) -> Tensor:
    return torch.from_numpy((training.collection.labels == PRESENT).any(1))


def encoder_cache(training: FeatureSet, task: Task) -> Memo:
    """Takes a fitted encoder from any job that had the same data and settings."""
    store, data = training.store, (training.keys, relevant_keyframes(training).numpy())

    def memo(feature: Feature, fit: Callable[[], None]) -> None:
        def fitted() -> bytes:
            fit()
            return save({k: v.cpu().contiguous() for k, v in feature.encoder.state_dict().items()})

        table = store.table(feature.descriptor).folder.name  # type: ignore[arg-type]
        method = feature.encoder.identity(), feature.parts, task.seed, store.device.type
        content = computed_once(store.cache, "encoders", digest(table, data, method), fitted)
        feature.encoder.load_state_dict(load(content))
        feature.encoder.to(store.device)

    return memo


def _cut_out_types(feature: Feature, training: FeatureSet) -> list[RegionCutout]:
    """Pictures of a fitted feature's region types, evenly thinned out if there are very many."""
    descriptor, thesaurus = feature.descriptor, feature.encoder
    segmentation = None if isinstance(descriptor, Words) else descriptor.regions()
    if segmentation is None or not isinstance(thesaurus, Thesaurus):
        return []
    origins = thesaurus.state["origins"].cpu().numpy()
    numbers = np.arange(0, len(origins), -(-len(origins) // _MOST_PICTURES))
    sources = training.take(origins[numbers, 0])
    return [
        RegionCutout(f"{number + 1}", path, label, *_cut_out(preview, region_map, label))
        for number, label, path, preview, region_map in zip(
            numbers.tolist(),
            origins[numbers, 1].tolist(),
            sources.collection.keyframes["path"],
            sources.files(Preview()),
            sources.files(RegionMap(segmentation)),
            strict=True,
        )
    ]


def _cut_out(preview: bytes, region_map: bytes, label: int) -> tuple[bytes, bytes]:
    picture = decoded(preview)
    inside = Image.fromarray(np.asarray(decoded(region_map)) == label)
    mask = inside.resize(picture.size, Image.Resampling.NEAREST)
    alone = Image.composite(picture, Image.new("RGB", picture.size, _BACKDROP), mask)
    box = mask.getbbox()
    alone = alone.crop(box)
    alone.thumbnail((_SIDE, _SIDE))
    mask = mask.crop(box).resize(alone.size, Image.Resampling.NEAREST)
    levels = Image.fromarray(np.asarray(mask).astype(bool).astype(np.uint8))
    return encoded(alone, "JPEG", quality=85), encoded(levels, "PNG")
