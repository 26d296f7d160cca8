"""Opening a video file with FFmpeg, which may read that file and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hlf.errors import InputError

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import InputContainer

MAX_FRAME_PIXELS = 150_000_000

# Formats that hold their own frames. Playlists, which name other files or addresses, are left out.
_FORMATS = (
    "asf,av1,avi,dhav,dirac,dnxhd,dv,flv,gif,gxf,h261,h263,h264,hevc,ivf,m4v,matroska,mjpeg,mov,"
    "mpeg,mpegts,mpegvideo,mxf,nsv,nut,nuv,obu,ogg,r3d,rm,swf,vc1,vvc,wtv,yuv4mpegpipe"
)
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
    """Yield the file and its largest video stream. Decoding is faster without deblocking."""
    import av

    if not path.is_file():
        raise UnreadableVideoError(path, "there is no such file")
    limit = {"max_pixels": str(MAX_FRAME_PIXELS)}
    # Tags need not be UTF-8. PyAV 19 allows for that, and has dropped the argument.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
    try:
        container = av.open(
            f"file:{path.absolute()}", options=limit, container_options=dict(_DEMUXING), **lenient
        )
    except PermissionError as error:
        raise UnreadableVideoError(path, "permission denied") from error
    except av.FFmpegError as error:
        reason = "it is not a video file, or its header or index is missing"
        raise UnreadableVideoError(path, reason) from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [each for each in container.streams.video if not each.disposition & cover_art]
        if not streams:
            raise UnreadableVideoError(path, "it has no video stream")
        if not (streams := [each for each in streams if each.codec_context]):
            raise UnreadableVideoError(path, "FFmpeg has no decoder for its codec")
        stream = max(streams, key=lambda each: each.codec_context.width * each.codec_context.height)
        codec = stream.codec_context
        codec.options = limit | ({} if deblock else {"skip_loop_filter": "all"})
        codec.thread_type, codec.thread_count = "AUTO", threads
        yield container, stream


def kind_of(container: InputContainer) -> str:
    """FFmpeg's name for the format: ``mov`` also for MP4, and ``matroska`` also for WebM."""
    return container.format.name.split(",")[0]
