"""From JPEG files to pixels at the working size, beside torchvision, OpenCV and plain Pillow."""

import functools
import warnings
from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision import io
from torchvision.transforms.v2.functional import resize

from benchmarks.harness import SIZES, Row, Setup, timed
from hlf.extraction.loading import load

Size = tuple[int, int]
PHOTO_SIZE, PHOTOS = (4032, 3024), 4  # a phone's 12 megapixels
MOST_FILES = 256  # files are decoded one by one, so more would only take longer


def with_hlf(file: str, size: Size) -> object:
    return load(file, [size], preview=False)


def with_pillow(file: str, size: Size) -> object:
    with Image.open(file) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC))


def with_opencv(file: str, size: Size) -> object:
    return cv2.resize(cv2.imread(file, cv2.IMREAD_COLOR_RGB), size, interpolation=cv2.INTER_AREA)


def with_torchvision(file: str, size: Size) -> object:
    image = io.decode_image(file, mode=io.ImageReadMode.RGB, apply_exif_orientation=True)
    return resize(image, list(size[::-1]), interpolation=Image.Resampling.BICUBIC)


PEERS = {"Pillow": with_pillow, "OpenCV": with_opencv, "torchvision": with_torchvision}


def _each(decode: Callable[[str, Size], object], files: list[str], size: Size) -> None:
    for file in files:
        decode(file, size)


def _write(setup: Setup, count: int, size: Size) -> list[str]:
    files = [str(setup.scratch / f"{size[0]}x{size[1]}-{i}.jpg") for i in range(count)]
    for index, file in enumerate(files):
        picture = setup.picture(index, size)
        if size == PHOTO_SIZE:  # enlarged, it would lack the grain that makes photos slow
            picture = Image.blend(picture, Image.effect_noise(size, 64).convert("RGB"), 0.08)
        picture.save(file, quality=90)
    return files


def measure(setup: Setup) -> Iterator[Row]:
    """Every side gets one core. The row shows the fastest peer, and its remark the others."""
    count = min(max(setup.counts), MOST_FILES)
    cases = [*((count, size, size) for size in SIZES), (PHOTOS, PHOTO_SIZE, SIZES[-1])]
    threads, peer_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        for number, stored, size in cases:
            files = _write(setup, number, stored)
            with warnings.catch_warnings(action="ignore"):  # torchvision deprecates its decoders
                peers = {
                    name: timed(functools.partial(_each, decode, files, size))
                    for name, decode in PEERS.items()
                }
            best, *others = sorted(peers, key=lambda name: peers[name].seconds)
            slower = ", ".join(f"{name} {1000 * peers[name].seconds:.0f} ms" for name in others)
            yield Row(
                "JPEG decoding",
                f"{number} x {stored[0]}x{stored[1]} to {size[0]}x{size[1]}",
                timed(functools.partial(_each, with_hlf, files, size)),
                best,
                peers[best],
                remark=f"one core each; {slower}",
            )
    finally:
        torch.set_num_threads(threads)
        cv2.setNumThreads(peer_threads)
