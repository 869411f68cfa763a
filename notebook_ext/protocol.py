"""The messages between Python and the frontend.

The frontend's `protocol.generated.ts` is generated from these definitions: after a change, run `npm run build` in
`frontend/`. Field names are camelCase in JSON. Step, call and node indices start at 0, and line numbers at 1.
"""

from __future__ import annotations

import json
import math
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from ..core.base.errors import Dy2labError

Verdict = Literal["match", "diverged", "failed", "not-compared"]
Status = Literal["same", "rounding", "differs", "dygraph-only", "static-only"]
Mark = Literal[Status, "never-ran", "static"]
Evidence = Literal["experiment", "recording", "syntax", "none"]
AssetName = Literal["view.js", "view.css", "graphviz.js"]
SideName = Literal["dygraph", "static"]
PartName = Literal["source", "steps", "graph"]
Move = Literal["restart", "step_back", "step_into", "step_over", "step_out", "resume"]
StopReason = Literal["start", "step", "breakpoint", "error", "time limit", "end"]

T = TypeVar("T")


class Message(msgspec.Struct, rename="camel", frozen=True, forbid_unknown_fields=True):
    """The base class of all messages. The `tag` of a union member is sent in the field `type`."""


# The summary


class SourceLocation(Message, frozen=True):
    """A line of a file or of a notebook cell."""

    file: str
    line: int


class Statement(SourceLocation, frozen=True):
    """A source location and the code on that line, without indentation."""

    code: str


class Citation(Statement, frozen=True):
    """A statement that a finding refers to, with its step and that step's layer if there is one."""

    step_index: int | None
    layer: str | None


class EvidenceLink(Citation, frozen=True):
    """One statement between a root cause and its symptom."""

    note: str


class Finding(Citation, frozen=True):
    """A diagnosis of one statement. `isFault` is false if it does not affect the verdict.

    `evidence` is null if the report does not record it. `patchResult` says what the patch's verification showed.
    """

    cause: str
    message: str
    fix: str
    patch: str | None
    patch_result: str
    evidence: Evidence | None
    evidence_label: str
    chain: list[EvidenceLink]
    detail: str
    is_fault: bool


class Stage(Message, frozen=True):
    """The result of one deployment stage. `verdict` is null if the stage was not run."""

    name: str
    verdict: Verdict | None
    is_first_differing: bool


class CheckedCall(Message, frozen=True):
    """A compared call of a watched function. `stepIndex` is its step to show, if the report has its values."""

    index: int
    reason: str
    verdict: Verdict
    error: float | None
    step_index: int | None


class ReportSummary(Message, frozen=True):
    """The verdict and the findings of a report. `exportResult` names the converter of an export, or is empty."""

    verdict: Verdict
    engine: str
    mode: str
    summary: str
    notes: list[str]
    findings: list[Finding]
    stages: list[Stage]
    checked_calls: list[CheckedCall]
    call_count: int
    export_result: str
    files: list[str]


class NotebookEnvironment(Message, frozen=True, tag="notebook"):
    """The settings of a widget. `snapshotClass` is the CSS class of the static output that the widget hides.

    `initialCallIndex` is the call that the stepper opens, and `cellFiles` are the files that are cells of this kernel.
    `bundleDigest` identifies the build of the view, which a browser page requests only once.
    """

    model_id: str
    bundle_digest: str
    snapshot_class: str
    steppable_calls: list[int]
    initial_call_index: int
    cell_files: list[str]


class PageEnvironment(Message, frozen=True, tag="page"):
    """The settings of an offline page. `notice` tells the reader which data the file contains."""

    notice: str


class Summary(Message, frozen=True):
    """All data for the first paint. `report` is null for a graph without a report."""

    title: str
    file_labels: dict[str, str]
    report: ReportSummary | None
    environment: NotebookEnvironment | PageEnvironment


# The source part


class Listing(Message, frozen=True):
    """Source text. `origins` maps each line to its line in the user's file, or to null if it is generated.

    `counterparts` has, for each line, all lines of the user's file that it implements.
    """

    text: str
    origins: list[int | None]
    counterparts: list[list[int]]


class PassListing(Listing, frozen=True):
    """The source of a function after the conversion pass `name`."""

    name: str
    purpose: str


class TypeHint(Message, frozen=True):
    """An annotation that conversion removed. Columns count Unicode code points.

    `error` is what evaluating it raises, if its names are defined. `isClassField`: its removal deletes a field.
    """

    line: int
    column: int
    end_line: int
    end_column: int
    text: str
    kind: Literal["argument", "return", "variable"]
    target: str
    undefined_names: list[str]
    error: str
    is_class_field: bool


class Conversion(SourceLocation, frozen=True):
    """A converted function. `passes` has only the passes that changed its source."""

    name: str
    original: str
    parsed: Listing
    passes: list[PassListing]
    unchanged_pass_count: int
    hints: list[TypeHint]


class LineRange(Message, frozen=True):
    """The lines from `first` to `last`, inclusive."""

    first: int
    last: int


