"""Pictures that Pillow lacks or misreads: deep TIFF and JPEG 2000, camera raw, JPEG XL and DPX."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hlf.media.video.colour import rgb_of

if TYPE_CHECKING:
    from tifffile import TiffPage

Size = tuple[int, int]

_JXL_BOX = b"\0\0\0\x0cJXL "
JXL_STARTS, DPX_STARTS = (b"\xff\x0a", _JXL_BOX), (b"SDPX", b"XPDS")
_JXL_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ROWS_AT_ONCE = 256
# By TIFF's photometric interpretation. Any further samples are alpha, or infrared and the like.
_TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 5: "CMYK", 8: "LAB"}
_WHITE_IS_ZERO = 0
_PREMULTIPLIED, _ALPHA = 1, 2

# Or it would print its complaints about a damaged file, without the file's name.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Header:
    """What is known of a picture before it is decoded.

    Attributes:
        decode: Gives 8-bit pixels. It may shrink them, but not below the size that it is given.
        orientation: As in EXIF: what is left to undo after decoding.
    """

    size: Size
    decode: Callable[[Size | None], Image.Image]
    orientation: int = 1
    profile: bytes | None = None


def eight_bit(values: NDArray[Any], bits: int | None = None) -> NDArray[np.uint8]:
    """Scale samples that use so many bits. Floats run up to 1, or else up to 255."""
    if values.dtype.kind == "f":
        white = 1 if np.nanmax(values) < 2 else 255
    elif values.itemsize > 2 and values.max() < 2**16:  # how programs save 16 bits in 32
        white = 2**16 - 1
    else:
        white = min(2 ** (bits or 64) - 1, np.iinfo(values.dtype).max)
    scaled = np.empty(values.shape, np.uint8)
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scaled[rows] = np.nan_to_num(values[rows] * np.float32(255 / white)).clip(0, 255).round()
    return scaled


def deep_tiff(file: BinaryIO) -> Header | None:
    """None for a TIFF of up to 8 bits a sample, which is Pillow's to read."""
    from tifffile import TiffFile

    if not (pages := TiffFile(file, offset=0).pages):
        raise ValueError("the file is cut short or damaged")
    if (page := pages.first).is_dng:
        return camera_raw(file)
    if np.max(page.bitspersample) <= 8 or page.photometric not in _TIFF_MODES:
        return None
    size, orientation = (page.imagewidth, page.imagelength), page.tags.valueof("Orientation", 1)
    return Header(size, lambda _: _tiff_picture(page), int(orientation), page.iccprofile)


def _tiff_picture(page: TiffPage) -> Image.Image:
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, H, W, samples of each)
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    mode = _TIFF_MODES[page.photometric]
    bands = Image.getmodebands(mode)
    if mode == "LAB":  # a and b are signed, so only the high byte is right for all three
        pixels = (samples[..., :bands] >> 8).astype(np.uint8)
    else:
        pixels = eight_bit(samples[..., :bands], page.bitspersample)
    if page.photometric == _WHITE_IS_ZERO:
        pixels = 255 - pixels
    if mode in ("L", "RGB") and (extra := page.extrasamples[:1]) in [(_PREMULTIPLIED,), (_ALPHA,)]:
        pixels = np.dstack([pixels, eight_bit(samples[..., bands], page.bitspersample)])
        mode += "A" if extra == (_ALPHA,) else "a"
    picture = Image.frombytes(mode, (page.imagewidth, page.imagelength), pixels.tobytes())
    return picture.convert(mode.upper()) if mode.endswith("a") else picture


def deep_jpeg_2000(file: BinaryIO, image: Image.Image) -> Header | None:
    """None unless it has deep colour, in which Pillow rounds the brightest values over to black."""
    from imagecodecs import jpeg2k_decode

    file.seek(0)
    content = file.read()
    at = content.index(b"\xff\x4f\xff\x51") + 42  # each component's depth and two spacings
    depth, spacings = content[at] + 1, content[at + 4 : at + 6]
    if image.mode not in ("RGB", "RGBA") or not 8 < depth <= 16 or spacings != b"\1\1":
        return None

    def decode(_: Size | None) -> Image.Image:
        return _picture(eight_bit(jpeg2k_decode(content, numthreads=1), depth))

    return Header(image.size, decode, profile=image.info.get("icc_profile"))


def camera_raw(file: BinaryIO) -> Header:
    """Developed by LibRaw with the camera's white balance."""
    import rawpy

    file.seek(0)
    raw = rawpy.RawPy()
    try:
        raw.open_buffer(file)
    except rawpy.LibRawError as error:
        raise ValueError("a raw file that is damaged, or of a camera that LibRaw lacks") from error
    width, height = raw.sizes.width, raw.sizes.height
    orientation = (1, 2, 4, 3, 5, 8, 6, 7)[raw.sizes.flip & 7]

    def decode(at_least: Size | None) -> Image.Image:
        half = at_least is not None and width >= 2 * at_least[0] and height >= 2 * at_least[1]
        with raw:
            pixels = raw.postprocess(
                use_camera_wb=True, half_size=half, user_flip=0, gamma=(2.4, 12.92)
            )
        return _picture(pixels)

    return Header((width, height), decode, orientation)


def jpeg_xl(file: BinaryIO) -> Header:
    from imagecodecs import jpegxl_decode

    content = file.read()
    size, orientation = _jpeg_xl_header(content)

    def decode(_: Size | None) -> Image.Image:
        return _picture(eight_bit(jpegxl_decode(content, 0, keeporientation=True, numthreads=1)))

    return Header(size, decode, orientation)


def _jpeg_xl_header(content: bytes) -> tuple[Size, int]:
    """The size and orientation (ISO/IEC 18181-1), which imagecodecs gives only by decoding."""
    at = 0
    if content.startswith(_JXL_BOX):
        while (box := content[at + 4 : at + 8]) not in (b"jxlc", b"jxlp", b""):
            at += max(int.from_bytes(content[at : at + 4]), 8)
        at = content.find(b"\xff\x0a", at + (12 if box == b"jxlp" else 8))
    bits = int.from_bytes(content[at + 2 : at + 16], "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 2**count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if in_eighths else take((9, 13, 18, 30)[take(2)]) + 1

    in_eighths = take(1)
    height, ratio = side(), take(3)
    width = height * _JXL_RATIOS[ratio - 1][0] // _JXL_RATIOS[ratio - 1][1] if ratio else side()
    has_extras = not take(1) and take(1)
    return (width, height), take(3) + 1 if has_extras else 1


def dpx(file: BinaryIO) -> Header:
    """The code values as they are, so a scan in log density looks flat, as in other viewers."""
    import av

    content = file.read()
    order = ">" if content.startswith(b"SDPX") else "<"
    width, height = np.frombuffer(content, f"{order}u4", count=2, offset=772).tolist()

    def decode(_: Size | None) -> Image.Image:
        (frame,) = av.CodecContext.create("dpx", "r").decode(av.Packet(content))
        return _picture(rgb_of(frame))

    return Header((width, height), decode)


def _picture(pixels: NDArray[np.uint8]) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
