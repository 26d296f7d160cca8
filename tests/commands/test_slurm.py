import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands.clusters import (
    FAULT,
    ONLY_MINE,
    PATIENCE_S,
    assert_same_results,
    read_summary,
    write_noise,
)
from tests.scenes import ROOT

SCRIPT = Path(__file__).with_name("slurm.sh")


@pytest.fixture
def slurm():
    """Runs a shell script, whose "$@" is train.py, beside a real Slurm with two pretend GPUs."""
    if not Path(os.environ.get("HLF_SLURM_ROOT", "/"), "usr/sbin/slurmctld-wlm").exists():
        pytest.skip("Slurm is missing; docs/clusters.md says how to set HLF_SLURM_ROOT")
    if os.geteuid() or subprocess.call(["unshare", "--net", "--pid", "--fork", "true"]):
        pytest.skip("a private Slurm needs root, and namespaces of its own")

    def run(script, *arguments):
        train = [sys.executable, ROOT / "train.py", "-m", *arguments]
        command = ["bash", SCRIPT, "bash", "-c", script, "bash", *train]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)

    return run


def test_sweep_uses_both_gpus_survives_a_failure_and_equals_single_runs(slurm, hlf, mine, tmp_path):
    common = [f"data.path={write_noise(tmp_path / 'my photos', 256)}", *ONLY_MINE]
    output = tmp_path / "a sweep, 100%3A"  # to Slurm, %3A is a pattern
    (mine.folder / "stall").touch()
    done = slurm(
        """(until [ $(grep -h gpus site/*.batch | sort -u | wc -l) = 2 ]; do sleep 0.2; done
            rm site/stall) 2> /dev/null &
           "$@" """,
        *common,
        "hydra/launcher=slurm",
        "split.seed=0,1,-1",
        f"cache={tmp_path / 'cold'}",
        f"output={output}",
    )
    assert done.returncode == 1, done.stderr
    assert "error: 1 of 3 jobs failed.\n  split.seed=-1: split.seed=-1 must be" in done.stderr
    assert "Traceback" not in done.stderr
    assert {batch["gpus"] for batch in mine.batches()} == {"0", "1"}
    assert list(mine.described().values()) == [1] * 256
    assert read_summary(output)["split.seed"].tolist() == [0, 1]
    for seed in (0, 1):
        hlf("train", *common, f"split.seed={seed}", f"output=single{seed}")
        assert_same_results(output / f"split.seed={seed}", tmp_path / f"single{seed}")


def test_preempted_job_is_requeued_and_resumes(slurm, hlf, mine, tmp_path):
    common = [f"data.path={write_noise(tmp_path / 'photos', 256)}", *ONLY_MINE]
    (mine.folder / "stall").touch()
    done = slurm(
        """(until ls site/*.batch; do sleep 0.2; done
            scancel --signal=USR2 --name=train
            until grep -r "Caught signal" sweep/.launcher; do sleep 0.2; done
            rm site/stall) &> /dev/null &
           "$@" && scontrol show job""",
        *common,
        "hydra/launcher=submitit_slurm",
        "hydra.launcher.name=train",
        "cache=cold",
        "output=sweep",
    )
    assert done.returncode == 0, done.stderr
    assert "Restarts=1" in done.stdout
    assert len({batch["pid"] for batch in mine.batches()}) == 2
    assert len(mine.described()) == 256
    assert mine.described().total() <= 256 + 32
    hlf("train", *common, "output=single")
    assert_same_results(tmp_path / "sweep" / "job", tmp_path / "single")


def test_refusal_is_explained_and_ctrl_c_cancels_the_queue(slurm, hlf, mine, table):
    done = slurm(
        """"$@" hydra.launcher.partition=nowhere
           set -m
           "$@" +hydra.launcher.additional_parameters.hold=true 2> log &
           until grep -q Queued log; do sleep 0.2; done
           kill -INT $!; wait $!; echo "status $?"
           squeue --noheader --array --states=all --format=%T""",
        f"data.path={table}",
        *ONLY_MINE,
        "hydra/launcher=slurm",
        f"{FAULT}=none,die",
    )
    assert "error: Slurm refused the jobs: sbatch: error: invalid partition" in done.stderr
    assert "status 130" in done.stdout
    assert set(done.stdout.split()[2:]) == {"CANCELLED"}
    assert "Traceback" not in done.stderr + Path("log").read_text()
