"""A call changes which tensors a container or object of its caller holds, and the converted call does not."""

from __future__ import annotations

import ast

from ...analysis.alignment import TimelineNode, ValuePair
from ...base.causes import Cause
from ...base.span import Span
from ...recording.run import StateValue
from ...source.call_names import get_function_name
from .. import advice
from ..context import DiagnosisContext, Explanation

_MUTATING_METHODS = (
    "pop",
    "popitem",
    "popleft",
    "remove",
    "clear",
    "update",
    "reverse",
    "insert",
    "setattr",
    "delattr",
)


def explain_argument_item(context: DiagnosisContext, pair: ValuePair) -> Explanation:
    """Explain `pair`, the mismatch of an item of an argument, at the statement that changes the item."""
    call = next(output.call for output in context.run_comparison.mismatches if output.pair is pair)
    state = context.run_comparison.eager.results[call].state
    owners = [value for value in state if value.kind == "container" and pair.name.startswith(value.name)]
    owner = max(owners, key=lambda value: len(value.name), default=None)
    if pair.static and pair.static.is_in_graph:
        reason = "Python stores the value once, at conversion, when it is a graph value."
    else:
        reason = "The program gives only the returned values, so the converted call does not repeat this change."
    return Explanation(
        Cause.CONTAINER,
        f"The outputs agree, but after the call the caller's `{pair.name}` is {pair.note}. {reason}",
        advice.COPY_CONTAINER,
        owner and _find_writer(context, call, pair, owner),
    )


def _find_writer(context: DiagnosisContext, call: int, pair: ValuePair, owner: StateValue) -> Span | None:
    """Return the first statement that stores the final tensor in `owner`, or else the first that mutates `owner`."""
    identity, item = owner.after.identity, pair.eager
    timeline = context.run_comparison.timeline
    nodes = [node for node in timeline.eager_order if node.event.call == call and node.event.role == "statement"]
    for node in nodes if item and item.is_tensor else ():
        for write in node.event.writes:
            is_stored = write.location.scope != "local" or (write.in_place and not write.value_info.is_tensor)
            leaves = ((leaf.identity, leaf.key) for _, leaf in write.leaves)
            if is_stored and item and (item.identity, item.key) in leaves and _uses_object(node, identity):
                return node.statement.span
    users = [node for node in nodes if _uses_object(node, identity)]
    mutators = (node for node in users if _is_mutation(context, node))
    node = next(mutators, None) or next((node for node in users if node.statement.mutations), None)
    return node and node.statement.span


def _uses_object(node: TimelineNode, identity: int) -> bool:
    event = node.event
    values = (*(read.value_info for read in event.reads), *(leaf for write in event.writes for _, leaf in write.leaves))
    return any(value.identity == identity for value in values) or any(
        write.location.owner == identity for write in event.writes
    )


def _is_mutation(context: DiagnosisContext, node: TimelineNode) -> bool:
    syntax_nodes = context.sources[node.statement.file].get_expression_nodes(node.statement.line)
    return any(isinstance(part, ast.Delete) or get_function_name(part) in _MUTATING_METHODS for part in syntax_nodes)
