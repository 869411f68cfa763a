"""A Python or NumPy value was read once, during conversion, and became a constant of the program."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial

from ...analysis.alignment import TimelineNode
from ...analysis.fault_localization import ReadPair
from ...base.causes import Cause
from ...base.text_format import format_list
from ...recording.events import Event
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..patches import host
from .buffers import generate_buffer_repairs

_SPECIALIZATION = "ran once, at conversion, and its result is a constant of the program"


def explain_frozen_value(context: DiagnosisContext) -> Explanation | None:
    """Explain a Python value that changes between eager calls or iterations, but is constant in the program."""
    static = context.node.static
    # The built-in converter may trace a loop's body several times, so even its first iteration can differ.
    is_stateful_body = bool(context.statement.loops and _describe_stateful_calls(context))
    in_graph_loop = bool(static and static.graph_depth and (is_stateful_body or _is_repeated_execution(context)))
    if context.fails_at_root or not (in_graph_loop or context.reuses_program):
        return None
    is_per_iteration = in_graph_loop and not context.reuses_program
    specialization = (
        f"{_SPECIALIZATION} {'for all iterations of the loop' if is_per_iteration else 'for all later calls'}."
    )
    if (draw := _quote_draw(context)) and (context.mismatches or context.root.is_condition):
        return _build_draw_explanation(context, f"{draw} {specialization} {context.symptom}")
    # Functions and objects are not compared, so a statement that draws one is never a root cause.
    for origin in context.dependence.get_inputs(context.node):
        is_uncompared = origin.pairs and not any(pair.comparison for pair in origin.pairs)
        if is_uncompared and (draw := _quote_draw(context, origin.node)):
            explanation = _build_draw_explanation(context, f"{draw} {specialization} {context.symptom}")
            return replace(explanation, location=origin.node.statement.span, is_circumstantial=True)
    stale_read = next(
        (read for read in context.reads if read.is_mismatch and read.static and not read.static.is_in_graph), None
    )
    is_concrete = bool(stale_read) or any(pair.static and not pair.static.is_in_graph for pair in context.mismatches)
    stateful_calls = "" if stale_read else _describe_stateful_calls(context)
    is_absent_from_symptom = stale_read and all(pair.variable != stale_read.name for pair in context.mismatches)
    read_mismatch = (
        f"Before this line, {context.describe_mismatch(stale_read)}." if stale_read and is_absent_from_symptom else ""
    )
    explanation = Explanation(
        Cause.FROZEN_VALUE,
        f"This line's Python code{stateful_calls} {specialization} {read_mismatch} {context.symptom}",
        advice.USE_LOOP_TENSOR if is_per_iteration else _choose_fix(context, stale_read),
        repairs=list(generate_buffer_repairs(context)),
    )
    # A new conversion does not cure a value that also changes between the iterations of a graph loop.
    if not (is_per_iteration or (static and static.graph_depth and stateful_calls)):
        confirm = partial(context.is_fixed_by_rerun, convert_per_call=True)
        return explanation if is_concrete else replace(explanation, evidence="syntax", confirm=confirm)
    if stale_read and stale_read.eager and stale_read.eager.is_tensor:
        return None
    # Without a concrete mismatch, the only input that was not compared is the state of an object.
    return replace(explanation, is_circumstantial=not is_concrete) if is_concrete or stateful_calls else None


def explain_possible_draw(context: DiagnosisContext) -> Explanation | None:
    """Explain a draw that differs in the first call, because conversion runs branches that the eager model skips."""
    draw = _quote_draw(context)
    if context.fails_at_root or not (draw and (context.mismatches or context.root.is_condition)):
        return None
    explanation = _build_draw_explanation(context, f"{draw} {_SPECIALIZATION}. {context.symptom}")
    return replace(explanation, is_circumstantial=True)


def explain_unconvertible_draw(context: DiagnosisContext) -> Explanation | None:
    """Explain a random function on which the converter fails. Excluding it from conversion would freeze its result."""
    draw = _quote_draw(context)
    message = f"{draw} is a random draw in Python, which the converter cannot rewrite. Unconverted, it would run once."
    return _build_draw_explanation(context, message) if draw else None


def explain_frozen_call(context: DiagnosisContext, expression: str) -> Explanation:
    """Explain `expression`, a call in the root statement that gives a new value each time that Python runs it."""
    message = f"`{expression}` {_SPECIALIZATION} for all later calls."
    if _quote_draw(context):
        return _build_draw_explanation(context, message)
    return Explanation(Cause.FROZEN_VALUE, message, advice.PASS_VALUE_AS_TENSOR)


def explain_cached_graph_value(context: DiagnosisContext) -> Explanation | None:
    """Explain a conversion that fails because a cache returns a graph value of an earlier conversion.

    The evidence is a function that returned a graph value then, and that the same statement now calls without entering.
    """
    sites = context.run_comparison.sites if context.failure else []
    current_sites = [site for site in sites if site.call == context.call]
    current_spans = {site.statement.span for site in current_sites}
    entries: dict[int, Event] = {}
    for site in sites:
        if site.role == "enter":
            entries[site.depth] = site
        elif site.role == "exit" and site.call < context.call and (entry := entries.get(site.depth)):
            is_skipped = (
                entry.caller and entry.caller.span in current_spans and entry.statement.span not in current_spans
            )
            returns_graph_value = any(value_info.is_in_graph for _, value_info in site.writes[0].leaves)
            if is_skipped and returns_graph_value and _has_completed_call(current_sites, entry, context):
                return Explanation(
                    Cause.FROZEN_VALUE,
                    f"`{entry.statement.name}` ran during the first conversion and not during this one, so a cache "
                    "returns a graph value of that program, which this conversion cannot use.",
                    advice.COMPUTE_IN_EACH_CALL,
                    entry.statement.span,
                    is_circumstantial=True,
                )
    return None


def _has_completed_call(sites: list[Event], entry: Event, context: DiagnosisContext) -> bool:
    """Return whether the caller of `entry` ran among `sites`, and did not fail before it could make the call."""
    callers = (site for site in sites if entry.caller and site.statement.span == entry.caller.span)
    eager_entries = (event for event in context.run_comparison.eager.events if event.call == context.call)
    is_skipped_eagerly = all(event.statement.span != entry.statement.span for event in eager_entries)
    return is_skipped_eagerly or any(not site.raised for site in callers)


def _is_repeated_execution(context: DiagnosisContext) -> bool:
    """Return whether the root runs in an iteration after the first, of a loop in its function or in a caller."""
    node = context.node
    while node:
        loop_context = node.context
        while loop_context:
            if loop_context.iteration:
                return True
            loop_context = loop_context.outer
        node = context.run_comparison.timeline.get_caller(node.context)
    return False


def _choose_fix(context: DiagnosisContext, stale_read: ReadPair | None) -> str:
    attributes = {read.name for read in context.node.event.reads if read.locations[-1].scope == "layer"}
    if not (stale_read and stale_read.name in attributes and stale_read.eager and stale_read.eager.kind == "number"):
        return advice.PASS_VALUE_AS_TENSOR
    if context.preserves_buffer_writes:
        return advice.KEEP_STATE_IN_BUFFER.format(name=stale_read.name)
    return advice.PASS_STATE


def _describe_stateful_calls(context: DiagnosisContext) -> str:
    """Return a clause that lists the root's calls on objects whose state is not recorded, or an empty string."""
    code = context.get_code()

    def uses_object(call: ast.Call) -> bool:
        value_infos = map(code.get_value_info, (getattr(call.func, "value", call.func), *call.args))
        return any(info and info.kind == "object" and info.type != "module" for info in value_infos)

    calls = [context.quote_source(call) for call in code.find_nodes(ast.Call) if uses_object(call)]
    return f", with {format_list(calls, 2)}," if calls else ""


def _quote_draw(context: DiagnosisContext, node: TimelineNode | None = None) -> str | None:
    """Return the quoted call with which `node` (default: the root) advanced a random generator eagerly, or None."""
    node, draws = node or context.node, context.run_comparison.eager.draws
    name = next((draw.name for draw in draws if draw.span == node.statement.span), None)
    if name is None:
        return None
    calls = (call for call in context.get_code(node).find_nodes(ast.Call) if ast.unparse(call.func).startswith(name))
    return next((context.quote_source(call, node) for call in calls), f"`{name}`")


def _build_draw_explanation(context: DiagnosisContext, message: str) -> Explanation:
    repair = context.build_repair((host.replace_random_calls, context.get_statements_in_file()), changes_draws=True)
    return Explanation(Cause.FROZEN_VALUE, message, advice.USE_RANDOM_OP, repairs=[repair])
