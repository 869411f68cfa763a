"""The records that a job emits, and the `Run` that collects them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..base.span import Span
from ..ir.graph import Program
from ..source.conversion import Conversion
from ..source.statements import AttributeChain, Statement
from .events import Event, Leaves, ValueInfo, Write
from .export_metadata import ExportMetadata
from .probe_layout import ProbeLayout

# Recorded instead of the gradient of an activation that the model stored in an earlier call.
REACHED, UNREACHED = "reached", "not reached"


class Failure(NamedTuple):
    """An exception, a crash or a timeout that ended a run."""

    kind: Literal["error", "crash", "hang"]
    call: int
    phase: Literal["eager", "conversion", "run", "backward", "setup"]
    reason: str  # a few lines
    detail: str = ""  # the full traceback
    error_type: str = ""
    frames: tuple[Span, ...] = ()  # those of the model's code, outermost first
    generated_from: Statement | None = None  # if generated code raised: the statement that it was generated from
    op: str = ""  # the kind of the gradient op that the error names

    @property
    def is_in_generated_code(self) -> bool:
        """Whether the converter's own code for a statement raised, and not an expression of the model."""
        return self.generated_from is not None

    @property
    def signature(self) -> tuple[str, str, str]:
        """A value that is equal for the same failure of two variants of a model. Numbers are ignored."""
        return self.kind, self.error_type, re.sub(r"\d+", "", self.reason.partition("\n")[0])


class PhaseStart(NamedTuple):
    """The start of a call, or of its backward pass."""

    call: int
    phase: Literal["eager", "run", "backward"]


# "buffer" is one of the `state_dict`; "tensor" is any other tensor that the target holds.
# "item" is an item or attribute of an argument that the call rebound, and "container" is the owner of such an item.
StateKind = Literal["parameter", "buffer", "tensor", "argument", "gradient", "item", "container"]


class StateValue(NamedTuple):
    """A tensor that outlives a call. The store has the data of `after` only if the call changed it."""

    name: str  # a `state_dict` key, an argument's name, or `fc.weight.grad` for an accumulated gradient
    kind: StateKind
    before: ValueInfo
    after: ValueInfo

    @property
    def is_changed(self) -> bool:
        """Whether the call changed the value."""
        return (self.before.kind, self.before.key) != (self.after.kind, self.after.key)


class CallResult(NamedTuple):
    """The outputs, gradients and state variables after one call."""

    call: int
    outputs: Leaves
    gradients: Leaves = ()
    state: tuple[StateValue, ...] = ()
    is_exported: bool = False


class SkippedError(NamedTuple):
    """An exception that a call raised in a job with `skip_errors`."""

    call: int
    error_type: str


class ConvertedStatement(NamedTuple):
    """The event of a statement during conversion. Its tensors have no data."""

    event: Event


class StatementStart(NamedTuple):
    """The start of a statement, which locates a crash or a timeout."""

    event: Event


class Gradient(NamedTuple):
    """The gradient of the variable `name` that the event at `event_index` wrote."""

    event_index: int
    name: str
    value_info: ValueInfo


class RandomDraw(NamedTuple):
    """A statement's use of a random generator of Python or NumPy."""

    call: int
    span: Span
    name: str  # as the statement reads it: `random.random`, `self.rng`
    state_hash: int  # of the generator before the statement


class StreamOutput(NamedTuple):
    """Text that the model wrote to `stream`."""

    stream: Literal["stdout", "stderr"]
    text: str


class EngineDiagnostic(NamedTuple):
    """An observation of an engine that does not affect the verdict, such as a graph break."""

    span: Span | None  # None if no statement of the model is running
    cause: str
    message: str
    fix: str = ""
    guard: str = ""  # for a recompile: the guard condition that failed, as Python code


class SubgraphOutput(NamedTuple):
    """The value of a variable at the end of a sub-graph."""

    span: Span  # of its assignment
    name: str
    occurrence: int  # the number of earlier executions of that assignment by sub-graphs, in this call
    value_info: ValueInfo
    subgraph_spans: frozenset[Span]  # the lines of the sub-graph
    end: Span | None  # the line at which the sub-graph ended, possibly inside a statement


class NotExported:
    """The placeholder for an output that was excluded from an export."""


class RunMetadata(ExportMetadata, total=False):
    """Properties of a whole run. Each record of this type updates the previous ones."""

    seconds: float  # emitted after the last call, so a run without it did not complete
    refusal: str  # the reason why a worker could not execute its job
    truncated: bool  # the run reached the event limit, and continued without the statement tracer
    has_rounded_values: bool  # a probe recorded a value with only six significant digits
    recording_error: str  # dy2lab's own error, which ended the recording of statements
    stored_graph_values: frozenset[int]  # the identities of those that the target still holds after the calls
    ran_wrapped_function: bool  # the eager target called one that the user has wrapped with `to_static`
    drew_in_python: bool  # from `random` or NumPy
    operands: tuple[int, dict[str, str], list[str]]  # a program's index, and the keys of its parameters and inputs
    probe_layouts: list[ProbeLayout]  # of a probed run, for each of its programs
    not_rewritten: Span  # the function on which the converter's passes raised
    # Under SOT:
    simulated: frozenset[Span]
    failed_at: Span | None
    has_unbound_call: bool  # SOT inlined the method that `failed_at` calls without its `self`
    called_from_function: bool  # the target is one of Paddle's layers, which SOT compiles only there


