"""Digests of values, and of the source of users' own parts, from which cache keys are made."""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash


def digest(*values: Any) -> str:
    """32 hex digits for any mix of JSON values and arrays."""
    text = json.dumps(values, sort_keys=True, default=lambda a: xxhash.xxh3_128_hexdigest(a.copy()))
    return xxhash.xxh3_128_hexdigest(text.encode())


def source_digest(kind: type) -> str | None:
    """Of a class's file and all the user's files that it imports, even inside a function.

    A class that was typed into a notebook has no file.
    """
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or not Path(file).is_file():
        return None
    waiting, sources = [Path(file)], {}
    while waiting:
        if (source := waiting.pop()) not in sources:
            sources[source] = source.read_bytes()
            waiting += _imported(source, kind.__module__.partition(".")[0])
    return digest(sorted(map(xxhash.xxh3_128_hexdigest, sources.values())))


def typed_in(value: Any, seen: set[int]) -> Any:
    """A notebook's class or function as JSON: its bytecode, and the globals that it reads."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        return repr(value.tolist())
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return repr(value) if isinstance(value, int | float | str | tuple | list | dict) else ""
    if id(value) in seen or hasattr(sys.modules.get(value.__module__), "__file__"):
        return value.__qualname__
    seen.add(id(value))
    if inspect.isclass(value):
        own = (v for name, v in vars(value).items() if name == "__call__" or name[:2] != "__")
        return [typed_in(getattr(member, "__func__", member), seen) for member in own]
    codes, scope = [value.__code__], value.__globals__
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    read = [item for c in codes for item in (*c.co_consts, *map(scope.get, c.co_names))]
    read += [*(value.__defaults__ or ()), *inspect.getclosurevars(value).nonlocals.values()]
    return [(c.co_code.hex(), c.co_names) for c in codes], [typed_in(v, seen) for v in read]


def _imported(source: Path, package: str) -> Iterator[Path]:
    for node in ast.walk(ast.parse(source.read_bytes())):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            names = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
            level = getattr(node, "level", 0)
            if place := source.parents[level - 1] if level else _users_root(names[0], package):
                for name in ("", *names)[not level :]:
                    place /= name
                    yield from filter(Path.is_file, (Path(f"{place}.py"), place / "__init__.py"))


def _users_root(name: str, package: str) -> Path | None:
    """The folder that holds a top-level module, unless that is hlf or an installed library."""
    with suppress(ValueError, AttributeError, TypeError):  # it is missing, or has no file
        spec: Any = find_spec(name)
        root = Path(next(iter(spec.submodule_search_locations or [spec.origin]))).parent
        is_library = name in ("hlf", *sys.stdlib_module_names) or root.name.endswith("-packages")
        return root if name == package or not is_library else None
    return None
