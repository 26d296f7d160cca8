"""What befalls the machine or a file during a run must leave no wrong fact in the cache."""

import errno
import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager

import av
import psutil
import pytest
import torch
from PIL import Image

from hlf.errors import InputError
from hlf.extraction.cache import content
from hlf.extraction.cache.folder import entries, prune
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.videos import entries as video_cache
from hlf.extraction.videos.reading import read_videos
from hlf.media import images
from hlf.media.video import decoding as video
from hlf.observer import SILENT
from hlf.training.sources import image_keyframes, media_keyframes
from tests.extraction.test_store import Brightness
from tests.extraction.test_videos import show, shows

PRUNE = """
import pathlib, sys, hlf.extraction.cache.folder
hlf.extraction.cache.folder.prune(pathlib.Path(sys.argv[1]), idle_days=0, max_gb=0)
"""
DIE = """
import os, pathlib, sys, hlf.extraction.cache.use
hlf.extraction.cache.use.mark_in_use(pathlib.Path(sys.argv[1]))
os._exit(9)
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits address space")


@contextmanager
def limited(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def little_memory():
    return limited(resource.RLIMIT_AS, psutil.Process().memory_info().vms + 200 * 2**20)


def interfere(monkeypatch, module, name, instead, times):
    """Call ``instead`` in place of a function, so many times."""
    real, left = getattr(module, name), [times]

    def call(*arguments, **options):
        left[0] -= 1
        return instead(real, *arguments, **options) if left[0] >= 0 else real(*arguments, **options)

    monkeypatch.setattr(module, name, call)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def film(tmp_path):
    return show(tmp_path / "a.mp4", 1, 2)


def read(*films):
    return read_videos([(film.name, film) for film in films], films[0].parent / "cache")


def is_whole(found):
    return not found.skipped and [*map(shows, found.keyframes.file, (1, 2))] == [True, True]


@pytest.fixture
def photos(tmp_path):
    for level in (10, 20, 30):
        Image.new("RGB", (8, 8), (level,) * 3).save(tmp_path / f"{level}.png")
    return sorted(tmp_path.glob("*.png"))


def features_of(photos):
    collection = image_keyframes([(photo.name, photo) for photo in photos])
    return FeatureSet.of(collection, (32, 32), photos[0].parent / "cache", torch.device("cpu"))


def levels(features):
    features, _ = features.described([Brightness()])
    return features[Brightness()][:, 0].tolist(), [s.path for s in features.collection.skipped]


@on_linux
@pytest.mark.parametrize("name", ["open", "decode_packet"])
def test_a_video_is_not_blamed_while_memory_is_short(film, monkeypatch, name):
    with monkeypatch.context() as patch:
        invalid = av.InvalidDataError(1, "Invalid data")
        if name == "open":
            patch.setattr(av, name, raising(invalid))
        else:
            patch.setattr(video, name, lambda *_: ([], False))
        with little_memory(), pytest.raises(MemoryError):
            read(film)
    assert is_whole(read(film))


@on_linux
def test_an_image_is_not_blamed_while_memory_is_short(photos, monkeypatch):
    features = features_of(photos)
    with monkeypatch.context() as patch:
        patch.setattr(images, "_decoded", raising(OSError("broken data stream")))
        with little_memory(), pytest.raises(MemoryError):
            levels(features)
    assert levels(features_of(photos)) == ([10, 20, 30], [])


def test_no_file_is_blamed_for_a_lack_of_handles(film, photos, monkeypatch):
    with limited(resource.RLIMIT_NOFILE, 0):
        for opening in (content.hash_file, images.load_image):
            with pytest.raises(OSError, match="Too many open files"):
                opening(photos[0])
    interfere(monkeypatch, av, "open", raising(av.error.OSError(errno.EMFILE, "Too many")), 1)
    with pytest.raises(OSError, match="Too many"):
        read(film)
    assert is_whole(read(film))


@pytest.mark.parametrize("error", [av.error.OSError(errno.EIO, "I/O error"), MemoryError()])
def test_a_moments_failure_does_not_cost_a_file(film, photos, monkeypatch, error):
    interfere(monkeypatch, av, "open", raising(error), 1)
    interfere(monkeypatch, images, "_decoded", raising(error), 1)
    assert is_whole(read(film))
    assert levels(features_of(photos)) == ([10, 20, 30], [])


def test_a_moments_damage_is_not_believed(film, monkeypatch):
    interfere(monkeypatch, video, "decode_packet", lambda *_: ([], False), 9)
    assert is_whole(read(film))


def test_a_lasting_read_error_is_named_and_not_cached(film, photos, monkeypatch):
    features = features_of(photos[:1])
    with monkeypatch.context() as patch:
        patch.setattr(av, "open", raising(av.error.OSError(errno.EIO, "I/O error")))
        patch.setattr(video_cache, "hash_file", lambda _: b"")
        patch.setattr(images, "_decoded", raising(OSError(errno.EIO, "I/O error")))
        assert [skip.path for skip in read(film).skipped] == ["a.mp4"]
        assert features.described([Brightness()])[0].collection.skipped[0].reason == "I/O error"
    assert is_whole(read(film))
    assert levels(features_of(photos)) == ([10, 20, 30], [])


def test_any_error_in_one_video_spares_the_others(film, monkeypatch):
    def fail_on_b(real, video, *others):
        return raising(ZeroDivisionError("odd"))() if video.path == odd else real(video, *others)

    odd = show(film.with_name("b.mp4"), 3)
    interfere(monkeypatch, video_cache, "save_keyframes", fail_on_b, 9)
    found = read(film, odd)
    assert set(found.keyframes.path) == {"a.mp4"}
    assert [(skip.path, skip.reason) for skip in found.skipped] == [("b.mp4", "odd")]


def test_a_video_that_is_replaced_leaves_its_old_content_alone(film, monkeypatch):
    old = film.read_bytes()

    def replace_first(real, *arguments):
        show(film, 3)
        return real(*arguments)

    interfere(monkeypatch, video_cache, "save_keyframes", replace_first, 1)
    assert [*map(shows, read(film).keyframes.file, (3, 3))] == [True]
    film.write_bytes(old)
    assert is_whole(read(film))


def test_a_video_that_goes_is_named_and_read_when_it_is_back(film, monkeypatch):
    def move_first(real, *arguments):
        film.rename(film.with_name("away"))
        return real(*arguments)

    interfere(monkeypatch, video_cache, "save_keyframes", move_first, 1)
    assert [skip.reason for skip in read(film).skipped] == ["there is no such file"]
    assert is_whole(read(film.with_name("away").rename(film)))


def test_images_that_change_or_go_are_named_and_not_cached(photos):
    features, contents = features_of(photos), [photo.read_bytes() for photo in photos]
    photos[0].write_text("half written")
    photos[1].unlink()
    assert levels(features) == ([30], ["10.png", "20.png"])
    for photo, old in zip(photos, contents, strict=True):
        photo.write_bytes(old)
    assert levels(features_of(photos)) == ([10, 20, 30], [])


def test_pruning_spares_what_a_running_job_uses_and_no_more(film, tmp_path):
    cache = tmp_path / "cache"
    unused = cache / "features" / f"Old-{'0' * 32}"
    unused.mkdir(parents=True)
    os.utime(unused, (0, 0))
    found = read(film)

    subprocess.run([sys.executable, "-c", PRUNE, cache], check=True)

    assert is_whole(found)
    assert not unused.exists()
    prune(cache, idle_days=0, max_gb=None)  # a process is not in its own way
    assert not entries(cache)


def test_a_killed_job_holds_nothing_back(film, tmp_path):
    subprocess.run([sys.executable, "-c", DIE, tmp_path / "cache"])
    assert list((tmp_path / "cache/jobs").iterdir())
    read(film)
    assert {entry.kind for entry in prune(tmp_path / "cache", idle_days=0, max_gb=None)} == {
        "hashes",
        "videos",
    }


def test_a_cache_that_is_deleted_mid_run_is_not_blamed_on_the_videos(film, tmp_path):
    found = media_keyframes([film], tmp_path / "cache", SILENT)
    features = FeatureSet.of(found, (32, 32), tmp_path / "cache", torch.device("cpu"))
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(InputError, match=r"cache .* was emptied"):
        levels(features)
