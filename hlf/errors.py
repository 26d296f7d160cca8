"""The error that users can mend."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, label or setting is wrong. The message says what, where and what to do."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a mistyped one, or else lists them."""
    spelling = {option.casefold(): option for option in known}
    if near := difflib.get_close_matches(name.casefold(), spelling):
        return "Did you mean " + " or ".join(f'"{spelling[option]}"' for option in near) + "?"
    shown = list(spelling.values())
    return "Choose from: " + ", ".join(shown[:30]) + (" ..." if len(shown) > 30 else ".")


def is_out_of_memory(error: BaseException) -> bool:
    # Told by name, so that torch need not be imported. Its CPU allocator raises a RuntimeError.
    from_torch = type(error).__name__ == "OutOfMemoryError" or "can't allocate memory" in str(error)
    # Threads and libraries need address space too, which `ulimit -v` limits.
    no_space = any(
        text in str(error) for text in ("can't start new thread", "failed to map segment")
    )
    return from_torch or no_space or isinstance(error, MemoryError)


def first_line(error: BaseException) -> str:
    """A library's message as one sentence, to quote in one of ours."""
    return (str(error).strip() or repr(error)).splitlines()[0].rstrip(".") + "."
