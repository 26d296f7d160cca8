"""What Python callers pass, as the paths and overrides that a job takes."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xxhash
from PIL import Image, ImageOps

from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.cache.folder import cache_folder
from hlf.extraction.pictures import encoded
from hlf.files import replacing, user_path
from hlf.launch.config import CONFIGS, compose, resolve
from hlf.launch.job import Job
from hlf.launch.overrides import literal
from hlf.launch.replay import with_earlier_run
from hlf.report.terminal import Terminal

_PIXELS = Image.Image | np.ndarray | torch.Tensor


def python_job(command: str, keys: Mapping[str, Any]) -> Job:
    overrides = with_earlier_run(
        key if key[0] == "~" else f"{key}={value if (CONFIGS / key).is_dir() else literal(value)}"
        for key, value in keys.items()
    )
    return Job(command, resolve(compose(command, overrides), overrides), overrides, Terminal())


def training_keys(
    data: Any, concepts: Any, experiment: str, overrides: Any, keys: Mapping[str, Any]
) -> dict[str, Any]:
    keys = {**(overrides or {}), **keys}
    chosen = {"concept": concepts if isinstance(concepts, str) else list(concepts)}
    chosen["experiment"] = experiment
    if "from" in keys:  # the defaults of these arguments must not replace that run's
        chosen = {key: value for key, value in chosen.items() if value not in ("all", "spyrou")}
    if isinstance(data, pd.DataFrame):
        data = _saved_table(data, cache_folder(keys.get("cache")) / "given" / digest("tables"))
    return chosen | ({} if data is None else {"data.path": as_files(data)}) | keys


def as_files(inputs: Any, folder: Path | None = None) -> list[str]:
    """The paths of some inputs. Pictures in memory are saved in ``folder`` first, without loss."""
    if isinstance(inputs, pd.DataFrame):
        if "path" not in inputs:
            raise InputError('A DataFrame of images needs a column called "path".')
        inputs = inputs["path"]
    is_one = isinstance(inputs, str) or getattr(inputs, "ndim", 1) in (2, 3)
    paths = []
    for item in inputs if isinstance(inputs, Iterable) and not is_one else [inputs]:
        if folder and isinstance(item, _PIXELS):
            item = _saved_picture(item, folder)
        if not isinstance(item, str | os.PathLike):
            wanted = "paths, PIL images, arrays or tensors" if folder else "the paths of files"
            raise InputError(f"Give {wanted}, not a value of type {type(item).__name__}.")
        paths.append(os.fspath(item))
    return paths


def _saved_table(table: pd.DataFrame, folder: Path) -> Path:
    """Relative paths start from the working folder, as they do for any other argument."""
    table = table.reset_index(drop=table.index.name != "path")
    files = as_files(table, folder)
    table = table.assign(path=[str(user_path(file).absolute()) for file in files])
    return _saved(table.to_csv(index=False).encode(), folder, ".csv")


def _saved_picture(picture: Any, folder: Path) -> Path:
    if not isinstance(picture, Image.Image):
        picture = Image.fromarray(_levels(picture))
    # TIFF holds every mode and the colour profile, so this reads as the picture's file would.
    upright = ImageOps.exif_transpose(picture)
    return _saved(encoded(upright, "TIFF", compression="raw"), folder, ".tif")


def _levels(pixels: Any) -> np.ndarray:
    """``(H, W)`` or ``(H, W, C)`` uint8."""
    is_tensor, shape = isinstance(pixels, torch.Tensor), tuple(pixels.shape)
    if is_tensor:
        pixels = (pixels.float() if pixels.is_floating_point() else pixels).numpy(force=True)
    channels = [axis for axis in ((0, 2) if is_tensor else (2, 0)) if shape[axis:][:1] < (5,)]
    if len(shape) == 3 and channels:
        pixels = np.moveaxis(pixels, channels[0], 2)
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    elif len(shape) != 2 or not pixels.size:
        raise InputError(f"An image has the shape (H, W, 3), (3, H, W) or (H, W), not {shape}.")
    top, low, high = 1 if pixels.dtype.kind in "fb" else 255, pixels.min(), pixels.max()
    if not -0.01 <= low <= high <= 1.001 * top:
        raise InputError(
            f"An image holds {pixels.dtype} values from {low:g} to {high:g}. Give integers from 0 "
            "to 255 or floats from 0 to 1, in RGB order and not normalised."
        )
    return (pixels * (255 / top)).round().clip(0, 255).astype(np.uint8)


def _saved(content: bytes, folder: Path, suffix: str) -> Path:
    with replacing(file := folder / f"{xxhash.xxh3_128_hexdigest(content)}{suffix}") as partial:
        partial.write_bytes(content)
    return file
