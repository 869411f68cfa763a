"""NumPy arrays whose data or size is data-dependent, such as the result of `.numpy()` during tracing."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tensor.promotion import convert_to_graph_number
from ..tensor.tensor import Tensor
from .symbolic import Symbolic
from .user_code import call

REDUCTIONS = ("sum", "prod", "max", "min", "mean", "any", "all", "argmax", "argmin")
_METHOD_NAMES = (*REDUCTIONS, "argsort", "clip", "copy", "cumsum", "nonzero", "ravel", "squeeze")
_OPERATOR_UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "matmul": np.matmul,
}
_OTHER_UFUNCS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "abs": np.absolute,
    "invert": np.invert,
}


class HostArray(Symbolic):
    """A symbolic NumPy array. Its operations are tensor ops, with NumPy's result types."""

    what = "the data of an array that `.numpy()` made from a tensor"
    fix = "Use tensor operations, or only NumPy's arithmetic, indexing, reductions, sorting and reshaping."
    __array_ufunc__ = None

    def __init__(self, tensor: Tensor) -> None:
        self.tensor: Any = tensor

    def __getitem__(self, index: Any) -> Any:
        return wrap_result(self.tensor[unwrap_index(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self.tensor[unwrap_index(index)] = unwrap_array(value)

    def astype(self, dtype: Any) -> HostArray:
        """Return a copy in `dtype`."""
        return HostArray(self.tensor.cast(np.dtype(dtype).name))

    def flatten(self) -> HostArray:
        """Return a 1-D copy."""
        return HostArray(self.tensor.reshape([-1]).clone())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if name in _METHOD_NAMES:
            return lambda *args, **kwargs: call(getattr(np, name), self, *args, **kwargs)
        if name in ("reshape", "transpose"):  # these also take separate integers
            return lambda *args: call(getattr(np, name), self, *(args if len(args) < 2 else [args]))
        if name in ("item", "tolist", "ndim", "size"):
            return getattr(self.tensor, name)
        if name == "T":
            return HostArray(self.tensor.T)
        if name == "dtype":
            return np.dtype(self.tensor.tensor_type.dtype)
        return tuple(self.tensor.shape) if name == "shape" else self.raise_conversion_error()

    def __repr__(self) -> str:
        return f"<array of {self.tensor.tensor_type}>"


def wrap_result(tensor: Any) -> Any:
    """Return `tensor` as an array or, if it is 0-D, as a graph number."""
    return HostArray(tensor) if tensor.ndim else convert_to_graph_number(tensor)


def unwrap_array(value: Any) -> Any:
    """Return the tensor of a `HostArray`, and any other `value` unchanged."""
    return value.tensor if type(value) is HostArray else value


def unwrap_index(index: Any) -> Any:
    """Return `index` with the tensor of each `HostArray` in its place."""
    return tuple(map(unwrap_array, index)) if type(index) is tuple else unwrap_array(index)


def _define_operator(name: str, is_reflected: bool) -> Callable[..., Any]:
    ufunc = (_OPERATOR_UFUNCS | _OTHER_UFUNCS)[name]

    def apply_operator(self: HostArray, *others: Any) -> Any:
        if is_reflected and isinstance(others[0], Tensor) and not others[0].weak:  # the tensor's operator applies
            return getattr(operator, f"__{name}__")(others[0], self.tensor)
        return call(ufunc, *others, self) if is_reflected else call(ufunc, self, *others)

    return apply_operator


def _define_in_place_operator(name: str) -> Callable[..., Any]:
    def apply_in_place(self: HostArray, other: Any) -> HostArray:
        self[...] = call(_OPERATOR_UFUNCS[name], self, other)
        return self

    return apply_in_place


for _name in _OTHER_UFUNCS | _OPERATOR_UFUNCS:
    setattr(HostArray, f"__{_name}__", _define_operator(_name, is_reflected=False))
for _name in _OPERATOR_UFUNCS:
    setattr(HostArray, f"__r{_name}__", _define_operator(_name, is_reflected=True))
    setattr(HostArray, f"__i{_name}__", _define_in_place_operator(_name))
