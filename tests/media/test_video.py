import pickle
import socket

import av
import numpy as np
import pytest

from hlf.errors import InputError
from hlf.media.shots.finding import find_shots, scan_shots
from hlf.media.video import decoding as video_module
from hlf.media.video.containers import open_video
from hlf.media.video.decoding import Video
from tests.media.videos import RATE, hold, pan, scene, write_video

FOOTAGE = pan(scene(0, (400, 96)), (128, 96), 4, 2)
OPEN_GOP = {"x264-params": "keyint=16:open-gop=1:bframes=3:b-adapt=0"}


def scanned(path):
    video = Video(path)
    scan_shots(video)
    return video


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", OPEN_GOP),
        ("a.mkv", "libx264", OPEN_GOP),
        ("a.ts", "libx264", OPEN_GOP),
        ("a.avi", "libx264", OPEN_GOP),
        ("a.h264", "libx264", OPEN_GOP),
        ("a.flv", "libx264", OPEN_GOP),
        ("a.mpg", "mpeg1video", {"g": "12", "bf": "2"}),
        ("a.vob", "mpeg2video", {"g": "12", "bf": "2"}),
        ("b.avi", "mpeg4", {"g": "12", "bf": "2"}),
        ("a.wmv", "wmv2", {}),
        ("a.webm", "libvpx", {"g": "20", "deadline": "realtime"}),
    ],
)
def test_fetched_frames_are_those_of_plain_decoding(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, FOOTAGE, codec=codec, options=options)
    with av.open(path) as container:
        plain = [frame.to_ndarray() for frame in container.decode(video=0)]

    video = scanned(path)

    assert [*video.times, video.end_s] == pytest.approx(np.arange(101) / RATE, abs=1e-3)
    assert not video.damage
    for numbers in ([0, 15, 16, 47, 48, 99], [63], [35, 94]):
        for number, frame in zip(numbers, video.fetch(numbers), strict=True):
            np.testing.assert_array_equal(frame.to_ndarray(), plain[number])


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mp4", "libx264", OPEN_GOP), ("a.mpg", "mpeg1video", {"g": "12", "bf": "2"})],
)
def test_fetching_does_not_decode_it_all_again(tmp_path, monkeypatch, name, codec, options):
    video = scanned(write_video(tmp_path / name, FOOTAGE, codec=codec, options=options))
    monkeypatch.setattr(Video, "_decode", lambda *_: pytest.fail("decoded it all again"))
    for frame, number in zip(video.fetch([30, 90]), (30, 90), strict=True):
        errors = np.abs(np.array(FOOTAGE, np.int16) - frame.to_ndarray(format="rgb24"))
        assert errors.mean(axis=(1, 2, 3)).argmin() == number


def test_ffmpeg_does_not_read_ahead_for_timestamps(tmp_path):
    """That would hold the whole rest of a joined MPEG file in memory, and take quadratic time."""
    path = write_video(tmp_path / "a.mpg", FOOTAGE[:3], codec="mpeg1video")
    with open_video(path, threads=1, deblock=True) as (container, _):
        assert not container.flags & av.container.Flags.gen_pts.value


def test_an_interlaced_frame_counts_once(tmp_path):
    frames = hold(scene(1), 1) + hold(scene(2), 1)
    video = Video(write_video(tmp_path / "a.ts", frames, options={"flags": "+ildct+ilme"}))
    assert [shot.end_s for shot in scan_shots(video)[0]] == pytest.approx([1, 2])
    assert len(video.times) == 50


def test_time_runs_on_where_recordings_were_joined(tmp_path):
    parts = [write_video(tmp_path / f"{n}.ts", hold(scene(n), 1.2)) for n in range(2)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert [shot.end_s for shot in find_shots(path)] == pytest.approx([1.2, 2.4])


def test_longer_sound_before_the_picture_is_no_damage(tmp_path):
    silent = write_video(tmp_path / "silent.mkv", FOOTAGE)
    with av.open(silent) as source, av.open(tmp_path / "a.mkv", "w") as output:
        sound = output.add_stream("pcm_s16le", rate=8000, layout="mono")
        picture = output.add_stream_from_template(source.streams.video[0])
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.int16), layout="mono")
        samples.rate, samples.pts = 8000, 0
        output.mux(sound.encode(samples))
        for packet in source.demux():
            if packet.size:
                packet.stream = picture
                output.mux(packet)
    video = scanned(tmp_path / "a.mkv")
    assert (video.end_s, video.damage) == (4, "")


@pytest.mark.parametrize("large_frame", [0, 10**6], ids=["skimmed", "whole"])
@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.avi", "a.flv"])
def test_a_cut_off_file_keeps_its_start(tmp_path, monkeypatch, name, large_frame):
    monkeypatch.setattr(video_module, "LARGE_FRAME", large_frame)
    path = write_video(tmp_path / name, FOOTAGE, options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 51 // 100])
    video = scanned(path)
    assert video.damage
    assert video.end_s == pytest.approx(2, abs=0.3)


def test_decoding_goes_on_after_a_hole(tmp_path):
    path = write_video(tmp_path / "a.mp4", FOOTAGE, options={"g": "10"})
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 1500] = bytes(1500)
    path.write_bytes(content)
    video = scanned(path)
    assert "damaged at about" in video.damage
    assert video.end_s == pytest.approx(4)
    assert next(video.fetch([len(video.times) - 1])).time == pytest.approx(3.96)


@pytest.mark.parametrize("content", [None, b"", b"not a video\n" * 500])
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.mp4") as caught:
        find_shots(tmp_path / "bad.mp4")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_playlists_are_not_followed(tmp_path):
    write_video(tmp_path / "other.ts", FOOTAGE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
        playlists = {
            "remote.m3u8": hls.format(address),
            "local.m3u8": hls.format("other.ts"),
            "joined.mp4": "ffconcat version 1.0\nfile other.ts\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
        for path in (address, *(tmp_path / name for name in playlists)):
            with pytest.raises(InputError):
                find_shots(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_is_only_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", FOOTAGE[:5]).rename("concat:50%d café.mp4")
    assert find_shots("concat:50%d café.mp4")[0].end_s == pytest.approx(0.2)


def test_tags_need_not_be_utf8(tmp_path):
    def tag(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "cafe?"

    path = write_video(tmp_path / "a.mkv", FOOTAGE[:5], setup=tag)
    assert path.read_bytes().count(b"cafe?") == 2
    path.write_bytes(path.read_bytes().replace(b"cafe?", "café!".encode("latin-1")))
    assert find_shots(path)[0].end_s == pytest.approx(0.2)


def test_the_end_of_a_gxf_file_is_no_damage_unless_it_is_early(tmp_path):
    path = write_video(tmp_path / "a.gxf", hold(scene(0, (720, 576)), 1.2), codec="mpeg2video")
    assert not scanned(path).damage
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    assert scanned(path).damage
