"""The object graph of a target: the objects and functions that it references, and the state that they read."""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..base.python_compat import (
    DICT_TYPES,
    INTERPOLATION_TYPES,
    LAZY_ANNOTATION_NAMES,
    TEMPLATE_TYPES,
    resolve_lazy_imports,
)
from ..base.references import (
    LAYER_TABLE_NAMES,
    LRU_CACHE_WRAPPER_TYPE,
    WRAPPER_TYPES,
    iter_closure_cells,
    iter_wrapped_objects,
    read_cell,
)
from ..recording.observer import MISSING, iter_named_items
from ..source.code_objects import get_code_names
from ..source.statements import read_source_text
from ..source.user_code import get_module_name, is_local_class, is_local_file, is_local_module

ATOMIC_TYPES = (bool, int, float, complex, str, bytes, types.NoneType, np.generic, enum.Enum)
_CODE_TYPES = (types.FunctionType, types.BuiltinFunctionType, types.ModuleType, type)
_STANDARD_CONTAINERS = (*DICT_TYPES, list, tuple, deque, *TEMPLATE_TYPES, *INTERPOLATION_TYPES)
# The modules whose objects make up a report, a widget or the function `Report.stepper`.
_INTERNAL_MODULES = (
    "dy2lab.api",
    "dy2lab.notebook_ext",
    *(f"dy2lab.core.{package}" for package in ("analysis", "diagnosis", "orchestration", "report")),
)


class Slot(NamedTuple):
    """A storage location outside the target's instances: a global, a class attribute or a closure cell."""

    owner: Any  # a dict, or an object that has the attribute
    name: str

    def get(self) -> Any:
        """Return the stored value, or `MISSING`."""
        if isinstance(self.owner, dict):
            return self.owner.get(self.name, MISSING)
        if type(self.owner) is types.CellType:
            return read_cell(self.owner, MISSING)
        return getattr(self.owner, self.name, MISSING)

    def set(self, value: Any) -> None:
        """Store `value`. `MISSING` deletes the entry of a dict."""
        if not isinstance(self.owner, dict):
            setattr(self.owner, self.name, value)
        elif value is MISSING:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = value

    @contextmanager
    def override_value(self, value: Any) -> Iterator[None]:
        """Store `value`, and restore the original value on exit, even if the block assigns another."""
        original = self.get()
        self.set(value)
        try:
            yield
        finally:
            self.set(original)


def is_data(value: Any) -> bool:
    """Return whether `value` is not a function, a class, a module or a descriptor."""
    return not isinstance(value, _CODE_TYPES) and not hasattr(type(value), "__get__")


