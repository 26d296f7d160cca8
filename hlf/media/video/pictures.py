"""From a decoded frame to the picture that a viewer would see."""

from __future__ import annotations

import re
import threading
from bisect import bisect_right
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hlf.media.video.colour import rgb_of

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

Margins = tuple[int, int, int, int]  # left, right, top, bottom
NO_MARGINS = (0, 0, 0, 0)

# IMX stores lines of the blanking interval above the picture. By the size of its frames:
_IMX_BANDS = {(720, 608): 32, (720, 512): 26}
_log_level = threading.Lock()
_BLACK = 20  # the brightest grey level of a bar, with coding noise
_STEP = 7  # how much brighter than its bar the edge of a picture is, at least
_RINGING = 2  # lines at a picture's edge that belong to neither
_SMALLEST_SHARE = 0.25  # of a frame's width; an upright phone video in 16:9 takes 0.32


class Framing:
    """Follows a stream while it is decoded, since broadcasts switch between 4:3 and 16:9."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        codec = stream.codec_context
        self.margins = _stated_margins(container, stream)  # what to cut from each frame
        self._scale = 1.0
        band = _IMX_BANDS.get((codec.width, codec.height))
        if band and codec.name == "mpeg2video" and self.margins == NO_MARGINS:
            # FFmpeg spreads the stated 4:3 or 16:9 over the band too.
            self.margins, self._scale = (0, 0, band, 0), 1 - band / codec.height
        self._stated = float(stream.sample_aspect_ratio or 1)
        self._first = 0.0
        self._starts, self._aspects = [0], [self._stated]

    def note_key_frame(self, number: int, stream: VideoStream) -> None:
        """Call when the decoder has just given this frame. Only there can the shape change."""
        own = float(stream.codec_context.sample_aspect_ratio or 0)
        self._first = self._first or own
        # The container overrules the codec, for as long as that says what it said at first.
        aspect = own if own and own != self._first else self._stated
        if aspect != self._aspects[-1]:
            self._starts.append(number)
            self._aspects.append(aspect)

    def pixel_aspect(self, number: int) -> float:
        """A pixel's width over its height."""
        return self._scale * self._aspects[bisect_right(self._starts, number) - 1]


def _stated_margins(container: InputContainer, stream: VideoStream) -> Margins:
    """MP4's clean aperture or Matroska's crop, which PyAV 18 gives only in FFmpeg's log."""
    from av import logging

    with _log_level:
        level = logging.get_level()
        logging.set_level(logging.INFO)
        try:
            described = container.dumps_format()  # type: ignore[attr-defined]
        finally:
            logging.set_level(level)
    own = re.split(rf"Stream #0:{stream.index}\b", described)[-1].partition("Stream #")[0]
    if not (found := re.search(r"(?i)Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)", own)):
        return NO_MARGINS
    left, right, top, bottom = map(int, found.groups())
    return left, right, top, bottom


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


def without_bars(picture: Image.Image) -> Image.Image:
    """Crop letterbox and pillarbox bars, which would otherwise become regions.

    They lie on opposite sides and end at a straight edge. So a dark scene stays whole: a night sky
    is on one side only, and the dark around a lit object has no straight edge.
    """
    grey = np.asarray(picture.convert("L"))
    top, bottom = _between_bars(grey)
    left, right = _between_bars(grey[top:bottom].T)
    if (top, bottom) == (0, len(grey)):  # the side bars may have hidden most of the edge
        top, bottom = _between_bars(grey[:, left:right])
    return picture.crop((left, top, right, bottom))


def _between_bars(grey: NDArray[np.uint8]) -> tuple[int, int]:
    """The first row of the picture, and the row after its last."""
    sides = grey, grey[::-1]
    bars = [_bar(side) for side in sides]
    for this, other in ((0, 1), (1, 0)):
        # The opposite bar may hold subtitles or a logo, or border on a dark part of the picture.
        if bars[this] and (sides[other][: bars[this]] <= _BLACK).mean() > 0.85:
            bars[other] = bars[other] or bars[this]
    overscan = max(bars) <= 0.03 * len(grey)  # tapes have thin margins, also on one side only
    if (all(bars) or overscan) and len(grey) - sum(bars) >= _SMALLEST_SHARE * len(grey):
        return bars[0], len(grey) - bars[1]
    return 0, len(grey)


def _bar(grey: NDArray[np.uint8]) -> int:
    """The number of black rows at the top, if they end at a straight edge."""
    if (level := float(np.median(grey[0]))) > _BLACK:
        return 0
    half = grey[: len(grey) * 2 // 5 + _RINGING]
    lit = (half > level + _STEP).mean(axis=1)
    edge = int(np.argmax(lit > 0.5))
    clear = lit[: max(edge - _RINGING, 1)]
    # Ringing reaches a coding block into the bar, but stays faint.
    if not edge or clear.mean() > 0.05 or (half[: len(clear)] > level + 40).mean(1).max() > 0.02:
        return 0
    inside = half[edge : edge + _RINGING + 1].mean(axis=1) - level
    if inside[-1] - (half[len(clear) - 1].mean() - level) < _STEP:  # dusk darkens gradually
        return 0
    return edge + int(np.argmax(inside >= 0.75 * inside[-1]))
