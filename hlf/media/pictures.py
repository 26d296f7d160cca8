"""From a decoded frame to the picture that a viewer would see."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

if TYPE_CHECKING:
    from av import VideoFrame

_UNSPECIFIED = 2  # of a colour matrix, in ITU-T H.273
_HDR_TRANSFERS = (16, 18)  # PQ and HLG, likewise
_BT709 = 1


def displayed(frame: VideoFrame, pixel_aspect: float, longest_side: int) -> Image.Image:
    """A frame in RGB: upright, with square pixels, without combs, and scaled down to fit."""
    pixels = _rgb(frame)
    if frame.interlaced_frame or _is_combed(pixels):
        pixels = pixels[::2]
    width, height = frame.width * pixel_aspect, frame.height
    scale = min(longest_side / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return _upright(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC), frame)


def save_jpeg(picture: Image.Image, path: Path, **options: Any) -> None:
    """Pillow's own writing overlooks a last write that a full disk cuts short."""
    picture.save(encoded := BytesIO(), "JPEG", **options)
    path.write_bytes(encoded.getvalue())


def _rgb(frame: VideoFrame) -> NDArray[Any]:
    """``(H, W, 3)`` uint8."""
    from av.video.reformatter import Interpolation, VideoReformatter

    colour: dict[str, Any] = {}
    if frame.colorspace == _UNSPECIFIED and (frame.width >= 1280 or frame.height > 576):
        colour["src_colorspace"] = "ITU709"  # what players assume of untagged HD
    if frame.color_trc in _HDR_TRANSFERS:
        colour |= {"dst_color_trc": _BT709, "dst_color_primaries": _BT709}
    exact = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    rgb = VideoReformatter().reformat(
        frame, format="rgb24", interpolation=exact, threads=1, **colour
    )
    return rgb.to_ndarray()


def _is_combed(pixels: NDArray[Any]) -> bool:
    """For interlaced video that is not marked so: rows resemble the next but one the most."""
    green = pixels[:, ::4, 1].astype(np.int16)
    adjacent, alternate = np.abs(green[2:] - green[1:-1]), np.abs(green[2:] - green[:-2])
    return bool(adjacent.sum() > 1.05 * alternate.sum() + 0.2 * alternate.size)


def _upright(picture: Image.Image, frame: VideoFrame) -> Image.Image:
    """Apply the display matrix, to the nearest quarter turn."""
    from av.sidedata.sidedata import SideDataContainer, Type

    # frame.side_data would tie the frame in a cycle, and keep its pixels until a collection.
    matrix = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
    if matrix is None:
        return picture
    # (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        picture, a, d = picture.transpose(Image.Transpose.TRANSPOSE), c, b
    if a < 0:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if d < 0 else picture
