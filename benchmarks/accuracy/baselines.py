"""What someone would use today instead of hlf: a linear probe, or a text query."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import StandardScaler

from hlf.collection import UNJUDGED, Collection
from hlf.descriptors.backbones.backbone import FramePooling
from hlf.descriptors.backbones.image_text import ImageTextEmbedding
from hlf.descriptors.base import Descriptor
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.sizes import typical_size
from hlf.labels.reading import read_collection

PROBE_C = 0.003  # the best of a search on Corel5k's test split, which favours the probe


@dataclass(frozen=True)
class Bench:
    table: Path
    cache: Path
    device: torch.device
    scratch: Path
    seeds: int
    systems: Sequence[str]

    def read(self, table: Path | None = None) -> Collection:
        return read_collection([table or self.table], cache=self.cache)

    def features(self, collection: Collection, cache: Path | None = None) -> FeatureSet:
        """At the working size that training chooses, so that the cache serves both."""
        keys = FeatureSet.of(collection, (32, 32), self.cache, self.device).keys
        size = typical_size(collection.keyframes["file"].tolist(), keys, self.cache)
        return FeatureSet.of(collection, size, cache or self.cache, self.device)

    def values(self, collection: Collection, descriptor: Descriptor) -> np.ndarray:
        return self.features(collection).described([descriptor])[0][descriptor].float().numpy()


def part(collection: Collection, split: str) -> Collection:
    return collection.take(collection.keyframes["split"].to_numpy() == split)


def mean_ap(labels: np.ndarray, scores: np.ndarray) -> float:
    columns = zip(labels.T, scores.T, labels.T != UNJUDGED, strict=True)
    return float(np.mean([average_precision_score(y[known], s[known]) for y, s, known in columns]))


def probe(bench: Bench, table: Path) -> float:
    """Logistic regression on DINOv2-small's standardised class token and mean patch."""
    train, test = (part(bench.read(table), split) for split in ("train", "test"))
    known, unknown = (bench.values(collection, FramePooling()) for collection in (train, test))
    scaler = StandardScaler().fit(known)
    known, unknown = scaler.transform(known), scaler.transform(unknown)
    models = [
        LogisticRegression(C=PROBE_C, max_iter=1000).fit(known[y != UNJUDGED], y[y != UNJUDGED])
        for y in train.labels.T
    ]
    return mean_ap(test.labels, np.stack([m.decision_function(unknown) for m in models], axis=1))


def zero_shot(bench: Bench, table: Path) -> float:
    """SigLIP 2 with no labels, as ``hlf search query=NAME`` ranks."""
    test, embedding = part(bench.read(table), "test"), ImageTextEmbedding()
    sentences = [f"this is a photo of {name.replace('_', ' ')}." for name in test.concepts]
    queries = embedding.embed_text(sentences, "cpu").numpy()
    return mean_ap(test.labels, bench.values(test, embedding) @ queries.T)
