"""Records the statements of the model, in eager execution and while a converter runs their rewritten form.

A converter moves the bodies of branches and loops into helper functions, so one call of a function of the model
(an activation) may span several Python frames.
"""

from __future__ import annotations

import dis
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..base.python_compat import LAZY_ANNOTATION_NAMES
from ..base.span import Span
from ..source.statements import AttributeChain, SourceIndexes, Statement
from .events import Event, EventRole, Read, VariableLocation, Write
from .generators import find_generator, hash_generator_state
from .observer import MISSING, Observer, read_item_numbers
from .recorders import Recorder, RecordingLimitError

_RESUMABLE_FLAGS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# A converter's `isinstance`, `hasattr` and logging also call these, so their calls cannot be aligned.
_INTROSPECTION_METHODS = ("__getattribute__", "__getattr__", "__repr__", "__str__", "__hash__", "__instancecheck__")


class _CodeInfo(NamedTuple):
    """The properties of a traced code object."""

    is_converted: bool
    is_helper: bool
    statements: dict[int, Statement | None]  # a cache, by line
    lambda_body: Statement | None = None


@dataclass(slots=True)
class _RunningStatement:
    """The statement that is running."""

    event: Event
    frame: FrameType
    mutation_versions: list[tuple[AttributeChain, Any, object]]  # each mutable value read, with its earlier version
    generators: list[tuple[str, Any, int]]  # each random generator read, with its name and state hash
    data_requests: list[str] = field(default_factory=list)
    raised: bool = False


@dataclass(slots=True)
class _Activation:
    """The state of one call of a function of the model."""

    frames: list[FrameType]
    is_rewritten: bool
    function: Statement | None = None  # None until its first statement: a converter's wrappers never reach one
    depth: int = 0
    layer: str = ""
    current: _RunningStatement | None = None
    last_statement: Statement | None = None
    return_statement: Statement | None = None
    loop_frames: dict[Statement, FrameType] = field(default_factory=dict)  # for each loop that is inside an iteration
    has_raised: bool = False  # the exception may have been caught
    has_callee: bool = False  # a function of the model was entered during this activation


