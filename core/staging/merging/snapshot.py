"""Snapshots of the mutable state that code can reach, used to detect, undo and merge its changes.

Variables are closure cells, so they are handled like attributes, dict entries and list contents.
"""

from __future__ import annotations

import argparse
import enum
import functools
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterable
from operator import is_
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ...base.python_compat import FROZEN_DICT_TYPES, LAZY_ANNOTATION_NAMES, get_template_fields, resolve_lazy_imports
from ...base.references import LAYER_TABLE_NAMES, WRAPPER_TYPES, iter_closure_cells, iter_wrapped_objects, read_cell
from ...ir.builder import activate_builder, tracing_state
from ...source.code_objects import iter_nested_code
from ...source.user_code import is_convertible_class, is_convertible_file, is_convertible_module
from ...tensor.nn.layer import Layer
from ...tensor.tensor import Tensor
from ...transform.errors import ConversionError
from ..symbolic import UNDEFINED, Symbolic, SymbolicItems, is_layer
from ..user_code import get_class_member

_ATOMIC_TYPES = frozenset((type(None), bool, int, float, complex, str, bytes, range, type(...), np.dtype))
_MAX_COPIED_ARRAY_SIZE = 1 << 16  # in elements; a larger array is compared by checksum and cannot be restored
CONTENTS = "contents"


class Contents(tuple):
    """The items of a list or deque at one point in time."""


class Slot:
    """A storage location: a closure cell, a dict entry, an attribute, or the contents of a list or set."""

    __slots__ = ("is_attribute", "key", "owner")

    def __init__(self, owner: Any, key: Any = CONTENTS, is_attribute: bool = False) -> None:
        self.owner, self.key, self.is_attribute = owner, key, is_attribute

    def __hash__(self) -> int:
        return hash((id(self.owner), self.key))

    def __eq__(self, other: Any) -> bool:
        return self.owner is other.owner and (self.key is other.key or self.key == other.key)

    def get_storage_dict(self) -> dict[Any, Any] | None:
        """Return the dict that stores this slot, or None if it is not stored in a dict."""
        if not self.is_attribute:
            return self.owner if isinstance(self.owner, dict) else None
        instance_dict = getattr(self.owner, "__dict__", None)
        if is_layer(self.owner) and instance_dict:
            return next(
                (instance_dict[table] for table in LAYER_TABLE_NAMES if self.key in instance_dict.get(table, ())),
                instance_dict,
            )
        return (
            instance_dict if type(instance_dict) is dict and self.key not in _get_slot_names(type(self.owner)) else None
        )

    def get(self) -> Any:
        """Return the stored value, or `UNDEFINED`."""
        if (storage := self.get_storage_dict()) is not None:
            return dict.get(storage, self.key, UNDEFINED)
        if isinstance(self.owner, type):
            return vars(self.owner).get(self.key, UNDEFINED)
        if self.is_attribute:
            return getattr(self.owner, self.key, UNDEFINED)
        if type(self.owner) is CellType:
            return get_cell_value(self.owner)
        return frozenset(self.owner) if isinstance(self.owner, set) else Contents(self.owner)

    def apply_class_default(self, value: Any) -> Any:
        """Return `value`, or the class attribute that a lookup finds if `value` is `UNDEFINED`."""
        if value is not UNDEFINED or not self.is_attribute or isinstance(self.owner, type):
            return value
        default = get_class_member(type(self.owner), self.key, UNDEFINED)
        if type(default) is FunctionType:
            return MethodType(default, self.owner)
        return UNDEFINED if hasattr(type(default), "__get__") else default

    def contains_value(self, value: Any) -> bool:
        """Return whether the slot stores `value` or, for a list, has it as an item."""
        stored_value = self.get()
        return any(item is value for item in stored_value) if type(stored_value) is Contents else stored_value is value

    def set(self, value: Any) -> None:
        """Store `value`, or delete the stored value if `value` is `UNDEFINED`."""
        owner, storage = self.owner, self.get_storage_dict()
        if isinstance(owner, Layer) and storage is vars(owner) and isinstance(value, (Tensor, Layer)):
            Layer.__setattr__(owner, self.key, value)
        elif storage is not None and value is UNDEFINED:
            storage.pop(self.key, None)
        elif storage is not None:
            storage[self.key] = value
        elif type(owner) is CellType or self.is_attribute:
            base_class: Any = type if isinstance(owner, type) else object
            name = self.key if self.is_attribute else "cell_contents"
            base_class.__setattr__(owner, name, value)
            if value is UNDEFINED:
                base_class.__delattr__(owner, name)
        elif not isinstance(value, (tuple, frozenset)):
            raise ConversionError("A set is changed under a tensor condition.", "Keep its members in a list.")
        else:
            replace_contents(owner, value)


