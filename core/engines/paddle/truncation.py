"""Builds Paddle's program from the values that exist when tracing is stopped."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from paddle.jit import dy2static
from paddle.jit.dy2static import program_translator

from ...recording.truncation import TracingStopped, Truncation
from .hooks import wrap_function


class _ProgramSkipped(Exception):
    """Ends a call after tracing, in a run that does not need the program."""


def truncate_tracing(truncation: Truncation) -> AbstractContextManager[None]:
    """Return a context in which the converted target returns the values of a `TracingStopped`."""

    def convert_target(original: Callable[..., Any], function: Any) -> Callable[..., Any]:
        converted = original(function)

        def trace_target(*args: Any, **kwargs: Any) -> Any:
            try:
                outputs = converted(*args, **kwargs)
            except TracingStopped as stop:
                outputs = list(map(dy2static.Ld, stop.values)) or None
            if not truncation.runs_program:
                raise _ProgramSkipped
            return outputs

        return trace_target

    # Callees are converted through another module's reference to this function.
    return wrap_function(program_translator, "convert_to_static", convert_target)
