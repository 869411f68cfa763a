"""Traces one call of a Paddle model into the IR. The model is unchanged afterwards."""

from __future__ import annotations

import ast
import contextlib
import math
from collections.abc import Sequence
from typing import Any

from ....base.span import Span
from ....ir.alias_analysis import AliasAnalysis
from ....ir.builder import GraphValueError, activate_builder, activate_frontend
from ....ir.graph import Value
from ....ir.prune import prune_program
from ....isolation.signature import get_target_function
from ....mini.jit.tracing import RECURSION_DEPTHS, ConvertedFunctions, create_recursion_error, trace_function
from ....source.conversion import Conversion
from ....staging.calls import RecursionBudgetExceeded
from ....staging.merging.snapshot import Slot, Snapshot
from ....staging.merging.tree_spec import is_same_constant
from ....staging.user_code import is_user_function
from ....tensor.methods import FUNCTIONS
from ....tensor.tensor import wrap_graph_value
from ....transform.errors import ConversionError, get_raise_location
from ....transform.pipeline import get_converted_code
from ..optimizations import reduce_op_metadata
from .frontend import Fallback, PaddleFrontend
from .inputs import ExampleCall, reject_hidden_inputs
from .model import TracedModel
from .results import OutputSlot, ResultFlattener
from .side_effects import SideEffect, preserve_generators
from .state import StateChecker, describe_frozen_slot, find_tensor_updates, is_read_by_trace
from .trace import OpBudgetExceeded, PaddleTrace

_FALLBACK_OP_COUNT = 3000


class _ConstantWasWritten(BaseException):
    """Raised if the program writes to a tensor whose data the trace has read as a constant."""


