"""One batch, from image files to descriptors' values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray

from hlf.descriptors.base import Descriptor, Frames, Size
from hlf.errors import InputError, is_out_of_memory
from hlf.extraction.cache.content import PassingTrouble, hash_file
from hlf.extraction.cache.shards import join_rows
from hlf.extraction.loading import Loaded, load, stack
from hlf.extraction.pictures import Preview
from hlf.media.images import UnreadableImage

Values = dict[Descriptor, NDArray[Any]]


@dataclass(frozen=True)
class Described:
    """For each file the reason why it is unreadable or "", and the values of the rest.

    Attributes:
        fitting: If the batch ran out of memory, the number of keyframes that did fit.
    """

    reasons: list[str]
    values: Values
    fitting: int | None = None


def describe_files(
    files: Sequence[str],
    keys: Sequence[bytes],
    descriptors: Sequence[Descriptor],
    size: Size,
    device: torch.device,
    each: Callable[..., Iterator[Any]] = map,
) -> Described:
    """``keys`` are the files' content hashes, and ``each`` maps the decoding over them."""
    own = [part.own_size() for descriptor in descriptors for part in descriptor.chain()]
    sizes = list(dict.fromkeys([size, *filter(None, own)]))

    def attempt(file: str) -> Loaded | UnreadableImage:
        try:
            return load(file, sizes, preview=Preview() in descriptors)
        except UnreadableImage as error:
            return error

    def read(file: str, key: bytes) -> Loaded | str:
        if isinstance(outcome := attempt(file), UnreadableImage):
            reason, outcome = outcome.reason, attempt(file)  # a failure is cached, so it must recur
            if isinstance(outcome, UnreadableImage) and not (
                outcome.is_of_content and outcome.reason == reason
            ):
                raise PassingTrouble(file, outcome.reason)
        if hash_file(file) != key:  # or the old content's key would get the new one's values
            raise PassingTrouble(file)
        return outcome if isinstance(outcome, Loaded) else outcome.reason

    outcomes = list(each(read, files, keys))
    reasons = [outcome if isinstance(outcome, str) else "" for outcome in outcomes]
    readable = [outcome for outcome in outcomes if isinstance(outcome, Loaded)]
    if not readable:
        return Described(reasons, {})
    step = len(readable)
    # Libraries' kernels expect the job's GPU to be this thread's current one.
    with torch.cuda.device(device if device.type == "cuda" else -1):
        while True:
            try:
                parts = [
                    _stored(descriptors, stack(readable[start : start + step], size, device))
                    for start in range(0, len(readable), step)
                ]
                break
            except (RuntimeError, MemoryError) as error:
                if step == 1 or not is_out_of_memory(error):
                    raise
                step //= 2
    values = {d: join_rows([part[d] for part in parts]) for d in descriptors}
    return Described(reasons, values, step if step < len(readable) else None)


@torch.no_grad()
def _stored(descriptors: Sequence[Descriptor], frames: Frames) -> Values:
    for descriptor in descriptors:
        values = frames[descriptor]
        if values.ndim not in (2, 3) or len(values) != len(frames.images):
            raise InputError(
                f"{type(descriptor).__name__} gave the shape {tuple(values.shape)} for a batch of "
                f"B = {len(frames.images)} keyframes. A descriptor gives (B, D) or (B, S, D)."
            )
    # Copies wait for the device, so they come after all the work is queued. NumPy has no bfloat16.
    return {
        d: (frames[d].float() if frames[d].dtype == torch.bfloat16 else frames[d]).cpu().numpy()
        for d in descriptors
    }
