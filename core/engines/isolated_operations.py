"""Runs the operations of one statement alone, on the operands that they have in the eager model.

The job runs the model eagerly up to the statement. Its remaining calls then each run one operation, eagerly or
converted, so the usual comparison of two runs shows which operation fails or differs.
"""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ..isolation.debug_target import DebugTarget
from ..isolation.signature import get_target_function
from ..isolation.tree_utils import iter_named_leaves, map_leaves
from ..source.operations import APPLY_FUNCTION, Operation, OperationList, format_operand_name
from ..source.statements import Statement, cache_source_text
from ..source.user_code import is_model_file
from .run_kind import Execution, LoadContext, RunKind

OPERATION_FILE_PREFIX = "<dy2lab-operation-"
_DATA_TYPES = (bool, int, float, str, type(None), np.ndarray, np.generic)


class Breakpoint(NamedTuple):
    """The start of one execution of a statement."""

    statement: Statement
    occurrence: int = 0  # the number of earlier executions in the same call


class IsolationRequest(NamedTuple):
    """The operations to run, and the state of the eager model in which their operands are evaluated."""

    call: int  # the index of the call that reaches `breakpoint`, and of the call that runs the first operation
    breakpoint: Breakpoint
    operation_list: OperationList
    # For a branch that the eager run does not take: the statements that lead from `breakpoint` to the operations,
    # and the breakpoint of the operations if those statements call the function that contains them.
    prelude: str = ""
    inner_breakpoint: Breakpoint | None = None


def build_isolation_run_kind(request: IsolationRequest, execution: Execution) -> RunKind:
    """Return the run kind that runs the operations of `request`, with `execution` either eager or full-graph.

    A call returns None for an operation that cannot run alone. Otherwise it returns a dict: "result" is the result and
    the tensor operands afterwards, and for a store "in_model" is its target in the model, with its memory layout.
    """
    return RunKind("isolated", execution, "alone", partial(_IsolatedOperations, request=request))


class _BreakpointReached(BaseException):
    """Ends the eager model at a breakpoint. It is no `Exception`, which the model might catch."""


class _Application(NamedTuple):
    """The first evaluation of an operation."""

    operands: list[Any]  # copied before the evaluation
    result: Any
    calls_framework: bool


