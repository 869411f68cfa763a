"""Decomposes a Python object into its kind and its parts, and builds an object of that kind from other parts."""

from __future__ import annotations

import functools
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

from ...base.python_compat import (
    DICT_TYPES,
    FROZEN_DICT_TYPES,
    INTERPOLATION_TYPES,
    TEMPLATE_TYPES,
    build_from_template_fields,
    get_template_fields,
)
from ..symbolic import SEQUENCES, UNDEFINED, Symbolic, SymbolicItems
from ..user_code import is_user_function
from .snapshot import Contents, Slot, get_attributes, get_cell_value, is_attribute_container, read_entries

_IMMUTABLE_TYPES = (tuple, slice, Symbolic, MethodType, *FROZEN_DICT_TYPES, *TEMPLATE_TYPES, *INTERPOLATION_TYPES)

_ENTRIES_ARE_ATTRIBUTES = "the dict is its own __dict__"


class ContainerKind(NamedTuple):
    """The type and structure of a container. Containers of one kind are merged part by part."""

    cls: type
    keys: Any  # for a sequence, which items are `SymbolicItems`; otherwise the part names (a dict's in order)
    detail: Any = None

    @property
    def is_resizable(self) -> bool:
        """Whether the container is a sequence whose length can be data-dependent."""
        return issubclass(self.cls, (list, deque)) or self.cls in (tuple, Contents)


@dataclass(frozen=True)
class _AttributeName:
    """The key of a part that is an attribute of a dict, and not one of its entries."""

    name: str


class _Identity(NamedTuple):
    """A wrapper that compares `value` by identity."""

    id: int
    value: Any

    def __eq__(self, other: Any) -> bool:
        return self.id == other.id

    def __hash__(self) -> int:
        return self.id


def is_mutable(cls: type) -> bool:
    """Return whether instances of `cls` can be modified in place."""
    return not issubclass(cls, _IMMUTABLE_TYPES)


def decompose_value(value: Any) -> tuple[ContainerKind, dict[Any, Any]] | None:
    """Return the kind and the parts of `value`, or None if `value` is opaque to the converter."""
    cls = type(value)
    if isinstance(value, SEQUENCES):
        symbolic_flags = tuple([type(item) is SymbolicItems for item in value])
        return ContainerKind(cls, symbolic_flags, value.maxlen if isinstance(value, deque) else None), dict(
            enumerate(value)
        )
    detail = None
    if isinstance(value, DICT_TYPES):
        parts = read_entries(value) if isinstance(value, dict) else dict(value)
        detail = value.default_factory if isinstance(value, defaultdict) else None
        if (attributes := getattr(value, "__dict__", None)) is value:
            detail = _ENTRIES_ARE_ATTRIBUTES
        elif attributes and isinstance(value, dict):  # a model's output class mirrors its entries as attributes
            parts |= {_AttributeName(name): part for name, part in attributes.items()}
    elif cls is set:
        parts, detail = {}, frozenset(value)
    elif cls is slice:
        parts = {"start": value.start, "stop": value.stop, "step": value.step}
    elif (fields := get_template_fields(value)) is not None:
        parts = fields
        # Only the values can be graph values, so two templates merge only if their text is the same.
        detail = (
            (value.strings, *map(_get_interpolation_text, value.interpolations))
            if cls in TEMPLATE_TYPES
            else _get_interpolation_text(value)
        )
    elif cls is CellType:
        parts = {"value": get_cell_value(value)}
    elif cls is FunctionType:
        if "<locals>" not in value.__qualname__ and not is_user_function(value):
            return None  # overloads are looked up by the identity of the library function
        parts = {"cells": value.__closure__, "defaults": value.__defaults__}
        parts |= {(name,): default for name, default in (value.__kwdefaults__ or {}).items()}
        detail = value.__code__, _Identity(id(value.__globals__), value.__globals__), value.__name__
    elif cls is MethodType:
        parts = {"function": value.__func__, "self": value.__self__}
        detail = getattr(value.__func__, "__code__", None), getattr(value, "__name__", ""), type(value.__self__)
    elif cls is functools.partial:
        parts = {None: value.func, **dict(enumerate(value.args)), **value.keywords}
    elif isinstance(value, BaseException):
        parts = {"args": value.args, **vars(value)}
    elif is_attribute_container(cls):
        parts = get_attributes(value)
    else:
        return None
    return ContainerKind(cls, tuple(parts) if isinstance(value, dict) else frozenset(parts), detail), parts


def _get_interpolation_text(interpolation: Any) -> tuple[str, str | None, str]:
    return interpolation.expression, interpolation.conversion, interpolation.format_spec


def compose_value(kind: ContainerKind, parts: dict[Any, Any]) -> Any:
    """Return an object of `kind` with `parts`, without calling a user `__init__` or `__setattr__`."""
    cls: Any = kind.cls
    if issubclass(cls, tuple):
        return tuple.__new__(cls, parts.values())
    if cls is deque:
        return deque(parts.values(), kind.detail)
    if cls is set:
        return set(kind.detail)
    if cls is slice:
        return slice(parts["start"], parts["stop"], parts["step"])
    if issubclass(cls, FROZEN_DICT_TYPES):
        return FROZEN_DICT_TYPES[0].__new__(cls, parts)
    if cls in (*TEMPLATE_TYPES, *INTERPOLATION_TYPES):
        return build_from_template_fields(cls, parts)
    if cls is CellType:
        return CellType() if parts["value"] is UNDEFINED else CellType(parts["value"])
    if cls is FunctionType:
        code, namespace, name = kind.detail
        function = FunctionType(code, namespace.value, name, parts["defaults"], parts["cells"])
        function.__kwdefaults__ = {key[0]: part for key, part in parts.items() if type(key) is tuple}
        return function
    if cls is MethodType:
        return MethodType(parts["function"], parts["self"])
    if cls is functools.partial:
        keywords = {key: part for key, part in parts.items() if type(key) is str}
        return functools.partial(*(part for key, part in parts.items() if key not in keywords), **keywords)
    return _compose_mutable(kind, {key: part for key, part in parts.items() if part is not UNDEFINED})


def _create_uninitialized(cls: Any) -> Any:
    return next(base for base in cls.__mro__ if base.__module__ in ("builtins", "types")).__new__(cls)


def _compose_mutable(kind: ContainerKind, parts: dict[Any, Any]) -> Any:
    bases: tuple[Any, ...] = (list, deque, OrderedDict, defaultdict, dict, BaseException)
    base = next((base for base in bases if issubclass(kind.cls, base)), None)
    if base is BaseException:
        error = _create_uninitialized(kind.cls)
        error.args = parts.pop("args")
        vars(error).update(parts)
        return error
    if base is None:
        instance = _create_uninitialized(kind.cls)
        for name, part in parts.items():
            Slot(instance, name, is_attribute=True).set(part)
        return instance
    instance = base.__new__(kind.cls)
    if base is defaultdict:
        instance.default_factory = kind.detail
    if base in (list, deque):
        base.extend(instance, parts.values())
    else:
        if kind.detail is _ENTRIES_ARE_ATTRIBUTES:
            object.__setattr__(instance, "__dict__", instance)
        for key, part in parts.items():
            if type(key) is _AttributeName:
                vars(instance)[key.name] = part
            else:
                base.__setitem__(instance, key, part)
    return instance
