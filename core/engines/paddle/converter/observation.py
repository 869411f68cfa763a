"""How the statement tracer inspects a Paddle model while the built-in converter traces it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ....base.span import Span
from ....ir.builder import GraphValueError, tracing_state
from ....recording.events import ValueInfo, ValueKind
from ....tensor.tensor import Tensor
from ....transform.errors import ConversionError
from ...builtin import BuiltinFramework
from ...framework import Framework

_BUILTIN = BuiltinFramework()


def _get_eager_tensor(value: Any) -> Any:
    """Return the eager Paddle tensor that `value` is or wraps, or None for a graph value."""
    return getattr(value, "eager_tensor", None) if isinstance(value, Tensor) else value


class ConverterObservation(Framework):
    """A mixin for Paddle's framework: converted code and graph values are those of the built-in converter."""

    is_partly_in_graph: Any = _BUILTIN.is_partly_in_graph
    is_converted: Any = _BUILTIN.is_converted
    is_helper: Any = _BUILTIN.is_helper
    is_loop_body: Any = _BUILTIN.is_loop_body
    is_return_variable: Any = _BUILTIN.is_return_variable
    get_source_location: Any = _BUILTIN.get_source_location
    get_data_request: Any = _BUILTIN.get_data_request
    get_graph_depth: Any = _BUILTIN.get_graph_depth
    get_current_block: Any = _BUILTIN.get_current_block

    def classify_type(self, cls: type) -> ValueKind | None:
        return _BUILTIN.classify_type(cls) or super().classify_type(cls)

    def inspect_tensor(self, value: Any) -> ValueInfo:
        eager_tensor = _get_eager_tensor(value)
        return _BUILTIN.inspect_tensor(value) if eager_tensor is None else super().inspect_tensor(eager_tensor)

    def get_host_array(self, tensor: Any) -> np.ndarray | None:
        eager_tensor = _get_eager_tensor(tensor)
        return None if eager_tensor is None else super().get_host_array(eager_tensor)

    def split_sparse(self, tensor: Any) -> dict[str, Any]:
        return {} if isinstance(tensor, Tensor) else super().split_sparse(tensor)

    def get_inplace_version(self, tensor: Any) -> int:
        return tensor.inplace_version if isinstance(tensor, Tensor) else super().get_inplace_version(tensor)

    def is_memory_shared(self, one: Any, other: Any) -> bool:
        if isinstance(one, Tensor) and isinstance(other, Tensor):
            return _BUILTIN.is_memory_shared(one, other)
        return not (isinstance(one, Tensor) or isinstance(other, Tensor)) and super().is_memory_shared(one, other)

    def can_probe(self, value: Any) -> bool:
        value = tracing_state.frontend.wrap_tensor(value)
        return _BUILTIN.can_probe(value) if isinstance(value, Tensor) else super().can_probe(value)

    def add_probe(self, value: Any, callback: Callable[..., None]) -> Any:
        if tracing_state.builder is None:
            return super().add_probe(_get_eager_tensor(value), callback)
        return _BUILTIN.add_probe(value, callback)

    def read_error(self, error: BaseException) -> tuple[Literal["conversion", "run"], BaseException, list[Span | None]]:
        is_conversion_error = isinstance(error, ConversionError | GraphValueError)
        return _BUILTIN.read_error(error) if is_conversion_error else super().read_error(error)

    def summarize_error(self, error: BaseException) -> str:
        return _BUILTIN.summarize_error(error) if isinstance(error, ConversionError) else super().summarize_error(error)
