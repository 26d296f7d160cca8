"""This machine's cores, and processes that must not outlive the one that they work for."""

import os
import threading
import time

import psutil


def cores() -> int:
    """Those that this process may use, within Slurm's or a container's limits."""
    import joblib

    return joblib.cpu_count()


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def end_with(pid: int) -> None:
    """End this process when that one ends, even by ``kill -9``."""

    def watch() -> None:
        while is_alive(pid):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
