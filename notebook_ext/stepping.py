"""Executes the widget's stepper commands, and builds the resulting state messages."""

from __future__ import annotations

import ast
import contextlib
import io
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from ..core.analysis.comparison import compare_arrays
from ..core.base.errors import Dy2labError
from ..core.executor.breakpoints import Breakpoint
from ..core.executor.stepper import Stepper
from ..core.ir.graph import Op, Value
from ..core.report.diagram import Node
from ..core.report.graph import Graph
from ..core.report.model import Step
from ..kernels.arrays import convert_to_numpy
from . import protocol
from .tensors import compute_max_error
from .value_links import ValueLinks

COMMAND_TIMEOUT_SECONDS = 20.0  # a command blocks the kernel
UNEDITED_RUN_TIMEOUT_SECONDS = 10.0
MAX_LIVE_VALUE_COUNT = 40


class StepperSession:
    """A stepping session of one widget. It skips constant ops, which have no node in the diagram."""

    def __init__(self, graph: Graph, open_stepper: Callable[[int], Stepper]) -> None:
        self._graph, self._open_stepper = graph, open_stepper
        self._nodes: dict[Op, list[Node]] = {}  # an `if` or a `while` has a start node and an end node
        for node in graph.diagram.nodes:
            if node.op:
                self._nodes.setdefault(node.op, []).append(node)
        self._stepper: Stepper | None = None
        self._breakpoints: dict[protocol.Breakpoint, Breakpoint] = {}
        self._call = graph.steps[0].call if graph.steps else 0
        self._links: ValueLinks | None = None  # of the open call
        self._output_steps: dict[int, Step] = {}  # by output index
        self._unedited_outputs: list[Any] = []

    def execute_command(self, command: protocol.StepperCommand) -> protocol.StepperState:
        """Execute `command` and return the new state. If no call is open, the first one is opened."""
        if isinstance(command, protocol.OpenCommand):
            self._stepper = self._open_call(command.call_index)
        stepper = self._stepper = self._stepper or self._open_call(self._call)
        match command:
            case protocol.MoveCommand():
                self._execute_move(stepper, command.move)
            case protocol.ToggleBreakpointCommand():
                self._toggle_breakpoint(stepper, command.breakpoint)
            case protocol.SetValueCommand():
                stepper.set_value(command.value_id, _parse_value(command.text, stepper.value(command.value_id)))
            case protocol.UseEagerValueCommand():
                stepper.set_value(command.value_id, self._graph.steps[command.step_index].dygraph)
        return self._build_state(stepper)

    def _toggle_breakpoint(self, stepper: Stepper, breakpoint: protocol.Breakpoint) -> None:
        if breakpoint in self._breakpoints:
            stepper.breakpoints.remove(self._breakpoints.pop(breakpoint))
        else:
            self._breakpoints[breakpoint] = _add_breakpoint(stepper, breakpoint)

    def _open_call(self, call: int) -> Stepper:
        stepper = self._open_stepper(call)
        stepper.timeout = UNEDITED_RUN_TIMEOUT_SECONDS
        self._unedited_outputs = _compute_unedited_outputs(stepper)
        stepper.timeout = COMMAND_TIMEOUT_SECONDS
        steps = [step for step in self._graph.steps if step.call == call]
        self._call, self._links = call, ValueLinks(stepper.program, self._graph.programs.index(stepper.program), steps)
        self._output_steps = self._links.find_output_steps()
        stepper.breakpoints += self._breakpoints.values()
        self._execute_move(stepper, "restart")
        return stepper

    def _execute_move(self, stepper: Stepper, move: protocol.Move) -> None:
        stop = getattr(stepper, move)()
        while move == "step_back" and stepper.time and self._is_hidden_op(stepper.op):
            stop = stepper.step_back()
        while not (stop.error or stop.breakpoint and stop.breakpoint.when) and self._is_hidden_op(stepper.op):
            next_stop = stepper.step_into()
            stop = stop if next_stop.reason == "step" else next_stop
        stepper.stop = stop

    def _is_hidden_op(self, op: Op | None) -> bool:
        return op is not None and op not in self._nodes

    def _build_state(self, stepper: Stepper) -> protocol.StepperState:
        stop = stepper.stop
        is_after_node = bool(stop.breakpoint and stop.breakpoint.when)
        op = stop.op if is_after_node else stepper.op
        nodes = self._nodes.get(op) if op else None
        return protocol.StepperState(
            call_index=self._call,
            reason=stop.reason,
            error_message=str(stop.error) if stop.error else None,
            node_id=nodes[-1 if stepper.is_at_block_end or is_after_node else 0].id if nodes else None,
            is_after_node=is_after_node,
            iterations=list(_get_iterations(stepper)),
            breakpoints=list(self._breakpoints),
            values=self._list_outputs(stepper) if stepper.done else self._list_live_values(stepper, op),
        )

    def _list_live_values(self, stepper: Stepper, op: Op | None) -> list[protocol.LiveValue]:
        """Return the live values, starting with the operands of `op`. Other parameters are omitted."""
        live_values, parameters = stepper.values, set(stepper.program.parameters)
        operands = (
            [value for value in op.inputs if value and value in live_values]
            if op and not stepper.is_at_block_end
            else []
        )
        other_values = [value for value in reversed(live_values) if value not in parameters]
        # At the end of a block, `op` is the enclosing one, and the ops of the block have run.
        next_op = None if stepper.is_at_block_end else stepper.op
        rows = []
        for value in islice(dict.fromkeys(operands + other_values), MAX_LIVE_VALUE_COUNT):
            step = self._links and self._links.find_step(value, _get_iterations(stepper), next_op)
            has_eager_mismatch = step and step.status == "differs" and step.left and step.left.key
            rows.append(
                replace(
                    _build_live_value(str(value), value, live_values[value]),
                    is_operand=value in operands,
                    variable_name=step.name if step and step.name != value.name else UNSET,
                    eager_step_index=step.index if step and has_eager_mismatch else UNSET,
                )
            )
        return rows

    def _list_outputs(self, stepper: Stepper) -> list[protocol.LiveValue]:
        """Return the program's outputs, each with its maximum absolute error against the eager output."""
        rows = []
        for output_index, (value, data) in enumerate(zip(stepper.program.body.results, stepper.outputs)):
            step = self._output_steps.get(output_index)
            rows.append(_build_live_value(step.name if step else f"output {output_index}", value, data))
            if step and (eager_output := step.dygraph) is not None and hasattr(data, "dtype"):
                rows[-1] = replace(
                    rows[-1],
                    max_error=protocol.convert_to_finite(compute_max_error(eager_output, convert_to_numpy(data))),
                )
                if (static_output := step.static) is not None and not self._is_reproduced(output_index, static_output):
                    recorded_error = protocol.convert_to_finite(compute_max_error(eager_output, static_output))
                    rows[-1] = replace(rows[-1], recorded_error=recorded_error)
        return rows

    def _is_reproduced(self, output_index: int, static_output: np.ndarray) -> bool:
        """Return whether a run without edits gives `static_output`, or its result is unknown."""
        output = self._unedited_outputs[output_index] if self._unedited_outputs else None
        return output is None or compare_arrays(static_output, convert_to_numpy(output)).status != "differs"


