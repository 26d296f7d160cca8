"""One batch, from image files to descriptors' values."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray

from hlf.descriptors.base import Descriptor, Size
from hlf.errors import InputError
from hlf.extraction.cache.content import PassingTrouble, hash_file
from hlf.extraction.loading import Loaded, load, sizes_for, stack
from hlf.extraction.pictures import Preview
from hlf.media.images import UnreadableImage

# For each file the reason why it is unreadable or "", and the values of the readable ones.
Described = tuple[list[str], dict[Descriptor, NDArray[Any]]]


@torch.no_grad()
def describe_files(
    files: Sequence[tuple[str, bytes]],
    descriptors: Sequence[Descriptor],
    size: Size,
    device: torch.device,
    each: Callable[..., Iterator[Any]],
) -> Described:
    """``files`` come with their content hashes, and ``each`` maps the decoding over them."""
    read = partial(_read, sizes=sizes_for(descriptors, size), preview=Preview() in descriptors)
    outcomes = list(each(read, *zip(*files, strict=True)))
    reasons = [outcome if isinstance(outcome, str) else "" for outcome in outcomes]
    if not (readable := [outcome for outcome in outcomes if isinstance(outcome, Loaded)]):
        return reasons, {}
    # Libraries' kernels expect the job's GPU to be this thread's current one.
    with torch.cuda.device(device if device.type == "cuda" else -1):
        frames = stack(readable, size, device)
        values = {descriptor: frames[descriptor] for descriptor in descriptors}
    for descriptor, rows in values.items():
        if rows.ndim not in (2, 3) or len(rows) != len(readable):
            raise InputError(
                f"{type(descriptor).__name__} gave the shape {tuple(rows.shape)} for a batch of "
                f"B = {len(readable)} keyframes. A descriptor gives (B, D) or (B, S, D)."
            )
    # Copies wait for the device, so they come after all the work is queued. NumPy has no bfloat16.
    return reasons, {
        descriptor: (rows.float() if rows.dtype == torch.bfloat16 else rows).cpu().numpy()
        for descriptor, rows in values.items()
    }


def _read(file: str, key: bytes, sizes: Sequence[Size], preview: bool) -> Loaded | str:
    """The keyframe, or why it is unreadable. That is cached, so it must recur on a second try."""
    outcome: Loaded | str = ""
    for is_last in (False, True):
        try:
            outcome = load(file, sizes, preview=preview)
            break
        except UnreadableImage as error:
            if is_last and not (error.is_of_content and error.reason == outcome):
                raise PassingTrouble(file, error.reason) from None
            outcome = error.reason
    if hash_file(file) != key:  # or the old content's key would get the new one's values
        raise PassingTrouble(file)
    return outcome