class SourceFile(Message, frozen=True):
    """The text of a file or a cell, with marks by line number."""

    file: str
    text: str
    marks: dict[int, Mark]
    omitted_ranges: list[LineRange]


class SourcePart(Message, frozen=True):
    """The data of the Source and Type hints tabs."""

    files: list[SourceFile]
    conversions: list[Conversion]


# The steps part


class DictionaryColumn(Message, Generic[T], frozen=True):
    """A dictionary-encoded column: row `i` is `values[indices[i]]`."""

    values: list[T]
    indices: list[int]


class StepSite(Statement, frozen=True):
    """The variable and the statement that a step records."""

    name: str
    function: str
    layer: str


class StepStatus(Message, frozen=True):
    """The result of a step's comparison. A higher `severity` is worse; a rounding error is not a mismatch."""

    name: Status
    severity: int
    is_mismatch: bool


class SideSummary(Message, frozen=True):
    """The type of one side's value. `text` is a formatted Python value, and is empty for a tensor."""

    type: str
    text: str
    dtype: str | None
    shape: list[int | None] | None
    is_finite: bool


class StepsPart(Message, frozen=True):
    """The steps, as columns of equal length. `variableName` is a Python expression for the report.

    `iterations` has the index of each enclosing loop of the program, outermost first.
    """

    site: DictionaryColumn[StepSite]
    status: DictionaryColumn[StepStatus]
    note: DictionaryColumn[str]
    dygraph: DictionaryColumn[SideSummary | None]
    static: DictionaryColumn[SideSummary | None]
    iterations: DictionaryColumn[list[int]]
    call: list[int]
    error: list[float | None]
    variable_name: str


# The graph part


class StepSummary(Message, frozen=True):
    """The most severe step of the statement that created an op. `name` may differ from the op's result."""

    step_index: int
    name: str
    status: StepStatus
    error: float | None


class GraphNode(Message, frozen=True):
    """An input, an output, an op, or the start or end of a control flow op. `kind` is the op's full name.

    `isFirstMismatch`: the mismatch of its step starts at this op, and not at the last one of the statement.
    """

    role: Literal["input", "output", "op", "control"]
    label: str
    caption: str
    operands: list[str]
    results: list[str]
    kind: str
    layer: str
    statement: Statement | None
    attributes: dict[str, str]
    step_summary: StepSummary | None
    is_first_mismatch: bool


class GraphGroup(Message, frozen=True):
    """A collapsible group. An integer in `children` is a node ID, which is an index into `GraphPart.nodes`."""

    role: Literal["program", "layer", "control", "block", "run"]
    label: str
    children: list[GraphGroup | int]


class GraphEdge(Message, frozen=True):
    """An edge between two node IDs. `label` is the value's type, and is empty for a control dependency."""

    source: int
    target: int
    label: str


class GraphPart(Message, frozen=True):
    """The data of the Graph tab."""

    root: GraphGroup
    nodes: list[GraphNode]
    edges: list[GraphEdge]


class Parts(Message, frozen=True):
    """The type of the part that each `PartName` selects. The parts are sent one at a time."""

    source: SourcePart
    steps: StepsPart
    graph: GraphPart


# The arrays of one step


class IndexRange(Message, frozen=True):
    """The indices from `start` to `stop`, exclusive, on one axis. A box is a list with one range for each axis."""

    start: int
    stop: int


class ValueRange(Message, frozen=True):
    """The minimum and the maximum of some finite values."""

    min: float
    max: float


class SideStatistics(Message, frozen=True):
    """The statistics of a whole array. `range` and `mean` cover its finite elements.

    `nonFiniteIndex` is the index of the first NaN, or else of the first Inf.
    """

    range: ValueRange | None
    mean: float | None
    nan_count: int
    inf_count: int
    non_finite_index: list[int] | None


class SideOverview(Message, frozen=True):
    """One side's array. The elements in `box` can be requested, and are sent as little-endian `wireDtype`."""

    name: SideName
    shape: list[int]
    wire_dtype: str
    box: list[IndexRange]
    statistics: SideStatistics
    histogram: list[int]


class Difference(Message, frozen=True):
    """The absolute errors between the sides. `maxError` is the largest finite one.

    `worstIndex` is the element that the comparison names; if all are within tolerance, that of the largest error.
    """

    unequal_count: int
    max_error: float
    worst_index: list[int]


class Overview(Message, frozen=True):
    """The arrays of a step, eager first. `range` covers both sides, and is the range of their histograms."""

    sides: list[SideOverview]
    range: ValueRange | None
    difference: Difference | None


class EmbeddedOverview(Message, frozen=True):
    """An overview in an offline page, with the offset of each side's box in the page's tensor data."""

    overview: Overview
    byte_offsets: dict[SideName, int]


# The stepper


class LineBreakpoint(SourceLocation, frozen=True, tag="line"):
    """A breakpoint before the ops of a source line."""


class OpKindBreakpoint(Message, frozen=True, tag="opKind"):
    """A breakpoint before each op of `kind`."""

    kind: str


class LayerBreakpoint(Message, frozen=True, tag="layer"):
    """A breakpoint before the ops of `layer`."""

    layer: str


