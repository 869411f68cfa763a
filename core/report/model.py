"""The report's data model: frozen dataclasses, which views only read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from ..ir.graph import Program
from ..ir.types import Shape
from ..source.conversion import Conversion

if TYPE_CHECKING:
    from .graph import Graph

Verdict = Literal["match", "diverged", "failed", "not-compared"]
Status = Literal["same", "rounding", "differs", "dygraph-only", "static-only"]
Evidence = Literal["experiment", "recording", "syntax", "none"]  # what supports a finding's cause, strongest first


class ArrayReader(Protocol):
    """The storage of a report's arrays: a store on disk, or an archive."""

    def read(self, key: str) -> np.ndarray: ...


@dataclass(frozen=True, slots=True)
class Side:
    """One side's value at one step."""

    type: str  # the Python type name: "Tensor", "int", "list"
    text: str  # a Python value as printed; empty for a tensor
    dtype: str | None = None
    shape: Shape | None = None
    key: str | None = None  # in the report's arrays; None if this is not a tensor or number, or was omitted
    finite: bool = True  # False if it holds a NaN or an Inf


class GraphLink(NamedTuple):
    """The part of a program that computed the static side of a step, as the step's probe recorded it."""

    program_index: int  # into `Report.programs`
    op_indices: tuple[int, ...]  # into `Program.ops`: the ops of this execution of the statement
    value_id: int | None  # of the `Value`; None for a Python value or a parameter
    iterations: tuple[int, ...]  # of each enclosing `while` op, outermost first, from 0


@dataclass(frozen=True, slots=True)
class Step:
    """One variable after one statement, on both sides."""

    index: int
    file: str
    line: int
    name: str  # "y", "self.step", "pair[0]", "return", "output['loss']", "grad(fc.weight)"
    call: int  # which call of the target, from 0
    occurrence: int  # how often this statement had run before, in this call and from this caller
    function: str
    layer: str  # the path of `self` in the target, as in `Op.layer`
    status: Status
    error: float | None  # the largest difference divided by the value's scale; None if not measurable
    note: str  # a description of the difference; empty if there is none
    left: Side | None  # eager
    right: Side | None  # static
    arrays: ArrayReader = field(repr=False, compare=False)
    graph_link: GraphLink | None = field(default=None, repr=False)  # None if no probe recorded the static side

    @property
    def is_mismatch(self) -> bool:
        """Whether the sides differ by more than rounding error, or only one side has the value."""
        return self.status not in ("same", "rounding")

    @property
    def dygraph(self) -> np.ndarray | None:
        """The eager value, or None if it is not a tensor or number, or was omitted."""
        return self._read(self.left)

    @property
    def static(self) -> np.ndarray | None:
        """The static value, or None if it is not a tensor or number, or was omitted."""
        return self._read(self.right)

    def _read(self, side: Side | None) -> np.ndarray | None:
        return None if side is None or side.key is None else self.arrays.read(side.key)


