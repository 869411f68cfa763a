"""The class of the graph values that a Paddle model sees. It has the members of `paddle.Tensor`."""

# Paddle types a dtype name as a literal, and the IR as `str`.
# pyright: reportArgumentType=false

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
import paddle

from ....ir.builder import GraphValueError, tracing_state
from ....staging.symbolic import BINARY_OPERATOR_NAMES, wrap_tensor
from ....staging.user_code import call, is_user_function
from ....tensor.dtypes import get_dtype_name
from ....tensor.tensor import Tensor
from .static_graph import get_tensor_type, map_nested
from .trace import PaddleTrace

_COMPARISON_NAMES = ("eq", "ne", "lt", "le", "gt", "ge")


class GraphTensor(Tensor):
    """A graph value of a Paddle model, or a wrapper of one of its eager tensors."""

    eager_tensor: Any = None
    __hash__ = Tensor.__hash__

    @property
    def dtype(self) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Paddle's element type."""
        return getattr(paddle, self.tensor_type.dtype)

    @property
    def place(self) -> Any:
        """The current device, on which the whole program runs."""
        return paddle.framework._current_expected_place()

    def to(self, *args: Any, dtype: Any = None, other: Any = None, **device_options: Any) -> Any:
        """Return the tensor in the dtype that the arguments name. A device is ignored."""
        for argument in map(wrap_tensor, (*args, other)):
            if isinstance(argument, Tensor):
                dtype = argument.dtype
            elif isinstance(argument, paddle.dtype | np.dtype) or _is_dtype_name(argument):
                dtype = argument
        return self if dtype is None else self.astype(dtype)

    def _read_host_array(self, operation: str) -> np.ndarray:
        trace = tracing_state.builder
        array = trace.read_constant(self) if isinstance(trace, PaddleTrace) else None
        if array is None:
            raise GraphValueError(
                f"{operation} needs the data of a tensor ({self.tensor_type}), and a graph has none until it runs.",
                "Use tensor operations here, or move this out of the exported model.",
            )
        return array

    def _use_gpudnn(self, is_enabled: bool) -> Tensor:
        return self  # Paddle's eager code selects a kernel with it

    def _require_data(self, operation: str) -> None:
        self._read_host_array(operation)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self if self.weak else call(paddle.clone, self)

    def __getattr__(self, name: str) -> Any:
        """Return an attribute that does not depend on the data, such as `is_leaf`, from an eager tensor."""
        if name.startswith("__") or name == "tensor_type":
            raise AttributeError(name)
        value = getattr(get_eager_example(self), name)
        if callable(value) and not name.lstrip("_").startswith("is_"):
            raise GraphValueError(f"`Tensor.{name}` has no static form.", "Use Paddle's public functions.")
        return value


def _is_dtype_name(argument: Any) -> bool:
    return isinstance(argument, str) and isinstance(getattr(paddle, argument, None), paddle.dtype)


def get_eager_example(tensor: GraphTensor) -> Any:
    """Return the eager tensor that `tensor` wraps, or else one with its dtype."""
    if tensor.eager_tensor is not None:
        return tensor.eager_tensor
    return _create_example(get_dtype_name(tensor.dtype))


@functools.cache
def _create_example(dtype: str) -> Any:
    return paddle.zeros([1], dtype)


def wrap_eager_tensor(tensor_class: type[GraphTensor], eager_tensor: Any) -> GraphTensor:
    """Return a tensor that a trace captures as a parameter, which has the data of `eager_tensor`."""
    tensor = object.__new__(tensor_class)
    tensor.eager_tensor, tensor.tensor_type = eager_tensor, get_tensor_type(eager_tensor)
    tensor.name, tensor.persistable = eager_tensor.name, eager_tensor.persistable
    tensor.stop_gradient = eager_tensor.stop_gradient
    return tensor


def _define_operator(name: str) -> Callable[..., Any]:
    builtin_method = getattr(Tensor, name)

    def apply_operator(self: Tensor, *operands: Any) -> Any:
        return builtin_method(self, *map_nested(wrap_tensor, operands))

    return apply_operator


for _name in (*BINARY_OPERATOR_NAMES, *(f"r{name}" for name in BINARY_OPERATOR_NAMES), *_COMPARISON_NAMES):
    if f"__{_name}__" in vars(Tensor):
        setattr(GraphTensor, f"__{_name}__", _define_operator(f"__{_name}__"))
for _name in ("__getitem__", "__setitem__"):
    setattr(GraphTensor, _name, _define_operator(_name))


def create_tensor_class(call_method: Callable[[str, tuple[Any, ...], dict[str, Any]], Any]) -> type[GraphTensor]:
    """Return a subclass with each public method that `paddle.Tensor` has now, including those that the user added.

    A method of Paddle's calls `call_method` with its name and its arguments.
    """

    def define_method(name: str) -> Callable[..., Any]:
        member = getattr(paddle.Tensor, name)

        def call_tensor_method(*args: Any, **kwargs: Any) -> Any:
            return call(member, *args, **kwargs) if is_user_function(member) else call_method(name, args, kwargs)

        call_tensor_method.__name__ = name
        return call_tensor_method

    names = [
        name
        for name in dir(paddle.Tensor)
        if callable(member := getattr(paddle.Tensor, name, None))
        and name not in vars(GraphTensor)
        and (not name.startswith("_") or (type(member) is FunctionType and name[1] != "_" and is_user_function(member)))
    ]
    return type("Tensor", (GraphTensor,), {name: define_method(name) for name in names})