class NanBreakpoint(Message, frozen=True, tag="nan"):
    """A breakpoint after the first op that produces a NaN."""


Breakpoint = LineBreakpoint | OpKindBreakpoint | LayerBreakpoint | NanBreakpoint


class OpenCommand(Message, frozen=True, tag="open"):
    """Start stepping through the call `callIndex`. Breakpoints are preserved."""

    call_index: int


class MoveCommand(Message, frozen=True, tag="move"):
    """Call the `Stepper` method that `move` names."""

    move: Move


class ToggleBreakpointCommand(Message, frozen=True, tag="toggleBreakpoint"):
    """Add `breakpoint`, or remove it if it is set."""

    breakpoint: Breakpoint


class SetValueCommand(Message, frozen=True, tag="setValue"):
    """Replace a live value with `text`, which is a number or a nested list."""

    value_id: int
    text: str


class UseEagerValueCommand(Message, frozen=True, tag="useEagerValue"):
    """Replace a live value with the eager array of the step `stepIndex`."""

    value_id: int
    step_index: int


StepperCommand = OpenCommand | MoveCommand | ToggleBreakpointCommand | SetValueCommand | UseEagerValueCommand


class LiveValue(Message, frozen=True):
    """A value of the paused program, or an output of the finished one.

    `isOperand`: the current op reads it.
    `variableName`: the user's variable that held it.
    `eagerStepIndex`: the step whose eager array differs from it.
    `maxError`: an output's maximum absolute error against the eager output; null if that is not finite.
    `recordedError`: the same error of the report's static output, if an unedited run does not reproduce that output.
    """

    id: int
    name: str
    type: str
    text: str
    is_operand: bool | UnsetType = UNSET
    variable_name: str | UnsetType = UNSET
    eager_step_index: int | UnsetType = UNSET
    max_error: float | None | UnsetType = UNSET
    recorded_error: float | None | UnsetType = UNSET


class StepperState(Message, frozen=True):
    """The reply to a stepper command. `iterations` has the index of each enclosing loop, outermost first."""

    call_index: int
    reason: StopReason
    error_message: str | None
    node_id: int | None
    is_after_node: bool
    iterations: list[int]
    breakpoints: list[Breakpoint]
    values: list[LiveValue]


# Requests and replies


class AssetRequest(Message, frozen=True, tag="asset"):
    """A request for a file of the built frontend."""

    name: AssetName


class PartRequest(Message, frozen=True, tag="part"):
    """A request for the `SourcePart`, the `StepsPart` or the `GraphPart`."""

    name: PartName


class OverviewRequest(Message, frozen=True, tag="overview"):
    """A request for the `Overview` of a step."""

    step_index: int


class ElementsRequest(Message, frozen=True, tag="elements"):
    """A request for the raw elements in `box`, in row-major order."""

    step_index: int
    side: SideName
    box: list[IndexRange]


class StepperRequest(Message, frozen=True, tag="stepper"):
    """A request to execute `command` and return the `StepperState`."""

    command: StepperCommand


class PatchedCellRequest(Message, frozen=True, tag="patchedCell"):
    """A request for the text of a finding's cell with its patch applied, as a JSON string."""

    finding_index: int


Request = PatchedCellRequest | AssetRequest | PartRequest | OverviewRequest | ElementsRequest | StepperRequest


class RequestEnvelope(Message, frozen=True):
    """A comm message from the frontend."""

    id: str
    request: Request


class ReplyEnvelope(Message, frozen=True):
    """A comm message with the `id` of a request. Unless `errorMessage` is set, its one buffer is the result."""

    id: str
    error_message: str | None


class SchemaRoot(Message, frozen=True):
    """The types that the frontend needs, with all that they refer to. It is never sent."""

    request: RequestEnvelope
    reply: ReplyEnvelope
    summary: Summary
    parts: Parts
    overview: EmbeddedOverview
    stepper_state: StepperState
    citation: Citation
    location: SourceLocation


def decode_request(content: Any) -> Request:
    """Return the request in `content`, a JSON object. Raise `Dy2labError` if that is not a `RequestEnvelope`."""
    try:
        return msgspec.convert(content, RequestEnvelope).request
    except msgspec.ValidationError as error:
        raise Dy2labError(f"Invalid widget request: {error}. Reload the page, and run the cell again.") from None


def encode_json(message: Message | str | dict[int, EmbeddedOverview]) -> bytes:
    """Return `message` as JSON."""
    # Unlike msgspec's encoder, `json` accepts the lone surrogates of an undecodable file name.
    return json.dumps(msgspec.to_builtins(message), separators=(",", ":"), allow_nan=False).encode()


def convert_to_finite(number: float | None) -> float | None:
    """Return `number` as a Python float, or None for NaN and Inf, which JSON cannot represent."""
    return float(number) if number is not None and math.isfinite(number) else None


def build_json_schema() -> dict[str, Any]:
    """Return the JSON schema from which the TypeScript types are generated."""
    return msgspec.json.schema(SchemaRoot)