class ObjectGraph:
    """The objects that are reachable from `roots`. The search is breadth first, so each gets its shortest name."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.objects: dict[int, tuple[str, Any]] = {}
        self.functions: list[types.FunctionType] = []  # those in local files
        self.slots: list[Slot] = []
        self.patches: list[Slot] = []
        self._modules: list[tuple[str, types.ModuleType]] = []
        self._names: set[str] = set()  # every name in the user's functions, since any may be a module's attribute
        self._visited_slots: set[tuple[int, str]] = set()
        self.add_roots(roots)

    def add_roots(self, roots: Mapping[str, Any]) -> None:
        """Add the objects that are reachable from `roots`, which maps names to values."""
        pending = deque(roots.items())
        while pending:
            name, value = pending.popleft()
            if id(value) not in self.objects:
                self.objects[id(value)] = name, value
                pending.extend(
                    reference
                    for reference in self._iter_references(name, value)
                    if not _has_no_references(reference[1])
                )
            if not pending:
                for prefix, module in self._modules:
                    pending.extend(
                        self._record_slots(vars(module), sorted(self._names & vars(module).keys()), f"{prefix}.")
                    )

    def find_instances(self, cls: type | tuple[type, ...]) -> Iterator[tuple[str, Any]]:
        """Return an iterator over the name and the value of each instance of `cls`."""
        return ((name, value) for name, value in self.objects.values() if issubclass(type(value), cls))

    def get_name(self, value: Any) -> str | None:
        """Return the access path of `value`, such as `Net.head.weight`, or None if it is not in the graph."""
        return self.objects.get(id(value), (None,))[0]

    def _iter_references(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, types.FunctionType):
            yield from self._iter_function_references(name, value)
        elif isinstance(value, types.ModuleType):
            if is_local_module(value):
                self._modules.append((name, value))
            elif value.__name__.partition(".")[0] == "paddle":
                yield from self._iter_patches(value, name)
                for inner in ("nn", "functional", "Tensor"):
                    yield f"{name}.{inner}", vars(value).get(inner)
        elif isinstance(value, type):
            yield from ((base.__name__, base) for base in value.__bases__)
            if not is_local_class(value):
                yield from self._iter_patches(value, name)
            elif not issubclass(value, enum.Enum):
                special_names = [key for key in vars(value) if key.startswith(("__", "_abc_", "_field"))]
                methods = [
                    key for key in special_names if callable(vars(value)[key]) and key not in LAZY_ANNOTATION_NAMES
                ]
                yield from ((f"{name}.{key}", vars(value)[key]) for key in methods)
                yield from self._record_slots(
                    value, [key for key in vars(value) if key not in special_names], f"{name}."
                )
        elif isinstance(value, WRAPPER_TYPES):
            yield from ((name + suffix, wrapped) for suffix, wrapped in iter_wrapped_objects(value))
        elif isinstance(value, types.GeneratorType):
            yield from value.gi_frame.f_locals.items() if value.gi_frame else ()
        elif hasattr(type(value), "dygraph_function"):  # wrapped by `to_static`
            yield name, value.dygraph_function
        elif is_internal_object(value):
            return
        elif not isinstance(value, (*ATOMIC_TYPES, np.ndarray)) and is_traversable(type(value)):
            yield type(value).__name__, type(value)
            for suffix, item in iter_named_items(value):
                # The path of a layer's member omits the name of its table.
                if suffix[1:] in LAYER_TABLE_NAMES and isinstance(item, dict):
                    yield from ((f"{name}.{key}", member) for key, member in item.items())
                elif not _has_no_references(item):
                    yield name + suffix, item

    def _iter_patches(self, library: type | types.ModuleType, name: str) -> Iterator[tuple[str, Any]]:
        """Record and yield the local functions that replace attributes of `library`."""
        functions = [item for item in list(vars(library).items()) if type(item[1]) is types.FunctionType]
        files = {function.__code__.co_filename for _, function in functions}
        local_files = {file for file in files if file and is_local_file(file) and read_source_text(file)}
        for key, value in functions if local_files else ():
            if value.__code__.co_filename in local_files:
                self.patches.append(Slot(library, key))
                yield f"{name}.{key}", value

    def _iter_function_references(self, name: str, function: types.FunctionType) -> Iterator[tuple[str, Any]]:
        code = function.__code__
        yield name, getattr(function, "__wrapped__", None)
        if not is_local_file(code.co_filename):
            return
        self.functions.append(function)
        names = get_code_names(code)
        self._names |= names.all_names
        yield from _iter_imported_modules(function, names.all_names)
        read_names = names.all_names if names.has_dynamic_globals else names.global_names
        used_names = sorted(read_names & function.__globals__.keys() | names.assigned_globals)
        yield from self._record_slots(
            function.__globals__, [name for name in used_names if not name.startswith("__")], ""
        )
        yield from self._record_slots(
            vars(function), [key for key in vars(function) if key != "__wrapped__"], f"{name}."
        )
        yield from self._record_slots(function, ("__defaults__", "__kwdefaults__"), f"{name}.")
        for variable, cell in iter_closure_cells(function):
            if read_cell(cell, MISSING) is not MISSING:
                yield from ((variable, value) for _, value in self._record_slots(cell, ["cell_contents"], ""))

    def _record_slots(self, owner: Any, names: Iterable[str], prefix: str) -> Iterator[tuple[str, Any]]:
        for name in names:
            if (id(owner), name) not in self._visited_slots:
                self._visited_slots.add((id(owner), name))
                if isinstance(owner, dict):
                    resolve_lazy_imports(owner, [name])
                slot = Slot(owner, name)
                value = vars(owner)[name] if isinstance(owner, type) else slot.get()
                if is_data(value) or isinstance(value, (types.FunctionType, LRU_CACHE_WRAPPER_TYPE)):
                    self.slots.append(slot)
                if value is not MISSING:
                    yield prefix + name, value


def _has_no_references(value: Any) -> bool:
    kind = _classify_leaf_type(type(value))
    return kind == "always" or (kind == "if empty" and not value)


@functools.lru_cache(maxsize=1024)
def _classify_leaf_type(cls: type) -> str:
    if issubclass(cls, ATOMIC_TYPES):
        return "always"
    return "if empty" if issubclass(cls, dict | list | tuple | set) else "never"


def is_traversable(cls: type) -> bool:
    """Return False for most standard library classes. A logger or a thread references the whole process."""
    is_stdlib_class = get_module_name(cls).partition(".")[0] in sys.stdlib_module_names and not is_local_class(cls)
    return not is_stdlib_class or issubclass(cls, _STANDARD_CONTAINERS) or cls.__name__.endswith("Namespace")


def _iter_imported_modules(function: types.FunctionType, names: frozenset[str]) -> Iterator[tuple[str, Any]]:
    """Yield the local modules that an `import` statement in `function` may name."""
    if get_code_names(function.__code__).imported_modules:
        package = function.__globals__.get("__package__")
        for name in sorted(names):
            modules = (
                sys.modules.get(module_name) for module_name in (name, name.partition(".")[0], f"{package}.{name}")
            )
            yield from ((name, module) for module in modules if module and is_local_module(module))


def is_internal_object(value: Any) -> bool:
    """Return whether `value` is a report or a widget of dy2lab's, which references a whole earlier model."""
    return get_module_name(type(value)).startswith(_INTERNAL_MODULES)
