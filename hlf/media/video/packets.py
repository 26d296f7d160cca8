"""What FFmpeg's decoder makes of one packet."""

from __future__ import annotations

import errno
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream

EARLY_MPEG = {"mpeg1video", "mpeg2video"}


def decode_packet(stream: VideoStream, packet: Packet | None) -> tuple[list[VideoFrame], bool]:
    """The frames that a packet completes, and whether all was well."""
    from av import FFmpegError

    try:
        frames = stream.codec_context.decode(packet)
    except MemoryError:
        raise
    except FFmpegError as error:
        if error.errno == errno.EAGAIN and not stream.codec_context.is_open:
            raise MemoryError("The decoder's threads cannot be started.") from error
        return [], False
    corrupt = packet is not None and packet.is_corrupt
    return frames, not (corrupt or any(frame.is_corrupt for frame in frames))


def stamp_of(frame: VideoFrame, stream: VideoStream) -> int | None:
    """MPEG-1 and 2 may omit a display time: it is that of the packet that releases the frame."""
    omitted = frame.pts is None and stream.codec_context.name in EARLY_MPEG
    return frame.dts if omitted else frame.pts


def is_needed_later(packet: Packet) -> bool:
    """Whether it brings a palette or settings, which later key frames do not repeat."""
    return packet.has_sidedata("palette") or packet.has_sidedata("new_extradata")
