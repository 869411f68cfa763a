"""Records the tensors that a call adds to, replaces in or removes from the containers and objects of its caller."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..recording.events import ValueInfo
from ..recording.observer import MISSING, Observer, iter_named_items
from ..recording.run import StateValue

_TENSOR_KINDS = ("tensor", "graph")
_MAX_DEPTH = 6
_MAX_ITEM_COUNT = 20_000  # of one container; a larger one is data, such as a vocabulary


class ArgumentItems:
    """The items of the arguments of one call, by path, as they are before the call."""

    def __init__(self, arguments: Mapping[str, Any], observer: Observer) -> None:
        self._arguments, self._observer = arguments, observer
        self._previous_items = self._collect_items()

    def record_changes(self) -> tuple[StateValue, ...]:
        """Return each item that is another object now and is or was a tensor, then the containers of those items."""
        items, changes, owner_paths = self._collect_items(), [], {}
        for path, (owner_path, _) in (self._previous_items | items).items():
            before, after = (side.get(path, ("", MISSING))[1] for side in (self._previous_items, items))
            if before is not after and any(self._observer.get_kind(item) in _TENSOR_KINDS for item in (before, after)):
                changes.append(StateValue(path, "item", self._capture_item(before), self._capture_item(after)))
                owner_paths[owner_path] = None
        for path in owner_paths:
            if path in items:
                value_info = self._observer.inspect_result(items[path][1])
                changes.append(StateValue(path, "container", value_info, value_info))
        return tuple(changes)

    def _capture_item(self, item: Any) -> ValueInfo:
        if self._observer.get_kind(item) in ("tensor", "array"):
            return self._observer.capture_output("", item)[0][1]
        return self._observer.inspect_result(item)

    def _collect_items(self) -> dict[str, tuple[str, Any]]:
        """Return the path of the owner, and the value, of each item."""
        visited: set[int] = set()
        return dict(
            item for name, value in self._arguments.items() for item in self._iter_items("", name, value, 0, visited)
        )

    def _iter_items(
        self, owner_path: str, path: str, value: Any, depth: int, visited: set[int]
    ) -> Iterator[tuple[str, tuple[str, Any]]]:
        # As a recursive closure, this would be a reference cycle that keeps the arguments and the store alive.
        yield path, (owner_path, value)
        if depth < _MAX_DEPTH and id(value) not in visited and self._is_caller_container(value):
            visited.add(id(value))
            for suffix, item in self._iter_stored_items(value):
                yield from self._iter_items(path, path + suffix, item, depth + 1, visited)

    def _iter_stored_items(self, value: Any) -> Iterable[tuple[str, Any]]:
        """Read a mapping that is not a dict by its attributes, since its `items()` may load or create tensors."""
        if isinstance(value, Mapping) and self._observer.get_kind(value) == "object":
            return ((f".{name}", item) for name, item in getattr(value, "__dict__", {}).items())
        return iter_named_items(value)

    def _is_caller_container(self, value: Any) -> bool:
        """Exclude the framework's own objects, such as an optimizer, whose tensors have generated names."""
        kind, cls = self._observer.get_kind(value), type(value)
        if kind == "container":
            return not isinstance(value, list | tuple | dict) or len(value) <= _MAX_ITEM_COUNT
        packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
        return kind == "object" and packages.isdisjoint(("paddle", __name__.partition(".")[0]))
