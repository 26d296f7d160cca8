import shutil
import sys
from contextlib import ExitStack

import pandas as pd

from hlf.models.encoders.thesaurus import Thesaurus
from tests.commands.clusters import (
    ONLY_MINE,
    assert_same_results,
    finish,
    running,
    wait_until,
    write_noise,
)
from tests.scenes import SMALL, read_metrics

NO_LOCKS = """
import errno, fcntl

def refuse(*_):
    raise OSError(errno.ENOLCK, "No locks available")

fcntl.flock = fcntl.lockf = refuse
"""
CHUNK, CHUNKS = 32, 20


def test_four_jobs_share_a_cold_cache_without_file_locks_and_one_is_killed(hlf, mine, tmp_path):
    common = [f"data.path={write_noise(tmp_path / 'photos', CHUNK * CHUNKS)}", *ONLY_MINE]
    (mine.folder / "sitecustomize.py").write_text(NO_LOCKS)
    (mine.folder / "stall").touch()

    def claims():
        return [file.read_text().split()[:1] for file in tmp_path.glob("cold/claims/*")]

    def stored():
        return len(list(tmp_path.glob("cold/features/Mine-*/*.safetensors")))

    with ExitStack() as stack:
        victim, *others = jobs = [
            stack.enter_context(running("train", *common, "cache=cold", f"output=job{number}"))
            for number in range(4)
        ]
        wait_until(lambda: len(mine.batches()) == 4, *jobs)  # each is in its first batch
        (mine.folder / f"stall-{victim.pid}").touch()
        held = claims().count([str(victim.pid)])
        (mine.folder / "stall").unlink()
        # While one job is stuck, the others do all but the few chunks that it has claimed.
        wait_until(lambda: stored() >= CHUNKS - 3, *jobs)
        victim.kill()
        for job in others:
            finish(job)

    assert held
    (lost,) = [batch["pictures"] for batch in mine.batches() if batch["pid"] == victim.pid]
    described = mine.described()
    assert len(described) == CHUNK * CHUNKS
    assert described.total() == CHUNK * CHUNKS + len(lost)
    assert {picture for picture, times in described.items() if times > 1} == set(lost)
    assert not claims()

    assert "Described 0 of 640" in hlf("train", *common, "cache=cold", "output=job0").err
    assert "Described 640 of 640" in hlf("train", *common, "cache=clean", "output=clean-run").err
    for number in range(4):
        assert_same_results(tmp_path / f"job{number}", tmp_path / "clean-run")


def test_jobs_that_differ_in_detector_or_concept_share_the_thesaurus(hlf, table, monkeypatch):
    fit, fitted = Thesaurus.fit, []
    monkeypatch.setattr(Thesaurus, "fit", lambda self, *a: fitted.append(self.k) or fit(self, *a))
    swept = ["thesaurus.k=7,9", "detector=ridge,svm", "concept=sky,snow"]
    hlf("train", "-m", f"data.path={table}", *SMALL, *swept, "cache=cold")
    assert fitted == [7, 9]


def test_an_outside_descriptor_joins_a_system_by_one_override(hlf, mine, table, tmp_path):
    common = [f"data.path={table}", *SMALL, "thesaurus.k=8", "detector=ridge", ONLY_MINE[-1]]
    hlf("train", *common, "output=a")
    assert list(read_metrics(tmp_path / "a")["concepts"]["Sky"]["channels"]) == ["regions", "mine"]
    hlf("train", *common, "seed=1", "output=b")
    assert list(mine.described().values()) == [1] * 72

    shutil.copytree(table.parent / "images", "images")
    detect = ["detect", "model=a/model", "input=images", "output=found"]
    assert "trust_code=true" in hlf(*detect, status=1).err
    hlf(*detect, "trust_code=true")
    assert len(pd.read_csv("found/scores.csv")) == 72

    mine.source.write_text(mine.source.read_text().replace(".mean((3, 4))", ".amax(dim=(3, 4))"))
    del sys.modules["mine"]
    hlf("train", *common, "output=c")
    assert list(mine.described().values()) == [2] * 72
    assert "code changed" in hlf("train", *common, "output=a", status=1).err
