"""What long work tells whoever started it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

Progress = AbstractContextManager[Callable[[int], None]]


class Observer:
    """Receives notes, progress and training curves. This base class ignores them all."""

    def note(self, message: str) -> None:
        """Something that the user should know."""

    def progress(self, description: str, total: int) -> Progress:
        """A context whose value is called with each further number of finished items."""
        return nullcontext(lambda done: None)

    def epoch(self, epoch: int, curve: str, by_concept: Mapping[str, float]) -> None:
        """One more point of a training curve, such as ``loss``, for each concept."""

    def within(self, name: str) -> "Observer":
        """This observer, for a part of the work whose curves need a name of their own."""
        return Relay(self, name)


@dataclass
class Relay(Observer):
    """Passes everything on, under a name if it has one."""

    outer: Observer
    name: str = ""

    def note(self, message: str) -> None:
        self.outer.note(message)

    def progress(self, description: str, total: int) -> Progress:
        return self.outer.progress(description + f" ({self.name})" * bool(self.name), total)

    def epoch(self, epoch: int, curve: str, by_concept: Mapping[str, float]) -> None:
        self.outer.epoch(epoch, f"{self.name}/{curve}" if self.name else curve, by_concept)


SILENT = Observer()
