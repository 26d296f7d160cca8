"""The Python interface: ``hlf.train``, ``hlf.load`` and ``hlf.search``."""

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from hlf.data.collection import Collection, require_mostly_readable
from hlf.descriptors.features import Features
from hlf.descriptors.pictures import Preview, RegionMap, decoded
from hlf.devices import choose_device, working_on
from hlf.errors import InputError
from hlf.files import user_path
from hlf.media.folders import Media, find_media
from hlf.models.storage import load_system, save_system
from hlf.models.system import System
from hlf.models.thesaurus import Thesaurus
from hlf.observer import SILENT
from hlf.report.overlay import overlay
from hlf.report.terminal import Terminal
from hlf.workflows.config import compose, resolve
from hlf.workflows.detect import chosen_concepts
from hlf.workflows.job import Job
from hlf.workflows.outputs import results_of, table_of
from hlf.workflows.overrides import literal
from hlf.workflows.sources import image_keyframes, media_keyframes

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]

_GROUPS = ("experiment", "detector", "fusion", "channel", "data")


@dataclass(frozen=True)
class Explanation:
    """Why an image got its confidence.

    Attributes:
        labels: ``(h, w)`` region numbers, which stretch over the whole image.
        gains: ``(R,)``, how far the confidence falls when each region is left out.
        overlay: A small copy of the image, dark except where regions raised the confidence.
    """

    confidence: float
    labels: NDArray[np.uint8]
    gains: NDArray[np.float64]
    overlay: Image.Image


@dataclass
class Model:
    """A trained system.

    Attributes:
        cache: Where the features of new images are kept. With ``None`` they are not kept.
        metrics: As in ``metrics.json``, if the model was trained in this process.
    """

    system: System
    cache: Path | None = None
    metrics: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        return f"Model(concepts={self.concepts}, channels={list(self.system.channels)})"

    @property
    def concepts(self) -> list[str]:
        return list(self.system.concepts)

    @property
    def thresholds(self) -> pd.Series:
        """The confidence at which precision equalled recall on held-out training data."""
        return pd.Series(self.system.thresholds, index=self.concepts)

    @property
    def region_types(self) -> list[Image.Image]:
        """Pictures of the thesaurus's regions."""
        return [decoded(entry.picture) for entry in self.system.region_types]

    def save(self, folder: AnyPath) -> None:
        save_system(self.system, user_path(folder))

    def predict(self, paths: Paths) -> pd.DataFrame:
        """Confidences with a row per image, in the order given, and a column per concept.

        A folder stands for its images. An unreadable image raises :class:`hlf.InputError`.
        """
        with self._images(paths) as features:
            return _by_path(features, self.system.score(features).confidences, self.concepts)

    def detect(self, inputs: Paths) -> pd.DataFrame:
        """The rows of ``hlf detect``'s ``scores.csv``: one for each shot of a video, or image.

        Unreadable files are passed over, and listed in the table's ``attrs["skipped"]``.
        Its ``attrs["notes"]`` name the proxies and sound files that are.
        """
        with self._cache() as cache:
            found = media_keyframes(_listed(inputs), cache, SILENT, text=self.system.reads_text)
            features = self._described(found.unjudged(self.concepts), cache)
            require_mostly_readable(features.collection)
            results = results_of("", features, self.system.score(features).confidences)
        return _shot_table(results.shots, results.scores)

    def explain(self, path: AnyPath, concept: str) -> Explanation:
        """Which regions of an image raise its confidence for a concept."""
        if (segmentation := self.system.segmentation) is None:
            raise InputError("This model describes no regions, so it cannot point to any.")
        column, *others = self.system.columns_of(chosen_concepts(self.system, [concept]))
        if others or user_path(path).is_dir():
            raise InputError("explain() takes one image and one concept.")
        with self._images([path]) as features:
            labels = np.asarray(decoded(features.files(RegionMap(segmentation))[0]))
            gains = self.system.region_gains(features)[0, :, column]
            confidence = self.system.score(features).confidences[0, column]
            picture = overlay(np.asarray(decoded(features.files(Preview())[0])), labels, gains)
        return Explanation(float(confidence), labels, gains, picture)

    def model_vectors(self, paths: Paths) -> pd.DataFrame:
        """Each image's least distance to each region type, or its likeness if they have a reach."""
        feature = next((f for f in self.system.features if isinstance(f.encoder, Thesaurus)), None)
        if feature is None:
            raise InputError("This model has no thesaurus, so it has no model vectors.")
        with self._images(paths) as features:
            block = feature.block(features[feature.descriptor], self.system.device)
            return _by_path(features, block.values.cpu().numpy(), None)

    @contextmanager
    def _cache(self) -> Iterator[Path]:
        cache = nullcontext(self.cache) if self.cache else tempfile.TemporaryDirectory()
        with working_on(self.system.device), cache as folder:
            yield Path(folder)

    @contextmanager
    def _images(self, paths: Paths) -> Iterator[Features]:
        images = []
        for given in _listed(paths):
            file = user_path(given).absolute()
            found = find_media([given]) if file.is_dir() else Media([(given, file)])
            if not found.images:
                raise InputError(f"{given} holds videos, but no images. detect() takes videos.")
            for path, reason in found.unread:
                warnings.warn(f"Passed over {path}: {reason}.", stacklevel=4)
            images += found.images
        with self._cache() as cache:
            features = self._described(image_keyframes(images), cache)
            for skipped in features.collection.skipped:
                raise InputError(
                    f"Cannot read {skipped.path} as an image: {skipped.reason}. "
                    "detect() takes videos too, and passes over unreadable files."
                )
            yield features

    def _described(self, collection: Collection, cache: Path) -> Features:
        features = Features.of(collection, self.system.size, cache, self.system.device)
        return features.described(self.system.descriptors)[0]


