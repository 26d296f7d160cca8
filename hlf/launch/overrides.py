"""Command-line overrides: plain shell words in, Hydra's grammar out."""

import csv
import os
import re
from collections.abc import Iterable
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from hlf.errors import InputError
from hlf.files import safe_name

_TEXTS = {"output", "cache", "from", "query", "prompt"}
PATHS = {
    *("data.path", "data.images", "data.reference", "data.root", "input", "reference"),
    *("model", "run", "qrels", "a", "b", "backbone", "backbone.weights", "embedding.weights"),
}
_NAMES = {"concept", "data.ignore"}
_NEVER_NULL = {"query", "prompt", "input", "a", "b", *_NAMES}  # "null" is text here
_NOT_PART_OF_A_RUN = ("output", "cache", "device", "hydra")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def for_hydra(argument: str, *, sweep: bool) -> str:
    """Quote a path, name or sentence, so that commas, brackets and accents need no care."""
    prefix, equals, value = argument.partition("=")
    key = key_of(argument)
    if not equals and not argument.startswith("~"):
        raise InputError(
            f'"{argument}" is not of the form key=value. Put quotes around a value that holds '
            'spaces, as in query="snowy road". --help lists the keys.'
        )
    if key == "logger.tracking_uri" and re.search(r"://[^/]*:[^/]*@", value):
        raise InputError("A run records its settings. Put a password in $MLFLOW_TRACKING_URI.")
    is_null = value == "null" and key not in _NEVER_NULL
    if key not in _TEXTS | PATHS | _NAMES or not equals or is_null:
        return argument
    if not value:
        raise InputError(f"{key}= has no value.")
    if key in PATHS and _exists(value):
        return f"{prefix}={literal(value)}"
    if key in _TEXTS and not (sweep and key in ("query", "prompt")):
        return f"{prefix}={literal(_unquoted(value))}"
    items = re.findall(r"\[[^\]]*\]|'[^']*'|\"[^\"]*\"|[^,]+", value) if sweep else [value]
    return f"{prefix}=" + ",".join(literal(_parsed(item, key)) for item in items)


def literal(value: Any) -> str:
    """A Python value in Hydra's grammar."""
    if isinstance(value, str | os.PathLike):
        # OmegaConf would read "${" as a reference, and halves the backslashes before one.
        text = re.sub(r"(\\*)\$\{", lambda match: 2 * match[1] + r"\${", os.fspath(value))
        return QuotedString(text, Quote.single).with_quotes()
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(literal, value)) + "]"
    return "null" if value is None else str(value)


def readable(override: str) -> str:
    return override.replace("'", "")


def run_name(overrides: Iterable[str]) -> str:
    """A folder's name for the overrides that make a run what it is, in any order."""
    words = sorted(readable(override) for override in overrides if defines_run(override))
    plain = re.sub(r"[\[\]{}]", "", re.sub(r"[\s/\\]+", "_", ",".join(words)))
    return safe_name(plain.replace("~", "no-")) if plain else ""


def defines_run(override: str) -> bool:
    return re.split(r"[./]", key_of(override))[0] not in _NOT_PART_OF_A_RUN


def _parsed(value: str, key: str) -> str | list[str]:
    bracketed = value.startswith("[") and value.endswith("]")
    if _unquoted(value) != value or not (bracketed or (key in _NAMES and "," in value)):
        return _unquoted(value)
    inner = value[1:-1] if bracketed else value
    quote = "'" if re.search(r"(^|,)\s*'", inner) else '"'
    pieces, items = next(csv.reader([inner], quotechar=quote, skipinitialspace=True), []), []
    while pieces:
        # A listed path may itself hold commas: take the longest run of pieces that exists.
        runs = (end for end in range(len(pieces), 1, -1) if _exists(",".join(pieces[:end])))
        spaced = (end for end in range(len(pieces), 1, -1) if _exists(", ".join(pieces[:end])))
        end, joint = (end, ",") if (end := next(runs, 0)) else (next(spaced, 1), ", ")
        items.append(joint.join(pieces[:end]).strip())
        pieces = pieces[end:]
    return items


def _unquoted(value: str) -> str:
    quoted = re.fullmatch(r"'([^']*)'|\"([^\"]*)\"", value)
    return value[1:-1] if quoted else value


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 (Path.exists can raise)
