"""Equivalent forms of the ops whose static form takes a constant where a model may pass a dynamic size."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import _C_ops

from ....staging.symbolic import find_nested, is_data_dependent, wrap_tensor
from ....staging.user_code import call
from ....transform.errors import ConversionError
from .static_graph import map_nested


def _pool_with_dynamic_strides(
    x: Any, kernel_size: Any, strides: Any, paddings: Any, ceil_mode: bool, exclusive: bool, layout: str, *options: Any
) -> Any:
    """Implement `_C_ops.pool2d`, whose static form takes constant strides only, as a slice of a pool with stride 1."""
    if ceil_mode or options[-1] == "SAME":
        raise ConversionError("This pooling rounds up, and has a dynamic stride.", "Use a constant stride.")
    steps = [slice(None, None, stride if is_data_dependent(stride) else None) for stride in strides]
    constant_strides = [1 if is_data_dependent(stride) else stride for stride in strides]
    pooled = call(_C_ops.pool2d, x, kernel_size, constant_strides, paddings, False, exclusive, layout, *options)
    return pooled[:, :, steps[0], steps[1]] if layout == "NCHW" else pooled[:, steps[0], steps[1]]


def _expand_to_pair(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] * 2


def _convolve_with_dynamic_groups(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
    data_format: str = "NCHW",
    name: Any = None,
) -> Any:
    """Implement `F.conv2d` as one matrix product for each group, as for kernels that differ between samples."""
    strides, paddings, dilations = map(_expand_to_pair, (stride, padding, dilation))
    kernel_size = list(weight.shape[2:])
    if data_format != "NCHW" or len(paddings) != 2 or not all(type(size) is int for size in (*kernel_size, *paddings)):
        raise ConversionError(
            "`groups` is dynamic, which requires the NCHW layout, a constant kernel size and numeric padding.",
            "Give the dimension that determines `groups` a fixed size in the input spec.",
        )
    output_size = [
        (size + 2 * paddings[axis] - dilations[axis] * (kernel_size[axis] - 1) - 1) // strides[axis] + 1
        for axis, size in enumerate(x.shape[2:])
    ]
    columns = call(F.unfold, x, kernel_size, strides, paddings, dilations)
    columns = columns.reshape([x.shape[0], groups, -1, output_size[0] * output_size[1]])
    products = weight.reshape([groups, weight.shape[0] // groups, -1]) @ columns
    result = products.reshape([x.shape[0], weight.shape[0], *output_size])
    return result if bias is None else result + bias.reshape([-1, 1, 1])


def _define_triangle(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def mask_triangle(x: Any, diagonal: Any = 0, name: Any = None) -> Any:
        rows, columns = (call(paddle.arange, size, dtype="int64") for size in x.shape[-2:])
        return call(paddle.masked_fill, x, compare(columns - rows[:, None], diagonal), 0)

    return mask_triangle


def _pad_by_concatenation(x: Any, paddings: Any, value: Any) -> Any:
    """Implement `_C_ops.pad`. `paddings` has the counts before and after each axis; a negative one removes entries."""
    for axis, counts in enumerate(zip(paddings[::2], paddings[1::2])):
        if any(is_data_dependent(count) or count for count in counts):
            sizes, leading_axes = list(x.shape), [slice(None)] * axis
            before, after = (count * (count > 0) for count in counts)
            may_crop = any(is_data_dependent(count) or count < 0 for count in counts)
            kept = x[(*leading_axes, slice(before - counts[0], sizes[axis] + counts[1] - after))] if may_crop else x
            fills = [
                call(paddle.full, [*sizes[:axis], count, *sizes[axis + 1 :]], value, x.dtype)
                for count in (before, after)
            ]
            parts = [part for part in (fills[0], kept, fills[1]) if part is kept or 0 not in part.tensor_type.shape]
            x = call(paddle.concat, parts, axis)
    return x


def _repeat_by_indexing(x: Any, repeats: Any, axis: Any = None, name: Any = None) -> Any:
    """Implement `repeat_interleave`, whose static form reads a scalar `repeats` as one count for each entry."""
    if repeats.ndim:
        return NotImplemented
    x, axis = (x.flatten(), 0) if axis is None else (x, axis)
    return call(paddle.index_select, x, call(paddle.arange, x.shape[axis] * repeats, dtype="int64") // repeats, axis)


def _resize_fft_input(x: Any, sizes: Any, axes: Any) -> Any:
    """Truncate `x`, or pad it with zeros, to `sizes` on `axes`."""
    paddings = [0] * (2 * x.ndim)
    for size, axis in zip(sizes, axes):
        paddings[2 * (axis % x.ndim) + 1] = size - x.shape[axis]
    return _pad_by_concatenation(x, paddings, 0)


def _invert_real_fft(x: Any, axes: Any, normalization: str, forward: bool, last_dim_size: Any) -> Any:
    """Implement `_C_ops.fft_c2r` as a complex transform of the whole Hermitian spectrum."""
    *leading_axes, axis = (axis % x.ndim for axis in axes)
    x = call(_C_ops.fft_c2c, x, leading_axes, normalization, forward) if leading_axes else x
    mirrored = x[(*[slice(None)] * axis, slice(1, last_dim_size - last_dim_size // 2))].flip(axis).conj()
    return call(_C_ops.fft_c2c, call(paddle.concat, [x, mirrored], axis), [axis], normalization, forward).real()


# By Paddle's function: its equivalent form, and the parameter for which that accepts graph values.
_DYNAMIC_FORMS: dict[Any, tuple[Callable[..., Any], str]] = {
    F.conv2d: (_convolve_with_dynamic_groups, "groups"),
    paddle.fft._resize_fft_input: (_resize_fft_input, "sizes"),
    paddle.repeat_interleave: (_repeat_by_indexing, "repeats"),
    paddle.tril: (_define_triangle(operator.gt), "diagonal"),
    paddle.triu: (_define_triangle(operator.lt), "diagonal"),
    _C_ops.fft_c2r: (_invert_real_fft, "last_dim_size"),
    _C_ops.pad: (_pad_by_concatenation, "paddings"),
    _C_ops.pool2d: (_pool_with_dynamic_strides, "strides"),
}


def trace_dynamic_form(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Trace the equivalent form of this call of Paddle's `function`, or return NotImplemented if it needs none."""
    if function not in _DYNAMIC_FORMS:
        return NotImplemented
    form, parameter_name = _DYNAMIC_FORMS[function]
    try:
        arguments = inspect.signature(form).bind(*map(wrap_tensor, args), **map_nested(wrap_tensor, kwargs))
    except TypeError:  # the call uses an alias of a parameter
        return NotImplemented
    is_dynamic = find_nested(arguments.arguments.get(parameter_name), is_data_dependent) is not None
    if not (is_dynamic or function is _C_ops.pad):  # oneDNN's `pad` kernel can write outside its output
        return NotImplemented
    return form(*arguments.args, **arguments.kwargs)
