"""The `Framework` of Paddle."""

from __future__ import annotations

import inspect
import linecache
import logging
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CodeType, FrameType
from typing import Any, Literal

import numpy as np
import paddle
from paddle.base.framework import _dygraph_tracer
from paddle.jit import dy2static
from paddle.jit.dy2static import error as errors
from paddle.jit.dy2static import origin_info, program_translator, utils
from paddle.jit.sot.utils.exceptions import InnerError

from ...base.errors import Dy2labError
from ...base.span import Span
from ...importer import read_program
from ...isolation.copying.reducers import ReduceFunction
from ...isolation.debug_target import Arguments, DebugTarget
from ...isolation.object_graph import ObjectGraph
from ...isolation.signature import get_target_function
from ...recording.events import ValueInfo, ValueKind
from ...recording.probe_layout import ProbeLayout
from ...recording.run import Emit, Record
from ...recording.store import Store
from ...source.statements import Statement
from ..export_options import ExportOptions
from ..framework import Framework, ProgramOperands, RecordingContext, get_layer_paths
from ..job import Job
from ..run_kind import OpenFiles, RunProgram
from ..workers.backend import WorkerBackend
from . import probes, tensors
from .accelerators import AcceleratorBackend, disable_tf32, uses_accelerator
from .conversions import ConversionLog, clear_caches
from .export import ExportedModel
from .generated_code import HELPER_PATTERN, find_source_statement
from .hooks import patch_attribute
from .optimizations import reduce_op_metadata
from .predictor import open_predictor
from .probe_layout import read_probe_layout
from .programs import FRAME_PATTERN, import_live_program, record_layer_names
from .random_ops import order_random_ops
from .reducers import build_reducer
from .sot.convert import convert_by_sot, isolate_sot_caches
from .sot.observer import SotObserver
from .truncation import truncate_tracing
from .worker_support import PaddleWorkerSupport
from .wrapped_functions import WrappedFunctions, has_cached_program

_LOOP_BODY_PATTERN = re.compile(r"(while|for_loop)_body_\d+$")
_GRADIENT_OP_PATTERN = re.compile(r"pd_op\.\w+_grad\b")
_DATA_REQUESTS = {
    "numpy": "numpy",
    "tolist": "tolist",
    "_item": "item",
    "_bool_": "bool",
    "_int_": "int",
    "_float_": "float",
    "_complex_": "float",
    "value_hash": "hash",
}
_LOGGER_NAMES = ("dynamic_to_static", "paddle")
_VALUE_METHODS_FILE = os.path.join("pir", "math_op_patch.py")


