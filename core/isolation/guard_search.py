"""Finds the variables that the conversion of a function may read.

The search runs no code and traces nothing, since it is made in the user's own run. It follows only the attributes
and globals whose names occur in the code that it has reached, so a value that is kept for logging is not a guard.
"""

from __future__ import annotations

import dis
import math
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..base.references import LAYER_TABLE_NAMES, WRAPPER_TYPES, iter_wrapped_objects
from ..recording.generators import find_generator
from ..source.code_objects import get_code_names, iter_nested_code
from ..source.user_code import get_module_name, is_local_class, is_local_module
from .guards import UNSET, ContainerContents, EnvironmentVariable, Guard
from .object_graph import ATOMIC_TYPES, is_data, is_traversable

_MAX_SEARCHED_ITEM_COUNT = 256  # the search does not enter the items of a longer container
_MAX_MILESTONE_COUNT = 16  # a longer sequence of numbers is data, not a list of thresholds
_IMPLICIT_NAMES = frozenset("forward training __call__ __getattr__ __getitem__ __iter__".split())
_HOOK_TABLE_NAMES = ("_forward_pre_hooks", "_forward_post_hooks")
_LOAD_OPNAMES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_OPTIONAL_ACCESSORS = frozenset(("getattr", "hasattr"))
_ENVIRONMENT_ACCESSORS = frozenset(("environ", "getenv"))

# The path of a value, the value, and the guard of the variable that holds it, if that can change.
_Reference = tuple[str, Any, Guard | None]


class _CodeReads(NamedTuple):
    attribute_names: frozenset[str]
    strings: frozenset[str]  # these may be names or keys
    numbers: frozenset[float]


