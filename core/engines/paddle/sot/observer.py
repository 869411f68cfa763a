"""Records SOT's graph breaks, fallbacks and recompilations, and the outputs of each sub-graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from paddle.jit.sot.opcode_translator.executor import executor_cache, function_graph
from paddle.jit.sot.opcode_translator.executor import opcode_executor as simulation
from paddle.jit.sot.opcode_translator.executor.variables import TensorVariable
from paddle.jit.sot.symbolic import compile_cache
from paddle.jit.sot.utils import envs, exceptions

from ....base.span import Span
from ....recording.observer import Observer
from ....recording.run import Emit, EngineDiagnostic, RunMetadata, SubgraphOutput
from ..hooks import wrap_function
from ..programs import FRAME_PATTERN
from .lines import SotLineTracker, get_simulated_code
from .messages import describe_guard, explain_none_test, explain_reason, find_failed_guard

Function = Callable[..., Any]
Assignment = tuple[Span, str]  # a variable, or "return", and the line that assigns it


@dataclass
class _Translation:
    """The state of the simulation of one frame, which produces at most one sub-graph."""

    reasons: list[tuple[Span | None, Exception]] = field(default_factory=list)  # of the current instruction
    assigned: list[tuple[Assignment, str]] = field(default_factory=list)  # with the symbol of each tensor
    committed_count: int = 0  # the length of `assigned` before the frame's current instruction
    covered: set[Span] = field(default_factory=set)
    end: Span | None = None  # the location of that instruction


class SotObserver:
    """Emits an `EngineDiagnostic` for each event of SOT, and a `SubgraphOutput` for each assigned output."""

    def __init__(self, observer: Observer, is_model_file: Callable[[str], bool], emit: Emit) -> None:
        self._observer, self._is_model_file, self._emit = observer, is_model_file, emit
        self._lines = SotLineTracker(is_model_file)
        self._translation = _Translation()
        self._compiled: dict[Any, tuple[_Translation, list[str]]] = {}  # with the symbols of its outputs
        self._executed_graphs: dict[Any, None] = {}
        self._simulated: set[Span] = set()
        self._assignment_counts: Counter[Assignment] = Counter()  # in this call

    def list_programs(self) -> list[Any]:
        """Return the programs of the executed sub-graphs, in the order of their first execution."""
        return [graph.concrete_program.main_program for graph in self._executed_graphs]

    def observe_calls(self, converted: Function) -> Function:
        """Return a wrapper of `converted` that emits the simulated lines after each call."""

        def call_converted(*args: Any, **kwargs: Any) -> Any:
            self._assignment_counts.clear()
            try:
                return converted(*args, **kwargs)
            finally:
                self._emit(RunMetadata(simulated=frozenset(self._simulated)))

        return call_converted

    @contextmanager
    def install_hooks(self) -> Iterator[None]:
        """Patch SOT's simulator and caches until exit."""
        executor = simulation.OpcodeExecutor
        hooks = (
            (executor_cache, "start_translate", self._translate_frame),
            (executor_cache.OpcodeExecutorCache, "lookup", self._look_up_cache),
            (executor, "check_code_simulatable", self._simulate_frame),
            (executor, "transform", self._simulate_frame),
            (simulation.OpcodeExecutorBase, "step", self._simulate_instruction),
            (exceptions.BreakGraphError, "__init__", self._record_reason),
            (exceptions.FallbackError, "__init__", self._record_reason),
            (executor, "_break_graph_when_if", self._break_graph),
            (executor, "_break_graph_when_call", self._break_graph),
            (simulation, "need_fallback", self._check_fallback),
            (function_graph.FunctionGraph, "compile_function", self._compile_subgraph),
            (compile_cache.FallbackWrapper, "__call__", self._run_subgraph),
        )
        with self._lines.install_hooks(), ExitStack() as stack:
            for hook in hooks:
                stack.enter_context(wrap_function(*hook))
            yield

    def _emit_diagnostic(self, span: Span | None, cause: str, message: str, fix: str, guard: str = "") -> None:
        if span:
            self._emit(EngineDiagnostic(span, cause, message, fix, guard))

    def _get_frame_start(self, frame: FrameType) -> Span | None:
        code = frame.f_code
        if not self._is_model_file(code.co_filename):
            return None
        lines = (line for _, _, line in code.co_lines() if line and line > code.co_firstlineno)
        is_resumed = "$resume" in code.co_name
        return Span(code.co_filename, next(lines, code.co_firstlineno) if is_resumed else code.co_firstlineno)

    # Translation

    def _look_up_cache(
        self, original: Function, cache: Any, frame: FrameType, entries: list[Any], *args: Any, **kwargs: Any
    ) -> Any:
        if len(entries) >= cache.MAX_CACHE_SIZE:
            message = f"SOT has compiled this code {len(entries)} times, its limit, and now always runs it eagerly."
            self._emit_diagnostic(
                self._get_frame_start(frame), "fallback", message, "Remove the cause of its recompiles."
            )
        return original(cache, frame, entries, *args, **kwargs)

    def _translate_frame(self, original: Function, frame: FrameType, **kwargs: Any) -> Any:
        if cache_entry := executor_cache.OpcodeExecutorCache().cache.get(frame.f_code):
            guard = find_failed_guard(cache_entry[0][-1][1], frame)
            reason = f"the guard `{describe_guard(guard)}` failed" if guard else "all of its guards failed"
            fix = (
                "SOT makes a dimension dynamic after its size has changed. Pad the inputs if it still recompiles."
                if guard and ".shape" in guard
                else "Keep that value the same from call to call, or hold it in a tensor."
            )
            self._emit_diagnostic(
                self._get_frame_start(frame), "recompile", f"SOT compiles this code again: {reason}.", fix, guard or ""
            )
        self._translation = _Translation()
        return original(frame, **kwargs)

    def _simulate_frame(self, original: Function, simulator: Any, *args: Any) -> Any:
        try:
            return original(simulator, *args)
        except exceptions.FallbackError as error:
            span, first_error = next(iter(self._translation.reasons), (self._lines.get_current_location(), error))
            reason, fix = explain_reason(first_error)
            code = get_simulated_code(simulator)
            scope = "the rest of the function" if "$resume" in code.co_name else f"all of `{code.co_name}`"
            location_text = "inside a `for` loop" if "FOR_ITER" in str(error) else "here"
            limitation = "" if first_error is error else f" It cannot break the graph {location_text}."
            if self._is_model_file(code.co_filename):
                self._emit_diagnostic(
                    span, "fallback", f"SOT runs {scope} eagerly because of this line: {reason}.{limitation}", fix
                )
            raise
        except Exception:
            call_location = self._lines.find_unbound_call()
            location = call_location or self._lines.building_location or self._lines.get_current_location()
            self._emit(RunMetadata(failed_at=location, has_unbound_call=call_location is not None))
            raise

    def _simulate_instruction(self, original: Function, simulator: Any, instruction: Any) -> Any:
        code, translation = get_simulated_code(simulator), self._translation
        span = Span(code.co_filename, instruction.starts_line or simulator._current_line)
        if isinstance(simulator, simulation.OpcodeExecutor):
            translation.reasons.clear()
            translation.committed_count, translation.end = len(translation.assigned), span
        if self._is_model_file(code.co_filename):
            self._simulated.add(span)
            translation.covered.add(span)
            if instruction.opname in ("STORE_FAST", "STORE_DEREF", "RETURN_VALUE") and len(simulator.stack):
                if isinstance(value := simulator.stack.top, TensorVariable):
                    name = "return" if instruction.opname == "RETURN_VALUE" else instruction.argval
                    translation.assigned.append(((span, name), value.var_name))
        return original(simulator, instruction)

    def _record_reason(self, original: Function, error: Exception, *args: Any, **kwargs: Any) -> None:
        original(error, *args, **kwargs)
        self._translation.reasons.append((self._lines.get_current_location(), error))

    def _break_graph(self, original: Function, simulator: Any, *args: Any) -> None:
        span, first_error = next(iter(self._translation.reasons), (self._lines.get_current_location(), None))
        del self._translation.assigned[self._translation.committed_count :]  # SOT undoes the failed call
        original(simulator, *args)
        tests_none = any(getattr(argument, "opname", "").endswith("_NONE") for argument in args[1:2])
        reason, fix = explain_none_test() if tests_none else explain_reason(first_error)
        self._emit_diagnostic(span, "graph-break", f"The graph breaks here: {reason}.", fix)

    def _check_fallback(self, original: Function, result: Any) -> bool:
        graph, (statements, *_) = result
        if (falls_back := original(result)) and 0 < (size := graph.graph_size()) < (
            min_size := envs.ENV_MIN_GRAPH_SIZE.get()
        ):
            ops = "1 op" if size == 1 else f"{size} ops"
            message = f"The sub-graph that begins here has {ops}, and SOT runs one with fewer than {min_size} eagerly."
            fix = "Set the environment variable `MIN_GRAPH_SIZE=0` to compile it too."
            self._emit(EngineDiagnostic(self._lines.get_first_location(statements), "fallback", message, fix))
        return falls_back

    def _compile_subgraph(self, original: Function, owner: Any, result: Any, returned: Any) -> None:
        graph, (*_, outputs) = result
        self._compiled[graph] = self._translation, [output.var_name for output in outputs]
        original(owner, result, returned)

    # Running

    def _run_subgraph(self, original: Function, graph: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            outputs = original(graph, *args, **kwargs)
        except Exception as error:  # a kernel's error quotes the stack of its op
            spans = [
                Span(file, int(line)) for file, line in FRAME_PATTERN.findall(str(error)) if self._is_model_file(file)
            ]
            self._emit(RunMetadata(failed_at=spans[-1] if spans else self._lines.get_first_location(graph.SIR)))
            raise
        self._executed_graphs[graph] = None
        if graph in self._compiled:
            translation, symbols = self._compiled[graph]
            outputs_by_symbol, covered = dict(zip(symbols, outputs)), frozenset(translation.covered)
            for name, symbol in translation.assigned:
                if symbol in outputs_by_symbol:
                    ((_, value_info),) = self._observer.capture_output(name[1], outputs_by_symbol[symbol])
                    self._emit(
                        SubgraphOutput(*name, self._assignment_counts[name], value_info, covered, translation.end)
                    )
                self._assignment_counts[name] += 1
        return outputs
