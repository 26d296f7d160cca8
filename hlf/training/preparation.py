"""From settings to described, split training data, with the quick checks first."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from hlf.collection import PLACE_COLUMNS, PRESENT, UNJUDGED, Collection, require_mostly_readable
from hlf.component import build
from hlf.descriptors.base import Descriptor, Size
from hlf.descriptors.rsst.segmentation import Rsst
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.content import content_keys
from hlf.extraction.cache.shards import Keys
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Miniature, with_pictures
from hlf.extraction.sizes import parse_size, typical_size
from hlf.extraction.store import descriptor_key
from hlf.extraction.videos.footage import with_videos
from hlf.labels.reading import select_concepts
from hlf.launch.config import Settings
from hlf.launch.job import Job
from hlf.models.encoders.thesaurus import Thesaurus
from hlf.models.system import System
from hlf.models.task import Task
from hlf.observer import Observer
from hlf.splits.duplicates import merge_marks
from hlf.splits.splitter import VERSION, Split, require_learnable
from hlf.text import caseless
from hlf.training.mlp import Mlp
from hlf.training.sources import labelled_keyframes
from hlf.training.splitting import require_room, shared_note, split_apart, splitter


@dataclass(frozen=True)
class Dataset:
    """Readable keyframes with all of their table's concepts, of which ``columns`` are learned."""

    features: FeatureSet
    split: Split
    columns: list[int]

    @property
    def training(self) -> FeatureSet:
        return self.features.take(self.split.train)

    @property
    def test(self) -> FeatureSet:
        return self.chosen(self.features.take(self.split.test))

    def chosen(self, features: FeatureSet) -> FeatureSet:
        """These keyframes with only the concepts that are learned."""
        return replace(features, collection=features.collection.with_concepts(self.columns))

    def task(self, seed: int, observer: Observer) -> Task:
        collection, device = self.chosen(self.training).collection, self.features.store.device
        arrays = collection.labels, self.split.folds, self.split.groups
        labels, folds, groups = (torch.tensor(array, device=device) for array in arrays)
        return Task(collection.concepts, labels, folds, seed, observer, groups)


def build_system(settings: Settings) -> System:
    if not settings["channels"]:
        raise InputError("The overrides drop every channel. Keep at least one.")
    system = System(channels=build(settings["channels"]), fusion=build(settings["fusion"]))
    for part in system.walk():
        if isinstance(part, Mlp):
            part.check_trainer()
    return system


class Preparation:
    """Making one reads the labels and refuses what is bound to fail. Nothing is described yet."""

    def __init__(self, job: Job, system: System) -> None:
        self._job, self._system, self._splitter = job, system, splitter(job.settings)
        device, _ = job.device, job.seed
        collection = labelled_keyframes(job, text=system.reads_text)
        collection, self._columns = _to_learn(collection, job.settings["concept"])
        self.concepts = [collection.concepts[column] for column in self._columns]
        for name in set(self.concepts) & {*PLACE_COLUMNS, "video"}:
            raise InputError(
                f'A concept cannot be called "{name}", which heads another column of the results. '
                "Rename it, or leave it out with concept=."
            )
        for note in collection.notes:
            job.observer.note(note)
        wanted = wanted_rows(collection)
        if not wanted.any() or not self._columns:
            raise InputError(
                "No keyframe is labelled yet. Give the table a column for each concept, with 1 "
                "where the concept is present and 0 where it is absent."
            )
        collection, keys = identified(job, collection.take(wanted))
        require_room(job.overrides, self._splitter, collection)
        split = self._splitter(collection, keys, keys)
        require_learnable(collection, self._columns, split)
        for feature in system.features:
            regions = isinstance(feature.descriptor, Descriptor) and feature.descriptor.regions()
            if isinstance(feature.encoder, Thesaurus) and isinstance(regions, Rsst):
                feature.encoder.require_enough(len(split.train) * regions.count)
        size = working_size(job, collection, keys, split)
        self._features = FeatureSet.of(collection, size, job.cache, device, job.observer, keys)

    def inputs(self) -> dict[str, str]:
        """Digests of what, besides the settings, decides the run's results."""
        size = self._features.store.size
        code = self._system.identity(), VERSION
        descriptors = [descriptor_key(descriptor, size) for descriptor in self._system.descriptors]
        return {"data": data_digest(self._features), "code": digest(code, descriptors)}

    def dataset(self) -> Dataset:
        """Describe the keyframes, then split them again, now that copies can be seen."""
        features = describe(self._features, for_training(self._system), self._job.observer)
        try:
            split = split_apart(self._splitter, features, self._columns)
        except InputError as error:
            if not (skipped := features.collection.skipped):
                raise
            raise InputError(
                f"{error} This is without {len(skipped):,} unreadable file(s), such as "
                f"{skipped[0].path} ({skipped[0].reason})."
            ) from error
        for note in shared_note(features.collection, split.shared):
            self._job.observer.note(note)
        return Dataset(features, split, self._columns)


