"""Reading a picture as a viewer shows it: upright, in 8-bit sRGB."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from hlf.errors import InputError
from hlf.media import rare_images
from hlf.media.endings import RAW_SUFFIXES
from hlf.media.rare_images import Header, Size, eight_bit
from hlf.media.shortage import TOO_HUNGRY, has_room, raise_if_shortage

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform
    from torch import Tensor

MAX_PIXELS = 300_000_000

# Pillow's own limit is one for the whole process, and warns from 89 megapixels.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
Image.preinit()

# Named, so that no file reaches Pillow's rarer plugins, one of which runs Ghostscript.
_COMMON = ("JPEG", "PNG", "BMP", "GIF", "PPM")
_FURTHER = ("WEBP", "TIFF", "AVIF", "JPEG2000")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
_SIDEWAYS = (5, 6, 7, 8)


class UnreadableImage(InputError):
    """A file that gives no picture.

    Attributes:
        reason: Why, without the path.
        is_of_content: False if the machine may be to blame: for a failed read, or little memory.
    """

    def __init__(self, path: str | os.PathLike[str], reason: str, is_of_content: bool) -> None:
        super().__init__(os.fspath(path), reason, is_of_content)
        self.reason, self.is_of_content = reason, is_of_content

    def __str__(self) -> str:
        return f'Cannot read the image "{self.args[0]}": {self.reason}.'


def read_image(path: str | os.PathLike[str]) -> Tensor:
    """The picture at full size: ``(3, H, W)`` uint8, upright, in sRGB.

    Raises:
        InputError: The file is missing, damaged, too large or no picture.
    """
    import torch

    return torch.from_numpy(np.asarray(load_image(path)).transpose(2, 0, 1).copy())


def load_image(path: str | os.PathLike[str], at_least: Size | None = None) -> Image.Image:
    """The first frame, upright, in sRGB, with anything transparent laid on white. Thread-safe.

    Args:
        at_least: An upright ``(width, height)``. A picture several times this size is shrunk by
            a whole factor, never below it, which for a JPEG saves most of the decoding.
    """
    with _opened(path) as header:
        if at_least and header.orientation in _SIDEWAYS:
            at_least = at_least[::-1]
        image = _opaque(header.decode(at_least))
        if at_least:
            factor = min(image.width // at_least[0], image.height // at_least[1])
            image = image.reduce(factor) if factor > 1 else image
        image = _in_srgb(image, header.profile)
        image.info = {}  # or a copy, once saved, would be turned and converted a second time
        if header.orientation != 1:
            image.getexif()[ExifTags.Base.Orientation] = header.orientation
            image = ImageOps.exif_transpose(image)
    return image


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The upright ``(width, height)``, from the header."""
    with _opened(path) as header:
        return header.size[::-1] if header.orientation in _SIDEWAYS else header.size


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Header]:
    """Yield the undecoded picture, and report any failure to decode it as UnreadableImage."""
    pixels = 0
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - making a Path would slow small pictures
            header = _identify(file)
            if (pixels := header.size[0] * header.size[1]) > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield header
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableImage(path, _TOO_LARGE, True) from None
    except Exception as error:  # on damaged data, decoders raise errors of every kind
        raise_if_shortage(error)
        failed_read = isinstance(error, OSError) and error.errno is not None
        may_pass = failed_read or isinstance(error, MemoryError) or not has_room(pixels)
        raise UnreadableImage(path, _reason(error), not may_pass) from error


def _reason(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return "not a picture in a known format"
    if isinstance(error, MemoryError):
        return TOO_HUNGRY
    if type(error).__module__.startswith(("imagecodecs", "rawpy")):  # which give only codes
        return "the file is cut short or damaged"
    said = getattr(error, "strerror", None) or str(error).strip() or "the file is damaged"
    return said.rstrip(".")


def _identify(file: BinaryIO) -> Header:
    if not (start := file.read(12)):
        raise ValueError("the file is empty")
    with suppress(UnidentifiedImageError):
        return _by_pillow(Image.open(file, formats=_COMMON))
    file.seek(0)
    if os.fsdecode(file.name).lower().endswith(RAW_SUFFIXES):  # most pass for a small TIFF
        return rare_images.camera_raw(file)
    if start.startswith(_TIFF_STARTS) and (deep := rare_images.deep_tiff(file)):
        return deep
    if start.startswith(rare_images.JXL_STARTS):
        return rare_images.jpeg_xl(file)
    if start.startswith(rare_images.DPX_STARTS):
        return rare_images.dpx(file)
    # Pillow would take a decoder that there is no memory to load for one that it lacks.
    from PIL import _avif, _webp  # noqa: F401

    with suppress(UnidentifiedImageError):
        image = Image.open(file, formats=_FURTHER)
        deep = rare_images.deep_jpeg_2000(file, image) if image.format == "JPEG2000" else None
        return deep or _by_pillow(image)
    import pillow_heif

    pillow_heif.register_heif_opener()
    return _by_pillow(Image.open(file, formats=("HEIF",)))


def _by_pillow(image: Image.Image) -> Header:
    profile = image.info.get("icc_profile")
    return Header(image.size, partial(_decoded, image), _orientation(image), profile)


def _decoded(image: Image.Image, at_least: Size | None) -> Image.Image:
    if at_least and image.format in ("JPEG", "MPO"):
        image.draft(None, at_least)
    image.load()
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)  # deep greys, which Pillow would clip. It scales deep colour itself.
    grey = eight_bit(values)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that the decoder leaves for us to undo."""
    if image.format == "TIFF":
        return 1
    if image.format == "PNG" and "exif" not in image.info:
        image.info["exif"] = _late_png_exif(image)
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata does not spoil the picture
        return 1


def _late_png_exif(image: Image.Image) -> bytes | None:
    """An eXIf chunk after the pixels, which Pillow would find only by decoding them."""
    file = image.fp  # type: ignore[attr-defined]
    file.seek(8)
    while len(head := file.read(8)) == 8 and head[4:].isalpha():
        length = int.from_bytes(head[:4])
        if head[4:] == b"eXIf":
            return file.read(min(length, 2**20))
        file.seek(length + 4, os.SEEK_CUR)
    return None


def _opaque(image: Image.Image) -> Image.Image:
    """The picture with no alpha and no palette, in the colour space of its profile."""
    if image.mode in ("RGB", "L", "CMYK") and "transparency" not in image.info:
        return image
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if not image.has_transparency_data:
        return image.convert(mode)
    layer = image.convert(mode + "A")
    canvas = Image.new(mode, image.size, "white")
    canvas.paste(layer, mask=layer)
    return canvas


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=32)
def _srgb_transform(profile: bytes, mode: str) -> ImageCmsTransform | None:
    """None for a profile that is sRGB already, or that viewers would ignore as unusable."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None
    cube = np.mgrid[0:256:17, 0:256:17, 0:256:17].reshape(3, 64, 64).transpose(1, 2, 0)
    probe = Image.fromarray(cube.astype(np.uint8)).convert(mode)
    change = np.asarray(transform.apply(probe), dtype=int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None
