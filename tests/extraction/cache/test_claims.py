import errno
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hlf.extraction.cache import claims
from hlf.extraction.cache.claims import EXPIRY_S, HEARTBEAT_S, Claim, share_out, wait_for_one


def left_behind(path, signature, age_s=0.0):
    path.write_text(signature)
    os.utime(path, (time.time() - age_s,) * 2)
    return path


def is_taken_over(path):
    """Whether a job that prefers this claim gets it, or has to go for another."""
    at, claim = wait_for_one([path, path.with_name("other")])
    claim.release()
    return at == 0


@pytest.mark.parametrize(
    ("signature", "age_s", "expired"),
    [
        ("99999999 another-host", 0, False),  # its process number means nothing here
        ("1 another-host", EXPIRY_S + 1, True),
        ("1 another-host", -3600, True),
        (f"{os.getppid()} {socket.gethostname()}", 0, False),
        ("", HEARTBEAT_S + 1, True),
    ],
    ids=["remote", "remote and silent", "from the future", "alive", "unsigned"],
)
def test_which_claims_expire(tmp_path, signature, age_s, expired):
    assert is_taken_over(left_behind(tmp_path / "claim", signature, age_s)) == expired


def test_a_dead_process_loses_its_claim_at_once_even_before_it_is_reaped(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        signature = f"{process.pid} {socket.gethostname()}"
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert is_taken_over(left_behind(tmp_path / "claim", signature))
    assert is_taken_over(left_behind(tmp_path / "claim", signature))


def test_a_holder_keeps_its_claim_fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "HEARTBEAT_S", 0.01)
    path, deadline = tmp_path / "claim", time.monotonic() + 60
    with Claim(path):
        os.utime(path, (0, 0))
        while not path.stat().st_mtime and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not is_taken_over(path)
    assert not path.exists()


def test_a_holder_that_was_given_up_on_leaves_its_successor_alone(tmp_path):
    with Claim(tmp_path / "claim"):
        left_behind(tmp_path / "claim", "1 another-host")
    assert not is_taken_over(tmp_path / "claim")


def test_two_jobs_that_find_one_expired_claim_do_not_both_get_it(tmp_path, monkeypatch):
    path = left_behind(tmp_path / "claim", "1 another-host", 2 * EXPIRY_S)
    is_abandoned, rivals = claims.is_abandoned, []

    def overtaken_after_looking(claim):
        verdict = is_abandoned(claim)
        monkeypatch.undo()
        rivals.append(wait_for_one([path])[1])
        return verdict

    monkeypatch.setattr(claims, "is_abandoned", overtaken_after_looking)
    assert not is_taken_over(path)
    rivals[0].release()


def share(items, folder, is_done, work, threads=1, stop=lambda: None):
    share_out(items, folder.joinpath, is_done, work, threads, stop)


def test_held_work_is_passed_over_then_awaited(tmp_path):
    done, holder = [], Claim(tmp_path / "a")

    def work(item):
        done.append(item)
        if item == "c":
            threading.Timer(0.1, holder.release).start()

    share("abc", tmp_path, done.__contains__, work)
    assert done == ["b", "c", "a"]


def test_work_that_was_finished_just_before_the_claim_is_not_done_again(tmp_path):
    done = []
    share("a", tmp_path, lambda item: (tmp_path / item).exists(), done.append)
    assert not done


def test_an_error_stops_the_running_work_starts_no_more_and_leaves_no_claim(tmp_path):
    stop, started, stopped = threading.Event(), [], []

    def work(item):
        started.append(item)
        if item == "b":
            raise OSError("a write failed")
        stopped.append(stop.wait(60))

    with pytest.raises(OSError, match="write failed"):
        share("abc", tmp_path, lambda _: False, work, 2, stop.set)
    assert (sorted(started), stopped) == (["a", "b"], [True])
    assert not list(tmp_path.iterdir())


def test_many_jobs_do_each_item_once_and_leave_nothing_behind(tmp_path):
    items, done = [str(number) for number in range(200)], []
    for item in items[::5]:
        left_behind(tmp_path / item, "1 another-host", 2 * EXPIRY_S)

    def work(item):
        time.sleep(0.001)
        done.append(item)

    def job(_):
        share(items, tmp_path, done.__contains__, work, 2)
        return len(done)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(job, range(6))) == [200] * 6
    assert sorted(done) == sorted(items)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", ["read_text", "stat", "unlink", "open"])
def test_a_stale_nfs_handle_at_any_step_is_a_claim_that_has_gone(tmp_path, monkeypatch, step):
    path, real = (
        left_behind(tmp_path / "claim", "1 another-host", EXPIRY_S + 1),
        getattr(Path, step),
    )
    faults = []

    def stale_at_first(file, *arguments, **options):
        if file == path and len(faults) < 2:
            faults.append(step)
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(file, *arguments, **options)

    monkeypatch.setattr(Path, step, stale_at_first)
    _, claim = wait_for_one([path])
    assert len(faults) == 2
    faults.clear()
    claim.release()
