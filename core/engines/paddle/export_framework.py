"""The `Framework` that converts a Paddle model with dy2lab's converter, and runs the result with Paddle."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from ...isolation.debug_target import DebugTarget
from ...isolation.object_graph import ObjectGraph
from ...recording.run import Emit
from ...recording.store import Store
from ..job import Job
from ..workers.backend import WorkerBackend
from .accelerators import AcceleratorBackend, uses_accelerator
from .converter import ConverterObservation, ModelConverter
from .framework import PaddleFramework
from .worker_support import PaddleWorkerSupport


class ExportFramework(ConverterObservation, PaddleFramework):
    """Paddle, with dy2lab's converter in place of `to_static`. Its jobs export with `uses_own_converter`."""

    def create_worker_backend(
        self, debug_target: DebugTarget, object_graph: ObjectGraph, store: Store
    ) -> WorkerBackend:
        backend_class = AcceleratorBackend if uses_accelerator() else WorkerBackend
        return backend_class(debug_target, object_graph, store, _ExportWorkerSupport(ExportFramework))

    def count_ops(self, block: Any) -> int:
        return len(block.ops)

    def convert_target(self, job: Job, debug_target: DebugTarget, emit: Emit) -> Callable[..., Any]:
        return _ConvertedModel(debug_target.target, debug_target.spec if job.use_spec else None)


class _ExportWorkerSupport(PaddleWorkerSupport):
    """A separate class, since spawned workers are pooled by the class of their support."""


class _ConvertedModel:
    """Traces `target` in its first call, and runs the program with its probes."""

    def __init__(self, target: Any, input_spec: Any) -> None:
        self._target, self._input_spec = target, input_spec
        self._model: Any = None

    @cached_property
    def _run_program(self) -> Callable[[list[Any]], Sequence[Any]]:
        return self._model.build_function()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self._model = self._model or ModelConverter(self._target, args, kwargs, self._input_spec).trace_model()
        return self._model.unflatten_outputs(self._run_program(self._model.select_inputs(args, kwargs)))
