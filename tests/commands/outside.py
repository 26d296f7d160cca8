"""A user's descriptor, which tests install as the module ``mine``. It logs what it describes."""

import hashlib
import os
import signal
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from hlf.descriptors.base import Descriptor
from hlf.files import write_json

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Mine(Descriptor):
    """The mean colours of a few bands of rows, unless ``fault`` names a way to go wrong."""

    fault: str = "none"

    def __call__(self, frames):
        if self.fault == "raise":
            raise ZeroDivisionError("a slip of the user's")
        if self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        batch = {
            "pid": os.getpid(),
            "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
            "pictures": [hashlib.md5(i.cpu().numpy().tobytes()).hexdigest() for i in frames.images],
        }
        write_json(FOLDER / f"{uuid.uuid4().hex}.batch", batch)
        # A test stalls a job by putting down a file.
        while (FOLDER / "stall").exists() or (FOLDER / f"stall-{os.getpid()}").exists():
            time.sleep(0.05)
        return frames.images.unflatten(2, (4, -1)).float().mean((3, 4)).flatten(1)
