"""Checking a GPU against the CPU, before its values enter a cache that all devices share."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from hlf.component import registered
from hlf.data.demo.painting import paint_scene
from hlf.descriptors.base import Descriptor, Size
from hlf.digests import digest
from hlf.errors import InputError
from hlf.extraction.loading import Loaded, sizes_for, stack
from hlf.extraction.pictures import Preview, RegionMap

_SCENES = (3, 11)
_TOLERANCE = 0.1  # of a part's standard deviation, several times what half precision moves
_MOST_OFF = 0.1  # of a part's values: rounding may tip a region's colours into other clusters
_agreed: set[tuple[str, str]] = set()  # for models that are used with no cache


def require_agreement(
    descriptors: Sequence[Descriptor],
    key_of: Callable[[Descriptor], str],
    size: Size,
    device: torch.device,
    cache: Path,
) -> None:
    """Describe two built-in frames on both, once for each kind of GPU and version of PyTorch.

    Users' own descriptors are left out, since they need not run on a CPU, as are files' bytes.
    """
    gpu = torch.cuda.get_device_name(device)
    folder = cache / "devices" / digest(gpu, str(torch.__version__))
    parts = dict.fromkeys(part for d in descriptors for part in reversed(d.chain()))
    own = [part for part in parts if all(registered(type(link)) for link in part.chain())]
    keys = {part: key_of(part) for part in own if not isinstance(part, Preview | RegionMap)}
    new = {part: key for part, key in keys.items() if not (folder / key).exists()}
    if unknown := [part for part, key in new.items() if (folder.name, key) not in _agreed]:
        _compare(unknown, size, device, gpu)
    for key in new.values():
        _agreed.add((folder.name, key))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / key).touch()


def share_off(values: Tensor, expected: Tensor, lengths: Sequence[int]) -> float:
    """The share of values beyond tolerance, in the worst of these runs along the last axis."""
    if values.shape != expected.shape:
        return 1.0
    shares = []
    runs = (whole.double().split(list(lengths), -1) for whole in (values, expected))
    for got, wanted in zip(*runs, strict=True):
        slack = _TOLERANCE * float(wanted[wanted.isfinite()].std())
        if not expected.is_floating_point():  # a quantised value may fall to either side
            slack = max(slack, 1.0)
        close = got.isclose(wanted, rtol=0, atol=slack, equal_nan=True)
        shares.append(1 - float(close.double().mean()))
    return max(shares)


@torch.no_grad()
def _compare(descriptors: Sequence[Descriptor], size: Size, device: torch.device, gpu: str) -> None:
    sizes = sizes_for(descriptors, size)
    keyframes = [Loaded({at: paint_scene(seed, at).image for at in sizes}, b"") for seed in _SCENES]
    there, here = (stack(keyframes, size, where) for where in (device, torch.device("cpu")))
    for descriptor in descriptors:
        expected = here[descriptor]
        lengths = list(descriptor.parts.values()) or [expected.shape[-1]]
        if (share := share_off(there[descriptor].cpu(), expected, lengths)) > _MOST_OFF:
            raise InputError(
                f"The {gpu} with PyTorch {torch.__version__} disagrees with the CPU: on two "
                f"built-in frames, up to {share:.0%} of {type(descriptor).__name__}'s values are "
                "beyond tolerance. Nothing from it was cached. Use device=cpu, or try another "
                "version of PyTorch or of the driver."
            )
