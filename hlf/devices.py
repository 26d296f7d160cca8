"""Choosing a device that works, and working on it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from hlf.errors import InputError, first_line
from hlf.observer import SILENT, Observer

if TYPE_CHECKING:
    import torch

_MEND = "install a build of PyTorch that suits the driver and the card (see pytorch.org)"


def choose_device(setting: object, observer: Observer = SILENT) -> torch.device:
    """``auto`` and ``cuda`` are the first GPU that works. Without one, ``auto`` is the CPU."""
    import torch

    gpus = usable_gpus(setting, observer)
    return torch.device("cuda", gpus[0]) if gpus else torch.device("cpu")


def usable_gpus(setting: object, observer: Observer = SILENT) -> list[int]:
    """The GPUs that a ``device`` setting allows and that PyTorch can run on. None is opened."""
    match = re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(setting))
    if not match:
        raise InputError(f"device={setting} is unknown. Choose auto, cpu, cuda or cuda:N.")
    if match[0] == "cpu":
        return []
    faults = _faults()
    allowed = [int(match[1])] if match[1] else range(len(faults))
    found = {index: faults[index] for index in allowed if index < len(faults)}
    if usable := [index for index, fault in found.items() if not fault]:
        return usable
    why = " ".join(dict.fromkeys(found.values()))
    if match[0] == "auto":
        if why:
            observer.note(f"Using the CPU. {why} To use the GPU, {_MEND}.")
        return []
    if why:
        raise InputError(f"device={setting} cannot be used. {why} Use device=cpu, or {_MEND}.")
    count = f"only {len(faults)} GPU(s), numbered from 0" if faults else "no GPU"
    raise InputError(
        f"device={setting} was asked for, but PyTorch finds {count}. "
        "Use device=auto or device=cpu, or check the driver with nvidia-smi."
    )


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Make a GPU this thread's current one, or libraries would also open the first.

    PyTorch's own Triton kernels are off meanwhile. They take over products of some shapes, and
    need a C compiler, which compute nodes often lack.
    """
    import torch

    # glibc keeps twice the largest block that it has seen freed, up to 32 MiB (man mallopt). That
    # saves each batch from faulting its memory in again.
    torch.empty(31 << 20, dtype=torch.uint8)

    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            if native := getattr(torch.backends, "python_native", None):  # older ones have none
                stack.enter_context(native.triton.disabled())
        yield


def _faults() -> list[str]:
    """For each GPU, why PyTorch cannot run on it, or ""."""
    import torch

    # The count comes from the driver's own tools, which answer even where CUDA cannot start.
    with warnings.catch_warnings(action="ignore"):
        if not (count := torch.cuda.device_count()):
            return []
        try:
            torch.cuda.init()
        except RuntimeError as error:
            cause = first_line(error).split(". ")[0].rstrip(".")
            return [f"PyTorch's CUDA {torch.version.cuda} cannot start: {cause}."] * count
    return [_lacks_kernels(index) for index in range(torch.cuda.device_count())]


def _lacks_kernels(index: int) -> str:
    """Machine code runs on later cards of its generation, and PTX on all later cards."""
    import torch

    card = torch.cuda.get_device_properties(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built or any(  # ROCm's names are of another form
        (int(major), int(minor)) <= (card.major, card.minor)
        and (kind == "compute" or int(major) == card.major)
        for kind, major, minor in built
    ):
        return ""
    return (
        f"PyTorch {torch.__version__} has no kernels for the {card.name} "
        f"(compute capability {card.major}.{card.minor})."
    )
