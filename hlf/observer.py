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


SILENT = Observer()