def _compute_unedited_outputs(stepper: Stepper) -> list[Any]:
    """Return the outputs of the new `stepper`, or an empty list if it fails or reaches its timeout."""
    with contextlib.redirect_stdout(io.StringIO()):  # the user's own run prints the output of `Print` ops
        stepper.resume()
    return stepper.outputs if stepper.done else []


def _get_iterations(stepper: Stepper) -> tuple[int, ...]:
    return tuple(iteration for owner, iteration in stepper.stack if owner.kind == "while")


def _build_live_value(name: str, value: Value, data: Any) -> protocol.LiveValue:
    if not hasattr(data, "dtype"):
        text = f"<list of {len(data)}>" if isinstance(data, list | tuple) else repr(data)
        return protocol.LiveValue(value.id, name, str(value.type), text)
    array = convert_to_numpy(data)
    text = np.array2string(array, separator=", ", precision=5, threshold=24, edgeitems=2, max_line_width=200)
    return protocol.LiveValue(value.id, name, f"{array.dtype}{list(array.shape)}", text)


def _parse_value(text: str, current_data: Any) -> np.ndarray:
    """Return the number or nested list in `text`. Reject a fraction if `current_data` has an integer dtype."""
    try:
        array = np.array(ast.literal_eval(_NonFiniteParser().visit(ast.parse(text.strip(), mode="eval"))))
    except (ValueError, SyntaxError, TypeError):
        array = None
    if array is None or array.dtype.kind not in "biufc":
        raise Dy2labError(f"The new value must be a number or a nested list of numbers; got `{text}`.")
    if hasattr(current_data, "dtype") and current_data.dtype.kind in "iu" and (array != np.round(array.real + 0)).any():
        raise Dy2labError(f"The new value of an {current_data.dtype} tensor must contain only integers; got `{text}`.")
    return array


class _NonFiniteParser(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(float(node.id))  # `float` accepts only nan, inf and infinity as names


def _add_breakpoint(stepper: Stepper, breakpoint: protocol.Breakpoint) -> Breakpoint:
    match breakpoint:
        case protocol.LineBreakpoint():
            return stepper.break_at(file=breakpoint.file, line=breakpoint.line)
        case protocol.OpKindBreakpoint():
            return stepper.break_at(kind=breakpoint.kind)
        case protocol.LayerBreakpoint():
            return stepper.break_at(layer=breakpoint.layer)
        case protocol.NanBreakpoint():
            return stepper.break_on_nan()
