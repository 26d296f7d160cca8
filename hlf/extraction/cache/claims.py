"""Claims on work, so that jobs which share a cache do each piece once.

A claim is a file that its holder keeps touching. Claims only save effort: results appear by
atomic rename, so they are right even if two jobs do hold the same claim. filelock's leases
would not serve: another host's lapses only once it has been watched for a whole lease, while
pruning and short jobs must tell at a glance.
"""

import errno
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import filterfalse
from pathlib import Path
from typing import TypeVar

from hlf.processes import is_alive

HEARTBEAT_S = 5.0
EXPIRY_S = 60.0

T = TypeVar("T")


class Claim(AbstractContextManager["Claim"]):
    """A held claim. Making one raises ``FileExistsError`` if the work is someone else's."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._released = threading.Event()
        self._signature = f"{os.getpid()} {socket.gethostname()}"
        with path.open("x") as file:
            file.write(self._signature)
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT_S):
            with suppress(OSError):
                os.utime(self._path)

    def release(self) -> None:
        if not self._released.is_set():
            self._released.set()
            with _unless_gone():
                if self._path.read_text(errors="replace") == self._signature:  # not taken over
                    self._path.unlink()

    def __exit__(self, *error: object) -> None:
        self.release()


def share_out(
    items: Sequence[T],
    claim_path: Callable[[T], Path],
    is_done: Callable[[T], bool],
    work: Callable[[T], None],
    threads: int,
    stop: Callable[[], None],
) -> None:
    """Do ``work`` on each item that no other job does, and return when all are done.

    No more is claimed than can start at once. Items that other jobs hold are passed over at first.
    At the end they are awaited, or taken over if their holder gave up.

    Args:
        stop: Called last, also after an error or Ctrl-C, to cut short the work that still runs.
    """

    def do(item: T, claim: Claim) -> None:
        with claim:
            if not is_done(item):  # it may have been finished just before it was claimed
                work(item)

    def wait_until_fewer_than(count: int) -> None:
        while len(running) >= count:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                future.result()

    running: set[Future[None]] = set()
    with ExitStack() as claims, ThreadPoolExecutor(threads) as pool:
        try:
            for item, claim in _as_they_come_free(items, claim_path, is_done):
                running.add(pool.submit(do, item, claims.enter_context(claim)))
                wait_until_fewer_than(threads)
            wait_until_fewer_than(1)
        finally:
            stop()


def wait_for_one(paths: Sequence[Path]) -> tuple[int, Claim]:
    """Claim the first of these that is free, or the first to become so. Gives its position."""
    return next(_as_they_come_free(range(len(paths)), paths.__getitem__, lambda _: False))


def _as_they_come_free(
    items: Sequence[T], claim_path: Callable[[T], Path], is_done: Callable[[T], bool]
) -> Iterator[tuple[T, Claim]]:
    pause_s = 0.02
    while True:
        held_elsewhere = []
        for item in filterfalse(is_done, items):
            if claim := _try_claim(claim_path(item)):
                yield item, claim
            else:
                held_elsewhere.append(item)
        if not (items := held_elsewhere):
            return
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 1.0)


def _try_claim(path: Path) -> Claim | None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Clearing is itself claimed, or a second job could clear the first one's new claim.
    if is_abandoned(path) and (clearing := _try_claim(path.with_name(f"{path.name}.clear"))):
        with clearing:
            if is_abandoned(path):
                with _unless_gone():
                    path.unlink()
    with suppress(FileExistsError), _unless_gone():
        return Claim(path)
    return None


@contextmanager
def _unless_gone() -> Iterator[None]:
    """On NFS, a file that another host has just removed has a stale handle instead of none."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise


def is_abandoned(path: Path) -> bool:
    with _unless_gone():
        pid, _, host = path.read_text(errors="replace").partition(" ")
        age_s = abs(time.time() - path.stat().st_mtime)  # another host's clock may be ahead
        if not pid.isdecimal():  # its holder died, or met a full disk, before signing it
            return age_s > HEARTBEAT_S
        return age_s > EXPIRY_S or (host == socket.gethostname() and not is_alive(int(pid)))
    return False
