"""Finds the graph values that depend on no input, and computes their data when Python code requests it."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from ....ir.builder import activate_builder
from ....ir.graph import Op, Value
from ....ir.ops import OPS
from ....ir.ops.registry import build_op_arguments
from ....ir.types import TensorType
from ..tensors import create_tensor, get_host_array
from .opaque_ops import call_opaque_op

_MAX_DEPENDENCY_COUNT = 200


class ConstantEvaluator:
    """Evaluates the constants of one trace.

    A result is valid only if the program never writes to the `assumed_values`. A later op of a loop body may do so.
    """

    def __init__(self, is_enabled: bool) -> None:
        self.assumed_values: set[Value] = set()
        self.parameters: dict[Value, Any] = {}  # the eager Paddle tensor of each
        self._is_enabled = is_enabled
        self._producers: dict[Value, Op] = {}
        self._constants: set[Value] = set()
        self._written_values: set[Value] = set()

    def record_op(self, op: Op, is_random: bool) -> None:
        """Record `op`, which was added to the trace."""
        definition = OPS.get(op.kind)
        self._producers.update(dict.fromkeys(op.outputs, op))
        if definition and definition.writes:
            self._record_write(op.inputs[0])
        elif op.blocks or is_random or (definition and (definition.random or definition.returns_raw_value)):
            return
        elif self._read_static_sizes(op) is not None or all(map(self._is_constant, op.inputs)):
            self._constants.update(op.outputs)

    def exclude_value(self, value: Value) -> None:
        """Treat the constant `value` as an input."""
        self._constants.discard(value)

    def _is_constant(self, value: Any) -> bool:
        return value in self._constants or value in self.parameters

    def _record_write(self, value: Any) -> None:
        self._written_values.add(value)
        if (op := self._producers.get(value)) and op.kind in OPS and OPS[op.kind].view:
            self._record_write(op.inputs[0])

    def _read_static_sizes(self, op: Op) -> np.ndarray | None:
        """Return the result of `op` if it reads only static dimensions, as `paddle.shape(x)[1]` may."""
        shape_op = self._producers.get(op.inputs[0]) if op.kind == "getitem" and len(op.inputs) == 1 else op  # pyright: ignore[reportArgumentType]
        if shape_op is None or shape_op.kind != "shape":
            return None
        tensor_type = shape_op.inputs[0] and shape_op.inputs[0].type
        assert isinstance(tensor_type, TensorType)
        sizes = np.array([-1 if size is None else size for size in tensor_type.shape], "int64")
        selected_sizes = np.asarray(sizes[op.attrs.get("index", ...)])
        return None if (selected_sizes < 0).any() else selected_sizes

    def evaluate(self, value: Value) -> np.ndarray | None:
        """Return the data of `value`, or None if it is not a constant."""
        if not (self._is_enabled and self._is_constant(value)):
            return None
        dependencies, pending = set(), [value]
        while pending and len(dependencies) <= _MAX_DEPENDENCY_COUNT:
            dependencies.add(dependency := pending.pop())
            if (op := self._producers.get(dependency)) and op.kind != "shape":
                pending += [operand for operand in op.inputs if operand and operand not in dependencies]
        if pending or not dependencies.isdisjoint(self._written_values):
            return None
        self.assumed_values |= dependencies
        with activate_builder(None):
            return self._compute_array(value, {})

    def evaluate_for_unit_sizes(self, value: Any) -> np.ndarray | None:
        """Return the data of `value` if each dynamic dimension is 1, or None if it depends on more than sizes."""
        op = self._producers.get(value)
        if op is None or op.kind not in OPS or OPS[op.kind].random or OPS[op.kind].returns_raw_value:
            return None
        if op.kind in ("dim", "shape"):
            shape = op.inputs[0].type.shape  # pyright: ignore[reportOptionalMemberAccess, reportAttributeAccessIssue]
            return np.array([1 if size is None else size for size in shape], "int64")[op.attrs.get("axis", ...)]
        operands = list(map(self.evaluate_for_unit_sizes, op.inputs))
        if any(operand is None for operand in operands):
            return None
        return OPS[op.kind].run(np, *build_op_arguments(op, operands))[op.outputs.index(value)]

    def _compute_array(self, value: Any, arrays: dict[Value, Any]) -> Any:
        if value in self.parameters:
            return get_host_array(self.parameters[value])
        if value not in arrays:
            op = self._producers[value]
            arrays.update(zip(op.outputs, self._run_op(op, arrays)))
        return arrays[value]

    def _run_op(self, op: Op, arrays: dict[Value, Any]) -> list[Any]:
        if (sizes := self._read_static_sizes(op)) is not None:
            return [sizes]
        operands = [self._compute_array(operand, arrays) for operand in op.inputs]
        if op.kind in OPS:
            return OPS[op.kind].run(np, *build_op_arguments(op, operands))
        results = call_opaque_op(op, [create_tensor(np.array(array)) for array in operands], paddle.Tensor)
        return list(map(get_host_array, results))
