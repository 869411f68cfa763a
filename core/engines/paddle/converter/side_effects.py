"""Python values that an exported program would freeze: random numbers, clock readings and state."""

from __future__ import annotations

import datetime
import os
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import paddle

from ....base.span import Span
from ....ir.builder import get_caller_span
from ....ir.graph import Value
from ....staging.library_overloads.dispatch import call_library
from ....staging.merging.snapshot import Snapshot
from ....staging.symbolic import find_nested, is_graph_number
from ....tensor.promotion import create_graph_number
from .trace import Args, Keywords, PaddleTrace

Kind = Literal["state", "random", "clock"]
_CLOCK_NAMES = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_FUNCTION_KINDS: dict[Any, Kind] = {
    **{getattr(time, name + suffix): "clock" for name in _CLOCK_NAMES for suffix in ("", "_ns")},
    **dict.fromkeys((time.localtime, time.gmtime, time.strftime, time.ctime), "clock"),
    **dict.fromkeys((os.urandom, uuid.uuid1, uuid.uuid4), "random"),
}
_GENERATOR_TYPES = (random.Random, np.random.RandomState, np.random.Generator)
_GLOBAL_GENERATORS = (random.random.__self__, np.random.rand.__self__)  # pyright: ignore[reportFunctionMemberAccess, reportAttributeAccessIssue]
_DESCRIPTIONS: dict[Kind, tuple[str, str]] = {
    "random": (
        "`{}` draws random numbers outside Paddle. The files would repeat one draw in every call.",
        "Use `paddle.rand`, `paddle.randint` or another of Paddle's random functions.",
    ),
    "clock": (
        "`{}` reads the clock. The files would keep the time of the export.",
        "Pass the time to the model as a tensor.",
    ),
    "state": (
        "`{}` advances an iterator that outlives the call. The files would keep its current item.",
        "Keep the position in a buffer, or pass the item to the model as a tensor.",
    ),
}


class SideEffect(NamedTuple):
    """A Python value that changes between eager calls, and is a constant of the exported program."""

    kind: Kind
    what: str
    fix: str
    location: Span | None


class HostValues:
    """Records the calls of a trace whose result differs between eager calls."""

    def __init__(self) -> None:
        self._initial_state = Snapshot(())
        self._effects: list[tuple[SideEffect, Value | None]] = []

    def start_trace(self, initial_state: Snapshot) -> None:
        """Discard the records of an earlier trace. `initial_state` has the objects that exist before the call."""
        self._initial_state, self._effects = initial_state, []

    def classify_call(self, function: Any, owner: Any, args: Args) -> Kind | None:
        """Return why the result of `function`, a method of `owner` or a function, varies; None if it does not."""
        if isinstance(owner, _GENERATOR_TYPES):
            is_shared = (
                owner in _GLOBAL_GENERATORS or owner in self._initial_state or type(owner) is random.SystemRandom
            )
            return "random" if is_shared and "state" not in function.__name__ else None
        if function is np.random.default_rng or function is random.Random or function is np.random.RandomState:
            return None if args and args[0] is not None else "random"
        if owner is datetime.datetime or owner is datetime.date:
            return "clock" if function.__name__ in ("now", "utcnow", "today") else None
        if function is next:
            return "state" if args and args[0] in self._initial_state else None
        return _FUNCTION_KINDS.get(function) if type(function).__hash__ else None

    def trace_call(self, trace: PaddleTrace, kind: Kind, function: Any, args: Args, kwargs: Keywords) -> Any:
        """Call `function`. A number becomes a graph number, so that it is a side effect only if the program uses it."""
        what, fix = _DESCRIPTIONS[kind]
        effect = SideEffect(kind, what.format(function.__name__), fix, get_caller_span())
        if function.__name__ == "seed":
            return None
        if find_nested((args, kwargs), is_graph_number) is not None:
            self._effects.append((effect, None))
        result = call_library(function, args, kwargs)
        if type(result) is not float:
            self._effects.append((effect, None))
            return result
        number = create_graph_number(result)
        trace.constants.exclude_value(trace.get_graph_value(number))
        self._effects.append((effect, number.graph_value))
        return number

    def record_random_parameters(self) -> None:
        """Record that the call creates parameters with random initial values."""
        what = "This call creates parameters with random values. The files would keep one draw of them."
        self._effects.append((SideEffect("random", what, "Create the layer in `__init__`.", get_caller_span()), None))

    def list_side_effects(self, live_values: set[Value]) -> list[SideEffect]:
        """Return the recorded effects, except for the numbers that are not among the program's `live_values`."""
        return list(dict.fromkeys(effect for effect, value in self._effects if value is None or value in live_values))


@contextmanager
def preserve_generators() -> Iterator[None]:
    """Restore the global random generators of Python, NumPy and Paddle on exit."""
    python_state, numpy_state, paddle_state = random.getstate(), np.random.get_state(), paddle.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        paddle.set_rng_state(paddle_state)
