"""Decoding a video file: every frame with its time, or a few frames exactly."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from hlf.errors import InputError

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

MAX_FRAME_PIXELS = 150_000_000

# Formats that hold their own frames. Playlists, which name other files or addresses, are left out.
_FORMATS = (
    "asf,av1,avi,dhav,dirac,dnxhd,dv,flv,gif,gxf,h261,h263,h264,hevc,ivf,m4v,matroska,mjpeg,mov,"
    "mpeg,mpegts,mpegvideo,mxf,nsv,nut,nuv,obu,ogg,r3d,rm,swf,vc1,vvc,wtv,yuv4mpegpipe"
)
_STATE_THEIR_LENGTH = {"mov", "matroska", "avi", "flv", "mxf"}
_MAY_BE_SPLICED = {"mpeg", "mpegts"}
_LONGEST_GAP_S = 10.0  # a longer one in a broadcast stream is a splice, as FFmpeg also assumes
_SKIPS_SAFELY = {"h264", "mpeg1video", "mpeg2video"}  # nothing refers to their "nonref" frames


class UnreadableVideoError(InputError):
    """No frame of a file can be decoded."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot read the video {path}: {reason}.")
        self.reason = reason


class Video:
    """A video file. :meth:`scan` reads it through and fills in the attributes.

    Attributes:
        times: When each frame appears, in seconds from the first.
        end_s: When the last frame ends.
        damage: What is wrong with the file, or "" if nothing is.
        pixel_aspect: A pixel's width over its height.
    """

    def __init__(self, path: Path, *, threads: int = 0, stop: Event | None = None) -> None:
        """``threads=0`` uses all cores. Setting ``stop`` cancels decoding from another thread."""
        self.path = path
        self.times = array("d")
        self.end_s = 0.0
        self.damage = ""
        self.pixel_aspect = 1.0
        self._threads = threads
        self._stop = stop or Event()
        self._origin_s = 0.0
        self._entry_points = array("d")  # times of the frames at which decoding can begin
        self._stamps_are_times = True

    def scan(self) -> Iterator[VideoFrame]:
        """Yield every frame, not deblocked, which is faster and makes no odds to a thumbnail."""
        with self._open({"skip_loop_filter": "all"}) as (container, stream):
            self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
            kind = container.format.name.split(",")[0]
            tick_s = float(stream.time_base or 0)
            lasts_s = 1 / float(stream.guessed_rate or 25)
            for frame in self._decode(container, stream):
                # AVI stores no display times; its frames take the packets' times in turn.
                stamp = frame.dts if kind == "avi" else frame.pts
                self._stamps_are_times &= stamp == frame.pts
                time_s = self._time_of(None if stamp is None else stamp * tick_s, kind)
                if frame.duration:
                    lasts_s = frame.duration * tick_s
                elif self.times:
                    lasts_s = time_s - self.times[-1]
                self.times.append(time_s)
                self.end_s = round(time_s + lasts_s, 6)
                if frame.key_frame:
                    self._entry_points.append(time_s)
                yield frame
        if not self.times:
            raise UnreadableVideoError(self.path, "none of its frames can be decoded")

    def frame_at(self, time_s: float) -> int:
        """The number of the frame that is on display at a time."""
        return max(bisect_right(self.times, time_s + 1e-6) - 1, 0)

    def fetch(self, numbers: Sequence[int]) -> Iterator[VideoFrame]:
        """After a scan, yield the frames with these rising numbers at full quality."""
        found = 0
        if numbers and self._stamps_are_times and not self.damage:
            for frame in self._fetch_by_time([self.times[number] for number in numbers]):
                found += 1
                yield frame
        if found < len(numbers):
            with self._open({}) as (container, stream):
                for number, frame in enumerate(self._decode(container, stream)):
                    if number == numbers[found]:
                        found += 1
                        yield frame
                    if found == len(numbers):
                        return
            raise InputError(f"The video {self.path} changed while it was read. Run again.")

    def _fetch_by_time(self, wanted: Sequence[float]) -> Iterator[VideoFrame]:
        """Decode only from the entry point before each frame, stopping at the first surprise.

        The packets between are read and dropped: seeking is inexact in files without an index.
        """
        from av import FFmpegError

        entries = self._entry_points
        starts = [entries[at - 1] if (at := bisect_right(entries, t)) else 0.0 for t in wanted]
        found, entered_s, decoding = 0, 0.0, starts[0] == 0
        with self._open({}) as (container, stream):
            codec, tick_s = stream.codec_context, float(stream.time_base or 0)
            skips = codec.name in _SKIPS_SAFELY
            try:
                for packet in chain(self._demux(container, stream), [None]):
                    needless = False
                    if packet is not None and packet.pts is not None:
                        time_s = self._since_origin(packet.pts * tick_s)
                        needless = skips and not _is_near(wanted, time_s)
                        if packet.is_keyframe:
                            entered_s = time_s
                            decoding = decoding or time_s == starts[found]
                    if not decoding:
                        continue
                    codec.skip_frame = "NONREF" if needless else "DEFAULT"
                    for frame in codec.decode(packet):
                        time_s = -1 if frame.pts is None else self._since_origin(frame.pts * tick_s)
                        if time_s < wanted[found]:
                            continue
                        if time_s > wanted[found] or frame.is_corrupt:
                            return
                        yield frame
                        found += 1
                        if found == len(wanted):
                            return
                    if starts[found] > max(entered_s, 0.0):
                        codec.flush_buffers()
                        decoding = False
            except FFmpegError:
                return

    def _time_of(self, stamp_s: float | None, kind: str) -> float:
        """The next frame's time, mended where its timestamp is missing or out of sequence."""
        if stamp_s is None:
            self._stamps_are_times = False
            return self.end_s
        if not self.times:
            self._origin_s = stamp_s
            return 0.0
        step_s = stamp_s - self._origin_s - self.times[-1]
        if step_s < -0.5 or (step_s > _LONGEST_GAP_S and kind in _MAY_BE_SPLICED):
            self._stamps_are_times = False
            self._origin_s = stamp_s - self.end_s
        elif step_s <= 0:
            self._stamps_are_times = False
            return self.times[-1] + 1e-3
        return self._since_origin(stamp_s)

    def _since_origin(self, stamp_s: float) -> float:
        return round(stamp_s - self._origin_s, 6)

    @contextmanager
    def _open(self, options: dict[str, str]) -> Iterator[tuple[InputContainer, VideoStream]]:
        import av

        if not self.path.is_file():
            raise UnreadableVideoError(self.path, "there is no such file")
        limit = {"max_pixels": str(MAX_FRAME_PIXELS)}
        try:
            container = av.open(
                f"file:{self.path.absolute()}",
                options=limit,
                container_options={"protocol_whitelist": "file", "format_whitelist": _FORMATS},
                metadata_errors="replace",
            )
        except av.FFmpegError as error:
            reason = error.strerror if isinstance(error, PermissionError) else ""
            reason = reason or "it is not a video file, or its header or index is missing"
            raise UnreadableVideoError(self.path, reason) from error
        with container:
            cover_art = av.stream.Disposition.attached_pic
            streams = [each for each in container.streams.video if not each.disposition & cover_art]
            if not streams:
                raise UnreadableVideoError(self.path, "it has no video stream")
            if not (streams := [each for each in streams if each.codec_context]):
                raise UnreadableVideoError(self.path, "FFmpeg has no decoder for its codec")
            stream = max(streams, key=lambda each: each.width * each.height)
            stream.codec_context.options = options | limit
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = self._threads
            yield container, stream

    def _demux(self, container: InputContainer, *streams: VideoStream) -> Iterator[Packet]:
        for packet in container.demux(*streams):
            if self._stop.is_set():
                raise CancelledError
            if packet.size:  # an empty one would end decoding
                yield packet

    def _decode(self, container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
        """Yield all frames that can be had, and note the first sign of damage."""
        from av import FFmpegError

        begun = False  # a recording may start between entry points, which is no damage
        latest: dict[int, Packet] = {}
        try:
            for packet in self._demux(container):
                if packet.pts is not None:
                    latest[packet.stream_index] = packet
                if packet.stream_index == stream.index:
                    begun = begun or packet.is_keyframe
                    frames, intact = _decode_packet(stream, packet)
                    yield from frames
                    if begun and not intact:
                        self._note(f"damaged at about {self.end_s:.1f} s")
        except FFmpegError:
            self._note(f"unreadable after {self.end_s:.1f} s")
        frames, intact = _decode_packet(stream, None)
        yield from frames
        if not intact:
            self._note(f"damaged at about {self.end_s:.1f} s")
        if container.format.name.split(",")[0] in _STATE_THEIR_LENGTH and container.duration:
            ends = (((p.pts or 0) + (p.duration or 0)) * p.time_base for p in latest.values())
            reached_s = max(float(max(ends, default=0)), self._origin_s + self.end_s)
            if reached_s < (stated_s := container.duration / 1e6) - 0.5:
                self._note(f"cut off after {self.end_s:.1f} of {stated_s:.1f} s")

    def _note(self, damage: str) -> None:
        self.damage = self.damage or damage


def _decode_packet(stream: VideoStream, packet: Packet | None) -> tuple[list[VideoFrame], bool]:
    """The frames that a packet completes, and whether all was well."""
    from av import FFmpegError

    try:
        frames = stream.codec_context.decode(packet)
    except FFmpegError:
        return [], False
    corrupt = packet is not None and packet.is_corrupt
    return frames, not (corrupt or any(frame.is_corrupt for frame in frames))


def _is_near(times: Sequence[float], time_s: float) -> bool:
    """Within a frame or so, since the two fields of a frame may come in a packet each."""
    at = bisect_left(times, time_s - 0.05)
    return at < len(times) and times[at] <= time_s + 0.05