def replace_contents(container: Any, items: Any) -> None:
    """Replace the items of the list, deque, set or dict `container` in place."""
    if isinstance(container, dict):  # a subclass may override or reject each of its methods
        base: Any = OrderedDict if isinstance(container, OrderedDict) else dict
        base.clear(container)
        for key, item in items.items():
            base.__setitem__(container, key, item)
    else:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(items)


def read_entries(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """Return the stored entries of `mapping` in order, without calling a method that a subclass overrides."""
    if type(mapping) is dict:
        return mapping.copy()
    keys = OrderedDict.__iter__(mapping) if isinstance(mapping, OrderedDict) else dict.__iter__(mapping)
    return {key: dict.__getitem__(mapping, key) for key in keys}


def get_cell_value(cell: CellType) -> Any:
    """Return the contents of `cell`, or `UNDEFINED` if it is empty."""
    return read_cell(cell, UNDEFINED)


@functools.lru_cache(maxsize=512)
def _get_slot_names(cls: type) -> tuple[str, ...]:
    members = (item for base in cls.__mro__ if is_convertible_class(base) for item in vars(base).items())
    return tuple(name for name, member in members if type(member).__name__ == "member_descriptor")


def is_attribute_container(cls: type) -> bool:
    """Return whether the converter treats the attributes of a `cls` instance as its complete state."""
    return _is_attribute_container(cls, tracing_state.frontend.container_types)


@functools.lru_cache(maxsize=512)
def _is_attribute_container(cls: type, container_types: tuple[type, ...]) -> bool:
    if issubclass(cls, (type, enum.Enum, Tensor, tuple, str, int, float, *FROZEN_DICT_TYPES)):
        return False
    return issubclass(
        cls, (Layer, *container_types, Symbolic, SimpleNamespace, argparse.Namespace)
    ) or is_convertible_class(cls)


def get_attributes(item: Any) -> dict[str, Any]:
    """Return the instance attributes of `item`, including `__slots__` and a layer's parameters and sublayers."""
    attribute_values = dict(getattr(item, "__dict__", ()))
    if is_layer(item):
        attribute_values.pop("_non_persistable", None)
        for table in LAYER_TABLE_NAMES:
            attribute_values.update(attribute_values.pop(table, ()))
    for name in _get_slot_names(type(item)):
        if hasattr(item, name):
            attribute_values[name] = getattr(item, name)
    return attribute_values


@functools.lru_cache(maxsize=1024)
def _get_global_names(code: CodeType) -> frozenset[str]:
    return frozenset(name for inner_code in iter_nested_code(code) for name in inner_code.co_names)


def list_slots(item: Any) -> list[Slot] | None:
    """Return the slots of `item`, or None if it cannot be modified in place."""
    if isinstance(item, (list, deque, CellType)):
        return [Slot(item)]
    if isinstance(item, dict):
        return [Slot(item, key) for key in item]
    has_attribute_slots = is_attribute_container(type(item)) and not isinstance(item, Symbolic)
    return [Slot(item, name, is_attribute=True) for name in get_attributes(item)] if has_attribute_slots else None


def has_identical_items(current: Any, recorded: Any) -> bool:
    """Return whether two sequences or dicts contain identical objects in the same order."""
    if len(current) != len(recorded) or not all(map(is_, current, recorded)):
        return False
    return not isinstance(current, dict) or all(map(is_, dict.values(current), recorded.values()))


def _get_array_state(array: np.ndarray) -> bytes | int:
    return array.tobytes() if array.size <= _MAX_COPIED_ARRAY_SIZE else zlib.crc32(array.ravel("K").view("uint8").data)


class Snapshot:
    """The state of every mutable object reachable from `roots`, except through `excluded_slots`."""

    def __init__(self, roots: Iterable[Any], excluded_slots: Iterable[Slot] = ()) -> None:
        self.reachable: dict[int, Any] = {}
        self.layers: list[Any] = []
        self._slots: dict[Slot, Any] = {}
        self._containers: list[tuple[Any, Any]] = []
        self._objects: list[tuple[Any, dict[str, Any]]] = []
        self._layer_state: list[tuple[Any, Any]] = []  # the attribute tables of each layer
        self._arrays: list[tuple[np.ndarray, bytes | int]] = []
        self._namespaces: dict[
            int, tuple[set[str], dict[str, Any]]
        ] = {}  # the recorded globals, and the modules among them
        excluded_values = {slot: slot.get() for slot in excluded_slots}
        for slot, value in excluded_values.items():
            slot.set(type(value)() if isinstance(value, (Contents, frozenset)) else None)
        self._parents: dict[int, int] = {}
        pending = [(0, roots)]
        while pending:
            parent, items = pending.pop()
            for item in items:
                if type(item) not in _ATOMIC_TYPES and id(item) not in self.reachable:
                    self.reachable[id(item)], self._parents[id(item)] = item, parent
                    if not isinstance(item, Tensor):
                        pending.append((id(item), self._record_item(item)))
        for slot, value in excluded_values.items():
            slot.set(value)

    def __contains__(self, item: Any) -> bool:
        return id(item) in self.reachable

    def _record_slot(self, slot: Slot) -> Any:
        value = self._slots[slot] = slot.get()
        return value

    def _record_item(self, item: Any) -> Iterable[Any]:
        """Record the state of `item`, and return the objects that it references."""
        item_type = type(item)
        if item_type is CellType:
            return (self._record_slot(Slot(item)),)
        if item_type is FunctionType:
            defaults = (*(item.__defaults__ or ()), *(item.__kwdefaults__ or {}).values())
            return (*(cell for _, cell in iter_closure_cells(item)), *defaults, *self._record_globals(item))
        if item_type is SymbolicItems:
            return item.item.list_constants()
        referenced_values: list[Any] = []
        if isinstance(item, (list, deque, set, dict)):
            self._containers.append((item, read_entries(item) if isinstance(item, dict) else list(item)))
            referenced_values += dict.values(item) if isinstance(item, dict) else item
        elif isinstance(item, tuple):
            referenced_values += item
        elif isinstance(item, FROZEN_DICT_TYPES):
            referenced_values += item.values()
        elif (fields := get_template_fields(item)) is not None:
            referenced_values += fields.values()
        if isinstance(item, type):
            members = (
                [name for name in vars(item) if not name.startswith("_abc") and name not in LAZY_ANNOTATION_NAMES]
                if is_convertible_class(item)
                else ()
            )
            return (
                (*item.__bases__, *(self._record_slot(Slot(item, name, True)) for name in members)) if members else ()
            )
        if is_attribute_container(item_type):
            return (*referenced_values, item_type, *self._record_object(item))
        if isinstance(item, np.ndarray) and not item.dtype.hasobject:
            self._arrays.append((item, _get_array_state(item)))
        return referenced_values or _get_wrapped_objects(item)

    def _record_object(self, item: Any) -> Iterable[Any]:
        attribute_values = get_attributes(item)
        if not isinstance(item, Symbolic):
            self._objects.append((item, attribute_values))
        if is_layer(item):
            self.layers.append(item)
            instance_dict = vars(item)
            tables = (
                instance_dict,
                *(instance_dict[name] for name in (*LAYER_TABLE_NAMES, "_non_persistable") if name in instance_dict),
            )
            self._layer_state.append((item, [(table, table.copy()) for table in tables]))
        return attribute_values.values()

    def _record_globals(self, function: FunctionType) -> list[Any]:
        if not is_convertible_file(function.__code__.co_filename):
            return []
        names, global_values = _get_global_names(function.__code__), []
        namespaces = [function.__globals__]
        for namespace in namespaces:
            recorded_names, modules = self._namespaces.setdefault(id(namespace), (set(), {}))
            if new_names := names - recorded_names:  # the functions of a module share most of their names
                recorded_names |= new_names
                with activate_builder(None):  # an imported module's own tensors are not part of the program
                    resolve_lazy_imports(namespace, new_names)
                for name in new_names:
                    value = self._slots[Slot(namespace, name)] = namespace.get(name, UNDEFINED)
                    global_values.append(value)
                    if type(value) is ModuleType and is_convertible_module(value):
                        modules[name] = vars(value)
            for name in modules.keys() & names:
                if not any(modules[name] is visited_namespace for visited_namespace in namespaces):
                    namespaces.append(modules[name])
        return global_values

    def find_links_to(self, targets: Iterable[Any]) -> list[tuple[Slot, Any]]:
        """Return the slots on the paths from the roots to `targets`, each with its recorded value."""
        path_ids: set[int] = set()
        for key in map(id, targets):
            while key in self._parents and key not in path_ids:
                path_ids.add(key)
                key = self._parents[key]
        links = [(slot, value) for slot, value in self._slots.items() if id(value) in path_ids]
        for owner, referenced_values in (*self._containers, *self._objects):
            is_keyed, is_object = type(referenced_values) is dict, not isinstance(owner, (dict, list, deque, set))
            pairs = referenced_values.items() if is_keyed else ((CONTENTS, value) for value in referenced_values)
            links += [(Slot(owner, key, is_object), value) for key, value in pairs if id(value) in path_ids]
        return links

    def find_changes(self) -> dict[Slot, Any]:
        """Return the current value of each slot that differs from the snapshot."""
        changed = {slot: current for slot, recorded in self._slots.items() if (current := slot.get()) is not recorded}
        for slot in [
            slot for slot, current in changed.items() if type(current) is ModuleType and type(slot.owner) is dict
        ]:
            del changed[slot]  # an import has loaded a sub-module
        for container, recorded in self._containers:
            if isinstance(container, set):
                changed |= {Slot(container): frozenset(container)} if container != set(recorded) else {}
            elif not has_identical_items(container, recorded):
                is_dict = isinstance(container, dict)
                changed |= (
                    _find_changed_slots(container, container, recorded)
                    if is_dict
                    else {Slot(container): Contents(container)}
                )
        for item, recorded in self._objects:
            if not has_identical_items(current := get_attributes(item), recorded):
                changed |= _find_changed_slots(item, current, recorded)
        return changed

    def get_dict_keys(self) -> dict[int, tuple[Any, ...]]:
        """Return the current keys of each reachable dict, by the dict's id."""
        return {id(container): tuple(container) for container, _ in self._containers if isinstance(container, dict)}

    def undo_changes(self, changes: dict[Slot, Any]) -> None:
        """Restore the recorded state. `changes` must be the complete result of `find_changes`."""
        owners = {id(slot.owner) for slot in changes}
        for slot in changes:
            if slot in self._slots:
                slot.set(self._slots[slot])
        for item, recorded in self._objects:
            if id(item) in owners and not is_layer(item):
                for slot in _find_changed_slots(item, get_attributes(item), recorded):
                    slot.set(recorded.get(slot.key, UNDEFINED))
        tables = [pair for layer, pairs in self._layer_state if id(layer) in owners for pair in pairs]
        for container, recorded in (*tables, *(pair for pair in self._containers if id(pair[0]) in owners)):
            replace_contents(container, recorded)

    def restore_key_orders(self) -> None:
        """Undo the reordering of dicts whose items are otherwise unchanged."""
        for container, recorded in self._containers:
            if isinstance(container, dict) and not has_identical_items(container, recorded):
                replace_contents(container, recorded)

    def roll_back(self) -> dict[Slot, Any]:
        """Restore the recorded state, and return the changes that were undone."""
        changes = self.find_changes()
        self.undo_changes(changes)
        return changes

    def reject_modified_arrays(self) -> None:
        """Raise `ConversionError` if a recorded NumPy array was modified; a small array is restored first."""
        for array in self.restore_modified_arrays():
            self.reject_array_write(array)

    def restore_modified_arrays(self) -> list[np.ndarray]:
        """Return the recorded NumPy arrays that were modified, and restore the small ones."""
        modified = [(array, recorded) for array, recorded in self._arrays if _get_array_state(array) != recorded]
        for array, recorded in modified:
            if isinstance(recorded, bytes):
                array[...] = np.frombuffer(recorded, array.dtype).reshape(array.shape)
        return [array for array, _ in modified]

    def reject_array_write(self, array: np.ndarray) -> None:
        """Raise `ConversionError` if `array` or its base is in the snapshot.

        Call it before an item assignment, because a large array cannot be restored.
        """
        if array in self or (array.base is not None and array.base in self):
            raise ConversionError(
                "A NumPy array is written under a tensor condition, which the program cannot repeat.",
                "Make it a tensor.",
            )


def _find_changed_slots(owner: Any, current: dict[Any, Any], recorded: dict[Any, Any]) -> dict[Slot, Any]:
    values = {key: dict.get(current, key, UNDEFINED) for key in (*current, *recorded)}
    return {
        Slot(owner, key, current is not owner): new_value
        for key, new_value in values.items()
        if new_value is not recorded.get(key, UNDEFINED)
    }


def _get_wrapped_objects(item: Any) -> Iterable[Any]:
    """Return the objects that a library callable, property or slice references."""
    if isinstance(item, WRAPPER_TYPES):
        return [wrapped for _, wrapped in iter_wrapped_objects(item)]
    if isinstance(item, BuiltinMethodType):  # such as `items.append`
        return (item.__self__,)
    return (getattr(item, "__wrapped__", None),) if callable(item) else ()