class ModelConverter:
    """Converts the call of `target` with `args` and `kwargs`. `input_spec` gives the dynamic dimensions of `args`."""

    def __init__(
        self,
        target: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any] | None = None,
        input_spec: Sequence[Any] | None = None,
    ) -> None:
        self._target, self._example = target, ExampleCall(target, tuple(args), kwargs or {}, input_spec or ())
        self._function = getattr(function := get_target_function(target), "__func__", function)
        self._last_op_count = 0
        self._converted: ConvertedFunctions = {}

    @property
    def conversions(self) -> tuple[Conversion, ...]:
        """The conversion record of each user function that the trace called, even if it then failed."""
        return tuple(code.build_conversion_record(function) for code, function in self._converted.values())

    def trace_model(self) -> TracedModel:
        """Return the traced model. Raises `ConversionError` for unsupported code, or the model's own exception."""
        if is_user_function(self._function):
            get_converted_code(self._function, True)  # raises if the target has no source
        with preserve_generators(), reduce_op_metadata(records_stacks=False, records_layer_names=False):
            return self._trace_with_fallbacks((), math.inf)

    def _trace_with_fallbacks(self, fallbacks: tuple[Fallback, ...], max_op_count: float) -> TracedModel:
        frontend = PaddleFrontend(fallbacks)
        try:
            return self._trace_with_retries(frontend, max_op_count)
        except ConversionError:
            if not fallbacks:  # peeling can make the trace of nested loops exponentially longer
                max_op_count = _FALLBACK_OP_COUNT + 2 * self._last_op_count
            for fallback in Fallback:
                if fallback in frontend.applicable_fallbacks and fallback not in fallbacks:
                    with contextlib.suppress(
                        Exception, OpBudgetExceeded
                    ):  # the error of the exact trace is the one to report
                        return self._trace_with_fallbacks((*fallbacks, fallback), max_op_count)
            raise

    def _trace_with_retries(self, frontend: PaddleFrontend, max_op_count: float) -> TracedModel:
        name = getattr(self._function, "__qualname__", type(self._target).__name__)
        depths, folds_constants = [*RECURSION_DEPTHS], True
        while depths:
            trace = PaddleTrace(name, depths[0], folds_constants, max_op_count)
            try:
                with activate_frontend(frontend):
                    return self._trace_once(trace, frontend)
            except RecursionBudgetExceeded:
                del depths[0]
            except _ConstantWasWritten:
                folds_constants = False
            except GraphValueError as error:
                raise ConversionError(error.what, error.fix, get_raise_location(error) or error.where) from error
            finally:
                self._last_op_count = trace.op_count
                self._converted.update({id(item[1].__code__): item for item in trace.converted.items()})
        raise create_recursion_error(self._function)

    def _trace_once(self, trace: PaddleTrace, frontend: PaddleFrontend) -> TracedModel:
        snapshot = Snapshot((self._target, self._function, *self._example.list_python_objects()))
        frontend.host_values.start_trace(snapshot)
        try:
            with activate_builder(trace):
                template, slots = self._trace_call(trace)
                side_effects = self._trace_state(trace, snapshot, slots)
                trace.program.body.results = _list_output_values(trace, slots)
        finally:
            snapshot.roll_back()
            snapshot.restore_key_orders()
        if not trace.constants.assumed_values.isdisjoint(AliasAnalysis(trace.program).written):
            raise _ConstantWasWritten
        _remove_messages(trace)
        live_values = prune_program(trace.program, trace.random_ops)
        side_effects += frontend.host_values.list_side_effects(live_values)
        parameters = {value: trace.constants.parameters[value] for value in trace.program.parameters}
        code = getattr(self._function, "__code__", None)
        definition = code and Span(code.co_filename, code.co_firstlineno)
        reject_hidden_inputs(self._example.list_python_objects(), parameters.values(), definition)
        return TracedModel(trace.program, parameters, self._example, template, slots, tuple(side_effects))

    def _trace_call(self, trace: PaddleTrace) -> tuple[Any, dict[str, OutputSlot]]:
        args, kwargs = self._example.bind_inputs(
            lambda *declaration: wrap_graph_value(trace.add_argument(*declaration))
        )
        if trace.nesting_depth == 0:
            trace.input_arguments = dict(zip(trace.block.args, enumerate(trace.block.args)))
        result = trace_function(trace, self._target, args, kwargs)
        return ResultFlattener(trace, self._find_return_location()).flatten_result(result)

    def _trace_state(self, trace: PaddleTrace, snapshot: Snapshot, slots: dict[str, OutputSlot]) -> list[SideEffect]:
        """Add the ops that update the model's tensors, and return the other state that would affect a later call."""
        changes = snapshot.roll_back()
        old_values = {slot: slot.get() for slot in changes}
        for slot, value in changes.items():
            slot.set(value)
        updates = find_tensor_updates(trace, old_values)
        for slot in updates:
            slot.set(old_values[slot])
        read_slots = [
            slot
            for slot, value in changes.items()
            if slot not in updates
            and not is_same_constant(value, old_values[slot])
            and is_read_by_trace(trace, slot, old_values[slot])
        ]
        frozen_slots: list[Slot] = read_slots and StateChecker(trace, snapshot, read_slots).find_frozen_slots(
            _list_output_values(trace, slots), lambda: _list_output_values(trace, self._trace_call(trace)[1])
        )
        if updates:  # the outputs and the new values may be the old tensors, or views of them
            for output in slots.values():
                output.tensor = FUNCTIONS["clone"](output.tensor)
            for old, new in [(old, FUNCTIONS["clone"](new)) for old, new in updates.values()]:
                old.copy_(new)
        frozen_slots += [Slot(array) for array in snapshot.restore_modified_arrays()]
        return list(dict.fromkeys(describe_frozen_slot(trace, snapshot, slot) for slot in frozen_slots))

    def _find_return_location(self) -> Span | None:
        if not is_user_function(self._function):
            return None
        source = get_converted_code(self._function, True).source
        return_lines = [node.lineno for node in ast.walk(source.node) if isinstance(node, ast.Return)]
        return Span(source.file, max(return_lines, default=source.node.lineno))


def _list_output_values(trace: PaddleTrace, slots: dict[str, OutputSlot]) -> list[Value]:
    return [trace.get_graph_value(slot.tensor) for slot in slots.values()]


def _remove_messages(trace: PaddleTrace) -> None:
    """Remove the `print` ops and the operands of the `raise` ops. Paddle's programs cannot format Python's text."""
    for block in (trace.program.body, *(block for op in trace.program.ops for block in op.blocks)):
        block.ops = [op for op in block.ops if op.kind != "print"]
        for op in block.ops:
            if op.kind == "raise":
                op.inputs, op.attrs = [], op.attrs | {"values": (), "callback": None}
