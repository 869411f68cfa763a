"""Guards: the Python values on which a program was specialized, and a quick test of whether they have changed."""

from __future__ import annotations

import enum
import operator
import os
from collections import deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import compress, count, repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from ..recording.observer import MISSING
from .object_graph import ATOMIC_TYPES, Slot

_MAX_ITEM_COUNT = 1 << 12  # the items of a longer container are not guarded
_MAX_ARRAY_SIZE = 1 << 14
_versions = count()


class Unset(enum.Enum):
    """The value of a variable that does not exist. Unlike `MISSING`, it keeps its identity when it is pickled."""

    UNSET = enum.auto()


UNSET = Unset.UNSET


class Guard(NamedTuple):
    """A variable that conversion may read."""

    name: str  # its path, such as `self.head.weight.stop_gradient`
    owner: Any  # for "global" and "closure", the function
    key: Any
    access: Literal["instance", "item", "global", "closure", "attribute"]
    ancestor_ids: tuple[int, ...] = ()  # of the objects on its path, outermost first

    @property
    def slot(self) -> Slot:
        """The storage of the variable."""
        if self.access == "closure":
            return Slot(self.owner.__closure__[self.owner.__code__.co_freevars.index(self.key)], "cell_contents")
        if self.access == "global":
            return Slot(self.owner.__globals__, self.key)
        return Slot(vars(self.owner) if self.access == "instance" else self.owner, self.key)

    @property
    def is_in_framework(self) -> bool:
        """Whether the variable is an attribute of an instance of one of Paddle's own classes."""
        return type(self.owner).__module__.partition(".")[0] == "paddle"

    def read_value(self) -> Any:
        """Return the current value, or `UNSET`."""
        return UNSET if (value := self.slot.get()) is MISSING else value

    def write_value(self, value: Any) -> None:
        """Store `value`. `UNSET` deletes the variable."""
        if isinstance(self.slot.owner, dict):
            self.slot.set(MISSING if value is UNSET else value)
        elif value is not UNSET or type(self.owner) is EnvironmentVariable:
            self.slot.set(value)


class GuardValue(NamedTuple):
    """A guard, with the value that it had at one time."""

    guard: Guard
    value: Any


class GuardChange(NamedTuple):
    """A guard whose value differs from the one that conversion read."""

    guard: Guard
    old_value: Any
    new_value: Any


class ContainerContents:
    """The items of a list, a dict, a set or an array, as the attribute `items`, so that a guard can test them."""

    def __init__(self, container: Any) -> None:
        self.container, self._copy = container, self._copy_items(container)

    @staticmethod
    def is_supported(value: Any) -> bool:
        """Return whether `value` is a mutable container that is small enough to be compared in each call."""
        if type(value) is np.ndarray:
            return value.size <= _MAX_ARRAY_SIZE and not value.dtype.hasobject
        return issubclass(type(value), list | dict | set | deque) and len(value) <= _MAX_ITEM_COUNT

    @staticmethod
    def _copy_items(container: Any) -> Any:
        if isinstance(container, np.ndarray):
            return container.copy()
        return dict(dict.items(container)) if isinstance(container, dict) else list(container)

    @property
    def items(self) -> Any:
        """A copy of the container. It is the same object for as long as the items are unchanged."""
        if type(self._copy) is np.ndarray or self.container or self._copy:  # most are empty tables of hooks
            if not is_same_value(current := self._copy_items(self.container), self._copy, compares_items=True):
                self._copy = current
        return self._copy

    @items.setter
    def items(self, items: Any) -> None:
        container = self.container
        if isinstance(container, np.ndarray):
            container[...] = items
        else:
            container.clear()
            (container.update if isinstance(container, dict | set) else container.extend)(items)