class GuardSearch:
    """The guards and the random generators that are reachable from `roots`, which maps names to values."""

    def __init__(self, roots: Mapping[str, Any], api: Any, is_model_file: Callable[[str], bool]) -> None:
        self._api, self._is_model_file = api, is_model_file
        self._names = set[str](_IMPLICIT_NAMES)  # of the attributes that the model's code may read
        self._library_names = set[str]()  # of those that the methods of Paddle's layers and other classes may read
        self._keys = set[str]()  # the strings in the model's code
        self._optional_names = set[str]()  # of the attributes that the code may read even if they do not exist
        self._numbers = set[float]()  # the numeric constants in the model's code
        self._environment: dict[str, EnvironmentVariable] = {}
        self.guards: list[Guard] = []
        self.generators: list[Any] = []
        name_count = 0
        while name_count != (
            name_count := sum(map(len, (self._names, self._library_names, self._keys, self._optional_names)))
        ):
            self._visit_roots(roots)

    def list_numbers(self) -> list[float]:
        """Return the sorted numbers of the model: the constants of its code, and the values of its own guards."""
        numbers = set(self._numbers)
        for guard in self.guards:
            if not guard.is_in_framework:
                value = guard.read_value()
                items = value if type(value) in (list, tuple) else [value]
                numbers.update(_select_numbers(items if len(items) <= _MAX_MILESTONE_COUNT else ()))
        return sorted(numbers)

    def _visit_roots(self, roots: Mapping[str, Any]) -> None:
        self.guards, self.generators = [], []
        pending = deque((name, value, tuple[int, ...]()) for name, value in roots.items())
        visited: dict[int, Any] = {}  # the reference prevents reuse of the id
        guarded_slots = set()
        while pending:
            path, value, ancestor_ids = pending.popleft()
            if id(value) in visited or value is UNSET or issubclass(type(value), ATOMIC_TYPES):
                continue
            visited[id(value)], ancestor_ids = value, (*ancestor_ids, id(value))
            for name, reference, guard in self._iter_references(path, value):
                if guard is not None and (slot_key := (id(guard.slot.owner), guard.key)) not in guarded_slots:
                    guarded_slots.add(slot_key)
                    self.guards.append(guard._replace(ancestor_ids=ancestor_ids))
                pending.append((name, reference, ancestor_ids))

    def _iter_references(self, path: str, value: Any) -> Iterator[_Reference]:
        cls = type(value)
        if (generator := find_generator(value)) is not None:
            self.generators.append(generator)
        elif issubclass(cls, self._api.Tensor):
            if value.is_floating_point() or value.is_complex():
                yield _read_guard(Guard(f"{path}.stop_gradient", value, "stop_gradient", "attribute"))
        elif cls is types.FunctionType:
            yield from self._iter_function_references(path, value)
        elif issubclass(cls, WRAPPER_TYPES):
            yield from ((path + suffix, wrapped, None) for suffix, wrapped in iter_wrapped_objects(value))
        elif hasattr(cls, "dygraph_function"):  # wrapped by `to_static`
            yield path, value.dygraph_function, None
        elif issubclass(cls, types.ModuleType):
            if is_local_module(value) or self._is_model_module(value):
                yield from self._iter_instance_attributes(path, value)
        elif issubclass(cls, type):
            yield from self._iter_class_attributes(value)
        elif issubclass(cls, np.ndarray):
            yield from _guard_contents(path, value)
        else:
            yield from self._iter_items(path, value)
            if is_traversable(cls) and cls not in (list, tuple, dict):
                yield cls.__name__, cls, None
                yield from self._iter_instance_attributes(path, value)
            if issubclass(cls, self._api.nn.Layer):
                yield from self._iter_layer_members(path, value)

    def _is_model_module(self, module: Any) -> bool:
        file = vars(module).get("__file__")
        return isinstance(file, str) and self._is_model_file(file)

    def _iter_function_references(self, path: str, function: types.FunctionType) -> Iterator[_Reference]:
        names, (attribute_names, strings, numbers) = get_code_names(function.__code__), _find_reads(function.__code__)
        yield path, getattr(function, "__wrapped__", None), None
        if not self._is_model_file(function.__code__.co_filename):
            self._library_names |= attribute_names
            return
        self._names |= attribute_names
        self._keys |= strings
        self._numbers |= numbers
        if not _ENVIRONMENT_ACCESSORS.isdisjoint(names.all_names):
            for name in sorted(filter(str.isidentifier, self._keys)):  # another function may pass it a name
                variable = self._environment.setdefault(name, EnvironmentVariable(name))
                yield _read_guard(Guard(f"os.environ[{name!r}]", variable, "value", "attribute"))
        if not _OPTIONAL_ACCESSORS.isdisjoint(names.global_names):
            self._optional_names |= set(filter(str.isidentifier, strings))
            self._names |= self._keys  # another function may pass it a name
        for name in sorted(names.global_names & function.__globals__.keys()):
            yield _read_guard(Guard(name, function, name, "global"))
        for name in function.__code__.co_freevars:
            if (reference := _read_guard(Guard(name, function, name, "closure")))[1] is not UNSET:
                yield reference
        yield f"{path}.__defaults__", function.__defaults__, None

    def _get_bases(self, cls: type) -> list[type]:
        """Omit `Layer` and the standard library, whose methods name most attributes and compute nothing."""
        bases = (base for base in cls.__mro__ if base is not self._api.nn.Layer and is_traversable(base))
        return [base for base in bases if get_module_name(base) != "builtins"]

    def _select_names(self, cls: type, attributes: Mapping[str, Any]) -> set[str]:
        """Return the keys of `attributes` that the code may read from an instance of `cls`."""
        names = self._names & attributes.keys()
        return (
            names if all(map(is_local_class, self._get_bases(cls))) else names | self._library_names & attributes.keys()
        )

    def _iter_class_attributes(self, cls: type) -> Iterator[_Reference]:
        for base in self._get_bases(cls):
            for name in sorted(self._select_names(cls, vars(base))):
                value, path = vars(base)[name], f"{base.__name__}.{name}"
                yield path, value, Guard(path, base, name, "attribute") if is_data(value) else None

    def _iter_instance_attributes(self, path: str, owner: Any) -> Iterator[_Reference]:
        cls = type(owner)
        if cls.__dictoffset__:
            names = self._select_names(cls, vars(owner)) - set(LAYER_TABLE_NAMES)
            if self._is_model_class(cls):  # an attribute that is added later hides a default
                defaults = (name for base in cls.__mro__ for name in self._names & vars(base).keys())
                names |= self._optional_names | {name for name in defaults if is_data(_get_class_attribute(cls, name))}
            yield from (_read_guard(Guard(f"{path}.{name}", owner, name, "instance")) for name in sorted(names))
        for base in cls.__mro__:
            for name in sorted(self._names & vars(base).keys()) if "__slots__" in vars(base) else ():
                if isinstance(vars(base)[name], types.MemberDescriptorType):
                    yield _read_guard(Guard(f"{path}.{name}", owner, name, "attribute"))

    def _is_model_class(self, cls: type) -> bool:
        return get_module_name(cls).partition(".")[0] not in (self._api.__name__, "builtins")

    def _iter_items(self, path: str, container: Any) -> Iterator[_Reference]:
        cls = type(container)
        if issubclass(cls, dict):
            # The code names the keys that it reads from a configuration, in which other keys may change at each step.
            names = self._names | self._keys if hasattr(cls, "__getattr__") else self._keys
            if keys := sorted(name for name in names if dict.__contains__(container, name)):
                yield from (_read_guard(Guard(f"{path}[{key!r}]", container, key, "item")) for key in keys)
                return
            items: Any = dict.items(container)
        elif issubclass(cls, list | tuple | deque | set):
            items = () if issubclass(cls, set) else enumerate(container)
        else:
            return
        yield from _guard_contents(path, container)
        if len(container) <= _MAX_SEARCHED_ITEM_COUNT:
            yield from ((f"{path}[{key!r}]" if type(key) in (int, str) else path, item, None) for key, item in items)

    def _iter_layer_members(self, path: str, layer: Any) -> Iterator[_Reference]:
        attributes = vars(layer)
        for table in (attributes[name] for name in LAYER_TABLE_NAMES):
            yield from (_read_guard(Guard(f"{path}.{key}", table, key, "item")) for key in table)
        if hasattr(type(layer), "__len__"):  # such as a `LayerList`, which can grow
            yield from _guard_contents(path, attributes["_sub_layers"])
        for name in _HOOK_TABLE_NAMES:
            yield from _guard_contents(f"{path}.{name}", attributes[name])
            yield from ((f"{path}.{name}", hook, None) for hook in attributes[name].values())


