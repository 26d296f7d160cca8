"""Which part of a video's frames is shown, and how wide its pixels are."""

from __future__ import annotations

import re
import threading
from bisect import bisect_right
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import InputContainer

Margins = tuple[int, int, int, int]  # left, right, top, bottom
NO_MARGINS = (0, 0, 0, 0)

# IMX stores lines of the blanking interval above the picture. By the size of its frames:
_IMX_BANDS = {(720, 608): 32, (720, 512): 26}
_log_level = threading.Lock()


class Framing:
    """Follows a stream while it is decoded, since broadcasts switch between 4:3 and 16:9.

    Attributes:
        margins: What to cut from each frame.
    """

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        codec = stream.codec_context
        self.margins = _stated_margins(container, stream)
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
