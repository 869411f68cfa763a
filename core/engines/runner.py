"""Executes one job on a copy of the model. The same code runs in a worker and in the calling process."""

from __future__ import annotations

import copy
import io
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, redirect_stderr, redirect_stdout
from functools import cache, partial
from itertools import dropwhile
from typing import Any, Literal

import ml_dtypes
import numpy as np

from ..base.errors import Dy2labError
from ..isolation.debug_target import Arguments, Call, DebugTarget
from ..isolation.edits import apply_edits
from ..isolation.object_graph import ObjectGraph
from ..isolation.signature import get_named_arguments, get_target_function
from ..isolation.tree_utils import iter_named_leaves, map_leaves
from ..recording.observer import Observer, drain_iterator
from ..recording.recorders import ProbingRecorder, Recorder
from ..recording.run import CallResult, Emit, Failure, PhaseStart, RunMetadata, SkippedError, StreamOutput
from ..recording.statement_tracer import StatementTracer
from ..recording.store import StoreWriter
from ..recording.truncation import TruncatingRecorder
from ..source.user_code import is_model_file
from .argument_items import ArgumentItems
from .framework import Framework, RecordingContext, get_layer_paths
from .gradients import GradientRecorder
from .internal_errors import InternalError
from .job import Job
from .run_kind import LoadContext
from .state import StateRecorder

_MAX_REASON_LINES = 6
_GENERATED_FILE = "<string>"  # of a dataclass's `__init__`, for example; under `python -c` it has unrelated source
_RECORDING_CODES = tuple(
    function.__code__
    for function in (
        Observer.capture_output,
        StateRecorder.begin_call,
        StateRecorder.end_call,
        ArgumentItems.__init__,
        ArgumentItems.record_changes,
    )
)


class _StreamRecorder(io.RawIOBase):
    """Emits the text that the model prints. `text_stream` has the complete interface of `sys.stdout`."""

    def __init__(self, stream: Literal["stdout", "stderr"], emit: Emit) -> None:
        self._stream: Literal["stdout", "stderr"] = stream
        self._emit, self.is_muted, self.name = emit, True, f"<{stream}>"
        self.text_stream = io.TextIOWrapper(self, "utf-8", "backslashreplace", newline="", write_through=True)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if not self.is_muted:
            self._emit(StreamOutput(self._stream, bytes(data).decode(errors="replace")))
        return len(data)