class EnvironmentVariable:
    """The environment variable `name`, as the attribute `value`, so that a guard can test it."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def value(self) -> str | Unset:
        """The current value, or `UNSET`."""
        return os.environ.get(self._name, UNSET)

    @value.setter
    def value(self, value: str | Unset) -> None:
        if value is UNSET:
            os.environ.pop(self._name, None)
        else:
            os.environ[self._name] = value


def is_same_value(first: Any, second: Any, *, compares_items: bool = False) -> bool:
    """Return whether conversion cannot distinguish the two values. This runs no `__eq__` of a tensor or of the user.

    With `compares_items`, they are copies of one container.
    """
    if first is second:
        return True
    if type(first) is not type(second):
        return False
    if issubclass(type(first), ATOMIC_TYPES):
        return bool(first == second)
    if compares_items and type(first) is np.ndarray:
        return first.shape == second.shape and first.tobytes() == second.tobytes()
    if compares_items and type(first) is dict:
        return is_same_value((*first, *first.values()), (*second, *second.values()))
    if type(first) is tuple or compares_items:
        # The test of identity is a loop in C, and usually decides.
        return len(first) == len(second) and (
            all(map(operator.is_, first, second)) or all(map(is_same_value, first, second))
        )
    return False


class GuardSet:
    """The guards of one program, with the values that its conversion read."""

    def __init__(self, guards: Sequence[Guard], values: Sequence[Any]) -> None:
        pairs = sorted(zip(guards, values), key=lambda pair: not isinstance(pair[0].slot.owner, dict))
        self._guards, self._values = [guard for guard, _ in pairs], [value for _, value in pairs]
        slots = [guard.slot for guard in self._guards]
        self._dicts = [slot.owner for slot in slots if isinstance(slot.owner, dict)]
        self._objects = [slot.owner for slot in slots[len(self._dicts) :]]
        self._dict_keys = [slot.name for slot in slots[: len(self._dicts)]]
        self._attribute_names = [slot.name for slot in slots[len(self._dicts) :]]
        self._latest_values = self._values
        self._changes: dict[int, Hashable] = {}  # a token for the latest value of each changed guard, by index
        self.state: Hashable = frozenset()  # equal for equal values of all guards; `update_state` sets it

    def update_state(self) -> list[Guard]:
        """Read every guard, and return those that have changed since the last call, except back to the old value."""
        # This runs in every call of the user's, so the loops are in C.
        values = [
            *map(dict.get, self._dicts, self._dict_keys, repeat(UNSET)),
            *map(getattr, self._objects, self._attribute_names, repeat(UNSET)),
        ]
        previous, self._latest_values = self._latest_values, values
        indices = compress(count(), map(operator.is_not, values, previous))
        changed_indices = [index for index in indices if not is_same_value(values[index], previous[index])]
        for index in changed_indices:
            value, is_contents = values[index], type(self._guards[index].owner) is ContainerContents
            if is_same_value(value, self._values[index], compares_items=is_contents):
                self._changes.pop(index, None)
            else:
                self._changes[index] = (value,) if issubclass(type(value), ATOMIC_TYPES) else next(_versions)
        if changed_indices:
            self.state = frozenset(self._changes.items())
        return [self._guards[index] for index in changed_indices if index in self._changes]

    def get_values(self) -> list[GuardValue]:
        """Return every guard with the value that it had at the last `update_state`."""
        return list(map(GuardValue, self._guards, self._latest_values))

    def get_changes(self) -> tuple[GuardChange, ...]:
        """Return the guards that differed from their old values at the last `update_state`."""
        return tuple(
            GuardChange(self._guards[index], self._values[index], self._latest_values[index])
            for index in sorted(self._changes)
        )

    def exclude_guards(self, guards: Collection[Guard]) -> GuardSet:
        """Return a set with the same old values, without `guards`."""
        excluded_ids = set(map(id, guards))
        is_kept = [id(guard) not in excluded_ids for guard in self._guards]
        return GuardSet(list(compress(self._guards, is_kept)), list(compress(self._values, is_kept)))


@contextmanager
def revert_changes(changes: Sequence[GuardChange]) -> Iterator[None]:
    """Give each guard of `changes` its old value for the duration of the block."""
    with ExitStack() as stack:
        for guard, old_value, _ in changes:
            stack.callback(guard.write_value, guard.read_value())
            guard.write_value(old_value)
        yield
