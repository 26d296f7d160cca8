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
