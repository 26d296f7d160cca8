import os
import subprocess
import sys

import pytest
import torch

from hlf.descriptors.mpeg7 import mpeg7, palette
from tests.cuda.stub import FOLDER
from tests.descriptors.mpeg7.test_descriptor import scenes
from tests.scenes import ROOT


def check_the_kernel(device):
    from hlf.descriptors.mpeg7.fused import sum_by_nearest

    # Colour x is nearest to centre 0, 2 or 4. Its plane is (centre ** 2, -2 * centre, 0, 0).
    x = torch.arange(256, dtype=torch.float64, device=device) % 4
    moments = torch.stack([1 + 0 * x, x, 0 * x, 0 * x, x**2, 0 * x, 0 * x])
    planes = moments.new_tensor([[0, 0, 0, 0], [4, -4, 0, 0], [16, -8, 0, 0]])
    sums = sum_by_nearest(torch.stack([planes, planes.flip(0)]), moments.expand(2, -1, -1)) / 64

    # 1 and 3 lie midway, and go to the earlier centre.
    assert sums[0, [0, 1, 4]].tolist() == [[2, 2, 0], [1, 5, 0], [1, 13, 0]]
    assert sums[1, [0, 1, 4]].tolist() == [[1, 2, 1], [3, 3, 0], [9, 5, 0]]
    assert palette.fused_summing(torch.device(device)) is sum_by_nearest


def check_on_a_gpu():
    check_the_kernel("cuda")
    images, labels = (part.cuda() for part in scenes(1, 24, 30))
    plain = mpeg7(images, labels)
    palette._WORTH_FUSING = 0
    assert torch.equal(mpeg7(images, labels), plain)


def run_apart(call, *, interpreted):
    pytest.importorskip("triton")
    code = f"from tests.descriptors.mpeg7.test_fused import *; {call}"
    environment = {**os.environ, "TRITON_INTERPRET": str(int(interpreted))}  # read at import
    subprocess.run([sys.executable, "-c", code], env=environment, cwd=ROOT, check=True)


def test_the_kernel_sums_by_nearest_centre_when_interpreted():
    run_apart("check_the_kernel('cpu')", interpreted=True)


@pytest.mark.cuda
def test_the_kernel_runs_on_cuda_tensors_and_changes_no_value():
    run_apart("check_on_a_gpu()", interpreted=FOLDER in os.environ)


def test_without_triton_the_plain_operations_serve_and_say_so(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "hlf.descriptors.mpeg7.fused", None)
    assert palette.fused_summing.__wrapped__(torch.device("cpu")) is palette._sum_by_index
    assert "without its Triton kernel" in caplog.text
