"""The parameters of an emitted program: the model's tensors, and its constant arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import paddle
from paddle.base import framework
from paddle.pir.core import _convert_into_value

from ...tensors import create_tensor
from ..static_graph import create_scalar


class ParameterTable:
    """Adds parameters with unique names to the current program. `scope` receives their data, without a copy."""

    def __init__(self, reserved_names: Iterable[str]) -> None:
        self.scope = paddle.static.Scope()
        self._eager_tracer = framework._dygraph_tracer()
        self._used_names = set(reserved_names)
        self._tensors: list[Any] = []  # Paddle identifies each by its id
        self._constants: dict[tuple[Any, ...], Any] = {}

    def add_tensor(self, tensor: Any, name: str = "") -> Any:
        """Return a new parameter with the data of the eager `tensor`, under `name` or the tensor's own."""
        if 0 in tensor.shape:
            return paddle.zeros(tensor.shape, tensor.dtype)
        base_name = name = name or tensor.name or "constant"
        while name in self._used_names:
            name = f"{base_name}_{len(self._used_names)}_{len(name)}"
        self._used_names.add(name)
        with framework._dygraph_guard(self._eager_tracer):
            alias = tensor.detach().contiguous()
            alias.name = name
            self.scope.var(name).get_tensor()._share_data_with(alias.get_tensor())
        self._tensors.append(alias)
        return _convert_into_value(alias)

    def add_array(self, array: np.ndarray) -> Any:
        """Return a static value with the data of `array`. Equal arrays share one parameter."""
        if not array.size:
            return paddle.zeros(array.shape, array.dtype.name)
        if not array.ndim:
            return create_scalar(array)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            with framework._dygraph_guard(self._eager_tracer):
                tensor = create_tensor(array)
            self._constants[key] = self.add_tensor(tensor, f"constant_{len(self._constants)}")
        return self._constants[key]

    def require_parameter(self) -> None:
        """Add a parameter if there is none, since Paddle would otherwise write no parameter file."""
        if not self._tensors:
            self.add_array(np.zeros(1, "float32"))
