"""The commands, and how their failures are put to users."""

import errno
import importlib
from typing import Any, NamedTuple

from hlf.errors import InputError, is_out_of_memory


class Command(NamedTuple):
    """The command's keys are in the config file of its name."""

    module: str  # has run(job) and, if its runs can be finished, their inputs(job)
    summary: str

    def load(self) -> Any:
        return importlib.import_module(f"hlf.commands.{self.module}")


COMMANDS = {
    "train": Command("train", "learn concepts from labelled keyframes"),
    "eval": Command("evaluate", "score a model on labelled data, or anyone's TREC run"),
    "shots": Command("shots", "cut videos into keyframes, with a labels.csv to fill in"),
    "detect": Command("detect", "rank the shots of videos, or images, with a model"),
    "search": Command("search", "rank them by a sentence or an example image, with no labels"),
    "compare": Command("compare", "test whether one run beats another"),
    "paper": Command("paper", "redo the Spyrou paper's tables and figures on any data"),
    "extract": Command("extract", "fill the feature cache, on one machine or many"),
    "cache": Command("cache", "list or prune the cache"),
}


def describe_failure(error: BaseException) -> str | None:
    """One message for a failure that is no fault of hlf's, and ``None`` for any other."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            advice = "Free some space (see `hlf cache`), and the same command resumes."
        else:
            advice = "Check that the inputs are readable, and output= and cache= writable folders."
        return f"{where}{error.strerror or error}. {advice}"
    if type(error).__name__ == "BrokenProcessPool":
        return "A worker was killed, perhaps for lack of memory. The same command resumes."
    if is_out_of_memory(error):
        return "Out of memory. Close other jobs, or lower frames.size or detector.max_support."
    return None
