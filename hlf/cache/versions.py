"""Digests of code and settings, from which cache keys are made."""

import functools
import inspect
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import xxhash

# Plumbing that cached values never depend on.
_NEUTRAL = ("hlf.cache", "hlf.component", "hlf.errors", "hlf.files", "hlf.observer")


def digest(*values: Any) -> str:
    """32 hex digits for any mix of JSON values and arrays."""
    text = json.dumps(values, sort_keys=True, default=lambda a: xxhash.xxh3_128_hexdigest(a.copy()))
    return xxhash.xxh3_128_hexdigest(text.encode())


def code_version(*code: ModuleType | type) -> str:
    """A digest of the source that defines ``code`` and of all it imports from its own package."""
    return digest([_version_of(item) for item in code])[:16]


@functools.cache
def _version_of(code: ModuleType | type) -> str:
    start = code if isinstance(code, ModuleType) else sys.modules[code.__module__]
    if not hasattr(start, "__file__") and isinstance(code, type):  # typed into a notebook
        methods = [method for _, method in inspect.getmembers(code, inspect.isfunction)]
        return digest([_bytecode(method.__code__) for method in methods])
    package = start.__name__.partition(".")[0]
    seen, waiting = {start.__name__}, [start]
    while waiting:
        for value in list(vars(waiting.pop()).values()):
            name = value.__name__ if isinstance(value, ModuleType) else _home(value)
            if name.partition(".")[0] != package or name in seen or name.startswith(_NEUTRAL):
                continue
            if name != "hlf" and name in sys.modules:
                seen.add(name)
                waiting.append(sys.modules[name])
    sources = {Path(file) for name in seen if (file := getattr(sys.modules[name], "__file__", ""))}
    tables = {table for source in sources for table in source.parent.glob("tables.json")}
    return digest(sorted(xxhash.xxh3_128_hexdigest(p.read_bytes()) for p in sources | tables))


def _home(value: object) -> str:
    return str(getattr(value, "__module__", "")) if callable(value) else ""


def _bytecode(code: Any) -> list[Any]:
    constants = [_bytecode(c) if inspect.iscode(c) else repr(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]
