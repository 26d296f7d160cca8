"""The stub's stage of CI can fail."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.scenes import ROOT

pytestmark = [pytest.mark.cuda, pytest.mark.stub]
STUB = [sys.executable, "-m", "tests.cuda.stub"]


def test_faults_planted_in_hlf_fail_the_run_even_if_they_are_caught(tmp_path):
    shutil.copytree(ROOT / "hlf", tmp_path / "hlf")
    expected = []
    for name, sound, faulty in (
        ("texture", "dtype=torch.float64, device=grey.device", "dtype=torch.float64"),
        ("colour", "area = counts.sum(2)", "area = (counts.int() @ counts.int().mT).sum(2)"),
    ):
        file = tmp_path / "hlf" / "descriptors" / "frame" / f"{name}.py"
        assert sound in file.read_text()
        file.write_text(file.read_text().replace(sound, faulty))
        expected.append(f"{file}:")
    (tmp_path / "job.py").write_text(
        "import contextlib, torch\n"
        "from hlf import Frames\n"
        "from hlf.descriptors.frame.colour import Correlogram\n"
        "from hlf.descriptors.frame.texture import Cooccurrence\n"
        "for descriptor in (Cooccurrence(), Correlogram()):\n"
        "    images = torch.zeros(1, 3, 32, 32, dtype=torch.uint8)\n"
        "    Frames(images)[descriptor]\n"
        "    with contextlib.suppress(Exception):\n"
        "        Frames(images.cuda())[descriptor]\n"
        "print('ended')"
    )
    done = subprocess.run([*STUB, tmp_path / "job.py"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "ended\n")
    heading, on_the_cpu, of_integers = done.stderr.splitlines()
    assert heading == "CUDA refused:"
    assert on_the_cpu.startswith(expected[0]) and "same device" in on_the_cpu
    assert of_integers.startswith(expected[1]) and "not implemented for 'Int'" in of_integers


def test_a_stub_that_cannot_start_runs_nothing_and_fails():
    done = subprocess.run(
        [*STUB, "-c", "print('ran')"],
        cwd=ROOT,
        env=os.environ | {"PATH": ""},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot start" in done.stderr
