"""Reads the argument `inputs`, which is any iterable of calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from ..base.errors import Dy2labError

MAX_ITERATOR_CALL_COUNT = 1000  # an iterator may be infinite

_EXPECTATION = "`inputs` must be an iterable with a tuple of arguments for each call, such as `[(x,), (y,)]`"


def collect_calls(inputs: Any) -> list[tuple[Any, ...]]:
    """Return the positional arguments of each call in `inputs`, such as a list, a generator or a `DataLoader`."""
    if not isinstance(inputs, Iterable) or isinstance(inputs, str | Mapping) or hasattr(inputs, "dtype"):
        raise Dy2labError(f"{_EXPECTATION}; got a value of type {type(inputs).__name__}.")
    is_sequence = isinstance(inputs, list | tuple)
    calls = list(inputs if is_sequence else islice(inputs, MAX_ITERATOR_CALL_COUNT + 1))
    if not is_sequence and len(calls) > MAX_ITERATOR_CALL_COUNT:
        raise Dy2labError(
            f"`inputs` yields more than {MAX_ITERATOR_CALL_COUNT} calls. Select some with `itertools.islice`, "
            "or run the loop under `watch_conversions`."
        )
    if not calls:
        raise Dy2labError(f"{_EXPECTATION}; got no calls.")
    for index, call in enumerate(calls):
        if not isinstance(call, tuple | list):
            raise Dy2labError(f"{_EXPECTATION}; got a value of type {type(call).__name__} at index {index}.")
    return [tuple(call) for call in calls]