class PaddleFramework(Framework):
    """Converts and runs Paddle models. An instance holds the state of one session at a time."""

    name = title = f"Paddle {paddle.__version__}"
    api = paddle
    static_function = program_translator.StaticFunction
    is_paddle = True

    def __init__(self) -> None:
        self._generated_directory = "\0"  # receives Paddle's generated sources; no path matches the default
        self._conversion_log = ConversionLog()
        self._struct_names: dict[str, str] = {}
        self._static: Any = None
        self._conversions: list[Any] = []  # a graph value that the model stored is valid only while its program lives
        self._sot_observer: SotObserver | None = None
        self._wrapped: WrappedFunctions | None = None
        self._exported: ExportedModel | None = None

    def classify_type(self, cls: type) -> ValueKind | None:
        if issubclass(cls, paddle.Tensor):
            return "tensor"
        if issubclass(cls, paddle.pir.Value):
            return "graph"
        if issubclass(cls, utils.UndefinedVar):
            return "undefined"
        if issubclass(cls, paddle.dtype):
            return "text"
        return "layer" if issubclass(cls, paddle.nn.Layer) else None

    def inspect_tensor(self, value: Any) -> ValueInfo:
        if isinstance(value, paddle.Tensor):
            dtype, shape = tensors.get_dtype_name(value.dtype), tuple(value.shape)
            if value.is_sparse():  # its components follow as leaves
                return ValueInfo("container", "sparse tensor", f"shape {list(shape)}", identity=id(value))
            return ValueInfo("tensor", "Tensor", "", dtype, shape, None, id(value), value.stop_gradient)
        value = dy2static.Ld(value)  # after an item assignment, a variable may hold an outdated `Value`
        if not value.initialized() or paddle.pir.is_fake_value(value):
            return ValueInfo("undefined", "Value")
        if value.is_dense_tensor_array_type():
            return ValueInfo("graph-list", "Value", identity=id(value))
        if not value.is_dense_tensor_type():
            return ValueInfo("object", "Value")
        shape = tuple(None if size < 0 else size for size in value.shape)
        return ValueInfo(
            "graph", "Value", "", tensors.get_dtype_name(value.dtype), shape, None, id(value), value.stop_gradient
        )

    def get_host_array(self, tensor: Any) -> np.ndarray | None:
        return tensors.get_host_array(tensor)

    def split_sparse(self, tensor: Any) -> dict[str, Any]:
        return tensors.split_sparse(tensor) if tensor.is_sparse() else {}

    def get_inplace_version(self, tensor: Any) -> int:
        return tensor.inplace_version if tensor.is_dense() else 0

    def read_gradient(self, tensor: Any) -> Any:
        return tensors.read_dense_gradient(tensor)

    def create_tensor_like(self, tensor: Any, array: np.ndarray) -> Any:
        new_tensor = tensors.create_tensor(array, tensor.place)
        new_tensor.stop_gradient = tensor.stop_gradient
        return new_tensor if tensor.is_leaf or tensor.stop_gradient else tensors.create_non_leaf(new_tensor)

    def build_reducers(self, object_graph: ObjectGraph) -> ReduceFunction:
        return build_reducer(object_graph)

    def is_memory_shared(self, one: Any, other: Any) -> bool:
        return one._is_initialized() and other._is_initialized() and one._is_shared_buffer_with(other)

    def is_converted(self, code: CodeType) -> bool:
        return code.co_filename.startswith(self._generated_directory)

    def is_helper(self, code: CodeType) -> bool:
        return bool(HELPER_PATTERN.match(code.co_name))

    def is_loop_body(self, code: CodeType) -> bool:
        return bool(_LOOP_BODY_PATTERN.match(code.co_name))

    def is_applying_decorator(self, frame: FrameType) -> bool:
        return linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("_decoedby_")

    def is_return_variable(self, name: str) -> bool:
        return name.startswith("__return_value")

    def get_source_location(self, code: CodeType, line: int) -> Span | None:
        return self._resolve_origin(code.co_filename, line)

    def _resolve_origin(self, file: str, line: int) -> Span | None:
        span, visited = Span(file, line), set()
        while span.file.startswith(
            self._generated_directory
        ):  # a recursive function's converted form is converted again
            info = origin_info.global_origin_info_map.get(span)
            if info is None or span in visited:
                return None
            visited.add(span)
            span = Span(*info.location.line_location)
        return span

    def get_data_request(self, code: CodeType) -> str | None:
        if code.co_name == "create_parameter":
            return "parameter"
        return _DATA_REQUESTS.get(code.co_name) if code.co_filename.endswith(_VALUE_METHODS_FILE) else None

    def get_graph_depth(self) -> int:
        return max(len(probes.list_enclosing_blocks()) - 1, 0)

    def get_current_block(self) -> object:
        return None if paddle.in_dynamic_mode() else paddle.pir.get_current_insertion_point().block()

    def count_ops(self, block: Any) -> int:
        return len(block)  # `block.ops` builds a list

    def can_probe(self, value: Any) -> bool:
        return probes.can_probe(value)

    def add_probe(self, value: Any, callback: Callable[..., None]) -> int | None:
        probes.add_probe(value, callback)
        return None if paddle.in_dynamic_mode() else len(probes.callbacks) - 1

    def list_probe_layouts(self) -> list[ProbeLayout]:
        return [read_probe_layout(program) for program in self._list_live_programs()]

    def add_gradient_hook(self, value: Any, callback: Callable[[np.ndarray], None]) -> Any:
        return probes.add_gradient_hook(value, callback)

    def create_worker_backend(
        self, debug_target: DebugTarget, object_graph: ObjectGraph, store: Store
    ) -> WorkerBackend:
        backend_class = AcceleratorBackend if uses_accelerator() else WorkerBackend
        return backend_class(debug_target, object_graph, store, PaddleWorkerSupport(PaddleFramework))

    def get_random_state(self) -> Any:
        return paddle.get_rng_state()

    def set_random_state(self, state: Any) -> None:
        paddle.set_rng_state(state)

    @contextmanager
    def open_session(self, job: Job, debug_target: DebugTarget, context: RecordingContext) -> Iterator[None]:
        self._conversion_log, self._struct_names, self._conversions = ConversionLog(), {}, []
        self._static = self._sot_observer = self._wrapped = self._exported = None
        with ExitStack() as stack:
            stack.callback(setattr, tracer := _dygraph_tracer(), "_train_mode", getattr(tracer, "_train_mode", True))
            stack.enter_context(disable_tf32())
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module=r"paddle\.")
            for name in _LOGGER_NAMES:
                stack.enter_context(patch_attribute(logging.getLogger(name), "disabled", True))
            stack.enter_context(
                patch_attribute(program_translator.ProgramTranslator(), "enable_to_static", not job.run_kind.is_eager)
            )
            if not job.run_kind.is_eager:
                self._prepare_conversion(job, debug_target, context.emit, stack)
            if not job.run_kind.is_eager and not job.converts_target:
                self._wrapped = WrappedFunctions(job, context.emit)
                stack.enter_context(self._wrapped.observe_calls())
            if job.run_kind.is_sot or self._wrapped:
                stack.enter_context(isolate_sot_caches())
            if job.run_kind.is_sot and job.records_programs:
                self._sot_observer = SotObserver(context.observer, context.is_model_file, context.emit)
                stack.enter_context(self._sot_observer.install_hooks())
            yield

    def _prepare_conversion(self, job: Job, debug_target: DebugTarget, emit: Emit, stack: ExitStack) -> None:
        self._generated_directory = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        stack.enter_context(patch_attribute(utils, "get_temp_dir", lambda: self._generated_directory))
        stack.enter_context(patch_attribute(utils, "DEL_TEMP_DIR", False))
        stack.enter_context(self._conversion_log.record_passes(emit, keep_sources=job.records_programs))
        stack.callback(clear_caches)
        stack.enter_context(
            reduce_op_metadata(
                records_stacks=not job.records_statements,
                records_layer_names=job.records_programs or not job.run_kind.is_full_graph,
            )
        )
        if job.records_programs:
            stack.enter_context(record_layer_names(get_layer_paths(debug_target), self._struct_names))
        stack.enter_context(order_random_ops())  # on exit, it restores the flags
        if job.truncation:
            stack.enter_context(truncate_tracing(job.truncation))
        elif job.records_statements:
            stack.enter_context(probes.enable_probes(emit))

    def convert_target(self, job: Job, debug_target: DebugTarget, emit: Emit) -> Callable[..., Any]:
        clear_caches()
        if self._wrapped:
            self._wrapped.discard_programs()
            return self._sot_observer.observe_calls(debug_target.target) if self._sot_observer else debug_target.target
        if job.run_kind.is_sot:
            converted = convert_by_sot(debug_target, emit)
            return self._sot_observer.observe_calls(converted) if self._sot_observer else converted
        return self._convert_full_graph(
            debug_target.target, debug_target.spec if job.use_spec else None, debug_target.build_options
        )

    def export_target(
        self, job: Job, debug_target: DebugTarget, emit: Emit, open_files: OpenFiles | None
    ) -> Callable[..., Any]:
        clear_caches()
        self._exported = ExportedModel(job, debug_target, self, emit, self._generated_directory, open_files)
        self._exported.open_files(get_state_dict_keys(debug_target))
        return self._exported

    def open_predictor(
        self, prefix: str, options: ExportOptions, configure: Callable[[Any], None] | None = None
    ) -> RunProgram:
        return open_predictor(prefix, options, configure)

    def get_loaded_state(self) -> dict[str, Any] | None:
        return self._exported.state if self._exported else None

    def _convert_full_graph(self, target: Any, spec: Any, options: dict[str, Any]) -> Any:
        converted = paddle.jit.to_static(target, input_spec=spec, full_graph=True, **options)
        self._static = converted.forward if isinstance(converted, paddle.nn.Layer) else converted
        self._conversions.append(self._static)
        return converted

    def get_operands(self, debug_target: DebugTarget, arguments: Arguments) -> ProgramOperands:
        if self._wrapped:
            return ProgramOperands(sys.maxsize, {}, [])  # the call has no single program
        static, keys = self._static, get_state_dict_keys(debug_target)
        if self._exported:
            return self._exported.get_operands(arguments)
        args, kwargs = static._function_spec.unified_args_and_kwargs(*arguments)
        concrete, _ = static.get_concrete_program(*args, **kwargs, is_train=static._is_train_mode())
        arrays = {
            keys.get(tensor.name) or tensor.name: tensors.get_host_array(tensor) for tensor in concrete.parameters[0]
        }
        parameters = {name: np.zeros((), "uint8") if array is None else array for name, array in arrays.items()}
        input_leaves = [leaf for leaf in paddle.utils.flatten(args) if isinstance(leaf, paddle.Tensor | np.ndarray)]
        inputs = [
            np.asarray(tensors.get_host_array(leaf) if isinstance(leaf, paddle.Tensor) else leaf)
            for leaf in input_leaves
        ]
        return ProgramOperands(static._program_cache.concrete_programs().index(concrete), parameters, inputs)

    def collect_programs(self, debug_target: DebugTarget, is_model_file: Callable[[str], bool]) -> Iterator[Record]:
        yield from self._conversion_log.iter_conversions(is_model_file)
        name, keys = get_target_function(debug_target.target).__qualname__, get_state_dict_keys(debug_target)
        if self._exported and self._exported.is_existing_export:
            yield read_program(self._exported.prefix)

        def is_original_model_file(file: str) -> bool:
            return not file.startswith(self._generated_directory) and is_model_file(file)

        for number, program in enumerate(self._list_live_programs(), 1):
            title = f"{name}, sub-graph {number}" if self._sot_observer else name
            with suppress(Dy2labError):  # a faulty model can build an invalid program, on which its run fails
                yield import_live_program(program, title, is_original_model_file, self._struct_names, keys)

    def _list_live_programs(self) -> list[Any]:
        if self._wrapped:
            return [*self._wrapped.get_programs(), *(self._sot_observer.list_programs() if self._sot_observer else ())]
        if self._sot_observer:
            return self._sot_observer.list_programs()
        if self._exported and self._exported.program:
            return [self._exported.program]
        return (
            [concrete.main_program for concrete in self._static._program_cache.concrete_programs()]
            if self._static
            else []
        )

    def get_static_options(self, static: Any) -> tuple[Any, str, dict[str, Any]]:
        mode = "ast" if isinstance(static, program_translator.ASTStaticFunction) else "sot"
        backend = getattr(static._kwargs.get("backend"), "name", "CINN")
        return static._input_spec, mode, {} if backend == "CINN" else {"backend": None}

    def has_cached_program(self, target: Any) -> bool:
        return has_cached_program(target.forward if isinstance(target, paddle.nn.Layer) else target)

    def read_error(self, error: BaseException) -> tuple[Literal["conversion", "run"], BaseException, list[Span | None]]:
        while isinstance(error, InnerError) and error.__cause__:  # SOT wraps the original error
            error = error.__cause__
        data = _find_error_data(error)
        if data is None:
            op_frames = [self._resolve_origin(*location) for location in _parse_op_stack(error)]
            return "conversion", error, self.get_error_frames(error) + op_frames
        locations = [(frame.filename, frame.lineno) for frame in data.origin_traceback]
        if data.in_runtime:
            locations += _parse_op_stack(data.error_value)
        return (
            "run" if data.in_runtime else "conversion",
            data.error_value,
            [self._resolve_origin(*location) for location in locations],
        )

    def find_generating_statement(self, error: BaseException) -> Statement | None:
        data = _find_error_data(error)
        for frame in reversed(data.origin_traceback if data else ()):
            if frame.filename.startswith(self._generated_directory):
                location = Span(frame.filename, frame.lineno)
                if data and (statement := find_source_statement(location, data.error_value, self._resolve_origin)):
                    return statement
                if self._resolve_origin(*location):
                    break
        return None

    def get_failed_op(self, error: BaseException) -> str:
        match = _GRADIENT_OP_PATTERN.search(str(error))
        return match[0] if match else ""

    def summarize_error(self, error: BaseException) -> str:
        text = str(error).rpartition("Error Message Summary:\n----------------------")[2]
        # A kernel's error follows the stack of the op that failed.
        text = re.sub(r'(?s)\A.*File "[^\n]*\n[^\n]*\n', "", text) if FRAME_PATTERN.search(text) else text
        text = re.sub(r"(?is)\n[^\n]*for example:[ \t]*(\n.*)?\Z", "", text)  # remove Paddle's code examples
        text = text.removeprefix("In user code:")  # the heading of that stack; a gradient op has an empty one
        return inspect.cleandoc(re.sub(r" ?\(at [^)]*:\d+\)", "", text))


def _find_error_data(error: BaseException) -> Any:
    """Return Paddle's record of the original error, or None.

    Paddle raises a copy of that error, which fails with a `TypeError` if its constructor needs other arguments.
    """
    is_failed_copy = isinstance(error, TypeError) and not hasattr(error, errors.ERROR_DATA)
    return getattr(error.__context__ if is_failed_copy else error, errors.ERROR_DATA, None)


def _parse_op_stack(error: BaseException) -> list[tuple[str, int]]:
    """Return the file and line of each frame that created the failed op. Only the text of `error` has them."""
    return [(file, int(line)) for file, line in FRAME_PATTERN.findall(str(error))]


def get_state_dict_keys(debug_target: DebugTarget) -> dict[str, str]:
    """Return the `state_dict` key of each parameter and buffer, by the tensor's `name`."""
    return {
        tensor.name: key
        for prefix, layer in debug_target.layers.items()
        for key, tensor in (*layer.named_parameters(prefix=prefix), *layer.named_buffers(prefix=prefix))
        if isinstance(tensor, paddle.Tensor)
    }
