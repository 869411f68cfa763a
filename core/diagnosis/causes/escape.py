"""A graph value escapes from its branch, its loop or the program in a way that the converter does not track."""

from __future__ import annotations

from ...analysis.result_types import is_class_changed
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation

_LAZY_ITERATOR_TYPES = ("generator", "map", "filter")
_CAUSE_BY_SCOPE = {"layer": Cause.LAYER_STATE, "object": Cause.CONTAINER}


def explain_escaped_value(context: DiagnosisContext) -> Explanation | None:
    """Explain a graph value that a function called from a branch or loop stores in an attribute or outer variable."""
    if context.failure is None and not context.mismatches:
        return None
    entry_graph_depths: dict[int, int] = {}
    read_locations = {location for read in context.node.event.reads for location in read.locations}
    # Paddle notices such a value when it builds or runs the program, unless a statement uses it.
    failure = context.failure
    fails_after_tracing = failure and (context.statement.kind == "def" or failure.phase != "conversion")
    for site in context.run_comparison.sites:
        if site.role == "enter":
            entry_graph_depths[site.depth] = site.graph_depth
        for write in site.writes if entry_graph_depths.get(site.depth) else ():
            is_local = write.location.scope == "local" and write.location.owner == site.depth
            is_read = write.location in read_locations or fails_after_tracing or context.fails_at_root
            if not is_local and is_read and write.value_info.is_in_graph and not site.statement.is_in_constructor:
                return Explanation(
                    _CAUSE_BY_SCOPE.get(write.location.scope, Cause.UNSUPPORTED_SYNTAX),
                    f"`{write.name}` is assigned in a function that a data-dependent branch or loop calls. The "
                    "converter outputs only the variables that the branch or loop assigns directly, so this value is "
                    "not available outside it.",
                    advice.RETURN_TO_CALLER,
                    site.statement.span,
                    evidence="recording" if write.location in read_locations or fails_after_tracing else "syntax",
                    is_circumstantial=True,
                )
    return None


def explain_result(context: DiagnosisContext) -> Explanation | None:
    """Explain a result that contains a graph value instead of data, or that has a different class."""
    exit_node = context.run_comparison.exit_nodes.get(context.call)
    if context.failure and exit_node and exit_node.eager and exit_node.static:
        returned_types = (value_info.type for write in exit_node.eager.writes for _, value_info in write.leaves)
        if iterator_type := next((name for name in returned_types if name in _LAZY_ITERATOR_TYPES), None):
            message = (
                f"The `{iterator_type}` that is returned runs after conversion has ended, on graph values that have "
                "no data."
            )
            return Explanation(Cause.UNSUPPORTED_SYNTAX, message, advice.RETURN_LIST, exit_node.statement.span)
    class_mismatch = next((pair for _, pair in context.run_comparison.mismatches if is_class_changed(pair)), None)
    if class_mismatch and class_mismatch.eager and not (context.mismatches or context.failure):
        return Explanation(
            Cause.RESULT_TYPE,
            f"`{class_mismatch.name}` is {class_mismatch.note}. The converter rebuilds the result, and loses its "
            "class.",
            advice.RETURN_PLAIN_CONTAINER,
        )
    graph_output = next(
        (pair for _, pair in context.run_comparison.mismatches if pair.static and pair.static.is_in_graph), None
    )
    if graph_output is None or context.mismatches or context.failure or context.root.node.event.role != "exit":
        return None
    return Explanation(
        Cause.UNSUPPORTED_SYNTAX,
        f"`{graph_output.name}` is returned as a graph value with no data. The converter fetches the tensors in "
        "lists, tuples and dicts, but not those in other objects.",
        advice.RETURN_PLAIN_CONTAINER,
    )
