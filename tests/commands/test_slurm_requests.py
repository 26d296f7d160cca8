"""What hlf says to Slurm, and makes of its answers. Scripts stand in for Slurm's commands."""

import os
import re
from pathlib import Path

import pytest

from hlf.launch.sweep import slurm


@pytest.fixture
def commands(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    (tmp_path / "bin").mkdir()

    def write(**scripts):
        for name, script in {"srun": "", **scripts}.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)

    return write


USUAL = {"gpus-per-node": "1", "mem": "16GB", "cpus-per-task": "4"}


@pytest.mark.parametrize(
    ("override", "changes"),
    [
        ("seed=1", {}),
        ("device=cpu", {"gpus-per-node": None}),
        ("hydra.launcher.gpus_per_node=2", {"gpus-per-node": "2"}),
        ("hydra.launcher.gres=gpu:a100:1", {"gpus-per-node": None, "gres": "gpu:a100:1"}),
        ("hydra.launcher.gres=tmp:10G", {"gres": "tmp:10G"}),
        ("hydra.launcher.gres=shard:1", {"gpus-per-node": None, "gres": "shard:1"}),
        ("hydra.launcher.gres=gpumem:8G", {"gres": "gpumem:8G"}),
        ("+hydra.launcher.additional_parameters.tres-per-task=gres/gpu:1", {"gpus-per-node": None}),
        ("+hydra.launcher.additional_parameters.tres-per-task=license/a:1", {}),
        ("hydra.launcher.gpus_per_task=1", {"gpus-per-node": None, "gpus-per-task": "1"}),
        ("hydra.launcher.mem_per_cpu=2G", {"mem": None, "mem-per-cpu": "2G"}),
        (
            "+hydra.launcher.additional_parameters.mem-per-gpu=9G",
            {"mem": None, "mem-per-gpu": "9G"},
        ),
    ],
)
def test_a_default_gives_way_to_what_replaces_it(hlf, commands, override, changes):
    commands(sbatch='cp "$1" request; exit 1')
    assert "Slurm refused" in hlf("train", "-m", "hydra/launcher=slurm", override, status=1).err
    asked = re.findall(r"#SBATCH --((?:g|mem|cpus)[\w-]*)=(\S+)", Path("request").read_text())
    assert dict(asked) == {name: value for name, value in (USUAL | changes).items() if value}


def test_a_suspended_job_is_awaited_until_it_really_ends(hlf, commands, monkeypatch):
    states = ["CONFIGURING", "SUSPENDED", "REQUEUE_HOLD", "RUNNING", "CANCELLED by 7"]
    Path("states").write_text("\n".join(states) + "\n")
    commands(
        sbatch="echo Submitted batch job 41",
        sacct='echo "JobID|State|NodeList"; echo "41|$(head -n 1 states)|n"; sed -i 1d states',
    )
    monkeypatch.setattr(slurm, "_POLL_S", 0.01)
    monkeypatch.setattr(slurm, "_SACCT_EVERY_S", 0)
    monkeypatch.setattr(slurm.SlurmJob, "_results_timeout_s", 0)
    assert "lost a job" in hlf("train", "-m", "hydra/launcher=slurm", status=1).err
    assert Path("states").read_text() == ""
