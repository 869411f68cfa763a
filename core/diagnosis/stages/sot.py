"""Fault localization under SOT, where only the outputs of sub-graphs are recorded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from ...analysis.alignment import TimelineNode, ValuePair
from ...analysis.comparison import compare_values
from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.span import Span
from ...recording.events import ValueInfo
from ...recording.run import SubgraphOutput
from ...report.model import Finding, Step
from ...report.sources import Sources
from .symptom import build_finding, describe_symptom

# A tensor after its assignment, or after one of its in-place writes.
_Version = tuple[TimelineNode, ValueInfo]


def pair_subgraph_outputs(comparison: RunComparison, sources: Sources) -> Iterator[tuple[TimelineNode, ValuePair]]:
    """Yield each output of a sub-graph, paired with the eager value of the same assignment."""
    if not comparison.unprobed.subgraph_outputs:
        return
    assignments_by_key = _collect_assignments(comparison)
    for call, output in comparison.unprobed.subgraph_outputs:
        span, name, occurrence, static_value = output[:4]
        statement = sources[span.file].statements_by_line.get(span.line)
        if not (statement and (assignments := assignments_by_key.get((call, statement.span, name)))):
            continue
        # Sub-graphs count only their own assignments, and others may have run eagerly in between.
        occurrence = min(occurrence, len(assignments) - 1)
        candidates = (
            (node, ValuePair(name, name, value, static_value, compare_values(value, static_value, comparison.store)))
            for versions in assignments[occurrence:]
            for node, value in _select_final_versions(versions, output)
        )
        first = next(candidates)
        matches = (candidate for candidate in candidates if not candidate[1].is_mismatch)
        yield next(matches, first) if first[1].is_mismatch else first


def _select_final_versions(versions: list[_Version], output: SubgraphOutput) -> list[_Version]:
    """Return the possible versions at the end of a sub-graph, which may exclude a write on its last line."""

    def is_in_subgraph(version: _Version) -> bool:
        return any(map(version[0].statement.contains_span, output.subgraph_spans))

    *earlier, last = versions[0], *takewhile(is_in_subgraph, versions[1:])
    return [last, *earlier[-1:]] if output.end and last[0].statement.contains_span(output.end) else [last]


def _collect_assignments(comparison: RunComparison) -> dict[tuple[int, Span, str], list[list[_Version]]]:
    """Return the versions of each eager assignment of a tensor, by call, statement and variable name."""
    assignments: dict[tuple[int, Span, str], list[list[_Version]]] = defaultdict(list)
    versions_by_variable: dict[object, list[_Version]] = {}
    for node in comparison.timeline.nodes:
        for write in node.event.writes:
            variable = node.context.activation, write.name
            if not write.value_info.is_tensor:
                continue
            if not write.in_place:
                versions_by_variable[variable] = []
                assignments[node.event.call, node.statement.span, write.name].append(versions_by_variable[variable])
            versions_by_variable.get(variable, []).append((node, write.value_info))
    return assignments


def build_fault_signature(comparison: RunComparison) -> object:
    """Return a value that is equal for identical errors or first mismatches. It is None for a crash or a timeout."""
    if failure := comparison.failure:
        # The backward pass of a sub-graph has only the location of the whole sub-graph.
        span = None if failure.op or failure.phase == "backward" else _get_failure_span(comparison)
        return (failure.call, failure.reason, span) if failure.kind == "error" else None
    return [(call, pair.name, pair.static and pair.static.key) for call, pair in comparison.mismatches[:1]]


def _get_failure_span(comparison: RunComparison) -> Span | None:
    frames = comparison.failure.frames if comparison.failure else ()
    return comparison.unprobed.metadata.get("failed_at") or next(reversed(frames), None)


def explain_sot_fault(comparison: RunComparison, steps: list[Step], definition: Span) -> Finding:
    """Return a finding at the failure, or at the first of `steps` with a mismatch. `definition` is the fallback."""
    if failure := comparison.failure:
        cause = Cause.UNKNOWN if failure.kind == "error" else Cause(failure.kind)
        span = _get_failure_span(comparison) or definition
        if comparison.unprobed.metadata.get("has_unbound_call"):
            message = "This line calls a method that `to_static` also wraps, and SOT inlines it without its `self`."
            fix = "Wrap only the outer method with `to_static`. It converts the methods that it calls."
            return build_finding(comparison, span, Cause.UNSUPPORTED_SYNTAX, message, fix)
        return build_finding(comparison, span, cause, "The run under SOT fails here.")
    step = next((step for step in steps if step.status == "differs"), None)
    span = Span(step.file, step.line) if step else definition
    message = describe_symptom(comparison).strip()
    if step and not step.name.startswith(("output", "grad(")):
        value = "The value returned here" if step.name == "return" else f"`{step.name}`, after this line,"
        message = f"{value} is the first output of a sub-graph with a mismatch. {message}"
    fix = 'The fault is at this line or before it. `mode="ast"` compares the value of every statement.'
    return Finding(*span, Cause.UNKNOWN, message, fix, step=step and step.index, evidence="none")