def _to_learn(collection: Collection, wanted: str | list[str]) -> tuple[Collection, list[int]]:
    """The wanted columns. ``all`` passes over those without a positive yet, and notes them."""
    columns = select_concepts(collection, wanted)
    shown = (collection.labels == PRESENT).any(0)
    if not isinstance(wanted, str) or caseless(wanted) != "all" or shown.all() or not shown.any():
        return collection, columns
    names = ", ".join(collection.concepts[column] for column in columns if not shown[column])
    note = f"Left out, because no keyframe is labelled as showing them: {names}."
    return replace(collection, notes=(*collection.notes, note)), np.flatnonzero(shown).tolist()


def identified(job: Job, collection: Collection) -> tuple[Collection, Keys]:
    """The keyframes, each once and with its video, and their content keys."""
    keys = content_keys(collection.keyframes["file"].tolist(), job.cache, job.observer)
    return merge_marks(with_videos(collection, keys, job.cache), keys)


def wanted_rows(collection: Collection) -> NDArray[np.bool_]:
    """Rows that are judged for any concept, or that the user wants scored."""
    marked = collection.keyframes["split"].to_numpy() == "test"
    return (collection.labels != UNJUDGED).any(1) | marked


def for_training(system: System) -> list[Descriptor]:
    return [*with_pictures(system.descriptors), Miniature()]


def describe(features: FeatureSet, descriptors: list[Descriptor], observer: Observer) -> FeatureSet:
    """Fill the cache, say what that took, and give the readable keyframes."""
    total = len(features.store.keys)
    features, fresh = features.described(descriptors)
    require_mostly_readable(features.collection)
    observer.note(
        f"Described {fresh:,} of {total:,} keyframes on {features.store.device}"
        + ("; the rest were in the cache." if fresh < total else ".")
    )
    return features


def data_digest(features: FeatureSet) -> str:
    """The same for the same pictures, names, videos and labels, in any order of rows."""
    collection = features.collection
    texts = collection.keyframes[["path", "shot", "split", "text", "picked"]].to_numpy().tolist()
    names = list(map(ascii, zip(features.keys.tolist(), texts, strict=True)))
    # A video stands as the first of its keyframes: its own name may be a path that has moved.
    videos, first = collection.keyframes["video"].tolist(), {"": ""}
    for name, video in sorted(zip(names, videos, strict=True)):
        first.setdefault(video, name)
    rows = zip(names, map(first.get, videos), collection.labels.tolist(), strict=True)
    return digest(collection.concepts, sorted(map(ascii, rows)))


def working_size(job: Job, collection: Collection, keys: Keys, split: Split) -> Size:
    # All of an outer cross-validation's folds must see the same pictures.
    by_all = job.settings["split"]["folds"] or not len(split.train)
    rows = np.arange(len(keys)) if by_all else split.train
    files = collection.keyframes["file"].to_numpy()[rows]
    return parse_size(job.settings["frames"]["size"]) or typical_size(files, keys[rows], job.cache)
