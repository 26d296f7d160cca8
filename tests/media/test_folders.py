import os
from pathlib import Path

import pytest

from hlf.errors import InputError
from hlf.media.folders import find_media


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def given(pairs):
    return [name for name, _ in pairs]


def test_media_are_sorted_and_named_as_given(tmp_path):
    touch("in/z.JPG", "in/b/c.heic", "in/a.MTS", "in/folder.jpg/d.png", "single.mp4")
    media = find_media(["./in/", "single.mp4"])
    assert given(media.images) == ["./in/b/c.heic", "./in/folder.jpg/d.png", "./in/z.JPG"]
    assert media.videos == [
        ("./in/a.MTS", tmp_path / "in/a.MTS"),
        ("single.mp4", tmp_path / "single.mp4"),
    ]


def test_hidden_stray_and_excluded_files_are_passed_over():
    touch(".in/a.jpg", ".in/._a.jpg", ".in/.git/b.jpg", ".in/__MACOSX/c.jpg", ".in/Thumbs.db")
    touch(".in/out/d.jpg")
    os.mkfifo(".in/pipe.jpg")
    media = find_media([".in"], exclude=[Path(".in/out"), Path(".in")])
    assert (given(media.images), media.videos) == ([".in/a.jpg"], [])


def test_links_are_followed_and_each_file_comes_once(tmp_path):
    touch("in/real/a.jpg", "outside/b.jpg", "store/0123")
    for link, target in {
        "in/real/loop": "in",
        "in/alias": "in/real",
        "in/more": "outside",
        "in/a_link.jpg": "in/real/a.jpg",
        "in/annexed.jpg": "store/0123",
        "in/broken.jpg": "gone",
        "in/self": "in/self",
    }.items():
        Path(link).symlink_to(tmp_path / target)
    assert find_media(["in", "in/real", "outside/b.jpg"]).images == [
        ("in/annexed.jpg", tmp_path / "in/annexed.jpg"),
        ("in/broken.jpg", tmp_path / "in/broken.jpg"),
        ("in/more/b.jpg", tmp_path / "outside/b.jpg"),
        ("in/real/a.jpg", tmp_path / "in/real/a.jpg"),
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone", '"gone" does not exist'),
        ("", "does not exist"),
        ("in", 'no images or videos in "in"'),
        ("in/notes.txt", "not named as an image or a video"),
    ],
)
def test_inputs_without_media_are_errors(name, message):
    touch("in/notes.txt")
    with pytest.raises(InputError, match=message):
        find_media([name])


@pytest.mark.parametrize(
    ("clip", "copies"),
    [
        ("M4ROOT/CLIP/C0001.MP4", ["M4ROOT/SUB/C0001S03.MP4", "M4ROOT/THMBNL/C0001T01.JPG"]),
        ("XDROOT/Clip/A_01.MXF", ["XDROOT/Sub/A_01S03.MP4", "XDROOT/Thmbnl/A_01T01.JPG"]),
        ("CONTENTS/VIDEO/01AB.MXF", ["CONTENTS/ICON/01AB.BMP", "CONTENTS/PROXY/01AB.MP4"]),
        ("100GOPRO/GX010001.MP4", ["100GOPRO/GL010001.LRV", "100GOPRO/GX010001.THM"]),
        ("100MEDIA/DJI_0001.MP4", ["100MEDIA/DJI_0001.LRF"]),
        ("day/a.mov", ["day/Proxies/a_Proxy.mov", "day/Proxy/a.mp4"]),
        ("AVCHD/BDMV/STREAM/00000.MTS", []),
    ],
)
def test_a_cards_clip_is_read_once(clip, copies):
    touch(clip, *copies)
    media = find_media(["."])
    assert (given(media.videos), media.images) == ([f"./{clip}"], [])
    assert media.proxies == [f"./{copy}" for copy in copies]


def test_a_proxy_is_read_if_it_is_named_or_has_no_clip():
    touch("in/SUB/C0001S03.MP4", "in/CLIP/C0002.MP4", "in/icon/a.bmp", "in/GL01.LRV")
    media = find_media(["in", "in/GL01.LRV"])
    assert given(media.videos) == ["in/CLIP/C0002.MP4", "in/GL01.LRV", "in/SUB/C0001S03.MP4"]
    assert (given(media.images), media.proxies) == (["in/icon/a.bmp"], [])


def test_what_is_not_read_is_named():
    touch("in/a.JPG", "in/a.CR2", "in/b.NEF", "in/c.psd", "in/d.braw", "in/e.TOD", "in/log.dat")
    Path("in/AVSEQ01.DAT").write_bytes(b"RIFF\0\0\0\0CDXAfmt ")
    media = find_media(["in"])
    assert given(media.images) == ["in/a.JPG", "in/b.NEF"]
    assert given(media.videos) == ["in/AVSEQ01.DAT", "in/e.TOD"]
    assert given(media.unread) == ["in/a.CR2", "in/c.psd", "in/d.braw"]
    with pytest.raises(InputError, match=r"\.braw files are not read; export"):
        find_media(["in/d.braw"])
