"""Inspects the values of a running model without executing any of the model's code."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import io
import types
from collections import deque
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np

from ...kernels.arrays import get_dtype_name
from ..base.python_compat import DICT_TYPES, SENTINEL_TYPES, get_template_fields
from .events import MAX_LEAF_COUNT, ItemNumbers, Leaves, ValueInfo, ValueKind
from .framework import ObservableFramework
from .store import StoreWriter, encode_number_key

MISSING: Any = object()
PENDING_PROBE_KEY = "?"  # the key of a value that has no data until the program runs
_MAX_YIELD_COUNT = 1000  # a returned iterator may be infinite
_MAX_READ_ITEM_COUNT = 32
_PICKLE_PROTOCOL = 4  # the highest protocol that gives buffers as bytes
_TEXT_TYPES = (str, bytes, types.NoneType, types.EllipsisType, range, enum.Enum, np.dtype, *SENTINEL_TYPES)
_CALLABLE_TYPES = (types.FunctionType, types.BuiltinFunctionType, types.MethodType, type, np.ufunc, type(np.sum))
_FIELD_DESCRIPTOR_TYPES = (types.MemberDescriptorType, type(ValueInfo.kind))  # slots and the fields of named tuples
_SEQUENCE_TYPES = (list, tuple, deque)


class Observer:
    """Converts values to `ValueInfo`, and writes their data to the store."""

    def __init__(self, framework: ObservableFramework, writer: StoreWriter) -> None:
        self.framework, self._writer = framework, writer
        self.is_converting = False
        self.values_to_probe: list[Any] = []  # one for each PENDING_PROBE_KEY, in order
        self._kinds: dict[type, ValueKind] = {}

    def get_kind(self, value: object) -> ValueKind:
        """Return the kind of `value`."""
        cls = type(value)
        kind = self._kinds.get(cls)
        if kind is None:
            kind = self._kinds[cls] = self.framework.classify_type(cls) or _classify_type(cls)
        return kind

    def inspect_value(self, value: Any) -> ValueInfo:
        """Return the description of `value`, without the data of a tensor or an array."""
        if value is MISSING:
            return ValueInfo("undefined", "unset")
        kind, name = self.get_kind(value), type(value).__name__
        if kind in ("tensor", "graph"):
            return self.framework.inspect_tensor(value)
        if kind == "number":
            number = _convert_to_builtin_number(value)
            return ValueInfo(kind, name, repr(number), key=encode_number_key(number))
        if kind == "array":
            return ValueInfo(kind, name, dtype=get_dtype_name(value.dtype), shape=value.shape, identity=id(value))
        if kind == "layer":
            mode, is_training = self.framework.describe_mode(value), vars(value).get("training")
            return ValueInfo(kind, name, mode, identity=id(value), is_training=is_training)
        if kind == "callable":
            module_name = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
            return ValueInfo(kind, name, f"{module_name}.{getattr(value, '__name__', '')}")
        if kind == "container":
            if isinstance(value, (*_SEQUENCE_TYPES, *DICT_TYPES)) and self.framework.is_partly_in_graph(value):
                return ValueInfo("graph-list", name, identity=id(value))
            return ValueInfo(kind, name, _describe_contents(value), identity=id(value))
        return ValueInfo(kind, name, _format_value(value) if kind == "text" else "", identity=id(value))

    def inspect_result(self, value: Any) -> ValueInfo:
        """Describe a value that outlives its call, without dereferencing a graph value of a finished conversion."""
        return (
            ValueInfo("graph", type(value).__name__) if self.get_kind(value) == "graph" else self.inspect_value(value)
        )

    def read_array(self, value: Any, value_info: ValueInfo) -> np.ndarray | None:
        """Return the numeric data of an eager tensor or an array, or None if `value` has none."""
        array = (
            value
            if value_info.kind == "array"
            else self.framework.get_host_array(value)
            if value_info.kind == "tensor"
            else None
        )
        return array if array is not None and _is_numeric(array) else None

    def capture_value(self, name: str, value: Any, *, last_item_only: bool = False) -> Leaves:
        """Record an intermediate `value` and its items. `last_item_only` limits a sequence to its last item."""
        leaves: list[tuple[str, ValueInfo]] = []
        if last_item_only and isinstance(value, _SEQUENCE_TYPES) and value:
            leaves.append((name, self.inspect_value(value)))
            name, value = f"{name}[{len(value) - 1}]", value[-1]
        self._collect_leaves(name, value, leaves, self._store_intermediate, MAX_LEAF_COUNT)
        return tuple(leaves)

    def capture_output(self, name: str, value: Any) -> Leaves:
        """Record an output `value` and all its items, regardless of the store's budget."""
        leaves: list[tuple[str, ValueInfo]] = []
        self._collect_leaves(name, value, leaves, self._store_output, None)
        return tuple(leaves)

    def _collect_leaves(
        self,
        name: str,
        value: Any,
        leaves: list[tuple[str, ValueInfo]],
        store_value: Callable[[Any, ValueInfo], str | None],
        max_leaf_count: int | None,
        ancestor_ids: tuple[int, ...] = (),
    ) -> None:
        is_output = max_leaf_count is None
        value = _unwrap_result(value) if is_output else value
        value_info = self.inspect_result(value) if is_output else self.inspect_value(value)
        if value_info.dtype is not None:
            value_info = value_info._replace(key=store_value(value, value_info))
        leaves.append((name, value_info))
        if (value_info.kind == "container" or (is_output and value_info.kind == "object")) and id(
            value
        ) not in ancestor_ids:
            for suffix, item in islice(self._get_items(value, value_info), max_leaf_count):
                if max_leaf_count is None or len(leaves) < max_leaf_count:
                    self._collect_leaves(
                        name + suffix, item, leaves, store_value, max_leaf_count, (*ancestor_ids, id(value))
                    )

    def _get_items(self, value: Any, value_info: ValueInfo) -> Iterable[tuple[str, Any]]:
        if self.get_kind(value) == "tensor":
            return ((f".{name}()", component) for name, component in self.framework.split_sparse(value).items())
        return iter_named_items(value) if value_info.kind == "container" else _get_object_state(value)

    def _store_intermediate(self, value: Any, value_info: ValueInfo) -> str | None:
        if self.is_converting and value_info.is_tensor:
            if not self.framework.can_probe(value):
                return None
            self.values_to_probe.append(value)
            return PENDING_PROBE_KEY
        return self._store_array(value, value_info, ignore_budget=False)

    def _store_output(self, value: Any, value_info: ValueInfo) -> str | None:
        return self._store_array(value, value_info, ignore_budget=True)

    def _store_array(self, value: Any, value_info: ValueInfo, *, ignore_budget: bool) -> str | None:
        array = self.read_array(value, value_info)
        return None if array is None else self._writer.write_array(array, ignore_budget=ignore_budget)

    def get_mutation_version(self, value: Any) -> object:
        """Return a tensor's in-place version, a layer's `training` flag or a container's length; otherwise None."""
        kind = self.get_kind(value)
        if kind == "tensor":
            return self.framework.get_inplace_version(value)
        if kind == "layer":
            return value.training
        return len(value) if isinstance(value, list | dict | set | deque) else None

    def get_stored_attribute(self, owner: Any, name: str) -> Any:
        """Return `owner.name` if it is stored data. Return MISSING for a method, a property or a tensor's attribute."""
        if isinstance(owner, types.ModuleType):
            return vars(owner).get(name, MISSING)
        kind = self.get_kind(owner)
        if isinstance(owner, type):
            class_attribute = next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), MISSING)
            return MISSING if hasattr(type(class_attribute), "__get__") else class_attribute
        if kind not in ("layer", "object", "container"):
            return MISSING
        if name in (instance_attributes := getattr(owner, "__dict__", None) or {}):
            return instance_attributes[name]
        if kind == "layer" and (member := self.framework.get_member(owner, name)) is not None:
            return member
        type_attribute = getattr(type(owner), name, MISSING)
        if isinstance(type_attribute, _FIELD_DESCRIPTOR_TYPES):
            return getattr(owner, name, MISSING)
        return MISSING if hasattr(type(type_attribute), "__get__") else type_attribute


