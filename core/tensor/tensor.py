"""The `Tensor` class. `methods.py` attaches its operators and most of its methods."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...kernels.arrays import Array, convert_to_numpy, get_dtype_name
from ..ir.builder import GraphValueError, tracing_state
from ..ir.graph import Value
from ..ir.types import TensorType
from .dtypes import DTYPES_BY_NAME, DataType
from .unsupported import create_attribute_error


def _declare_operator(*args: Any) -> Any:
    """Declare an operator for the type checker; `methods.py` attaches the implementation."""


class ElementCountError(ValueError, AssertionError):
    """The error for a tensor that must have exactly one element.

    Paddle raises ValueError from `.item()`, and AssertionError from `bool()`, `int()` and `float()`.
    """


class Memory:
    """The state that a tensor shares with its views: the count of in-place writes."""

    __slots__ = ("version",)

    def __init__(self) -> None:
        self.version = 0


class Tensor:
    """An array in eager mode, or a graph value during tracing."""

    array: Array = None  # None for a graph value
    graph_value: Value | None = None  # None in eager mode
    tensor_type: TensorType
    weak = False  # true for a graph number, such as a dynamic dimension, which promotes like a Python number
    stop_gradient = True
    persistable = False
    name = ""
    grad = None
    _memory: Memory | None = None

    __array_priority__ = 100  # makes `array + tensor` call `Tensor.__radd__`

    def __init__(self, value: Any) -> None:
        from .arguments import create_host_array

        self.set_array(create_host_array(value, None))

    def set_array(self, array: Array) -> None:
        """Make this an eager tensor of `array`, without a copy."""
        self.array = array
        self.tensor_type = TensorType(array.shape, get_dtype_name(array.dtype))

    @property
    def memory(self) -> Memory:
        """The `Memory` that this tensor shares with its views."""
        if self._memory is None:
            self._memory = Memory()
        return self._memory

    @property
    def inplace_version(self) -> int:
        """The count of in-place writes to this tensor and its views."""
        return 0 if self._memory is None else self._memory.version

    @property
    def dtype(self) -> DataType:
        """The element type."""
        return DTYPES_BY_NAME[self.tensor_type.dtype]

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.tensor_type.shape)

    def _require_data(self, operation: str) -> None:
        builder = tracing_state.builder
        if self.array is None or (builder is not None and self._memory in builder.written_storages):
            raise GraphValueError(
                f"{operation} needs the data of a tensor ({self.tensor_type}), and a graph has none until it runs.",
                "Use tensor operations here, or move this out of the converted function.",
            )

    def _read_host_array(self, operation: str) -> np.ndarray:
        self._require_data(operation)
        return convert_to_numpy(self.array)

    def _read_number(self, operation: str) -> Any:
        data = self._read_host_array(operation)
        if data.size != 1:
            raise ElementCountError(
                f"{operation} needs a tensor of one element, and this one has the shape {list(data.shape)}."
            )
        return data.item()

    def numpy(self) -> np.ndarray:
        """Return a NumPy copy. As in Paddle, bfloat16 is returned as its bits in uint16."""
        data = self._read_host_array("`.numpy()`").copy()
        return data.view("uint16") if self.tensor_type.dtype == "bfloat16" else data

    def tolist(self) -> Any:
        """Return the elements as nested Python lists."""
        return self._read_host_array("`.tolist()`").tolist()

    def item(self, *index: int) -> Any:
        """Return the only element, or the element at `index`, as a Python number."""
        return self._read_host_array("`.item()`").item(*index) if index else self._read_number("`.item()`")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._read_host_array("NumPy"), dtype)

    def __bool__(self) -> bool:
        """Return whether the only element is positive. As in Paddle, a negative number and NaN are false."""
        number = self._read_number("A truth test")
        return bool(number) if self.weak or isinstance(number, complex) else number > 0

    def __int__(self) -> int:
        return int(self._read_number("`int()`"))

    def __float__(self) -> float:
        return float(self._read_number("`float()`"))

    def __complex__(self) -> complex:
        return complex(self._read_number("`complex()`"))

    def __index__(self) -> int:
        return int(self._read_number("A Python index or count"))

    def __len__(self) -> int:
        shape = self.tensor_type.shape
        if not shape:
            raise TypeError("A 0-D tensor has no length.")
        return len(self._read_host_array("The length of a dynamic dimension")) if shape[0] is None else shape[0]

    def __hash__(self) -> int:
        if self.weak:  # equal numbers must have equal hashes
            self._require_data("A set member or a dict key")
        return id(self)

    def __format__(self, spec: str) -> str:
        return format(self._read_number("Formatting"), spec) if spec or not self.tensor_type.shape else repr(self)

    def __repr__(self) -> str:
        if self.array is None:
            return f"Tensor({self.graph_value}: {self.tensor_type})"
        data = np.array2string(convert_to_numpy(self.array), separator=", ", prefix=" " * 7)
        return (
            f"Tensor(shape={list(self.array.shape)}, dtype={self.tensor_type.dtype}, place={self.place}, "
            f"stop_gradient={self.stop_gradient},\n       {data})"
        )

    def __getattr__(self, name: str) -> Any:
        raise create_attribute_error("Tensor", name)

    if TYPE_CHECKING:
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _declare_operator
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __matmul__ = _declare_operator
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __neg__ = __abs__ = __invert__ = _declare_operator
        __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __setitem__ = __iter__ = _declare_operator

        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...


def wrap_array(array: Array) -> Tensor:
    """Return an eager tensor of `array`, without a copy."""
    tensor = object.__new__(Tensor)
    tensor.set_array(array)
    return tensor


def wrap_graph_value(value: Value, weak: bool = False) -> Tensor:
    """Return a tensor for the graph `value`. With `weak`, it is a graph number."""
    tensor: Any = object.__new__(tracing_state.frontend.tensor_class or Tensor)
    tensor.graph_value = value
    tensor.tensor_type = value.type
    if weak:
        tensor.weak = True
    return tensor


API_FUNCTIONS: dict[str, Any] = {}  # the functions of `paddle.tensor`; `mini` registers them

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in API_FUNCTIONS:
            return API_FUNCTIONS[name]
        raise create_attribute_error("paddle.tensor", name)  # this module is also `paddle.tensor`
