"""The `Framework` of the built-in engine."""

from __future__ import annotations

import copy
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType
from typing import Any, Literal

import numpy as np

from ...kernels import random
from ...kernels.arrays import convert_to_numpy
from .. import mini
from ..base.device import get_array_module, move_to_device
from ..base.python_compat import DICT_TYPES
from ..base.span import Span
from ..executor import get_failed_op
from ..ir.builder import GraphValueError, tracing_state
from ..isolation.copying.reducers import ReduceFunction, ReduceValue, reduce_with_attributes
from ..isolation.debug_target import Arguments, DebugTarget
from ..isolation.object_graph import ObjectGraph
from ..isolation.tree_utils import map_leaves
from ..mini import jit
from ..mini.jit.concrete import get_device
from ..recording.events import ValueInfo, ValueKind
from ..recording.probe_layout import ProbeLayout, build_probe_layout
from ..recording.run import Emit, Record
from ..source.conversion import BUILTIN_ENGINE_NAME
from ..staging.effects import emit_probe
from ..staging.symbolic import Symbolic, UndefinedMarker
from ..tensor.dtypes import DataType
from ..tensor.tensor import Tensor, wrap_array
from ..transform import origin
from ..transform.errors import get_error_location
from .exported import OutputLayout, convert_to_list
from .framework import Framework, ProgramOperands, RecordingContext
from .job import Job
from .randomness import preserve_random_state
from .run_kind import OpenFiles

_DATA_REQUESTS = {
    Tensor.numpy.__code__: "numpy",
    Tensor.__array__.__code__: "numpy",
    Tensor.tolist.__code__: "tolist",
    Tensor.item.__code__: "item",
    Tensor.__bool__.__code__: "bool",
    Tensor.__int__.__code__: "int",
    Tensor.__float__.__code__: "float",
}