def iter_named_items(value: Any) -> Iterable[tuple[str, Any]]:
    """Return the items of a container or the attributes of an object, each with a suffix such as `[0]` or `.name`."""
    if isinstance(value, Mapping):
        return ((f"[{_format_value(key)}]", item) for key, item in value.items())
    if isinstance(value, _SEQUENCE_TYPES):
        return ((f"[{index}]", item) for index, item in enumerate(value))
    if (template_fields := get_template_fields(value)) is not None:
        return ((f".{name}", item) for name, item in template_fields.items())
    if dataclasses.is_dataclass(value):
        return ((f".{field.name}", getattr(value, field.name, None)) for field in dataclasses.fields(value))
    fields = {} if isinstance(value, types.ModuleType) else getattr(value, "__dict__", {})
    slots = (slot for cls in type(value).__mro__ if "__slots__" in vars(cls) for slot in vars(cls).values())
    slot_names = (slot.__name__ for slot in slots if isinstance(slot, types.MemberDescriptorType))
    fields = {**fields, **{name: getattr(value, name) for name in slot_names if hasattr(value, name)}}
    return ((f".{name}", item) for name, item in fields.items())


def read_item_numbers(value: Any) -> ItemNumbers | None:
    """Return the numbers in `value` by index or key, or None if it is not a small list, tuple or dict."""
    # Methods of the base classes are used, since those of a subclass are the model's code.
    base: Any = next((cls for cls in (dict, list, tuple) if issubclass(type(value), cls)), None)
    if base is None or base.__len__(value) > _MAX_READ_ITEM_COUNT:
        return None
    items = list(dict.items(value) if base is dict else enumerate(base.__iter__(value)))
    if any(type(key) not in (int, str) for key, _ in items):
        return None
    return tuple((key, item if type(item) in (bool, int, float) else None) for key, item in items)


