"""From a decoded frame to the picture that a viewer would see."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hlf.media.colour import rgb_of
from hlf.media.video.framing import NO_MARGINS, Margins

if TYPE_CHECKING:
    from av import VideoFrame


def displayed(
    frame: VideoFrame, pixel_aspect: float, longest_side: int, margins: Margins = NO_MARGINS
) -> Image.Image:
    """A frame in RGB: cropped, upright, with square pixels, without combs, and scaled to fit."""
    pixels, (left, right, top, bottom) = rgb_of(frame), margins
    if left + right < frame.width and top + bottom < frame.height:
        pixels = pixels[top : frame.height - bottom, left : frame.width - right]
    width, height = pixels.shape[1] * pixel_aspect, len(pixels)
    if frame.interlaced_frame or _is_combed(pixels):
        pixels = pixels[::2]
    scale = min(longest_side / max(width, height), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return _upright(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC), frame)


def save_jpeg(picture: Image.Image, path: Path, **options: Any) -> None:
    """Pillow's own writing overlooks a last write that a full disk cuts short."""
    picture.save(encoded := BytesIO(), "JPEG", **options)
    path.write_bytes(encoded.getvalue())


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
