"""Claims on work, so that jobs which share a cache do each piece once.

A claim is a file that its holder keeps touching. Claims only save effort: results appear by
atomic rename, so they are right even if two jobs do hold the same claim.
"""

import errno
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from hlf.processes import is_alive

HEARTBEAT_S = 5.0
EXPIRY_S = 60.0

T = TypeVar("T")


class Claim:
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.release()


def share_out(
    items: Sequence[T], claim_path: Callable[[T], Path], is_done: Callable[[T], bool]
) -> Iterator[tuple[T, Claim]]:
    """Yield each item that this job should do, with its claim, until all are done.

    Items that other jobs hold are passed over at first. At the end they are awaited, or taken
    over if their holder gave up. Work that is handed to threads must finish without the caller.
    """
    waiting, pause_s = list(items), 0.02
    while waiting:
        held_elsewhere = []
        for item in waiting:
            if is_done(item):
                continue
            claim = _try_claim(claim_path(item))
            if claim is None:
                held_elsewhere.append(item)
                continue
            with ExitStack() as unless_handed_over:
                unless_handed_over.push(claim)
                if is_done(item):  # finished between the two looks
                    continue
                unless_handed_over.pop_all()
            yield item, claim
        waiting = held_elsewhere
        if waiting:
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 1.0)


def wait_for_one(paths: Sequence[Path]) -> tuple[int, Claim]:
    """Claim the first of these that is free, or the first to become so. Gives its position."""
    return next(share_out(range(len(paths)), paths.__getitem__, lambda _: False))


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
