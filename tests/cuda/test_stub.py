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
        ("cooccurrence", "dtype=torch.float64, device=grey.device", "dtype=torch.float64"),
        ("wavelet", "rows @ bands.abs_().double() @", "(rows.int() @ bands.abs_()).double() @"),
    ):
        file = tmp_path / "hlf" / "descriptors" / "frame" / f"{name}.py"
        assert sound in file.read_text()
        file.write_text(file.read_text().replace(sound, faulty))
        expected.append(f"{file}:")
    (tmp_path / "job.py").write_text(
        "import contextlib, torch\n"
        "from hlf.descriptors.frame.cooccurrence import cooccurrence\n"
        "from hlf.descriptors.frame.wavelet import wavelet_texture\n"
        "for describe in (cooccurrence, wavelet_texture):\n"
        "    grey = torch.zeros(1, 32, 32, dtype=torch.int16)\n"
        "    describe(grey)\n"
        "    with contextlib.suppress(Exception):\n"
        "        describe(grey.cuda())\n"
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
