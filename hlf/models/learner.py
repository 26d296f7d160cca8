"""The parts of a system that learn."""

from collections.abc import Mapping
from typing import Any, Self

from torch import Tensor, nn

from hlf.component import Component


class Learner(Component, nn.Module):
    """A module whose dataclass fields are its settings, and whose buffers are what it learned."""

    def __new__(cls, *_: Any, **__: Any) -> Self:
        learner = super().__new__(cls)
        nn.Module.__init__(learner)  # before the dataclass assigns any submodule
        return learner

    @property
    def state(self) -> dict[str, Tensor]:
        return self._buffers  # type: ignore[return-value]

    @state.setter
    def state(self, tensors: dict[str, Tensor]) -> None:
        self._buffers = dict(tensors)

    def restored(self) -> None:
        """Make the submodules that ``state`` calls for, so that they can be loaded too."""

    def _load_from_state_dict(self, tensors: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
        # The shapes depend on the training data, so there is nothing to copy into.
        own = {key[len(prefix) :]: v for key, v in tensors.items() if key.startswith(prefix)}
        self.state = {name: value for name, value in own.items() if "." not in name}
        self.restored()
