import os
import sys
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

from hlf.descriptors.base import Descriptor
from hlf.errors import InputError
from hlf.extraction import loading, workers
from hlf.extraction.dataset import FeatureSet
from hlf.extraction.pictures import Miniature, Preview, decoded
from hlf.extraction.sizes import parse_size, typical_size
from hlf.training.sources import image_keyframes

LEVELS = list(range(0, 200, 5))


@dataclass(frozen=True)
class Brightness(Descriptor):
    gain: int = 1
    largest_batch: int = 1000

    def __call__(self, frames):
        if len(frames.images) > self.largest_batch:
            raise torch.OutOfMemoryError
        return frames.images[:, :1, 0, 0].long() * self.gain


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{level}.png" for level in LEVELS]
    for level, path in zip(LEVELS, paths, strict=True):
        Image.new("RGB", (60, 20), (level,) * 3).save(path)
    return paths


@pytest.fixture
def describe(tmp_path, device):
    def run(files, descriptor=None, size=(32, 32)):
        descriptor = descriptor or Brightness()
        collection = image_keyframes([(file.name, file) for file in files])
        features = FeatureSet.of(collection, size, tmp_path / "cache", device)
        features, fresh = features.described([descriptor])
        return features, features[descriptor][:, 0].tolist(), fresh

    return run


def test_values_come_in_the_collections_order_and_copies_are_described_once(files, describe):
    assert describe(files + files[:3])[1:] == (LEVELS + LEVELS[:3], 40)


def test_a_warm_run_opens_no_image(files, describe, monkeypatch):
    describe(files)
    monkeypatch.setattr(loading, "load_image", None)
    assert describe(files[::-2])[1:] == (LEVELS[::-2], 0)


def test_a_changed_image_setting_or_size_is_described_again(files, describe):
    describe(files)
    Image.new("RGB", (60, 20), (255,) * 3).save(files[0])
    assert describe(files)[1:] == ([255, *LEVELS[1:]], 1)
    assert describe(files[1:], Brightness(gain=2))[1:] == ([2 * n for n in LEVELS[1:]], 39)
    assert describe(files, size=(40, 32))[2] == 40


def test_damaged_shards_are_recomputed(files, describe, tmp_path):
    describe(files)
    flipped, cut = (tmp_path / "cache" / "features").rglob("*.safetensors")
    content = bytearray(flipped.read_bytes())
    content[len(content) // 3] ^= 0xFF
    flipped.write_bytes(content)
    cut.write_bytes(cut.read_bytes()[:100])
    assert describe(files)[1] == LEVELS


def test_running_out_of_memory_halves_the_batch(files, describe):
    assert describe(files, Brightness(largest_batch=3))[1] == LEVELS
    with pytest.raises(torch.OutOfMemoryError):
        describe(files, Brightness(largest_batch=0))


def test_unreadable_files_are_named_on_cold_and_warm_runs(files, describe):
    files[1].write_text("not a picture")
    files[2].unlink()
    for _ in range(2):
        features, values, _ = describe(files)
        assert values == [LEVELS[0], *LEVELS[3:]]
        assert {skip.path for skip in features.collection.skipped} == {"5.png", "10.png"}


def test_a_preview_keeps_the_pictures_shape(tmp_path, describe):
    Image.new("RGB", (500, 1000)).save(tmp_path / "tall.png")
    features, *_ = describe([tmp_path / "tall.png"])
    width, height = decoded(features.files(Preview())[0]).size
    assert height == 2 * width <= 320


@pytest.mark.parametrize(
    ("size", "working"),
    [((128, 192), (192, 128)), ((100, 100), (128, 128)), ((4000, 3000), (352, 288))],
)
def test_the_working_size_is_the_nearest_to_the_typical_one(tmp_path, size, working):
    files = [str(tmp_path / f"{n}.jpg") for n in range(3)]
    for file, own in zip(files, [size, (20, 20), size], strict=True):
        Image.new("L", own).save(file)
    assert typical_size(files, np.array([b"a", b"b", b"c"]), tmp_path) == working


def test_sizes_are_parsed_or_refused():
    assert parse_size("352x288") == parse_size([352, 288]) == (352, 288)
    for wrong in (352, "8x8", "4000x3000", "big"):
        with pytest.raises(InputError, match=r"frames\.size"):
            parse_size(wrong)


@pytest.fixture
def forking(monkeypatch):
    """Two cores, and batches so small that a few files make a long job."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    monkeypatch.setattr(workers, "_CPU_BATCH_PIXELS", 2 * 32 * 32)
    yield
    torch.set_num_threads(before)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_long_job_runs_in_processes_that_end_with_it(files, tmp_path, forking, monkeypatch):
    load = loading.load

    def load_and_sign(*arguments, **options):
        (tmp_path / f"pid-{os.getpid()}").touch()
        return load(*arguments, **options)

    monkeypatch.setattr(loading, "load", load_and_sign)
    files[0].write_text("not a picture")
    collection = image_keyframes([(file.name, file) for file in files])
    features = FeatureSet.of(collection, (32, 32), tmp_path / "cache", torch.device("cpu"))
    features, _ = features.described([Miniature()])
    assert features[Miniature()][:, 0].tolist() == LEVELS[1:]
    pids = [int(path.name[4:]) for path in tmp_path.glob("pid-*")]
    assert pids
    assert not any(map(psutil.pid_exists, pids))
