"""The Python interface: ``hlf.train``, ``hlf.load``, ``hlf.features`` and ``hlf.search``."""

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
from torch import Tensor

from hlf.collection import Collection, require_mostly_readable
from hlf.commands.detect import chosen_concepts
from hlf.descriptors.base import Descriptor, Size
from hlf.devices import choose_device, working_on
from hlf.errors import InputError
from hlf.extraction.cache.content import content_keys
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Preview, RegionMap, decoded
from hlf.extraction.sizes import parse_size, typical_size
from hlf.files import user_path
from hlf.media.folders import Media, find_media
from hlf.models.encoders.thesaurus import Thesaurus
from hlf.models.storage.folder import load_system, save_system
from hlf.models.system import System
from hlf.observer import SILENT
from hlf.report.overlay import overlay
from hlf.report.terminal import Terminal
from hlf.results.outputs import results_of, table_of
from hlf.results.scoring import region_gains, score
from hlf.training.inputs import as_files, python_job, training_keys
from hlf.training.preparation import Preparation, build_system
from hlf.training.sources import image_keyframes, media_keyframes

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]

Images = Any  # paths, PIL images, arrays or tensors: one, a batch or a list; or a DataFrame of them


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

    def predict(self, paths: Images) -> pd.DataFrame:
        """Confidences with a row per image, in the order given, and a column per concept.

        A folder stands for its images. An unreadable image raises :class:`hlf.InputError`.
        """
        with self._images(paths) as features:
            return _by_path(features, score(self.system, features).confidences, self.concepts)

    def detect(self, inputs: Paths) -> pd.DataFrame:
        """The rows of ``hlf detect``'s ``scores.csv``: one for each shot of a video, or image.

        Unreadable files are passed over, and listed in the table's ``attrs["skipped"]``.
        Its ``attrs["notes"]`` name the proxies and sound files that are.
        """
        system = self.system
        with working_on(system.device), _folder(self.cache) as cache:
            found = media_keyframes(as_files(inputs), cache, SILENT, text=system.reads_text)
            unread = FeatureSet.of(found.unjudged(self.concepts), system.size, cache, system.device)
            features = unread.described(system.descriptors)[0]
            require_mostly_readable(features.collection)
            results = results_of("", features, score(system, features).confidences)
        return _shot_table(results.shots, results.scores)

    def explain(self, path: Images, concept: str) -> Explanation:
        """Which regions of an image raise its confidence for a concept."""
        if (segmentation := self.system.segmentation) is None:
            raise InputError("This model describes no regions, so it cannot point to any.")
        column, *others = self.system.columns_of(chosen_concepts(self.system, [concept]))
        if others or (isinstance(path, str | os.PathLike) and user_path(path).is_dir()):
            raise InputError("explain() takes one image and one concept.")
        with self._images([path]) as features:
            labels = np.asarray(decoded(features.files(RegionMap(segmentation))[0]))
            gains = region_gains(self.system, features)[0, :, column]
            confidence = score(self.system, features).confidences[0, column]
            picture = overlay(np.asarray(decoded(features.files(Preview())[0])), labels, gains)
        return Explanation(float(confidence), labels, gains, picture)

    def model_vectors(self, paths: Images) -> pd.DataFrame:
        """Each image's least distance to each region type, or its likeness if they have a reach."""
        feature = next((f for f in self.system.features if isinstance(f.encoder, Thesaurus)), None)
        if feature is None:
            raise InputError("This model has no thesaurus, so it has no model vectors.")
        with self._images(paths) as features:
            block = feature(features[feature.descriptor], self.system.device)
            return _by_path(features, block.values.cpu().numpy(), None)

    @contextmanager
    def _images(self, images: Images) -> Iterator[FeatureSet]:
        system = self.system
        with (
            working_on(system.device),
            _folder(self.cache) as cache,
            _described(images, system.descriptors, system.size, cache, system.device) as features,
        ):
            yield features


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
    data: Paths | pd.DataFrame | None = None,
    concepts: str | Iterable[str] = "all",
    experiment: str = "spyrou",
    *,
    overrides: Mapping[str, Any] | None = None,
    **keys: Any,
) -> Model:
    """Train as ``hlf train`` does. Results are written only if ``output`` is given.

    Args:
        data: A label table, a folder, a list of them or a DataFrame; by default the demo.
        overrides: Dotted keys, such as ``{"thesaurus.k": 200}``.
        keys: Plain keys, such as ``output``, ``cache``, ``device``, ``seed`` and ``detector``.
    """
    from hlf.commands.train import fit, train_into_folder

    with python_job("train", training_keys(data, concepts, experiment, overrides, keys)) as job:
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
    from hlf.commands.search import COLUMN, find

    settings = {"query": query, "input": as_files(inputs), **(overrides or {}), **keys}
    with python_job("search", settings) as job:
        results = find(job)
    table = _shot_table(results.shots, results.scores)
    return table.sort_values(COLUMN, ascending=False, kind="stable", ignore_index=True)


