"""The interface between an engine that intercepts the user's own calls of wrapped functions, and their listener."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from ..base.span import Span
from ..isolation.debug_target import Arguments, DebugTarget, LiveState, OutputGradients
from ..isolation.guards import GuardSet
from ..recording.run import Run
from ..recording.store import Store
from ..source.user_code import is_local_file
from .local import LOCAL_RUN_LOCK


@dataclass(eq=False)
class Specialization:
    """What one program was specialized on. A function under SOT has one for all its sub-graphs."""

    guards: GuardSet
    has_control_flow: bool = False  # a data-dependent branch or loop
    has_conditional_parameters: bool = False  # a data-dependent branch uses a trainable parameter
    thresholds: Sequence[float] = ()  # the sorted numbers with which the model's code may compare a guard


@dataclass(eq=False)
class LiveCall(ABC):
    """One outermost call of a function that the user has wrapped with `to_static`."""

    function: Any
    arguments: Arguments
    is_sot: bool
    index: int = 0  # among the calls of `function`; the listener sets it
    specialization: Specialization | None = None  # of the program that the call builds or runs
    builds_program: bool = False
    has_side_effects: bool = False  # its conversion changed a guard or drew in Python, which later calls will not
    has_run_program: bool = False

    @abstractmethod
    def capture_state(self) -> LiveState:
        """Return the guards that have changed since the program of this call was built."""

    @abstractmethod
    def start_recording(self, debug_target: DebugTarget, store: Store) -> CallRecording:
        """Start to record this call, which has not run yet, in `store`. It is the only call of `debug_target`."""


class CallListener(Protocol):
    """Receives the stages of each `LiveCall`. An error of dy2lab's must not reach the user's code."""

    def catch_errors(self, call: LiveCall) -> AbstractContextManager[None]:
        """Return a context that suppresses any `Exception`, and reports it as the reason why `call` is not checked."""
        ...

    def begin_call(self, call: LiveCall) -> None: ...

    def begin_program(self, call: LiveCall) -> None:
        """Called at most once, before the call converts or runs anything. `call.specialization` is set."""
        ...

    def end_call(self, call: LiveCall, output: Any, error: Exception | None) -> None: ...


class LostGradient(NamedTuple):
    """A gradient that the user's code used after a call, and that the eager function would have provided."""

    kind: Literal["accumulated", "second derivative"]
    location: Span
    name: str = ""  # of a tensor whose accumulated gradient was discarded


class RecordedCall(NamedTuple):
    """The result of a `CallRecording`."""

    run: Run  # the call as a static run; a gradient includes the other uses of its tensor in the same backward pass
    output_gradients: OutputGradients | None  # None if no gradient is compared
    drew_random_numbers: bool  # from the framework's generators
    lost_gradient: LostGradient | None


class CallRecording(Protocol):
    """Records the results of one `LiveCall`, and the gradients that the user's backward passes compute for it."""

    @property
    def is_pending(self) -> bool:
        """Whether the user's code can still run a backward pass or an update that belongs to the call."""
        ...

    def record_output(self, output: Any, has_run_program: bool) -> None: ...

    def finish(self) -> RecordedCall: ...


def is_in_local_run() -> bool:
    """Return whether this thread is executing a run of `debug(isolate=False)`, whose calls are not the user's."""
    return LOCAL_RUN_LOCK._is_owned()  # pyright: ignore[reportAttributeAccessIssue]


def find_user_location() -> Span:
    """Return the location of the innermost running frame that is in a local file."""
    frame = sys._getframe()
    while frame.f_back and not is_local_file(frame.f_code.co_filename):
        frame = frame.f_back
    return Span(frame.f_code.co_filename, frame.f_lineno)
