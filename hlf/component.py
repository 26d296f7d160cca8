"""The configurable parts of a system, and their plain-data form in configs, keys and models.

hlf's own parts have a registered name and a declared version, which is raised whenever their
values change. Users' own go by their import path.
"""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, get_args, get_origin, get_type_hints

from annotated_types import Gt

from hlf.digests import source_digest, typed_in
from hlf.errors import InputError, suggest

Spec = dict[str, Any]
Count = Annotated[int, Gt(0)]
Positive = Annotated[float, Gt(0)]
# Importing these registers all of hlf's parts.
_HOMES = ("hlf.descriptors.catalogue", "hlf.models.catalogue", "hlf.training.mlp")


class Registered(NamedTuple):
    name: str
    version: int


_registry: dict[type["Component"], Registered] = {}
_sources: dict[type, str | None] = {}


class Component:
    """Base of the dataclasses that a ``_target_`` may name. Their fields are their settings."""

    config_key: ClassVar[str] = ""  # under which users set it, if that is not its name

    def __init_subclass__(cls, *, name: str = "", version: int = 0) -> None:
        super().__init_subclass__()
        if name:
            _registry[cls] = Registered(name, version)
        elif not cls.__module__.startswith("hlf."):
            _sources[cls] = source_digest(cls)  # now, while the files hold the code that runs

    def __post_init__(self) -> None:
        """Check each setting against its annotation."""
        if own := registered(type(self)):
            for key, hint in _settings(type(self)).items():
                value = checked(f"{self.config_key or own.name}.{key}", getattr(self, key), hint)
                if not isinstance(value, Component):  # a submodule must stay where torch put it
                    object.__setattr__(self, key, value)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        return {"type": "is-instance", "cls": cls}

    def spec(self) -> Spec:
        """The JSON value from which :func:`build` makes a component with these settings."""
        kind, own = type(self), registered(type(self))
        target = own.name if own else f"{kind.__module__}.{kind.__qualname__}"
        return {"_target_": target, **{k: _plain(getattr(self, k)) for k in _settings(kind)}}

    def identity(self) -> list[Any]:
        """All that decides its values, as JSON: the settings, and each part's version or source."""
        kinds = [kind for part in self.walk() for kind in type(part).__mro__]
        code = [
            _sources[k] or typed_in(k, set()) if k in _sources else registered(k) for k in kinds
        ]
        # Pretrained weights count by their content, wherever they are.
        return [with_setting(self.spec(), "weights", lambda _: ""), list(filter(None, code))]

    def walk(self) -> Iterator["Component"]:
        """This component, and those among its settings that it builds on."""
        yield self
        for key in _settings(type(self)):
            value = getattr(self, key)
            value = [*value.values()] if isinstance(value, dict) else value
            for item in value if isinstance(value, tuple | list) else [value]:
                if isinstance(item, Component):
                    yield from item.walk()


def registered(kind: type) -> Registered | None:
    """Nothing for a user's class."""
    return _registry.get(kind)


@functools.cache
def registry() -> dict[str, type[Component]]:
    for module in _HOMES:
        importlib.import_module(module)
    return {own.name: kind for kind, own in _registry.items()}


def checked(key: str, value: Any, hint: Any) -> Any:
    """The one check of a setting, against a type annotation. One value serves for a list of one."""
    from pydantic import ValidationError

    if _is_tuple(hint) and value is not None:
        value = tuple(value) if isinstance(value, list | tuple) else (value,)
    try:
        return _validator(hint).validate_python([value])[0]
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "is_instance_of":
            raise InputError(f"{key} must be a whole part, with its _target_.") from None
        why = first["msg"].partition(" should ")[2].replace("valid integer", "whole number")
        raise InputError(f"{key}={first['input']} must {why.replace('valid ', '')}.") from None


def build(spec: Any, *, trust_code: bool = True) -> Any:
    """Make the components that ``spec`` names. Lists become tuples."""
    if isinstance(spec, list):
        return tuple(build(item, trust_code=trust_code) for item in spec)
    if not isinstance(spec, Mapping):
        return spec
    if "_target_" not in spec:
        return {key: build(item, trust_code=trust_code) for key, item in spec.items()}
    target, settings = spec["_target_"], {}
    kind = _locate(str(target), trust_code)
    hints = _settings(kind)
    for key in spec.keys() - hints.keys() - {"_target_"}:
        raise InputError(f'{target} has no setting "{key}". {suggest(key, hints)}')
    for key in spec.keys() & hints.keys():
        is_data = hints[key] == dict[str, Any]
        settings[key] = spec[key] if is_data else build(spec[key], trust_code=trust_code)
        if not registered(kind) and hints[key] in (bool, int, float):
            checked(f"{target}.{key}", settings[key], hints[key])
    return kind(**settings)


def rewritten(spec: Any, change: Callable[[Spec], Spec]) -> Any:
    """Nested specs with ``change`` applied to each, the innermost first."""
    if isinstance(spec, list):
        return [rewritten(item, change) for item in spec]
    if not isinstance(spec, dict):
        return spec
    inner = {key: rewritten(item, change) for key, item in spec.items()}
    return change(inner) if "_target_" in spec else inner


def with_setting(spec: Any, key: str, change: Callable[[Any], Any]) -> Any:
    """Nested specs with one setting changed in each of hlf's own parts that has it."""

    def changed(part: Spec) -> Spec:
        has_it = key in part and "." not in part["_target_"]
        return part | {key: change(part[key])} if has_it else part

    return rewritten(spec, changed)


def _settings(kind: Any) -> dict[str, Any]:
    fields = (
        [f for f in dataclasses.fields(kind) if f.init] if dataclasses.is_dataclass(kind) else []
    )
    hints = get_type_hints(kind, include_extras=True) if registered(kind) else {}
    return {field.name: hints.get(field.name, field.type) for field in fields}


def _is_tuple(hint: Any) -> bool:
    return get_origin(hint) is tuple or any(map(_is_tuple, get_args(hint)[:1]))


@functools.cache
def _validator(hint: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(list[hint], config={"strict": True, "allow_inf_nan": False})


def _locate(target: str, trust_code: bool) -> type[Component]:
    module, _, name = target.rpartition(".")
    if not module:
        if target not in registry():
            raise InputError(f'hlf has no part "{target}". {suggest(target, registry())}')
        return registry()[target]
    if not trust_code:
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
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
