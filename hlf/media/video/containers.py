"""Opening a video file with FFmpeg, which may read that file and nothing else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hlf.errors import InputError
from hlf.media.shortage import raise_if_shortage

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import InputContainer

MAX_FRAME_PIXELS = 150_000_000
SOUND_ONLY = "it holds sound, and no video"

_PACKETS_TO_COUNT = 400  # seconds of any film, and so more than one turn of its tracks

# Formats that hold their own frames. Playlists, which name other files or addresses, are left out.
_FORMATS = (
    "asf,av1,avi,dhav,dirac,dnxhd,dv,flv,gif,gxf,h261,h263,h264,hevc,ivf,m4v,matroska,mjpeg,mov,"
    "mpeg,mpegts,mpegvideo,mxf,nsv,nut,nuv,obu,ogg,r3d,rm,swf,vc1,vvc,wtv,yuv4mpegpipe"
)
_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
_DEMUXING = {
    "protocol_whitelist": "file",
    "format_whitelist": _FORMATS,
    # To make up missing timestamps FFmpeg would read ahead, to the very end if the clock restarts.
    "fflags": "-genpts",
}


class UnreadableVideoError(InputError):
    """No frame of a file can be decoded."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read the video {self.path}: {self.reason}."


@contextmanager
def open_video(
    path: Path, *, threads: int, deblock: bool
) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Yield the file and its main video stream. Decoding is faster without deblocking."""
    with _opened(path) as container:
        stream = _main_stream(container, path)
        codec = stream.codec_context
        codec.options = _LIMIT | ({} if deblock else {"skip_loop_filter": "all"})
        codec.thread_type, codec.thread_count = "AUTO", threads
        try:
            yield container, stream
        finally:
            # Freeing a decoder holds the interpreter's lock while it waits for its threads, and
            # they need that lock to log, if the program has switched PyAV's logging on.
            codec.flush_buffers()


def _opened(path: Path) -> InputContainer:
    import av

    if not path.is_file():
        raise UnreadableVideoError(path, "there is no such file")
    # Tags need not be UTF-8. PyAV 19 allows for that, and has dropped the argument.
    options: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    options |= {"options": dict(_LIMIT), "container_options": dict(_DEMUXING)}
    try:
        return av.open(f"file:{path.absolute()}", "r", **options)
    except PermissionError as error:
        raise UnreadableVideoError(path, "permission denied") from error
    except av.FFmpegError as error:
        raise_if_shortage(error)
        reason = "it is not a video file, or its header or index is missing"
        raise UnreadableVideoError(path, reason) from error


def _main_stream(container: InputContainer, path: Path) -> VideoStream:
    """The largest stream that moves and, among equals, the default one."""
    from av import FFmpegError
    from av.stream import Disposition

    pictures = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [each for each in container.streams.video if not each.disposition & pictures]
    if not streams:
        reason = SOUND_ONLY if container.streams.audio else "it has no video stream"
        raise UnreadableVideoError(path, reason)
    if not (streams := [each for each in streams if each.codec_context]):
        raise UnreadableVideoError(path, "FFmpeg has no decoder for its codec")
    packets: Counter[int] = Counter()
    if len(streams) > 1:  # a cover need not be flagged as one, and few formats count their frames
        with _opened(path) as again, suppress(FFmpegError):
            start = islice(again.demux(again.streams.video), _PACKETS_TO_COUNT)
            packets.update(packet.stream_index for packet in start if packet.size)

    def rank(stream: VideoStream) -> tuple[bool, int, bool]:
        area = stream.codec_context.width * stream.codec_context.height
        return packets[stream.index] > 1, area, bool(stream.disposition & Disposition.default)

    return max(streams, key=rank)


def kind_of(container: InputContainer) -> str:
    """FFmpeg's name for the format: ``mov`` also for MP4, and ``matroska`` also for WebM."""
    return container.format.name.split(",")[0]
