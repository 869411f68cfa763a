"""Overloads of NumPy's functions for graph values. They are tensor ops, with NumPy's result types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...base.python_compat import get_signature
from ...ir.ops import OPS
from ...tensor.arguments import create_constant
from ...tensor.methods import FUNCTIONS
from ...tensor.promotion import convert_to_dtype, get_dtype_kind, is_number
from ...tensor.tensor import Tensor
from ...transform.errors import ConversionError
from ..access import map_to_list
from ..choices import resolve_choices
from ..host_arrays import REDUCTIONS, HostArray, unwrap_array, wrap_result
from ..symbolic import find_nested, is_data_dependent
from ..user_code import call

_OPS_BY_UFUNC = {getattr(np, op.ufunc): op.name for op in OPS.values() if op.ufunc and op.name in FUNCTIONS}
_OPS_BY_UFUNC |= {getattr(np, name): name for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "matmul")}


def _convert_to_tensor(value: Any) -> Any:
    """Return the array-like `value` as a tensor with the dtype that `np.asarray` gives it."""
    value = unwrap_array(value)
    if isinstance(value, Tensor):
        return value.cast(value.tensor_type.dtype) if value.weak else value
    if find_nested(value, is_data_dependent) is None:
        return create_constant(np.asarray(value))
    return _join_arrays("stack", value, 0)


def _create_example(operand: Any) -> Any:
    """Return a concrete value that promotes like `operand`. A graph number promotes like a Python number."""
    if isinstance(operand, Tensor):
        return (True, 1, 1.0, 1j)[get_dtype_kind(operand)] if operand.weak else np.ones(1, operand.tensor_type.dtype)
    return operand


def _promote_operands(values: Any, dtype: Any = None) -> list[Any]:
    operands = [value if is_number(value) else _convert_to_tensor(value) for value in values]
    name = np.dtype(dtype or np.result_type(*map(_create_example, operands))).name
    return [convert_to_dtype(_convert_to_tensor(operand), name) for operand in operands]


def _apply_ufunc(ufunc: np.ufunc, *values: Any) -> Any:
    operands = [value if is_number(value) else _convert_to_tensor(value) for value in values]
    result_dtype = ufunc(*map(_create_example, operands)).dtype
    operands = _promote_operands(operands, None if result_dtype == np.bool_ else result_dtype)
    return wrap_result(FUNCTIONS[_OPS_BY_UFUNC[ufunc]](*operands))


def _join_arrays(name: str, arrays: Any, axis: int) -> Any:
    """Return the tensor that the API function `name`, "stack" or "concat", makes of the array-like `arrays`."""
    tensors = map_to_list(arrays, _convert_to_tensor)
    is_concrete = all(isinstance(tensor, Tensor) for tensor in tensors)
    return call(FUNCTIONS[name], _promote_operands(tensors) if is_concrete else tensors, axis)


def _define_reduction(name: str) -> Callable[..., Any]:
    def reduce_array(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        tensor = _convert_to_tensor(a)
        dtype = tensor.tensor_type.dtype
        if name in ("any", "all"):
            tensor = tensor.astype("bool")
        elif "float" not in dtype:
            tensor = tensor.astype("float64" if name == "mean" else "int64")
        result = getattr(tensor, name)(axis=axis, keepdim=keepdims)
        return wrap_result(result.astype(dtype) if name in ("max", "min") else result)

    return reduce_array


def _cast_array(a: Any, dtype: Any = None) -> HostArray:
    tensor = _convert_to_tensor(a)
    return HostArray(tensor.cast(np.dtype(tensor.tensor_type.dtype if dtype is None else dtype).name))


def _accumulate_array(a: Any, axis: Any = None) -> HostArray:
    tensor = _convert_to_tensor(a)
    return HostArray((tensor if "float" in tensor.tensor_type.dtype else tensor.astype("int64")).cumsum(axis))


def _find_nonzero(a: Any) -> tuple[HostArray, ...]:
    coordinates = _convert_to_tensor(a).nonzero()
    return tuple(HostArray(coordinates[:, axis]) for axis in range(coordinates.shape[1]))


def _select_elements(condition: Any, *options: Any) -> Any:
    if not options:
        return _find_nonzero(condition)
    return HostArray(_convert_to_tensor(condition).astype("bool").where(*_promote_operands(options)))


def _clip_array(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a if a_min is None else _apply_ufunc(np.maximum, a, a_min)
    return a if a_max is None else _apply_ufunc(np.minimum, a, a_max)


def _reshape_array(a: Any, shape: Any) -> HostArray:
    is_sequence = isinstance(shape, list | tuple)
    return HostArray(_convert_to_tensor(a).reshape(list(shape) if is_sequence else [shape]))


def _transpose_array(a: Any, axes: Any = None) -> HostArray:
    tensor = _convert_to_tensor(a)
    return HostArray(tensor.transpose(list(axes)) if axes else tensor.T)


def _squeeze_array(a: Any, axis: Any) -> Any:
    return resolve_choices(call(_convert_to_tensor(a).squeeze, axis), HostArray)


def _fill_like(fill_value: Any, a: Any, dtype: Any = None) -> HostArray:
    tensor = _convert_to_tensor(a)
    return HostArray(FUNCTIONS["full"](tensor.shape, fill_value, np.dtype(dtype or tensor.tensor_type.dtype).name))


def _append_values(arr: Any, values: Any, axis: Any = None) -> HostArray:
    parts = [_reshape_array(part, -1) if axis is None else part for part in (arr, values)]
    return HostArray(_join_arrays("concat", parts, axis or 0))


_FUNCTIONS_BY_NAME: dict[str, Callable[..., Any]] = {
    **{name: _define_reduction(name) for name in REDUCTIONS},
    "argsort": lambda a, axis=-1, kind=None: HostArray(_convert_to_tensor(a).argsort(axis, stable=True)),
    "clip": _clip_array,
    "copy": _cast_array,
    "cumsum": _accumulate_array,
    "nonzero": _find_nonzero,
    "ravel": lambda a: _reshape_array(a, -1),
    "reshape": _reshape_array,
    "squeeze": lambda a, axis=None: _squeeze_array(a, axis),
    "transpose": _transpose_array,
}
ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): function for name, function in _FUNCTIONS_BY_NAME.items()},
    **{ufunc: lambda *values, ufunc=ufunc: _apply_ufunc(ufunc, *values) for ufunc in _OPS_BY_UFUNC},
    np.amax: _FUNCTIONS_BY_NAME["max"],
    np.amin: _FUNCTIONS_BY_NAME["min"],
    np.append: _append_values,
    np.array: _cast_array,
    np.asarray: lambda a, dtype=None: a if type(a) is HostArray and dtype is None else _cast_array(a, dtype),
    np.concatenate: lambda arrays, axis=0: HostArray(_join_arrays("concat", arrays, axis)),
    np.expand_dims: lambda a, axis: HostArray(_convert_to_tensor(a).unsqueeze(axis)),
    np.full: lambda shape, fill_value, dtype=None: HostArray(
        FUNCTIONS["full"](shape, fill_value, np.dtype(dtype or np.result_type(_create_example(fill_value))).name)
    ),
    np.full_like: lambda a, fill_value, dtype=None: _fill_like(fill_value, a, dtype),
    np.ones_like: lambda a, dtype=None: _fill_like(1, a, dtype),
    np.sort: lambda a, axis=-1, kind=None: HostArray(_convert_to_tensor(a).sort(axis)),
    np.stack: lambda arrays, axis=0: HostArray(_join_arrays("stack", arrays, axis)),
    np.tile: lambda a, reps: HostArray(
        _convert_to_tensor(a).tile(list(reps) if isinstance(reps, list | tuple) else [reps])
    ),
    np.tril: lambda m, k=0: HostArray(_convert_to_tensor(m).tril(k)),
    np.triu: lambda m, k=0: HostArray(_convert_to_tensor(m).triu(k)),
    np.where: _select_elements,
    np.zeros_like: lambda a, dtype=None: _fill_like(0, a, dtype),
}


def call_array_function(overload: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `overload`, the form of a NumPy function for graph values, which may lack some of its parameters."""
    try:
        get_signature(overload).bind(*args, **kwargs)
    except TypeError as error:
        raise ConversionError(
            f"This NumPy call has arguments that need {HostArray.what} ({error}).", HostArray.fix
        ) from None
    return overload(*args, **kwargs)
