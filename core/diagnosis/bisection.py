"""Finds the statement of a failure by experiment, where the traceback has only a `def`, a loop header or no line."""

from __future__ import annotations

from bisect import bisect_left
from typing import Any

from ..analysis.failures import find_forward_node, has_source_location
from ..analysis.run_comparison import RunComparison
from ..base.span import Span
from ..engines.run_kind import FULL_GRAPH
from ..isolation.edits import SourceEdit
from ..recording.events import Event
from ..recording.run import Failure, Run
from ..recording.truncation import Truncation
from ..source.statement_removal import list_nested_statements, remove_statements
from .stages.runner import StageRunner

# Without its increment, a Python loop never ends. Tracing stops at this multiple of the original statement count.
_MAX_SITE_FACTOR, _MIN_SITE_COUNT = 4, 100


def find_failure_site(runner: StageRunner, comparison: RunComparison) -> Event | None:
    """Return the first statement whose ops make the program fail, or None if the failure has a source location.

    Each trial stops tracing at a statement, in the target or in a callee, and returns all earlier values.
    """
    failure = _get_bisectable_failure(runner, comparison)
    if not failure or has_source_location(comparison, failure) or find_forward_node(comparison, failure):
        return None
    runner.report_progress("bisecting the statements")
    calls = comparison.calls[failure.call : failure.call + 1]

    def run_prefix(truncation: Truncation) -> Run:
        future = runner.start_run(calls, FULL_GRAPH, records_statements=True, truncation=truncation)
        return runner.wait_for_static_run(future)

    full_run = run_prefix(Truncation())
    if not _has_same_failure(full_run, failure):
        return None
    indices = [index for index, site in enumerate(full_run.sites) if not site.graph_depth]
    first = bisect_left(indices, True, key=lambda index: _has_same_failure(run_prefix(Truncation(index)), failure))
    # If no prefix fails, the returned value is at fault. If the empty one fails, no statement is.
    return full_run.sites[indices[min(first, len(indices) - 1)]] if first else None


def locate_by_bisection(runner: StageRunner, comparison: RunComparison, location: Span) -> Span | None:
    """Return the statement that makes the loop or the function at `location` fail to convert, or None.

    Each trial removes the trailing statements of its body, and converts the model again.
    """
    failure = _get_bisectable_failure(runner, comparison)
    if not failure or failure.phase != "conversion":
        return None
    index, loop = runner.sources[location.file], failure.generated_from
    is_loop = loop is not None and loop.is_loop and loop.span == location
    line = index.find_definition_line(location.line)
    unconverted = comparison.unprobed.metadata.get("not_rewritten")
    is_function = unconverted and Span(unconverted.file, index.find_definition_line(unconverted.line)) == Span(
        location.file, line
    )
    if not (is_loop or is_function) or line not in index.nodes:
        return None
    runner.report_progress("bisecting the statements")
    statements = list_nested_statements(index.nodes[line][0])
    truncation = Truncation(_MAX_SITE_FACTOR * len(comparison.sites) + _MIN_SITE_COUNT, runs_program=False)

    def fails_with(statement_count: int) -> bool:
        edit = SourceEdit(location.file, index.text, remove_statements(index.text, statements[statement_count:]))
        fields: dict[str, Any] = {"edits": (*runner.target_context.edits, edit), "truncation": truncation}
        future = runner.start_run(comparison.calls[failure.call :][:1], FULL_GRAPH, records_statements=True, **fields)
        run = runner.wait_for_static_run(future)
        return _has_same_failure(run, failure) and bool(run.failure and run.failure.frames[-1:] == failure.frames[-1:])

    count = 0 if fails_with(0) else bisect_left(range(len(statements) + 1), True, lo=1, key=fails_with)
    if not 0 < count <= len(statements):
        return None
    node, parent = statements[count - 1]
    is_recorded = node.lineno in index.statements_by_line or parent.lineno == line
    return Span(location.file, node.lineno if is_recorded else parent.lineno)  # the condition of a `break`


def _get_bisectable_failure(runner: StageRunner, comparison: RunComparison) -> Failure | None:
    """Return the error or crash of a full-graph conversion by Paddle. Each trial of a timeout would take too long."""
    failure = comparison.failure
    is_converted = runner.target_context.framework.is_paddle and comparison.converts_target and comparison.probed
    if not (failure and is_converted) or failure.kind == "hang" or failure.phase in ("eager", "setup"):
        return None
    return failure


def _has_same_failure(run: Run, failure: Failure) -> bool:
    return run.failure is not None and run.failure.signature == failure.signature
