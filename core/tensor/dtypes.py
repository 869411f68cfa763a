"""Paddle's dtypes and their aliases."""

from enum import Enum
from typing import Any

import numpy as np

from ..ir.builder import tracing_state


class DataType(Enum):
    """A tensor dtype, such as `paddle.float32`."""

    BOOL = "bool"
    UINT8 = "uint8"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"

    def __repr__(self) -> str:
        return f"paddle.{self.value}"

    __str__ = __repr__


DTYPES_BY_NAME = {dtype.value: dtype for dtype in DataType}
_NAMES_BY_ALIAS: dict[Any, str] = {
    **{name: name for name in DTYPES_BY_NAME},
    **{dtype: name for name, dtype in DTYPES_BY_NAME.items()},
    "uint16": "bfloat16",  # Paddle's NumPy representation of bfloat16
}
_default_dtype = ["float32"]


def get_dtype_name(dtype: Any, default: str | None = None) -> str:
    """Return the name of a Paddle, NumPy or Python dtype. None gives `default` or the default float dtype."""
    if dtype is None:
        return default or get_default_dtype()
    if isinstance(dtype, (str, DataType)) and dtype in _NAMES_BY_ALIAS:
        return _NAMES_BY_ALIAS[dtype]
    is_numpy_dtype = isinstance(dtype, (str, type, np.dtype))
    name = np.dtype(dtype).name if is_numpy_dtype else tracing_state.frontend.get_dtype_name(dtype)
    if name not in _NAMES_BY_ALIAS:
        raise TypeError(f"`dtype` must be one of {', '.join(DTYPES_BY_NAME)}; got {dtype!r}.")
    return _NAMES_BY_ALIAS[name]


def get_default_dtype() -> str:
    """Return the name of the default float dtype."""
    return tracing_state.frontend.default_dtype or _default_dtype[0]


def set_default_dtype(d: Any) -> None:
    """Set the default float dtype of the process to `d`."""
    name = get_dtype_name(d)
    if "float" not in name:
        raise TypeError(f"The default dtype must be a float dtype, not {name}.")
    _default_dtype[0] = name
