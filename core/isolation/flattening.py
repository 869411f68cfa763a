"""Flattens nested arguments and results in the order of an export."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..base.errors import Dy2labError
from ..base.python_compat import DICT_TYPES
from ..recording.observer import iter_named_items
from .signature import get_parameter_names
from .tree_utils import iter_named_leaves


def flatten_in_export_order(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of `value` with their paths, in the order of an export, which sorts dicts by key."""
    if isinstance(value, DICT_TYPES):
        try:
            value = dict(sorted(value.items(), key=lambda item: item[0]))
        except TypeError:
            raise Dy2labError(
                f"An export orders a dict by key, and the keys of `{name}` cannot be sorted. Use keys of one type."
            ) from None
    if isinstance(value, list | tuple | deque | dict):
        for suffix, item in iter_named_items(value):
            yield from flatten_in_export_order(name + suffix, item)
    else:
        yield from iter_named_leaves(name, value)


def flatten_arguments(
    target: Any, arguments: Sequence[Any], leaf_type: Any, keywords: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return each leaf of type `leaf_type` in the positional `arguments` of `target`, then in `keywords`, by path."""
    named_arguments = [*zip(get_parameter_names(target, len(arguments)), arguments), *sorted((keywords or {}).items())]
    return {
        path: leaf
        for pair in named_arguments
        for path, leaf in flatten_in_export_order(*pair)
        if isinstance(leaf, leaf_type)
    }
