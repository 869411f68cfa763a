"""Traversal of nested lists, tuples, dicts and dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType
from typing import Any

from ..base.python_compat import DICT_TYPES
from ..recording.observer import iter_named_items

_SCALAR_TYPES = frozenset({bool, int, float, str})


def _is_container(value: Any) -> bool:
    if type(value) in _SCALAR_TYPES:  # the other tests dominate the time for a long list of numbers
        return False
    is_container = isinstance(value, (list, tuple, deque, *DICT_TYPES))
    return is_container or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def iter_named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each leaf of `value` with its path, which starts with `name`."""
    if _is_container(value):
        for suffix, item in iter_named_items(value):
            yield from iter_named_leaves(name + suffix, item)
    else:
        yield name, value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Return a copy of `value` with `function` applied to each leaf, in the order of `iter_named_leaves`."""
    if not _is_container(value):
        return function(value)
    items = [map_leaves(function, item) for _, item in iter_named_items(value)]
    if isinstance(value, (list, tuple, deque, *DICT_TYPES)):
        return _rebuild_container(value, items)
    rebuilt = copy.copy(value)
    for field, item in zip(dataclasses.fields(value), items):
        object.__setattr__(rebuilt, field.name, item)
    return rebuilt


def _rebuild_container(container: Any, items: list[Any]) -> Any:
    """Return a copy of `container` that holds `items`. No method of a Python subclass runs, since any may raise."""
    cls = type(container)
    base = next(base for base in cls.__mro__ if isinstance(vars(base).get("__new__"), BuiltinFunctionType))
    is_dict = isinstance(container, DICT_TYPES)
    entries = list(zip((key for key, _ in container.items()), items)) if is_dict else items
    rebuilt: Any = base.__new__(cls, entries)  # a mutable type ignores `entries`
    if isinstance(container, dict):
        for key, item in entries:
            (OrderedDict if isinstance(container, OrderedDict) else dict).__setitem__(rebuilt, key, item)
    elif isinstance(container, list):
        list.__init__(rebuilt, items)
    elif isinstance(container, deque):
        deque.__init__(rebuilt, items, container.maxlen)
    if isinstance(container, defaultdict):
        object.__setattr__(rebuilt, "default_factory", container.default_factory)
    if cls.__dictoffset__:
        attributes = vars(container)
        mirrored = {key: item for key, item in (entries if is_dict else ()) if key in attributes}  # `output.logits`
        object.__setattr__(rebuilt, "__dict__", rebuilt if attributes is container else {**attributes, **mirrored})
    return rebuilt