class _IsolatedOperations:
    """The model of an isolation job. It is called with the arguments of the target."""

    def __init__(self, context: LoadContext, request: IsolationRequest) -> None:
        self._context, self._request, self._api = context, request, context.framework.api
        self._operations = request.operation_list.operations
        self._namespace: dict[str, Any] = {}
        self._applications: dict[int, _Application] = {}
        self._call_count = 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        index = self._call_count - self._request.call
        self._call_count += 1
        if index <= 0:
            self._api.jit.enable_to_static(False)
            call_target = partial(self._context.debug_target.target, *args, **kwargs)
            if index < 0:
                call_target()
            else:
                self._evaluate_operands(call_target)
            self._api.jit.enable_to_static(not self._context.job.run_kind.is_eager)
        return self._run_operation(index) if index in self._applications else None

    def _evaluate_operands(self, call_target: Callable[[], Any]) -> None:
        request = self._request
        with suppress(Exception):  # the operations before the one that raises can still run alone
            self._namespace = _run_to_breakpoint(call_target, request.breakpoint)
            run_prelude = partial(exec, request.prelude, self._namespace)
            if request.inner_breakpoint:
                self._namespace = _run_to_breakpoint(run_prelude, request.inner_breakpoint)
            else:
                run_prelude()
            eval(request.operation_list.expression, self._namespace | {APPLY_FUNCTION: self._apply_operation})

    def _apply_operation(self, index: int, *operands: Any) -> Any:
        operation, copies = self._operations[index], self._copy_tensors(list(operands))
        result = self._define_function(index, operands, range(len(operands)), returns_result=True)(*operands)
        if index not in self._applications:
            file, job, framework = (
                self._find_callee_file(operation, operands),
                self._context.job,
                self._context.framework,
            )
            calls_model = file and is_model_file(file, job.model_packages, framework.package_directory)
            if self._can_run_again(operation, operands) and not calls_model:
                calls_framework = file.startswith(framework.package_directory)
                self._applications[index] = _Application(copies, self._copy_tensors(result), calls_framework)
        return result

    def _find_callee_file(self, operation: Operation, operands: tuple[Any, ...]) -> str:
        """Return the source file of the function that `operation` calls, or "" if it has none."""
        if not operation.callee:
            return ""
        function = get_target_function(eval(operation.callee, self._namespace | _name_operands(operands)))
        return function.__code__.co_filename if hasattr(function, "__code__") else ""

    def _can_run_again(self, operation: Operation, operands: tuple[Any, ...]) -> bool:
        """Return False if the first evaluation consumed an iterator, or stored into something other than a tensor."""
        if operation.kind in ("store", "unpack"):
            return isinstance(operands[0], self._api.Tensor)
        return not any(isinstance(operand, Iterator) for operand in operands)

    def _run_operation(self, index: int) -> dict[str, Any] | None:
        operands, recorded_result, calls_framework = self._applications[index]
        is_data = all(isinstance(leaf, (self._api.Tensor, *_DATA_TYPES)) for leaf in _list_leaves(recorded_result))
        parameters = [position for position, operand in enumerate(operands) if self._has_tensor(operand)]
        if not (parameters or calls_framework or self._has_tensor(recorded_result)):
            return {"python_value": recorded_result} if is_data else None
        function = self._define_function(index, operands, parameters, returns_result=is_data, returns_parameters=True)
        framework, job, _, emit = self._context
        if not job.run_kind.is_eager:
            function = framework.convert_target(job, DebugTarget(function, [], None, {}), emit)
        output = {"result": function(*(operands[position] for position in parameters))}
        return output | {"in_model": recorded_result} if self._operations[index].kind == "store" else output

    def _define_function(
        self, index: int, operands: Any, parameters: Any, *, returns_result: bool, returns_parameters: bool = False
    ) -> Callable[..., Any]:
        """Return an operation as a function of the operands at the positions `parameters`. The others are globals."""
        operation, names = self._operations[index], [format_operand_name(position) for position in parameters]
        result = "result" if returns_result else "None"
        if returns_parameters and operation.kind != "construct":
            tensor_names = (name for name, position in zip(names, parameters) if self._has_tensor(operands[position]))
            result = f"[{', '.join([result, *tensor_names])}]"
        body = textwrap.indent(f"{operation.body}\nreturn {result}\n", "    ")
        source, file = f"def run_operation({', '.join(names)}):\n{body}", f"{OPERATION_FILE_PREFIX}{index}>"
        cache_source_text(file, source)
        namespace = self._namespace | _name_operands(operands)
        exec(compile(source, file, "exec"), namespace)
        return namespace["run_operation"]

    def _has_tensor(self, value: Any) -> bool:
        return any(isinstance(leaf, self._api.Tensor) for leaf in _list_leaves(value))

    def _copy_tensors(self, value: Any) -> Any:
        """Return `value` with a contiguous copy of each dense tensor, and a copy of each container."""

        def copy_leaf(leaf: Any) -> Any:
            is_dense = isinstance(leaf, self._api.Tensor) and self._context.framework.get_host_array(leaf) is not None
            return leaf.clone() if is_dense else leaf

        return map_leaves(copy_leaf, value)


def _list_leaves(value: Any) -> list[Any]:
    return [leaf for _, leaf in iter_named_leaves("", value)]


def _name_operands(operands: Any) -> dict[str, Any]:
    return {format_operand_name(position): operand for position, operand in enumerate(operands)}


def _run_to_breakpoint(function: Callable[[], Any], target: Breakpoint) -> dict[str, Any]:
    """Call `function`, and return the global and local variables at `target`. Raise if it is not reached."""
    statement, namespace, remaining_count = target.statement, dict[str, Any](), target.occurrence
    function_name = statement.function.name.rpartition(".")[2] if statement.function else ""
    previous_lines: dict[FrameType, int] = {}

    def trace_frame(frame: FrameType, event: str, _arg: Any) -> Any:
        nonlocal remaining_count
        if event == "call":
            is_function = (frame.f_code.co_filename, frame.f_code.co_name) == (statement.file, function_name)
            return trace_frame if is_function else None
        if event == "return":
            previous_lines.pop(frame, None)
        elif event == "line":
            previous_line, previous_lines[frame] = previous_lines.get(frame, 0), frame.f_lineno
            is_continued = statement.line <= previous_line <= statement.last_line
            is_next_iteration = statement.kind == "for" and previous_line > statement.line
            if statement.line <= frame.f_lineno <= statement.last_line and not (is_continued or is_next_iteration):
                if remaining_count == 0:
                    namespace.update({**frame.f_globals, **frame.f_locals})
                    raise _BreakpointReached
                remaining_count -= 1
        return trace_frame

    previous_tracer = sys.gettrace()
    sys.settrace(trace_frame)
    try:
        function()
    except _BreakpointReached:
        return namespace
    finally:
        sys.settrace(previous_tracer)
    raise LookupError(f"execution {target.occurrence} of line {statement.line} was not reached")