def features(
    images: Images,
    experiment: str = "spyrou",
    *,
    overrides: Mapping[str, Any] | None = None,
    **keys: Any,
) -> dict[str, Tensor]:
    """The values of an experiment's descriptors, by the names in ``features.yaml``.

    Each is ``(N, D)`` or ``(N, S, D)`` float32 on the CPU, before any encoder. They are kept only
    if ``cache`` is given. ``frames.size`` is by default that of the typical image.
    """
    keys = {"experiment": experiment, **(overrides or {}), **keys}
    with python_job("train", keys) as job, _folder(job.path("cache")) as cache:
        system = build_system(job.settings)
        size = parse_size(job.settings["frames"]["size"])
        with _described(images, system.descriptors, size, cache, job.device) as described:
            named = zip(job.settings["feature_names"], system.features, strict=True)
            pictured = ((name, f) for name, f in named if f.descriptor in system.descriptors)
            return {name: f.chosen(described[f.descriptor]).float() for name, f in pictured}


@contextmanager
def _folder(cache: Path | None) -> Iterator[Path]:
    with nullcontext(cache) if cache else tempfile.TemporaryDirectory() as folder:
        yield Path(folder).absolute()


@contextmanager
def _described(
    images: Images, descriptors: list[Descriptor], size: Size | None, cache: Path, device: Any
) -> Iterator[FeatureSet]:
    """Pictures that were given in memory go by their position."""
    with _folder(None) as saved:
        pairs: list[tuple[Any, Path]] = []
        for given in as_files(images, saved):
            file = user_path(given).absolute()
            name: Any = len(pairs) if file.parent == saved else given
            found = find_media([given]) if file.is_dir() else Media([(name, file)])
            if not found.images:
                raise InputError(f"{given} holds videos, but no images. detect() takes videos.")
            for path, reason in found.unread:
                warnings.warn(f"Passed over {path}: {reason}.", stacklevel=6)
            pairs += found.images
        keys = content_keys(files := [str(file) for _, file in pairs], cache)
        if not (size or files):
            raise InputError("There are no images to describe.")
        size = size or typical_size(files, keys, cache)
        unread = FeatureSet.of(image_keyframes(pairs), size, cache, device, keys=keys)
        described = unread.described(descriptors)[0]
        for skipped in described.collection.skipped:
            raise InputError(
                f"Cannot read {skipped.path} as an image: {skipped.reason}. "
                "detect() takes videos too, and passes over unreadable files."
            )
        yield described


def _by_path(features: FeatureSet, values: NDArray[Any], columns: list[str] | None) -> pd.DataFrame:
    return pd.DataFrame(values, index=features.collection.keyframes["path"], columns=columns)


def _shot_table(shots: Collection, scores: NDArray[Any]) -> pd.DataFrame:
    table = table_of(shots, scores)
    table.attrs["skipped"] = {skip.path: skip.reason for skip in shots.skipped}
    table.attrs["notes"] = list(shots.notes)
    return table
