"""The tensor library that the traced code is written against: a parameter of each trace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..source.user_code import is_dy2lab_file


class Frontend:
    """The hooks through which the converter handles the objects of a tensor library.

    The defaults describe the built-in API, whose tensors and layers need no translation.
    """

    layer_types: tuple[type, ...] = ()  # the library's base classes of layers
    container_types: tuple[type, ...] = ()  # its classes whose attributes are their complete state, such as layers
    tensor_class: type | None = None  # the subclass of `Tensor` for graph values, if it is not `Tensor` itself
    default_dtype: str | None = None  # overrides the default float dtype of the built-in API
    is_library_file = staticmethod(is_dy2lab_file)  # its lines are never the source location of an op

    def wrap_tensor(self, value: Any) -> Any:
        """Return `value` as a `Tensor` if it is an eager tensor of the library, and otherwise unchanged."""
        return value

    def get_eager_example(self, value: Any) -> Any:
        """Return an object of the type that `value` has in eager mode."""
        return value

    def get_dtype_name(self, dtype: Any) -> str | None:
        """Return the name of `dtype` if it is a dtype object of the library, and otherwise None."""
        return None

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        """Perform `setattr(owner, name, value)`, where `value` may be a graph value."""
        setattr(owner, name, value)

    def peel_iteration(self, has_item: Any, run_loop: Callable[[], None]) -> bool:
        """Call `run_loop`, which runs a loop's first iteration in Python, where `has_item` holds; or return False."""
        return False

    def call_function(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Trace a call from converted code. Only a frontend with a `tensor_class` receives calls."""
        raise NotImplementedError
