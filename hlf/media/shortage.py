"""Telling a bad file from a machine that is short of memory, threads or file handles.

Decoders report a failed allocation in any way, often as damaged data. So before a file is
blamed, the machine has to show that it has room.
"""

import errno
import threading

import numpy as np

TOO_HUNGRY = "decoding it took more memory than there was"

_ROOM_BYTES = 2**28
_BYTES_PER_PIXEL = 16  # what the hungriest decoders take


def has_room(pixels: int = 0) -> bool:
    """Whether there is memory to decode a picture of so many pixels, and for a thread."""
    try:
        np.empty(_ROOM_BYTES + _BYTES_PER_PIXEL * pixels, np.uint8)  # never touched, so it is free
        threading.Thread(target=int).start()
    except (MemoryError, RuntimeError):
        return False
    return True


def raise_if_shortage(error: Exception | None = None) -> None:
    """Return only if the file that is being read may be to blame for what went wrong."""
    no_handle = getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE)
    if error and (no_handle or isinstance(error, ImportError)):  # loading a library takes memory
        raise error
    if not has_room():
        raise MemoryError from error