def load(
    folder: AnyPath,
    *,
    device: str = "auto",
    cache: AnyPath | None = None,
    trust_code: bool = False,
    backbone: AnyPath | None = None,
) -> Model:
    """Open a saved model. The arguments are those of ``hlf detect``."""
    weights = None if backbone is None else os.fspath(backbone)
    chosen = choose_device(device, Terminal())
    system = load_system(user_path(folder), chosen, trust_code=trust_code, backbone=weights)
    return Model(system, None if cache is None else user_path(cache).absolute())


def train(
    data: Paths | None = None,
    concepts: str | Iterable[str] = "all",
    experiment: str = "spyrou",
    *,
    overrides: Mapping[str, Any] | None = None,
    **keys: Any,
) -> Model:
    """Train as ``hlf train`` does. Results are written only if ``output`` is given.

    Args:
        data: A label table or folder, or a list of them. The default is the built-in demo.
        overrides: Dotted keys, such as ``{"thesaurus.k": 200}``.
        keys: Plain keys, such as ``output``, ``cache``, ``device``, ``seed`` and ``detector``.
    """
    from hlf.workflows.preparation import Preparation, build_system
    from hlf.workflows.train import fit, train_into_folder

    settings = {
        "experiment": experiment,
        "concept": concepts if isinstance(concepts, str) else list(concepts),
        **({} if data is None else {"data.path": _listed(data)}),
    }
    with _job("train", {**settings, **(overrides or {}), **keys}) as job:
        if job.settings["output"] is not None:
            train_into_folder(job)
            system = load_system(job.output, job.device, trust_code=True)
            return Model(system, job.cache, json.loads((job.output / "metrics.json").read_bytes()))
        system = build_system(job.settings)
        trained = fit(job, system, Preparation(job, system).dataset())
        return Model(system, job.cache, trained.assessment.metrics)


def search(
    query: AnyPath, inputs: Paths, *, overrides: Mapping[str, Any] | None = None, **keys: Any
) -> pd.DataFrame:
    """Shots and images with their ``score`` for a sentence or an example image, best first."""
    from hlf.workflows.search import COLUMN, find

    settings = {"query": query, "input": _listed(inputs), **(overrides or {}), **keys}
    with _job("search", settings) as job:
        results = find(job)
    table = _shot_table(results.shots, results.scores)
    return table.sort_values(COLUMN, ascending=False, kind="stable", ignore_index=True)


def _job(command: str, keys: Mapping[str, Any]) -> Job:
    overrides = [
        key if key.startswith("~") else f"{key}={value if key in _GROUPS else literal(value)}"
        for key, value in keys.items()
    ]
    return Job(command, resolve(compose(command, overrides), overrides), overrides, Terminal())


def _listed(paths: Paths) -> list[str]:
    if isinstance(paths, pd.DataFrame):
        raise InputError('Give paths, not a DataFrame: a saved table\'s, or table["path"].')
    several = isinstance(paths, Iterable) and not isinstance(paths, str)
    given: list[Any] = list(paths) if several else [paths]  # type: ignore[arg-type]
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Give the paths of files, not a value of type {type(path).__name__}.")
    return [os.fspath(path) for path in given]


def _by_path(features: Features, values: NDArray[Any], columns: list[str] | None) -> pd.DataFrame:
    return pd.DataFrame(values, index=features.collection.keyframes["path"], columns=columns)


def _shot_table(shots: Collection, scores: NDArray[Any]) -> pd.DataFrame:
    table = table_of(shots, scores)
    table.attrs["skipped"] = {skip.path: skip.reason for skip in shots.skipped}
    table.attrs["notes"] = list(shots.notes)
    return table