class StatementTracer:
    """A `sys.settrace` hook that passes an event for each statement to `recorder`."""

    def __init__(
        self,
        observer: Observer,
        recorder: Recorder,
        is_model_file: Callable[[str], bool],
        layer_paths: Mapping[int, str],
        inplace_changes: Mapping[Span, set[AttributeChain]],
    ) -> None:
        self._observer, self._framework, self._recorder = observer, observer.framework, recorder
        self._is_model_file, self._layer_paths, self._inplace_changes = is_model_file, layer_paths, inplace_changes
        self._code_infos: dict[int, tuple[CodeType, _CodeInfo | str | None]] = {}
        self._indexes = SourceIndexes()
        self._stack: list[_Activation] = []
        self._call = 0
        self._is_in_introspection = False  # one of `_INTROSPECTION_METHODS` is running

    @contextmanager
    def trace_call(self, call: int) -> Iterator[None]:
        """Record the statements that run inside the block, as events of the call with index `call`."""
        self._call, self._stack, self._is_in_introspection = call, [], False
        previous = sys.gettrace()
        sys.settrace(None if self._recorder.is_full else self._handle_call)
        try:
            yield
        finally:
            sys.settrace(previous)
            self._stack = []

    def _handle_call(self, frame: FrameType, _event: str, _arg: Any) -> Any:
        code = frame.f_code
        cache_entry = self._code_infos.get(id(code))
        if cache_entry is None:
            cache_entry = self._code_infos[id(code)] = (
                code,
                self._inspect_code(code),
            )  # the reference prevents reuse of the id
        code_info = cache_entry[1]
        if code_info is None:
            return None
        if isinstance(code_info, str):
            if self._stack and (current := self._stack[-1].current):
                current.data_requests.append(code_info)
            return None
        if self._is_in_introspection or self._is_applying_decorator():
            return None
        if code.co_name in _INTROSPECTION_METHODS:
            self._is_in_introspection = True
            return self._trace_introspection
        if code_info.lambda_body and self._stack and (current := self._stack[-1].current):
            if current.event.statement.contains_span(code_info.lambda_body.span):
                return None  # it is part of the statement that is running
        if not code_info.is_helper:
            self._stack.append(_Activation([frame], code_info.is_converted))
        elif self._stack:
            if self._stack[-1].function is None:  # its entry must not be recorded inside a block of the graph
                self._enter_by_definition(self._stack[-1])
            self._stack[-1].frames.append(frame)
        else:
            return None
        return self._trace_frame

    def _trace_introspection(self, _frame: FrameType, event: str, _arg: Any) -> Any:
        self._is_in_introspection = event != "return"
        return self._trace_introspection

    def _is_applying_decorator(self) -> bool:
        """Return whether converted code is applying a decorator, which the eager model did when it was defined."""
        if not self._stack or (activation := self._stack[-1]).function or not activation.is_rewritten:
            return False
        return self._framework.is_applying_decorator(activation.frames[0])

    def _inspect_code(self, code: CodeType) -> _CodeInfo | str | None:
        if code.co_name in LAZY_ANNOTATION_NAMES:
            return None  # it evaluates annotations, on the lines of the definition that has them
        if code.co_name == "<lambda>" and code.co_argcount:
            return self._inspect_lambda(code)
        if code.co_name.startswith("<") or code.co_flags & _RESUMABLE_FLAGS or not code.co_flags & inspect.CO_OPTIMIZED:
            return None  # comprehensions, generators and class bodies count as part of their statement
        if self._framework.is_converted(code):
            return _CodeInfo(True, self._framework.is_helper(code), {})
        if self._is_model_file(code.co_filename):
            return _CodeInfo(False, False, {})
        return self._framework.get_data_request(code)

    def _inspect_lambda(self, code: CodeType) -> _CodeInfo | None:
        is_converted, line = self._framework.is_converted(code), code.co_firstlineno
        span = self._framework.get_source_location(code, line) if is_converted else Span(code.co_filename, line)
        if span is None or not self._is_model_file(span.file):
            return None
        body = self._indexes[span.file].find_lambda_body(span.line, code.co_varnames[0])
        return body and _CodeInfo(is_converted, False, {}, body)

    def _trace_frame(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self._recorder.is_full or not self._stack:
            sys.settrace(None)
            return None
        try:
            self._handle_event(self._stack[-1], frame, event, arg)
        except RecordingLimitError:
            raise
        except Exception as error:  # it would otherwise be raised in the model's frame
            self._recorder.stop_after_error(error)
        return self._trace_frame

    def _handle_event(self, activation: _Activation, frame: FrameType, event: str, arg: Any) -> None:
        if event == "line":
            self._handle_line(activation, frame, self._find_statement(frame))
            if self._recorder.rebound_variables:  # done last, since another read of `f_locals` would undo it
                frame.f_locals.update(self._recorder.rebound_variables)
        elif event == "return":
            self._handle_return(activation, frame, arg)
        elif event == "exception" and not issubclass(arg[0], StopIteration):
            activation.has_raised = True
            if activation.current:
                activation.current.raised = True
        self._recorder.rebound_variables.clear()

    def _find_statement(self, frame: FrameType) -> Statement | None:
        code, line = frame.f_code, frame.f_lineno
        code_info: Any = self._code_infos[id(code)][1]
        if code_info.lambda_body:
            return code_info.lambda_body
        if line not in code_info.statements:
            span = (
                self._framework.get_source_location(code, line)
                if code_info.is_converted
                else Span(code.co_filename, line)
            )
            is_in_model = span is not None and self._is_model_file(span.file)
            code_info.statements[line] = (
                self._indexes[span.file].statements_by_line.get(span.line) if span and is_in_model else None
            )
        return code_info.statements[line]

    def _handle_line(self, activation: _Activation, frame: FrameType, statement: Statement | None) -> None:
        if current := activation.current:
            if statement is current.event.statement:
                return
            if statement is None and (frame is not current.frame or current.event.role == "header"):
                return
            self._finish_statement(activation, current)
        if statement is None or statement.function is None:
            return
        if activation.function is None:
            self._enter_function(activation, statement.function)
        elif statement.function is not activation.function:
            return
        for loop in statement.loops:
            if loop not in activation.loop_frames:
                self._begin_iteration(activation, loop)
        if activation.loop_frames.get(statement, activation.frames[0]) is not activation.frames[0]:
            return  # generated code inside an iteration, which has the header's line
        activation.loop_frames.pop(statement, None)
        last_statement = activation.last_statement
        if (
            statement.kind != "for"
            or last_statement is None
            or not (last_statement is statement or statement in last_statement.loops)
        ):
            self._begin_statement(activation, frame, statement)

    def _handle_return(self, activation: _Activation, frame: FrameType, value: Any) -> None:
        if (current := activation.current) and current.frame is frame:
            self._finish_statement(activation, current)
        if len(activation.frames) > 1:
            activation.frames.pop()
            activation.loop_frames = {
                loop: loop_frame for loop, loop_frame in activation.loop_frames.items() if loop_frame is not frame
            }
            return
        if activation.has_raised and not _is_at_return_instruction(frame):
            if activation.function is None and not activation.has_callee:
                self._enter_by_definition(activation)
        elif activation.function:
            location = VariableLocation("local", activation.depth, "return")
            write = Write("return", location, self._observer.capture_value("return", value))
            self._emit_event(activation, "exit", activation.return_statement or activation.function, writes=(write,))
        self._stack.pop()

    def _enter_function(self, activation: _Activation, function: Statement) -> None:
        caller = next((outer for outer in reversed(self._stack) if outer.function), None)
        activation.function = function
        for outer in self._stack[:-1]:
            outer.has_callee = True
        if caller:
            activation.depth, activation.layer = caller.depth + 1, caller.layer
        if function.writes:
            owner = self._look_up_variable(activation, function.writes[0][0])
            activation.layer = self._layer_paths.get(id(owner), activation.layer)
        calling_statement = caller.current.event.statement if caller and caller.current else None
        self._emit_event(
            activation, "enter", function, writes=self._capture_writes(activation, function), caller=calling_statement
        )

    def _enter_by_definition(self, activation: _Activation) -> None:
        """Enter a function whose generated code raised, or called a helper, before any of its statements ran."""
        code = activation.frames[0].f_code
        span = (
            self._framework.get_source_location(code, code.co_firstlineno)
            if self._framework.is_converted(code)
            else None
        )
        if span and self._is_model_file(span.file) and (function := self._indexes[span.file].functions.get(span.line)):
            self._enter_function(activation, function)

    def _begin_iteration(self, activation: _Activation, loop: Statement) -> None:
        body_frames = (frame for frame in reversed(activation.frames) if self._framework.is_loop_body(frame.f_code))
        activation.loop_frames[loop] = next(body_frames, activation.frames[0])
        activation.last_statement = loop
        self._emit_event(activation, "iteration", loop, writes=self._capture_writes(activation, loop))

    def _begin_statement(self, activation: _Activation, frame: FrameType, statement: Statement) -> None:
        reads, mutation_versions, generators, observer = {}, [], [], self._observer
        for chain in statement.reads:
            resolved_chain, locations, value = self._resolve_chain(activation, chain)
            if resolved_chain not in reads:
                value_info = observer.inspect_value(value)
                has_items = value_info.kind == "container" and not observer.is_converting
                reads[resolved_chain] = Read(
                    ".".join(resolved_chain), locations, value_info, read_item_numbers(value) if has_items else None
                )
                if (version := observer.get_mutation_version(value)) is not None:
                    mutation_versions.append((resolved_chain, value, version))
                elif not observer.is_converting and (generator := find_generator(value)) is not None:
                    generators.append((reads[resolved_chain].name, generator, hash_generator_state(generator)))
        role = "header" if statement.is_header else "statement"
        event = self._build_event(activation, role, statement, reads=tuple(reads.values()))
        activation.current, activation.last_statement = (
            _RunningStatement(event, frame, mutation_versions, generators),
            statement,
        )
        if statement.kind == "return":
            activation.return_statement = statement
        self._recorder.begin_statement(event)

    def _finish_statement(self, activation: _Activation, current: _RunningStatement) -> None:
        activation.current = None
        event = current.event
        for name, generator, state_hash in current.generators:
            if hash_generator_state(generator) != state_hash:
                self._recorder.record_draw(event, name, state_hash)
        if current.data_requests or current.raised:
            event = event._replace(data_requests=tuple(dict.fromkeys(current.data_requests)), raised=current.raised)
        if event.role == "header":
            self._recorder.end_header(event)
        elif current.raised:
            self._recorder.record_event(event, None)
        else:
            writes = self._capture_writes(activation, event.statement) + self._capture_mutations(activation, current)
            if event.statement.kind == "return" and self._observer.is_converting:
                writes += self._capture_early_return(activation, current.frame)
            self._recorder.record_event(event._replace(writes=writes), current.frame)

    def _capture_writes(self, activation: _Activation, statement: Statement) -> tuple[Write, ...]:
        writes = []
        for chain in statement.writes:
            resolved_chain, locations, value = self._resolve_chain(activation, chain)
            name = ".".join(resolved_chain)
            if value is not MISSING:
                writes.append(
                    Write(name, locations[-1], self._observer.capture_value(name, value), resolved_chain != chain)
                )
        return tuple(writes)

    def _capture_early_return(self, activation: _Activation, frame: FrameType) -> tuple[Write, ...]:
        """Capture the value of a `return` in a branch, which a converter replaces with an assignment."""
        names = [name for name in frame.f_locals if self._framework.is_return_variable(name)]
        location = VariableLocation("local", activation.depth, "return")
        return tuple(
            Write("return", location, self._observer.capture_value("return", frame.f_locals[name]))
            for name in names[-1:]
        )

    def _capture_mutations(self, activation: _Activation, current: _RunningStatement) -> tuple[Write, ...]:
        """Capture the variables that the statement changed in place, and the locals that share their memory."""
        statement, observer = current.event.statement, self._observer
        mutated_chains = dict.fromkeys(self._inplace_changes.get(statement.span, ()))
        for chain, value, version in current.mutation_versions:
            if observer.get_mutation_version(value) != version:
                mutated_chains[chain] = None
                if observer.get_kind(value) == "tensor":
                    mutated_chains.update(dict.fromkeys(self._iter_aliases(activation, value)))
        writes = {}
        for chain in (*statement.mutations, *mutated_chains):
            resolved_chain, locations, value = self._resolve_chain(activation, chain)
            if resolved_chain not in statement.writes and observer.get_kind(value) not in ("object", "callable"):
                name, is_append = ".".join(resolved_chain), chain not in statement.mutations
                if resolved_chain not in writes:
                    writes[resolved_chain] = Write(
                        name, locations[-1], observer.capture_value(name, value, last_item_only=is_append), True
                    )
        return tuple(writes.values())

    def _iter_aliases(self, activation: _Activation, tensor: Any) -> Iterator[AttributeChain]:
        for name, other in activation.frames[-1].f_locals.items():
            if self._observer.get_kind(other) == "tensor" and self._framework.is_memory_shared(tensor, other):
                if activation.function and name in activation.function.variables:
                    yield (name,)

    def _resolve_chain(
        self, activation: _Activation, chain: AttributeChain
    ) -> tuple[AttributeChain, tuple[VariableLocation, ...], Any]:
        """Return the longest prefix of `chain` that is stored data, the location of each part, and the last value."""
        value = self._look_up_variable(activation, chain[0])
        locations = [self._locate_variable(activation, chain[0])]
        for name in chain[1:]:
            attribute_value = self._observer.get_stored_attribute(value, name)
            if attribute_value is MISSING:
                break
            locations.append(
                VariableLocation("layer" if self._observer.get_kind(value) == "layer" else "object", id(value), name)
            )
            value = attribute_value
        return chain[: len(locations)], tuple(locations), value

    def _look_up_variable(self, activation: _Activation, name: str) -> Any:
        for frame in reversed(activation.frames):
            if (value := frame.f_locals.get(name, MISSING)) is not MISSING:
                return value
        if activation.function and name in activation.function.variables:
            return MISSING
        frame = activation.frames[0]
        value = frame.f_globals.get(name, MISSING)
        return frame.f_builtins.get(name, MISSING) if value is MISSING else value

    def _locate_variable(self, activation: _Activation, name: str) -> VariableLocation:
        function = activation.function
        file = function.file if function else ""
        while function and name not in function.variables:
            function = function.function
        owner = function and next((outer for outer in reversed(self._stack) if outer.function is function), None)
        return VariableLocation("local", owner.depth, name) if owner else VariableLocation("global", file, name)

    def _build_event(self, activation: _Activation, role: EventRole, statement: Statement, **fields: Any) -> Event:
        graph_depth = self._framework.get_graph_depth() if self._observer.is_converting else 0
        position = self._call, activation.depth, activation.layer
        return Event(role, statement, *position, graph_depth=graph_depth, rewritten=activation.is_rewritten, **fields)

    def _emit_event(self, activation: _Activation, role: EventRole, statement: Statement, **fields: Any) -> None:
        self._recorder.record_event(self._build_event(activation, role, statement, **fields), None)


def _is_at_return_instruction(frame: FrameType) -> bool:
    """Return whether `frame` ends by returning. A `with` or `finally` block re-raises without a trace event."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_")