@lru_cache(maxsize=1024)
def _find_reads(code: types.CodeType) -> _CodeReads:
    """Return the names of the attributes that `code` loads, and its constants."""
    codes = list(iter_nested_code(code))
    instructions = [instruction for inner in codes for instruction in dis.get_instructions(inner)]
    attribute_names = (instruction.argval for instruction in instructions if instruction.opname in _LOAD_OPNAMES)
    constants = [
        item
        for inner in codes
        for constant in inner.co_consts
        for item in (constant if isinstance(constant, tuple | frozenset) else [constant])
    ]
    # Since Python 3.14, `co_consts` lacks small integers.
    constants += (instruction.argval for instruction in instructions if instruction.opname == "LOAD_SMALL_INT")
    strings = (constant for constant in constants if type(constant) is str)
    return _CodeReads(frozenset(attribute_names), frozenset(strings), frozenset(_select_numbers(constants)))


def _select_numbers(values: Iterable[Any]) -> Iterator[float]:
    return (value for value in values if type(value) is int or (type(value) is float and math.isfinite(value)))


def _read_guard(guard: Guard) -> _Reference:
    return guard.name, guard.read_value(), guard


def _guard_contents(path: str, container: Any) -> Iterator[_Reference]:
    if ContainerContents.is_supported(container):
        yield path, None, Guard(path, ContainerContents(container), "items", "attribute")


def _get_class_attribute(cls: type, name: str) -> Any:
    return next(vars(base)[name] for base in cls.__mro__ if name in vars(base))
