"""The static form of the built-in ops that operators, views and graph numbers trace to."""

# Paddle types a dtype name as a literal, and the IR as `str`.
# pyright: reportArgumentType=false

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from .....ir.ops import OPS
from .....ir.types import TensorType, Type
from ..static_graph import StaticValue, UnsupportedOpError, convert_to_index, convert_to_value
from .indexing import read_advanced_index, read_basic_index
from .lists import create_list

_SCALE_OPERATORS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_SCALED_DTYPES = ("float32", "float16", "bfloat16")  # `scale` stores its numbers as float32
_BOOL_FORMS = {"add": "logical_or", "maximum": "logical_or", "multiply": "logical_and", "minimum": "logical_and"}
_PADDLE_NAMES = {"left_shift": "bitwise_left_shift", "right_shift": "bitwise_right_shift", "float_pow": "pow"}


def _return_operand(x: Any) -> Any:
    return x


def _convert_sizes(sizes: Any) -> list[Any]:
    return [convert_to_index(size) if isinstance(size, StaticValue) else size for size in sizes]


def _create_full(shape: Any, fill_value: Any, dtype: str) -> Any:
    value = convert_to_value(fill_value)
    return paddle.expand(value, _convert_sizes(shape)) if shape else value


def _create_placeholder(like: Type) -> Any:
    if not isinstance(like, TensorType):
        return create_list(getattr(like, "item", None))
    return paddle.zeros([1 if size is None else size for size in like.shape], like.dtype)


def _split_tensor(x: Any, sections: Any, axis: Any) -> Any:
    return paddle.split(x, sections if isinstance(sections, int) else _convert_sizes(sections), axis)


def _squeeze_axes(x: Any, axes: Any) -> Any:
    return paddle.squeeze(x, list(axes)) if axes else x


def _create_range(*arguments: Any) -> Any:
    *bounds, dtype = arguments
    return paddle.arange(
        *(bound.cast(dtype) if isinstance(bound, StaticValue) else bound for bound in bounds), dtype=dtype
    )


_LOWERINGS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("detach", "contiguous", "check_divisor"), _return_operand),
    "arange": _create_range,
    "cast": lambda x, dtype: paddle.assign(x) if x.dtype == getattr(paddle, dtype) else paddle.cast(x, dtype),
    "checked_int": lambda x: paddle.cast(x, "int64"),
    "checked_isqrt": lambda x: paddle.sqrt(x.cast("float64")).cast("int64"),
    "clone": paddle.assign,
    "concat": lambda x, axis: paddle.concat(list(x), axis),
    "dim": lambda x, axis: paddle.shape(x)[axis],
    "flatten": paddle.flatten,
    "full": _create_full,
    "getitem": read_basic_index,
    "index": read_advanced_index,
    "list_new": create_list,
    "matmul": paddle.matmul,
    "reshape": lambda x, shape: paddle.reshape(x, _convert_sizes(shape)),
    "shape": paddle.shape,
    "split": _split_tensor,
    "squeeze": _squeeze_axes,
    "squeeze_all": _squeeze_axes,
    "stack": lambda x, axis: paddle.stack(list(x), axis),
    "transpose": lambda x, perm: paddle.transpose(x, [axis % x.ndim for axis in perm]) if perm else x,
    "undefined": _create_placeholder,
    "unsqueeze": lambda x, axes: paddle.unsqueeze(x, list(axes)),
}


def _lower_elementwise(name: str, operands: list[Any]) -> Any:
    numbers: list[Any] = [operand for operand in operands if isinstance(operand, np.generic)]
    if name in _SCALE_OPERATORS and numbers and numbers[0].dtype.name in _SCALED_DTYPES and np.isfinite(numbers[0]):
        return _SCALE_OPERATORS[name](*(item.item() if item is numbers[0] else item for item in operands))
    if name == "pow" and isinstance(operands[1], np.float32):
        return paddle.pow(operands[0], operands[1].item())
    values = list(map(convert_to_value, operands))
    if values[0].dtype == paddle.bool:
        name = _BOOL_FORMS.get(name, name)
    return getattr(paddle, _PADDLE_NAMES.get(name, name))(*values)


def lower_op(kind: str, arguments: list[Any]) -> Any:
    """Add the static form of the built-in op `kind`, and return its result."""
    if kind in _LOWERINGS:
        return _LOWERINGS[kind](*arguments)
    name = kind.removeprefix("checked_")  # Paddle's kernels do not raise on overflow
    if OPS[kind].params not in (("x",), ("x", "y")) or not hasattr(paddle, _PADDLE_NAMES.get(name, name)):
        raise UnsupportedOpError(f"The op `{kind}` has no static form in Paddle.", "Use Paddle's public functions.")
    return _lower_elementwise(name, arguments)


def invert_view(kind: str, arguments: list[Any], view: Any, sizes: list[Any]) -> Any:
    """Return the base, of shape `sizes`, whose view by the op `kind` is `view`. The view must cover all of it."""
    if kind == "transpose":
        return paddle.transpose(view, np.argsort([axis % view.ndim for axis in arguments[1]]).tolist())
    return paddle.reshape(view, sizes)
