"""The configurable parts of a system, and their plain-data form in configs and saved models."""

from __future__ import annotations

import dataclasses
import importlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

from hlf.errors import InputError, suggest

if TYPE_CHECKING:
    from torch import Tensor

_PLAIN_TYPES: Mapping[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "true or false"),
    "int": ((int,), "a whole number"),
    "float": ((int, float), "a number"),
    "float | None": ((int, float, type(None)), "a number or null"),
}


class Component:
    """Base of the dataclasses that a ``_target_`` may name. Their fields are their settings."""

    def spec(self) -> dict[str, Any]:
        """The JSON value from which :func:`build` makes an equal component."""
        kind = type(self)
        settings = {name: _plain(value) for name, value in self._settings().items()}
        return {"_target_": f"{kind.__module__}.{kind.__qualname__}", **settings}

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Component]]:
        """This component and all that its settings hold, each with its dotted path."""
        yield prefix, self
        for name, value in self._settings().items():
            yield from _walk(value, f"{prefix}{name}.")

    def _settings(self) -> dict[str, Any]:
        if not dataclasses.is_dataclass(self):
            return {}
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.init}


@dataclasses.dataclass(kw_only=True)
class Learner(Component):
    """A component that is fitted. All that it learns is in ``state``, which is saved with it."""

    state: dict[str, Tensor] = dataclasses.field(
        default_factory=dict, init=False, repr=False, compare=False
    )


def build(spec: Any, *, trust_code: bool = True) -> Any:
    """Make the components that ``spec`` names. Lists become tuples."""
    if isinstance(spec, list):
        return tuple(build(item, trust_code=trust_code) for item in spec)
    if not isinstance(spec, Mapping):
        return spec
    settings = {k: build(v, trust_code=trust_code) for k, v in spec.items() if k != "_target_"}
    if "_target_" not in spec:
        return settings
    kind = _locate(spec["_target_"], trust_code)
    _check_settings(kind, settings)
    return kind(**settings)


def with_weights(spec: Any, change: Callable[[str], str]) -> Any:
    """The spec, with each ``weights`` setting of hlf's own descriptors changed."""
    if isinstance(spec, list):
        return [with_weights(item, change) for item in spec]
    if not isinstance(spec, dict):
        return spec
    changed = {key: with_weights(value, change) for key, value in spec.items()}
    if isinstance(spec.get("weights"), str) and str(spec.get("_target_")).startswith("hlf."):
        changed["weights"] = change(spec["weights"])
    return changed


def _check_settings(kind: type, settings: Mapping[str, Any]) -> None:
    """Refuse unknown names, and values that are not of a field's plain type."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    types = {f.name: f.type for f in fields if f.init}
    for name, value in settings.items():
        if name not in types:
            raise InputError(f'{kind.__name__} has no setting "{name}". {suggest(name, types)}')
        if isinstance(value, dict) and not re.search("Mapping|dict|Any", str(types[name])):
            valid, wording = False, "a whole part, with its _target_"
        elif get_origin(types[name]) is Literal:
            options = get_args(types[name])
            valid, wording = value in options, "one of " + ", ".join(map(str, options))
        else:
            declared = own.__name__ if isinstance(own := types[name], type) else str(own)
            allowed, wording = _PLAIN_TYPES.get(declared, ((type(value),), ""))
            valid = type(value) in allowed
        if not valid:
            raise InputError(f"The setting {name}={value} of {kind.__name__} must be {wording}.")


def _locate(target: str, trust_code: bool) -> type[Component]:
    module, _, name = target.rpartition(".")
    if not trust_code and not module.startswith("hlf."):
        raise InputError(
            f'The model names code outside hlf, "{target}", which loading would run. '
            "If you trust it, add trust_code=true."
        )
    try:
        kind = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f'Cannot import "{target}": {error}. Install its package or add it to PYTHONPATH.'
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Component)):
        raise InputError(f'"{target}" is not a descriptor, encoder, detector or fusion rule.')
    return kind


def _plain(value: Any) -> Any:
    if isinstance(value, Component):
        return value.spec()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _walk(value: Any, prefix: str) -> Iterator[tuple[str, Component]]:
    if isinstance(value, Component):
        yield from value.walk(prefix)
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _walk(item, f"{prefix}{key}.")
