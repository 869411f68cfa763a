"""Reduces Paddle's overhead for each op and each new process. No optimization changes a program's results."""

from __future__ import annotations

import linecache
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

from paddle.jit import dy2static
from paddle.jit.dy2static import convert_call_func
from paddle.nn.layer import layers
from paddle.utils import gast, unique_name

from .hooks import patch_attribute, wrap_function

_WARM_UP_SOURCE = (
    "def f(x: int):\n    for i in range(x):\n        if i and not x:\n            break\n    return g(x.shape)"
)


class _Frame(NamedTuple):
    filename: str
    lineno: int
    name: str
    line: str


@contextmanager
def reduce_op_metadata(*, records_stacks: bool, records_layer_names: bool) -> Iterator[None]:
    """Make the stacks and layer names that Paddle stores on ops cheaper, or omit them.

    Paddle's own stack extraction calls `stat` for each frame, and its layer names take quadratic time.
    """

    @cache
    def summarize_frame(code: CodeType, line: int) -> _Frame:
        return _Frame(code.co_filename, line, code.co_name, linecache.getline(code.co_filename, line).strip())

    def extract_stack(f: FrameType | None = None, limit: int | None = None) -> Any:
        frames = traceback.walk_stack(f or sys._getframe(1)) if records_stacks or limit else ()
        return [summarize_frame(frame.f_code, line or 0) for frame, line in frames][:limit][::-1]

    with ExitStack() as stack:
        stack.enter_context(patch_attribute(traceback, "extract_stack", extract_stack))
        stack.enter_context(wrap_function(convert_call_func, "is_unsupported", _look_up_library_function))
        if not records_layer_names:
            stack.enter_context(patch_attribute(layers, "name_struct", nullcontext))
        yield


_list_module_functions = convert_call_func.get_module_functions


@cache
def _get_function_ids(module: ModuleType) -> frozenset[int]:
    return frozenset(map(id, _list_module_functions(module)))  # Paddle's cache keeps the functions alive


def _look_up_library_function(is_unsupported: Callable[[Any], bool], function: Any) -> bool:
    """Call `is_unsupported` with a set lookup in place of its linear search of NumPy's and other modules' functions."""

    def list_matches(module: ModuleType) -> list[Any]:
        return [function] if id(function) in _get_function_ids(module) else []

    with patch_attribute(convert_call_func, "get_module_functions", list_matches):
        return is_unsupported(function)


@cache
def warm_up_converter() -> None:
    """Run the Python-only initialization of a first conversion, so that forked workers do not repeat it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it reads every deprecated attribute of NumPy
        _look_up_library_function(convert_call_func.is_unsupported, warm_up_converter)
    with unique_name.guard():  # restores the counters that the names in generated code use
        dy2static.ast_to_source_code(dy2static.DygraphToStaticAst().get_static_ast(gast.parse(_WARM_UP_SOURCE)))
