"""Fitting a system to keyframes whose values are in the cache."""

from collections.abc import Callable

import torch
from safetensors.torch import load, save
from torch import Tensor

from hlf.collection import PRESENT
from hlf.digests import digest
from hlf.extraction.cache.results import computed_once
from hlf.extraction.dataset import FeatureSet
from hlf.models.channel import Feature, Memo
from hlf.models.system import System
from hlf.models.task import Task
from hlf.training.exposure import remember
from hlf.training.region_types import cut_out_types


def fit_system(system: System, training: FeatureSet, task: Task) -> Tensor:
    """As ``System.fit``. The system also gets a memory of the data, and pictures of its types."""
    memo = encoder_cache(training, task)
    held_out = system.fit(training.__getitem__, task, relevant_keyframes(training), memo)
    system.size = training.store.size
    system.state.update(remember(training))
    pictured = (cut_out_types(feature, training) for feature in system.features)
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