_Observation = (
    Event
    | ConvertedStatement
    | StatementStart
    | Gradient
    | RandomDraw
    | SubgraphOutput
    | Conversion
    | Program
    | EngineDiagnostic
)
Record = _Observation | PhaseStart | CallResult | StreamOutput | SkippedError | Failure | RunMetadata
Emit = Callable[[Record], None]


@dataclass(eq=False)
class Run:
    """The collected records of one job."""

    events: list[Event] = field(default_factory=list)
    sites: list[Event] = field(default_factory=list)
    results: dict[int, CallResult] = field(default_factory=dict)
    gradients: list[Gradient] = field(default_factory=list)
    draws: list[RandomDraw] = field(default_factory=list)
    conversions: list[Conversion] = field(default_factory=list)
    programs: list[Program] = field(default_factory=list)
    stream_outputs: list[StreamOutput] = field(default_factory=list)
    diagnostics: list[EngineDiagnostic] = field(default_factory=list)
    subgraph_outputs: list[tuple[int, SubgraphOutput]] = field(default_factory=list)  # each with its call
    metadata: RunMetadata = field(default_factory=RunMetadata)
    failure: Failure | None = None
    skipped_errors: dict[int, str] = field(default_factory=dict)  # exception types, by call
    current_phase: PhaseStart | None = None
    running_statements: list[Event] = field(default_factory=list)  # the statements that are running, outermost first

    def add_record(self, record: Record) -> None:
        """Add `record` to the field for its type."""
        match record:
            case Event():
                self.events.append(record)
                self._end_statements(record)
            case ConvertedStatement(event):
                self.sites.append(event)
                self._end_statements(event)
            case StatementStart(event):
                self.running_statements = [
                    *(outer for outer in self.running_statements if outer.depth < event.depth),
                    event,
                ]
            case PhaseStart():
                self.current_phase = record
            case CallResult():
                self.results[record.call] = record
            case Gradient():
                self.gradients.append(record)
            case RandomDraw():
                self.draws.append(record)
            case StreamOutput():
                self.stream_outputs.append(record)
            case SkippedError(call, error_type):
                self.skipped_errors[call] = error_type
            case Failure():
                self.failure = record
            case Conversion():
                self.conversions.append(record)
            case Program():
                self.programs.append(record)
            case EngineDiagnostic():
                self.diagnostics.append(record)
            case SubgraphOutput():
                self.subgraph_outputs.append((self.current_phase.call if self.current_phase else 0, record))
            case dict():
                self.metadata.update(record)

    def _end_statements(self, event: Event) -> None:
        while self.running_statements and self.running_statements[-1].depth >= event.depth + (event.role == "header"):
            self.running_statements.pop()

    def record_abnormal_exit(
        self, kind: Literal["crash", "hang"], reason: str, detail: str = "", frames: Iterable[Span | None] = ()
    ) -> None:
        """Record a crash or a timeout as the failure, located at the statements that were running."""
        call, phase = self.current_phase or (0, "setup")
        has_no_events = any(site.call == call for site in self.sites) and all(
            event.call != call for event in self.events
        )
        is_converting = phase == "run" and (bool(self.running_statements) or has_no_events)
        files = {event.statement.file for event in (*self.events, *self.sites)}
        spans = [event.statement.span for event in self.running_statements]
        frames = tuple(spans or (frame for frame in frames if frame and frame.file in files))
        interrupted_events = [
            event._replace(raised=True) for event in reversed(self.running_statements) if event.role != "header"
        ]
        (self.sites if is_converting else self.events).extend(interrupted_events)
        self.failure = Failure(kind, call, "conversion" if is_converting else phase, reason, detail, frames=frames)

    @property
    def duration_seconds(self) -> float:
        """The duration of all calls, or 0 if the run did not complete."""
        return self.metadata.get("seconds", 0.0)

    def find_inplace_changes(self) -> dict[Span, set[AttributeChain]]:
        """Return the variables that each statement changed in place without a syntactic sign of it."""
        changes: dict[Span, set[AttributeChain]] = {}
        for event in self.events:
            for chain in (tuple(write.name.split(".")) for write in event.writes if write.in_place):
                if chain not in event.statement.mutations:
                    changes.setdefault(event.statement.span, set()).add(chain)
        return changes

    def find_stored_graph_values(self) -> Iterator[tuple[Event, Write]]:
        """Yield each write of conversion that left a graph value in an attribute or a global after the calls."""
        identities = self.metadata.get("stored_graph_values", ())
        for site in self.sites if identities else ():
            for write in site.writes:
                is_stored = any(
                    value_info.is_in_graph and value_info.identity in identities for _, value_info in write.leaves
                )
                if is_stored and write.location.scope != "local":
                    yield site, write

    @property
    def changes_tensors_in_place(self) -> bool:
        """Whether any statement changed a tensor in place."""
        return any(write.in_place and write.value_info.is_tensor for event in self.events for write in event.writes)

    @property
    def has_crashed(self) -> bool:
        """Whether the process of the run crashed."""
        return self.failure is not None and self.failure.kind == "crash"

    @property
    def is_truncated(self) -> bool:
        """Whether the recording of statements ended before the run did."""
        return "truncated" in self.metadata
