from dataclasses import dataclass

import pytest
import torch

from hlf.descriptors.base import Descriptor
from hlf.descriptors.mpeg7 import Mpeg7, descriptor
from hlf.errors import InputError
from hlf.extraction import agreement, workers
from hlf.extraction.agreement import share_off
from hlf.extraction.dataset import FeatureSet
from hlf.training.sources import image_keyframes


@dataclass(frozen=True)
class OnlyOnAGpu(Descriptor):
    def __call__(self, frames):
        assert frames.images.is_cuda
        return frames.images[:, :, 0, 0]


@pytest.fixture
def describe(table, tmp_path, gpu, monkeypatch):
    def run(*pictures, descriptor=Mpeg7()):  # noqa: B008
        monkeypatch.setattr(agreement, "_agreed", set())  # as in a new process
        files = [table.parent / "images" / f"{number:03}.png" for number in pictures]
        features = FeatureSet.of(image_keyframes([("", f) for f in files]), (64, 48), tmp_path, gpu)
        return features.described([descriptor])[0][descriptor]

    return run


def spoil_dominant_colour(monkeypatch):
    """Four of the 286 values, on a GPU alone."""
    sound = descriptor.EXTRACTORS["DC"]
    monkeypatch.setitem(
        descriptor.EXTRACTORS, "DC", lambda r: sound(r).roll(int(r.device.type == "cuda"), 0)
    )


def test_a_gpu_that_disagrees_stops_the_job_and_leaves_nothing(describe, tmp_path, monkeypatch):
    spoil_dominant_colour(monkeypatch)
    for _ in range(2):
        with pytest.raises(InputError, match=r"disagrees with the CPU.*Mpeg7.*device=cpu"):
            describe(0)
    assert not list(tmp_path.glob("features/*/*"))


@pytest.mark.parametrize("change", ["gpu", "torch"])
def test_each_kind_of_gpu_and_torch_is_checked_once(describe, monkeypatch, change):
    describe(0)
    spoil_dominant_colour(monkeypatch)
    describe(1)
    if change == "gpu":
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Another")
    else:
        monkeypatch.setattr(torch, "__version__", "9.9")
    with pytest.raises(InputError, match="disagrees"):
        describe(2)


def test_a_users_descriptor_need_not_run_on_a_cpu(describe):
    assert describe(0, 1, descriptor=OnlyOnAGpu()).shape == (2, 3)


def test_a_gpu_is_fed_by_all_cores_whatever_torchs_threads(gpu, monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 6)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    pool = workers.Workers([Mpeg7()], (32, 32), gpu, 100)
    assert pool._decoders._max_workers == 6
    pool.close()


def test_tolerance_follows_each_parts_own_spread():
    expected = torch.tensor([[1000.0, 1.0], [-1000.0, -1.0]])  # deviations of 1414 and 1.414
    assert share_off(expected + torch.tensor([140, 0.14]), expected, [1, 1]) == 0
    assert share_off(expected + torch.tensor([[0, 0.15], [0, 0]]), expected, [1, 1]) == 0.5
    assert share_off(expected.where(expected != 1, torch.nan), expected, [1, 1]) == 0.5
    levels = torch.tensor([[0, 0, 0, 1]])
    assert share_off(levels + torch.tensor([1, -1, 2, 0]), levels, [4]) == 0.25