def _unwrap_result(result: Any) -> Any:
    """Return the values of a closure, an iterator or an object array as a list or dict. This consumes an iterator."""
    if isinstance(result, types.FunctionType):
        closure = inspect.getclosurevars(result).nonlocals
        return {name: value for name, value in closure.items() if hasattr(value, "shape")} or result
    if isinstance(result, Iterator | KeysView | ValuesView | ItemsView) and not isinstance(result, io.IOBase):
        return drain_iterator(result)
    if isinstance(result, np.ndarray) and not _is_numeric(result):
        return result.astype(str).tolist() if result.dtype.kind in "Mm" else result.tolist()
    return result


def drain_iterator(iterator: Iterable[Any]) -> list[Any]:
    """Return the first items of an iterator that the model returned. This runs the model's code."""
    return list(islice(iterator, _MAX_YIELD_COUNT))


def _convert_to_builtin_number(value: Any) -> bool | int | float | complex:
    """Return `value` as an exact built-in type, whose `repr` can be parsed."""
    if isinstance(value, np.inexact):  # `item` does not convert a `longdouble`
        return complex(value) if isinstance(value, np.complexfloating) else float(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):
        return value if isinstance(value, bool) else int.__int__(value)
    return float.__float__(value) if isinstance(value, float) else complex(value.real, value.imag)


def _is_numeric(array: np.ndarray) -> bool:
    return array.dtype.kind not in "OUSTMm" and not array.dtype.names


def _get_object_state(value: Any) -> Iterable[tuple[str, Any]]:
    """Return the items of `value`. An object without any, such as a `Decimal`, gives its arguments for pickle."""
    if isinstance(value, PurePath):  # its attributes are caches
        return [(".parts", value.parts)]
    if items := list(iter_named_items(value)):
        return items
    try:
        _, arguments, *state = value.__reduce_ex__(_PICKLE_PROTOCOL)
    except Exception:  # the exception type depends on the class
        return ()
    return [(".__reduce__()", (arguments, state[:1]))]


def _classify_type(cls: type) -> ValueKind:
    if issubclass(cls, (*_TEXT_TYPES, set, frozenset, np.timedelta64)):
        return "text"
    if issubclass(cls, bool | int | float | complex | np.number | np.bool_):
        return "number"
    if issubclass(cls, np.ndarray):
        return "array"
    if issubclass(cls, _CALLABLE_TYPES):
        return "callable"
    return (
        "container" if issubclass(cls, (*_SEQUENCE_TYPES, *DICT_TYPES)) or dataclasses.is_dataclass(cls) else "object"
    )


def _format_value(value: object) -> str:
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_format_value, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_format_value, value)) + ")"
    # Only these types have a `repr` that runs no model code and is equal in two processes.
    has_stable_repr = isinstance(value, (*_TEXT_TYPES, int, float, np.number)) or hasattr(type(value), "__members__")
    return repr(value) if has_stable_repr else f"<{type(value).__name__}>"


def _describe_contents(value: Any) -> str:
    if not hasattr(value, "__len__"):
        return type(value).__name__
    if isinstance(value, DICT_TYPES) and 0 < len(value) <= 8:
        return "keys " + ", ".join(sorted(map(_format_value, value)))
    return "1 item" if len(value) == 1 else f"{len(value)} items"
