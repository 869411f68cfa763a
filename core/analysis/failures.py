"""Finds the statement at which a run raised, crashed or timed out."""

from __future__ import annotations

import re

from ..recording.events import Event
from ..recording.run import Failure
from ..source.statements import Statement
from .alignment import ExecutionContext, Timeline, TimelineNode
from .run_comparison import RunComparison

_GRADIENT_SUFFIX_PATTERN = re.compile(r"(_double|_triple)?_grad$")


def get_located_failure(run_comparison: RunComparison) -> Failure | None:
    """Return the failure. For a crash or a timeout, prefer that of the probed run, which has a source location."""
    failure, probed_failure = run_comparison.failure, run_comparison.probed and run_comparison.probed.failure
    return probed_failure if failure and probed_failure and failure.kind == probed_failure.kind != "error" else failure


def find_failing_node(run_comparison: RunComparison, failure: Failure) -> TimelineNode | None:
    """Return the statement that was running when `failure` occurred, or None if it is unknown."""
    if failure.phase == "backward":  # an error is explained together with the gradients
        return None if failure.kind == "error" else find_forward_node(run_comparison, failure)
    if forward_node := find_forward_node(run_comparison, failure):
        return forward_node
    timeline = run_comparison.timeline
    call_nodes = [node for node in timeline.nodes if node.event.call == failure.call]
    if failure.phase == "eager":
        return _find_node_at_frames(call_nodes[::-1], failure) or next(reversed(call_nodes), None)
    static_nodes = [node for node in timeline.static_order if node.event.call == failure.call]
    if failure.phase == "conversion":
        return _find_conversion_failure(run_comparison, static_nodes, failure)
    if failure.call == run_comparison.unexecuted_call:
        return _find_node_at_frames(call_nodes, failure)
    last_index = static_nodes[-1].index if static_nodes else -1
    if failure.kind == "hang" and static_nodes:
        return _find_infinite_loop(run_comparison, static_nodes)
    later_nodes = [
        node for node in call_nodes if node.index > last_index and node.event.role in ("statement", "header")
    ]
    # An error in a nested block has no source location, so the fallback is the statement after the last probe.
    return (
        _find_node_at_frames(later_nodes, failure)
        or _find_node_at_frames(call_nodes, failure)
        or next(iter(later_nodes), None)
    )


def has_source_location(run_comparison: RunComparison, failure: Failure) -> bool:
    """Return whether the traceback or the recording shows the statement of `failure`.

    Neither does for a failure of the backward pass, or for one between the end of tracing and the first probe.
    """
    if failure.phase == "backward":
        return False
    is_traced = any(site.exits_target and site.call == failure.call for site in run_comparison.sites)
    return bool(failure.frames) or not (is_traced and failure.call == run_comparison.unexecuted_call)


def find_forward_node(run_comparison: RunComparison, failure: Failure) -> TimelineNode | None:
    """Return the statement whose ops caused a `failure` after tracing, such as in the backward pass, or None."""
    nodes = [node for node in reversed(run_comparison.timeline.nodes) if node.event.call == failure.call]
    if site := run_comparison.failure_site:
        site_nodes = (node for node in nodes[::-1] if node.event.role in ("statement", "header"))
        return next((node for node in site_nodes if node.statement.span == site.statement.span), None)
    if not failure.op or failure.phase == "conversion":
        return None
    kind = _GRADIENT_SUFFIX_PATTERN.sub("", failure.op)
    ops = (op for program in run_comparison.unprobed.programs for op in program.body.walk_ops())
    spans = {op.span for op in ops if op.span and op.kind.removesuffix("_") == kind}
    # With several candidates, only an experiment can tell which of them is differentiated.
    return _find_node_at_frames(nodes, failure._replace(frames=tuple(spans))) if len(spans) == 1 else None


def _find_node_at_frames(nodes: list[TimelineNode], failure: Failure) -> TimelineNode | None:
    """Return the first of `nodes` that contains a frame of `failure`, trying the innermost frame first."""
    for frame in reversed(failure.frames):
        for node in nodes:
            if node.event.role in ("statement", "header") and node.statement.contains_span(frame):
                return node
    return None


def _find_infinite_loop(run_comparison: RunComparison, static_nodes: list[TimelineNode]) -> TimelineNode:
    """Return the static-only iteration with the highest index, or else the last of `static_nodes`."""
    iterations = [node for node in static_nodes if node.event.role == "iteration" and node.eager is None]
    if not iterations:
        return static_nodes[-1]
    return max(iterations, key=lambda node: node.context.iteration)


def _find_conversion_failure(
    run_comparison: RunComparison, static_nodes: list[TimelineNode], failure: Failure
) -> TimelineNode | None:
    timeline = run_comparison.timeline
    open_contexts = [
        node.context
        for node in static_nodes
        if node.event.role == "enter"
        and not ((exit_node := timeline.get_node_by_role(node.context, "exit")) and exit_node.static)
    ]
    # A function whose exception was caught is also open, but the traceback does not contain its caller.
    failing_contexts = [context for context in open_contexts if _is_called_from_frames(timeline, context, failure)]
    if not (contexts := failing_contexts or open_contexts):
        return None
    context_nodes = [node for node in reversed(static_nodes) if node.context.activation is contexts[-1]]
    if statement := failure.generated_from:
        return _get_generating_node(timeline, context_nodes, statement)
    if frame_node := _find_node_at_frames(context_nodes, failure):
        return frame_node
    # Generated code failed while it merged the variables of a loop or of a jump.
    last_node = context_nodes[0]
    if last_node.event.role == "statement" and last_node.static and last_node.static.raised:
        return last_node
    headers = run_comparison.dependence.get_enclosing_headers(last_node)
    jump_conditions = (node for node in context_nodes if node.event.role == "header" and node.statement.guards_jump)
    return next((header for header in headers if header.statement.is_loop), next(jump_conditions, last_node))


def _is_called_from_frames(timeline: Timeline, context: ExecutionContext, failure: Failure) -> bool:
    caller = timeline.get_caller(context)
    if caller is None:
        return True
    is_in_frames = any(map(caller.statement.contains_span, failure.frames))
    return is_in_frames and _is_called_from_frames(timeline, caller.context, failure)


def _get_generating_node(timeline: Timeline, context_nodes: list[TimelineNode], statement: Statement) -> TimelineNode:
    """Return the node of `statement` in the activation of `context_nodes`. Create one if neither side reached it."""
    last_node = context_nodes[0]
    activation = last_node.context.activation
    eager_nodes = (node for node in timeline.eager_order if node.context.activation is activation)
    for node in (*context_nodes, *eager_nodes):
        if node.event.role in ("statement", "header") and node.statement.span == statement.span:
            return node
    role, event = "header" if statement.is_header else "statement", last_node.event
    site = Event(role, statement, event.call, event.depth, event.layer, raised=True, rewritten=True)
    return TimelineNode(activation, static=site, index=last_node.index)
