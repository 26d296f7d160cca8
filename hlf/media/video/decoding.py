"""Decoding a video file: every frame with its time, or a few frames exactly."""

from __future__ import annotations

import errno
import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from hlf.errors import InputError
from hlf.media.shortage import raise_if_shortage
from hlf.media.video.containers import UnreadableVideoError, kind_of, open_video
from hlf.media.video.pictures import Framing

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

LARGE_FRAME = 500_000  # pixels; above standard definition, decoding outweighs all other work

_SKIMMING_THREADS = 16  # the most that FFmpeg advises
_INDEXED = {"mov", "matroska"}
_STATE_THEIR_LENGTH = {*_INDEXED, "avi", "flv", "gxf", "mxf"}
_MAY_BE_SPLICED = {"mpeg", "mpegts"}
_LONGEST_GAP_S = 10.0  # a longer one in a broadcast stream is a splice, as FFmpeg also assumes
_EARLY_MPEG = {"mpeg1video", "mpeg2video"}
_SKIPS_SAFELY = {"h264", *_EARLY_MPEG}  # nothing refers to their "nonref" frames


class SkimError(Exception):
    """A video's packets turned out not to match its frames one to one. Scan it in full."""


class Video:
    """A video file. :meth:`scan` reads it through and fills in the attributes.

    Attributes:
        times: When each frame appears, in seconds from the first.
        end_s: When the last frame ends.
        damage: What is wrong with the file, or "" if nothing is.
        framing: How the frames are to be shown.
    """

    def __init__(self, path: Path, *, threads: int = 0, stop: Event | None = None) -> None:
        """``threads=0`` uses all cores. Setting ``stop`` cancels decoding from another thread."""
        self.path, self._threads, self._stop = path, threads, stop or Event()

    def scan(self, *, skim: bool) -> Iterator[VideoFrame | None]:
        """Yield every frame, good enough for a thumbnail.

        With ``skim``, frames of large H.264 video that no other depends on are None instead.
        """
        self.times, self.end_s, self.damage = array("d"), 0.0, ""
        self._origin_s, self._has_origin = 0.0, False
        self._access_points = array("d")  # times of the frames at which decoding can begin
        self._pts_are_times, self._needs_every_packet = True, False
        with open_video(self.path, threads=self._threads, deblock=False) as (container, stream):
            self.framing = Framing(container, stream)
            kind, tick_s = kind_of(container), float(stream.time_base or 0)
            lasts_s = 1 / float(stream.guessed_rate or 25)
            codec = stream.codec_context
            is_large = codec.width * codec.height > LARGE_FRAME
            skim = skim and is_large and kind in _INDEXED and codec.name == "h264"
            frames = self._skim(container, stream) if skim else self._decode(container, stream)
            for frame in frames:
                decoded = None if isinstance(frame, int) else frame
                pts = frame if isinstance(frame, int) else _pts_of(frame, stream)
                if kind == "avi" and decoded and decoded.dts != pts:
                    # AVI stores no display times; its frames take the packets' times in turn.
                    pts, self._pts_are_times = decoded.dts, False
                time_s = self._time_of(None if pts is None else pts * tick_s, kind)
                if decoded and decoded.duration:
                    lasts_s = decoded.duration * tick_s
                elif self.times:
                    lasts_s = time_s - self.times[-1]
                if decoded and decoded.key_frame:
                    self.framing.note_key_frame(len(self.times), stream)
                    if decoded.pts is not None and not self._needs_every_packet:
                        self._access_points.append(time_s)
                self.times.append(time_s)
                self.end_s = round(time_s + lasts_s, 6)
                if skim and not self._pts_are_times:
                    raise SkimError
                yield decoded
        if not self.times:
            raise UnreadableVideoError(self.path, "none of its frames can be decoded")

    def frame_at(self, time_s: float) -> int:
        """The number of the frame that is on display at a time."""
        return max(bisect_right(self.times, time_s + 1e-6) - 1, 0)

    def fetch(self, numbers: Sequence[int]) -> Iterator[VideoFrame]:
        """After a scan, yield the frames with these rising numbers at full quality."""
        found = 0
        if numbers and self._pts_are_times and not self.damage:
            for frame in self._fetch_by_time(numbers, deblock=True):
                found += 1
                yield frame
        if found == len(numbers):
            return
        with open_video(self.path, threads=self._threads, deblock=True) as (container, stream):
            last = None
            for number, last in enumerate(self._decode(container, stream)):
                if number == numbers[found]:
                    found += 1
                    yield last
                if found == len(numbers):
                    return
        if last is None or not self.damage:
            raise InputError(f"The video {self.path} changed while it was read. Run again.")
        yield from [last] * (len(numbers) - found)  # a skim counts damaged frames that are lost

    def fetch_skimmed(self, numbers: Sequence[int]) -> Iterator[VideoFrame]:
        """During a scan, yield frames that it gave as None, by their rising numbers."""
        frames = self._fetch_by_time(numbers, deblock=False)
        for _ in numbers:
            if (frame := next(frames, None)) is None:
                raise SkimError
            yield frame

    def _fetch_by_time(self, numbers: Sequence[int], *, deblock: bool) -> Iterator[VideoFrame]:
        """Decode only from the access point before each frame, stopping at the first surprise.

        The packets between are read and dropped: seeking is inexact in files without an index.
        """
        from av import FFmpegError

        wanted, points = [self.times[number] for number in numbers], self._access_points
        starts = [points[at - 1] if (at := bisect_right(points, t)) else 0.0 for t in wanted]
        found, entered_s, decoding = 0, 0.0, starts[0] == 0
        with open_video(self.path, threads=self._threads, deblock=deblock) as (container, stream):
            codec, tick_s = stream.codec_context, float(stream.time_base or 0)
            skips = codec.name in _SKIPS_SAFELY
            try:
                if starts[0] and kind_of(container) in _INDEXED:
                    container.seek(round((starts[0] + self._origin_s) / tick_s), stream=stream)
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
                        if (pts := _pts_of(frame, stream)) is None:
                            return
                        if (time_s := self._since_origin(pts * tick_s)) < wanted[found]:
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

    def _time_of(self, pts_s: float | None, kind: str) -> float:
        """The next frame's time, mended where its timestamp is missing or out of sequence."""
        if pts_s is None:
            return self.end_s
        if not self._has_origin:
            self._origin_s, self._has_origin = pts_s - self.end_s, True
            return self.end_s
        step_s = self._since_origin(pts_s) - self.times[-1]
        if step_s < -0.5 or (step_s > _LONGEST_GAP_S and kind in _MAY_BE_SPLICED):
            self._pts_are_times = False
            self._origin_s = pts_s - self.end_s
        elif step_s <= 0:
            self._pts_are_times = False
            return self.times[-1] + 1e-3
        return self._since_origin(pts_s)

    def _since_origin(self, pts_s: float) -> float:
        return round(pts_s - self._origin_s, 6)

    def _demux(self, container: InputContainer, *streams: VideoStream) -> Iterator[Packet]:
        for packet in container.demux(*streams):
            if self._stop.is_set():
                raise CancelledError
            if packet.size:  # an empty one would end decoding
                yield packet

    def _packets(self, container: InputContainer, stream: VideoStream) -> Iterator[Packet | None]:
        """The stream's packets and then None, to drain the decoder. Notes a missing end."""
        from av import FFmpegError

        latest: dict[int, Packet] = {}
        try:
            for packet in self._demux(container):
                if packet.pts is not None:
                    latest[packet.stream_index] = packet
                if packet.stream_index == stream.index:
                    if packet.has_sidedata("palette") or packet.has_sidedata("new_extradata"):
                        self._needs_every_packet = True  # later key frames do not repeat these
                    yield packet
        except FFmpegError:
            if kind_of(container) != "gxf":  # whose reader fails at the end of a whole file too
                yield None
                self._note(f"unreadable after {self.end_s:.1f} s")
                return
        yield None
        if kind_of(container) in _STATE_THEIR_LENGTH and container.duration:
            # The stated length is the longest stream's, which may be the sound.
            ends = (((p.pts or 0) + (p.duration or 0)) * p.time_base for p in latest.values())
            reached_s = max(float(max(ends, default=0)), self._origin_s + self.end_s)
            if reached_s < (stated_s := container.duration / 1e6) - 0.5:
                self._note(f"cut off after {self.end_s:.1f} of {stated_s:.1f} s")

    def _decode(self, container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
        """Yield all frames that can be had, and note the first sign of damage."""
        begun = False  # a recording may start between access points, which is no damage
        for packet in self._packets(container, stream):
            begun = begun or packet is None or packet.is_keyframe
            frames, intact = decode_packet(stream, packet)
            yield from frames
            if begun and not intact:
                self._note(f"damaged at about {self.end_s:.1f} s")

    def _skim(self, container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame | int]:
        """Yield the frames in order, with only the timestamp of each that was skipped."""
        awaited: list[int] = []
        usual_size = 0.0
        if self._threads != 1:  # a skipped frame takes a thread's turn, so few would be at work
            stream.codec_context.thread_count = _SKIMMING_THREADS
        for packet in self._packets(container, stream):
            if packet is not None:
                if packet.pts is None:
                    raise SkimError
                if not packet.is_discard:
                    heapq.heappush(awaited, packet.pts)
                # A large packet holds something that its neighbours lack, such as a flash.
                usual_size += 0.05 * (packet.size - usual_size)
                is_small = packet.size < 1.5 * usual_size
                stream.codec_context.skip_frame = "NONREF" if is_small else "DEFAULT"
            frames, intact = decode_packet(stream, packet)
            if not intact or any(frame.interlaced_frame for frame in frames):
                raise SkimError
            for frame in frames:
                while awaited and awaited[0] <= (frame.pts or 0):
                    if (pts := heapq.heappop(awaited)) != frame.pts and self.times:
                        yield pts
                yield frame
            if packet is None and self.times:
                yield from sorted(awaited)

    def _note(self, damage: str) -> None:
        if not self.damage:
            raise_if_shortage()  # now, while the decoder still holds its memory
            self.damage = damage


def _is_near(times: Sequence[float], time_s: float) -> bool:
    """Within a field's time, since the two fields of a frame may come in a packet each."""
    at = bisect_left(times, time_s - 0.025)
    return at < len(times) and times[at] <= time_s + 0.025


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


def _pts_of(frame: VideoFrame, stream: VideoStream) -> int | None:
    """MPEG-1 and 2 may omit a display time: it is that of the packet that releases the frame."""
    omitted = frame.pts is None and stream.codec_context.name in _EARLY_MPEG
    return frame.dts if omitted else frame.pts
