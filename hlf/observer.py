"""What long work tells whoever started it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager


class Observer:
    """Receives notes, progress and training curves. This base class ignores them all."""

    def note(self, message: str) -> None:
        """Something that the user should know."""

    @contextmanager
    def progress(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yield a function to call with each further number of finished items."""
        yield lambda done: None

    def epoch(self, epoch: int, curve: str, by_concept: Mapping[str, float]) -> None:
        """One more point of a training curve, such as ``loss``, for each concept."""

    def within(self, name: str) -> "Observer":
        """This observer, for a part of the work whose curves need a name of their own."""
        return _Within(self, name)


class _Within(Observer):
    def __init__(self, outer: Observer, name: str) -> None:
        self._outer, self._name = outer, name

    def note(self, message: str) -> None:
        self._outer.note(message)

    @contextmanager
    def progress(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        with self._outer.progress(f"{description} ({self._name})", total) as advance:
            yield advance

    def epoch(self, epoch: int, curve: str, by_concept: Mapping[str, float]) -> None:
        self._outer.epoch(epoch, f"{self._name}/{curve}", by_concept)


SILENT = Observer()
