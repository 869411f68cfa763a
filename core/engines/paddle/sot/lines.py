"""Maps SOT's simulated instructions, and the ops that it builds, to source locations."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType
from typing import Any

import paddle
from paddle.jit.sot.opcode_translator.executor import opcode_executor, pycode_generator
from paddle.jit.sot.opcode_translator.instruction_utils import instruction_utils
from paddle.jit.sot.symbolic import interpreter, statement_ir

from ....base.span import Span
from ..hooks import wrap_function
from ..programs import FRAME_PATTERN

_NO_COLUMNS_ENTRY = 0xE8  # an entry of CPython's location table that has no columns
_MAX_ENTRY_CODE_UNITS = 8


def get_simulated_code(simulator: Any) -> CodeType:
    """Return the code object that `simulator` executes. Paddle 3.0 has no virtual frame."""
    return simulator.vframe.code if hasattr(simulator, "vframe") else simulator._code


class SotLineTracker:
    """Tracks the source location of the simulation, and stores it on each op that SOT builds."""

    def __init__(self, is_model_file: Callable[[str], bool]) -> None:
        self._is_model_file = is_model_file
        self._statement_locations: dict[Any, Span | None] = {}
        self._latest_location: Span | None = None
        self.building_location: Span | None = None  # of the ops being built; kept if that raises

    def get_current_location(self) -> Span | None:
        """Return the location of the innermost simulated frame that is in a model file, or None."""
        for simulator in reversed(opcode_executor.OpcodeExecutorBase.call_stack):
            code = get_simulated_code(simulator)
            if self._is_model_file(code.co_filename):
                # Code that resumes after a break has no line until its first instruction of the user's.
                has_line = simulator._current_line > code.co_firstlineno or "$resume" not in code.co_name
                if has_line or self._latest_location is None:
                    self._latest_location = Span(code.co_filename, max(simulator._current_line, code.co_firstlineno))
                return self._latest_location
        return None

    def find_unbound_call(self) -> Span | None:
        """Return the location of the innermost simulated call if it did not pass `self`, and otherwise None."""
        if len(stack := opcode_executor.OpcodeExecutorBase.call_stack) < 2 or not hasattr(stack[-1], "vframe"):
            return None
        code, caller_file = get_simulated_code(stack[-1]), get_simulated_code(stack[-2]).co_filename
        lacks_receiver = code.co_varnames[:1] == ("self",) and "self" not in stack[-1].vframe.locals
        is_unbound = lacks_receiver and "self" not in code.co_cellvars and self._is_model_file(caller_file)
        return Span(caller_file, stack[-2]._current_line) if is_unbound else None

    def get_first_location(self, graph: Any) -> Span | None:
        """Return the first known location among the statements of `graph`, or None."""
        return next(filter(None, map(self._statement_locations.get, graph.statements)), None)

    @contextmanager
    def install_hooks(self) -> Iterator[None]:
        """Patch SOT's code generator and interpreter until exit."""
        with ExitStack() as stack:
            if sys.version_info >= (3, 11):  # SOT writes an incorrect location table for resumed code
                stack.enter_context(wrap_function(instruction_utils, "convert_instruction", _convert_instruction))
                stack.enter_context(wrap_function(pycode_generator, "assemble", _assemble_code))
            stack.enter_context(wrap_function(statement_ir.Statement, "__init__", self._record_statement))
            for kind in ("api", "method", "layer", "AST"):
                stack.enter_context(wrap_function(interpreter.Interpreter, kind, self._build_ops))
            yield

    def _record_statement(self, original: Callable[..., None], statement: Any, *args: Any, **kwargs: Any) -> None:
        original(statement, *args, **kwargs)
        self._statement_locations[statement] = self.get_current_location()

    def _build_ops(self, original: Callable[..., Any], owner: Any, statement: Any, inputs: Any) -> Any:
        block: Any = paddle.static.default_main_program().global_block()
        first_op_index, span = len(block), self._statement_locations.get(statement)
        self.building_location = span
        result = original(owner, statement, inputs)
        self.building_location = None
        if span:
            for op in block.ops[first_op_index:]:
                op.callstack = [f'  File "{span.file}", line {span.line}, in ', "", *_get_inner_stack(op)]
        return result


def _get_inner_stack(op: Any) -> list[str]:
    """Return the frames of the stack of `op` below SOT's interpreter. They may belong to a layer of the model."""
    stack = op.callstack if op.has_attr("op_callstack") else []
    hook_indices = [
        index for index, text in enumerate(stack) if (frame := FRAME_PATTERN.search(text)) and frame[1] == __file__
    ]
    return stack[hook_indices[-1] + 2 :] if hook_indices else []


def _convert_instruction(original: Callable[[Any], Any], instruction: Any) -> Any:
    converted = original(instruction)
    converted.starts_line = instruction.positions.lineno or None
    return converted


def _assemble_code(original: Callable[..., Any], instructions: list[Any], line: int) -> tuple[bytes, bytes]:
    code, table = original(instructions, line)[0], bytearray()
    for instruction in instructions:
        line_delta = (instruction.starts_line or line) - line
        line += line_delta
        for units in range(pycode_generator.get_instruction_size(instruction) // 2, 0, -_MAX_ENTRY_CODE_UNITS):
            table.append(_NO_COLUMNS_ENTRY | min(units, _MAX_ENTRY_CODE_UNITS) - 1)
            varint, line_delta = abs(line_delta) << 1 | (line_delta < 0), 0
            while varint >= 64:
                table.append(64 | varint & 63)
                varint >>= 6
            table.append(varint)
    return code, bytes(table)
