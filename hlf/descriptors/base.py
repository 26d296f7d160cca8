"""What a descriptor is, and the batch of keyframes that it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

import torch
from torch import Tensor

from hlf.component import Component
from hlf.errors import InputError

Distance: TypeAlias = Literal["l1", "l2"]
Size: TypeAlias = tuple[int, int]  # width, height


class Descriptor(Component, ABC):
    """A pure function of keyframes. Subclasses are frozen dataclasses of their settings.

    A descriptor that builds on another holds it as a setting and asks ``frames[other]`` for its
    values. A keyframe's values must not depend on its batch mates.

    Attributes:
        distance: The distance that suits the values.
        parts: Names and lengths of the runs of values that are in different units, if any.
    """

    distance: ClassVar[Distance] = "l2"
    parts: ClassVar[Mapping[str, int]] = {}

    @abstractmethod
    def __call__(self, frames: Frames) -> Tensor:
        """Give ``(B, D)``, one vector per keyframe, or ``(B, S, D)``, a set of ``S`` vectors.

        Any dtype serves, and a narrow one keeps the cache small. Rows of NaN pad a smaller set.
        """

    def chain(self) -> list[Descriptor]:
        """This descriptor and all that it builds on."""
        return [part for part in self.walk() if isinstance(part, Descriptor)]

    def own_size(self) -> Size | None:
        """The size at which it wants ``frames.at``, if the working size does not suit it."""
        return None

    def resources(self) -> str:
        """Fetch or check what it needs besides code, such as weights, and name their version."""
        return ""

    def regions(self) -> Descriptor | None:
        """The segmentation, if vector ``s`` of each set describes the region labelled ``s``."""
        return None


@dataclass
class Frames:
    """A batch of keyframes on one device.

    Attributes:
        images: ``(B, 3, H, W)`` uint8 sRGB at the working size.
        at: The same keyframes at each descriptor's own size.
        previews: Small JPEG files of them, where those were asked for.
    """

    images: Tensor
    at: Mapping[Size, Tensor] = field(default_factory=dict)
    previews: Sequence[bytes] = ()
    _values: dict[object, Tensor] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, descriptor: Descriptor) -> Tensor:
        """The descriptor's values, computed once however many others build on them."""
        if descriptor not in self._values:
            self._values[descriptor] = descriptor(self)
        return self._values[descriptor]

    def through(self, *steps: Callable[[Tensor], Tensor]) -> Tensor:
        """The images after each function in turn, likewise computed once."""
        if steps and steps not in self._values:
            self._values[steps] = steps[-1](self.through(*steps[:-1]))
        return self._values[steps] if steps else self.images


def check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor):
        raise InputError(
            f"Expected images as a tensor; got {type(images).__name__}. Use torch.as_tensor."
        )
    if images.ndim != 4 or images.shape[1] != 3 or images.dtype != torch.uint8:
        raise InputError(
            "Expected images as (B, 3, H, W) uint8 RGB; "
            f"got {tuple(images.shape)} {images.dtype}. For one image, pass image[None]."
        )
