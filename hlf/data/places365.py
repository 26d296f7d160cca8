"""Places365 (Zhou et al., 2017) as a collection, with its scenes grouped into concepts."""

import os
import shutil
import tarfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from torchvision.datasets import Places365

from hlf.collection import ABSENT, PRESENT, Collection
from hlf.errors import InputError, suggest
from hlf.files import user_path
from hlf.labels.locating import locate, require_found
from hlf.labels.table.cells import number_concepts
from hlf.observer import SILENT, Observer
from hlf.text import caseless

_SIZES = {"val": "500 MB", "train-standard": "26 GB"}


class _Places(Places365):
    """Fetches photos only when asked to, and accepts a folder that holds a subset."""

    root: str | Path

    def _check_integrity(self, file: str, md5: str, download: bool) -> bool:
        """A subset has lists of its own, so only the archive's checksum is compared."""
        return _is_whole(Path(file), Path(self.root, self._DEVKIT_META[self.variant][0]))

    def download_devkit(self) -> None:
        """The archive is kept, to check the lists against. Lists that are whole stay as well."""
        root, archive = Path(self.root), self._DEVKIT_META[self.variant][0]
        with self._staging(".download-lists") as staging:
            if (root / archive).is_file():  # not fetched again if its checksum is right
                shutil.copyfile(root / archive, staging / archive)
            super().download_devkit()
            for file in staging.glob("*.txt"):
                if not _is_whole(root / file.name, staging / archive):
                    file.replace(root / file.name)
            with suppress(FileNotFoundError):
                (staging / archive).replace(root / archive)

    def fetch_images(self, observer: Observer) -> None:
        final = Path(self.images_dir)
        if final.is_dir():
            return
        observer.note(
            f"Downloading the {self.split} archive of Places365, about {_SIZES[self.split]}, into "
            f"{self.root}. Unpacking it takes as much room again."
        )
        with self._staging(".download"):
            if not final.is_dir():  # another job may have fetched it meanwhile
                self.download_images()
                Path(self.images_dir).rename(final)

    @contextmanager
    def _staging(self, name: str) -> Iterator[Path]:
        """Unpack aside and rename, since torchvision takes what is half unpacked for whole."""
        root = Path(self.root)
        staging = root / name
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f"{name}.lock"):
            for unfinished in staging.glob("*/"):
                shutil.rmtree(unfinished)
            staging.mkdir(exist_ok=True)
            self.root = str(staging)
            try:
                yield staging
            finally:
                self.root = str(root)
            shutil.rmtree(staging)


def _is_whole(file: Path, archive: Path) -> bool:
    """Whether a list ends with a scene, and is not just the beginning of the one in the archive."""
    content = file.read_bytes() if file.is_file() else b""
    if len(content[-1000:].rstrip().rpartition(b"\n")[2].split()) < 2:
        return False
    with suppress(OSError, tarfile.TarError), tarfile.open(archive) as lists:
        for member in lists:
            longer = Path(member.name).name == file.name and member.size > len(content)
            if longer and (original := lists.extractfile(member)):
                return original.read(len(content)) != content
    return True


def read_places365(
    root: Path | str,
    scenes: Mapping[str, Sequence[str]],
    *,
    train_per_scene: int = 0,
    observer: Observer = SILENT,
) -> Collection:
    """The 256x256 photos below ``root``, which are downloaded if they are missing.

    Args:
        scenes: For each concept, the scenes that show it, such as ``desert/sand``. It is absent
            from the photos of every other scene.
        train_per_scene: With 0, the validation photos alone, not yet split. Otherwise so many
            training photos of each scene too, and the validation photos are the test set.
    """
    if not isinstance(train_per_scene, int) or train_per_scene < 0:
        raise InputError(f"data.train_per_scene is {train_per_scene}. Set a whole number from 0.")
    root = user_path(root).absolute()
    photos: list[tuple[str, int, str]] = []
    try:
        validation = _Places(root, "val", small=True)
        concepts, by_scene = _scene_labels(scenes, validation.class_to_idx)
        validation.fetch_images(observer)
        if train_per_scene:
            training = _Places(root, "train-standard", small=True)
            training.fetch_images(observer)
            seen = Counter[int]()
            for file, scene in training.imgs:
                seen[scene] += 1
                if seen[scene] <= train_per_scene:
                    photos.append((file, scene, "train"))
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, tarfile.TarError) as error:
        raise InputError(
            f"Cannot get Places365 into {root}: {error}. Check the network and the disk, "
            "or set data.root to a folder that holds it."
        ) from error
    photos += [(file, scene, "test" if train_per_scene else "") for file, scene in validation.imgs]

    written, scene_numbers, splits = zip(*photos, strict=True)
    paths = [file.removeprefix(f"{root}{os.sep}") for file in written]
    files = locate(paths, [root])
    advice = "Remove their folder, and it will be downloaded again."
    require_found(files, paths, lambda _: str(root), advice)
    columns = {"path": paths, "file": files, "split": splits}
    return Collection.of(columns, concepts, by_scene[list(scene_numbers)])


def _scene_labels(
    scenes: Mapping[str, Sequence[str]], categories: Mapping[str, int]
) -> tuple[list[str], np.ndarray]:
    """The concepts, and their labels for each scene number: ``(scenes, concepts)``."""
    numbers = {name[len("/a/") :]: number for name, number in categories.items()}
    known = {**categories, **numbers}
    codes, concepts = number_concepts([str(concept) for concept in scenes])
    labels = np.full((max(numbers.values()) + 1, len(concepts)), ABSENT, dtype=np.int8)
    for code, (concept, names) in zip(codes, scenes.items(), strict=True):
        for name in map(str, [names] if isinstance(names, str) else names or ()):
            if caseless(name) not in known:
                raise InputError(
                    f'data.scenes.{concept}: Places365 has no scene "{name}". '
                    + suggest(name, numbers)
                )
            labels[known[caseless(name)], code] = PRESENT
    return concepts, labels