class BuiltinFramework(Framework):
    """Converts and runs models that are written with `dy2lab.mini`."""

    name = BUILTIN_ENGINE_NAME
    title = "the built-in engine"
    api = mini
    static_function = jit.StaticFunction
    is_paddle = False

    def __init__(self) -> None:
        self._static: Any = None
        self._loaded: Any = None
        self._traced: Any = None  # the program that was saved, before it was pruned

    def classify_type(self, cls: type) -> ValueKind | None:
        if issubclass(cls, Tensor):
            return "tensor"  # or a graph value, which `inspect_tensor` determines
        if issubclass(cls, Symbolic):
            return "object"  # its value is determined at run time
        if issubclass(cls, UndefinedMarker):
            return "undefined"
        if issubclass(cls, DataType):
            return "text"
        return "layer" if issubclass(cls, mini.nn.Layer) else None

    def is_partly_in_graph(self, container: Any) -> bool:
        items = container.values() if isinstance(container, DICT_TYPES) else container
        return tracing_state.builder is not None and any(
            issubclass(type(item), Symbolic | UndefinedMarker) for item in items
        )

    def inspect_tensor(self, value: Tensor) -> ValueInfo:
        kind = "tensor" if value.graph_value is None else "graph"
        return ValueInfo(kind, "Tensor", "", value.tensor_type.dtype, value.tensor_type.shape, None, id(value))

    def get_host_array(self, tensor: Tensor) -> np.ndarray | None:
        return None if tensor.array is None else convert_to_numpy(tensor.array)

    def create_tensor_like(self, tensor: Tensor, array: np.ndarray) -> Tensor:
        return wrap_array(move_to_device(array.copy(), get_array_module(get_device([tensor.array]))))

    def build_reducers(self, object_graph: ObjectGraph) -> ReduceFunction:
        # The default pickling of a tensor does not preserve its views.
        def reduce_tensor(value: Any) -> ReduceValue | None:
            is_tensor = issubclass(type(value), Tensor)
            return reduce_with_attributes(object.__new__, (type(value),), vars(value)) if is_tensor else None

        return reduce_tensor

    def is_memory_shared(self, one: Tensor, other: Tensor) -> bool:
        return one.memory is other.memory

    def is_converted(self, code: CodeType) -> bool:
        return origin.is_converted(code)

    def is_helper(self, code: CodeType) -> bool:
        return origin.is_helper(code)

    def is_loop_body(self, code: CodeType) -> bool:
        return origin.is_helper(code) and "loop_body" in code.co_name

    def is_return_variable(self, name: str) -> bool:
        return name == origin.RETURN_VALUE

    def get_source_location(self, code: CodeType, line: int) -> Span | None:
        return origin.get_source_location(code, line)

    def get_data_request(self, code: CodeType) -> str | None:
        return _DATA_REQUESTS.get(code) if tracing_state.builder else None

    def get_graph_depth(self) -> int:
        return tracing_state.builder.nesting_depth if tracing_state.builder else 0

    def get_current_block(self) -> object:
        return tracing_state.builder and tracing_state.builder.block

    def can_probe(self, value: Tensor) -> bool:
        return value.graph_value is None or (
            tracing_state.builder is not None and tracing_state.builder.is_in_scope(value.graph_value)
        )

    def add_probe(self, value: Any, callback: Callable[..., None]) -> int | None:
        def report_value(data: Any) -> None:
            if data is None:
                callback()
            else:
                callback(convert_to_numpy(data.array) if isinstance(data, Tensor) else np.asarray(data))

        if tracing_state.builder is None:  # a layer's hooks run eagerly around its converted `forward`
            return report_value(value)
        emit_probe(value, report_value)
        return id(tracing_state.builder.block.ops[-1])

    def list_probe_layouts(self) -> list[ProbeLayout]:
        return [build_probe_layout(concrete.program) for concrete in self._static.programs] if self._static else []

    def get_random_state(self) -> Any:
        return random.get_state()

    def set_random_state(self, state: Any) -> None:
        random.set_state(state)

    @contextmanager
    def open_session(self, job: Job, debug_target: DebugTarget, context: RecordingContext) -> Iterator[None]:
        self._static = self._loaded = None
        with ExitStack() as stack:
            stack.callback(jit.enable_to_static, jit.to_static_enabled())
            jit.enable_to_static(not job.run_kind.is_eager)
            if job.device:
                stack.callback(mini.set_device, mini.get_device())
                mini.set_device(job.device)
                roots = {"target": debug_target.target, "inputs": debug_target.inputs}
                for _, tensor in ObjectGraph(roots).find_instances(Tensor):
                    tensor.set_array(move_to_device(tensor.array, get_array_module(job.device)))
            yield

    def convert_target(self, job: Job, debug_target: DebugTarget, emit: Emit) -> Callable[..., Any]:
        converted = jit.to_static(debug_target.target, debug_target.spec if job.use_spec else None)
        self._static = converted.forward if isinstance(converted, mini.nn.Layer) else converted
        return converted

    def export_target(
        self, job: Job, debug_target: DebugTarget, emit: Emit, open_files: OpenFiles | None
    ) -> Callable[..., Any]:
        if open_files:
            raise NotImplementedError("`open_files` requires Paddle's file format")
        converted, export = self.convert_target(job, debug_target, emit), job.export
        with tempfile.TemporaryDirectory() as directory:
            prefix = os.path.join(directory, "model")
            jit.save(converted, prefix, output_spec=export.output_spec, input_names_after_prune=export.input_names)
            self._loaded = jit.load(prefix)
        self._traced = self._static.get_concrete_program(*debug_target.spec)

        def call_loaded_model(*args: Any) -> Any:
            with preserve_random_state(self):
                example = converted(*map_leaves(copy.deepcopy, args))  # the files do not store its structure
            outputs = convert_to_list(self._loaded(*map(wrap_array, self._select_loaded_inputs(args))))
            layout = OutputLayout.infer_from_example(example, Tensor, len(outputs), export.output_spec)
            emit(layout.build_metadata())
            return layout.unflatten_outputs(outputs)

        return call_loaded_model

    def _select_loaded_inputs(self, args: tuple[Any, ...]) -> list[Any]:
        arrays_by_name = dict(
            zip((value.name for value in self._traced.program.body.args), self._traced.get_input_arrays(args, {}))
        )
        return [arrays_by_name[value.name] for value in self._loaded.program().body.args]

    def get_operands(self, debug_target: DebugTarget, arguments: Arguments) -> ProgramOperands:
        if self._loaded is not None:
            parameters = {name: convert_to_numpy(tensor.array) for name, tensor in self._loaded._parameters.items()}
            inputs = [convert_to_numpy(array) for array in self._select_loaded_inputs(arguments.args)]
            return ProgramOperands(0, parameters, inputs)
        concrete = self._static.get_concrete_program(*arguments.args, **arguments.kwargs)
        parameters = {name: convert_to_numpy(array) for name, array in concrete.get_parameter_arrays().items()}
        inputs = [convert_to_numpy(array) for array in concrete.get_input_arrays(*arguments)]
        return ProgramOperands(self._static.programs.index(concrete), parameters, inputs)

    def collect_programs(self, debug_target: DebugTarget, is_model_file: Callable[[str], bool]) -> Iterator[Record]:
        if self._static:
            yield from self._static.conversions
            programs = [concrete.program for concrete in self._static.programs]
            yield from programs if self._loaded is None else [self._loaded.program()]

    def get_static_options(self, static: Any) -> tuple[Any, str, dict[str, Any]]:
        return static.input_spec, "ast", {}

    def read_error(self, error: BaseException) -> tuple[Literal["conversion", "run"], BaseException, list[Span | None]]:
        frames = self.get_error_frames(error.__cause__ if isinstance(error.__cause__, GraphValueError) else error)
        return "run" if get_failed_op(error) else "conversion", error, [*frames, get_error_location(error), None]

    def summarize_error(self, error: BaseException) -> str:
        return f"{error.what} {error.fix}" if isinstance(error, jit.ConversionError) else str(error)