class Runner:
    """Makes the calls of `job` on `debug_target`, which it may modify, and passes each record to `emit`."""

    def __init__(
        self, job: Job, debug_target: DebugTarget, framework: Framework, emit: Emit, writer: StoreWriter
    ) -> None:
        self.job, self.debug_target, self.framework, self.emit = job, debug_target, framework, emit
        self._writer = writer
        self.is_eager = job.run_kind.is_eager
        self.observer = Observer(framework, writer)
        self.is_model_file = cache(self._is_model_file)
        self.recorder = (
            TruncatingRecorder(self.observer, writer, emit, job.truncation.last_site_index)
            if job.truncation
            else (Recorder if self.is_eager else ProbingRecorder)(self.observer, writer, emit, job.records_gradients)
        )
        self.statement_tracer = StatementTracer(
            self.observer, self.recorder, self.is_model_file, get_layer_paths(debug_target), job.eager_mutations
        )
        self._gradients: GradientRecorder | None = None
        self._state: StateRecorder | None = None
        self._stream_recorders = _StreamRecorder("stdout", emit), _StreamRecorder("stderr", emit)
        self._callable: Callable[..., Any] | None = None
        self._phase: Literal["eager", "run", "backward"] = "eager"

    def _is_model_file(self, file: str) -> bool:
        if file == _GENERATED_FILE and get_target_function(self.debug_target.target).__code__.co_filename != file:
            return False
        return is_model_file(file, self.job.model_packages, self.framework.package_directory)

    def run(self, *, raise_errors: bool = False) -> None:
        """Execute the job. With `raise_errors`, an exception of the model propagates instead of being recorded."""
        try:
            self._run_calls(raise_errors)
        except Exception as error:
            if raise_errors or isinstance(error, Dy2labError | OSError):  # the job backend reports a full disk
                raise
            raise Dy2labError(f"An error occurred in dy2lab, not in the model.\n{traceback.format_exc()}") from error

    def _run_calls(self, raise_errors: bool) -> None:
        job, debug_target = self.job, self.debug_target
        with ExitStack() as stack:
            if job.edits:
                object_graph = ObjectGraph({"target": debug_target.target, "inputs": debug_target.inputs})
                stack.enter_context(apply_edits(job.edits, object_graph, self.framework.api))
            if not raise_errors:
                stack.enter_context(redirect_stdout(self._stream_recorders[0].text_stream))
                stack.enter_context(redirect_stderr(self._stream_recorders[1].text_stream))
            stack.enter_context(
                self.framework.open_session(
                    job, debug_target, RecordingContext(self.emit, self.observer, self.is_model_file)
                )
            )
            for layer in debug_target.layers.values() if job.switches_to_eval_mode else ():
                layer.eval()
            prepared_arguments = [
                self._prepare_arguments(call) for call in job.calls
            ]  # before any call changes its input in place
            # Before any call, since eager and converted calls store different objects.
            object_graph = ObjectGraph({"self": debug_target.target})
            if job.grad:
                self._gradients = GradientRecorder(
                    debug_target, object_graph, self.framework, self.observer, job.perturbation_ulps
                )
            if not job.run_kind.is_exported:
                self._state = StateRecorder(
                    debug_target, object_graph, self.framework, self.observer, self._writer, grad=job.grad
                )
            job.random_state.restore(self.framework)
            start_time = time.perf_counter()
            for index, arguments in enumerate(prepared_arguments):
                arguments = self._select_arguments(job.calls[index], arguments)
                try:
                    self._run_call(index, arguments)
                except (Exception, SystemExit) as error:
                    if raise_errors or not self._is_model_error(error):
                        raise
                    if (
                        self.recorder.is_full and not self.is_eager
                    ):  # the framework may have wrapped the recorder's error
                        break
                    if not job.skip_errors:
                        self.emit(self._build_failure(index, error))
                        break
                    self.emit(SkippedError(index, type(error).__name__))
            self.emit(
                RunMetadata(
                    seconds=time.perf_counter() - start_time, drew_in_python=job.random_state.has_advanced_in_python()
                )
            )
            if job.records_statements and not self.is_eager:
                self.emit(RunMetadata(probe_layouts=self.framework.list_probe_layouts()))
            # The built-in engine restores attributes after tracing, so only Paddle leaves graph values in them.
            if job.records_statements and not self.is_eager and self.framework.is_paddle:
                self.emit(RunMetadata(stored_graph_values=self._find_stored_graph_values()))
            for record in (
                self.framework.collect_programs(debug_target, self.is_model_file) if job.records_programs else ()
            ):
                self.emit(record)

    def _is_model_error(self, error: BaseException) -> bool:
        """Return False if `error` comes from recording the results of a call, which runs none of the model's code."""
        if isinstance(error, InternalError):
            return False
        codes = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
        inner_codes = list(dropwhile(lambda code: code not in _RECORDING_CODES, codes))
        runs_model = (code is drain_iterator.__code__ or self.is_model_file(code.co_filename) for code in inner_codes)
        return not inner_codes or any(runs_model)

    def _find_stored_graph_values(self) -> frozenset[int]:
        values = (value for _, value in ObjectGraph({"self": self.debug_target.target}).objects.values())
        return frozenset(id(value) for value in values if self.observer.get_kind(value) == "graph")

    def _prepare_arguments(self, call: Call) -> Arguments:
        arguments, shapes = self.debug_target.inputs[call.input_index], iter(call.shapes)
        ulp_count = self.job.perturbation_ulps

        def copy_leaf(leaf: Any) -> Any:
            shape, array = next(shapes, None), self._get_data(leaf)
            if not isinstance(array, np.ndarray):
                return leaf
            for axis, size in enumerate(shape or ()):
                array = array.take(range(size), axis, mode="wrap")  # repeating its data keeps indices in range
            is_float = "float" in array.dtype.name
            if is_float and (call.scale != 1 or ulp_count):
                scale = call.scale * (1 + ulp_count * float(ml_dtypes.finfo(array.dtype).eps))
                array = np.asarray(array * scale, array.dtype)
            if isinstance(leaf, np.ndarray):
                return copy.copy(array)
            tensor = self.framework.create_tensor_like(leaf, array)
            if is_float and call.requires_grad:
                tensor.stop_gradient = False
            return tensor

        return map_leaves(copy_leaf, arguments) if call.is_generated or ulp_count else arguments

    def _select_arguments(self, call: Call, prepared_arguments: Arguments) -> Arguments:
        """Return the original arguments if no earlier call has modified them, and otherwise `prepared_arguments`.

        Paddle's program cache distinguishes some arguments by identity, so a repeated call needs the same objects.
        """
        original = self.debug_target.inputs[call.input_index]
        if (
            original is prepared_arguments
            or call.shapes
            or call.scale != 1
            or call.requires_grad
            or self.job.perturbation_ulps
        ):
            return prepared_arguments
        current_leaves, initial_leaves = (
            [leaf for _, leaf in iter_named_leaves("", arguments)] for arguments in (original, prepared_arguments)
        )
        return (
            original
            if len(current_leaves) == len(initial_leaves)
            and all(map(self._is_unchanged, current_leaves, initial_leaves))
            else prepared_arguments
        )

    def _is_unchanged(self, leaf: Any, leaf_copy: Any) -> bool:
        current_data, initial_data = self._get_data(leaf), self._get_data(leaf_copy)
        if isinstance(current_data, np.ndarray) and isinstance(initial_data, np.ndarray):
            return np.array_equal(current_data, initial_data)
        return leaf is leaf_copy

    def _get_data(self, leaf: Any) -> Any:
        return self.framework.get_host_array(leaf) if self.observer.get_kind(leaf) == "tensor" else leaf

    def _run_call(self, index: int, arguments: Arguments) -> None:
        job = self.job
        self._start_phase(index, "eager" if self.is_eager else "run")
        if self._gradients and job.calls[index].reconverts:
            self._gradients.clear_gradients()  # every new program discards them, so that is no fault of this model
        if self._callable is None or job.convert_per_call or (job.calls[index].reconverts and not self.is_eager):
            self._callable = job.run_kind.load_model(LoadContext(self.framework, job, self.debug_target, self.emit))
            if (loaded_state := self.framework.get_loaded_state()) is not None:
                self._state = StateRecorder(
                    self.debug_target,
                    ObjectGraph({}),
                    self.framework,
                    self.observer,
                    self._writer,
                    grad=False,
                    loaded_state=loaded_state,
                )
        if job.records_operands and index == len(job.calls) - 1:
            self._record_operands(arguments)
        self.recorder.call, self.observer.is_converting = index, job.run_kind.is_full_graph
        for stream_recorder in self._stream_recorders:
            stream_recorder.is_muted = not self.is_eager or job.calls[index].is_generated
        if self._state:
            self._state.begin_call(arguments)
        # Exported files take no containers, so the export modes do not compare the changes to one.
        items = ArgumentItems(
            {} if job.uses_eval_mode else get_named_arguments(self.debug_target.target, arguments), self.observer
        )
        with self.statement_tracer.trace_call(index) if job.records_statements else nullcontext():
            output = self._callable(*arguments.args, **arguments.kwargs)
        self.observer.is_converting = False
        outputs = self.observer.capture_output("output", output)
        state = (self._state.end_call() if self._state else ()) + items.record_changes()
        result = CallResult(index, outputs, state=state, is_exported=job.run_kind.is_exported)
        self.emit(result)
        if self._gradients:
            self._start_phase(index, "backward")
            gradients = self._gradients.compute_gradients(output, arguments, job.calls[index].output_gradients)
            self.emit(result._replace(gradients=gradients))

    def _record_operands(self, arguments: Arguments) -> None:
        program_index, parameters, inputs = self.framework.get_operands(self.debug_target, arguments)
        write_array = partial(self._writer.write_array, ignore_budget=True)
        keys = {name: write_array(array) for name, array in parameters.items()}
        self.emit(RunMetadata(operands=(program_index, keys, list(map(write_array, inputs)))))

    def _start_phase(self, index: int, phase: Literal["eager", "run", "backward"]) -> None:
        self._phase = phase
        self.emit(PhaseStart(index, phase))

    def _build_failure(self, index: int, error: BaseException) -> Failure:
        stage, original_error, frames = self.framework.read_error(error)
        model_frames = tuple(frame for frame in frames if frame and self.is_model_file(frame.file))
        statement = self.framework.find_generating_statement(error)
        statement = statement if statement and self.is_model_file(statement.file) else None
        if statement and not any(map(statement.contains_span, model_frames[-1:])):
            model_frames += (statement.span,)
        lines = [line.strip() for line in self.framework.summarize_error(original_error).splitlines() if line.strip()]
        return Failure(
            "error",
            index,
            stage if self._phase == "run" else self._phase,
            "\n".join(line[:400] for line in lines[:_MAX_REASON_LINES]),
            "".join(traceback.format_exception(error)),
            type(original_error).__name__,
            model_frames,
            statement,
            self.framework.get_failed_op(original_error),
        )
