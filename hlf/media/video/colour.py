"""A decoded frame's colours as 8-bit BT.709 RGB. Code numbers are those of ITU-T H.273."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hlf.errors import InputError

if TYPE_CHECKING:
    from av import VideoFrame

UNSPECIFIED = 2
SCALER_MATRICES = (0, 1, UNSPECIFIED, 4, 5, 6, 7, 9)  # FFmpeg's scaler refuses the others

_BT709, _BT2020 = 1, 9
_RESERVED, _YCGCO, _CONSTANT_LUMINANCE, _FROM_PRIMARIES = 3, 8, 10, 12
_HDR_TRANSFERS = (16, 18)  # PQ and HLG
_this_thread = threading.local()


def rgb_of(frame: VideoFrame) -> NDArray[Any]:
    """``(H, W, 3)`` uint8. Tags that the frame lacks are filled in."""
    from av.video.reformatter import VideoReformatter

    if frame.colorspace in (UNSPECIFIED, _RESERVED, _FROM_PRIMARIES):
        frame.colorspace = _likely_matrix(frame)
    if frame.color_trc not in _HDR_TRANSFERS:
        return _converted(frame, "rgb24").to_ndarray()
    # By way of planes, since the scaler's own way, packed 16-bit RGB, can turn chroma magenta.
    planes = _converted(frame, "gbrp16le")
    planes.colorspace, planes.color_trc = 0, frame.color_trc
    is_tagged = frame.color_primaries not in (0, UNSPECIFIED, _RESERVED)
    planes.color_primaries = frame.color_primaries if is_tagged else _BT2020
    if not hasattr(_this_thread, "tone_mapper"):  # it takes seconds to make its table
        _this_thread.tone_mapper = VideoReformatter()
    return _this_thread.tone_mapper.reformat(
        planes, format="rgb24", dst_color_trc=_BT709, dst_color_primaries=_BT709, threads=1
    ).to_ndarray()


def _likely_matrix(frame: VideoFrame) -> int:
    if frame.color_primaries == _BT2020 or frame.color_trc in _HDR_TRANSFERS:
        return _BT2020
    is_hd = frame.width >= 1280 or frame.height > 576  # players take untagged HD for BT.709
    return _BT709 if is_hd or frame.colorspace == _FROM_PRIMARIES else UNSPECIFIED


def _converted(frame: VideoFrame, layout: str) -> VideoFrame:
    from av.video.reformatter import Interpolation, VideoReformatter

    if frame.colorspace not in SCALER_MATRICES:
        frame = _by_formula(frame)
    exact = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    return VideoReformatter().reformat(frame, format=layout, interpolation=exact, threads=1)


def _by_formula(frame: VideoFrame) -> VideoFrame:
    """Undo a matrix that the scaler lacks."""
    from av import VideoFrame

    matrix = frame.colorspace
    if matrix not in (_YCGCO, _CONSTANT_LUMINANCE):
        raise InputError(f"its colour matrix, number {matrix}, is not read; convert it to BT.709")
    frame.colorspace = UNSPECIFIED
    full = frame.reformat(format="yuv444p16le", dst_color_range="JPEG", threads=1)
    frame.colorspace = matrix
    y, u, v = np.moveaxis(full.to_ndarray() / np.float32(65535), -1, 0)
    u, v = u - 0.5, v - 0.5
    if matrix == _YCGCO:
        rgb = [y - u + v, y + u, y - u - v]
    else:  # BT.2020, table 4: luminance is mixed in linear light
        red = y + v * np.where(v < 0, 1.7184, 0.9936)
        blue = y + u * np.where(u < 0, 1.9404, 1.5816)
        green = (_linear(y) - 0.2627 * _linear(red) - 0.0593 * _linear(blue)) / 0.678
        rgb = [red, _encoded(green.clip(0)), blue]
    pixels = (np.dstack(rgb).clip(0, 1) * 65535).round().astype(np.uint16)
    return VideoFrame.from_ndarray(pixels, format="gbrp16le")


def _linear(value: NDArray[Any]) -> NDArray[Any]:
    return np.where(value < 0.081, value / 4.5, ((value.clip(0) + 0.099) / 1.099) ** (1 / 0.45))


def _encoded(light: NDArray[Any]) -> NDArray[Any]:
    return np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)
