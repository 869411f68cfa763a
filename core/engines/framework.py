"""The interface of an engine: Paddle, or the built-in engine, which has Paddle's API."""

from __future__ import annotations

import os
import traceback
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple

import numpy as np

from ..base.span import Span
from ..isolation.copying.reducers import ReduceFunction
from ..isolation.debug_target import Arguments, DebugTarget
from ..isolation.object_graph import ObjectGraph
from ..recording.framework import ObservableFramework
from ..recording.observer import Observer
from ..recording.run import Emit, Record
from ..recording.store import Store
from ..source.statements import Statement
from .export_options import ExportOptions
from .job import Job
from .job_backend import JobBackend
from .run_kind import OpenFiles, RunProgram


class ProgramOperands(NamedTuple):
    """The parameters and inputs with which one call runs its program."""

    program_index: int  # an index into the run's programs
    parameters: dict[str, np.ndarray]
    inputs: list[np.ndarray]


class RecordingContext(NamedTuple):
    """The objects with which an engine emits records of its own."""

    emit: Emit
    observer: Observer
    is_model_file: Callable[[str], bool]


class Framework(ObservableFramework):
    """The operations that the runner needs from an engine, in addition to those that recording needs."""

    name: str
    title: str  # the engine's name inside a sentence
    is_paddle: bool
    api: Any  # the module `paddle`, or `dy2lab.mini`
    static_function: type

    @property
    def package_directory(self) -> str:
        """The directory of the `api` package, with a trailing separator."""
        return os.path.dirname(self.api.__file__) + os.sep

    # Values

    def read_gradient(self, tensor: Any) -> Any:
        """Return the dense gradient of `tensor`, or None."""
        return tensor.grad

    @abstractmethod
    def create_tensor_like(self, tensor: Any, array: np.ndarray) -> Any:
        """Return a new tensor with the data of `array`, and the device and gradient flags of `tensor`."""

    @abstractmethod
    def build_reducers(self, object_graph: ObjectGraph) -> ReduceFunction:
        """Return the reducer for the framework's objects that pickle would copy incorrectly."""

    # Runs

    def create_worker_backend(
        self, debug_target: DebugTarget, object_graph: ObjectGraph, store: Store
    ) -> JobBackend | None:
        """Return a backend that runs jobs in worker processes, or None if the engine runs in the caller's."""
        return None

    @abstractmethod
    def get_random_state(self) -> Any:
        """Return the picklable state of the framework's random generators."""

    @abstractmethod
    def set_random_state(self, state: Any) -> None:
        """Restore a `state` that `get_random_state` returned."""

    @abstractmethod
    def open_session(
        self, job: Job, debug_target: DebugTarget, context: RecordingContext
    ) -> AbstractContextManager[None]:
        """Return a context that sets the framework's global state for `job`, and restores it on exit."""

    @abstractmethod
    def convert_target(self, job: Job, debug_target: DebugTarget, emit: Emit) -> Callable[..., Any]:
        """Return the converted target, without using the caches of earlier conversions."""

    @abstractmethod
    def export_target(
        self, job: Job, debug_target: DebugTarget, emit: Emit, open_files: OpenFiles | None
    ) -> Callable[..., Any]:
        """Save the target unless `job` has files, and open them with `open_files` or, if that is None, `jit.load`."""

    def open_predictor(
        self, prefix: str, options: ExportOptions, configure: Callable[[Any], None] | None = None
    ) -> RunProgram:
        """Open the files at `prefix` with `paddle.inference`. `configure` receives the `Config`."""
        raise NotImplementedError

    def get_loaded_state(self) -> dict[str, Any] | None:
        """Return the tensors of the model that `export_target` loaded, by name; None if there is none."""
        return None

    @abstractmethod
    def get_operands(self, debug_target: DebugTarget, arguments: Arguments) -> ProgramOperands:
        """Return the operands of the program that the converted target runs for `arguments`."""

    @abstractmethod
    def collect_programs(self, debug_target: DebugTarget, is_model_file: Callable[[str], bool]) -> Iterator[Record]:
        """Yield the conversions and the programs of this run."""

    @abstractmethod
    def get_static_options(self, static: Any) -> tuple[Any, str, dict[str, Any]]:
        """Return the input spec, the mode and the other `to_static` options of the wrapper `static`."""

    def has_cached_program(self, target: Any) -> bool:
        """Return whether `target` is wrapped and has already built a program, which its next call reuses."""
        return False

    @abstractmethod
    def read_error(self, error: BaseException) -> tuple[Literal["conversion", "run"], BaseException, list[Span | None]]:
        """Return the phase in which `error` occurred, the original exception, and its frames, outermost first."""

    def find_generating_statement(self, error: BaseException) -> Statement | None:
        """Return the statement whose generated code raised `error`, or None if the model's own code did."""
        return None

    def get_failed_op(self, error: BaseException) -> str:
        """Return the kind of the gradient op that `error` names, or ""."""
        return ""

    def get_error_frames(self, error: BaseException) -> list[Span | None]:
        """Return the source location of each frame of `error`, outermost first; None for generated code."""
        return [
            self.get_source_location(frame.f_code, line)
            if self.is_converted(frame.f_code)
            else Span(frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]

    def summarize_error(self, error: BaseException) -> str:
        """Return the message of `error` without the framework's stack traces and examples."""
        return str(error).strip()


def get_layer_paths(debug_target: DebugTarget) -> dict[int, str]:
    """Return the path of each layer of `debug_target`, by the layer's id."""
    paths: dict[int, str] = {}
    for prefix, root in debug_target.layers.items():
        for path, layer in root.named_sublayers(prefix=prefix, include_self=True):
            paths.setdefault(id(layer), path)
    return paths