class Steps(tuple[Step, ...]):
    """Aligned values in execution order."""

    def __repr__(self) -> str:
        return f"<{len(self)} steps>"

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with one row for each step."""
        import pandas

        return pandas.DataFrame([summarize_step(step) for step in self], columns=list(STEP_COLUMNS))


STEP_COLUMNS = ("file", "line", "name", "call", "occurrence", "function", "layer", "status", "error", "note")


def summarize_step(step: Step) -> dict[str, Any]:
    """Return the fields of `step` that `STEP_COLUMNS` lists."""
    return {column: getattr(step, column) for column in STEP_COLUMNS}


@dataclass(frozen=True)
class Link:
    """One statement in the dependence chain from a root cause to its symptom."""

    file: str
    line: int
    note: str
    step: int | None = None


@dataclass(frozen=True)
class Finding:
    """A source location to change, with its cause, evidence and fix."""

    file: str
    line: int
    cause: str  # a `Cause`, or its string after `load`, since a later release's archive may have other causes
    message: str  # names and code are enclosed in backticks
    fix: str = ""
    patch: str | None = None  # a unified diff that was run and gave "match"
    chain: tuple[Link, ...] = ()  # from the root to the symptom
    step: int | None = None  # the index of the step that shows the fault
    detail: str = ""  # the engine's complete error text
    fault: bool = True  # False if it does not affect the verdict, such as a graph break
    has_placeholder: bool = False  # `patch` has a value that the user must choose, so `--fix` does not apply it
    has_partial_patch: bool = False  # `patch` removes this fault, but the model still has one without a patch
    evidence: Evidence | None = "recording"  # None only if loaded from an archive that does not record it


@dataclass(frozen=True)
class StageResult:
    """The result of one stage of deployment, compared with the eager run."""

    name: str
    verdict: Verdict | None  # None if the stage was not run


@dataclass(frozen=True)
class CheckedCall:
    """One call of a watched function that was compared with the eager function."""

    index: int  # among all calls of the function, from 0
    reason: str  # why this call was checked
    verdict: Verdict
    error: float | None  # the largest error of its outputs, buffers and gradients, as in `Step.error`


@dataclass(frozen=True)
class EagerCall:
    """The eager results of one of the user's calls, with which `debug(reference=report)` compares a later model."""

    input_digest: str
    weight_digest: str  # of the parameters and buffers before the call
    values: tuple[tuple[str, Side], ...]  # the outputs, gradients and changed state variables, by name


@dataclass(frozen=True)
class Source:
    """The text of one file or notebook cell of the model."""

    label: str  # "model.py", "Cell [3]"
    text: str
    never_ran: tuple[int, ...] = ()  # statements that no eager call reached, in functions that ran
    executed_functions: tuple[int, ...] = ()  # the `def` line of each function that an eager call entered
    omitted_ranges: tuple[tuple[int, int], ...] = ()  # first and last lines; a page or an archive leaves them blank

    def get_line(self, number: int) -> str:
        """Return line `number`, counted from 1, or an empty string if there is no such line."""
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """The result of `debug`: a verdict, with the findings, steps, programs and sources that support it."""

    verdict: Verdict
    target: str  # the target's name
    engine: str  # "Paddle 3.3.1" or "built-in"
    mode: str  # "ast", "sot", "export" or "predictor"
    summary: str  # one sentence that states the calls made and their result
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]  # the verdict's limits: branches that no input took, omitted values
    steps: Steps
    conversions: tuple[Conversion, ...]
    programs: tuple[Program, ...]
    sources: Mapping[str, Source]  # by file
    stepper: Callable[..., Any] | None = None  # returns a `Stepper` for a call; None if the model is unavailable
    stages: tuple[StageResult, ...] = ()  # in execution order
    checked_calls: tuple[CheckedCall, ...] = ()  # of a watched function, in call order
    call_count: int = 0  # of a watched function, checked or not
    converter: str = ""  # of an export: "paddle" or "dy2lab"
    files: tuple[str, ...] = ()  # the paths that an export wrote
    eager_calls: tuple[EagerCall, ...] = ()  # empty if saved without values
    arrays: ArrayReader | None = None  # holds the values of `eager_calls`

    def __str__(self) -> str:
        from .text import format_report

        return format_report(self)

    __repr__ = __str__

    @property
    def first_differing_stage(self) -> StageResult | None:
        """The first stage that diverged or failed, if any."""
        return next((stage for stage in self.stages if stage.verdict in ("diverged", "failed")), None)

    def get_source_line(self, file: str, line: int) -> str:
        """Return `line` of `file` without indentation, or an empty string if the report has no such source."""
        return self.sources[file].get_line(line).strip() if file in self.sources else ""

    def to_dict(self) -> dict[str, Any]:
        """Return a summary that `json.dumps` accepts."""
        from .text import summarize_report

        return summarize_report(self)

    @property
    def graph(self) -> Graph:
        """The programs, coloured by the status of the steps."""
        from .graph import Graph

        return Graph(self.programs, self.steps, self.findings, self.sources)
