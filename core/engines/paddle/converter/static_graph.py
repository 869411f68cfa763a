"""Building blocks for Paddle's static programs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
import paddle
from paddle.base import framework
from paddle.base.dygraph.base import to_static_mode_guard
from paddle.base.libpaddle.pir import build_while_op, cf_yield  # pyright: ignore[reportMissingImports]
from paddle.pir.core import _convert_into_value, static_op_arg_cast_guard

from ....ir.types import TensorType
from ..hooks import get_paddle_release
from ..tensors import get_dtype_name

StaticValue: Any = paddle.pir.Value


class UnsupportedOpError(Exception):
    """Raised with the cause and the fix for an op that has no static form. The emitter adds the source location."""


@contextmanager
def build_static_program() -> Iterator[Any]:
    """Yield a new program that receives Paddle's ops. Its values are valid only while it is referenced."""
    program = paddle.static.Program()
    package = "dy2static" if get_paddle_release() >= (3, 3) else "pir_dy2static"
    recorders = import_module(f"paddle.jit.{package}.parameter_recorder")
    with (
        framework._dygraph_guard(None),
        paddle.static.program_guard(program, paddle.static.Program()),
        to_static_mode_guard(is_to_static=True),
        static_op_arg_cast_guard(_convert_into_value),
    ):
        try:
            yield program
        finally:  # Paddle keys these by the program's id, which a later program can reuse
            recorders._global_parameter_recorder.pop(program)
            recorders._global_inplace_map.pop(program)


def map_nested(function: Callable[[Any], Any], item: Any) -> Any:
    """Return `item` with `function` applied to each leaf of its tuples, lists, dicts and slices."""
    if type(item) is slice:
        return slice(*map_nested(function, (item.start, item.stop, item.step)))
    if isinstance(item, tuple):
        parts = [map_nested(function, part) for part in item]
        return tuple.__new__(type(item), parts) if hasattr(item, "_fields") else tuple(parts)
    if isinstance(item, list):
        return [map_nested(function, part) for part in item]
    if type(item) is dict:
        return {key: map_nested(function, part) for key, part in item.items()}
    return function(item)


def get_tensor_type(value: Any) -> TensorType:
    """Return the type of an eager tensor or a static value."""
    return TensorType(tuple(None if size < 0 else size for size in value.shape), get_dtype_name(value.dtype))


def declare_shape(value: Any, shape: Sequence[int | None]) -> Any:
    """Set the static shape of `value`, which Paddle may have inferred differently, and return `value`."""
    sizes = [-1 if size is None else size for size in shape]
    if list(value.shape) != sizes:
        value.set_type(paddle.pir.create_shaped_type(value.type(), sizes))
    return value


def get_size(value: Any, axis: int) -> Any:
    """Return the size of `axis`: an int, or a 0-D static value for a dynamic dimension."""
    return paddle.shape(value)[axis % value.ndim] if value.shape[axis] < 0 else value.shape[axis]


def get_sizes(value: Any) -> list[Any]:
    """Return `get_size` for each axis of `value`."""
    return [get_size(value, axis) for axis in range(value.ndim)]


def convert_to_index(item: Any) -> Any:
    """Return the int or static value `item` as an int64 static value."""
    if not isinstance(item, StaticValue):
        return paddle.full([], item, "int64")
    return item if item.dtype == paddle.int64 else item.cast("int64")


def create_scalar(number: np.generic | np.ndarray) -> Any:
    """Return a 0-D static value with the value and the dtype of `number`."""
    item, dtype = number.item(), number.dtype.name
    if isinstance(item, complex):
        parts = np.asarray(number)
        return paddle.complex(create_scalar(parts.real), create_scalar(parts.imag))
    if isinstance(item, int) and abs(item) > 2**53:  # `full` stores its value as a float64
        high, low, base = (paddle.full([], part, dtype) for part in (*divmod(item, 2**32), 2**32))
        return paddle.add(paddle.multiply(high, base), low)
    return paddle.full([], item, dtype)


def convert_to_value(item: Any) -> Any:
    """Return `item`, a static value or a NumPy scalar, as a static value."""
    return item if isinstance(item, StaticValue) else create_scalar(item)


def build_loop(condition: Any, initial: Sequence[Any], step: Callable[..., Sequence[Any]]) -> list[Any]:
    """Add a `while` op, and return its final variables. `step` returns the next condition and the next variables."""
    loop = build_while_op(condition, list(initial))
    with loop.body() as block:
        cf_yield(list(step(*block.args())))
    return list(loop.as_operation().results())
